"""From a file's text to clean paragraphs that hold only their writer's own words.

A text goes through three steps. `paragraphs` or `cell_paragraphs` splits it, `own_words` takes out
of each paragraph what its writer did not say, and `tidy` evens out what is left.
"""

import html
import json
import re
import unicodedata
from collections import Counter
from itertools import pairwise
from string import ascii_uppercase

from pydantic import BaseModel

from engine.corpus.language import is_in_dictionary

# What is not a writer's own words.
_LONGEST_MARK = 120  # Characters.
_MARK_WORDS = 9  # A longer mark or code stands in brackets.
_DELETION_MARK = re.compile(
    r"[\[(<*]+ ?(?:(?:comment|post|message|content|review|tweet) )?"
    r"(?:deleted|removed|redacted|unavailable|withheld|hidden)\b[^\])>]*[\])>*]+"
    r"|(?:(?:this )?(?:comment|post|message|content|review|tweet) (?:was |is |has been )?)?"
    r"(?:deleted|removed|unavailable)"
    r"(?: by (?:a |the |its )?(?:user|author|moderators?|admin\w*|sender|reddit))?\.?"
    r"|you deleted this message\.?|<?(?:media|image|video|audio|sticker|gif) omitted>?",
    re.I,
)
_MISSING_VALUE = re.compile(
    r"(?:[\[(]?-?\d{1,4}[\])]?[ .:=-]+)?"  # The code's number, as in "-99 = Refused".
    r"[\[(<*-]* ?(?:#?n[/.\\]? ?a|null|nan|nat|nil|none|undefined|missing(?: data| value)?|blank"
    r"|empty|refused|refusal|declined|dk|dk/na|dna|(?:seen but )?unanswered|left blank"
    r"|(?:dk|don['’]?t know) ?/ ?(?:ref|refused|no answer|na)"
    r"|(?:question )?(?:skipped|not (?:applicable|answered|asked|available|provided|stated"
    r"|specified|given|recorded|shown|displayed|set))"
    r"|no (?:answer|response|reply|comments?|data|text)(?: was)?(?: given| provided| entered)?"
    r"|(?:the )?(?:respondent |participant |user )?(?:skipped(?: th(?:is|e))? question"
    r"|(?:did ?n[o'’]?t|(?:declined?|refused?|prefers? not|preferred not|chose not) to)"
    r" (?:answer|respond|reply|say|comment)(?: th(?:is|e) question)?)"
    r"|#(?:name\?|ref!|value!|div/0!|null!|num!))\.? ?[\])>*-]*",
    re.I,
)
_RETWEET = re.compile(r"(?:^|\s)RT @\w+:.*")
_MARKDOWN_LINK = re.compile(r"!?\[([^\[\]]{0,300})\]\((?:https?://|www\.|/)[^\s)]*\)")
_LINK = re.compile(
    r"[<(]?\b(?:https?://|www\.|(?:[a-z\d-]{1,40}\.){1,3}(?:com|org|net|gov|edu|co|ly|be|io|gl|me)/)"
    r"[^\s<>]*[^\s<>.,;:!?\"'”’]>?",
    re.I,
)
_TRANSCRIBERS_NOTE = re.compile(
    r"\[ ?(?:inaudible|unintelligible|indistinct|unclear|cross-? ?talk|laugh\w*|applause|music"
    r"|silence|pause|sighs?|coughs?|noise|deleted|removed|redacted|\d\d?:\d\d)[^\[\]]{0,30}\]"
    r"|\((?:inaudible|unintelligible|cross-? ?talk|laughs|laughter|laughing|applause|pause)"
    r"[ \d:]{0,12}\)",
    re.I,
)

