"""The events that the engine yields as it carries out a request. Every front end reads these."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from engine.core.comparison import TextComparison
from engine.core.discovery import Discovered
from engine.core.draws import Draft
from engine.core.insight import Findings
from engine.core.turn import Choice, Response, Turn
from engine.core.views import CorpusView

SHOWN = 1_000  # Of a stored turn's responses, so many of each population go on screen.


@dataclass(frozen=True)
class Opened:
    """The request has opened the session that it writes to."""

    path: Path


@dataclass(frozen=True)
class TurnStarted:
    """A turn has begun, or an earlier one has been taken up."""

    turn: Turn
    earlier: list[Response]  # The first of those that it had before it was taken up, if watched.


@dataclass(frozen=True)
class Viewed:
    """More of one corpus has been read. Its verdict may change until the reading is whole."""

    view: CorpusView
    is_whole: bool


@dataclass(frozen=True)
class Drafted:
    """These responses are still being written."""

    drafts: list[Draft]
    tokens_per_second: float


@dataclass(frozen=True)
class Stored:
    """These responses are finished, analysed and safe in the session."""

    responses: list[Response]


@dataclass(frozen=True)
class Tallied:
    """These are the findings of a turn that is still running."""

    findings: Findings


class TurnEnded(NamedTuple):
    """A turn is complete or cancelled, and these are its findings."""

    turn: Turn  # With the status that it ended in.
    findings: Findings


@dataclass(frozen=True)
class Compared:
    """Groups of real texts have been compared, and the result is stored as this turn."""

    turn: Turn
    comparison: TextComparison
    preview: dict[str, Any]  # What was read, under the keys that scripts rely on.


@dataclass(frozen=True)
class Done:
    """The request is over. Its type says what the value is."""

    value: Any


TurnEvent = TurnStarted | Viewed | Drafted | Stored | Tallied | TurnEnded
Event = Opened | TurnEvent | Choice | Compared | Discovered | Done
