"""Text and Markdown files, books and transcripts. A large file is read a part at a time."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, count
from typing import TextIO

from engine.corpus import columns, europarl, gutenberg
from engine.corpus.cleaning import Cleaning, paragraphs, without_speakers
from engine.corpus.files import suffix
from engine.corpus.records import File, Record

MARKDOWN = (".md", ".markdown")
_PART = 2**23  # Characters.
_BREAKS = ("<SPEAKER", "\n\n", "\n", ". ", " ")
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---\n", re.S)
_TAG = re.compile(r"<!--.*?-->|<[^<>]*>", re.S)


def records(text: TextIO, file: File, rules: Cleaning) -> Iterator[Record]:
    parts = _parts(text)
    first = next(parts, "")
    if europarl.is_europarl(first):
        yield from _speeches(chain([first], parts), file)
        return
    label = _label(file, {}, [])
    for number, part in enumerate(chain([first], parts), 1):
        part = _body(part, file)
        if number == 1 and rules.start and (start := rules.start.search(part)):
            part = part[start.end() :]
        end = rules.end and rules.end.search(part)
        found = without_speakers(paragraphs(part[: end.start()] if end else part, rules))
        yield Record(file.name if number == 1 else f"{file.name}#{number}", found, label)
        if end:
            return


def _parts(text: TextIO) -> Iterator[str]:
    part = text.read(_PART)
    while more := text.read(_PART):
        cut = next((at for mark in _BREAKS if (at := part.rfind(mark, -_PART // 2)) > 0), len(part))
        yield part[:cut]
        part = part[cut:] + more
    yield part


def _body(text: str, file: File) -> str:
    if gutenberg.is_gutenberg(text):
        file.notes.append("Project Gutenberg's header and licence are left out.")
        return gutenberg.book(text)
    return "\n\n".join(_unmarked(text)) if suffix(file.path) in MARKDOWN else text


def _unmarked(text: str) -> Iterator[str]:
    """Markdown's words, without its marks, addresses, pictures and code."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt().enable(["table", "strikethrough"]).disable("code")
    for block in parser.parse(_FRONT_MATTER.sub("", text)):
        if block.type == "html_block":
            yield _TAG.sub("", block.content)
        yield "".join(
            token.content
            if token.type in ("text", "code_inline")
            else "\n" * ("break" in token.type)
            for token in block.children or ()
        )


def _speeches(parts: Iterable[str], file: File) -> Iterator[Record]:
    file.notes.append("Europarl tags, headings and stage directions are left out.")
    file.columns += europarl.COLUMNS
    speeches = chain.from_iterable(map(europarl.speeches, parts))
    for number, (tags, spoken) in zip(count(1), speeches):
        label = _label(file, tags, europarl.COLUMNS)
        yield Record(f"{file.name}#{number}", without_speakers(spoken), label)


def _label(file: File, values: dict[str, str], names: list[str]) -> str:
    return columns.document_label(file, {name: values.get(name, "") for name in names})
