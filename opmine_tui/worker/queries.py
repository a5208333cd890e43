"""What the UI asks a child to read from stored sessions.

The UI imports this module too, so the imports that bring SciPy are inside the functions.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from engine.core.comparison import TextComparison
from engine.core.discovery import Discovery
from engine.core.errors import UserError
from engine.core.events import SHOWN
from engine.core.insight import Findings, Insight
from engine.core.progress import Notice
from engine.core.turn import Response, Turn
from engine.core.views import CorpusView
from engine.corpus.search import Quoted
from engine.report.evidence import Examples, Focus, Quoter, gather
from engine.sessions.catalogue import Listed, Query, catalogue
from engine.sessions.reader import SessionReader

if TYPE_CHECKING:
    from engine.report.recap import Point
    from engine.stats.session import SessionFindings

LISTED = 500  # No list shows more insights than this.
_PASSAGES = 3
_HITS = 30


class TermSearch(NamedTuple):
    """This names some turns' responses that hold a class or a term, or with no term all of them."""

    turns: tuple[int, ...]
    term: str = ""


class Evidence(NamedTuple):
    """These are the responses behind an insight or a term, and real sentences that hold it."""

    focus: Focus
    turns: dict[int, Turn]
    sides: list[Examples]
    quotes: list[Quoted]


def _results(session: SessionReader) -> "SessionFindings":
    from engine.stats.session import results_of

    return results_of(session)


def stored_turn(
    path: Path, number: int
) -> tuple[Turn, list[Response], TextComparison | Discovery | None]:
    """Return a turn with its first responses, and its comparison or its discovery if it is one."""
    with SessionReader(path) as session:
        turn = session.turn(number)
        if turn.kind == "question":
            return turn, session.first_responses(turn, SHOWN), None
        read = session.comparison if turn.kind == "comparison" else session.discovery
        return turn, [], read(turn)


def findings(path: Path, number: int | None) -> Findings:
    """Return a turn's findings or, with no number, as many of the session's as can be listed."""
    with SessionReader(path) as session:
        if number:
            return _results(session).findings(session.turn(number))
        found = _results(session).overall()
    return replace(found, insights=found.insights[:LISTED], stance=found.stance[:LISTED], views=())


def summary(path: Path) -> list["Point"]:
    from engine.report.recap import recap

    with SessionReader(path) as session:
        return recap(session)


def descriptions(path: Path, number: int) -> list[Insight]:
    with SessionReader(path) as session:
        return _results(session).descriptions(session.turn(number))[:LISTED]


def views(path: Path, number: int) -> list[CorpusView]:
    """Return what one turn read of each corpus."""
    from engine.stats.views import corpus_view

    with SessionReader(path) as session:
        turn = session.turn(number)
        return [corpus_view(turn, sample) for sample in session.passages(turn)]


def grounds(path: Path, number: int) -> list[CorpusView]:
    """Return the views that a turn's sources are among. A follow-up's are its first turn's."""
    with SessionReader(path) as session:
        while parent := session.turn(number).follows:
            number = parent
    return views(path, number)


def verdicts(path: Path, numbers: Sequence[int]) -> list[CorpusView]:
    """Return these turns' views, each with only its first quotation, so that they are small."""
    found = []
    for view in (view for number in numbers for view in views(path, number)):
        sample = replace(view.sample, passages=tuple(view.quotations(1)[:1]), clusters=())
        found.append(replace(view, sample=sample))
    return found


def evidence(path: Path, subject: Insight | TermSearch, limit: int) -> Evidence:
    """Return up to `limit` of each population's responses behind an insight or a term."""
    from engine.corpus.terms import class_terms

    with SessionReader(path) as session:
        if isinstance(subject, Insight):
            focus = Focus.of(subject)
        else:
            asked = list(filter(None, (session.turn(number).generated for number in subject.turns)))
            if not asked:
                raise UserError("No model answered in this turn, so it has no responses.")
            focus = Focus.typed(asked, subject.term)
        numbers = sorted({number for _, numbers in focus.sides for number in numbers})
        turns = {number: session.turn(number) for number in numbers}
        sides, quoter = gather(session, focus, limit), Quoter(session, turns.values())
    if isinstance(subject, Insight):
        return Evidence(focus, turns, sides, list(quoter(subject, _PASSAGES)))
    terms = [focus.term] if focus.term and not focus.as_written else []
    if focus.is_class:
        terms = class_terms(turns[numbers[-1]].classes[terms[0]])
    columns = {column.name: column for turn in turns.values() for column in turn.columns}
    return Evidence(focus, turns, sides, list(quoter.quote(columns.values(), terms, _PASSAGES)))


def sessions(folder: Path, typed: str) -> tuple[list[Listed], list[UserError]]:
    """Return the sessions that match a search, those named so first, and the unreadable ones."""
    found, query = list(catalogue(folder, typed, hits=_HITS)), Query(typed)
    listed = [session for session in found if isinstance(session, Listed)]
    listed.sort(key=lambda session: not query.matches(session.path.stem))
    return listed, [fault for fault in found if isinstance(fault, UserError)]


def export(path: Path, file: Path, overwrite: bool) -> Notice | None:
    """Write a session to a file, and say what was left out of it, if anything was."""
    from engine.report import export
    from engine.report.privacy import HOW_TO_INCLUDE

    with SessionReader(path) as session:
        notes = export.export(session, file, overwrite)
    return Notice(" ".join(notes), HOW_TO_INCLUDE) if notes else None
