"""A session as one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from engine.core.insight import Insight, percent
from engine.core.text import counted, marked, printable
from engine.core.turn import FOLDED, insight_key
from engine.corpus.search import Quoted
from engine.measures.sentiment import measure_of
from engine.report import blocks
from engine.report.document import GENERATED, LAPSED, Contents
from engine.report.evidence import Examples, Focus, Quoter, Shown, gather
from engine.report.methods import numbered
from engine.report.privacy import Screen
from engine.report.sections import CHOICE_KEY, choice_rows
from engine.sessions.reader import SessionReader
from engine.stats.ranking import TOP

# What a browser opens at once. The rest is left to the data exports.
MAX_RESPONSES, MAX_INSIGHTS = 10_000, 1_000
_INSIGHTS_A_QUESTION, _STANCES, _EXAMPLES, _PASSAGES, _EVIDENCED_PINS = 10, 4, 2, 2, 50


class Evidenced(NamedTuple):
    insight: Insight
    sides: list[Examples]
    quoted: list[Quoted]


def report(session: SessionReader, screen: Screen) -> Iterator[str]:
    contents = Contents(session, screen)
    quoter, turns = Quoter(contents.turns), {turn.number: turn for turn in contents.turns}

    def showable(shown: Shown) -> bool:
        return not contents.screen.withholds(turns[shown.turn], shown.response)

    def evidenced(insight: Insight) -> Evidenced:
        sides = gather(session, Focus.of(insight), 10 * _EXAMPLES)
        for side in sides:
            side.shown = list(filter(showable, side.shown))[:_EXAMPLES]
        quoted = quoter(insight, _PASSAGES)
        return Evidenced(
            insight,
            sides,
            [q for q in quoted if q.passages and contents.screen.may_quote(q.population)],
        )

    pinned = {pin.key for pin, _ in contents.pins}
    overall, questions = contents.overall, contents.questions
    leading = [
        i
        for i in overall.insights[:TOP] + overall.stance[:_STANCES]
        if insight_key(i) not in pinned
    ]
    sizes = [summary.responses for own in questions for summary in own.findings.summaries.values()]
    most = _ceiling(sizes, MAX_RESPONSES)
    asked = [turn.columns for turn in contents.turns] + [own.columns for own in contents.choices]
    columns = {column.name: column for own in asked for column in own}
    seats = blocks.seats(columns)
    yield (
        _environment()
        .get_template("report.html")
        .render(
            contents=contents,
            columns=columns.values(),
            seats=seats,
            colours=[light for _, light in blocks.COLOURS],
            leading=leading,
            evidenced=evidenced,
            evidenced_pins=_EVIDENCED_PINS,
            responses=sum(sizes),
            shown=sum(min(size, most) for size in sizes),
            most_responses=most,
            most_insights=max(1, min(_INSIGHTS_A_QUESTION, MAX_INSIGHTS // max(1, len(questions)))),
        )
    )


def _ceiling(sizes: Sequence[int], budget: int) -> int:
    """The most of each that can be shown within a budget for them all."""
    ordered = sorted(sizes)
    for at, before in enumerate(accumulate([0, *ordered[:-1]]) if ordered else ()):
        if before + ordered[at] * (len(ordered) - at) > budget:
            return max(1, (budget - before) // (len(ordered) - at))
    return budget


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    words = {
        "GENERATED": GENERATED,
        "LAPSED": LAPSED,
        "FOLDED": FOLDED,
        "CHOICE_KEY": CHOICE_KEY,
    }
    helpers = (counted, marked, percent, measure_of, numbered, choice_rows, zip)
    environment.globals |= words | {helper.__name__: helper for helper in helpers}
    return environment
