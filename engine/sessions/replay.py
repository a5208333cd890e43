"""A stored turn's findings, worked out from its responses as they were when it was asked."""

from collections.abc import Iterator
from itertools import islice

from engine.events import Event, Stored, TurnEnded, TurnStarted
from engine.insights.ledger import Ledger
from engine.sessions.reader import Session
from engine.turn import Turn

_SHOWN_PER_CELL = 300


def ledger_of(session: Session) -> Ledger:
    return Ledger(list(session.turns()), session.responses)


def replay(session: Session, turn: Turn) -> Iterator[Event]:
    """The events that put a stored turn back on screen, with as many responses as can be read."""
    yield TurnStarted(turn, session.path)
    shown = [
        response
        for cell in turn.draws
        for response in islice(session.responses_of(turn, cell), _SHOWN_PER_CELL)
    ]
    yield Stored(sorted(shown, key=lambda response: response.completion.index))
    yield TurnEnded(turn.status, ledger_of(session).findings(turn))
