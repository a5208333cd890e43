"""How long work reports on itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from engine.core.errors import Remedy, with_remedy

# A front end tells one kind of work from another by this, and never by the wording of the task.
Stage = Literal["downloading", "loading", "answering", "working"]
Unit = Literal[
    "bytes",
    "tokens",
    "responses",
    "words",
    "lines",
    "sentences",
    "passages",
    "statements",
    "themes",
]


@dataclass(frozen=True)
class Progress:
    """How far a task has come."""

    task: str
    done: int = 0
    total: int | None = None
    unit: Unit | None = None
    detail: str = ""
    loss: float | None = None
    stage: Stage = "working"


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, though the work goes on."""

    text: str
    remedy: Remedy | None = None

    def __str__(self) -> str:
        return with_remedy(self.text, self.remedy)


Notify = Callable[[Progress | Notice], None]


def ignore(_: Progress | Notice) -> None:
    """Show nothing. It stands in where no one is watching the work."""
