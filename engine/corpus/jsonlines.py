"""JSON Lines: an object a line. A nested value's column is "outer.inner"."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any, TextIO

from engine.corpus import columns
from engine.corpus.records import File, Record
from engine.errors import UserError

_HEAD_LINES = 5_000  # A key must occur in these to be a column.
_key = lru_cache(10_000)(columns.key)


def records(text: TextIO, file: File) -> Iterator[Record]:
    objects = _objects(text, file)
    head, size = [], 0
    for entry in islice(objects, _HEAD_LINES):
        head.append(entry)
        if (size := size + sum(map(len, entry[1].values()))) > 2**25:
            break
    if not head:
        return
    names = {_key(name): name for _, values in reversed(head) for name in values}

    def rows(entries: Iterable[tuple[int, dict[str, str]]]) -> Iterator[columns.Row]:
        for number, values in entries:
            by_key = {_key(name): value for name, value in values.items()}
            yield number, [by_key.get(key, "") for key in names]

    layout = columns.lay_out(list(names.values()), list(rows(head)), file)
    columns.announce(layout, file)
    yield from layout.records(rows(chain(head, objects)), file.name)


def _objects(text: TextIO, file: File) -> Iterator[tuple[int, dict[str, str]]]:
    for number, line in enumerate(text, 1):
        if line.isspace():
            continue
        try:
            value = json.loads(line.lstrip("\ufeff"), strict=False)
            values = dict(_flat({"text": value} if isinstance(value, str) else value))
        except (ValueError, AttributeError, RecursionError) as error:
            raise UserError(
                f"In {file.path}, line {number:,} is not a JSON object. Write one a line, such "
                'as {"text": "…"}.'
            ) from error
        yield number, values


def _flat(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, columns.as_cell(value)
