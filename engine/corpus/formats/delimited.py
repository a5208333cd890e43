"""Reading CSV and TSV files with any usual separator.

A stray separator or quotation mark would merge rows or invent a group, so `RowCheck` compares each
unusual row with the table's first rows, and refuses one that is broken.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, dropwhile, islice
from typing import Any, TextIO

from engine.core.errors import UserError
from engine.core.text_files import MAX_BYTES
from engine.corpus.formats import columns, tables
from engine.corpus.formats.columns import Row
from engine.corpus.formats.tables import Layout
from engine.corpus.selection import File, Record

_DIGITS = re.compile(r"\d+")
_THOUSANDS = re.compile(r"\d{3}\b")
_LONGEST_VALUE = 100
_LONGEST_SLIP = 8  # Columns.
_LABEL_WORDS = 2  # Any column that holds no numbers may hold a label of this length.

_SEPARATORS = "\t;,|"
_NO_SEPARATOR = "\x1f"
_EXCEL_HINT = re.compile(r'"?sep=.?"?\s*', re.I)
_HEAD_CHARACTERS = 2**20
_DIALECT_ROWS = 200
_USUAL_SHARE = 0.8


def is_table(text: TextIO, file: File) -> bool:
    """Say whether a .txt file is a table, as Excel's "Unicode Text" is."""
    lines = text.read(5_000).split("\n")[:10]
    text.seek(0)
    marks = _SEPARATORS if file.selection.text_columns or file.selection.group_columns else "\t"
    rows = (line.split(mark) for line in lines for mark in marks if mark in line)
    return any(columns.names_text(cells, file) and max(map(len, cells)) < 80 for cells in rows)


def records(text: TextIO, file: File) -> Iterator[Record]:
    csv.field_size_limit(MAX_BYTES)
    first = text.readlines(_HEAD_CHARACTERS)
    first += islice(text, max(0, _DIALECT_ROWS - len(first)))
    has_hint = bool(first and _EXCEL_HINT.fullmatch(first[0]))
    if has_hint:
        first[0] = "\n"
    dialect = _dialect(first, file)
    # A cell may hold line breaks, so a row's number in a spreadsheet is not that of its line.
    row_at_line: dict[int, int] = {}

    def place_of(line: int) -> str:
        row = row_at_line.pop(line)
        return f"row {row - 1 if has_hint else row}"  # Excel does not show the line of its hint.

    rows = _rows(chain(first, text), dialect, file, row_at_line)
    if not (head := list(islice(rows, tables.HEAD_ROWS))):
        return
    layout, body = tables.find_layout(head, file)
    layout.announce(file)
    check = RowCheck(layout, body, dialect["delimiter"], file)
    yield from layout.records(check.passed(chain(body, rows)), file.name, place_of)


def _dialect(lines: list[str], file: File) -> dict[str, Any]:
    """Choose the separator that sets a known column's name apart, or else gives even rows."""
    merits = {_NO_SEPARATOR: (False, _USUAL_SHARE, 1)}
    for mark in _SEPARATORS:
        parsed = csv.reader(lines, delimiter=mark, skipinitialspace=True)
        head = list(islice(filter(any, parsed), _DIALECT_ROWS))
        head = list(dropwhile(_is_preamble, head)) or head
        if wide := [cells for cells in head if len(cells) > 1]:
            [(width, count)] = Counter(map(len, wide)).most_common(1)
            named = any(columns.names_text(cells, file) for cells in wide[:10])
            # A lone name above texts that all hold a comma is still the header of one column.
            lone = len(head[0]) == 1 and columns.names_text(head[0], file)
            merits[mark] = (named, 0 if lone and not named else count / len(head), width)
    mark = max(merits, key=merits.__getitem__)
    dialect = {"delimiter": mark, "skipinitialspace": True, "strict": True}
    # In a TSV that no spreadsheet wrote, a quotation mark is only text.
    return dialect | ({"quoting": csv.QUOTE_NONE} if mark == "\t" and _is_raw(lines) else {})


