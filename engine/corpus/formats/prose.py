"""Reading texts that are no tables: plain text, Markdown, books, transcripts and Europarl.

`records` tells which kind a text is. A large file is read a part at a time.
"""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import accumulate, chain, count
from typing import TYPE_CHECKING, TextIO

from engine.core.progress import Notice
from engine.core.text_files import suffix
from engine.corpus.authors import NameMask, spoken_names
from engine.corpus.cleaning import Cleaning, paragraphs, quoted, without_speakers
from engine.corpus.formats import columns, transcripts
from engine.corpus.selection import File, Record

if TYPE_CHECKING:
    from markdown_it.token import Token

# Project Gutenberg.
_BANNER = re.compile(r"\A.{0,300}Project Gutenberg('s)? (E-?book|E-?text)", re.I | re.S)
_HEADER_END = re.compile(r"^(\*+ ?START OF TH.*|\*+ ?END\W+THE SMALL PRINT.*)$", re.I | re.M)
_FOOTER = re.compile(r"^\W*END OF (THE |THIS )?PROJECT GUTENBERG", re.I | re.M)
_CREDIT = re.compile(r"\A\s*(Produced by|This e-?text was prepared by).*?\n\n", re.I | re.S)

# Europarl.
_LONGEST_HEADING = 250
_BULLETS = ".,-–·* "
COLUMNS = ["affiliation", "language", "name"]
_SPEECH_TAG = re.compile(r"<(CHAPTER|SPEAKER)\b([^>]*)>")
_ATTRIBUTE = re.compile(r'(\w+)=(?:"([^"]*)"|(\S+))')
# The speaker's role and language, as in "rapporteur. - (DE) Madam President".
_LEAD_IN = re.compile(r"^(?:[^()]{0,80}?\. ?[-–] |[^()]{0,80}?(?=\([A-Z]{2}\) )|\W*?(?=[\w\"'(]))")
_LANGUAGE = re.compile(r"(?:(?:- )?\(|^)(?!E[CUP]|U[KNS])[A-Z]{2}\)")
_STAGE_DIRECTION = re.compile(
    r"^\(.*\)\W*$|^\([^()]*\)|\((?:The President|The sitting|Parliament |Interruption)[^()]*\)"
    r"|\([^()]*(?i:applause|laughter|heckling)[^()]*\)"
)
_DOCUMENT_NUMBER = re.compile(r"\b[ABCHO]\d?-\d{3,4}/\d\d|\b(?:COM|SEC) ?\(\d+\)")
_SPLIT_CONTRACTION = re.compile(r"(?<=\w) ?' (?=(?:s|t|ll|ve|re)\b(?!-))")


# All other texts.
MARKDOWN = (".md", ".markdown")
_NOT_LETTERS = re.compile("[^A-Za-z]+")
_MATCHED_LETTERS = 200
_PART = 2**23  # Characters.
_BREAKS = ("<SPEAKER", "\n\n", "\n", ". ", " ")
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---\n", re.S)
_TAG = re.compile(r"<!--.*?-->|<[^<>]*>", re.S)


def records(text: TextIO, file: File, rules: Cleaning) -> Iterator[Record]:
    parts = _parts(text)
    first = next(parts, "")
    if is_europarl(first):
        yield from _speeches(chain([first], parts), file, rules)
        return
    # The people who speak in a book are its characters, and not its authors.
    is_book = is_gutenberg(first) or bool(rules.start or rules.end or rules.verse)
    first = _body(first, file)
    bodies = chain([first], (_body(part, file) for part in parts))
    if not is_book and transcripts.is_transcript(transcripts.evened(first)):
        yield from _transcript(map(transcripts.evened, bodies), file, rules)
    else:
        yield from _text(bodies, file, rules)


