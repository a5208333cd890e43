"""Transcripts of interviews, meetings and chats: who said what, without names and times."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from engine.corpus.cleaning import mended

_LOOKED_AT = 50_000  # Characters that decide whether a text is a transcript.
_LONGEST_HEADER = 1_500  # Characters that may come before the first speaker.
_FEW_LABELS = 10  # An exchange that prose quotes has fewer.
_LONGEST_CLOSING = 500  # Characters with which an interviewer may go on after a last question.
_LONGEST_MEAN_TURN = 4_000  # Characters. A text with fewer labels is prose with a few colons.

_CLOCK = r"\d{1,2}(?::\d{1,2}){1,2}(?:[.,]\d{1,3})?(?:[ \u202f]?[AaPp][Mm])?"
_TIME = (
    rf"[\[(]?(?:\d{{1,4}}[./-]\d\d?[./-]\d{{2,4}},? )?{_CLOCK}(?: ?(?:-->|-|–) ?{_CLOCK})?[\])]?"
)
_PART = r"[^\W\d_a-zß-ÿ][\w'’.-]*"  # A word that begins with a capital.
_NAME = rf"{_PART}(?:,? (?:{_PART}|#?\d{{1,3}}\b(?!:\d)|van|von|de|der|da|di|la|al|bin)){{0,4}}"
_ROLE = r"(?: \([^\W\d][^()\n]{0,30}\))?"
_ASKER = r"interviewer|moderator|facilitator|researcher"
_ASKED = r"participant|respondent|interviewee|informant"
_ROLE_NAME = rf"(?i:{_ASKER}|{_ASKED}|speaker(?=[ _]?\d))(?:[ _]?#?\d{{1,3}}\b(?!:\d))?"
_LABELS = [
    # On a line of its own, with the time: "Ann Lee  0:28", "Ann Lee (00:28):", "[Ann Lee] 10:02".
    rf"(?:{_TIME}[ \t]+)?\[?({_NAME}){_ROLE}\]?:?[ \t]+{_TIME}:?[ \t]*$",
    rf"{_TIME}[ \t]*[\n \t][ \t]*({_NAME})(?<![.]){_ROLE}[ \t]*$(?=\n\S)",
    # Before the words, with a colon: "Ann Lee: Yes", "[00:28] Ann Lee: Yes", "Ann [00:28]: Yes".
    rf"(?:{_TIME}[ \t]+(?:- )?)?({_NAME}){_ROLE}(?:[ \t]+{_TIME})? ?:(?:[ \t]+{_TIME})?(?=\s)",
    # A role needs neither a capital nor a space, and may be bold: "interviewer:Why?"
    rf"\*{{0,2}}({_ROLE_NAME})\*{{0,2}} ?:\*{{0,2}}",
]
# Headings and lists have these forms too, so each counts only in a text that gives roles in it.
_LOOSE_LABELS = [
    re.compile(rf"^[ \t]*(?:{_TIME}[ \t]+)?{form.replace('NAME', f'({_ROLE_NAME}|{_NAME})')}", re.M)
    for form in (
        rf"NAME{_ROLE} *\t",
        rf"NAME(?<![.]){_ROLE}[ \t]*$",
        rf"NAME{_ROLE}(?: +[-–—]{{1,2}} |[–—])",
        r"[\[(<]NAME:?[\])>]:?",
    )
]
_SAYS_ROLE = re.compile(rf"{_ASKER}|{_ASKED}|speaker|^[QI]\d*\t", re.I | re.M)
_ROLE_IN_BRACKETS = re.compile(rf" \(({_ASKER})\)", re.I)
_PARAGRAPH_END = re.compile(r"[.?!…][\"”’)]*[ \t]*\n|\n\s*\n|\Z")
_SENTENCE = re.compile(r"(?:\w+[ ,]+){4}\w+[.?!]")
_LABEL = re.compile(rf"^[ \t]*(?:{'|'.join(_LABELS)})", re.M)
_TIME_LINE = re.compile(rf"^[ \t]*{_TIME}[ \t]*$|^Transcribed by \S+[ \t]*$", re.M)
_ODD_FORM = re.compile("[\xa0\uff01-\uff5e]+")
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
_INTERVIEWER = re.compile(rf"(?:{_ASKER})(?:[ _]?#?\d+| [a-z]| ?\(.*\))?|.* \((?:{_ASKER})\)", re.I)
_SHORT_INTERVIEWER = re.compile(r"(?:question|q|i|int|iv|mod)[ _]?#?\d*", re.I)
# These labels are used afresh in each file, and so name different people in different files.
_UNNAMED = re.compile(
    r"(?:(?:unknown|unidentified|male|female) )?"
    r"(?:speaker|participant|respondent|interviewee|informant|subject|person|voice|guest|host|answer|man"
    r"|woman|male|female|customer|caller|client|agent|user|patient|student|teacher|me|you|unknown"
    r"|[a-z]{1,2})(?:[ _]?#?\d+| [a-z])?",
    re.I,
)


_UNLABELLED = "Answer"  # The speaker of the answers, where only the questions have labels.


class SpeakersTurn(NamedTuple):
    """A turn is what one speaker said, up to the next speaker."""

    speaker: str  # It is empty for whatever comes before the first label.
    text: str


def evened(text: str) -> str:
    """Undo what would hide a label: colour codes, fixed spaces and full-width letters."""
    text = mended(text)
    if text.isascii():
        return text
    return _ODD_FORM.sub(lambda odd: unicodedata.normalize("NFKC", odd[0]), text)


@lru_cache(10_000)
def label_key(label: str) -> str:
    """Give one key to a label however it is typed, as "Interviewer:" or "INTERVIEWER."."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".:")


