"""A population's responses as numbers: which keys each holds, its score and its length.

A cell is one replicate's responses to one stem. The texts themselves are not kept.
"""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import count, repeat
from typing import NamedTuple

import numpy as np
from scipy import sparse

from engine.core.turn import Response
from engine.corpus.index import EVERY
from engine.corpus.terms import former_lemma, lemma, lemmas_of, terms
from engine.stats.compare import CLASS

_FIELDS = ("turn", "cell", "index", "sentiment", "tokens", "cut", "copied", "packet")
_ROW = np.dtype([(name, float) for name in _FIELDS])
_FALLBACK_WEIGHT = 3  # Degrees of freedom that a few scores borrow from all their cell's scores.
_MIN_EXPECTED = 3  # Mentions in the smaller sample if the two were alike. Fewer cannot be tested.


class ResponseTable:
    """This table grows by a row as each of a population's responses to a question arrives."""

    def __init__(self, replicates: int, stems: Sequence[str]) -> None:
        self.shape = (replicates, len(stems))
        self.keywords: set[str] = set()
        self.numbers: dict[str, int] = defaultdict(count().__next__)  # Of terms and classes.
        self._stems = {stem: number for number, stem in enumerate(stems)}
        self._values, self._held, self._starts = array("d"), array("i"), array("q", [0])

    def __len__(self) -> int:
        return len(self._starts) - 1

    def cell(self, replicate: int, stem: str) -> int:
        return replicate * self.shape[1] + self._stems[stem]

    def add(self, turn: int, response: Response) -> None:
        item = response.completion
        cell = self.cell(item.cell.replicate, item.cell.stem)
        sentiment, cut = response.sentiment or 0, item.ending == "length"
        copied = np.nan if response.copied is None else response.copied
        # No unit is in two packets of sources, so any one of its units names a packet.
        packet = min((source.unit for source in item.sources), default=np.nan)
        self._values.extend((turn, cell, item.index, sentiment, item.tokens, cut, copied, packet))
        if response.sentiment is not None:
            keys = (EVERY, *terms(item.text), *[CLASS + name for name in response.classes])
            self._held.extend(map(self.numbers.__getitem__, keys))
            self.keywords.update(response.keywords)
        self._starts.append(len(self._held))

    def rows(self) -> np.ndarray:
        return np.array(self._values).view(_ROW)

    def mentions(self) -> sparse.csr_array:
        """Return [response, key], with a last column for the keys that no response holds."""
        shape = (len(self), len(self.numbers) + 1)
        ones = np.ones(len(self._held), np.int8)
        return sparse.csr_array((ones, np.array(self._held), np.array(self._starts)), shape)


class Scores(NamedTuple):
    """These arrays, [replicate, stem, key], give the scores of the responses that hold a key."""

    n: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


class Sharing(NamedTuple):
    """These arrays, [key], allow for responses that read the same sources.

    Such responses are taken to be wholly alike, which is the most cautious assumption.
    """

    factor: np.ndarray  # By which the variance of a mean over them is greater for that.
    packets: np.ndarray  # How many independent responses they are worth.


