"""PDF files as plain text: lines joined into paragraphs, without headers or page numbers."""

import re
import zlib
from collections import Counter
from contextlib import closing, suppress
from itertools import pairwise
from typing import IO, Any, NamedTuple

import pypdfium2

from engine.core.text_files import UnreadableError, check_size, read_whole
from engine.corpus.selection import File

MAX_BYTES, MAX_CONTENT_BYTES = 500_000_000, 200_000_000  # The file; all but pictures, unpacked.
MAX_PAGES = 10_000
_REMEDY = "Split it, or save it as plain text."
_STREAM = re.compile(rb">>\s*stream\r?\n")
_IMAGE = re.compile(rb"/Subtype\s*/Image")
_BLOCK = 2**14
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
# PDFium joins a line that ends in a hyphen to the next, and leaves a mark in the hyphen's place.
_BROKEN_WORD = re.compile(r"\b(\w*)[\x02\ufffe](\w*)")
_PAGE_NUMBER = re.compile(
    r"\W*(?:(?i:page|p\.)\s*)?(?:\d{1,4}|[ivx]{1,6})(?:\s*(?:of|/)\s*\d+)?\W*"
)
_SENTENCE_END = re.compile(r"[.?!][\"')\]”’]*$")
_SPEAKER_OR_BULLET = re.compile(r"[A-Z][\w.' -]{0,30}:|.{0,40}\d:\d\d\W*$|[•▪●–-]\s|\d+[.)]\s")
_MARGIN = 0.15  # The share of a page's height, at its top and bottom, where headers stand.
_EDGE_LINES = 3


class _Line(NamedTuple):
    text: str
    page: int
    top: float  # The height of its first letter above the foot of the page, in points.
    bottom: float  # The same for its last letter, which is lower if a hyphen was mended.
    width: float
    in_margin: bool


def text(stream: IO[bytes], file: File) -> str:
    data = read_whole(stream, file.path, MAX_BYTES, _REMEDY)
    _check_unpacked_size(data, file)
    try:
        with closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                raise UnreadableError(f"{file.path} has over {MAX_PAGES:,} pages. {_REMEDY}")
            pages = [_lines(document, number) for number in range(len(document))]
    except pypdfium2.PdfiumError as error:
        raise UnreadableError(
            f"{file.path} is damaged, is locked with a password, or is not a PDF file. "
            "Save it again without one."
        ) from error
    pages = _without_running_lines(pages)
    if not any(pages):
        raise UnreadableError(
            f"{file.path} has no text: its pages are probably scanned pictures. Put it through "
            "text recognition (OCR) first."
        )
    if empty := [str(number) for number, lines in enumerate(pages, 1) if not lines]:
        shown = ", ".join(empty[:20]) + (" and more" if len(empty) > 20 else "")
        file.skipped.append(f"Pages of {file.name} that have no text, and may be scans: {shown}.")
    file.pages = [" ".join(line.text for line in lines) for lines in pages]
    return _joined([line for lines in pages for line in lines])


def _check_unpacked_size(data: bytes, file: File) -> None:
    """PDFium has no limit of its own, so the packed parts are measured before it opens them."""
    size = 0
    for start in _STREAM.finditer(data):
        description = data[max(0, start.start() - 1_000) : start.start()].rpartition(b" obj")[2]
        if _IMAGE.search(description):
            continue  # Pictures are never unpacked.
        unpacker = zlib.decompressobj()
        with suppress(zlib.error):  # It is packed in some other way, or not at all.
            for at in range(start.end(), len(data), _BLOCK):
                size += len(unpacker.decompress(data[at : at + _BLOCK]))
                check_size(file.path, size, MAX_CONTENT_BYTES, _REMEDY)
                if unpacker.eof:
                    break


def _lines(document: Any, number: int) -> list[_Line]:
    """Give a page's lines, in reading order."""
    lines = []
    with closing(document[number]) as page, closing(page.get_textpage()) as letters:
        _, foot, _, head = page.get_bbox()
        margin, last = _MARGIN * (head - foot), letters.count_chars() - 1
        for found in _LINE.finditer(letters.get_text_range()):
            left, top, _, _ = letters.get_charbox(min(found.start(), last), loose=True)
            _, bottom, right, _ = letters.get_charbox(min(found.end() - 1, last), loose=True)
            in_margin = not foot + margin < top < head - margin
            words = _BROKEN_WORD.sub(_mended, found[0])
            lines.append(_Line(words, number, top, bottom, right - left, in_margin))
    return lines


def _mended(broken: re.Match[str]) -> str:
    """The hyphen of "eve-ning" is the typesetter's, and that of "well-known" is the writer's."""
    from simplemma import is_known

    whole, hyphenated = broken[1] + broken[2], f"{broken[1]}-{broken[2]}"
    if whole and is_known(whole, lang="en") and not is_known(hyphenated, lang="en"):
        return whole
    return hyphenated


def _without_running_lines(pages: list[list[_Line]]) -> list[list[_Line]]:
    """Drop what recurs at one height in the margins and nowhere else, and bare page numbers."""

    def wording(line: _Line) -> str:
        return re.sub(r"\d+", "0", line.text)

    edges: list[_Line] = []
    outermost: set[_Line] = set()
    for lines in filter(None, pages):
        by_height = sorted(lines, key=lambda line: line.top)
        outer = {*by_height[:_EDGE_LINES], *by_height[-_EDGE_LINES:]}
        edges += [line for line in outer if line.in_margin]
        outermost |= {by_height[0], by_height[-1]}
    everywhere = Counter(wording(line) for lines in pages for line in lines)
    at_height = Counter((wording(line), round(line.top / 4)) for line in edges)
    running = set()
    for line in edges:
        count = at_height[wording(line), round(line.top / 4)]
        # A speaker's name may head two pages by chance, but it is found all over them too.
        recurs = count >= min(3, max(2, len(pages) / 2)) and count >= everywhere[wording(line)] / 2
        if recurs or (line in outermost and _PAGE_NUMBER.fullmatch(line.text)):
            running.add(line)
    return [[line for line in lines if line not in running] for lines in pages]


def _joined(lines: list[_Line]) -> str:
    """A PDF file knows only lines. A gap, or a line that stops short, ends a paragraph."""
    steps = [
        a.bottom - b.top for a, b in pairwise(lines) if a.page == b.page and a.bottom > b.top + 1
    ]
    usual_step = sorted(steps)[len(steps) // 5] if steps else 0
    full_width = sorted(line.width for line in lines)[len(lines) * 9 // 10]
    parts = [lines[0].text]
    for line, following in pairwise(lines):
        has_gap = line.page == following.page and line.bottom - following.top > 1.3 * usual_step
        next_word = following.width * (len(following.text.split()[0]) + 1) / len(following.text)
        is_full = line.width + next_word > 0.9 * full_width and len(line.text) > 30
        ends_sentence = bool(_SENTENCE_END.search(line.text))
        if not ends_sentence and following.text[0].islower() and (is_full or not has_gap):
            parts.append(" ")
        elif has_gap or (
            ends_sentence and (not is_full or _SPEAKER_OR_BULLET.match(following.text))
        ):
            parts.append("\n\n")
        else:
            parts.append(" " if is_full else "\n")
        parts.append(following.text)
    return "".join(parts)
