"""One pass over a corpus gives its term statistics, its search index and its check for copies."""

import math
import sqlite3
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from engine.core.errors import UserError
from engine.core.population import PASSAGES_FILE, RUNS_FILE, SEARCH_FILE
from engine.core.progress import Notify, Progress
from engine.core.turn import DEFAULT, FIRST
from engine.corpus import copies
from engine.corpus.document import Corpus, Document, clauses, sentences
from engine.corpus.meaning import Embed
from engine.corpus.passage_file import PassageFile, write_passages
from engine.corpus.passages import Authorship
from engine.corpus.search import ATTACH_AGAIN, IndexWriter
from engine.corpus.splitting import Cluster, clusters_of, trainable
from engine.corpus.terms import VERSION, former_lemma, has_changed, index_keys, search_key

EVERY = ""  # The term that every sentence and response holds.
_HUNDREDTHS = 100
_FEWEST_SCORED = 5


class Clustered(NamedTuple):
    """Each of these is an array [term, cluster of documents]."""

    sentences: np.ndarray  # That hold the term.
    scored: np.ndarray  # Those of them whose sentiment was scored.
    sentiment: np.ndarray  # The sum of their scores.


class Frequencies:
    """It says how many sentences of a corpus hold each term, and with what sentiment."""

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

    def save_compactly(self, path: Path) -> None:
        """Save it in half the space, to ship with a built-in population. Three things are lost.

        They are the phrases that only one sentence holds, the sentiment of the terms that too few
        clauses hold for a test, and the hundredths of the sums of sentiment.
        """
        kept = [term for term, total in self.totals().items() if total > 1 or " " not in term]
        counts, scored, sentiment = self.of([[term] for term in kept])
        is_held = counts > 0
        scored[scored.sum(1) < _FEWEST_SCORED] = 0
        arrays = {
            "terms": np.frombuffer("\n".join(kept).encode(), np.uint8),
            "version": np.array(self._version),
            "scorer": np.array(self.scorer),
            "is_held": is_held,
            "counts": counts[is_held].astype(np.int16),
            "scored": scored[is_held].astype(np.int16),
            "tenths": np.rint(10 * sentiment[is_held & (scored > 0)]).astype(np.int16),
        }
        with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
            for name, values in arrays.items():
                with archive.open(f"{name}.npy", "w") as file:
                    np.save(file, values)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path) as file:
                table = _compact_table(file) if "is_held" in file else _table(file)
                terms = file["terms"].tobytes().decode().split("\n")
                version, scorer = int(file.get("version", 1)), str(file.get("scorer", FIRST))
            return cls(terms, table, version, scorer)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{path} is damaged.", ATTACH_AGAIN) from error


def _table(file: Mapping[str, np.ndarray]) -> sparse.csr_array:
    shape, columns = tuple(file["shape"]), file["columns"].astype(np.int32)
    starts = np.concatenate([[0], file["lengths"].cumsum(dtype=np.int32)])
    return sparse.csr_array((file["values"] / _scale(columns, shape), columns, starts), shape)


def _compact_table(file: Mapping[str, np.ndarray]) -> sparse.csr_array:
    is_held, scored = file["is_held"], file["scored"]
    sentiment = np.zeros(len(scored))
    sentiment[scored > 0] = file["tenths"] / 10
    places, parts = is_held.nonzero(), (file["counts"], scored, sentiment)
    tables = [sparse.csr_array((part, places), is_held.shape, dtype=float) for part in parts]
    return sparse.hstack(tables, format="csr")