# A line such as "> 2 hours to wait" or ">:(" is not a quotation.
_QUOTED_LINE = re.compile(r"^[ \t]*(?:>[ \t]*)+(?![ \t]*[\d$€£=>]|[:;_.]\S).*$", re.M)
_QUOTE_TAG = re.compile(r"\[(/?)quote\b[^\]]{0,200}\]|<(/?)blockquote\b[^>]{0,200}>", re.I)
_ATTRIBUTION = re.compile(r"^[ \t]*(?:On|At) .{0,100}\d.{0,100}\n?.{0,100}wrote:[ \t]*$", re.M)
_EARLIER_MAIL = re.compile(
    r"^[ \t]*(?:-{2,} ?(?:Original|Forwarded) [Mm]essage ?-{2,}|From: .*\nSent: )", re.M
)
_SIGNATURE = re.compile(r"^[ \t]*Sent from my \w+(?: \w+)?\.?[ \t]*$", re.M)

# Layout, markup and damage.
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
_TERMINAL_CODE = re.compile(
    r"(?:\x1b|\\(?:x1b|033|e|u001b)|\^\[|␛)\[[\d;?]*[a-z]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)", re.I
)
_BARE_COLOUR = re.compile(r"\[\d{1,3}(?:;\d{1,3})*m")
_UNSEEN = re.compile("[\x00-\x08\x0e-\x1b\x7f\N{SOFT HYPHEN}]")  # None of them is a space.

# Escapes that exports leave in cells. The backslashes of a Windows path are none.
_ESCAPE = re.compile(
    r"(?P<path>(?:\b[A-Za-z]:|(?<!\S)\\)\\\w\S*)"
    r"|\\{1,2}(?P<letter>[nrt\"'])|(?:\\u[\da-fA-F]{4})+"
)
_ESCAPED = {"n": "\n", "r": "", "t": " ", '"': '"', "'": "'"}
_EXCEL_ESCAPE = re.compile(r"_x(00[01][\dA-F])_")

# Words that ran together.
# Each capital becomes "A", what may stand before one becomes a space, and all else "a".
_SHAPES = bytes(
    ord("A" if chr(byte) in ascii_uppercase else " " if chr(byte) in " (-" else "a")
    for byte in range(256)
)
_INNER_CAPITAL = re.compile(r"[A-Z](?<=[\w.?!\"”)].)(?<!\s..)(?:(?<![A-Z].)|[a-z])")
_GLUED_SENTENCE = re.compile(
    r"(?:(?<=[a-z\d]{2}[.?!])|(?<=[A-Z]{3}[.?!])|(?<=[a-z][.?!][\"”)])|(?<=[a-z][\"”)][.?!]))"
    r"(?=[A-Z][a-z]|[AI](?!\w|\.))"
)
_GLUED_HEADING = re.compile(r"([A-Z][a-z]{2,}|[A-Z]{2,}|\b[a-z]{3,})(?=([A-Z][a-z]+|A$))")
_GLUED_WORD = re.compile(r"[A-Z](?<=[a-z].)[a-z]+")
_ADDRESS = re.compile(r"[@#/_]|www\.|\.(?:com|org|net|js|pdf|docx?)\b|\w\(", re.I)
_SENTENCE_OPENERS = frozenset(
    ("The", "This", "These", "That", "There", "We", "Our", "They", "When", "While", "If", "Since")
)
_SHORTEST_HEADING = 4  # Letters. "CEOs" and "PhDs" are single words.
_MANY_LOST_BREAKS = 3


class Cleaning(BaseModel, frozen=True, extra="forbid"):
    """These are the rules that a recipe adds to the cleaning that every corpus gets."""

    start: re.Pattern[str] | None = None  # A file's text begins after the first match.
    end: re.Pattern[str] | None = None  # It ends before the first match.
    drop: tuple[re.Pattern[str], ...] = ()  # Matches are removed from each paragraph.
    replace: tuple[tuple[re.Pattern[str], str], ...] = ()
    verse: bool = False  # Lines begin with a capital even in mid-sentence.
    public: bool = False  # Published text: nothing is masked, and no text is set aside.


_USUAL = Cleaning()