def is_interviewer(speaker: str) -> bool:
    """Say whether a label, such as "Moderator" or "Q", is that of the one who asks."""
    return is_plainly_interviewer(speaker) or bool(_SHORT_INTERVIEWER.fullmatch(label_key(speaker)))


def is_plainly_interviewer(speaker: str) -> bool:
    """Say the same, but of no label that could be somebody's initials."""
    return bool(_INTERVIEWER.fullmatch(label_key(speaker)))


def is_unnamed(speaker: str) -> bool:
    """Say whether a label, such as "Speaker 1" or "Participant", is no name."""
    return bool(_UNNAMED.fullmatch(speaker))


def is_transcript(text: str) -> bool:
    """Say whether speakers' labels begin near the top of a text and run all through it."""
    start = text[:_LOOKED_AT]
    labels = _speaker_labels(start)
    if not labels or labels[0].start() > min(_LONGEST_HEADER, len(start) / 2):
        return False
    is_timed = all(_TIMED.search(label[0]) for label in labels)
    if len(labels) < 3 and not is_timed:  # A recording of one or two turns has nothing else in it.
        lines = [line for line in start.splitlines() if line.strip()]
        is_opened = not start[: labels[0].start()].strip() and _is_role(_speaker(labels[0]))
        return len(labels) == len(lines) or (is_opened and len(labels) == 2)
    if not is_timed and _is_excerpt(labels, start):
        return False
    return len(labels) < 3 or len(start) / len(labels) <= _LONGEST_MEAN_TURN


def _is_excerpt(labels: list[re.Match[str]], text: str) -> bool:
    """Say whether the labels only mark an exchange that is quoted in the midst of prose."""
    preface = text[: labels[0].start()]
    if not _SENTENCE.search(preface):
        return False
    spoken = [_first_paragraph(text[start:end]) for _, start, end in _spans(labels, len(text))]
    around = len(preface) + len(text) - labels[-1].end() - len(spoken[-1])
    if any(is_plainly_interviewer(_speaker(label)) for label in labels):
        return around > len(text) / 2
    is_sparse = len(labels) < _FEW_LABELS and sum(map(len, spoken)) < len(text) / 2
    return is_sparse or around > len(text) / 3


def turns(text: str) -> Iterator[SpeakersTurn]:
    """Give a transcript's heading, and then its turns in order."""
    labels = _speaker_labels(text)
    yield SpeakersTurn("", text[: labels[0].start()] if labels else text)
    speakers = list(map(_speaker, labels))
    answerers = [speaker for speaker in speakers if not is_interviewer(speaker)]
    for at, (label, start, end) in enumerate(_spans(labels, len(text))):
        speaker, said = speakers[at], text[start:end]
        is_answered = at + 1 < len(speakers) and not is_interviewer(speakers[at + 1])
        if is_answered or not is_interviewer(speaker):
            yield SpeakersTurn(speaker, said)
            continue
        # What follows a question that no label answers is the answer, unless it is a closing word.
        question = _first_paragraph(said)
        rest = said[len(question) :]
        is_closing = is_plainly_interviewer(speaker) and len(rest) < _LONGEST_CLOSING
        if not rest.strip() or (answerers and (is_closing or _TIMED.search(label[0]))):
            yield SpeakersTurn(speaker, said)
        else:
            yield SpeakersTurn(speaker, question)
            yield SpeakersTurn(answerers[0] if answerers else _UNLABELLED, rest)


