"""Excel workbooks, old and new, and OpenDocument ones."""

import io
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import IO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from engine.core.errors import Option, Remedy, UserError
from engine.core.progress import Notice
from engine.core.text import listed
from engine.core.text_files import UnreadableError, check_size, read_whole, suffix
from engine.corpus.formats import columns
from engine.corpus.formats.columns import NoColumnError, Row
from engine.corpus.formats.tables import HEAD_ROWS, Layout, find_layout
from engine.corpus.selection import File, Record

MAX_BYTES = 500_000_000  # Unpacked. Unlike other formats, a sheet is held in memory whole.
MAX_CELLS = 30_000_000


def records(stream: IO[bytes], file: File) -> Iterator[Record]:
    """Give the records of every sheet that holds the same table."""
    try:
        book = _open(stream, file)
        tables = _tables(book, file)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UnreadableError(
            f"{file.path} is damaged, is locked with a password, has a cell very far from the "
            "rest, or is not a workbook. Copy the table into a new .xlsx or .csv."
        ) from error
    for name, (layout, rows) in tables.items():
        layout.announce(file)
        sheet = f'sheet "{name}", ' if len(book.sheet_names) > 1 else ""
        yield from layout.records(rows, f"{file.name}#{name}", partial(_place, sheet))
    if len(tables) > 1:
        file.columns.append("sheet")


def _place(sheet: str, row: int) -> str:
    return f"{sheet}row {row}"


def _open(stream: IO[bytes], file: File) -> CalamineWorkbook:
    packed = io.BytesIO(read_whole(stream, file.path, MAX_BYTES, "Save it as CSV."))
    if zipfile.is_zipfile(packed):  # An old .xls file is not packed.
        size = sum(member.file_size for member in zipfile.ZipFile(packed).infolist())
        check_size(file.path, size, MAX_BYTES, "Save it as CSV.")
    packed.seek(0)
    return CalamineWorkbook.from_filelike(packed)


def _tables(book: CalamineWorkbook, file: File) -> dict[str, tuple[Layout, Iterator[Row]]]:
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if wanted := file.selection.sheet:
        names = [name for name in book.sheet_names if columns.key(name) == columns.key(wanted)]
        if not names:
            raise UserError(
                f'{file.path} has no sheet "{wanted}". It has {_quoted(book.sheet_names)}.'
            )
    tables: dict[str, tuple[Layout, Iterator[Row]]] = {}
    faults, longest = {}, 0
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=suffix(file.path) != ".ods")
        if sheet.total_height * sheet.total_width > MAX_CELLS:
            raise UserError(
                f'The sheet "{name}" of {file.path} spans over {MAX_CELLS:,} cells. Delete any '
                "stray ones far from the table, or save it as CSV."
            )
        rows = _rows(sheet)
        if head := list(islice(rows, HEAD_ROWS)):
            try:
                layout, body = find_layout(head, file, name)
                tables[name] = (layout, chain(body, rows))
                longest = max(longest, len(head))
            except NoColumnError as fault:
                faults[name] = (len(head), fault)
    by_name = {name: table for name, table in tables.items() if table[0].by_name}
    # A sheet of notes is not to be taken for the data, where the data's columns are unclear.
    if faults and not by_name:
        size, worst = max(faults.values(), key=lambda entry: entry[0])
        if longest <= size:
            raise worst
    tables = by_name or tables
    if len({frozenset(map(columns.key, layout.names)) - {""} for layout, _ in tables.values()}) > 1:
        raise UserError(
            f"{file.path} has different tables of texts in {_quoted(list(tables))}.",
            Remedy("Name one with {}.", Option("sheet")),
        )
    if len(book.sheet_names) > 1 and tables:
        file.notes.append(
            Notice(f"Of the sheets {_quoted(book.sheet_names)}, read: {_quoted(list(tables))}.")
        )
    return tables


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    grid = sheet.to_python(skip_empty_area=False)
    # A label that is merged down a column belongs to each of its rows.
    merged = {
        (row, left): grid[top][left]
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ()
        if top < len(grid) and left < len(grid[top])
        for row in range(top + 1, min(bottom + 1, len(grid)))
    }
    for at, values in enumerate(grid):
        if any(value != "" for value in values):
            cells = [columns.as_cell(merged.get((at, n), value)) for n, value in enumerate(values)]
            if any(cells):
                yield at + 1, cells


def _quoted(names: list[str]) -> str:
    return listed([f'"{name}"' for name in names])
