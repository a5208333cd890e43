"""Reading files and folders into a corpus."""

import gzip
import hashlib
import io
import tomllib
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from engine.corpus import europarl, gutenberg
from engine.corpus.cleaning import Cleaning, paragraphs, tidy
from engine.corpus.document import Corpus, Document, Source
from engine.errors import UserError

MAX_BYTES = 500_000_000
_TOO_LARGE = f"The text is over {MAX_BYTES // 10**6} MB. Use a sample of it."
_TEXT = (".txt", ".text", ".md")
_NOT_TEXT = (".csv", ".tsv", ".json", ".jsonl", ".xml", ".html", ".htm", ".rtf", ".pdf")


def read_corpus(paths: Sequence[Path], rules: Cleaning) -> Corpus:
    documents: list[Document] = []
    sources: dict[str, Source] = {}
    room = MAX_BYTES
    for name, path in _files(paths):
        data = _read(path, room)
        room -= len(data)
        digest = hashlib.sha256(data).hexdigest()
        # A second copy of a file could put the same text in both halves.
        if digest not in sources:
            sources[digest] = Source(name=name, sha256=digest)
            documents.extend(_documents(name, _decode(data, path), rules))
    return Corpus(documents, list(sources.values()))


def read_text(path: Path) -> str:
    return _decode(_read(path, MAX_BYTES), path)


def read_stream(stream: BinaryIO) -> str:
    if len(data := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise UserError(_TOO_LARGE)
    return _decode(data, "The input")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}. Correct that place.") from error


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _files(paths: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    for path in paths:
        if path.is_dir():
            names = sorted(
                file.relative_to(path).as_posix()
                for file in path.rglob("*")
                if _suffix(file) in _TEXT and file.is_file()
            )
            visible = [name for name in names if "/." not in f"/{name}"]
            if not visible:
                raise UserError(f"{path} holds no .txt or .md file. Name a folder that does.")
            yield from ((name, path / name) for name in visible)
        elif _suffix(path) in _NOT_TEXT:
            raise UserError(f"{path} is not plain text. Save the texts alone as a .txt file.")
        else:
            yield path.name, path


def _read(path: Path, room: int) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(room + 1)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {path}: {reason}. Check the path and the file.") from error
    if len(data) > room:
        raise UserError(_TOO_LARGE)
    return data


def _decode(data: bytes, path: Path | str) -> str:
    refusal = UserError(f"{path} is not UTF-8 text. Save it as plain text in UTF-8.")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise refusal from error
    if "\0" in text:
        raise refusal
    return text


def _documents(name: str, text: str, rules: Cleaning) -> Iterator[Document]:
    if europarl.is_europarl(text):
        parts = {f"{name}#{n}": speech for n, speech in enumerate(europarl.speeches(text), 1)}
    else:
        body = gutenberg.book(text) if gutenberg.is_gutenberg(text) else text
        parts = {name: paragraphs(body, rules)}
    for id_, raw in parts.items():
        if clean := tuple(filter(None, (tidy(paragraph, rules) for paragraph in raw))):
            yield Document(id_, clean)
