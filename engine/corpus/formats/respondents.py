"""Which rows of a table are no respondent's, and who is meant by a label such as "Participant"."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from engine.core.errors import Option, Remedy
from engine.core.progress import Notice
from engine.corpus.formats import transcripts
from engine.corpus.formats.columns import Header, key
from engine.corpus.formats.guesses import Column
from engine.corpus.selection import Selection

_SPEAKER_COLUMN = re.compile(r"speaker(?:id|label|name|role|type|code)?|who|voice|talker|spk")
_FEW_SPEAKERS = 12  # Among more speakers, "I" and "Q" are as likely to be somebody's initials.
_PREVIEW_STATUSES = ("survey preview", "survey test", "offline survey preview")
_PREVIEW_CODES = ("1", "2", "9", "17")  # The same statuses, in an export of numeric values.
# These labels begin afresh in each interview, unlike "P7" or "Participant 7".
_ROLE_LABEL = re.compile(
    r"participant|respondent|interviewee|informant|subject|customer|caller|client|patient|student"
    r"|answer|(?:speaker|spk)(?:[ _]?\d+| [a-z])?",
    re.I,
)
_INTERVIEW_COLUMN = re.compile(
    r"(?:interview|session|transcript|conversation|dialog(?:ue)?|call|case|meeting|recording"
    r"|focusgroup|file|doc(?:ument)?)(?:id|no|number|name|code)?"
)


class Exclusion(NamedTuple):
    """A row is left out if its cell in one column passes a test."""

    at: int
    applies_to: Callable[[str], bool]
    reason: str


def excluded(cells: list[str], exclusions: Sequence[Exclusion]) -> str | None:
    """Say why a row is left out, if it is."""
    for exclusion in exclusions:
        if exclusion.applies_to(cells[exclusion.at]):
            return exclusion.reason
    return None


def find_exclusions(
    header: Header, columns: Sequence[Column], authors: Column | None, selection: Selection
) -> list[Exclusion]:
    """Find the columns that mark an interviewer's turn, a survey's trial or a forwarded message."""
    is_qualtrics = any("responseid" in header.keys_at(column.at) for column in columns)
    grouping = set(map(key, selection.group_columns))
    wants_interviewer = any(map(transcripts.is_interviewer, selection.groups))
    found = []
    for column in columns:
        keys = header.keys_at(column.at)
        if "status" in keys or "responsetype" in keys:
            # Qualtrics heads its column of statuses with both of these names.
            codes = _PREVIEW_CODES if keys == ["status", "responsetype"] else ()
            statuses = _one_of(*_PREVIEW_STATUSES, *codes)
            found.append(Exclusion(column.at, statuses, "survey preview"))
        elif "distributionchannel" in keys and is_qualtrics:
            found.append(Exclusion(column.at, _one_of("preview", "test"), "survey preview"))
        elif "forwardedfrom" in keys:
            found.append(Exclusion(column.at, bool, "forwarded message"))
        elif wants_interviewer:
            continue
        elif _SPEAKER_COLUMN.fullmatch(keys[0]):
            is_interviewer = transcripts.is_interviewer
            if len(set(column.cells)) > _FEW_SPEAKERS:
                is_interviewer = transcripts.is_plainly_interviewer
            found.append(Exclusion(column.at, is_interviewer, "interviewer's turn"))
        elif column is authors or (keys[0] == "role" and "role" not in grouping):
            # Here a moderator or a researcher may well be one of those who were asked.
            says_interviewer = _one_of("interviewer")
            if any(map(says_interviewer, column.cells)):
                found.append(Exclusion(column.at, says_interviewer, "interviewer's turn"))
    return found


def _one_of(*values: str) -> Callable[[str], bool]:
    return lambda cell: transcripts.label_key(cell) in values


@dataclass(frozen=True)
class Roles:
    """An author given as "Participant" is another person in each interview, or else each file."""

    label: str  # One such label of the table, as an example.
    interviews: Column | None

    def person(self, author: str, table: str, cells: list[str]) -> str:
        """Give the same name to all of one person's rows."""
        role = transcripts.label_key(author)
        if not _ROLE_LABEL.fullmatch(role):
            return author
        interview = cells[self.interviews.at] if self.interviews else ""
        return str(hash((table, interview, role)))

    @property
    def note(self) -> Notice:
        scope = f'"{self.interviews.name}"' if self.interviews else "file"
        return Notice(
            f'A label such as "{self.label}" is no name, and counts as one person in each {scope}.',
            Remedy("If a column tells the people apart, name it with {}.", Option("author_column")),
        )


def find_roles(authors: Column | None, columns: Sequence[Column]) -> Roles | None:
    """Say how to tell people apart, if the author column gives roles in place of names."""
    label = next(filter(_ROLE_LABEL.fullmatch, authors.cells), None) if authors else None
    if not label:
        return None
    named = (column for column in columns if _INTERVIEW_COLUMN.fullmatch(key(column.name)))
    return Roles(label, next(named, None))
