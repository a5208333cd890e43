"""Running counts of responses. They grow with the vocabulary, not with the responses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from engine.analysis.words import content_words
from engine.insights.findings import Kind
from engine.turn import Response


@dataclass
class Counts:
    n: int = 0
    sentiment_sum: float = 0.0
    sentiment_squares: float = 0.0
    # How many responses hold each class, and each word that could be a keyword.
    terms: dict[Kind, Counter[str]] = field(
        default_factory=lambda: {"class": Counter(), "keyword": Counter()}
    )
    keywords: set[str] = field(default_factory=set)

    def add(self, response: Response) -> None:
        self.n += 1
        score = response.sentiment or 0.0
        self.sentiment_sum += score
        self.sentiment_squares += score**2
        self.terms["class"].update(response.classes)
        self.terms["keyword"].update(set(content_words(response.completion.text)))
        self.keywords.update(response.keywords)


class UnbrokenRun(Counts):
    """Counts a cell's responses up to the first that is missing.

    Short responses finish first, so all that have finished are a biased sample. These are not.
    """

    def __init__(self, first: int) -> None:
        super().__init__()
        self._first = first
        self._waiting: dict[int, Response] = {}

    def add(self, response: Response) -> None:
        self._waiting[response.completion.index] = response
        while next_in_line := self._waiting.pop(self._first + self.n, None):
            super().add(next_in_line)


class Sample:
    """One population's counts as arrays. Their first two axes are replicate and stem."""

    def __init__(self, cells: Sequence[Sequence[Counts]]) -> None:
        self._cells = cells
        self.n, sums, squares = np.moveaxis(
            np.array([[(c.n, c.sentiment_sum, c.sentiment_squares) for c in row] for row in cells]),
            -1,
            0,
        )
        self.sentiment = sums / self.n
        self.sentiment_variance = np.maximum(squares - sums * self.sentiment, 0) / (self.n - 1)
        flat = [cell for row in cells for cell in row]
        self.keywords: set[str] = set().union(*(cell.keywords for cell in flat))
        self.totals: dict[Kind, Counter[str]] = {"class": Counter(), "keyword": Counter()}
        for cell in flat:
            for kind, total in self.totals.items():
                total.update(cell.terms[kind])

    def shares(self, kind: Kind, terms: Sequence[str]) -> np.ndarray:
        """[replicate, stem, term]"""
        counts = [[[c.terms[kind].get(t, 0) for t in terms] for c in row] for row in self._cells]
        shares: np.ndarray = np.array(counts, dtype=float) / self.n[..., None]
        return shares
