"""Columns and their names: finding the one that the user means, and saying when there is none."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from engine.corpus.records import NO_AUTHOR, File, crossed
from engine.errors import UserError, did_you_mean

Row = tuple[int, list[str]]  # Its number as the user's program shows it, and its cells.

TEXT_NAME = re.compile(
    r"(?:(?:full|customer|user|review|comment|response|speech|message)?(?:text|body|content)"
    r"|(?:customer|user)?(?:review|comment|feedback|response|answer|speech|opinion|sentence)"
    r"|message|transcript|verbatim)s?"
)
LISTED = 30  # The most names that a message lists.
_LONGEST_NAME = 1_000
_PANDAS_BLANKS = ("<NA>", "NaT")


class NoColumnError(UserError):
    """A table lacks a column, or it is not plain which is meant."""


class Header(NamedTuple):
    names: list[str]
    # A survey export has a second name for each column, such as the wording of question "Q2".
    second_names: Sequence[str] = ()

    def find(self, wanted: str, where: str) -> int | None:
        """The place of the column that the user means, if there is one."""
        found = [at for at, name in enumerate(self.names) if name == wanted]
        for names in (self.names, self.second_names):
            found = found or [at for at, name in enumerate(names) if key(name) == key(wanted)]
        if len(found) > 1:
            raise UserError(
                f'{where} has {len(found)} columns called "{wanted}". Rename all but one.'
            )
        return found[0] if found else None


def key(name: str) -> str:
    """What is left of a column's name when case, spacing and punctuation are ignored."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFC", name).casefold()) or name.strip()


def names_text(cells: Iterable[str], file: File) -> bool:
    """Whether a row holds the name of a column that was asked for, or a usual one for text."""
    wanted = set(map(key, (*file.selection.text_columns, *file.selection.group_columns)))
    keys = (key(cell) for cell in cells if len(cell) < _LONGEST_NAME)
    return any(found in wanted or TEXT_NAME.fullmatch(found) for found in keys)


def document_label(file: File, tags: Mapping[str, str]) -> str:
    """The group of a document that is no row of a table.

    `tags` holds the columns that its format adds to `file` and `folder`, such as a speech's
    `affiliation`. A column that this document lacks is there with an empty value.
    """
    wanted = file.selection.group_columns
    return crossed([_tag(name, file, tags, "--group-column") for name in wanted])


def document_author(file: File, tags: Mapping[str, str], unasked: str = "") -> str:
    """The author of such a document. `unasked` is the answer if the user named no column."""
    wanted = file.selection.author_column
    if not wanted:
        return unasked
    if key(wanted) == NO_AUTHOR:
        return ""
    return _tag(wanted, file, tags, "--author-column")


def _tag(wanted: str, file: File, tags: Mapping[str, str], option: str) -> str:
    known = {**file.implied(), **tags}
    if key(wanted) not in known:
        raise missing(wanted, list(known), str(file.path), option)
    return known[key(wanted)]


def missing(wanted: str, names: list[str], where: str, option: str) -> NoColumnError:
    nearest = did_you_mean(wanted, map(str.lower, names))
    return NoColumnError(
        f'{where} has no column "{wanted}".{nearest} Its columns are {listing(names)}. '
        f"Name one with {option}."
    )


def listing(names: Iterable[str]) -> str:
    """Names in quotation marks, for a message."""
    shown = [f'"{name[:100]}"' for name in dict.fromkeys(names) if name]
    if len(shown) > LISTED:
        return f"{', '.join(shown[:LISTED])} and {len(shown) - LISTED:,} more"
    return ", ".join(shown)


def as_cell(value: object) -> str:
    """A value of a workbook, of JSON or of a DataFrame, as it would stand in a CSV file."""
    if isinstance(value, str):
        return value.strip()
    if value is None or isinstance(value, dict):  # An object inside a list is no one's words.
        return ""
    if isinstance(value, list | tuple):
        return "\n".join(map(as_cell, value)).strip()
    if isinstance(value, float):
        return "" if value != value else f"{value:.15g}"
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    cell = str(value)
    return "" if cell in _PANDAS_BLANKS else cell
