"""From a file's text to clean paragraphs that hold only their writer's own words."""

import html
import re
import unicodedata
from collections import Counter
from itertools import pairwise

from pydantic import BaseModel

_LONGEST_MARK = 120  # Characters.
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
    r"[\[(<]? ?(?:#?n[/.\\]? ?a|null|nan|nat|nil|none|undefined|missing|blank|empty|skipped"
    r"|refused|dk|dk/na|not (?:applicable|answered|asked|available|provided|stated)"
    r"|no (?:answer|response|comments?|data)(?: given| provided)?"
    r"|#(?:name\?|ref!|value!|div/0!|null!|num!))\.? ?[\])>]?",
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


def own_words(paragraph: str, dropped: Counter[str], is_alone: bool) -> str:
    """Give what its writer said of a paragraph, and count in `dropped` what is left out.

    A word such as "None" is a code only where it `is_alone` in its document. Elsewhere it may
    be a reply in a dialogue.
    """
    text = paragraph.strip()
    if len(text) <= _LONGEST_MARK:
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
