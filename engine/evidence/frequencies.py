"""A corpus's term statistics. They hold none of its sentences, so built-ins can ship them."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from engine.analysis.sentiment import DEFAULT, FIRST
from engine.analysis.terms import VERSION, former_lemma, has_changed, search_key
from engine.errors import UserError

FILE = "terms.npz"
EVERY = ""  # The term that every sentence and response holds.
_HUNDREDTHS = 100


class Clustered(NamedTuple):
    """Arrays [term, cluster of documents]."""

    sentences: np.ndarray  # That hold the term.
    scored: np.ndarray  # Those of them whose sentiment was scored.
    sentiment: np.ndarray  # The sum of their scores.


class Frequencies:
    def __init__(
        self,
        terms: list[str],
        table: sparse.csr_array,
        version: int = VERSION,
        scorer: str = DEFAULT,
    ) -> None:
        """`table` has a row for each term, and the three arrays of `Clustered` side by side."""
        self._rows = {term: row for row, term in enumerate(terms)}
        self._table = table
        self._version = version  # Of the rules that made its terms.
        self.scorer = scorer  # Stored statistics are scored by the default scorer of their day.
        self.sizes = self.of([[EVERY]]).sentences[0]

    def of(self, groups: Sequence[Sequence[str]]) -> Clustered:
        """A row for each group of terms: the sum over its members."""
        rows = [[self._rows[term] for term in group if term in self._rows] for group in groups]
        flat = [row for group in rows for row in group]
        starts = np.cumsum([0, *map(len, rows)])
        picks = sparse.csr_array((np.ones(len(flat)), flat, starts), (len(rows), len(self._rows)))
        return Clustered(*np.split((picks @ self._table).toarray(), 3, axis=1))

    def can_count(self, term: str) -> bool:
        """False if it was made under earlier rules, which gave the term another meaning."""
        return self._version == VERSION or not has_changed(term)

    def count(self, term: str) -> int:
        return int(self.of([[term]]).sentences.sum())

    def mentions(self, word: str) -> int | None:
        """How many sentences mention a lemma. None if statistics of version 1 cannot tell."""
        if self.can_count(word):
            return self.count(search_key(word))
        former = former_lemma(word)
        return 0 if former and not self.count(former) else None

    def commoner_than(self, least: int) -> Self:
        """Without the terms that fewer than this many sentences hold."""
        kept = [term for term, total in self.totals().items() if total >= least or term == EVERY]
        return type(self)(
            kept, self._table[[self._rows[term] for term in kept]], self._version, self.scorer
        )

    def totals(self) -> dict[str, float]:
        return dict(zip(self._rows, self._table[:, : len(self.sizes)].sum(1).tolist(), strict=True))

    def likeness(self, other: Self) -> float:
        """The share of their mentions of single words that two corpora have in common."""
        words = [[term] for term in self._rows | other._rows if term and " " not in term]
        counts = [corpus.of(words).sentences.sum(1) for corpus in (self, other)]
        return float(np.minimum(*counts).sum() / np.maximum(*counts).sum())

    def save(self, path: Path) -> None:
        table = self._table.sorted_indices()
        with path.open("wb") as file:
            np.savez_compressed(
                file,
                terms=np.frombuffer("\n".join(self._rows).encode(), np.uint8),
                version=self._version,
                scorer=self.scorer,
                shape=table.shape,
                lengths=np.diff(table.indptr).astype(np.uint8),
                columns=table.indices.astype(np.uint8),
                values=np.rint(table.data * _scale(table.indices, table.shape)).astype(np.int32),
            )

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path) as file:
                shape, columns = tuple(file["shape"]), file["columns"].astype(np.int32)
                starts = np.concatenate([[0], file["lengths"].cumsum(dtype=np.int32)])
                values = file["values"] / _scale(columns, shape)
                terms = file["terms"].tobytes().decode().split("\n")
                version, scorer = int(file.get("version", 1)), str(file.get("scorer", FIRST))
            return cls(terms, sparse.csr_array((values, columns, starts), shape), version, scorer)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(
                f'{path} is damaged. "opmine-tui populations attach" makes it again.'
            ) from error


def _scale(columns: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Sums of sentiment are stored as whole hundredths."""
    return np.where(columns >= shape[1] // 3 * 2, _HUNDREDTHS, 1)
