"""Splitting a corpus: into shares for the replicates, and into clusters for the tests.

Both keep whole authors together where they are known, and otherwise whole documents. Only a book,
or a corpus of very few documents, is cut into runs.
"""

import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, chain, groupby, takewhile
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from engine.core.card import Card
from engine.core.paths import replacing
from engine.core.population import TEXTS_FILE, Texts
from engine.core.turn import Passage
from engine.corpus.authors import MIN_AUTHORS, UNKNOWN
from engine.corpus.document import Corpus, Document, sentences

Stretch = tuple[str, ...]  # Consecutive paragraphs of one document.

_PASSAGE_SIZE = 3_000  # All sizes are in characters.
_LEAST_PIECE = 600  # Of a paragraph. Any less would cut through sentences.
_SAMPLE_SIZE = 16_000_000
_HELD_OUT_SIZE = 60_000
_HELD_OUT_SHARE = 0.05
_WHOLE_UP_TO = 1 / 16  # A larger document would unbalance the shares, so it is cut into runs.
_RUN_SHARE = 1 / 32


@dataclass(frozen=True)
class Division:
    """It gives the text that each replicate is tuned on, and the text that none of them sees."""

    shares: list[list[Stretch]]  # Each in a random order.
    held_out: list[Stretch]


def trainable(corpus: Corpus) -> list[Document]:
    """What tuning may draw on: all of a corpus, or an even sample of a large one's passages."""
    if corpus.size <= _SAMPLE_SIZE:
        return list(corpus.documents)
    rng, share, sample = random.Random(0), _SAMPLE_SIZE / corpus.size, []
    for document in corpus.documents:
        chosen = [p for p in _passages(document, _PASSAGE_SIZE) if rng.random() < share]
        if chosen:
            sample.append(document._replace(paragraphs=tuple(chain.from_iterable(chosen))))
    return sample


def divide(documents: list[Document], count: int, seed: int, by_author: bool = False) -> Division:
    """Shares of equal size, made of whole authors, or else of documents or long runs of one."""
    rng = random.Random(seed)
    total = sum(document.size for document in documents)
    units: list[list[Stretch]] = []
    of_author: dict[int, list[Stretch]] = defaultdict(list)
    for document, unit in whole_units(documents, total):
        if by_author and document.author:
            of_author[document.author] += unit
        else:
            units.append(unit)
    units += of_author.values()
    held_out = _hold_out(units, min(_HELD_OUT_SIZE, _HELD_OUT_SHARE * total), rng)
    kept = set(held_out)
    units = [[passage for passage in unit if passage not in kept] for unit in units]
    # Large units go first, in a noisy order, so that small ones can level the shares.
    units.sort(key=lambda unit: -sum(map(size, unit)) * rng.uniform(0.5, 1))
    shares: list[list[Stretch]] = [[] for _ in range(count)]
    sizes = [0] * count
    for unit in units:
        smallest = sizes.index(min(sizes))
        shares[smallest].extend(unit)
        sizes[smallest] += sum(map(size, unit))
    for share in shares:
        rng.shuffle(share)
    return Division(shares, held_out)


def whole_units(
    documents: Iterable[Document], total: int
) -> Iterator[tuple[Document, list[Stretch]]]:
    """The pieces of a corpus that count as independent: documents, or long runs of a large one."""
    for document in documents:
        passages = list(_passages(document, min(_PASSAGE_SIZE, max(1, total // 128))))
        is_whole = document.size <= max(_WHOLE_UP_TO * total, _PASSAGE_SIZE)
        runs = 1 if is_whole else document.size / total / _RUN_SHARE
        length = max(1, round(len(passages) / runs))
        for at in range(0, len(passages), length):
            yield document, passages[at : at + length]


def size(passage: Stretch) -> int:
    return sum(map(len, passage))


def _hold_out(units: list[list[Stretch]], wanted: float, rng: random.Random) -> list[Stretch]:
    candidates = [passage for unit in units for passage in unit]
    rng.shuffle(candidates)
    chosen = []
    while wanted > 0:
        chosen.append(candidates.pop())
        wanted -= size(chosen[-1])
    return chosen


def _passages(document: Document, target: int) -> Iterator[Stretch]:
    pending: list[str] = []
    filled = 0
    for paragraph in document.paragraphs:
        for piece in _pieces(paragraph, max(target, _LEAST_PIECE)):
            pending.append(piece)
            filled += len(piece)
            if filled >= target:
                yield tuple(pending)
                pending, filled = [], 0
    if pending:
        yield tuple(pending)


def _pieces(paragraph: str, target: int) -> Iterator[str]:
    """A paragraph, cut at sentence ends (failing that, at spaces) if it is far over the target."""
    start = 0
    while len(paragraph) - start > 2 * target + 1:
        reach = paragraph[start + target : start + 2 * target + 1]
        gap = re.search(r"(?<=[a-z]{3}[.?!]) ", reach) or re.search(" |$", reach)
        end = start + target + (gap.end() if gap else 0)
        yield paragraph[start:end].rstrip()
        start = end
    yield paragraph[start:]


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


_CHARACTERS = 400_000  # Of a share: more than nearest-neighbour decoding can use.


def save_texts(corpus: Corpus, card: Card, folder: Path) -> None:
    """The corpus must be the very one that was tuned on, or its division would be another."""

    def first(passages: list[Stretch]) -> list[str]:
        texts = list(map(" ".join, passages))
        sizes = accumulate(map(len, texts), initial=0)
        return texts[: len(list(takewhile(lambda size: size < _CHARACTERS, sizes)))]

    division = _division_of(corpus, card)
    texts = Texts(list(map(first, division.shares)), first(division.held_out))
    with replacing(folder / TEXTS_FILE) as draft:
        draft.write_text(json.dumps(texts._asdict()), encoding="utf-8")


def _division_of(corpus: Corpus, card: Card) -> Division:
    count = card.recipe.get("replicates", len(card.replicates))
    by_author = bool(card.corpus and card.corpus.authors)
    return divide(trainable(corpus), count, card.recipe["seed"], by_author)


_OPENING = 6  # A passage is found in a share by so many of its first words.


def save_owners(
    corpus: Corpus, card: Card, passages: Iterable[tuple[str, int]], path: Path
) -> None:
    """Record the replicate of each passage, given as its text and its unit.

    A unit goes whole to the share that holds most of it. One that is in none, since it was held
    out or not sampled, goes by its number.
    """
    shares = _division_of(corpus, card).shares
    openings = [(hash(tuple(text.split()[:_OPENING])), unit) for text, unit in passages]
    wanted, votes = {opening for opening, _ in openings}, defaultdict[int, Counter[int]](Counter)
    for number, share in enumerate(shares):
        held: set[int] = set()
        for stretch in share:
            words = " ".join(stretch).split()
            starts = (tuple(words[at : at + _OPENING]) for at in range(len(words)))
            held |= wanted.intersection(map(hash, starts))
            held |= {hash(tuple(text.split()[:_OPENING])) for text in stretch}  # Short ones too.
        for opening, unit in openings:
            votes[unit][number] += opening in held
    owners = {
        unit: count.most_common(1)[0][0] if count.total() else unit % len(shares)
        for unit, count in votes.items()
    }
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, owners=np.array([owners[u] for _, u in openings], np.uint8))


def load_owners(path: Path) -> np.ndarray | None:
    """Read what `save_owners` wrote, if it is there and whole."""
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(path) as stored:
        return np.asarray(stored["owners"])
    return None
