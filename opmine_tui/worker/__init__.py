"""The UI's child processes, and the messages that pass between them and the UI.

The UI does slow work in a child, so that no key waits for it and a crash takes only the child. One
child runs the models, one works on a user's files, and one reads stored sessions. They are all the
same program. The UI sends it a `Job`, and it replies with any number of the engine's events,
`Progress` and `Notice` records, and then with one `Finished`. Messages are pickled over pipes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from engine.core.errors import UserError
from engine.core.events import Event
from engine.core.progress import Notice, Progress
from engine.requests import Request

T = TypeVar("T")


class Query(Generic[T]):
    """A query is a call of a function, usually one of `queries`, that a child makes for the UI."""

    def __init__(self, function: Callable[..., T], *arguments: object) -> None:
        self.function, self.arguments = function, arguments


@dataclass(frozen=True)
class Job:
    """A job is one piece of work for a child, which does them one at a time."""

    number: int
    work: Request[Any] | Query[Any]


@dataclass(frozen=True)
class Cancel:
    """This asks the child to stop a job. A cancel that arrives late cannot stop the next one."""

    number: int


@dataclass(frozen=True)
class Finished:
    """A job is over, with a value or an error, and the child can take the next."""

    value: Any = None
    error: UserError | None = None
    was_cancelled: bool = False  # Whether it was stopped before it had a value.
    place: str = ""  # The device and the precision of the child's models, if any are loaded.


@dataclass(frozen=True)
class Died:
    """The child is gone. The UI's own end of the pipe makes this message."""

    reason: str


Update = Event | Progress | Notice
Reply = Update | Finished | Died
