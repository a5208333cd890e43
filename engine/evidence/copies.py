"""Recognising a response that repeats its corpus word for word."""

from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path

import numpy as np

from engine.analysis.words import words

FILE = "runs.u64"
RUN = 10  # Words in a row that make a copy.
_SHORTEST = 5  # A shorter sentence is a copy if the corpus has it whole, from this many words.


def marks(sentence: str, start: int = 0) -> bytes:
    """Eight bytes for each run of words that begins at word `start` or later."""
    return b"".join(blake2b(run.encode(), digest_size=8).digest() for run in _runs(sentence, start))


def _runs(sentence: str, start: int) -> Iterator[str]:
    found = words(sentence)
    if _SHORTEST <= len(found) < RUN and 2 * start <= len(found):
        yield " ".join(found)
    # A run may begin in the stem, so long as the model wrote at least half of it.
    for at in range(max(0, start - RUN // 2), len(found) - RUN + 1):
        yield " ".join(found[at : at + RUN])


def sort_marks(path: Path) -> None:
    if path.stat().st_size:
        stored = np.memmap(path, "<u8", "r+")
        stored.sort()
        stored.flush()


class Copies:
    def __init__(self, path: Path) -> None:
        self._sorted = np.memmap(path, "<u8", "r") if path.stat().st_size else np.zeros(1, "<u8")

    def __call__(self, stem: str, text: str) -> bool:
        own = np.frombuffer(marks(stem + text, len(words(stem))), "<u8")
        return bool((self._sorted.take(self._sorted.searchsorted(own), mode="clip") == own).any())