def _is_preamble(cells: list[str]) -> bool:
    """Say whether a line above the header is a comment, such as "# Source: the council"."""
    return len(cells) == 1 and cells[0].startswith(("# ", "```"))


def _is_raw(lines: list[str]) -> bool:
    """Say whether quotation marks stand as no writer of quoted cells would leave them."""
    with suppress(csv.Error):
        # The last line closes a cell that the end of the head cuts short.
        is_cut = "".join(lines).count('"') % 2 and sum(map(len, lines)) >= _HEAD_CHARACTERS
        closing = ['"'] if is_cut else []
        rows = list(csv.reader([*lines, *closing], delimiter="\t", strict=True))
        # Marks that open in one row and close in another swallow the rows between.
        tabs = Counter(line.count("\t") for line in lines if line.strip())
        return len(tabs) == 1 and any("\n" in cell and "\t" in cell for row in rows for cell in row)
    return True


def _rows(
    lines: Iterable[str], dialect: dict[str, Any], file: File, row_at_line: dict[int, int]
) -> Iterator[Row]:
    """Give the rows that are not empty, numbered by their first lines, and fill `row_at_line`."""
    reader, start = csv.reader(lines, **dialect), 1
    try:
        for number, row in enumerate(reader, 1):
            if any(cells := list(map(str.strip, row))):
                row_at_line[start] = number
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"In {file.path}, the row at line {start:,} has a stray or unclosed quotation mark. "
            'Put the whole cell in quotation marks, and write "" for each one inside it.'
        ) from error


