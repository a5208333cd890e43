"""A table's columns: finding them by name, reading their cells, and finding the header above them.

Survey exports have two or three header rows, which `split` tells from the answers.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from engine.core.errors import Option, Remedy, UserError, did_you_mean
from engine.corpus.authors import NAME_MARK
from engine.corpus.cleaning import quoted
from engine.corpus.selection import NO_AUTHOR, File, crossed

Row = tuple[int, list[str]]  # Its number as the user's program shows it, and its cells.

TEXT_NAME = re.compile(
    r"(?:(?:full|customer|user|review|comment|response|speech|message)?(?:text|body|content)"
    r"|(?:customer|user)?(?:review|comment|feedback|response|answer|speech|opinion|sentence)"
    r"|message|transcript|verbatim)s?"
)
LISTED = 30  # The most names that a message lists.
_LONGEST_NAME = 1_000
_PANDAS_BLANKS = ("<NA>", "NaT")
_SPAN_KEYS = {
    "type",
    "text",
    "href",
    "url",
    "style",
    "user_id",
    "document_id",
    "language",
    "collapsed",
}

_TITLE_ROWS = 30
_USUAL_ROWS = 200  # These show how many cells a row usually fills.
# Qualtrics writes these names in its first header row, and again with spaces in its second.
_QUALTRICS_FIELDS = {
    *("startdate", "enddate", "recordeddate", "responseid", "ipaddress", "progress", "finished"),
    *("durationinseconds", "userlanguage", "distributionchannel"),
}
_QUESTION_CODE = re.compile(r"Q(?:ID)?\d[\w.#]*", re.I)
_IMPORT_ID = re.compile(r"""\{\s*["']?ImportId""")
# SurveyMonkey's second header row has one of these under a question with a single answer.
_OPEN_ENDED = "openendedresponse"
_SINGLE_ANSWERS = ("", "response", _OPEN_ENDED)


class NoColumnError(UserError):
    """A table lacks a column, or it is not plain which is meant."""


class Header(NamedTuple):
    """A header holds the names of a table's columns."""

    names: list[str]
    # A survey export has a second name for each column, such as the wording of question "Q2".
    second_names: Sequence[str] = ()

    def keys_at(self, at: int) -> list[str]:
        """Give the keys of a column's one or two names."""
        return [key(names[at]) for names in (self.names, self.second_names) if names]

    def find(self, wanted: str, where: str) -> int | None:
        """Give the place of the column that the user means, if there is one."""
        found = [at for at, name in enumerate(self.names) if name == wanted]
        for names in (self.names, self.second_names):
            found = found or [at for at, name in enumerate(names) if key(name) == key(wanted)]
        if len(found) > 1:
            raise UserError(
                f'{where} has {len(found)} columns called "{wanted}". Rename all but one.'
            )
        return found[0] if found else None


def key(name: str) -> str:
    """Give what is left of a column's name when case, spacing and punctuation are ignored."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFC", name).casefold()) or name.strip()


def names_text(cells: Iterable[str], file: File) -> bool:
    """Say whether a row holds the name of a column that was asked for, or a usual one for text."""
    wanted = set(map(key, (*file.selection.text_columns, *file.selection.group_columns)))
    keys = (key(cell) for cell in cells if len(cell) < _LONGEST_NAME)
    return any(found in wanted or TEXT_NAME.fullmatch(found) for found in keys)


def document_label(file: File, tags: Mapping[str, str]) -> str:
    """Give the group of a document that is no row of a table.

    `tags` holds the columns that its format adds to `file` and `folder`, such as a speech's
    `affiliation`. A column that this document lacks is there with an empty value.
    """
    wanted = file.selection.group_columns
    return crossed([_tag(name, file, tags, "group_column") for name in wanted])


def document_author(file: File, tags: Mapping[str, str], unasked: str = "") -> str:
    """Give the author of such a document. `unasked` is the answer if the user named no column."""
    wanted = file.selection.author_column
    if not wanted:
        return unasked
    if key(wanted) == NO_AUTHOR:
        return ""
    return _tag(wanted, file, tags, "author_column")


def _tag(wanted: str, file: File, tags: Mapping[str, str], option: str) -> str:
    known = {**file.implied(), **tags}
    if key(wanted) not in known:
        raise missing(wanted, list(known), str(file.path), option)
    return known[key(wanted)]


def missing(wanted: str, names: list[str], where: str, option: str) -> NoColumnError:
    nearest = did_you_mean(wanted, map(str.lower, names))
    return NoColumnError(
        f'{where} has no column "{wanted}".{nearest} Its columns are {listing(names)}.',
        Remedy("Name one with {}.", Option(option)),
    )


def listing(names: Iterable[str]) -> str:
    """Names in quotation marks, for a message."""
    shown = [f'"{name[:100]}"' for name in dict.fromkeys(names) if name]
    if len(shown) > LISTED:
        return f"{', '.join(shown[:LISTED])} and {len(shown) - LISTED:,} more"
    return ", ".join(shown)


def as_cell(value: object) -> str:
    """Write a value of a workbook, of JSON or of a DataFrame, as it would stand in a CSV file."""
    if isinstance(value, str):
        return value.strip()
    if value is None or isinstance(value, dict):  # An object inside a list is no one's words.
        return ""
    if isinstance(value, list | tuple):
        if any(map(_is_span, value)):
            return "".join(map(_span_text, value)).strip()
        return "\n".join(map(as_cell, value)).strip()
    if isinstance(value, float):
        return "" if value != value else f"{value:.15g}"
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    cell = str(value)
    return "" if cell in _PANDAS_BLANKS else cell


def _is_span(part: object) -> bool:
    """Say whether it is a stretch of rich text, as Telegram's {"type": "bold", "text": …} is."""
    return (
        isinstance(part, dict)
        and isinstance(part.get("text"), str)
        and "type" in part
        and part.keys() <= _SPAN_KEYS
    )


def _span_text(part: object) -> str:
    if not isinstance(part, dict):
        return part if isinstance(part, str) else ""
    text = str(part.get("text") or "")
    if part.get("type") == "blockquote":
        return quoted(text)
    return NAME_MARK if part.get("type") == "mention_name" else text


def split(head: Sequence[Row], file: File) -> tuple[Header, list[Row]]:
    """Find the header among a table's first rows, none of which is empty, and the rows below it."""
    rows = [cells for _, cells in head]
    for at in range(min(len(rows) - 1, _TITLE_ROWS)):
        width = max(len(rows[at]), len(rows[at + 1]))
        first, second = (cells + [""] * (width - len(cells)) for cells in rows[at : at + 2])
        if _is_import_row(second):
            return Header(first), list(head[at + 2 :])
        if _is_qualtrics(first, second, rows[at + 2 :]):
            return Header(first, second), [
                row for row in head[at + 2 :] if not _is_import_row(row[1])
            ]
        if _is_surveymonkey(first, second):
            return _surveymonkey_header(first, second), list(head[at + 2 :])
    at = _plain_header_at(rows[:_USUAL_ROWS], file)
    return Header(rows[at]), list(head[at + 1 :])


def repeated_rows(head: Sequence[Row], body: Sequence[Row], header: Header) -> list[list[str]]:
    """Give the header's own rows, which come again where exports were joined end to end."""
    above = [cells for number, cells in head if not body or number < body[0][0]]
    if not header.second_names:
        return [header.names]
    return above[-3:]


def _plain_header_at(rows: Sequence[list[str]], file: File) -> int:
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = sorted(filled)[len(filled) // 2]
    top = range(min(len(rows), _TITLE_ROWS))
    # A title is narrower than the table. A header may leave a column of row numbers unnamed.
    least = max(min(usual, 2), usual - 1)
    full = next((at for at in top if filled[at] >= usual), 0)
    for at in top:
        # Below a row of questions, a cell such as "Feedback" is somebody's answer.
        if at > full and usual > 1 and sum(cell.endswith("?") for cell in rows[full]) > 1:
            break
        if filled[at] >= least and names_text(rows[at], file):
            return at
    return full


def _is_import_row(cells: list[str]) -> bool:
    """Say whether it is the third header row of a Qualtrics CSV file."""
    return bool(_IMPORT_ID.match(next(filter(None, cells), "")))


def _is_qualtrics(first: list[str], second: list[str], below: Sequence[list[str]]) -> bool:
    """Say whether the first row holds the questions' codes, and the second their wordings."""
    if below and _is_import_row(below[0]):
        return True
    if first == second:
        return False
    for name, wording in zip(first, second, strict=True):
        if len(wording) < 30 and key(wording) in _QUALTRICS_FIELDS and wording:
            is_old_export = re.fullmatch(r"V\d+", name)
            if is_old_export or key(name) == key(wording):
                return True
    # The user may have deleted every column but the questions.
    coded = [at for at, name in enumerate(first) if _QUESTION_CODE.fullmatch(name)]
    asking = 0
    for at in coded:
        answers = [cells[at] for cells in below if at < len(cells) and cells[at]]
        if not re.search(r"[^\W\d]", second[at]) or second[at] in answers:
            return False
        heads_numbers = len(second[at].split()) > 2 and answers and all(map(str.isdigit, answers))
        if "?" in second[at] or heads_numbers:
            asking += 1
    return asking > 0 and asking >= len(coded) / 2


def _is_surveymonkey(first: list[str], second: list[str]) -> bool:
    """Say whether the first row holds questions, and the second the parts of their answers."""
    for name, part in zip(first, second, strict=True):
        if name and len(part) < 30 and key(part) == _OPEN_ENDED:
            return True
    # The id has no second name, unless its two header cells were merged.
    has_bare_id = key(first[0]) == "respondentid" and second[0] in ("", first[0])
    has_parts = any(
        key(part) == "response" or (part and not name)
        for name, part in zip(first, second, strict=True)
    )
    return has_bare_id and has_parts


def _surveymonkey_header(first: list[str], second: list[str]) -> Header:
    """A question stands only above the first of its columns, and is carried over the rest."""
    names, parts, question = [], [], ""
    for name, part in zip(first, second, strict=True):
        question = name or question
        if key(part) in _SINGLE_ANSWERS or part == name:
            names.append(question if part else name)
            parts.append("")
        else:
            names.append(f"{question} - {part}")
            parts.append(part)
    return Header(names, parts)
