"""Cleaned documents on disk, so that a corpus of any size takes little memory."""

import tempfile
import weakref
from array import array
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from engine.corpus.document import Document
from engine.errors import writing


class Spool:
    """A file with no name, which the system removes however the program ends."""

    def __init__(self) -> None:
        with _writing():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as its documents)
        weakref.finalize(self, self._file.raw.close)
        self._end = 0

    def write(self, data: bytes) -> int:
        """Add to the end, and say where that was. All writing comes before any reading."""
        try:
            self._file.write(data)
        except OSError:
            with _writing():
                raise
        self._end += len(data)
        return self._end - len(data)

    def finish(self) -> None:
        with _writing():
            self._file.flush()

    def read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)


def _writing() -> AbstractContextManager[None]:
    return writing("the temporary folder", "Free some space, or set TMPDIR to another folder.")


class Spooled:
    """One group's documents. `mask` is put to each as it is read back, when all names are known."""

    def __init__(self, spool: Spool, mask: Callable[[str], str] | None = None) -> None:
        self._spool, self._mask = spool, mask
        self._starts, self._sizes, self._authors = array("q"), array("q"), array("i")

    def append(self, document: Document) -> None:
        data = (document.id + "\0" + "\n".join(document.paragraphs)).encode(errors="replace")
        self._starts.append(self._spool.write(data))
        self._sizes.append(len(data))
        self._authors.append(document.author)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, at: int, /) -> Document:
        id_, _, text = self._spool.read(self._starts[at], self._sizes[at]).decode().partition("\0")
        paragraphs = text.split("\n")
        if self._mask:
            paragraphs = list(map(self._mask, paragraphs))
        return Document(id_, tuple(paragraphs), self._authors[at])

    def __iter__(self) -> Iterator[Document]:
        return map(self.__getitem__, range(len(self)))
