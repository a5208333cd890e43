"""Views: the side that a text takes on a statement, and the passages that a turn has read."""

from typing import Literal, NamedTuple

View = Literal["for", "against", "neither"]
Unit = Literal["author", "document", "section"]  # What counts as independent in a corpus.

CONFIDENCE = 0.6  # The probability that a side needs. It was fixed on development data.


class ViewScore(NamedTuple):
    """The probabilities that a text is for a statement and against it. The rest is neither."""

    p_for: float
    p_against: float

    @property
    def view(self) -> View:
        if self.p_for >= CONFIDENCE:
            return "for"
        if self.p_against >= CONFIDENCE:
            return "against"
        return "neither"

    @property
    def agreement(self) -> float:
        """It runs from -1, clearly against, to 1, clearly for."""
        return self.p_for - self.p_against


class Match(NamedTuple):
    """A passage that a search by meaning has found in a corpus."""

    source: str  # Its citation, such as "Exodus 21:12" or "answers.csv, row 14".
    text: str
    position: int  # Its place among the corpus's passages, by which its context is found.
    unit: int  # The number of its author, or else of its document or its section of a book.
    relevance: float  # Higher is nearer to the subject.
