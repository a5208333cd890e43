"""Every insight of the turn or the session, each with its evidence."""

from collections.abc import Iterator
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.binding import BindingType
from textual.widgets import Tab, Tabs

from engine.core.errors import UserError
from engine.core.insight import Findings, Insight
from engine.core.turn import Pin
from opmine_tui.tui.colours import WARNING
from opmine_tui.tui.screens.responses import ResponsesScreen
from opmine_tui.tui.screens.tabbed import Tabbed
from opmine_tui.tui.widgets import app_of, evidence
from opmine_tui.tui.widgets.entries import Entries, Entry
from opmine_tui.tui.widgets.insights import claim_of
from opmine_tui.worker import reading
from opmine_tui.worker.helper import Helper

_VIEWS = {"turn": "This turn", "session": "Session", "stance": "Stance", "describe": "Descriptions"}
_NO_STANCE = (
    'No stance is significant. It takes a stem and its opposite, as in "I trust in | I do not '
    'trust in", and often a few hundred responses.'
)
_EXAMPLES = 3


class InsightsScreen(Tabbed):
    BINDINGS: ClassVar[list[BindingType]] = [("f4", "dismiss")]

    def __init__(self, turn: int, findings: Findings | None, key: str = "") -> None:
        """`findings` are the turn's, if they are at hand. The insight with this key is marked."""
        self._turn, self._key = turn, key
        self._views: dict[str, tuple[list[Insight], str]] = {}
        self._mining: set[str] = set()
        if findings:
            self._keep_turn(findings)
        self.list, self.detail = Entries(id="list"), Entries(id="detail")
        tabs = Tabs(*(Tab(title, id=name) for name, title in _VIEWS.items()))
        keys = "← → view · Enter responses · p pin · c copy · Tab evidence"
        super().__init__("Insights", keys, tabs, self.list, self.detail)

    def _keep_turn(self, findings: Findings) -> None:
        self._views["turn"] = (findings.insights[: reading.LISTED] + findings.stance, findings.note)

    @on(Tabs.TabActivated)
    def _fill(self) -> None:
        view = self.tabs.active
        self.workers.cancel_group(self, "evidence")
        insights, note = self._views.get(view, ([], "Testing…"))
        if (
            view not in self._views
            and (source := view.replace("stance", "session")) not in self._mining
        ):
            self._mining.add(source)
            self._mine(source)
        self.list.show(
            Entry(
                Text(f"{n:3} ", "dim"), claim_of(i, named=view == "session"), Pin.of_insight(i), i
            )
            for n, i in enumerate(insights, 1)
        )
        self.detail.show(Entry.of_line(line, "italic") for line in note.splitlines())
        self.list.scroll_home(animate=False, immediate=True)
        self.list.mark((self.list.find(self._key) or 0) if insights else None)

    @work
    async def _mine(self, view: str) -> None:
        """From the session's file, so that it works while the engine is busy or gone."""
        path, helper = app_of(self).book.path, app_of(self).helper
        filled = ("session", "stance") if view == "session" else (view,)
        try:
            if view == "describe":
                found = await helper.call(reading.descriptions, path, self._turn)
                self._views[view] = (found, "Too few samples to describe.")
            elif view == "turn":
                self._keep_turn(await helper.call(reading.findings, path, self._turn))
            else:
                with Helper() as own:  # A long session would keep the shared one busy.
                    findings = await own.call(reading.findings, path, None)
                self._views["session"] = (findings.insights, findings.note)
                self._views["stance"] = (findings.stance, _NO_STANCE)
        except UserError as error:
            self._views |= dict.fromkeys(filled, ([], str(error)))
        if self.tabs.active in filled:
            self._fill()

    @on(Entries.Marked, "#list")
    def _marked(self, event: Entries.Marked) -> None:
        self.detail.show(_statement(event.entry.subject))
        self.detail.scroll_home(animate=False, immediate=True)
        self._explain(event.entry.subject)

    @work(exclusive=True, group="evidence")
    async def _explain(self, insight: Insight) -> None:
        app = app_of(self)
        try:
            found = await app.helper.call(reading.evidence, app.book.path, insight, _EXAMPLES)
        except UserError as error:
            self.detail.extend([Entry.of_line(str(error), WARNING)])
            return
        for part in (evidence.plot, evidence.responses, evidence.passages):
            self.detail.extend(part(found, found.sides))

    @on(Entries.Chosen, "#list")
    def _open(self, event: Entries.Chosen) -> None:
        self.app.push_screen(ResponsesScreen(event.entry.subject))


def _statement(insight: Insight) -> Iterator[Entry]:
    yield Entry(Text(), claim_of(insight, named=True).append(f" ({insight.figures}).", "dim"))
    yield from (Entry.of_line(caution, WARNING) for caution in insight.cautions)
    yield from [Entry.of_line(" ".join(insight.support))] * bool(insight.support)
