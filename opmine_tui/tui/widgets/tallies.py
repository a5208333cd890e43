"""A column's running counts: of the sides that are taken, and of sentiment and classes."""

from rich.text import Text
from textual import events
from textual.widget import Widget

from engine.core.insight import Findings, Summary, percent, unfolded
from engine.core.population import BASE
from engine.core.text import bar, counted, printable
from engine.core.turn import Coverage
from engine.core.views import CorpusView, SideCounts
from opmine_tui.tui.colours import WARNING, colour_of
from opmine_tui.tui.widgets import app_of, fitting
from opmine_tui.tui.widgets.quotations import lacks_a_verdict, short_bases, side_line

_HEIGHTS = "▁▂▃▄▅▆▇█"
_NAME_WIDTH, _SHARE_WIDTH = 10, 5
_ROOMY = 5  # With fewer lines, length gives way to the classes, and so does ample coverage.


class SideTallies(Widget):
    """These are the bars of the texts and of the model, one above the other to be compared.

    Where the screen is tall enough, a line above them says what the verdict rests on.
    """

    def __init__(self) -> None:
        super().__init__()
        self._view: CorpusView | None = None
        self._is_whole, self._absence = True, ""
        self._generated: SideCounts | None = None

    def show(
        self, view: CorpusView | None, is_whole: bool, absence: str, generated: SideCounts | None
    ) -> None:
        """`absence` says why there is no view. A column with no model has nothing `generated`."""
        self._view, self._is_whole, self._absence = view, is_whole, absence
        self._generated = generated
        self.refresh()

    def on_click(self) -> None:
        if self._view:
            app_of(self).command("passages", self._view.population)

    def render(self) -> Text:
        width, view = self.size.width, self._view
        lines = [self._texts()]
        if self._generated is not None and self.size.height > 1:
            lines.append(side_line("model", self._generated, width))
        has_basis = self.size.height > (2 if self.has_class("with-model") else 1)
        if has_basis and view and view.standing:
            wordings = short_bases(view.standing) if self._is_whole else ["reading…"]
            lines.insert(0, fitting(width, *wordings))
        elif has_basis:
            lines.insert(0, Text())
        return Text("\n", no_wrap=True).join(lines)

    def _texts(self) -> Text:
        width, view = self.size.width, self._view
        if not view:
            return fitting(width, f"texts {self._absence}")
        if view.standing:
            has_bar = not (self._is_whole and lacks_a_verdict(view))
            return side_line("texts", view.standing.passages, width, has_bar)
        if not view.sample.passages:
            return fitting(width, "no passage is on the subject", "nothing on it")
        found = counted(max(view.sample.relevant, len(view.sample.passages)), "passage")
        return fitting(width, f"the nearest of {found}", "nearest passages")


class Tallies(Widget):
    """These are the sentiment of a population's responses, and their shares in the classes."""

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
        findings = self.findings
        summary = findings.summaries.get(self._population) if findings else None
        if not (findings and summary and summary.sentiment is not None):
            return Text()
        is_roomy, facts = self.size.height >= _ROOMY, [self._sentiment(summary)]
        if is_roomy:
            facts.append(self._length(summary))
        # Where the texts were read, they say better than a count of words whether they are silent.
        coverages = [] if findings.views else [s.coverage for s in findings.summaries.values()]
        if any(is_roomy or coverage.extrapolates for coverage in coverages if coverage):
            facts.append(self._coverage(summary.coverage))
        # Every column lists the same classes, so that a row can be read across.
        names = findings.leading_classes(max(0, self.size.height - len(facts)))
        self._rows = [""] * len(facts) + names
        marks = {
            insight.term: "▲" if insight.populations[0] == self._population else "▼"
            for insight in unfolded(findings.insights)
            if insight.kind == "class" and set(insight.populations) == {self._population, BASE}
        }
        rows = [self._class(name, summary.classes.get(name, 0), marks.get(name)) for name in names]
        return Text("\n", no_wrap=True).join([*facts, *rows])

    def _length(self, summary: Summary) -> Text:
        length, cut = f"{summary.length:.0f}", percent(summary.cut_off)
        return fitting(
            self.size.width,
            f"{length} tokens, {cut} cut off",
            f"{length} tok, {cut} cut",
            f"{length} tok {cut} cut",
        )

    def _coverage(self, coverage: Coverage | None) -> Text:
        if not coverage:
            return Text()
        width, count = self.size.width, f"{coverage.word} ×{coverage.sentences:,}"
        if coverage.extrapolates:
            short = f"extrapolation ×{coverage.sentences}"
            return fitting(width, f"extrapolation: {count}", short, "extrapolation", style=WARNING)
        return fitting(width, f"in corpus: {count}", count, f"topic ×{coverage.sentences:,}")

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
