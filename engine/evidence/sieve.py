"""A check for copies that can be given away with a population, since it is too vague to read.

Exact hashes would give the text back to anyone who guessed it a word at a time. The sieve is a
Bloom filter of the corpus's five-word phrases that also passes a third of all other phrases, so
such guessing meets far more wrong continuations than it can rule out. A run of ten words holds six
phrases. All six pass if it is a copy, and they do so by chance for one other run in 729.
"""

import math
from collections.abc import Iterable, Iterator
from hashlib import blake2b, sha256
from pathlib import Path

import numpy as np

from engine.errors import UserError
from engine.evidence import copies

FILE = "runs.sieve"
_PHRASE = 5  # Words.
_PASSING = 1 / 3  # The share of the filter's bits that are set.
_KEYS_OF_A_SHORT_SENTENCE = 4  # Fewer than it has words, so that it is as vague as a long one.
_CHECKSUM_BYTES = 32


def sieve_of(sentences: Iterable[str], salt: str) -> bytes:
    """Make the file. A corpus must keep its salt, since two sieves would sharpen each other."""
    hashed = bytearray()
    for sentence in sentences:
        keys = {key for run in copies.runs(sentence) for key in _keys(run)}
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
        return any(map(self._passes, copies.runs_of_response(stem, text)))

    def _passes(self, run: list[str]) -> bool:
        hashes = (int.from_bytes(_hashed([key], self._salt), "little") for key in _keys(run))
        return all(self._bits[value % len(self._bits)] for value in hashes)


def _keys(run: list[str]) -> Iterator[str]:
    if len(run) < copies.RUN:
        return (f"{number} {' '.join(run)}" for number in range(_KEYS_OF_A_SHORT_SENTENCE))
    return (" ".join(run[at : at + _PHRASE]) for at in range(len(run) - _PHRASE + 1))


def _hashed(keys: Iterable[str], salt: str) -> bytes:
    return b"".join(blake2b(f"{salt} {key}".encode(), digest_size=8).digest() for key in keys)


def _checksum(packed: bytes, salt: str) -> bytes:
    return sha256(salt.encode() + packed).digest()
