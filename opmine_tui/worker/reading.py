"""What a Helper is asked to do. The UI imports this too, so the heavy imports are inside."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from engine.core.errors import UserError
from engine.core.events import SHOWN
from engine.core.insight import Findings, Insight
from engine.core.turn import Response, Turn
from engine.corpus.search import Quoted
from engine.report.evidence import Examples, Focus, gather
from engine.sessions.catalogue import Listed, Query, catalogue
from engine.sessions.reader import SessionReader

LISTED = 500
_PASSAGES = 3


class Evidence(NamedTuple):
    focus: Focus
    turns: dict[int, Turn]
    sides: list[Examples]
    quotes: list[Quoted]


def responses(path: Path, number: int) -> tuple[Turn, list[Response]]:
    with SessionReader(path) as session:
        return (turn := session.turn(number)), session.first_responses(turn, SHOWN)


def findings(path: Path, number: int | None) -> Findings:
    """A turn's, or with no number the whole session's. Only as many as can be listed."""
    from engine.stats.session import results_of

    with SessionReader(path) as session:
        ledger = results_of(session)
        if number:
            return ledger.findings(session.turn(number))
        found = ledger.overall()
    return replace(found, insights=found.insights[:LISTED], stance=found.stance[:LISTED])


def descriptions(path: Path, number: int) -> list[Insight]:
    from engine.stats.session import results_of

    with SessionReader(path) as session:
        return results_of(session).descriptions(session.turn(number))[:LISTED]


def evidence(path: Path, subject: Insight | tuple[tuple[int, ...], str], limit: int) -> Evidence:
    """Behind an insight, or behind a class or a term as typed, in some turns."""
    from engine.corpus.terms import class_terms
    from engine.report.evidence import Quoter

    with SessionReader(path) as session:
        if isinstance(subject, Insight):
            focus = Focus.of(subject)
        else:
            focus = Focus.typed(list(map(session.turn, subject[0])), subject[1])
        turns = {n: session.turn(n) for n in sorted({n for _, own in focus.sides for n in own})}
        sides, quoter = gather(session, focus, limit), Quoter(turns.values())
    if isinstance(subject, Insight):
        quoted = quoter(subject, _PASSAGES)
    else:
        columns = {column.name: column for turn in turns.values() for column in turn.columns}
        terms = [focus.term] if focus.term and not focus.as_written else []
        terms = class_terms(turns[max(turns)].classes[terms[0]]) if focus.is_class else terms
        quoted = quoter.quote(columns.values(), terms, {}, _PASSAGES)
    return Evidence(focus, turns, sides, list(quoted))


def sessions(folder: Path, query: str) -> tuple[list[Listed], list[str]]:
    found = list(catalogue(folder, query, hits=30))
    faults = [str(own) for own in found if isinstance(own, UserError)]
    listed, named = [own for own in found if isinstance(own, Listed)], Query(query).matches
    return sorted(listed, key=lambda own: not named(own.path.stem)), faults


def export(path: Path, file: Path, overwrite: bool) -> list[str]:
    from engine.report import export

    with SessionReader(path) as session:
        return export.export(session, file, overwrite)
