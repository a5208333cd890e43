"""From a file's text to clean paragraphs."""

import html
import re
import unicodedata
from collections import Counter
from itertools import pairwise

from pydantic import BaseModel

from engine.corpus.own_words import with_quotes_apart

_BLANK_LINE = re.compile(r"\n\s*\n")
_SENTENCE_END = re.compile(r"[.?!][\"')\]”’]*$")
_FOOTNOTE_MARK = re.compile(r"\[(?:FN#\w+|\d{1,3}|\*)\]")
_SPEAKER_TAG = re.compile(r"^[A-Z][A-Z .']{1,30}:\s")
_LINE_TAG = re.compile(r"<br ?/?>|</?p>", re.I)
_STYLE_TAG = re.compile(r"</?(?:[biu]|em|strong|span|div|a)>|<(?:a|span|div) \w+=[^<>]*>", re.I)
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{2,6}|#x[\da-fA-F]{2,5});")
_LOOSE_PUNCTUATION = re.compile(r" (?=[,.;:?!](?:\W|$))")
_LABEL = re.compile(r"\w+:")
_WORD = re.compile(r"[^\W\d_]+")
_SOMETHING_SAID = re.compile(r"[^\W\d_]|[\u2600-\u27bf\U0001f300-\U0001faff]")
# How the first byte of a UTF-8 character looks in Windows' and the Mac's old encodings.
_GARBLED = re.compile("[ÂÃÄÅÎÐÑâðï√‚\x80-\x9f\ufffd]")
_LOST_APOSTROPHE = re.compile(r"(?<=[A-Za-z])\ufffd{1,3}(?=(?:s|t|d|m|ll|ve|re)\b)")


class Cleaning(BaseModel, frozen=True, extra="forbid"):
    """What a recipe adds to the cleaning that every corpus gets."""

    start: re.Pattern[str] | None = None  # A file's text begins after the first match.
    end: re.Pattern[str] | None = None  # It ends before the first match.
    drop: tuple[re.Pattern[str], ...] = ()  # Matches are removed from each paragraph.
    replace: tuple[tuple[re.Pattern[str], str], ...] = ()
    verse: bool = False  # Lines begin with a capital even in mid-sentence.
    public: bool = False  # Published text: nothing is masked, and no text is set aside.


_USUAL = Cleaning()


def cell_paragraphs(text: str) -> list[str]:
    """Of a table's cell, which may keep the marks of the web form that it came from."""
    if "<" in text or "&" in text or "_x000D_" in text:
        text = text.replace("_x000D_", "")  # Excel's spelling of a carriage return.
        text = _STYLE_TAG.sub("", _LINE_TAG.sub("\n", text))
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "\n" in text or "[" in text or "<" in text:
        return paragraphs(text, _USUAL)
    return [text]


def without_speakers(found: list[str]) -> list[str]:
    return [_SPEAKER_TAG.sub("", paragraph) for paragraph in found]


def paragraphs(text: str, rules: Cleaning) -> list[str]:
    """Split text into paragraphs, undoing hard line wraps."""
    text = with_quotes_apart(_FOOTNOTE_MARK.sub("", mended(text)))
    blocks = [
        [stripped for line in block.splitlines() if (stripped := line.strip())]
        for block in _BLANK_LINE.split(text)
    ]
    if rules.verse:
        return _prose(blocks)
    if _is_wrapped(blocks):
        return [" ".join(lines) for lines in blocks]
    return [line for lines in blocks for line in lines]


def mended(text: str) -> str:
    """Undo the garbling of UTF-8 that was once read in another encoding, as in "donâ€™t"."""
    if text.isascii() or not _GARBLED.search(text):
        return text
    import ftfy

    return _LOST_APOSTROPHE.sub("’", "\n".join(map(ftfy.fix_encoding, text.split("\n"))))


def tidy(paragraph: str, rules: Cleaning) -> str:
    """A paragraph as tuning sees it: empty if no word or emoji is left."""
    text = " ".join(unicodedata.normalize("NFC", paragraph).replace("\N{SOFT HYPHEN}", "").split())
    for pattern in rules.drop:
        text = pattern.sub("", text)
    for pattern, replacement in rules.replace:
        text = pattern.sub(replacement, text)
    if rules.drop or rules.replace:
        text = " ".join(text.split())
    return _LOOSE_PUNCTUATION.sub("", text) if _SOMETHING_SAID.search(text) else ""


def _is_wrapped(blocks: list[list[str]]) -> bool:
    """Whether lines mostly break in mid-sentence at one margin, unlike a list of short texts."""
    breaks = [(line, following) for lines in blocks for line, following in pairwise(lines)]
    if not breaks:
        return False
    margin = sorted(len(line) for line, _ in breaks)[len(breaks) * 9 // 10]
    forced = sum(
        0.7 * margin <= len(line) <= 1.2 * margin and not _SENTENCE_END.search(line)
        for line, _ in breaks
    )
    return margin >= 40 and forced > 0.6 * len(breaks)


def _prose(stanzas: list[list[str]]) -> list[str]:
    """Join verse, lowering a line's first word unless the poem writes it as a name elsewhere."""
    inner = Counter(word for lines in stanzas for line in lines for word in _WORD.findall(line)[1:])

    def continued(previous: str, line: str) -> str:
        first = _WORD.match(line)
        if not first or _SENTENCE_END.search(previous) or _LABEL.fullmatch(previous):
            return line
        is_name = first[0] in ("I", "O") or inner[first[0]] > inner[first[0].lower()]
        return line if is_name else line[0].lower() + line[1:]

    return [
        " ".join(lines[:1] + [continued(*pair) for pair in pairwise(lines)]) for lines in stanzas
    ]
