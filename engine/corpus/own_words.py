"""Keeping only what a person said: no deletion marks, codes, quoted replies or links."""

import re
from collections import Counter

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
