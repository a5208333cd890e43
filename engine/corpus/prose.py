"""Text and Markdown files, books and transcripts. A large file is read a part at a time."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, count
from typing import TYPE_CHECKING, TextIO

from engine.corpus import columns, europarl, gutenberg, transcripts
from engine.corpus.authors import NameMask, spoken_names
from engine.corpus.cleaning import Cleaning, paragraphs, without_speakers
from engine.corpus.files import suffix
from engine.corpus.own_words import quoted
from engine.corpus.records import File, Record

if TYPE_CHECKING:
    from markdown_it.token import Token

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
    # The people who speak in a book are its characters, and not its authors.
    is_book = gutenberg.is_gutenberg(first) or bool(rules.start or rules.end or rules.verse)
    first = _body(first, file)
    bodies = chain([first], (_body(part, file) for part in parts))
    if not is_book and transcripts.is_transcript(first):
        yield from _transcript(bodies, file, rules)
    else:
        yield from _text(bodies, file, rules)


def _text(parts: Iterable[str], file: File, rules: Cleaning) -> Iterator[Record]:
    label, author = columns.document_label(file, {}), columns.document_author(file, {})
    for number, part in enumerate(parts, 1):
        if number == 1 and rules.start and (start := rules.start.search(part)):
            part = part[start.end() :]
        end = rules.end and rules.end.search(part)
        found = without_speakers(paragraphs(part[: end.start()] if end else part, rules))
        id_ = file.name if number == 1 else f"{file.name}#{number}"
        yield Record(id_, found, label, author=author)
        if end:
            return


def _transcript(parts: Iterable[str], file: File, rules: Cleaning) -> Iterator[Record]:
    """All that one speaker says in a file is one document. An interviewer's words are left out."""
    file.notes.append("Transcripts are read by speaker, without names, times and interviewers.")
    file.columns.append("speaker")
    numbers, dropped = count(1), Counter[str]()
    for part in parts:
        spoken: dict[str, list[str]] = defaultdict(list)
        for turn in transcripts.turns(part):
            text, time_lines = transcripts.without_time_lines(turn.text)
            dropped["speaker or time line"] += time_lines
            if turn.is_interviewers:
                dropped["interviewer's turn"] += 1
            elif turn.speaker:
                dropped["speaker or time line"] += 1
                spoken[turn.speaker].append(text)
            elif text.strip():
                dropped["transcript's heading"] += 1
        named = [speaker for speaker in spoken if not transcripts.is_unnamed(speaker)]
        mask = NameMask(() if rules.public else spoken_names(named, part))
        for speaker, texts in spoken.items():
            tags = {"speaker": speaker}
            # "Speaker 1" is another person in each file, and her number must tell her apart.
            person = speaker if speaker in named else f"{hash((file.path, speaker))}"
            yield Record(
                f"{file.name}#{next(numbers)}",
                [mask(text) for text in paragraphs("\n\n".join(texts), rules)],
                columns.document_label(file, tags),
                author=columns.document_author(file, {"speaker": person}, person),
                dropped=+dropped,
            )
            dropped.clear()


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
    quote_depth = 0
    for block in parser.parse(_FRONT_MATTER.sub("", text)):
        if block.tag == "blockquote":
            quote_depth += block.nesting
        if block.type == "html_block":
            yield _TAG.sub("", block.content)
        words = "".join(map(_words_of, block.children or ()))
        yield quoted(words) if quote_depth and words else words


def _words_of(token: "Token") -> str:
    if token.type in ("text", "code_inline"):
        return token.content
    return "\n" if "break" in token.type else ""


def _speeches(parts: Iterable[str], file: File) -> Iterator[Record]:
    file.notes.append("Europarl tags, headings and stage directions are left out.")
    file.columns += europarl.COLUMNS
    speeches = chain.from_iterable(map(europarl.speeches, parts))
    for number, (tags, spoken) in zip(count(1), speeches):
        known = {name: tags.get(name, "") for name in europarl.COLUMNS}
        yield Record(
            f"{file.name}#{number}",
            without_speakers(spoken),
            columns.document_label(file, known),
            author=columns.document_author(file, known, known["name"]),
        )
