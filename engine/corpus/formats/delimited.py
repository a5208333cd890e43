"""CSV and TSV, with any usual separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, TextIO

from engine.corpus import columns, tables
from engine.corpus.columns import Row
from engine.corpus.files import MAX_BYTES
from engine.corpus.formats.broken_rows import RowCheck
from engine.corpus.records import File, Record
from engine.errors import UserError

_SEPARATORS = "\t;,|"
_NO_SEPARATOR = "\x1f"
_EXCEL_HINT = re.compile(r'"?sep=.?"?\s*', re.I)
_HEAD_CHARACTERS = 2**20
_DIALECT_ROWS = 200
_USUAL_SHARE = 0.8


def is_table(text: TextIO, file: File) -> bool:
    """Whether a .txt file is one, as Excel's "Unicode Text" is."""
    lines = text.read(5_000).split("\n")[:10]
    text.seek(0)
    marks = _SEPARATORS if file.selection.text_columns or file.selection.group_columns else "\t"
    rows = (line.split(mark) for line in lines for mark in marks if mark in line)
    return any(columns.names_text(cells, file) and max(map(len, cells)) < 80 for cells in rows)


def records(text: TextIO, file: File) -> Iterator[Record]:
    csv.field_size_limit(MAX_BYTES)
    first = text.readlines(_HEAD_CHARACTERS)
    first += islice(text, max(0, _DIALECT_ROWS - len(first)))
    if first and _EXCEL_HINT.fullmatch(first[0]):
        first[0] = "\n"
    dialect = _dialect(first, file)
    rows = _rows(chain(first, text), dialect, file)
    if not (head := list(islice(rows, tables.HEAD_ROWS))):
        return
    layout, body = tables.find_layout(head, file)
    layout.announce(file)
    check = RowCheck(layout, body, dialect["delimiter"], file)
    yield from layout.records(check.passed(chain(body, rows)), file.name)


def _dialect(lines: list[str], file: File) -> dict[str, Any]:
    """The separator that sets a known column's name apart or, failing that, gives even rows."""
    merits = {_NO_SEPARATOR: (False, _USUAL_SHARE, 1)}
    for mark in _SEPARATORS:
        parsed = csv.reader(lines, delimiter=mark, skipinitialspace=True)
        head = list(islice(filter(any, parsed), _DIALECT_ROWS))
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


def _is_raw(lines: list[str]) -> bool:
    """Whether quotation marks stand as no writer of quoted cells would leave them."""
    with suppress(csv.Error):
        # The last line closes a cell that the end of the head cuts short.
        is_cut = "".join(lines).count('"') % 2 and sum(map(len, lines)) >= _HEAD_CHARACTERS
        closing = ['"'] if is_cut else []
        rows = list(csv.reader([*lines, *closing], delimiter="\t", strict=True))
        # Marks that open in one row and close in another swallow the rows between.
        tabs = Counter(line.count("\t") for line in lines if line.strip())
        return len(tabs) == 1 and any("\n" in cell and "\t" in cell for row in rows for cell in row)
    return True


def _rows(lines: Iterable[str], dialect: dict[str, Any], file: File) -> Iterator[Row]:
    reader, start = csv.reader(lines, **dialect), 1
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"In {file.path}, the row at line {start:,} has a stray or unclosed quotation mark. "
            'Put the whole cell in quotation marks, and write "" for each one inside it.'
        ) from error
