"""Text from users and models, made safe to show."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

_PICTURES = {code: 0x2400 + code for code in range(32)} | {0x7F: 0x2421}
# C1 controls, direction overrides that would flip a whole screen line, and undecodable bytes.
_HIDDEN = re.compile("[\x80-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BREAKS = re.compile(r"[\t\n\r\u2028\u2029]+")


def printable(text: str) -> str:
    """One line in which control characters are shown, and never obeyed."""
    return _HIDDEN.sub("\N{REPLACEMENT CHARACTER}", _BREAKS.sub(" ", text).translate(_PICTURES))


def composed(text: str) -> str:
    """With each accent joined to its letter, as most keyboards type it and models have read it."""
    return unicodedata.normalize("NFC", text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def percent(share: float) -> str:
    """Round a share, but never to a 0% or 100% that is untrue."""
    if 0 < share <= 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def bar(share: float, width: int) -> str:
    """To the nearest half cell."""
    whole, half = divmod(round(2 * width * share), 2)
    return ("━" * whole + "╸" * half).ljust(width)


def marked(text: str, places: Iterable[tuple[int, int]]) -> Iterator[tuple[str, bool]]:
    """Its parts in order, and whether each is at one of these places, which may overlap."""
    at = 0
    for start, end in places:
        yield from ((text[at:start], False), (text[max(at, start) : end], True))
        at = max(at, end)
    yield text[at:], False


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def pathless(model: str) -> str:
    """A model that is a folder is not to be known by where this user keeps it."""
    kind, colon, name = model.partition(":") if model.startswith("base:") else ("", "", model)
    return kind + colon + (PurePath(name).name if PurePath(name).is_absolute() else name)
