"""Recognising a response that repeats its corpus word for word, with the corpus at hand."""

import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import numpy as np

from engine.corpus.document import sentences
from engine.errors import UserError
from engine.evidence import passages

FILE = "runs.u64"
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
    """The exact check. It refuses a damaged file, which would let copies pass as original."""

    def __init__(self, path: Path) -> None:
        self._index = path.with_name(passages.FILE)
        damaged = UserError(f'{path} is damaged. "opmine-tui populations attach" makes it again.')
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
        wanted = np.frombuffer(some_marks, "<u8")
        nearest = self._sorted.take(self._sorted.searchsorted(wanted), mode="clip")
        return bool((nearest == wanted).any())

    def trained_sentences(self) -> Iterator[str]:
        """The sentences that tuning could draw on: all of them, unless the corpus is very large."""
        is_sampled = passages.size(self._index) > _ALL_TRAINED_ON
        for sentence in passages.every_sentence(self._index):
            if not is_sampled or self._holds_any(_mark(next(runs(sentence), []))):
                yield sentence

    def _is_whole_without_seal(self) -> bool:
        """Files of version 0.1.0 have no seal. Truncation would have taken their largest marks."""
        last = int(self._sorted[-1])
        if passages.size(self._index) > _ALL_TRAINED_ON:
            count = max(len(np.unique(self._sorted)), _FEWEST_MARKS)
            return 2**64 - last < _WIDEST_GAP * 2**64 / count
        expected = b"".join(map(marks, passages.every_sentence(self._index)))
        return not (np.frombuffer(expected, "<u8") > np.uint64(last)).any()
