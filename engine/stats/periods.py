"""Sorting dates into a few periods, over which themes and views are shown and tested."""

from collections.abc import Callable, Collection
from datetime import date, timedelta
from functools import partial

MOST_PERIODS = 13


def _day(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def _span(years: int, day: date) -> str:
    first = day.year - day.year % years
    return f"{first}–{first + years - 1}"


_SCALES: list[Callable[[date], str]] = [  # Each names the period that a day lies in.
    _day,
    lambda day: f"the week of {_day(day - timedelta(day.weekday()))}",
    lambda day: f"{day:%b %Y}",
    lambda day: f"Q{(day.month + 2) // 3} {day.year}",
    lambda day: str(day.year),
    *(partial(_span, years) for years in (5, 10, 25, 100, 1_000)),
]
_YEARS = 4  # Its place in that list.


def periods_of(dates: Collection[str]) -> tuple[list[str], dict[str, int]]:
    """Give the names of the periods in order, and the number of each date's period.

    They are the shortest of which there are few enough. With one date, there are none.
    """
    days = sorted(map(date.fromisoformat, set(dates) - {""}))
    if len(days) < 2:
        return [], {}
    counts = [len(set(map(scale, days))) for scale in _SCALES]
    chosen = next(at for at, count in enumerate(counts) if count <= MOST_PERIODS)
    # Dates that are a year apart are named by their years, though their days would do.
    chosen = max(at for at in range(max(chosen, _YEARS) + 1) if counts[at] == counts[chosen])
    labels = list(map(_SCALES[chosen], days))
    names = list(dict.fromkeys(labels))
    return names, {day.isoformat(): names.index(n) for day, n in zip(days, labels, strict=True)}