def cell_paragraphs(text: str) -> list[str]:
    """Split a table's cell, which may keep the marks of the form or program that it came from."""
    if "\\" in text:
        text = _ESCAPE.sub(_unescaped, text)
    if "_x00" in text:
        text = _EXCEL_ESCAPE.sub(lambda code: chr(int(code[1], 16)), text).replace("\r", "")
    if "<" in text or "&" in text:
        text = _STYLE_TAG.sub("", _LINE_TAG.sub("\n", text))
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "\n" in text or "[" in text or "<" in text:
        return paragraphs(text, _USUAL)
    return _unglued(text)


def _unescaped(escape: re.Match[str]) -> str:
    """Read an escape that a program left in its export, such as the two characters of "\\n"."""
    if escape["path"]:
        return escape[0]
    if escape["letter"]:
        return _ESCAPED[escape["letter"]]
    return str(json.loads(f'"{escape[0]}"').encode(errors="ignore").decode())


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
        blocks = [[" ".join(lines)] for lines in blocks]
    return [part for lines in blocks for line in lines for part in _unglued(line)]


def mended(text: str) -> str:
    """Remove a terminal's colour codes, and undo garbled UTF-8 such as "donâ€™t"."""
    if "\x1b" in text or "\\" in text or "^" in text or "␛" in text:
        text = _TERMINAL_CODE.sub("", text)
    if "[" in text and "[0m" in text:  # The escape characters are lost, and the rest is left.
        text = _BARE_COLOUR.sub("", text)
    if text.isascii() or not _GARBLED.search(text):
        return text
    import ftfy

    return _LOST_APOSTROPHE.sub("’", "\n".join(map(ftfy.fix_encoding, text.split("\n"))))


def with_quotes_apart(text: str) -> str:
    """Make each quoted reply a paragraph of its own that begins with ">".

    This comes before lines are joined into paragraphs, which would hide where a quotation ends.
    Forums quote with ">" or with tags, and e-mails also by appending the earlier message.
    """
    if "quote" in text or "QUOTE" in text or "Quote" in text:
        text = _with_tagged_quotes_apart(text)
    if "Sent" in text or "essage" in text:
        text = _SIGNATURE.sub("", text)
        if earlier := _EARLIER_MAIL.search(text, 1):
            text = text[: earlier.start()] + quoted(text[earlier.start() :])
    if "wrote:" in text and (attribution := _ATTRIBUTION.search(text)):
        if text[attribution.end() :].lstrip().startswith(">"):
            text = _ATTRIBUTION.sub("", text)
        elif text[: attribution.start()].strip():
            text = text[: attribution.start()] + quoted(text[attribution.start() :])
    if ">" in text:
        text = _QUOTED_LINE.sub(lambda line: quoted(line[0]), text)
    return text


def _with_tagged_quotes_apart(text: str) -> str:
    """Quotations may hold quotations. A tag that is never closed is only removed."""
    parts, depth, kept_from = [], 0, 0
    for tag in _QUOTE_TAG.finditer(text):
        closes = bool(tag[1] or tag[2])
        if depth == 0:
            parts.append(text[kept_from : tag.start()])
            kept_from = tag.end()
        elif depth == 1 and closes:
            parts.append(quoted(text[kept_from : tag.start()]))
            kept_from = tag.end()
        depth = max(0, depth - 1) if closes else depth + 1
    return "".join([*parts, text[kept_from:]])


def quoted(text: str) -> str:
    """Mark a text as someone else's. The added word keeps "> 2 …" from reading as "over 2"."""
    return f"\n\n> quoted {' '.join(text.split())}\n\n"


def _is_wrapped(blocks: list[list[str]]) -> bool:
    """Say whether lines mostly break in mid-sentence at one margin, unlike a list of texts."""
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


