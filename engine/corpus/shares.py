"""Dividing a corpus into disjoint shares, one a replicate, and held-out text."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from engine.corpus.document import Corpus, Document

Passage = tuple[str, ...]  # Consecutive paragraphs of one document.

_PASSAGE_SIZE = 3_000  # All sizes are in characters.
_LEAST_PIECE = 600  # Of a paragraph. Any less would cut through sentences.
_SAMPLE_SIZE = 16_000_000
_HELD_OUT_SIZE = 60_000
_HELD_OUT_SHARE = 0.05
_WHOLE_UP_TO = 1 / 16  # A larger document would unbalance the shares, so it is cut into runs.
_RUN_SHARE = 1 / 32


@dataclass(frozen=True)
class Division:
    shares: list[list[Passage]]  # Each in a random order.
    held_out: list[Passage]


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
    units: list[list[Passage]] = []
    of_author: dict[int, list[Passage]] = defaultdict(list)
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
    shares: list[list[Passage]] = [[] for _ in range(count)]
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
) -> Iterator[tuple[Document, list[Passage]]]:
    """The pieces of a corpus that count as independent: documents, or long runs of a large one."""
    for document in documents:
        passages = list(_passages(document, min(_PASSAGE_SIZE, max(1, total // 128))))
        is_whole = document.size <= max(_WHOLE_UP_TO * total, _PASSAGE_SIZE)
        runs = 1 if is_whole else document.size / total / _RUN_SHARE
        length = max(1, round(len(passages) / runs))
        for at in range(0, len(passages), length):
            yield document, passages[at : at + length]


def size(passage: Passage) -> int:
    return sum(map(len, passage))


def _hold_out(units: list[list[Passage]], wanted: float, rng: random.Random) -> list[Passage]:
    candidates = [passage for unit in units for passage in unit]
    rng.shuffle(candidates)
    chosen = []
    while wanted > 0:
        chosen.append(candidates.pop())
        wanted -= size(chosen[-1])
    return chosen


def _passages(document: Document, target: int) -> Iterator[Passage]:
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
