"""A session in a few plain sentences: what was asked, and what came of it."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.core.insight import Findings, Insight
from engine.core.text import listed
from engine.core.turn import Turn
from engine.core.views import CorpusView
from engine.report import summary, views
from engine.sessions.reader import SessionReader
from engine.stats.session import results_of

_DIFFERENCES = 2  # Of one question.


class Point(NamedTuple):
    """This is one question of a session, with its answer."""

    turn: int
    question: str
    sentences: list[str]


def recap(session: SessionReader) -> list[Point]:
    """Return a point for each question. Its differences are significant over the whole session."""
    overall, reviewed = results_of(session).review()
    discoveries = summary.discoveries_in(session, (turns[-1] for turns, _ in reviewed))
    picked = {number for discovery in discoveries.values() for number in discovery.turns}
    points = []
    for (*_, turn), findings in reviewed:
        if discovery := discoveries.get(turn.number):
            answers = summary.of_discovery(turn.number, discovery, overall)
            points.append(Point(turn.number, turn.question, [answer.text for answer in answers]))
        elif turn.number not in picked:
            points.append(Point(turn.number, _title(turn), list(_sentences(turn, findings))))
    return points


def _title(turn: Turn) -> str:
    return turn.subject.title if turn.subject else turn.question


def _sentences(turn: Turn, findings: Findings) -> Iterator[str]:
    if turn.subject and findings.views:
        yield views.answer(findings.views)
        for view in findings.views:
            yield from _quotations(view)
    on_texts = [insight for insight in findings.insights if insight.source.of == "texts"]
    # What the texts say comes first. The models' words matter where nothing else was asked.
    leading = (on_texts if findings.views else findings.insights)[:_DIFFERENCES]
    yield from map(_difference, leading)
    verdicts = {views.verdict_of(view) for view in findings.views} - {None, "silent"}
    if not leading and len(verdicts) > 1:
        yield "The difference between them is not significant."
    elif not leading and not findings.views:
        is_alone = len(turn.columns) == 1
        yield "There is nothing to compare." if is_alone else "No difference is significant."
    if turn.stopped:
        yield f"The turn was {turn.status} before its end."


def _quotations(view: CorpusView) -> Iterator[str]:
    """Quote the clearest passage for a verdict, one of each side if divided, or the nearest."""
    verdict = views.verdict_of(view)
    if view.is_silent or verdict == "silent":
        return
    if verdict == "divided":
        passages = view.clearest("for", 1) + view.clearest("against", 1)
    elif verdict:
        passages = view.clearest(verdict, 1)
    else:
        passages = view.quotations(1)
    for passage in passages:
        speaker = f"{view.label}, {passage.view}" if verdict == "divided" else view.label
        yield f"{speaker}: “{passage.match.text}” ({passage.match.source})"


def _difference(insight: Insight) -> str:
    if insight.source.of == "texts" and insight.kind == "view":  # Its claim repeats the verdicts.
        return f"The difference between {listed(list(insight.labels))} is significant."
    if insight.source.of == "texts":
        return f"{insight.claim}."
    return f"In generated responses, {insight.claim}."
