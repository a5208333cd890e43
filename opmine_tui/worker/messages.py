"""What passes between the UI and its engine, pickled over the engine's standard streams."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from engine.core.draws import Completion
from engine.core.events import Event
from engine.core.population import Population
from engine.core.progress import Notice, Progress
from engine.core.settings import Settings
from engine.core.traces import NextTokens, Trace
from engine.core.turn import Analysis, Classes
from engine.corpus.selection import Selection
from engine.questions.question import Asked


@dataclass(frozen=True)
class Start:
    device: str
    precision: str
    populations: list[Population]
    analysis: Analysis


@dataclass(frozen=True)
class Ask:
    questions: list[Asked]
    populations: list[Population]
    settings: Settings
    analysis: Analysis
    once: bool = False


@dataclass(frozen=True)
class Again:
    turn: int | None  # None is the last one, by the time that the engine comes to this.
    changes: dict[str, Any] | Settings


@dataclass(frozen=True)
class Follow:
    turn: int | None
    words: str


@dataclass(frozen=True)
class Add:
    turn: int | None
    populations: list[Population]


@dataclass(frozen=True)
class Finish:
    turn: int | None


@dataclass(frozen=True)
class Retally:
    """In the turns that have the old classes."""

    old: Classes
    new: Classes


@dataclass(frozen=True)
class Replay:
    pass


@dataclass(frozen=True)
class Inspect:
    session: Path
    turn: int
    item: Completion


@dataclass(frozen=True)
class Next:
    stem: str
    populations: list[Population]


@dataclass(frozen=True)
class Lab:
    population: Population


Probe = Inspect | Next | Lab  # These write nothing.
Work = Ask | Again | Follow | Add | Finish | Retally | Replay | Probe


@dataclass(frozen=True)
class Request:
    ticket: int
    session: Path | None  # The UI holds its lock. A probe has none.
    work: Work


@dataclass(frozen=True)
class Cancel:
    ticket: int  # A cancel that arrives late must not stop the next turn.


@dataclass(frozen=True)
class Idle:
    """Start-up or a question is over, and the engine can take the next."""

    device: str  # Empty until the models have loaded.
    error: str | None = None


@dataclass(frozen=True)
class Died:
    reason: str


JobKind = Literal["preview", "compare", "tune"]


@dataclass(frozen=True)
class Job:
    """Work on a user's files, which has a process to itself."""

    kind: JobKind
    selection: Selection
    name: str
    base: str | None
    min_words: int | None
    device: str
    analysis: Analysis


@dataclass(frozen=True)
class Done:
    lines: list[str]
    columns: list[str] = field(default_factory=list)
    made: list[Population] = field(default_factory=list)
    tunable: bool = False
    report: list[str] = field(default_factory=list)  # A comparison, as Markdown.
    error: str | None = None


@dataclass(frozen=True)
class Shown:
    """A page for the user to read."""

    title: str
    lines: list[str]
    table: list[str] = field(default_factory=list)  # Above the lines, and never wrapped.


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Returned:
    value: Any = None
    error: str | None = None


Reply = Event | Progress | Notice | Idle | Died | Done | Returned | Shown | Trace | NextTokens
