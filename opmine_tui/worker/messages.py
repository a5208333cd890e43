"""What passes between the UI and its engine, pickled over the engine's standard streams."""

from dataclasses import dataclass, field
from typing import Literal

from engine.choice import Choice
from engine.corpus.records import Selection
from engine.decoding.settings import Settings
from engine.events import Event
from engine.populations.registry import Population
from engine.progress import Notice, Progress
from engine.questions.question import Question
from engine.turn import Analysis


@dataclass(frozen=True)
class Ask:
    ticket: int
    line: str  # As it was typed.
    question: Question
    populations: list[Population]
    settings: Settings


@dataclass(frozen=True)
class Choose:
    ticket: int
    line: str
    stem: str
    options: list[str]
    populations: list[Population]


Request = Ask | Choose


@dataclass(frozen=True)
class Cancel:
    ticket: int  # A cancel that arrives late must not stop the next turn.


@dataclass(frozen=True)
class Idle:
    """Start-up or a question is over, and the engine can take the next."""

    device: str | None  # None until the models have loaded.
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
    device: str
    analysis: Analysis


@dataclass(frozen=True)
class Done:
    lines: list[str]
    columns: list[str] = field(default_factory=list)
    made: list[Population] = field(default_factory=list)
    error: str | None = None


Reply = Event | Choice | Progress | Notice | Idle | Died
