"""One pass over a corpus, which gives its term statistics, its search index and its word runs."""

import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy import sparse

from engine.analysis.terms import terms
from engine.corpus.document import Corpus, sentences
from engine.corpus.shares import whole_units
from engine.evidence import copies, passages
from engine.evidence.frequencies import EVERY, Frequencies
from engine.evidence.passages import IndexWriter, Passage
from engine.progress import Progress, Report

MAX_CLUSTERS = 64  # With more documents than this, neighbours share a cluster.
MAX_TERMS = 50_000
_SCORED_WORDS = 600_000  # Of a larger corpus, every n-th sentence is scored.

Score = Callable[[Sequence[str]], list[float]]


def index_corpus(corpus: Corpus, folder: Path, score: Score | None, report: Report) -> Frequencies:
    """Write the index into a new folder. Without `score`, the statistics hold no sentiment."""
    folder.mkdir(parents=True)
    total, done = corpus.words, 0
    step = math.ceil(total / _SCORED_WORDS)
    clusters: list[tuple[dict[str, float], ...]] = []
    try:
        with (
            closing(IndexWriter(folder / passages.FILE)) as index,
            (folder / copies.FILE).open("wb") as runs,
        ):
            for cluster in _clusters(corpus):
                report(Progress("Indexing the corpus", min(done, total), total, "words"))
                found = [terms(passage.text) for passage in cluster]
                for passage, held in zip(cluster, found, strict=True):
                    index.add(passage, held)
                    runs.write(copies.marks(passage.text))
                    done += passage.text.count(" ") + 1
                scores = score([passage.text for passage in cluster[::step]]) if score else []
                clusters.append(_counted(found, found[::step], scores))
    except sqlite3.OperationalError as error:
        raise OSError(str(error)) from error
    copies.sort_marks(folder / copies.FILE)
    return _frequencies(clusters)


def _clusters(corpus: Corpus) -> Iterator[list[Passage]]:
    units = list(whole_units(corpus.documents))
    count = min(MAX_CLUSTERS, len(units))
    for _, members in groupby(enumerate(units), lambda unit: unit[0] * count // len(units)):
        yield [
            Passage(document.id, sentence)
            for _, (document, unit) in members
            for passage in unit
            for paragraph in passage
            for sentence in sentences(paragraph)
        ]


def _counted(
    found: list[set[str]], sampled: list[set[str]], scores: list[float]
) -> tuple[dict[str, float], ...]:
    holding = Counter(term for held in found for term in (EVERY, *held))
    scored: defaultdict[str, float] = defaultdict(float)
    sentiment: defaultdict[str, float] = defaultdict(float)
    for held, value in zip(sampled, scores, strict=False):
        for term in (EVERY, *held):
            scored[term] += 1
            sentiment[term] += value
    return dict(holding.most_common(MAX_TERMS)), scored, sentiment


def _frequencies(clusters: list[tuple[dict[str, float], ...]]) -> Frequencies:
    totals: Counter[str] = Counter()
    for holding, _, _ in clusters:
        totals.update(holding)
    # Words come before phrases, so that a rare topic is never taken for an absent one.
    kept = sorted(totals, key=lambda term: (" " in term, -totals[term], term))[:MAX_TERMS]
    rows = {term: row for row, term in enumerate(sorted(kept))}
    entries = [
        (rows[term], part * len(clusters) + number, value)
        for number, parts in enumerate(clusters)
        for part, values in enumerate(parts)
        for term, value in values.items()
        if term in rows
    ]
    row, column, values = np.array(entries).T
    shape = (len(rows), 3 * len(clusters))
    return Frequencies(
        list(rows), sparse.csr_array((values, (row.astype(int), column.astype(int))), shape)
    )
