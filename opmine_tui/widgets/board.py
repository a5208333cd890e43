"""One turn on screen: its stems, a column a population, and its insights."""

from collections.abc import Sequence
from itertools import count

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import HorizontalScroll, Vertical
from textual.widgets import Static

from engine.events import Drafted, Event, Stored, Tallied, TurnEnded, TurnStarted
from engine.insights.findings import Findings
from engine.populations.registry import Population
from engine.text import printable
from engine.turn import Turn
from opmine_tui.widgets.column import PopulationColumn
from opmine_tui.widgets.insights import InsightsPanel

_PANEL_SECONDS = 0.12


class Board(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.turn: Turn | None = None
        self.columns: dict[str, PopulationColumn] = {}
        self.insights = InsightsPanel()
        self._findings: Findings | None = None
        self._ticks = count()
        self._heading = Static(id="heading")
        self._row = HorizontalScroll(id="columns", can_focus=False)

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._row, self.insights)

    def on_mount(self) -> None:
        self.set_interval(_PANEL_SECONDS, self._catch_up)

    @property
    def answered(self) -> int:
        return sum(column.count + len(column.waiting) for column in self.columns.values())

    def introduce(self, populations: Sequence[Population]) -> None:
        """Show who will be asked. Once there is a turn, it keeps its own columns."""
        if not self.turn:
            self._seat([PopulationColumn(p.name, p.card.label, p.card.about) for p in populations])

    def _seat(self, columns: list[PopulationColumn]) -> None:
        self.columns = {column.population: column for column in columns}
        self._row.remove_children()
        self._row.mount_all(columns)

    def show(self, event: Event) -> None:
        match event:
            case TurnStarted(turn):
                self._begin(turn)
            case Drafted(drafts):
                for name, column in self.columns.items():
                    column.drafts.show([d.text for d in drafts if d.cell.population == name])
            case Stored(responses):
                for response in responses:
                    self.columns[response.completion.cell.population].waiting.append(response)
            case Tallied(findings):
                self._findings = findings
            case TurnEnded(status, findings):
                self._findings = findings
                self._settle(status)

    def _catch_up(self) -> None:
        """Redraw one panel. All at once would take long enough to hold up a key."""
        if self.has_class("running"):
            panels: list[PopulationColumn | None] = [*self.columns.values(), None]
            self._redraw(panels[next(self._ticks) % len(panels)], final=False)

    def _redraw(self, column: PopulationColumn | None, final: bool) -> None:
        """A column, or with none, the insights."""
        assert self.turn
        if column:
            column.catch_up(self._findings, with_stems=len(self.turn.stems) > 1)
        elif self._findings and (final or self._findings is not self.insights.findings):
            self.insights.present(self._findings, self.turn.question, final)

    def _begin(self, turn: Turn) -> None:
        self.turn, self._findings = turn, None
        if list(self.columns) != [column.name for column in turn.columns]:
            self._seat([PopulationColumn(c.name, c.label, "") for c in turn.columns])
        for column in self.columns.values():
            column.clear()
        self.insights.say("Waiting for responses…")
        self.insights.scroll_home(animate=False)
        self.add_class("running", "asked")
        self._head("")

    def interrupt(self) -> None:
        """The engine could not finish the turn, if there was one."""
        if self.has_class("running"):
            self._settle("interrupted")
            self.insights.say("The turn was interrupted. Its insights are in the session.")

    def _settle(self, status: str) -> None:
        for column in (*self.columns.values(), None):
            self._redraw(column, final=True)
        self.remove_class("running")
        self._head("" if status == "complete" else f"{status} ")

    def _head(self, flag: str) -> None:
        assert self.turn
        stems = Text(" · ", "dim").join(Text(printable(s), "not dim bold") for s in self.turn.stems)
        self._heading.update(
            Text.assemble((f"{self.turn.number} ▸ ", "dim"), (flag, "italic"), stems)
        )