def is_interview(text: str) -> bool:
    """Say whether a text, such as a table's cell, is a transcript with an interviewer in it."""
    if "\n" not in text or not is_transcript(text):
        return False
    return any(is_interviewer(turn.speaker) for turn in turns(text[:_LOOKED_AT]))


def without_interviewers(text: str) -> tuple[str, dict[str, int] | None]:
    """Give only the answers of a text that is an interview, and count the turns that go."""
    if not is_interview(text):
        return text, None
    found = [turn for turn in turns(text) if turn.speaker]
    answers = [turn.text for turn in found if not is_interviewer(turn.speaker)]
    spoken, _ = without_time_lines("\n\n".join(answers))
    return spoken, {"interviewer's turn": len(found) - len(answers)}


def without_time_lines(text: str) -> tuple[str, int]:
    """Give a text without the lines that hold only a time, and how many there were."""
    return _TIME_LINE.subn("", text)


def _first_paragraph(text: str) -> str:
    end = _PARAGRAPH_END.search(text, len(text) - len(text.lstrip()))
    return text[: end.end()] if end else text


def _spans(labels: list[re.Match[str]], size: int) -> Iterator[tuple[re.Match[str], int, int]]:
    """Give each label with the start and the end of its turn."""
    ends = [*(label.start() for label in labels[1:]), size]
    return ((label, label.end(), end) for label, end in zip(labels, ends, strict=False))


def _speaker(label: re.Match[str]) -> str:
    """Give a label's name or, for "Ann Lee (Interviewer):", its role."""
    role = _ROLE_IN_BRACKETS.search(label[0])
    name = role[1] if role else label[label.lastindex or 0]
    return name.rstrip(".").capitalize() if _is_role(name.rstrip(".")) else name


def _is_role(speaker: str) -> bool:
    return bool(re.fullmatch(_ROLE_NAME, speaker))


def _speaker_labels(text: str) -> list[re.Match[str]]:
    """Find the labels of every form, in order. Where two begin one line, the plainer counts."""
    by_start = {label.start(): label for label in _of_speakers(_LABEL.finditer(text))}
    if _SAYS_ROLE.search(text):
        # A text whose turns are already labelled has no other labels but roles.
        speakers = set(map(_speaker, by_start.values()))
        is_labelled = len(speakers) > 1 and any(map(is_interviewer, speakers))
        for form in _LOOSE_LABELS:
            for label in _loose_labels(form, text):
                if not is_labelled or _is_role(_speaker(label)):
                    by_start.setdefault(label.start(), label)
    labels: list[re.Match[str]] = []
    for _, label in sorted(by_start.items()):
        if not labels or label.start() >= labels[-1].end():
            labels.append(label)
    return labels


def _loose_labels(form: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """Find the labels of a form that has no colon or time, if roles are given in that form."""
    found: list[re.Match[str]] = []
    for label in form.finditer(text):
        # A lone "Yes" on the line below a label is what was said.
        is_said = found and not text[found[-1].end() : label.start()].strip()
        if _is_role(_speaker(label)) or not is_said:
            found.append(label)
    roles = [label for label in found if _is_role(_speaker(label))]
    tabbed = [label for label in found if "\t" in label[0] and is_interviewer(_speaker(label))]
    asks = any(is_interviewer(_speaker(label)) for label in roles)
    if len(roles) < 2 and len(tabbed) < 2 and not asks:
        return []
    return _of_speakers(found)


def _of_speakers(found: Iterable[re.Match[str]]) -> list[re.Match[str]]:
    """Take a word for a speaker only if it recurs, is timed, is a role, or looks like a name."""
    labels = [label for label in found if not _FIELDS.fullmatch(_speaker(label))]
    counts = Counter(map(_speaker, labels))

    def is_speaker(label: re.Match[str]) -> bool:
        name = _speaker(label)
        if _TIMED.search(label[0]) or is_unnamed(name) or is_interviewer(name):
            return True
        return counts[name] > 1 or " " in name or name.isupper()

    return list(filter(is_speaker, labels))
