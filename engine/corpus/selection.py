"""What every format is read into, and what the user says of how to read it."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from engine.core.errors import Option, Remedy, UserError
from engine.core.progress import Notice

BLANK = "(blank)"  # The label of the rows that have none.
NO_AUTHOR = "none"  # Given as the author column, it says that no column names the authors.
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


@lru_cache(20_000)
def group_key(label: str) -> str:
    """Give one key to labels that differ only in case and spacing, and to 1 and 1.0."""
    key = "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(key)) else key or BLANK


def crossed(labels: Sequence[str]) -> str:
    """Make one label for a combination of labels, such as "North / Staff"."""
    if not any(labels):
        return ""
    return " / ".join(label or BLANK for label in labels)


@dataclass(frozen=True)
class Selection:
    """A selection holds the files that the user named, and how they are to be read."""

    paths: tuple[Path, ...]
    text_columns: tuple[str, ...] = ()  # If none is named, the obvious ones are read.
    group_columns: tuple[str, ...] = ()  # Several are crossed: each combination is a group.
    groups: tuple[str, ...] = ()  # The only ones wanted, if any are named.
    sheet: str | None = None
    author_column: str | None = None  # If none is named, one with a usual name is taken.
    tables: tuple[bytes, ...] = field(default=(), repr=False)  # Held in memory, as JSON Lines.
    date_column: str | None = None
    date_order: str | None = None  # It is "dmy" or "mdy", for dates that do not show their own.
    filters: tuple[str, ...] = ()  # Such as "site=North" and "rating>=4".
    bands: tuple[str, ...] = ()  # Such as "rating=1-2,3,4-5". Their columns are group columns too.

    def __post_init__(self) -> None:
        named = {name.casefold() for name in self.group_columns}
        banded = (name for name in self.bands_by_column if name.casefold() not in named)
        object.__setattr__(self, "group_columns", (*self.group_columns, *banded))

    @property
    def bands_by_column(self) -> dict[str, str]:
        found = {}
        for text in self.bands:
            column, _, listing = text.rpartition("=")
            if not column.strip():
                remedy = Remedy("Write it as {}.", Option("band", "rating=1-2,3,4-5"))
                raise UserError(f'"{text}" names no column to put in bands.', remedy)
            found[column.strip()] = listing
        return found

    @property
    def grouped_by(self) -> str:
        """Name what sorts the documents into groups, or nothing if they form one."""
        return crossed(self.group_columns)


class Record(NamedTuple):
    """A record is a document as its format gives it, before it is cleaned."""

    id: str
    paragraphs: list[str]
    group: str = ""
    cells: tuple[str, ...] = ()  # The cells of its whole row, if it is a table's.
    identified: bool = False  # Whether a cell, such as an id or a date, tells its writer apart.
    author: str = ""  # Who wrote it, where that is known.
    dropped: Mapping[str, int] | None = None  # What its format's reader has left out, by reason.
    place: str = ""  # Where it is in its file, as a citation says it, such as "row 14".
    pages: tuple[str, ...] = ()  # For each paragraph of a PDF file, such as "page 3".
    is_cited_by_place: bool = False  # Whether its place says enough without its file's name.
    date: str = ""  # As in "2024-03-31", if a column of dates was named and its cell is filled.
    aliases: tuple[str, ...] = ()  # What other columns call people. They are masked in the texts.


@dataclass
class File:
    """A file that is being read gathers here what its reader has to say of it."""

    path: Path
    name: str  # Within the folder that was named, so that it gives away no local path.
    selection: Selection
    columns: list[str] = field(default_factory=list)  # Those that it could be grouped by.
    notes: list[Notice] = field(default_factory=list)  # On how it was read.
    twin: str = ""  # What it has in common with the identical files of its series, if any.
    skipped: list[str] = field(default_factory=list)  # Sentences on parts that gave no text.
    data: bytes | None = None  # Its content, if it is a table in memory and not on disk.
    pages: list[str] = field(default_factory=list)  # The text of each, if it is a PDF file.

    # For each filter that names a value, the spellings of its column's values, by their keys.
    values: dict[str, dict[str, str]] = field(default_factory=dict)

    def implied(self, sheet: str | None = None) -> dict[str, str]:
        """Give the columns that every document has, unless a real one has the same name."""
        stem = Path(self.path.name.removesuffix(".gz")).stem
        columns = {"file": stem, "folder": self.path.absolute().parent.name}
        return columns | ({"sheet": sheet} if sheet else {})
