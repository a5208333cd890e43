"""A population's responses as numbers, a row each. The texts are not kept."""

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
from engine.corpus.terms import lemma, terms

CLASS = "#"  # Put before a class's name, it makes a key that no term has.
_FIELDS = ("turn", "cell", "index", "sentiment", "tokens", "cut", "copied")
_ROW = np.dtype([(name, float) for name in _FIELDS])
_FALLBACK_WEIGHT = 3  # Degrees of freedom that a few scores borrow from all their cell's scores.


class Rows:
    def __init__(self, replicates: int, stems: Sequence[str]) -> None:
        self.shape = (replicates, len(stems))
        self.keywords: set[str] = set()
        self.numbers: dict[str, int] = defaultdict(count().__next__)  # Of terms and classes.
        self._stems = {stem: number for number, stem in enumerate(stems)}
        self._values, self._held, self._starts = array("d"), array("i"), array("q", [0])

    def cell(self, replicate: int, stem: str) -> int:
        return replicate * self.shape[1] + self._stems[stem]

    def add(self, turn: int, response: Response) -> None:
        item = response.completion
        cell = self.cell(item.cell.replicate, item.cell.stem)
        sentiment, cut = response.sentiment or 0, item.ending == "length"
        copied = np.nan if response.copied is None else response.copied
        self._values.extend((turn, cell, item.index, sentiment, item.tokens, cut, copied))
        if response.sentiment is not None:
            keys = (EVERY, *terms(item.text), *[CLASS + name for name in response.classes])
            self._held.extend(map(self.numbers.__getitem__, keys))
            self.keywords.update(response.keywords)
        self._starts.append(len(self._held))

    def table(self) -> np.ndarray:
        return np.array(self._values).view(_ROW)

    def mentions(self) -> sparse.csr_array:
        """[response, key], with a last column for keys that no response holds."""
        shape = (len(self._starts) - 1, len(self.numbers) + 1)
        ones = np.ones(len(self._held), np.int8)
        return sparse.csr_array((ones, np.array(self._held), np.array(self._starts)), shape)


class Scores(NamedTuple):
    """The sentiment of the responses that hold each key: arrays [replicate, stem, key]."""

    n: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


class Sample:
    """Chosen rows, ready to be tested. The first two axes of its arrays are replicate and stem."""

    def __init__(self, rows: Rows, chosen: np.ndarray) -> None:
        self.table, self._rows = rows.table()[chosen], rows
        self._cell = self.table["cell"].astype(int)
        self._mentions = rows.mentions()[np.flatnonzero(chosen)].tocsc()
        self._totals = np.diff(self._mentions.indptr)
        self.n = np.bincount(self._cell, minlength=np.prod(rows.shape)).reshape(rows.shape)

    @cached_property
    def keywords(self) -> set[str]:
        return self._rows.keywords | set(map(lemma, self._rows.keywords))

    @cached_property
    def length(self) -> float:
        return float(self._cell_means("tokens").mean())

    @cached_property
    def length_moments(self) -> np.ndarray:
        """Within cells, the sums of length × sentiment and of length squared."""
        length = self.table["tokens"] - self._cell_means("tokens")[self._cell]
        return np.array([length @ self.table["sentiment"], length @ length])

    def common(self, least: float) -> list[str]:
        """The terms and classes that at least this many responses hold."""
        keys = list(self._rows.numbers)
        return [keys[at] for at in np.flatnonzero(self._totals >= least) if keys[at] != EVERY]

    def totals(self, keys: Sequence[str]) -> np.ndarray:
        return self._totals[self._columns(keys)]

    def holding(self, key: str) -> np.ndarray:
        """The rows of the responses that hold a key."""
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
        return Scores(n[..., 1:], mean[..., 1:], variance[..., 1:])

    def together(self, first: str, second: str) -> np.ndarray:
        """The share of responses that hold both."""
        both = np.intersect1d(self.holding(first), self.holding(second), assume_unique=True)
        return np.bincount(self._cell[both], minlength=self.n.size).reshape(self.n.shape) / self.n

    def _cell_means(self, field: str) -> np.ndarray:
        return np.bincount(self._cell, self.table[field], self.n.size) / self.n.ravel()

    def _columns(self, keys: Sequence[str]) -> np.ndarray:
        absent = len(self._totals) - 1
        found = np.fromiter(map(self._rows.numbers.get, keys, repeat(absent)), int, len(keys))
        return np.minimum(found, absent)  # Rows that came after the sample may have new keys.

    def _sums(self, keys: Sequence[str], degree: int) -> list[np.ndarray]:
        """Over the responses that hold each key, each power of sentiment up to `degree`."""
        held = self._mentions[:, self._columns(keys)]
        place = self._cell[held.indices] * len(keys)
        place += np.repeat(np.arange(len(keys)), np.diff(held.indptr))
        sentiment, shape = self.table["sentiment"][held.indices], (*self.n.shape, len(keys))
        return [
            np.bincount(place, sentiment**power, self.n.size * len(keys)).reshape(shape)
            for power in range(degree + 1)
        ]
