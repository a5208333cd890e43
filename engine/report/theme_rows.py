"""A discovery under the keys that scripts rely on: its themes, its periods, and every document."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from engine.core.discovery import Count, Discovery, Theme, side_of
from engine.core.turn import Turn
from engine.core.views import Verdict, View
from engine.report.privacy import Screen
from engine.sessions.reader import SessionReader

Row = dict[str, Any]


def theme_record(theme: Theme, discovery: Discovery) -> Row:
    """Give one theme, with its counts over all the populations and then in each."""

    def counts(count: Count, verdict: Verdict | None, periods: Sequence[Count]) -> Row:
        by_period = zip(discovery.periods, periods, strict=True)
        return _count_row(count) | {
            "verdict": verdict,
            "periods": [{"period": period} | _count_row(found) for period, found in by_period],
        }

    populations = [
        {"population": view.population}
        | counts(view.tally, view.verdict, view.periods)
        | {
            "passages": [
                {"text": q.text, "source": q.source, "view": q.view} for q in view.quotations
            ]
        }
        for view in theme.views
    ]
    named = {"theme": theme.name, "words": theme.words, "counted": discovery.counted}
    return (
        named | counts(theme.overall, theme.verdict, theme.periods) | {"populations": populations}
    )


def _count_row(count: Count) -> Row:
    in_favour, against, neither = count.sides
    raised = {"raised": count.raised, "total": count.total, "share": count.share}
    return raised | {"for": in_favour, "against": against, "neither": neither}


def _discoveries(session: SessionReader) -> list[tuple[Turn, Discovery]]:
    turns = (turn for turn in session.turns() if turn.kind == "discovery")
    return [(turn, session.discovery(turn)) for turn in turns]


def themes(session: SessionReader) -> Iterator[Row]:
    for turn, discovery in _discoveries(session):
        for theme in discovery.themes:
            for view in theme.views:
                named = {"turn": turn.number, "theme": theme.name, "population": view.population}
                rest = {"verdict": view.verdict, "counted": discovery.counted, "words": theme.words}
                yield named | _count_row(view.tally) | rest


def periods(session: SessionReader) -> Iterator[Row]:
    for turn, discovery in _discoveries(session):
        series: list[tuple[str | None, str | None, str, Sequence[Count]]] = [
            (theme.name, None, view.population, view.periods)
            for theme in discovery.themes
            for view in theme.views
        ]
        stored = (trend for trend in discovery.trends if trend.turn <= session.turn_count())
        for number, population, sides in stored:
            read = [Count(found, sum(found)) for found in sides]
            series.append((None, session.turn(number).question, population, read))
        for theme_name, statement, population, counts in series:
            about = {"theme": theme_name, "statement": statement, "population": population}
            for period, count in zip(discovery.periods, counts, strict=True):
                yield {"turn": turn.number} | about | {"period": period} | _count_row(count)


def documents(session: SessionReader, screen: Screen) -> Iterator[Row]:
    """Give every document of the latest discovery, with a column for each theme and statement."""
    for turn, discovery in _discoveries(session)[-1:]:
        # Where a statement was asked twice, the later reading counts.
        asked = {f"view: {t.question}": t for t in session.turns() if t.statement}
        read: dict[tuple[str, int], list[tuple[str, View]]] = defaultdict(list)
        for statement, its_turn in asked.items():
            for sample in session.passages(its_turn):
                for passage in sample.passages:
                    place = (sample.population, passage.match.position)
                    read[place].append((statement, passage.view))
        shown = {theme.name for theme in discovery.themes}
        for row in session.coded_rows(turn):
            raised = {name: side for name, side in row.themes.items() if name in shown}
            label = discovery.labels[row.population]
            is_withheld = screen.withholds_rows(row.population, label)
            said = {"source": row.source, "date": row.date or None, "text": row.text or None}
            sides = defaultdict(list)
            for position in range(row.start, row.stop):
                for statement, side in read.get((row.population, position), ()):
                    sides[statement].append(side)
            yield {
                "population": row.population,
                "group": label,
                **(dict.fromkeys(said) if is_withheld else said),
                "themes": list(raised),
                "likes": [name for name, side in raised.items() if side == "for"],
                "dislikes": [name for name, side in raised.items() if side == "against"],
                **{f"theme: {theme.name}": raised.get(theme.name) for theme in discovery.themes},
                **{statement: _main_side(sides.get(statement)) for statement in asked},
                "withheld": is_withheld,
            }


def _main_side(views: Sequence[View] | None) -> View | None:
    if not views:
        return None
    return side_of(views.count("for") - views.count("against"))
