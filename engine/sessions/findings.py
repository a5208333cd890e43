"""A stored session's findings, worked out from its responses as they were when it was asked."""

from engine.insights.ledger import Ledger
from engine.sessions.reader import Session


def ledger_of(session: Session) -> Ledger:
    return Ledger(list(session.turns()), session.responses)
