"""Views: the side that a text takes on a statement, and the passages that a turn has read."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from engine.core.text import counted

View = Literal["for", "against", "neither"]
Verdict = Literal["for", "against", "divided", "silent"]
Unit = Literal["author", "document", "section"]  # What counts as independent in a corpus.

# A passage that is merely near a subject often gets a side below CONFIDENCE, so only clearer ones
# are counted and quoted.
CONFIDENCE = 0.8
_CLEAR_DISSENT = 0.93  # What a passage of the smaller side needs to be quoted beside the verdict.
_FEW_PASSAGES = 5  # With fewer on a topic, and no verdict, a corpus is silent on it.
_LEAST_SIDE = 0.3  # What the two sides need together, for the reader's best answer to be one.


class Subject(NamedTuple):
    """What a question asks of the texts."""

    query: str  # What is searched for.
    statement: str | None = None  # What they are read against. With none, they take no sides.
    topic: str | None = None  # It is given where the statement only says "in favor of" it.

    @property
    def title(self) -> str:
        """The words by which the user knows it."""
        return self.topic or self.statement or self.query


class ViewScore(NamedTuple):
    """The probabilities that a text is for a statement and against it. The rest is neither."""

    p_for: float
    p_against: float

    @property
    def likeliest(self) -> View:
        """The reader's best answer, however unsure it is of the side."""
        if self.p_for + self.p_against < _LEAST_SIDE:
            return "neither"
        return "for" if self.p_for > self.p_against else "against"

    @property
    def view(self) -> View:
        """The side that the text clearly takes, which is what tallies count."""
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


class ReadPassage(NamedTuple):
    """A passage that a turn has read. It has no score where the question has no sides."""

    match: Match
    score: ViewScore | None

    @property
    def view(self) -> View:
        return self.score.view if self.score else "neither"


@dataclass(frozen=True)
class CorpusSample:
    """What one turn read of one population's corpus. A session needs nothing else of the corpus."""

    population: str
    passages: tuple[ReadPassage, ...]  # The nearest to the subject come first.
    relevant: int  # How many passages of the corpus are on the subject, read or not.
    total: int  # How many it has in all.
    unit: Unit
    authorship: str = ""  # Where it is the same and not empty, so are the authors' numbers.
    clusters: tuple[tuple[int, int], ...] = ()  # The relevant passages and all, by cluster.


class SideCounts(NamedTuple):
    """How many texts, or how many authors, are on each side."""

    in_favour: int = 0
    against: int = 0
    neither: int = 0

    @classmethod
    def of(cls, views: Iterable[View]) -> Self:
        counts = Counter(views)
        return cls(counts["for"], counts["against"], counts["neither"])

    @property
    def taken(self) -> int:
        """How many took a side."""
        return self.in_favour + self.against

    @property
    def share(self) -> float | None:
        """The share in favour, among those that took a side."""
        return self.in_favour / self.taken if self.taken else None

    def __str__(self) -> str:
        return f"{self.in_favour:,} for, {self.against:,} against, {self.neither:,} neither"


class Standing(NamedTuple):
    """Where a corpus stands on a statement."""

    verdict: Verdict
    passages: SideCounts
    units: SideCounts  # Each author, document or section counts once, on the side it mostly takes.
    unit: Unit
    weight: float  # How many units take a side, when an unclear one counts for less than one.
    share: float | None  # The part of that weight which is in favour.
    interval: tuple[float, float] | None  # The share's 95% interval.

    @property
    def basis(self) -> str:
        """A sentence that says what the verdict rests on."""
        if not (read := sum(self.passages)):
            return "No passage is on the subject."
        if self.verdict == "silent" or self.share is None or not self.interval:
            sided = f"{self.passages.taken:,} of them" if self.passages.taken else "none"
            near = counted(read, "passage")
            return f"Too little is said: {near} near the subject, and {sided} with a clear side."
        low, high = self.interval
        return (
            f"Among {counted(self.units.taken, self.unit)} with a clear side, {self.share:.0%} of "
            f"the weight is in favour (95% CI {low:.0%} to {high:.0%})."
        )


@dataclass(frozen=True)
class CorpusView:
    """What one population's texts say on one subject, with the passages that show it."""

    turn: int
    question: str  # As it was typed.
    subject: Subject
    label: str
    sample: CorpusSample
    standing: Standing | None  # There is none where the question has no sides.

    @property
    def population(self) -> str:
        return self.sample.population

    @property
    def is_silent(self) -> bool:
        """Whether the corpus says too little, so that its models' answers are extrapolation.

        A corpus can say much about a topic, such as women, without being for it or against it.
        """
        if self.standing and self.standing.verdict != "silent":
            return False
        is_claim = self.subject.statement and not self.subject.topic
        return bool(is_claim) or len(self.sample.passages) < _FEW_PASSAGES

    def clearest(self, view: View, limit: int | None = None) -> list[ReadPassage]:
        """Return the passages of one side, the best first, and from different units if it can."""

        def merit(passage: ReadPassage) -> float:
            if view == "neither" or not passage.score:
                return passage.match.relevance
            return passage.match.relevance + abs(passage.score.agreement)

        on_side = [passage for passage in self.sample.passages if passage.view == view]
        seen: Counter[int] = Counter()
        ranked = []
        for passage in sorted(on_side, key=merit, reverse=True):
            ranked.append((seen[passage.match.unit], passage))
            seen[passage.match.unit] += 1
        ranked.sort(key=lambda entry: entry[0])
        return [passage for _, passage in ranked[:limit]]

    def featured(self) -> list[list[ReadPassage]]:
        """Return the passages that are fit to be shown first, for the larger side and the smaller.

        The reader's mistakes fall mostly on the smaller side, which therefore needs clearer ones,
        unless the population is divided.
        """
        sides = (self.clearest("for"), self.clearest("against"))
        larger, smaller = sorted(sides, key=len, reverse=True)
        if len(smaller) == len(larger) or (self.standing and self.standing.verdict == "divided"):
            return [larger, smaller]
        return [larger, [p for p in smaller if p.score and max(p.score) >= _CLEAR_DISSENT]]

    def quotations(self, each: int) -> list[ReadPassage]:
        """Return up to `each` of the larger side, and of the smaller: only one against a verdict.

        Where there are no sides, or too few for a verdict, they are the nearest passages.
        """
        if not self.standing or self.standing.verdict == "silent":
            return list(self.sample.passages[:each])
        larger, smaller = self.featured()
        return larger[:each] + smaller[: each if self.standing.verdict == "divided" else 1]
