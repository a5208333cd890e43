"""What a corpus is made of, and the file on disk in which its documents wait."""

import hashlib
import json
import math
import re
import tempfile
import weakref
from array import array
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

import sentencex

from engine.core.card import CorpusFacts, SourceFile
from engine.core.errors import UserError, writing

_SHORTEST_CLAUSE, _LONG_CLAUSE, _LONGEST_CLAUSE = 4, 12, 25  # Words.
_AT_PUNCTUATION = re.compile(r"(?<=[,;:–—]) | (?=- )")
_AT_CONJUNCTION = re.compile(r" (?=(?:and|but|so|also|plus|though|although|however) )")


class Document(NamedTuple):
    """A document is one file, row or speech of a corpus, after cleaning."""

    id: str  # The file's name, then "#" and a row's or speech's number where it holds several.
    paragraphs: tuple[str, ...]
    author: int = 0  # A number that is the same in all of one author's documents, or else 0.
    file: str = ""  # The name of its file as a citation gives it, with no author's name in it.
    place: str = ""  # Where it is in that file, such as "row 14".
    pages: tuple[str, ...] = ()  # For each paragraph of a PDF file, such as "page 3".
    date: str = ""  # As in "2024-03-31", where that is known.

    def cite(self, paragraph_number: int) -> str:
        """Say where `paragraphs[paragraph_number]` is from, as in "answers.csv, row 14"."""
        parts = [self.file, self.place]
        if len(self.pages) == len(self.paragraphs):
            parts.append(self.pages[paragraph_number])
        elif not self.place and len(self.paragraphs) > 1:
            parts.append(f"paragraph {paragraph_number + 1}")
        if not self.file and not self.place:
            parts[0] = self.id
        return ", ".join(filter(None, parts))

    @property
    def size(self) -> int:
        return sum(map(len, self.paragraphs))

    @property
    def words(self) -> int:
        return sum([text.count(" ") + 1 for text in self.paragraphs])


class Documents(Protocol):
    """A corpus keeps its documents in a list like this, in memory or on disk."""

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
class Corpus:
    """A corpus is the documents of one population, with the files that they came from."""

    documents: Documents
    sources: list[SourceFile]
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

    def facts(self) -> CorpusFacts:
        """Give what a card says of it."""
        return CorpusFacts(
            sha256=self.sha256,
            documents=len(self.documents),
            words=self.words,
            sources=self.sources,
            authors=self.authors,
        )

    @cached_property
    def _totals(self) -> tuple[int, int, str]:
        words, size, digest = 0, 0, hashlib.sha256()
        for document in self.documents:
            words, size = words + document.words, size + document.size
            digest.update("\n".join(document.paragraphs).encode() + b"\0")
        return words, size, digest.hexdigest()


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
    """One group's documents, which wait on disk.

    Names are hidden as a document is read back, when all of them are known: `mask` is applied to
    its paragraphs, and `rename` to the name of its file.
    """

    def __init__(
        self,
        spool: Spool,
        mask: Callable[[str], str] | None = None,
        rename: Callable[[str], str] | None = None,
    ) -> None:
        self._spool, self._mask, self._rename = spool, mask, rename
        self._starts, self._sizes, self._authors = array("q"), array("q"), array("i")

    def append(self, document: Document) -> None:
        pages, text = "\n".join(document.pages), "\n".join(document.paragraphs)
        fields = (document.id, document.file, document.place, document.date, pages, text)
        data = "\0".join(fields).encode(errors="replace")
        self._starts.append(self._spool.write(data))
        self._sizes.append(len(data))
        self._authors.append(document.author)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, at: int, /) -> Document:
        data = self._spool.read(self._starts[at], self._sizes[at])
        id_, file, place, date, pages, text = data.decode().split("\0", 5)
        if self._rename and (renamed := self._rename(file)) != file:
            id_, file = id_.replace(file, renamed, 1), renamed
        paragraphs = text.split("\n")
        if self._mask:
            paragraphs = list(map(self._mask, paragraphs))
        author = self._authors[at]
        page_names = tuple(pages.splitlines())
        return Document(id_, tuple(paragraphs), author, file, place, page_names, date)

    def __iter__(self) -> Iterator[Document]:
        return map(self.__getitem__, range(len(self)))


def save_documents(corpus: Corpus, path: Path) -> None:
    """Keep a corpus's cleaned documents as JSON Lines, after a line on the corpus as a whole."""
    with path.open("w", encoding="utf-8") as file:
        file.write(json.dumps({"unordered": corpus.unordered}) + "\n")
        file.writelines(json.dumps(document._asdict()) + "\n" for document in corpus.documents)


def load_documents(path: Path, facts: CorpusFacts) -> Corpus:
    """Read what `save_documents` kept. It must be the corpus that the card describes."""
    damaged = UserError(f"{path} is missing or damaged. Remove the population, and load it again.")
    spool = Spool()
    documents = Spooled(spool)
    try:
        with path.open(encoding="utf-8") as file:
            unordered = json.loads(file.readline())["unordered"]
            for line in file:
                documents.append(Document(**json.loads(line)))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged from error
    spool.finish()
    corpus = Corpus(documents, facts.sources, unordered, facts.authors)
    if corpus.sha256 != facts.sha256:
        raise damaged
    return corpus
