"""The stream that a turn produces. The UI and the commands both read it."""

from dataclasses import dataclass
from pathlib import Path

from engine.decoding.draws import Draft
from engine.insights.findings import Findings
from engine.turn import Response, Status, Turn


@dataclass(frozen=True)
class TurnStarted:
    turn: Turn
    session: Path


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


@dataclass(frozen=True)
class TurnEnded:
    status: Status
    findings: Findings


Event = TurnStarted | Drafted | Stored | Tallied | TurnEnded
