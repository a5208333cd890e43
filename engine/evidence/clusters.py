"""Dealing a corpus into clusters: the parts of it that tests treat as independent of each other.

A cluster holds whole authors where they are known, and otherwise whole documents. Only a book,
or a corpus of very few documents, is cut into runs.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby

import numpy as np

from engine.corpus.authors import MIN_AUTHORS, UNKNOWN
from engine.corpus.document import Corpus, Document, sentences
from engine.corpus.shares import whole_units
from engine.evidence.passages import Passage

MAX_CLUSTERS = 64  # With more authors or documents than this, several share a cluster.
BOOK_WORDS = 15_000  # A longer document is more than one sitting's remarks, and may be cut.

Cluster = Iterator[Passage]  # Its sentences.


def deal_authors(corpora: Sequence[Corpus]) -> dict[int, int]:
    """Give each known author a cluster, the same in every corpus, so that clusters are even."""
    sizes: dict[int, Counter[int]] = defaultdict(Counter)  # [author][corpus]
    for number, corpus in enumerate(corpora):
        for document in corpus.documents if corpus.authors else ():
            if document.author != UNKNOWN:
                sizes[document.author][number] += document.size
    loads, dealt = np.zeros((len(corpora), MAX_CLUSTERS)), {}
    for author, size in sorted(sizes.items(), key=lambda entry: -entry[1].total()):
        dealt[author] = cluster = int(loads[list(size)].sum(0).argmin())
        for number, characters in size.items():
            loads[number, cluster] += characters
    return dealt


def clusters_of(corpus: Corpus, dealt: Mapping[int, int] | None = None) -> Iterator[Cluster]:
    """`dealt` is from `deal_authors`. Each cluster must be read before the next is taken."""
    if corpus.authors:
        return _by_author(corpus, dealt or deal_authors([corpus]))
    return _by_document(corpus)


def is_cut_into_runs(corpus: Corpus) -> bool:
    """Say whether it has too few documents for them to be the unit of a test."""
    return not corpus.authors and len(corpus.documents) < MIN_AUTHORS


def _by_author(corpus: Corpus, dealt: Mapping[int, int]) -> Iterator[Cluster]:
    """There are always MAX_CLUSTERS, though some be empty, so that corpora's clusters line up."""
    members: list[list[int]] = [[] for _ in range(MAX_CLUSTERS)]
    loads, unsigned = np.zeros(MAX_CLUSTERS), []
    for at, document in enumerate(corpus.documents):
        if document.author == UNKNOWN:
            unsigned.append((at, document.size))
        else:
            members[dealt[document.author]].append(at)
            loads[dealt[document.author]] += document.size
    for at, size in unsigned:
        cluster = int(loads.argmin())
        members[cluster].append(at)
        loads[cluster] += size
    for places in members:
        yield _sentences(corpus.documents[at] for at in places)


def _by_document(corpus: Corpus) -> Iterator[Cluster]:
    documents: Iterable[Document] = corpus.documents
    total = sum(1 for _ in _units(corpus, documents))
    if corpus.unordered:  # A table sorted by rating would make clusters differ for no reason.
        order = np.random.default_rng(0).permutation(len(corpus.documents))
        documents = map(corpus.documents.__getitem__, order)
    count = min(MAX_CLUSTERS, total)
    numbered = enumerate(_units(corpus, documents))
    for _, members in groupby(numbered, lambda entry: entry[0] * count // total):
        yield _sentences(unit for _, unit in members)


def _units(corpus: Corpus, documents: Iterable[Document]) -> Iterator[Document]:
    cut_all = is_cut_into_runs(corpus)
    for document in documents:
        if cut_all or document.words > BOOK_WORDS:
            for _, run in whole_units([document], corpus.size):
                yield document._replace(paragraphs=tuple(chain.from_iterable(run)))
        else:
            yield document


def _sentences(documents: Iterable[Document]) -> Cluster:
    for document in documents:
        for paragraph in document.paragraphs:
            for sentence in sentences(paragraph):
                yield Passage(document.id, sentence)