class RowCheck:
    """This refuses a row whose cells a stray separator or quotation mark has moved."""

    def __init__(self, layout: Layout, head: Sequence[Row], separator: str, file: File) -> None:
        self._layout, self._separator, self._file = layout, separator, file
        self._width = len(layout.names)
        rows = [cells for _, cells in head]
        lengths = Counter(map(len, rows))
        self._length = max([self._width, *lengths], key=lengths.__getitem__)  # The usual one.
        # A row that has slipped to the right fills a last column that most rows leave empty.
        filled = sum(bool(cells[-1]) for cells in rows if len(cells) == self._length)
        self._ends_empty = filled <= lengths[self._length] / 2
        plain = [cells for cells in rows if not self._is_unusual(cells)]
        self._usual = [
            _Usual([cells[at] for cells in plain if at < len(cells)]) for at in range(self._width)
        ]
        self._texts = [text.at for text in layout.texts]
        groups = [at for at in layout.texts[0].groups if isinstance(at, int)]
        after_texts = [at + 1 for at in self._texts if at + 1 < self._width]
        self._watched = sorted({*groups, *after_texts} - {*self._texts})
        self._head = rows
        self._alike: dict[tuple[int, int], bool] = {}

    def passed(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Give the same rows, up to the first broken one, which raises an error."""
        for row in rows:
            number, cells = row
            if self._is_unusual(cells) or len(cells) > self._width:
                self._check_cells(number, cells)
            if "\n" in "".join(cells):
                self._check_quoting(number, cells)
            yield row

    def _check_quoting(self, number: int, cells: list[str]) -> None:
        if any("\n" in cell and self._swallows_rows(at, cell) for at, cell in enumerate(cells)):
            raise UserError(
                f"In {self._file.path}, a quotation mark that opens at line {number:,} takes in "
                "the rows below it. Close it or delete it. If those lines are really one text, "
                "save the table as .xlsx."
            )

    def _is_unusual(self, cells: list[str]) -> bool:
        return len(cells) != self._length or (self._ends_empty and bool(cells[-1]))

    def _has_slipped(self, at: int, cells: list[str]) -> bool:
        """Say whether a usual value of this column stands to its right, where it is unusual."""
        if not self._usual[at].is_filled:
            return False
        for later in range(at + 1, min(len(cells), self._width, at + 1 + _LONGEST_SLIP)):
            is_astray = self._usual[at].has(cells[later]) and not self._usual[later].has(
                cells[later]
            )
            if is_astray and not self._are_alike(at, later):
                return True
        return False

    def _are_alike(self, at: int, later: int) -> bool:
        """Two columns may rightly hold the same values, as a first and a second choice do."""
        if (at, later) not in self._alike:
            has = self._usual[at].has
            rows = (cells for cells in self._head if later < len(cells))
            self._alike[at, later] = any(has(cells[at]) and has(cells[later]) for cells in rows)
        return self._alike[at, later]

    def _check_cells(self, number: int, cells: list[str]) -> None:
        place = f"In {self._file.path}, line {number:,}"
        remedy = "Put a text that holds the separator or a line break in quotation marks."
        counted = f"{place} has {len(cells)} cells and the header has {self._width}. {remedy}"
        if any(cells[self._width :]):
            raise UserError(counted)
        if cells in self._layout.header_rows:
            return
        is_long = len(cells) > max(self._length, self._width)
        for at in self._watched:
            if at >= len(cells) or not cells[at] or self._usual[at].has(cells[at]):
                continue
            if is_long and at - 1 in self._texts:
                raise UserError(counted)
            if self._has_slipped(at, cells):
                raise UserError(
                    f'{place} has "{cells[at][:40]}" under "{self._layout.names[at]}", and what '
                    f"belongs there stands further right. {remedy}"
                )
        # The second half of a text that a line break cut in two begins where an id should.
        is_short = len(cells) < min(self._length, self._width)
        has_text = any(cells[at] for at in self._texts if 0 < at < len(cells))
        if (
            is_short
            and has_text
            and self._usual[0].is_regular
            and not self._usual[0].allows(cells[0])
        ):
            raise UserError(counted)

    def _swallows_rows(self, at: int, cell: str) -> bool:
        """Say whether the lines of a quoted cell begin and end as the table's rows do."""
        if self._separator not in cell or at >= self._width:
            return False
        lines = [line for line in cell.split("\n") if line.strip()]
        after = self._width - 1 - at
        cells_around: list[tuple[int, str]] = []
        for number, line in enumerate(lines):
            parts = line.split(self._separator)
            before_here = at if number > 0 else 0
            after_here = after if number < len(lines) - 1 else 0
            if len(parts) <= before_here + after_here:
                return False
            if before_here == 1 and parts[0].isdigit() and _THOUSANDS.match(parts[1]):
                return False  # The line begins with a number such as 1,000.
            around = [
                *enumerate(parts[:before_here]),
                *enumerate(parts[len(parts) - after_here :], at + 1),
            ]
            # In prose, a space follows each comma. Between cells, it seldom does.
            if before_here and parts[before_here].startswith(" "):
                return False
            if any(part.startswith(" ") or not self._usual[n].allows(part) for n, part in around):
                return False
            cells_around += around
        is_familiar = any(self._usual[n].has(part) for n, part in cells_around)
        # A line of prose may well end in a comma, but not in any other separator, nor in two.
        is_odd = any(part for _, part in cells_around) or after > 1 or self._separator != ","
        return is_familiar or (len(lines) > 2 and is_odd and bool(cells_around))


class _Usual:
    """This remembers what one column usually holds."""

    def __init__(self, cells: list[str]) -> None:
        self._shapes = Counter(_shape(cell) for cell in cells if cell)
        self._most_words = max([_LABEL_WORDS, *(len(shape.split()) for shape in self._shapes)])
        recurring = sum(count for count in self._shapes.values() if count > 1)
        self.is_filled = self._shapes.total() >= len(cells) / 2
        # Labels, numbers and dates are regular. Names and free text are not.
        self.is_regular = recurring > 0.6 * self._shapes.total()

    def has(self, cell: str) -> bool:
        """Say whether the column has held such a value."""
        return _shape(cell) in self._shapes

    def allows(self, cell: str) -> bool:
        """Say whether the cell would not be out of place, though it may be a new value."""
        if not cell or self.has(cell):
            return True
        return len(cell.split()) <= self._most_words and "0" not in self._shapes


def _shape(cell: str) -> str:
    """Give one shape to cells that differ only in their numbers, as ids and dates do."""
    return _DIGITS.sub("0", cell[:_LONGEST_VALUE].casefold())
