"""How long work reports on itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Progress:
    task: str
    done: int = 0
    total: int | None = None
    unit: Literal["bytes", "tokens", "responses", "words", "lines"] | None = None
    detail: str = ""
    loss: float | None = None


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, though the work goes on."""

    text: str


Report = Callable[[Progress | Notice], None]


def ignore(_: Progress | Notice) -> None:
    """The report of a caller that shows nothing."""