def _scale(columns: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Sums of sentiment are stored as whole hundredths."""
    return np.where(columns >= shape[1] // 3 * 2, _HUNDREDTHS, 1)


MAX_TERMS = 50_000
_SCORED_WORDS = 600_000

Score = Callable[[Sequence[str]], list[float]]


class _Counts(NamedTuple):
    terms: str  # One a line, since 64 lists of as many strings would take far more memory.
    table: np.ndarray  # [term, the three arrays of `Clustered`]


def index_corpus(corpus: Corpus, folder: Path, score: Score | None, notify: Notify) -> Frequencies:
    """Write the index into a new folder. Without `score`, the statistics hold no sentiment."""
    folder.mkdir(parents=True)
    with (folder / RUNS_FILE).open("wb") as runs:
        runs.writelines(map(copies.marks, sentences_of(trainable(corpus))))
    copies.sort_marks(folder / RUNS_FILE)

    def progress(done: int, total: int) -> None:
        notify(Progress("Indexing the corpus", done, total, "words"))

    try:
        with closing(IndexWriter(folder / SEARCH_FILE)) as index:
            return count_terms(corpus, clusters_of(corpus), index_keys, score, progress, index)
    except sqlite3.OperationalError as error:
        raise OSError(str(error)) from error


def index_passages(
    corpus: Corpus, authorship: Authorship, folder: Path, embed: Embed, notify: Notify
) -> None:
    """Add the index for search by meaning to a corpus's folder."""
    write_passages(corpus, authorship, folder / PASSAGES_FILE)
    PassageFile(folder / PASSAGES_FILE).add_vectors(embed, notify)


def sentences_of(documents: Iterable[Document]) -> Iterator[str]:
    return (s for document in documents for text in document.paragraphs for s in sentences(text))


def count_terms(
    corpus: Corpus,
    clusters: Iterable[Cluster],
    keys_of: Callable[[str], set[str]],
    score: Score | None,
    progress: Callable[[int, int], None],
    index: IndexWriter | None = None,
) -> Frequencies:
    """Count the sentences that hold each key, and add up the scores of the clauses that do.

    Whole sentences would score differently for a writer who runs them together with commas.
    """
    total, done = corpus.words, 0
    step = scoring_step(total)
    counted = []
    for cluster in clusters:
        progress(min(done, total), total)
        holding: Counter[str] = Counter()
        sampled = []
        for number, passage in enumerate(cluster):
            held = keys_of(passage.text)
            if index:
                index.add(passage, held)
            holding.update([EVERY, *held])
            done += passage.text.count(" ") + 1
            if score and number % step == 0:
                parts = clauses(passage.text)
                for clause in parts:
                    in_clause = held if len(parts) == 1 else held & keys_of(clause)
                    sampled.append((clause, [EVERY, *in_clause]))
        scores = score([text for text, _ in sampled]) if score and sampled else []
        counted.append(_counted(holding, [held for _, held in sampled], scores))
    return _frequencies(counted)


def scoring_step(words: int) -> int:
    """Of a corpus with so many words, every n-th sentence is scored."""
    return math.ceil(words / _SCORED_WORDS)


def _counted(holding: Counter[str], sampled: list[list[str]], scores: list[float]) -> _Counts:
    scored, sentiment = Counter(chain.from_iterable(sampled)), defaultdict[str, float](float)
    for held, value in zip(sampled, scores, strict=True):
        for term in held:
            sentiment[term] += value
    kept = _commonest(holding)
    table = [(holding[term], scored[term], sentiment.get(term, 0.0)) for term in kept]
    return _Counts("\n".join(kept), np.array(table).reshape(-1, 3))


def _commonest(counts: Counter[str]) -> list[str]:
    """Words come before phrases, so that a rare topic is never taken for an absent one."""
    return sorted(counts, key=lambda term: (" " in term, -counts[term], term))[:MAX_TERMS]


def _frequencies(clusters: list[_Counts]) -> Frequencies:
    totals: Counter[str] = Counter()
    for listed, table in clusters:
        totals.update(dict(zip(listed.split("\n"), table[:, 0].tolist(), strict=False)))
    rows = {term: row for row, term in enumerate(sorted(_commonest(totals)))}
    dense = np.zeros((len(rows) + 1, 3, len(clusters)))  # The last row takes what is not kept.
    for number, (listed, table) in enumerate(clusters):
        dense[[rows.get(term, -1) for term in listed.split("\n")][: len(table)], :, number] = table
    return Frequencies(list(rows), sparse.csr_array(dense[:-1].reshape(len(rows), -1)))
