"""What a corpus is made of."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import sentencex


class Document(NamedTuple):
    id: str  # The file's name, then "#" and a row's or speech's number where it holds several.
    paragraphs: tuple[str, ...]

    @property
    def size(self) -> int:
        return sum(map(len, self.paragraphs))

    @property
    def words(self) -> int:
        return sum([text.count(" ") + 1 for text in self.paragraphs])


class Documents(Protocol):
    """A list of them, in memory or on disk."""

    def __len__(self) -> int: ...
    def __getitem__(self, at: int, /) -> Document: ...
    def __iter__(self) -> Iterator[Document]: ...


def sentences(paragraph: str) -> list[str]:
    return list(filter(None, map(str.strip, sentencex.segment("en", paragraph))))


@dataclass(frozen=True)
class Source:
    """A file of the corpus. Only its name is kept, so that a card gives away no local path."""

    name: str
    sha256: str


@dataclass(frozen=True)
class Corpus:
    documents: Documents
    sources: list[Source]
    unordered: bool = False  # The rows of a table, whose neighbours have nothing in common.

    @property
    def words(self) -> int:
        return self._totals[0]

    @property
    def size(self) -> int:
        return self._totals[1]

    @property
    def sha256(self) -> str:
        """A hash of the cleaned text, which is all that tuning sees."""
        return self._totals[2]

    @cached_property
    def _totals(self) -> tuple[int, int, str]:
        words, size, digest = 0, 0, hashlib.sha256()
        for document in self.documents:
            words, size = words + document.words, size + document.size
            digest.update("\n".join(document.paragraphs).encode() + b"\0")
        return words, size, digest.hexdigest()
