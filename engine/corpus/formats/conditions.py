"""Filters, which choose a table's rows by any column, and bands, which group them by a number."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from engine.core.errors import Option, Remedy, UserError, did_you_mean
from engine.core.progress import Notice, Notify
from engine.corpus.formats.guesses import Column
from engine.corpus.formats.values import DateReader, NumberReader
from engine.corpus.selection import BLANK, File, group_key

FILTERED = "row that a filter leaves out"

Filter = Callable[[list[str], str], bool]  # It is given a row's cells, and its place for a message.
Locate = Callable[[str, str], Column]  # It finds a column by its name, for an option.

_FILTER = re.compile(r"\s*(.+?)\s*(!=|>=|<=|==?|>|<)\s*(.*?)\s*", re.S)
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_KEPT_VALUES, _LISTED_VALUES, _LONGEST_VALUE = 1_000, 12, 60  # For the message on a misspelling.
_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d)?")
_N = r"-?\d+(?:\.\d+)?"
_BAND = re.compile(rf"(?P<low>{_N})(?:(?:-|–|to)(?P<high>{_N})|(?P<open>\+))?|<(?P<under>{_N})")


def filters_of(file: File, locate: Locate) -> list[Filter]:
    """A row must pass every filter, except that several values of one column are alternatives."""
    wanted: dict[int, set[str]] = {}
    selection, watchers, filters = file.selection, list[Filter](), list[Filter]()
    for text in selection.filters:
        if not (parts := _FILTER.fullmatch(text)):
            remedy = Remedy(
                "Write it as {} or {}.", Option("where", "site=North"), Option("where", "age>=18")
            )
            raise UserError(f'"{text}" is not a filter.', remedy)
        column, sign, value = locate(parts[1], "where"), parts[2], parts[3]
        if sign not in _COMPARISONS:
            watchers.append(_watcher(column.at, value, file.values.setdefault(text, {})))
        if sign in _COMPARISONS:
            is_dated = selection.date_column and column is locate(selection.date_column, "where")
            filters.append(_comparison(column, sign, value, bool(is_dated), selection.date_order))
        elif sign == "!=":
            filters.append(_among(column.at, {group_key(value)}, is_wanted=False))
        else:
            wanted.setdefault(column.at, set()).add(group_key(value))
    choices = (_among(at, keys, is_wanted=True) for at, keys in wanted.items())
    return [*watchers, *choices, *filters]


def _watcher(at: int, value: str, seen: dict[str, str]) -> Filter:
    """It passes every row, and notes a column's first values, and whether `value` is among them."""
    wanted = group_key(value)

    def passes(cells: list[str], _: str) -> bool:
        if (key := group_key(cells[at])) == wanted or len(seen) < _KEPT_VALUES:
            seen.setdefault(key, " ".join(cells[at].split())[:_LONGEST_VALUE] or BLANK)
        return True

    return passes


def check_values(files: Sequence[File], notify: Notify) -> None:
    """Refuse a filter that asks for a value which no row has. To leave one out is only odd."""
    for text in dict.fromkeys(text for file in files for text in file.values):
        seen = {key: said for file in files for key, said in file.values.get(text, {}).items()}
        parts = _FILTER.fullmatch(text)
        assert parts
        column, sign, value = parts.groups()
        if not seen or group_key(value) in seen:
            continue
        cause = f'No row has "{value}" in the column "{column}".'
        if value.startswith(("<", ">")) and sign == "=":
            meant = Option("where", f"{column}{value[0]}={value[1:]}")
            raise UserError(cause, Remedy("To compare, write {}.", meant))
        values = list(seen.values())
        cause += did_you_mean(value, map(str.lower, values))
        if sign == "!=":
            notify(Notice(cause))
        else:
            which = "include" if len(values) > _LISTED_VALUES else "are"
            raise UserError(f"{cause} Its values {which} {', '.join(values[:_LISTED_VALUES])}.")


def _among(at: int, keys: set[str], is_wanted: bool) -> Filter:
    return lambda cells, _: (group_key(cells[at]) in keys) == is_wanted


def _comparison(column: Column, sign: str, value: str, is_dated: bool, order: str | None) -> Filter:
    read: Callable[[str, str], Any]
    if _DATE.fullmatch(value) or (is_dated and re.fullmatch(r"\d{4}", value)):
        dates, bound = DateReader(column.name, column.cells, order), value

        def read(cell: str, place: str) -> str | None:
            return dates(cell, place)[: len(value)] or None  # So "<=2024-06" has all of June.

    elif re.fullmatch(_N, value) and not is_dated:
        read, bound = NumberReader(column.name, column.cells), float(value)  # type: ignore[assignment]
    else:
        raise UserError(
            f'"{column.name}" cannot be compared with "{value}". Give a plain number, or a date '
            "such as 2024-03-31."
        )

    def passes(cells: list[str], place: str) -> bool:
        found = read(cells[column.at], place)
        return found is not None and bool(_COMPARISONS[sign](found, bound))

    return passes


class _Band(NamedTuple):
    """A band runs from one number to another, and holds both."""

    low: float
    high: float
    label: str


class Bands:
    """This gives a row the label of the band that its number lies in, or none."""

    def __init__(self, column: Column, listing: str) -> None:
        self.at, self._read = column.at, NumberReader(column.name, column.cells)
        self._bands = sorted(map(_band, re.split("[,;]", listing.strip(" ,;"))))
        for lower, upper in pairwise(self._bands):
            if lower.high > upper.low or lower.low == upper.low:
                raise UserError(f"The bands {lower.label} and {upper.label} overlap. Part them.")

    def __call__(self, cells: Sequence[str], place: str) -> str:
        """A number at which two bands meet is in the upper one."""
        if (number := self._read(cells[self.at], place)) is None:
            return ""
        return next((b.label for b in reversed(self._bands) if b.low <= number <= b.high), "")


def _band(text: str) -> _Band:
    label = "".join(text.split())
    if found := _BAND.fullmatch(label):
        if found["under"]:
            return _Band(-math.inf, math.nextafter(float(found["under"]), -math.inf), label)
        high = math.inf if found["open"] else float(found["high"] or found["low"])
        if float(found["low"]) <= high:
            return _Band(float(found["low"]), high, label.replace("to", "-"))
    remedy = Remedy("Write them as in {}.", Option("band", "age=<18,18-34,35-54,55+"))
    raise UserError(f'"{text.strip()}" is not a band of numbers.', remedy)
