"""A population's running sentiment and class tallies."""

from rich.text import Text
from textual import events
from textual.widget import Widget

from engine.core.insight import Findings, Summary, percent, unfolded
from engine.core.population import BASE
from engine.core.text import bar, printable
from engine.core.turn import Coverage
from opmine_tui.tui.colours import WARNING, colour_of
from opmine_tui.tui.widgets import app_of

_HEIGHTS = "▁▂▃▄▅▆▇█"
_NAME_WIDTH, _SHARE_WIDTH = 10, 5
_ROOMY = 5  # With fewer lines, length gives way to the classes, and so does ample coverage.


class Tallies(Widget):
    def __init__(self, population: str) -> None:
        super().__init__()
        self._population = population
        self.findings: Findings | None = None
        self._rows: list[str] = []  # The class on each line, if any.

    def on_click(self, event: events.Click) -> None:
        if (place := event.get_content_offset(self)) and place.y < len(self._rows):
            app_of(self).command("responses", self._rows[place.y])

    def show(self, findings: Findings | None) -> None:
        self.findings = findings
        self.refresh()

    def render(self) -> Text:
        summary = self.findings and self.findings.summaries.get(self._population)
        if not (self.findings and summary and summary.sentiment is not None):
            return Text()
        # Every column lists the same classes, so that a row can be read across.
        roomy, facts = self.size.height >= _ROOMY, [self._sentiment(summary)]
        facts += [self._length(summary)] * roomy
        coverages = filter(None, (other.coverage for other in self.findings.summaries.values()))
        if any(roomy or coverage.extrapolates for coverage in coverages):
            facts.append(self._coverage(summary.coverage))
        names = self.findings.leading_classes(max(0, self.size.height - len(facts)))
        self._rows = [""] * len(facts) + names
        marks = {
            insight.term: "▲" if insight.populations[0] == self._population else "▼"
            for insight in unfolded(self.findings.insights)
            if insight.kind == "class" and set(insight.populations) == {self._population, BASE}
        }
        rows = [self._class(name, summary.classes.get(name, 0), marks.get(name)) for name in names]
        return Text("\n", no_wrap=True).join([*facts, *rows])

    def _fitting(self, *wordings: str, style: str = "dim") -> Text:
        """The first wording that there is room for, or else the last."""
        line = Text(
            printable(next((w for w in wordings if len(w) <= self.size.width), wordings[-1])), style
        )
        line.truncate(self.size.width, overflow="ellipsis")
        return line

    def _length(self, summary: Summary) -> Text:
        length, cut = f"{summary.length:.0f}", percent(summary.cut_off)
        return self._fitting(
            f"{length} tokens, {cut} cut off", f"{length} tok, {cut} cut", f"{length} tok {cut} cut"
        )

    def _coverage(self, coverage: Coverage | None) -> Text:
        if not coverage:
            return Text()
        count = f"{coverage.word} ×{coverage.sentences:,}"
        if coverage.extrapolates:
            short = f"extrapolation ×{coverage.sentences}"
            return self._fitting(f"extrapolation: {count}", short, "extrapolation", style=WARNING)
        return self._fitting(f"in corpus: {count}", count, f"topic ×{coverage.sentences:,}")

    def _sentiment(self, summary: Summary) -> Text:
        peak = max(summary.histogram)
        bars = "".join(_HEIGHTS[-(-7 * count // peak)] for count in summary.histogram)
        line = Text(summary.mood(), "bold")
        extra = max(0, len(line) - len("+0.00 ±0.00"))  # An interval may be written out.
        if self.size.width >= 17 + extra:
            line = Text.assemble((bars, colour_of(self._population)), " ", line)
        if self.size.width >= 27 + extra:
            line = Text.assemble("sentiment ", line)
        return line

    def _class(self, name: str, share: float, mark: str | None) -> Text:
        label = Text(printable(name))
        label.truncate(
            min(_NAME_WIDTH, self.size.width - _SHARE_WIDTH), overflow="ellipsis", pad=True
        )
        room = max(0, self.size.width - _NAME_WIDTH - _SHARE_WIDTH)
        figure = f"{percent(share):>4}{mark or ' '}"
        return Text.assemble(label, (bar(share, room), colour_of(self._population)), figure)
