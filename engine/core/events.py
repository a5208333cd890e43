"""The stream that a turn produces. The UI and the commands both read it."""

from dataclasses import dataclass
from typing import NamedTuple

from engine.core.draws import Draft
from engine.core.insight import Findings
from engine.core.turn import Choice, Response, Turn

SHOWN = 1_000  # Of a stored turn's responses, so many of each population go on screen.


@dataclass(frozen=True)
class TurnStarted:
    turn: Turn
    earlier: list[Response]  # The first of those that it had before it was taken up, if watched.


@dataclass(frozen=True)
class Drafted:
    drafts: list[Draft]
    tokens_per_second: float


@dataclass(frozen=True)
class Stored:
    """Responses that are finished, analysed and safe in the session."""

    responses: list[Response]


@dataclass(frozen=True)
class Tallied:
    findings: Findings


class TurnEnded(NamedTuple):
    turn: Turn  # With the status that it ended in.
    findings: Findings


Event = TurnStarted | Drafted | Stored | Tallied | TurnEnded | Choice