def _parts(text: TextIO) -> Iterator[str]:
    part = text.read(_PART)
    while more := text.read(_PART):
        cut = next((at for mark in _BREAKS if (at := part.rfind(mark, -_PART // 2)) > 0), len(part))
        yield part[:cut]
        part = part[cut:] + more
    yield part


def _body(text: str, file: File) -> str:
    if is_gutenberg(text):
        file.notes.append(Notice("Project Gutenberg's header and licence are left out."))
        return book(text)
    return "\n\n".join(_unmarked(text)) if suffix(file.path) in MARKDOWN else text


def _text(parts: Iterable[str], file: File, rules: Cleaning) -> Iterator[Record]:
    label, author = columns.document_label(file, {}), columns.document_author(file, {})
    pages = _Pages(file.pages)
    for number, part in enumerate(parts, 1):
        if number == 1 and rules.start and (start := rules.start.search(part)):
            part = part[start.end() :]
        end = rules.end and rules.end.search(part)
        found = without_speakers(paragraphs(part[: end.start()] if end else part, rules))
        id_ = file.name if number == 1 else f"{file.name}#{number}"
        place = "" if number == 1 else f"part {number}"
        yield Record(id_, found, label, author=author, place=place, pages=pages.of(found))
        if end:
            return


def _transcript(parts: Iterable[str], file: File, rules: Cleaning) -> Iterator[Record]:
    """All that one speaker says in a file is one document. An interviewer's words are left out."""
    file.notes.append(
        Notice("Transcripts are read by speaker, without names, times and interviewers.")
    )
    file.columns.append("speaker")
    numbers, dropped, pages = count(1), Counter[str](), _Pages(file.pages)
    for part in parts:
        spoken: dict[str, list[str]] = defaultdict(list)
        for turn in transcripts.turns(part):
            text, time_lines = transcripts.without_time_lines(turn.text)
            dropped["speaker or time line"] += time_lines
            if transcripts.is_interviewer(turn.speaker):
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
            number, said = next(numbers), paragraphs("\n\n".join(texts), rules)
            yield Record(
                f"{file.name}#{number}",
                list(map(mask, said)),
                columns.document_label(file, tags),
                author=columns.document_author(file, {"speaker": person}, person),
                dropped=+dropped,
                place=f"named speaker {number}" if speaker in named else speaker,
                pages=pages.of(said),
            )
            dropped.clear()


class _Pages:
    """This finds the pages of a PDF file on which paragraphs stand, by their letters."""

    def __init__(self, pages: list[str]) -> None:
        letters = [_NOT_LETTERS.sub("", page) for page in pages]
        self._letters, self._ends = "".join(letters), list(accumulate(map(len, letters)))

    def of(self, found: list[str]) -> tuple[str, ...]:
        """Name the pages of some paragraphs, which are in the order of the file."""
        if not self._ends:
            return ()
        pages, start = [], 0
        for paragraph in found:
            letters = _NOT_LETTERS.sub("", paragraph)
            at = self._letters.find(letters[:_MATCHED_LETTERS], start)
            if at < 0 or not letters:
                pages.append(self._named(start, start))
                continue
            pages.append(self._named(at, at + len(letters) - 1))
            start = at + len(letters)
        return tuple(pages)

    def _named(self, start: int, end: int) -> str:
        first, last = (min(bisect(self._ends, at) + 1, len(self._ends)) for at in (start, end))
        return f"page {first}" if first == last else f"pages {first}–{last}"


def is_gutenberg(text: str) -> bool:
    return bool(_BANNER.match(text) or _HEADER_END.search(text, 0, 30_000))


def book(text: str) -> str:
    """Give a book of Project Gutenberg without its header, credits and licence."""
    if header := _HEADER_END.search(text):
        text = text[header.end() :]
    if footer := _FOOTER.search(text):
        text = text[: footer.start()]
    return _CREDIT.sub("", text)


def _unmarked(text: str) -> Iterator[str]:
    """Give Markdown's words, without its marks, addresses, pictures and code."""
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


def is_europarl(text: str) -> bool:
    return bool(_SPEECH_TAG.search(text, 0, 2_000))


def _speeches(parts: Iterable[str], file: File, rules: Cleaning) -> Iterator[Record]:
    """Give a record for each speech. Only a published corpus cites its speakers by name."""
    day = _sitting_day(file)
    file.notes.append(Notice("Europarl tags, headings and stage directions are left out."))
    file.columns += COLUMNS
    found = chain.from_iterable(map(speeches, parts))
    for number, (tags, spoken) in zip(count(1), found):
        known = {name: tags.get(name, "") for name in COLUMNS}
        is_credited = rules.public and bool(known["name"] and day)
        yield Record(
            f"{file.name}#{number}",
            without_speakers(spoken),
            columns.document_label(file, known),
            author=columns.document_author(file, known, known["name"]),
            place=f"{known['name']}, {day}" if is_credited else f"speech {number}",
            is_cited_by_place=is_credited,
        )


def speeches(text: str) -> Iterator[tuple[dict[str, str], list[str]]]:
    """Give each speech's attributes and paragraphs. The title after a chapter tag goes."""
    parts = _SPEECH_TAG.split(text.replace("\N{SOFT HYPHEN}", "-"))
    for tag, attributes, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if tag == "SPEAKER":
            first, *rest = re.split(r"<P>|\n", body.strip())
            lines = [_LEAD_IN.sub("", first), *rest]
            tags = {name.lower(): a or b for name, a, b in _ATTRIBUTE.findall(attributes)}
            yield tags, [spoken for line in lines if (spoken := _spoken(line))]


def _spoken(line: str) -> str:
    if _DOCUMENT_NUMBER.search(line):
        return ""
    line = _LANGUAGE.sub("", line).strip().lstrip(_BULLETS)
    line = _STAGE_DIRECTION.sub(" ", line).strip().lstrip(_BULLETS)
    is_closed = line.rstrip("\"')").endswith((".", "?", "!", ":", ";"))
    return (
        "" if len(line) < _LONGEST_HEADING and not is_closed else _SPLIT_CONTRACTION.sub("'", line)
    )


def _sitting_day(file: File) -> str:
    """Give the date in a name such as ep-00-03-16.txt as "16 Mar 2000", if it has one."""
    found = re.match(r"ep-((\d\d|\d{4})-\d\d-\d\d)", file.path.name)
    if not found:
        return ""
    try:
        day = datetime.strptime(found[1], "%y-%m-%d" if len(found[2]) == 2 else "%Y-%m-%d")
    except ValueError:
        return ""
    return f"{day.day} {day:%b %Y}"
