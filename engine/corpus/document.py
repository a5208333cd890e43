"""What a corpus is made of."""

import hashlib
from dataclasses import dataclass

import sentencex
from pydantic import BaseModel


@dataclass(frozen=True)
class Document:
    id: str  # The file's name, then "#" and a speech's number where a file holds several.
    paragraphs: tuple[str, ...]

    @property
    def size(self) -> int:
        return sum(map(len, self.paragraphs))


def sentences(paragraph: str) -> list[str]:
    return list(filter(None, map(str.strip, sentencex.segment("en", paragraph))))


class Source(BaseModel, frozen=True):
    """A file of the corpus. Only its name is kept, so that a card gives away no local path."""

    name: str
    sha256: str


@dataclass(frozen=True)
class Corpus:
    documents: list[Document]
    sources: list[Source]

    @property
    def words(self) -> int:
        return sum(text.count(" ") + 1 for item in self.documents for text in item.paragraphs)

    @property
    def sha256(self) -> str:
        """A hash of the cleaned text, which is all that tuning sees."""
        digest = hashlib.sha256()
        for document in self.documents:
            digest.update("\n".join(document.paragraphs).encode() + b"\0")
        return digest.hexdigest()
