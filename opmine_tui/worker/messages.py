"""What passes between the UI and its engine, pickled over the engine's standard streams."""

from dataclasses import dataclass

from engine.decoding.settings import Settings
from engine.events import Event
from engine.populations.registry import Population
from engine.progress import Notice, Progress


@dataclass(frozen=True)
class Ask:
    ticket: int
    question: str
    populations: list[Population]
    settings: Settings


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


Reply = Event | Progress | Notice | Idle | Died
