"""Tables of objects: JSON Lines, JSON arrays, and rows in memory.

A nested value's column is "outer.inner".
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice
from typing import Any, TextIO

from engine.core.errors import UserError
from engine.core.progress import Notice
from engine.core.text_files import MAX_BYTES, UnreadableError, check_size, too_large
from engine.corpus.formats import columns, tables
from engine.corpus.selection import File, Record

MAX_JSON_BYTES = 250_000_000  # Unlike JSON Lines, an array is held in memory whole.
_HEAD_OBJECTS, _HEAD_SIZE = 5_000, 2**25  # A key must occur within these to be a column.
_DEEPEST_ARRAY = 3
_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)
_key = lru_cache(10_000)(columns.key)

Entry = tuple[int, dict[str, str]]  # An object's number, and its cells by column.


def records(text: TextIO, file: File) -> Iterator[Record]:
    """Read JSON or JSON Lines, whichever the file holds: their suffixes are often mixed up."""
    is_lines = file.data is not None or _is_json_lines(text)
    text.seek(0)
    if is_lines:
        yield from _records(_lines(text, file), file, "line" if file.data is None else "row")
        return
    items = _items(text, file)
    if items and all(isinstance(item, list) for item in items):
        cells = (list(map(columns.as_cell, item)) for item in items)
        if rows := [row for row in enumerate(cells, 1) if any(row[1])]:
            layout, body = tables.find_layout(rows[: tables.HEAD_ROWS], file)
            layout.announce(file)
            yield from layout.records(chain(body, rows[tables.HEAD_ROWS :]), file.name)
    else:
        yield from item_records(items, file, "item")


def item_records(items: Iterable[Any], file: File, unit: str = "row") -> Iterator[Record]:
    """Read objects that are already parsed, and number them from 1."""

    def entries() -> Iterator[Entry]:
        for number, item in enumerate(items, 1):
            try:
                yield number, _cells({} if item is None else item)
            except (AttributeError, RecursionError) as error:
                raise UnreadableError(
                    f"In {file.path}, item {number:,} is not a text or an object such as "
                    '{"text": "…"}. Correct it.'
                ) from error

    return _records(entries(), file, unit)


def as_json_lines(table: Any) -> bytes:
    """Put a DataFrame, or a list of dicts, into the form that `Selection.tables` holds."""
    if hasattr(table, "to_dicts"):  # Polars.
        table = table.to_dicts()
    elif hasattr(table, "to_pylist"):  # Arrow.
        table = table.to_pylist()
    elif hasattr(table, "itertuples"):  # pandas.
        if not table.columns.is_unique:
            raise UserError("Two columns of the DataFrame have the same name. Rename one.")
        if any(name and name not in table.columns for name in table.index.names):
            table = table.reset_index(allow_duplicates=True)
        table = table.to_dict("records")
    remedy = "Give paths, a DataFrame, or a list of dicts such as [{'text': '…'}]."
    if isinstance(table, Mapping) or not isinstance(table, Iterable):
        raise UserError(f"Texts cannot be read from a {type(table).__name__}. {remedy}")
    lines = bytearray()
    for number, row in enumerate(table, 1):
        if not isinstance(row, Mapping):
            raise UserError(f"Row {number:,} is a {type(row).__name__}, not a dict. {remedy}")
        lines += json.dumps(_cells(row), ensure_ascii=False).encode(errors="replace") + b"\n"
        if len(lines) > MAX_BYTES:
            raise too_large()
    return bytes(lines)


def _records(entries: Iterator[Entry], file: File, unit: str) -> Iterator[Record]:
    """Read objects as the rows of a table. `unit` is what a citation calls one of them."""
    head, size = [], 0
    for entry in islice(entries, _HEAD_OBJECTS):
        head.append(entry)
        if (size := size + sum(map(len, entry[1].values()))) > _HEAD_SIZE:
            break
    if not head:
        return
    names: dict[str, str] = {}
    for _, values in head:
        for name in values:
            names.setdefault(_key(name), name)

    def rows(some: Iterable[Entry]) -> Iterator[columns.Row]:
        for number, values in some:
            by_key = {_key(name): value for name, value in values.items()}
            yield number, [by_key.get(key, "") for key in names]

    layout = tables.lay_out(columns.Header(list(names.values())), list(rows(head)), file)
    layout.announce(file)
    yield from layout.records(rows(chain(head, entries)), file.name, f"{unit} {{}}".format)


def _is_json_lines(text: TextIO) -> bool:
    """Say whether the first line is a whole object or text, and another line follows it."""
    lines = (line for line in iter(lambda: text.readline(_HEAD_SIZE), "") if line.strip())
    first = next(lines, "").lstrip("\ufeff \t")
    if not first.startswith(("{", '"')) or not first.endswith("\n") or not next(lines, ""):
        return False
    try:
        _DECODER.decode(first)
    except (ValueError, RecursionError):
        return False
    return True


def _lines(text: TextIO, file: File) -> Iterator[Entry]:
    for number, line in enumerate(text, 1):
        if line.isspace():
            continue
        try:
            cells = _cells(_DECODER.decode(line.lstrip("\ufeff")))
        except (ValueError, AttributeError, RecursionError) as error:
            raise UserError(
                f"In {file.path}, line {number:,} is not a JSON object. Write one a line, such "
                'as {"text": "…"}.'
            ) from error
        yield number, cells


def _items(text: TextIO, file: File) -> list[Any]:
    """Give the rows of a JSON file. It may hold several values, one after another."""
    content = text.read(MAX_JSON_BYTES + 1)
    check_size(file.path, len(content), MAX_JSON_BYTES, "Save it as JSON Lines.")
    values, end = [], 0
    try:
        while (space := _SPACE.match(content, end)) and space.end() < len(content):
            value, end = _DECODER.raw_decode(content, space.end())
            values.append(value)
        if len(values) == 1 and isinstance(values[0], dict):
            return _unwrapped(values[0], file)
    except json.JSONDecodeError as error:
        raise UnreadableError(
            f"{file.path} is not valid JSON at line {error.lineno:,}, column {error.colno:,}: "
            f"{error.msg}. Correct that place."
        ) from error
    except (ValueError, RecursionError) as error:
        raise UnreadableError(
            f"{file.path} is nested too deeply, or has a number too long to read. Check it."
        ) from error
    if all(isinstance(value, list) for value in values):
        return list(chain.from_iterable(values))
    return values


def _unwrapped(outer: dict[str, Any], file: File) -> list[Any]:
    """Give the rows that one object holds: in an array under a key, by column, or else itself."""
    arrays = dict(_arrays(outer))
    of_objects = {name: items for name, items in arrays.items() if isinstance(items[0], dict)}
    with_text = {
        name: items
        for name, items in of_objects.items()
        if columns.names_text(_cells(items[0]), file)
    }
    text_names = [name for name, value in outer.items() if isinstance(value, str)]
    if not with_text and columns.names_text(text_names, file):
        return [outer]
    if not of_objects and (rows := _by_column(outer)):
        return rows
    found = with_text or of_objects or arrays
    if len(found) > 1:
        raise UnreadableError(
            f"{file.path} has arrays under {columns.listing(found)}. Save the one with the texts "
            "in a file of its own."
        )
    if not found:
        return [outer]
    [(name, items)] = found.items()
    if others := [other for other in of_objects if other != name]:
        file.notes.append(
            Notice(f'The rows are under "{name}". Not read: {columns.listing(others)}.')
        )
    return items


def _arrays(outer: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for name, value in outer.items():
        if isinstance(value, list) and value:
            yield prefix + name, value
        elif isinstance(value, dict) and prefix.count(".") < _DEEPEST_ARRAY:
            yield from _arrays(value, f"{prefix}{name}.")


def _by_column(outer: dict[str, Any]) -> list[dict[str, Any]]:
    """Give the rows of a table that was saved a column at a time, as pandas and R do."""
    cells = []
    for value in outer.values():
        if isinstance(value, dict) and all(map(str.isdigit, value)):
            value = list(value.values())
        if not isinstance(value, list):
            return []
        cells.append(value)
    if len(cells) < 2 and all(isinstance(value, list) for value in outer.values()):
        return []  # It is one array under a key, whatever that key is called.
    if len(set(map(len, cells))) != 1:
        return []
    return [dict(zip(outer, row, strict=True)) for row in zip(*cells, strict=True)]


def _cells(item: Any) -> dict[str, str]:
    return dict(_flat({"text": item} if isinstance(item, str) else item))


def _flat(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif name != "text_entities" or "text" not in values:  # Telegram gives each text twice.
            yield f"{prefix}{name}", columns.as_cell(value)
