"""Every insight of the turn or the session, each with its evidence."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import OptionList, Tab, Tabs

from engine.errors import UserError
from engine.insights.findings import Insight
from engine.text import printable
from opmine_tui.colours import WARNING, colour_of
from opmine_tui.widgets.entries import Entries, Entry
from opmine_tui.widgets.insights import claim_of

if TYPE_CHECKING:
    from engine.report.quotations import Quoter

_VIEWS = {"turn": "This turn", "session": "Session", "stance": "Stance", "describe": "Descriptions"}
_NO_STANCE = (
    'No stance is significant. It takes a stem and its opposite, as in "I trust in | I do not '
    'trust in", and often a few hundred responses (F2).'
)
_LISTED, _PASSAGES = 500, 3


class InsightsScreen(ModalScreen[None]):
    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        ("escape,f4", "dismiss", "Close"),
        Binding("left", "view(-1)", priority=True),
        Binding("right", "view(1)", priority=True),
    ]

    def __init__(self, session: Path, turn: int) -> None:
        super().__init__()
        self._session, self._turn = session, turn
        self._views: dict[str, tuple[list[Insight], str]] = {}
        self._quoter: Quoter | None = None
        self._tabs = Tabs(*(Tab(title, id=name) for name, title in _VIEWS.items()))
        self._tabs.can_focus = False
        self.list, self.detail = OptionList(id="list", compact=True), Entries(False, id="detail")

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Insights"
            dialog.border_subtitle = "← → view · ↑ ↓ insight · Tab scroll · Esc close"
            yield from (self._tabs, self.list, self.detail)

    def action_view(self, step: int) -> None:
        (self._tabs.action_next_tab if step > 0 else self._tabs.action_previous_tab)()

    @on(Tabs.TabActivated)
    def _fill(self) -> None:
        self.list.clear_options()
        if (view := self._tabs.active) not in self._views:
            self.detail.show([_line("Testing…", "dim")])
            self._mine(view)
            return
        insights, note = self._views[view]
        self.list.add_options(
            Text.assemble((f"{number:3} ", "dim"), claim_of(insight, named=view == "session"))
            for number, insight in enumerate(insights[:_LISTED], 1)
        )
        self.detail.show(_line(line, "italic") for line in note.splitlines())
        self.list.highlighted = 0 if insights else None

    @work(thread=True)
    def _mine(self, view: str) -> None:
        """From the session's file, so that it works while the engine is busy or gone."""
        from engine.report.quotations import Quoter
        from engine.sessions.reader import Session
        from engine.sessions.replay import ledger_of

        try:
            with Session(self._session) as session:
                ledger, turn = ledger_of(session), session.turn(self._turn)
                self._quoter = Quoter(session.turns())
                if view == "describe":
                    self._views[view] = (ledger.descriptions(turn), "Too few samples to describe.")
                elif view == "turn":
                    findings = ledger.findings(turn)
                    self._views[view] = (findings.insights, findings.note)
                else:
                    findings = ledger.overall()
                    self._views["session"] = (findings.insights, findings.note)
                    self._views["stance"] = (findings.stance, _NO_STANCE)
        except UserError as error:
            self._views[view] = ([], str(error))
        self.call_later(lambda: self._tabs.active == view and self._fill())

    @on(OptionList.OptionHighlighted)
    def _explain(self) -> None:
        insights, _ = self._views.get(self._tabs.active, ([], ""))
        if insights and self.list.highlighted is not None:
            self.detail.show(self._evidence(insights[self.list.highlighted]))
            self.detail.scroll_home(animate=False)

    def _evidence(self, insight: Insight) -> Iterator[Entry]:
        yield Entry(Text(), claim_of(insight, named=True))
        yield _line(insight.figures, "dim")
        yield from (_line(caution, WARNING) for caution in insight.cautions)
        yield from (_line(support) for support in insight.support)
        assert self._quoter
        try:
            for quoted in self._quoter(insight, _PASSAGES):
                yield _line("")
                yield _line(
                    f"From the {quoted.label} corpus", f"bold {colour_of(quoted.population)}"
                )
                for document, text in quoted.passages or ():
                    body = Text.assemble(f"“{printable(text)}” ", (printable(document), "dim"))
                    yield Entry(Text("▏ ", colour_of(quoted.population)), body)
                if quoted.excuse:
                    yield _line(quoted.excuse, "dim")
        except UserError as error:
            yield _line(str(error), WARNING)


def _line(text: str, style: str = "") -> Entry:
    return Entry(Text(), Text(printable(text), style))
