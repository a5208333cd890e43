"""A discovery on the board: the statements that it found, and each population's themes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from engine.core.discovery import Count, Discovery, Theme
from engine.core.insight import Findings, Insight, percent
from engine.core.text import printable
from engine.core.turn import Pin, Turn
from engine.core.views import CorpusView, Verdict
from opmine_tui.tui.colours import BAD, GOOD, WARNING, colour_of
from opmine_tui.tui.widgets.entries import Entry
from opmine_tui.tui.widgets.quotations import verdict_of, verdict_text

_NAME = 11  # Shorter names are padded, so that the figures stand under each other.
_SIGNS: dict[Verdict | None, Text] = {
    "for": Text("✓ ", GOOD),
    "against": Text("✗ ", BAD),
    "divided": Text("± ", WARNING),
}


class ChosenTheme(NamedTuple):
    """This is a theme on screen, with the discovery that it is part of."""

    turn: int
    discovery: Discovery
    theme: Theme
    population: str = ""  # It is shown first.


def figures(count: Count, has_sides: bool) -> Text:
    """Return the share that raises a theme, and how many of those are for it and against it."""
    share = percent(count.share) if count.share >= 0.02 else f"{count.share:.1%}"
    text = Text(f"{share:>3}", "dim")
    if has_sides:
        text.append(f" {count.sides.in_favour:>3,}✓", GOOD)
        text.append(f" {count.sides.against:>2,}✗", BAD)
    return text


def theme_entries(turn: Turn, discovery: Discovery, population: str) -> Iterator[Entry]:
    """Yield a population's themes, the most raised first. Those with no verdict come last."""
    raised = [
        (theme, view)
        for theme in discovery.themes
        for view in theme.views
        if view.population == population and view.tally.raised
    ]
    raised.sort(key=lambda pair: (pair[1].verdict not in _SIGNS, -pair[1].tally.share))
    if not raised:
        yield Entry.of_line("No theme is raised often enough.", "dim")
    elif discovery.has_sides:
        key = Text.assemble(("✓ likes", GOOD), " ", ("✗ dislikes", BAD), " ", ("± mixed", WARNING))
        yield Entry(Text(), key)
    else:
        yield Entry.of_line(f"Themes, in its {discovery.counted}s", "dim")
    for theme, view in raised:
        name = Text(printable(theme.name), "bold")
        name.pad_right(max(0, _NAME - name.cell_len))
        line = Text.assemble(name, " ", figures(view.tally, discovery.has_sides))
        chosen = ChosenTheme(turn.number, discovery, theme, population)
        yield Entry(_SIGNS.get(view.verdict, Text("· ", "dim")), line, subject=chosen)


def statement_entries(findings: Findings) -> tuple[list[Entry], list[Entry]]:
    """Return a line for each statement, which opens its turn: the disputes, and then the rest."""
    by_turn: dict[int, list[CorpusView]] = {}
    for view in findings.views:
        by_turn.setdefault(view.turn, []).append(view)
    leading: dict[
        int, Insight
    ] = {}  # The best insight on each statement, in the order of the insights.
    for insight in findings.insights:
        if insight.kind == "view" and insight.source.turns[0] in by_turn:
            leading.setdefault(insight.source.turns[0], insight)
    disputes = [
        _statement(by_turn[number], "≠ ")._replace(pin=Pin.of_insight(insight))
        for number, insight in leading.items()
    ]
    return disputes, [_statement(views, "= ") for n, views in by_turn.items() if n not in leading]


def _statement(views: Sequence[CorpusView], sign: str) -> Entry:
    line = Text.assemble((printable(views[0].subject.title), "bold"))
    for view in views:
        if view.standing and view.standing.passages.taken and not view.is_silent:
            counts = view.standing.passages
            line.append("  ").append(printable(view.label), colour_of(view.population))
            line.append(" ").append(verdict_text(verdict_of(view)))
            line.append(f" {counts.in_favour:,}:{counts.against:,}", "dim")
    return Entry(Text(sign, "dim"), line, subject=views[0].turn)