class ResponseCounts:
    """These are counts over a table's chosen rows, or all. Its arrays begin [replicate, stem]."""

    def __init__(self, table: ResponseTable, chosen: np.ndarray | None = None) -> None:
        rows = table.rows()
        # A fixed order makes the sums the same to the last digit, whichever response came first.
        replicates, stems = np.divmod(rows["cell"], table.shape[1])
        order = np.lexsort((rows["index"], replicates, stems, rows["turn"]))
        if chosen is not None:
            order = order[chosen[order]]
        self.rows, self._table = rows[order], table
        self._cell = self.rows["cell"].astype(int)
        self._mentions = table.mentions()[order].tocsc()
        self._totals = np.diff(self._mentions.indptr)
        self.n = np.bincount(self._cell, minlength=np.prod(table.shape)).reshape(table.shape)

    @cached_property
    def keywords(self) -> set[str]:
        return self._table.keywords | set(map(lemma, self._table.keywords))

    @cached_property
    def length(self) -> float:
        """This is the mean number of tokens in a response."""
        return float(self._cell_means("tokens").mean())

    @cached_property
    def length_moments(self) -> np.ndarray:
        """Return, within cells, the sums of length × sentiment and of length squared."""
        length = self.rows["tokens"] - self._cell_means("tokens")[self._cell]
        return np.array([length @ self.rows["sentiment"], length @ length])

    def common(self, least: float) -> list[str]:
        """Return the terms and classes that at least this many responses hold."""
        keys = list(self._table.numbers)
        return [keys[at] for at in np.flatnonzero(self._totals >= least) if keys[at] != EVERY]

    def totals(self, keys: Sequence[str]) -> np.ndarray:
        return self._totals[self._columns(keys)]

    def holding(self, key: str) -> np.ndarray:
        """Return the rows of the responses that hold a key."""
        [at], starts = self._columns([key]), self._mentions.indptr
        return self._mentions.indices[starts[at] : starts[at + 1]]

    def shares(self, keys: Sequence[str]) -> np.ndarray:
        return self._sums(keys, 0)[0] / self.n[..., None]

    def scores(self, keys: Sequence[str]) -> Scores:
        n, sums, squares = self._sums([EVERY, *keys], 2)
        mean = sums / np.maximum(n, 1)
        spread, freedom = np.maximum(squares - sums * mean, 0), np.maximum(n - 1, 0)
        overall = spread[..., :1] / np.maximum(freedom[..., :1], 1)
        variance = (spread + _FALLBACK_WEIGHT * overall) / (freedom + _FALLBACK_WEIGHT)
        if self.is_grounded:  # A cell with few packets shows too little of the spread between them.
            variance = np.maximum(variance, self.rows["sentiment"].var())
        return Scores(n[..., 1:], mean[..., 1:], variance[..., 1:])

    @cached_property
    def is_grounded(self) -> bool:
        return bool(np.isfinite(self.rows["packet"]).any())

    @cached_property
    def independent(self) -> np.ndarray:
        """This is `n`, lowered to the number of independent responses that each cell is worth."""
        sharing = self.sharing([EVERY])
        return self.n / sharing.factor[0] if sharing else self.n

    def sharing(self, keys: Sequence[str]) -> Sharing | None:
        """Say how far the responses that hold each key share sources, if any has sources."""
        if not self.is_grounded:
            return None
        _, packets = np.unique(self.rows["packet"], return_inverse=True, equal_nan=False)
        factor, worth = np.ones(len(keys)), np.ones(len(keys))
        for at, key in enumerate(keys):
            if len(rows := self.holding(key)):
                weights = 1 / np.bincount(self._cell[rows])[self._cell[rows]]  # Cells weigh alike.
                squares = np.square(np.bincount(packets[rows], weights)).sum()
                factor[at], worth[at] = squares / (weights @ weights), weights.sum() ** 2 / squares
        return Sharing(factor, worth)

    def together(self, first: str, second: str) -> np.ndarray:
        """Return the share of responses that hold both keys."""
        both = np.intersect1d(self.holding(first), self.holding(second), assume_unique=True)
        return np.bincount(self._cell[both], minlength=self.n.size).reshape(self.n.shape) / self.n

    def _cell_means(self, field: str) -> np.ndarray:
        return np.bincount(self._cell, self.rows[field], self.n.size) / self.n.ravel()

    def _columns(self, keys: Sequence[str]) -> np.ndarray:
        absent = len(self._totals) - 1
        found = np.fromiter(map(self._table.numbers.get, keys, repeat(absent)), int, len(keys))
        return np.minimum(
            found, absent
        )  # Rows that came after these were counted may have new keys.

    def _sums(self, keys: Sequence[str], degree: int) -> list[np.ndarray]:
        """Sum each power of the score up to `degree`, over the responses that hold each key."""
        held = self._mentions[:, self._columns(keys)]
        place = self._cell[held.indices] * len(keys)
        place += np.repeat(np.arange(len(keys)), np.diff(held.indptr))
        sentiment, shape = self.rows["sentiment"][held.indices], (*self.n.shape, len(keys))
        return [
            np.bincount(place, sentiment**power, self.n.size * len(keys)).reshape(shape)
            for power in range(degree + 1)
        ]


def testable(*samples: ResponseCounts) -> tuple[list[str], list[str]]:
    """Return the classes, and the keywords with their phrases, that are common enough to test.

    They are picked on the samples' total, which says nothing of a difference between them.
    """
    sizes = [sample.n.sum() for sample in samples]
    least = _MIN_EXPECTED * sum(sizes) / min(sizes)
    keys = sorted({key for sample in samples for key in sample.common(least / len(samples))})
    totals = np.sum([sample.totals(keys) for sample in samples], axis=0)
    common = [key for key, total in zip(keys, totals, strict=True) if total >= least]
    keywords = set().union(*(sample.keywords for sample in samples))
    classes = [key for key in common if key.startswith(CLASS)]
    terms = [key for key in common if not key.startswith(CLASS) and _has_keyword(key, keywords)]
    return classes, terms


def _has_keyword(term: str, keywords: set[str]) -> bool:
    """An earlier release stored a name's keyword under its former lemma: "wale" for "wales"."""
    words = lemmas_of(term)
    return not keywords.isdisjoint([*words, *filter(None, map(former_lemma, words))])
