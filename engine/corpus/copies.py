"""Recognising a response that repeats its corpus word for word, with the corpus at hand."""

import math
import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b, sha256
from pathlib import Path

import numpy as np

from engine.core.errors import UserError
from engine.core.population import SEARCH_FILE
from engine.corpus import search
from engine.corpus.document import sentences

RUN = 10  # Words in a row that make a copy.
_SHORTEST = 5  # A shorter sentence is a copy if the corpus has it whole, from this many words.
# Stored hashes were made of words as this finds them. Any change would hide copies from old files.
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")
# The largest possible mark ends a whole file, which keeps it sorted and shows any truncation.
_SEAL = b"\xff" * 8
_ALL_TRAINED_ON = 15_000_000  # Characters. Of a larger corpus, only a sample may have marks.
_FEWEST_MARKS = 1_000  # That such a sample can have.
_WIDEST_GAP = 20  # Above a whole file's last mark, in mean gaps. A wider one has odds of e^-20.


def runs(sentence: str, start: int = 0) -> Iterator[list[str]]:
    """Each run of words that would make a copy, where the first `start` words are a stem's."""
    found = _words(sentence)
    if _SHORTEST <= len(found) < RUN and 2 * start <= len(found):
        yield found
    # A run may begin in the stem, so long as the model wrote at least half of it.
    for at in range(max(0, start - RUN // 2), len(found) - RUN + 1):
        yield found[at : at + RUN]


def runs_of_response(stem: str, text: str) -> Iterator[list[str]]:
    """The runs of a whole response, and of each of its sentences alone, which may be short."""
    start = len(_words(stem))
    yield from runs(stem + text, start)
    parts = sentences(text)
    if len(parts) > 1:
        yield from runs(stem + text[: text.find(parts[0])] + parts[0], start)
    for part in parts:
        if len(_words(part)) < RUN:
            yield from runs(part)


def _words(text: str) -> list[str]:
    return [word.removesuffix("'s") for word in _WORD.findall(text.lower().replace("’", "'"))]


def _mark(run: list[str]) -> bytes:
    return blake2b(" ".join(run).encode(), digest_size=8).digest()


def marks(sentence: str) -> bytes:
    """Eight bytes for each run of words in a sentence of a corpus."""
    return b"".join(map(_mark, runs(sentence)))


def sort_marks(path: Path) -> None:
    """Finish a file of marks, so that it can be searched and is known to be whole."""
    _seal(path)
    stored = np.memmap(path, "<u8", "r+")
    stored.sort()
    stored.flush()


def add_marks(path: Path, earlier: Path) -> None:
    """Add what can be read of an earlier file, for a corpus that is now cleaned differently."""
    content = earlier.read_bytes()
    with path.open("ab") as file:
        file.write(content[: len(content) - len(content) % len(_SEAL)])
    sort_marks(path)


def _seal(path: Path) -> None:
    with path.open("ab") as file:
        file.write(_SEAL)


class Copies:
    """This check is exact. It refuses a damaged file, which would let copies pass as original."""

    def __init__(self, path: Path) -> None:
        self._index = path.with_name(SEARCH_FILE)
        damaged = UserError(f"{path} is damaged.", search.ATTACH_AGAIN)
        try:
            is_empty = path.stat().st_size == 0
            self._sorted = np.zeros(1, "<u8") if is_empty else np.memmap(path, "<u8", "r")
        except (OSError, ValueError) as error:
            raise damaged from error
        if (self._sorted[1:] < self._sorted[:-1]).any():
            raise damaged
        if self._sorted[-1:].tobytes() != _SEAL:
            if not self._is_whole_without_seal():
                raise damaged
            with suppress(OSError):  # It is then verified again the next time.
                _seal(path)

    def __call__(self, stem: str, text: str) -> bool:
        return self._holds_any(b"".join(map(_mark, runs_of_response(stem, text))))

    def _holds_any(self, some_marks: bytes) -> bool:
        return _holds_any(self._sorted, np.frombuffer(some_marks, "<u8"))

    def trained_sentences(self) -> Iterator[str]:
        """The sentences that tuning could draw on: all of them, unless the corpus is very large."""
        is_sampled = search.size(self._index) > _ALL_TRAINED_ON
        for sentence in search.every_sentence(self._index):
            if not is_sampled or self._holds_any(_mark(next(runs(sentence), []))):
                yield sentence

    def _is_whole_without_seal(self) -> bool:
        """Files of version 0.1.0 have no seal. Truncation would have taken their largest marks."""
        last = int(self._sorted[-1])
        if search.size(self._index) > _ALL_TRAINED_ON:
            count = max(len(np.unique(self._sorted)), _FEWEST_MARKS)
            return 2**64 - last < _WIDEST_GAP * 2**64 / count
        expected = b"".join(map(marks, search.every_sentence(self._index)))
        return not (np.frombuffer(expected, "<u8") > np.uint64(last)).any()


_MULTIPLIER = 0x9E3779B97F4A7C15  # Any large odd number would do.


def quick_marks(corpus_sentences: Iterable[str]) -> np.ndarray:
    """Give a sorted mark for each run of words, several times as fast as `marks` would.

    Each word is hashed once, and a run's mark is a polynomial in the hashes of its words.
    """
    hashes, ends = array("Q"), array("q")
    for sentence in corpus_sentences:
        hashes.frombytes(b"".join(map(_word_hashes, sentence.split())))
        ends.append(len(hashes))
    words, stops = np.array(hashes, np.uint64), np.array(ends, np.int64)
    lengths = np.diff(stops, prepend=0)
    words_left = stops.repeat(lengths) - np.arange(len(words))
    starts = {size: stops[lengths == size] - size for size in range(_SHORTEST, RUN)}
    starts[RUN] = np.flatnonzero(words_left >= RUN)
    found = [_polynomials(words, places, size) for size, places in starts.items()]
    return np.sort(np.concatenate(found))


@lru_cache(100_000)
def _word_hashes(chunk: str) -> bytes:
    return b"".join(_mark([word]) for word in _words(chunk))


def _polynomials(words: np.ndarray, starts: np.ndarray, size: int) -> np.ndarray:
    values = np.zeros(len(starts), np.uint64)
    for offset in range(size):
        values = values * np.uint64(_MULTIPLIER) + words[starts + offset]
    return values


def has_quick_mark(sorted_marks: np.ndarray, stem: str, text: str) -> bool:
    """Say whether a response copies the corpus that `quick_marks` was given."""
    wanted = []
    for run in runs_of_response(stem, text):
        value = 0
        for word in array("Q", b"".join(map(_word_hashes, run))):
            value = (value * _MULTIPLIER + word) % 2**64
        wanted.append(value)
    return _holds_any(sorted_marks, np.array(wanted, np.uint64))


def _holds_any(sorted_marks: np.ndarray, wanted: np.ndarray) -> bool:
    nearest = sorted_marks.take(sorted_marks.searchsorted(wanted), mode="clip")
    return bool((nearest == wanted).any())


_PHRASE = 5  # Words.
_PASSING = 1 / 3  # The share of the filter's bits that are set.
_KEYS_OF_A_SHORT_SENTENCE = 4  # Fewer than it has words, so that it is as vague as a long one.
_CHECKSUM_BYTES = 32


def sieve_of(sentences: Iterable[str], salt: str) -> bytes:
    """Make the file. A corpus must keep its salt, since two sieves would sharpen each other."""
    hashed = bytearray()
    for sentence in sentences:
        keys = {key for run in runs(sentence) for key in _keys(run)}
        hashed += _hashed(keys, salt)
    hashes = np.unique(np.frombuffer(hashed, "<u8"))
    size = 1 + int(len(hashes) / -math.log(1 - _PASSING) / 8)
    bits = np.zeros(8 * size, bool)
    bits[hashes % np.uint64(len(bits))] = True
    packed = np.packbits(bits).tobytes()
    return _checksum(packed, salt) + packed


class Sieve:
    """It catches every copy that the exact check would, and a few original responses too."""

    def __init__(self, path: Path, salt: str) -> None:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}. Restore it.") from error
        checksum, packed = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if not packed or checksum != _checksum(packed, salt):
            raise UserError(f"{path} is damaged. Remove the population and import it again.")
        self.content, self._salt = content, salt
        self._bits = np.unpackbits(np.frombuffer(packed, np.uint8))

    def __call__(self, stem: str, text: str) -> bool:
        return any(map(self._passes, runs_of_response(stem, text)))

    def _passes(self, run: list[str]) -> bool:
        hashes = (int.from_bytes(_hashed([key], self._salt), "little") for key in _keys(run))
        return all(self._bits[value % len(self._bits)] for value in hashes)


def _keys(run: list[str]) -> Iterator[str]:
    if len(run) < RUN:
        return (f"{number} {' '.join(run)}" for number in range(_KEYS_OF_A_SHORT_SENTENCE))
    return (" ".join(run[at : at + _PHRASE]) for at in range(len(run) - _PHRASE + 1))


def _hashed(keys: Iterable[str], salt: str) -> bytes:
    return b"".join(blake2b(f"{salt} {key}".encode(), digest_size=8).digest() for key in keys)


def _checksum(packed: bytes, salt: str) -> bytes:
    return sha256(salt.encode() + packed).digest()
