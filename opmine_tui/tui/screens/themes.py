"""One theme of a discovery: who raises it, who likes it, how that changes, and in what words."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from engine.core.discovery import Count, Discovery, ThemeView
from engine.core.insight import Insight
from engine.core.text import bar, counted, listed, printable
from engine.core.turn import Passage, Pin
from opmine_tui.tui.colours import colour_of
from opmine_tui.tui.screens.dialogs import Page
from opmine_tui.tui.widgets.discovery import ChosenTheme, figures
from opmine_tui.tui.widgets.entries import BLANK, Entry
from opmine_tui.tui.widgets.insights import claim_of
from opmine_tui.tui.widgets.quotations import side_line, sign_of

_BAR_LINE, _BAR = 60, 20


def theme_page(chosen: ChosenTheme, insight: Insight | None = None) -> Page:
    """Return a theme's page, under the insight by which it was reached if there is one."""
    _, discovery, theme, first = chosen
    entries, over_time = [], []
    if insight:
        claim = claim_of(insight).append(f" ({insight.figures}).", "dim")
        entries += [Entry(Text(), claim, Pin.of_insight(insight)), BLANK]
    entries.append(Entry.of_line(f"It is raised by the words {listed(theme.words)}.", "dim"))
    if theme.periods:
        over_time = [BLANK, Entry.of_line("Over time, in all of them", "bold")]
        over_time += _periods(discovery, theme.periods)
    views = sorted(theme.views, key=lambda view: view.population != first)
    quoted = [entry for view in views for entry in (BLANK, *_population(chosen, view))]
    entries += over_time + quoted if insight and insight.periods else quoted + over_time
    return Page(f"Theme: {theme.name}", entries, "↑ ↓ scroll · p pin · c copy")


def _population(chosen: ChosenTheme, view: ThemeView) -> Iterator[Entry]:
    discovery, tally = chosen.discovery, view.tally
    label = discovery.labels[view.population]
    raised = f" {tally.raised:,} of {counted(tally.total, discovery.counted)} raise it "
    title = (printable(label), f"bold {colour_of(view.population)}")
    yield Entry(Text(), Text.assemble(title, (raised, "dim"), figures(tally, has_sides=False)))
    if discovery.has_sides and tally.raised:
        yield Entry(Text(), side_line("texts", tally.sides, _BAR_LINE))
    for quotation in view.quotations:
        yield Entry(
            sign_of(quotation.view),
            Text(f"“{printable(quotation.text)}”"),
            Pin.of_passage(chosen.turn, label, Passage(quotation.source, quotation.text)),
            citation=printable(quotation.source),
        )


def _periods(discovery: Discovery, counts: Sequence[Count]) -> Iterator[Entry]:
    width, peak = max(map(len, discovery.periods)), max(count.share for count in counts) or 1
    for period, count in zip(discovery.periods, counts, strict=True):
        line = Text(f"{printable(period):<{width}} {bar(count.share / peak, _BAR)} ")
        yield Entry(line, figures(count, discovery.has_sides))
