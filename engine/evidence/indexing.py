"""One pass over a corpus, which gives its term statistics and, if wanted, its search index."""

import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from engine.analysis.terms import index_keys
from engine.corpus.document import Corpus, Document, sentences
from engine.corpus.shares import trainable, whole_units
from engine.evidence import copies, passages
from engine.evidence.frequencies import EVERY, Frequencies
from engine.evidence.passages import IndexWriter, Passage
from engine.progress import Progress, Report

MAX_CLUSTERS = 64  # With more documents than this, neighbours share a cluster.
MAX_TERMS = 50_000
_SCORED_WORDS = 600_000  # Of a larger corpus, every n-th sentence is scored.

Score = Callable[[Sequence[str]], list[float]]


class _Cluster(NamedTuple):
    terms: str  # One a line, since 64 lists of as many strings would take far more memory.
    table: np.ndarray  # [term, the three arrays of `Clustered`]


def index_corpus(corpus: Corpus, folder: Path, score: Score | None, report: Report) -> Frequencies:
    """Write the index into a new folder. Without `score`, the statistics hold no sentiment."""
    folder.mkdir(parents=True)
    with (folder / copies.FILE).open("wb") as runs:
        runs.writelines(map(copies.marks, sentences_of(trainable(corpus))))
    copies.sort_marks(folder / copies.FILE)
    try:
        with closing(IndexWriter(folder / passages.FILE)) as index:

            def indexed(passage: Passage) -> set[str]:
                index.add(passage, held := index_keys(passage.text))
                return held

            return count_terms(corpus, indexed, score, report, "Indexing the corpus")
    except sqlite3.OperationalError as error:
        raise OSError(str(error)) from error


def sentences_of(documents: Iterable[Document]) -> Iterator[str]:
    return (s for document in documents for text in document.paragraphs for s in sentences(text))


def count_terms(
    corpus: Corpus,
    keys_of: Callable[[Passage], set[str]],
    score: Score | None,
    report: Report,
    task: str,
) -> Frequencies:
    total, done = corpus.words, 0
    step = math.ceil(total / _SCORED_WORDS)
    clusters = []
    for cluster in _clusters(corpus):
        report(Progress(task, min(done, total), total, "words"))
        holding: Counter[str] = Counter()
        sampled = []
        for number, passage in enumerate(cluster):
            held = [EVERY, *sorted(keys_of(passage))]
            holding.update(held)
            done += passage.text.count(" ") + 1
            if score and number % step == 0:
                sampled.append((passage.text, held))
        scores = score([text for text, _ in sampled]) if score else []
        clusters.append(_counted(holding, [held for _, held in sampled], scores))
    return _frequencies(clusters)


def _clusters(corpus: Corpus) -> Iterator[Iterator[Passage]]:
    documents: Iterable[Document] = corpus.documents
    units = sum(1 for _ in whole_units(documents, corpus.size))
    if corpus.unordered:  # A table sorted by rating would make clusters differ for no reason.
        order = np.random.default_rng(0).permutation(len(corpus.documents))
        documents = map(corpus.documents.__getitem__, order)
    count, numbered = min(MAX_CLUSTERS, units), enumerate(whole_units(documents, corpus.size))
    for _, members in groupby(numbered, lambda unit: unit[0] * count // units):
        yield (
            Passage(document.id, sentence)
            for _, (document, unit) in members
            for paragraph in chain.from_iterable(unit)
            for sentence in sentences(paragraph)
        )


def _counted(holding: Counter[str], sampled: list[list[str]], scores: list[float]) -> _Cluster:
    scored, sentiment = Counter(chain.from_iterable(sampled)), defaultdict[str, float](float)
    for held, value in zip(sampled, scores, strict=True):
        for term in held:
            sentiment[term] += value
    kept = _commonest(holding)
    table = [(holding[term], scored[term], sentiment.get(term, 0.0)) for term in kept]
    return _Cluster("\n".join(kept), np.array(table).reshape(-1, 3))


def _commonest(counts: Counter[str]) -> list[str]:
    """Words come before phrases, so that a rare topic is never taken for an absent one."""
    return sorted(counts, key=lambda term: (" " in term, -counts[term], term))[:MAX_TERMS]


def _frequencies(clusters: list[_Cluster]) -> Frequencies:
    totals: Counter[str] = Counter()
    for listed, table in clusters:
        totals.update(dict(zip(listed.split("\n"), table[:, 0].tolist(), strict=False)))
    rows = {term: row for row, term in enumerate(sorted(_commonest(totals)))}
    dense = np.zeros((len(rows) + 1, 3, len(clusters)))  # The last row takes what is not kept.
    for number, (listed, table) in enumerate(clusters):
        dense[[rows.get(term, -1) for term in listed.split("\n")][: len(table)], :, number] = table
    return Frequencies(list(rows), sparse.csr_array(dense[:-1].reshape(len(rows), -1)))
