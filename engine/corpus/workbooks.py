"""Excel and OpenDocument workbooks."""

import io
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from engine.corpus import columns
from engine.corpus.columns import HEAD_ROWS, Layout, NoColumnError, Row
from engine.corpus.files import suffix
from engine.corpus.records import File, Record
from engine.errors import UserError
from engine.text import listed

MAX_BYTES = 500_000_000  # Unpacked. Unlike other formats, a sheet is held in memory whole.
MAX_CELLS = 30_000_000


def records(stream: IO[bytes], file: File) -> Iterator[Record]:
    """Of every sheet that holds the same table."""
    try:
        tables = _tables(_open(stream, file), file)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{file.path} is damaged, is locked with a password, has a cell very far from the "
            "rest, or is not a workbook. Copy the table into a new .xlsx or .csv."
        ) from error
    for name, (layout, rows) in tables.items():
        columns.announce(layout, file)
        yield from layout.records(rows, f"{file.name}#{name}")
    file.columns += ["sheet"] * (len(tables) > 1)


def _open(stream: IO[bytes], file: File) -> CalamineWorkbook:
    packed = io.BytesIO(stream.read())
    if sum(member.file_size for member in zipfile.ZipFile(packed).infolist()) > MAX_BYTES:
        raise UserError(f"{file.path} unpacks to over {MAX_BYTES // 10**6} MB. Save it as CSV.")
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
            at = columns.header_at(head, file)
            try:
                layout = columns.lay_out(head[at][1], head[at + 1 :], file, name)
                tables[name] = (layout, chain(head[at + 1 :], rows))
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
            f"{file.path} has different tables of texts in {_quoted(list(tables))}. Name one "
            "with --sheet."
        )
    if len(book.sheet_names) > 1 and tables:
        file.notes.append(
            f"Of the sheets {_quoted(book.sheet_names)}, read: {_quoted(list(tables))}."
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
            cells = [columns.as_cell(merged.get((at, n), own)) for n, own in enumerate(values)]
            if any(cells):
                yield at + 1, cells


def _quoted(names: list[str]) -> str:
    return listed([f'"{name}"' for name in names])