def _unglued(paragraph: str) -> list[str]:
    """Part the sentences and headings that ran together when their line breaks were lost.

    A sentence gains a space, as in "jobs.The". A heading ends its paragraph, as in "PLATFORMThis".
    """
    # Looking at the shape of its bytes is several times as quick as any pattern.
    shape = paragraph.encode(errors="replace").translate(_SHAPES)
    if b"aA" not in shape and b"AAa" not in shape:
        return [paragraph]
    if not _INNER_CAPITAL.search(paragraph):
        return [paragraph]
    # Where many breaks were lost, "AbundanceCoal" is two words. Elsewhere it may be a brand.
    openers = sum(word in _SENTENCE_OPENERS for word in _GLUED_WORD.findall(paragraph))
    is_damaged = openers + len(_GLUED_SENTENCE.findall(paragraph)) >= _MANY_LOST_BREAKS
    chunks = paragraph.split(" ")
    counts = Counter(_WORD.findall(paragraph) if is_damaged else ())

    def heading_apart(glued: re.Match[str]) -> str:
        last, first = glued.groups()
        if last.isupper():
            is_glued = len(last) >= _SHORTEST_HEADING and is_in_dictionary(first.lower())
        else:
            is_glued = first in _SENTENCE_OPENERS or counts[last + first] == 1
        if is_glued and is_in_dictionary(last.lower()) and not is_in_dictionary(last + first):
            return f"{last}\n"
        return last

    for at, chunk in enumerate(chunks):
        if _INNER_CAPITAL.search(chunk) and not _ADDRESS.search(chunk):
            chunks[at] = _GLUED_HEADING.sub(heading_apart, _GLUED_SENTENCE.sub(" ", chunk))
    return " ".join(chunks).split("\n")


def without_speakers(found: list[str]) -> list[str]:
    """Remove the tags, such as "SOCRATES:", with which the paragraphs of a dialogue begin."""
    return [_SPEAKER_TAG.sub("", paragraph) for paragraph in found]


def is_missing_value(text: str) -> bool:
    """Say whether a whole answer is only a code such as "N/A" or "No comment"."""
    return bool(_MISSING_VALUE.fullmatch(text.strip()))


def own_words(paragraph: str, dropped: Counter[str], is_alone: bool) -> str:
    """Give what its writer said of a paragraph, and count in `dropped` what is left out.

    A word such as "None" is a code only where it `is_alone` in its document. Elsewhere it may
    be a reply in a dialogue.
    """
    text = paragraph.strip()
    if len(text) <= _LONGEST_MARK and (text.count(" ") < _MARK_WORDS or text[0] in "[(<*"):
        if (is_alone or "/" in text) and _MISSING_VALUE.fullmatch(text):
            dropped["missing-value code"] += 1
            return ""
        if _DELETION_MARK.fullmatch(text):
            dropped["deletion mark"] += 1
            return ""
    if text.startswith(">") and _QUOTED_LINE.match(text):
        dropped["quoted reply"] += 1
        return ""
    # Each pattern is tried only where a far quicker search finds a sign of it.
    if "RT @" in text:
        text = _without(_RETWEET, text, "quoted reply", dropped)
    if "/" in text or "www." in text:
        text = _without(_MARKDOWN_LINK, text, "link", dropped, keep=r"\1")
        text = _without(_LINK, text, "link", dropped)
    if "[" in text or "(" in text:
        text = _without(_TRANSCRIBERS_NOTE, text, "transcriber's or moderator's note", dropped)
    return text


def _without(
    pattern: re.Pattern[str], text: str, reason: str, dropped: Counter[str], keep: str = " "
) -> str:
    text, count = pattern.subn(keep, text)
    if count:
        dropped[reason] += count
    return text


def tidy(paragraph: str, rules: Cleaning) -> str:
    """Give a paragraph as tuning sees it, which is empty if no word or emoji is left."""
    text = unicodedata.normalize("NFC", paragraph).strip()
    if "  " in text or not text.isprintable():
        text = " ".join(_UNSEEN.sub("", text).split())
    for pattern in rules.drop:
        text = pattern.sub("", text)
    for pattern, replacement in rules.replace:
        text = pattern.sub(replacement, text)
    if rules.drop or rules.replace:
        text = " ".join(text.split())
    return _LOOSE_PUNCTUATION.sub("", text) if _SOMETHING_SAID.search(text) else ""
