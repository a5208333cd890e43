"""Transcripts of interviews, meetings and chats: who said what, without names and times."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

_LOOKED_AT = 50_000  # Characters that decide whether a text is a transcript.
_LONGEST_HEADER = 1_500  # Characters that may come before the first speaker.
_LONGEST_MEAN_TURN = 4_000  # Characters. A text with fewer labels is prose with a few colons.

_CLOCK = r"\d{1,2}(?::\d{1,2}){1,2}(?:[.,]\d{1,3})?(?:[ \u202f]?[AaPp][Mm])?"
_TIME = (
    rf"[\[(]?(?:\d{{1,4}}[./-]\d\d?[./-]\d{{2,4}},? )?{_CLOCK}(?: ?(?:-->|-|–) ?{_CLOCK})?[\])]?"
)
_PART = r"[^\W\d_a-zß-ÿ][\w'’.-]*"  # A word that begins with a capital.
_NAME = rf"{_PART}(?:,? (?:{_PART}|#?\d{{1,3}}\b(?!:\d)|van|von|de|der|da|di|la|al|bin)){{0,4}}"
_ROLE = r"(?: \([^\W\d][^()\n]{0,30}\))?"
_LABELS = [
    # On a line of its own, with the time: "Ann Lee  0:28", "Ann Lee (00:28):", "[Ann Lee] 10:02".
    rf"(?:{_TIME}[ \t]+)?\[?({_NAME}){_ROLE}\]?:?[ \t]+{_TIME}:?[ \t]*$",
    rf"{_TIME}[ \t]*[\n \t][ \t]*({_NAME})(?<![.]){_ROLE}[ \t]*$(?=\n\S)",
    # Before the words, with a colon: "Ann Lee: Yes", "[00:28] Ann Lee: Yes", "Ann [00:28]: Yes".
    rf"(?:{_TIME}[ \t]+(?:- )?)?({_NAME}){_ROLE}(?:[ \t]+{_TIME})? ?:(?:[ \t]+{_TIME})?(?=\s)",
]
_LABEL = re.compile(rf"^[ \t]*(?:{'|'.join(_LABELS)})", re.M)
_TIME_LINE = re.compile(rf"^[ \t]*{_TIME}[ \t]*$|^Transcribed by \S+[ \t]*$", re.M)
_TIMED = re.compile(r"\d:\d")

# Words that stand before a colon in notes, forms and reviews, and are nobody's name.
_FIELDS = re.compile(
    r"(?:pros?|cons?|notes?|nb|ps|title|subject|topic|reviews?|rating|score|stars|date|time|from|to"
    r"|cc|re|sent|summary|comments?|text|source|edit|update|example|tip|warning|verdict|overall"
    r"|food|service|price|location|place|duration|name|age|gender|id|attendees|participants"
    r"|speakers|present|agenda|keywords|tags|abstract|conclusion|positives?|negatives?|liked?"
    r"|disliked?|chapter|section|article|part|step|figure|table|day|week|item)(?: #?\w{1,3})?",
    re.I,
)
_INTERVIEWER = re.compile(
    r"(?:interviewer|moderator|facilitator|researcher|question|q|i|int|iv|mod)[ _]?#?\d*", re.I
)
# These labels are used afresh in each file, and so name different people in different files.
_UNNAMED = re.compile(
    r"(?:(?:unknown|unidentified|male|female) )?"
    r"(?:speaker|participant|respondent|interviewee|subject|person|voice|guest|host|answer|man"
    r"|woman|male|female|customer|caller|client|agent|user|patient|student|teacher|me|you|unknown"
    r"|[a-z]{1,2})(?:[ _]?#?\d+| [a-z])?",
    re.I,
)


class SpeakersTurn(NamedTuple):
    """What one speaker said, up to the next speaker."""

    speaker: str  # It is empty for whatever comes before the first label.
    text: str

    @property
    def is_interviewers(self) -> bool:
        return bool(_INTERVIEWER.fullmatch(self.speaker))


def is_unnamed(speaker: str) -> bool:
    """Say whether a label, such as "Speaker 1" or "Participant", is no name."""
    return bool(_UNNAMED.fullmatch(speaker))


def is_transcript(text: str) -> bool:
    """Say whether speakers' labels begin near the top of a text and run all through it."""
    start = text[:_LOOKED_AT]
    labels = _speaker_labels(start)
    if not labels or labels[0].start() > min(_LONGEST_HEADER, len(start) / 2):
        return False
    if len(labels) < 3:  # A recording of one or two turns has nothing else in it.
        lines = [line for line in start.splitlines() if line.strip()]
        return len(labels) == len(lines) or all(_TIMED.search(label[0]) for label in labels)
    return len(start) / len(labels) <= _LONGEST_MEAN_TURN


def turns(text: str) -> Iterator[SpeakersTurn]:
    speaker, start = "", 0
    for label in _speaker_labels(text):
        yield SpeakersTurn(speaker, text[start : label.start()])
        speaker, start = _speaker(label), label.end()
    yield SpeakersTurn(speaker, text[start:])


def without_time_lines(text: str) -> tuple[str, int]:
    """Give a text without the lines that hold only a time, and how many there were."""
    return _TIME_LINE.subn("", text)


def _speaker(label: re.Match[str]) -> str:
    return label[label.lastindex or 0]


def _speaker_labels(text: str) -> list[re.Match[str]]:
    """A word before a colon is taken for a speaker only if it recurs, is timed, or is a role."""
    labels = [label for label in _LABEL.finditer(text) if not _FIELDS.fullmatch(_speaker(label))]
    counts = Counter(map(_speaker, labels))

    def is_speaker(label: re.Match[str]) -> bool:
        name = _speaker(label)
        if _TIMED.search(label[0]) or is_unnamed(name) or _INTERVIEWER.fullmatch(name):
            return True
        return counts[name] > 1 or " " in name or name.isupper()

    return list(filter(is_speaker, labels))
