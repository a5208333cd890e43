"""What a corpus is made of."""

import hashlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import sentencex

_SHORTEST_CLAUSE, _LONG_CLAUSE, _LONGEST_CLAUSE = 4, 12, 25  # Words.
_AT_PUNCTUATION = re.compile(r"(?<=[,;:–—]) | (?=- )")
_AT_CONJUNCTION = re.compile(r" (?=(?:and|but|so|also|plus|though|although|however) )")


class Document(NamedTuple):
    id: str  # The file's name, then "#" and a row's or speech's number where it holds several.
    paragraphs: tuple[str, ...]
    author: int = 0  # A number that is the same in all of one author's documents, or else 0.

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


def clauses(sentence: str) -> list[str]:
    """Cut a sentence into parts of a like length, whatever its writer's habit of punctuation.

    It is cut at commas and the like where both sides could stand alone. What is still long is
    cut before a conjunction or, failing that, into equal parts.
    """
    if sentence.count(" ") + 1 < 2 * _SHORTEST_CLAUSE:
        return [sentence]
    found: list[str] = []
    for part in _cut(sentence, _AT_PUNCTUATION):
        is_long = part.count(" ") >= _LONG_CLAUSE
        for clause in _cut(part, _AT_CONJUNCTION) if is_long else [part]:
            words = clause.split()
            size = math.ceil(len(words) / math.ceil(len(words) / _LONGEST_CLAUSE))
            found += (" ".join(words[at : at + size]) for at in range(0, len(words), size))
    return found


def _cut(text: str, gap: re.Pattern[str]) -> list[str]:
    parts: list[str] = []
    for part in gap.split(text):
        if parts and min(part.count(" "), parts[-1].count(" ")) + 1 < _SHORTEST_CLAUSE:
            parts[-1] += f" {part}"
        else:
            parts.append(part)
    return parts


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
    authors: int = 0  # How many wrote it, if its documents are to be counted by author.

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
