"""Dates and numbers in a table's cells, as people write them."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from engine.core.errors import Option, Remedy, UserError
from engine.corpus.cleaning import is_missing_value

DAY_FIRST, MONTH_FIRST = "dmy", "mdy"

_TWO_SMALL_NUMBERS = re.compile(r"(?<![\d/.:-])(\d\d?)[-/. ]+(\d\d?)[-/. ]+(?:\d\d){1,2}(?![\d:])")
_QUARTER = re.compile(r"Q(?P<q>[1-4])\W*(?P<y>\d{4})|(?P<Y>\d{4})\W*Q(?P<Q>[1-4])", re.I)
_MONTH_AND_SHORT_YEAR = re.compile(r"([^\W\d]{3,9})[-']+(\d\d)")  # Excel writes "Mar-24".
_EXCEL_DAY, _UNIX_TIME = (
    re.compile(r"[2-6]\d{4}(?:\.\d+)?"),
    re.compile(r"(\d{10})(?:\d{3}|\.\d+)?"),
)
_EXCEL_EPOCH = date(1899, 12, 30)
_NO_YEAR = datetime(4, 1, 1)
_ORDER_REMEDY = Remedy(
    "Say which with {} or {}.", Option("date_order", DAY_FIRST), Option("date_order", MONTH_FIRST)
)

_NUMBER = re.compile(r"(?:(?<!\w)[-−])?(?:\d{1,3}(?:[ \xa0\u202f']\d{3})+(?!\d)|\d+)(?:[.,]\d+)*")
_DECIMAL_COMMA = re.compile(r"\d,(?:\d\d?|\d{4,})(?!\d)")
_STARS = re.compile(r"[★⭐*]+[☆]*")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905


def is_blank(cell: str) -> bool:
    return not any(map(str.isalnum, cell)) or is_missing_value(cell)


class DateReader:
    """It reads one column's dates. Its cells show whether the day or the month comes first."""

    def __init__(self, column: str, cells: Iterable[str], order: str | None) -> None:
        if order is not None and order.lower() not in (DAY_FIRST, MONTH_FIRST):
            raise UserError(f'There is no order of dates "{order}".', _ORDER_REMEDY)
        self._column, self._order = column, order and order.lower()
        shown = {_order_shown_by(cell) for cell in cells} - {None}
        if not self._order and len(shown) == 1:
            self._order = shown.pop()

    def __call__(self, cell: str, place: str) -> str:
        """Give a date as "2024-03-31", or nothing for a blank cell."""
        if is_blank(cell):
            return ""
        where = f'"{cell[:60]}", in {place} of the column "{self._column}",'
        if shown := _order_shown_by(cell):
            self._order = self._order or shown
            if shown != self._order:
                first = "day" if shown == DAY_FIRST else "month"
                raise UserError(
                    f"{where} has its {first} first, unlike the rest. Write them alike."
                )
        elif not self._order and _parsed(cell, True) != _parsed(cell, False):
            raise UserError(f"{where} could have its day first or its month.", _ORDER_REMEDY)
        if found := _parsed(cell, self._order == DAY_FIRST):
            return found.isoformat()
        raise UserError(f"{where} is not a date with a year. Correct it, or empty the cell.")


def _order_shown_by(cell: str) -> str | None:
    if not (numbers := _TWO_SMALL_NUMBERS.search(cell)):
        return None
    first, second = map(int, numbers.groups())
    if (first > 12) == (second > 12):
        return None
    return DAY_FIRST if first > 12 else MONTH_FIRST


@lru_cache(4_096)
def _parsed(cell: str, is_day_first: bool) -> date | None:
    """A year, a quarter or a month stands for its first day."""
    from dateutil import parser

    if _EXCEL_DAY.fullmatch(cell):
        return _EXCEL_EPOCH + timedelta(float(cell))
    if seconds := _UNIX_TIME.fullmatch(cell):
        return datetime.fromtimestamp(int(seconds[1]), UTC).date()
    if quarter := _QUARTER.fullmatch(cell):
        cell = f"{quarter['y'] or quarter['Y']}-{3 * int(quarter['q'] or quarter['Q']) - 2}"
    elif month := _MONTH_AND_SHORT_YEAR.fullmatch(cell):
        cell = f"1 {month[1]} {month[2]}"
    # Where the year comes first, the month always follows it.
    is_day_first = is_day_first and bool(_TWO_SMALL_NUMBERS.search(cell))
    try:
        found = parser.parse(
            cell.removesuffix(".0"), default=_NO_YEAR, dayfirst=is_day_first, ignoretz=True
        )
    except (ValueError, OverflowError):
        return None
    return found.date() if found.year >= 1000 else None


class NumberReader:
    """It reads one column's numbers, such as "4", "4,5", "4 stars", "4/5", "★★★★" and "$1,200"."""

    def __init__(self, column: str, cells: Iterable[str]) -> None:
        self._column = column
        self._has_decimal_commas = any(map(_DECIMAL_COMMA.search, cells))

    def __call__(self, cell: str, place: str) -> float | None:
        """Give a cell's first number, or None for a blank cell."""
        if _STARS.fullmatch(stars := re.sub(r"[\s\ufe0f]", "", cell)):
            return float(len(stars.rstrip("☆")))
        if found := _NUMBER.search(cell):
            thousands, point = ".," if self._has_decimal_commas else ",."
            digits = re.sub(rf"[\s']|\{thousands}(?=\d{{3}}(?!\d))", "", found[0])
            digits = digits.replace(point, ".").replace(",", ".").replace("−", "-")
            if digits.count(".") <= 1:
                return float(digits)
        elif is_blank(cell):
            return None
        elif (word := cell.split()[0].lower()) in _NUMBER_WORDS:
            return float(_NUMBER_WORDS.index(word))
        raise UserError(
            f'"{cell[:60]}", in {place} of the column "{self._column}", is not a number. Correct '
            "it, or empty the cell."
        )
