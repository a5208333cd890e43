"""One pass over a corpus, which gives its term statistics and, if wanted, its search index."""

import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from engine.analysis.terms import index_keys
from engine.corpus.document import Corpus, Document, clauses, sentences
from engine.corpus.shares import trainable
from engine.evidence import copies, passages
from engine.evidence.clusters import Cluster, clusters_of
from engine.evidence.frequencies import EVERY, Frequencies
from engine.evidence.passages import IndexWriter
from engine.progress import Progress, Report

MAX_TERMS = 50_000
_SCORED_WORDS = 600_000

Score = Callable[[Sequence[str]], list[float]]


class _Counts(NamedTuple):
    terms: str  # One a line, since 64 lists of as many strings would take far more memory.
    table: np.ndarray  # [term, the three arrays of `Clustered`]


def index_corpus(corpus: Corpus, folder: Path, score: Score | None, report: Report) -> Frequencies:
    """Write the index into a new folder. Without `score`, the statistics hold no sentiment."""
    folder.mkdir(parents=True)
    with (folder / copies.FILE).open("wb") as runs:
        runs.writelines(map(copies.marks, sentences_of(trainable(corpus))))
    copies.sort_marks(folder / copies.FILE)

    def progress(done: int, total: int) -> None:
        report(Progress("Indexing the corpus", done, total, "words"))

    try:
        with closing(IndexWriter(folder / passages.FILE)) as index:
            return count_terms(corpus, clusters_of(corpus), index_keys, score, progress, index)
    except sqlite3.OperationalError as error:
        raise OSError(str(error)) from error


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
