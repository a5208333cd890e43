"""A population's running sentiment and class tallies."""

from rich.text import Text
from textual.widget import Widget

from engine.insights.findings import Findings, Summary, percent
from engine.populations.registry import BASE
from engine.text import printable
from opmine_tui.colours import colour_of

_HEIGHTS = "▁▂▃▄▅▆▇█"
_NAME_WIDTH, _SHARE_WIDTH = 10, 5


class Tallies(Widget):
    def __init__(self, population: str) -> None:
        super().__init__()
        self._population = population
        self.findings: Findings | None = None

    def show(self, findings: Findings | None) -> None:
        self.findings = findings
        self.refresh()

    def render(self) -> Text:
        summary = self.findings and self.findings.summaries.get(self._population)
        if not (self.findings and summary and summary.sentiment is not None):
            return Text()
        # Every column lists the same classes, so that a row can be read across.
        names = self.findings.leading_classes(self.size.height - 1)
        marks = {
            insight.term: "▲" if insight.populations[0] == self._population else "▼"
            for insight in self.findings.insights
            if insight.kind == "class" and set(insight.populations) == {self._population, BASE}
        }
        rows = [self._class(name, summary.classes.get(name, 0), marks.get(name)) for name in names]
        return Text("\n", no_wrap=True).join([self._sentiment(summary), *rows])

    def _sentiment(self, summary: Summary) -> Text:
        peak = max(summary.histogram)
        bars = "".join(_HEIGHTS[-(-7 * count // peak)] for count in summary.histogram)
        line = Text(summary.mood(), "bold")
        if self.size.width >= 17:
            line = Text.assemble((bars, colour_of(self._population)), " ", line)
        if self.size.width >= 27:
            line = Text.assemble("sentiment ", line)
        return line

    def _class(self, name: str, share: float, mark: str | None) -> Text:
        label = Text(printable(name))
        label.truncate(
            min(_NAME_WIDTH, self.size.width - _SHARE_WIDTH), overflow="ellipsis", pad=True
        )
        room = max(0, self.size.width - _NAME_WIDTH - _SHARE_WIDTH)
        whole, part = divmod(round(share * room * 2), 2)
        bar = ("━" * whole + "╸" * part).ljust(room)
        figure = f"{percent(share):>4}{mark or ' '}"
        return Text.assemble(label, (bar, colour_of(self._population)), figure)
