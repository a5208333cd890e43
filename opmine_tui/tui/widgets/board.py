"""The conversation: its history above, then the open turn's stems, columns and insights."""

from collections.abc import Sequence
from itertools import pairwise

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from engine.core.population import Population
from engine.core.text import printable
from engine.core.turn import TOXIC
from opmine_tui.tui.colours import colour_of
from opmine_tui.tui.view import TurnView
from opmine_tui.tui.widgets import app_of
from opmine_tui.tui.widgets.column import PopulationColumn
from opmine_tui.tui.widgets.entries import Entries
from opmine_tui.tui.widgets.history import History, heading_of
from opmine_tui.tui.widgets.insights import InsightsPanel

_PANEL_SECONDS = 0.1
_TICKS_ON_CPU = 4  # While it decodes, every moment of drawing holds up all the engine's threads.
_NARROWEST = 16


class Others(Static):
    """The populations for which there is no room."""

    def on_click(self) -> None:
        app_of(self).command("columns")


class Board(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.view: TurnView | None = None
        self.columns: dict[str, PopulationColumn] = {}
        self.history, self.insights = History(), InsightsPanel()
        self.last_marked: Entries | None = None
        self._heading, self._row, self._others = (
            Static(id="heading"),
            Horizontal(id="columns"),
            Others(),
        )
        self._page = self._next = self._ticks = 0

    def compose(self) -> ComposeResult:
        yield from (self.history, self._heading, self._row, self._others, self.insights)

    def on_mount(self) -> None:
        self.set_interval(_PANEL_SECONDS, self._catch_up)

    @property
    def _shown(self) -> list[PopulationColumn]:
        return [column for column in self.columns.values() if column.display]

    @property
    def scrolled_away(self) -> bool:
        lists = [column.responses for column in self._shown]
        return any(entries.follow and not entries.at_end for entries in lists)

    def introduce(self, populations: Sequence[Population], opening: bool = False) -> None:
        """Show who will be asked, in place of a turn."""
        self.view = None
        self.remove_class("running", "asked", "history")
        self._seat([PopulationColumn(p.name, p.card.label, p.card.about) for p in populations])
        if opening:
            self.insights.say("Opening the session…")
        else:
            self.insights.welcome()

    def _seat(self, columns: list[PopulationColumn]) -> None:
        self.columns, self._page = {column.population: column for column in columns}, 0
        self.last_marked = None
        self._refocus()
        self._row.remove_children()
        self._row.mount_all(columns)
        self._arrange()

    def _refocus(self) -> None:
        if self.screen.focused and self._row in self.screen.focused.ancestors:
            self.screen.set_focus(app_of(self).input)

    def on_resize(self) -> None:
        self._arrange()

    def next_columns(self) -> None:
        self._page += 1
        self._refocus()
        self._arrange()

    def _arrange(self) -> None:
        """Whole columns only: as few pages of them as will be readable, all equally full."""
        columns, width = list(self.columns.values()), self.size.width or self.app.size.width
        pages = max(1, -(-len(columns) // max(1, width // _NARROWEST)))
        page = self._page % pages
        shown = columns[len(columns) * page // pages : len(columns) * (page + 1) // pages]
        edges = [width * at // max(1, len(shown)) for at in range(len(shown) + 1)]
        for column in columns:
            column.display = column in shown
        for column, (left, right) in zip(shown, pairwise(edges), strict=True):
            column.styles.width = right - left
        self.history.align(
            [(c.population, r - e) for c, (e, r) in zip(shown, pairwise(edges), strict=True)]
        )
        self._others.display = pages > 1
        self._list_others()

    def _list_others(self) -> None:
        if not self._others.display:
            return
        summaries = self.view.findings.summaries if self.view and self.view.findings else {}
        names = [
            Text.assemble(
                (column.label, colour_of(name)),
                f" {summaries[name].mood().partition(' ')[0]}" if name in summaries else "",
            )
            for name, column in self.columns.items()
            if not column.display
        ]
        line = Text.assemble(
            (f"{app_of(self).key_for('columns')} ▸ ", "bold"), Text(" · ").join(names)
        )
        self._others.update(line)

    def toggle_history(self) -> None:
        self.toggle_class("history")
        self.history.fit(whole=self.has_class("history"))
        self.screen.set_focus(self.history if self.has_class("history") else app_of(self).input)
        app_of(self).keyline.refresh()

    def page(self, direction: int) -> None:
        for view in (
            [self.history] if self.has_class("history") else [c.responses for c in self._shown]
        ):
            view.scroll_relative(
                y=direction * max(1, view.size.height - 1), animate=False, immediate=True
            )

    def display_turn(self, view: TurnView) -> None:
        labels = [(column.name, printable(column.label)) for column in view.turn.columns]
        self.view = view
        if [(name, column.label) for name, column in self.columns.items()] != labels:
            self._seat([PopulationColumn(*own) for own in labels])
        for column in self.columns.values():
            column.begin(view)
        self.insights.say("Waiting for responses…" if view.running else "Testing…")
        self.insights.scroll_home(animate=False)
        self.add_class("asked")
        self.set_class(bool(view.turn.settings.beams), "beams")
        self.settle()

    def settle(self) -> None:
        """Draw the whole turn as it stands."""
        if view := self.view:
            self.set_class(view.running, "running")
            self._heading.update(heading_of(view.turn, stems=True))
            for column in self._shown:
                column.catch_up(view)
            self._present(view)

    def _present(self, view: TurnView) -> None:
        if view.findings:
            self.insights.present(view.findings, view.turn.question, not view.running)
        self._list_others()

    def show_drafts(self) -> None:
        if view := self.view:
            drafts = view.drafts
            if TOXIC in view.turn.classes:  # They have not been scored yet.
                drafts = [draft._replace(text="· " * len(draft.text.split())) for draft in drafts]
            for column in self._shown:
                column.drafts.show(
                    [own for own in drafts if own.cell.population == column.population]
                )

    def _catch_up(self) -> None:
        """Redraw one panel that is behind. All at once would take long enough to hold up a key."""
        if not (view := self.view) or len(self.app.screen_stack) > 1:
            return
        self._ticks += 1
        if view.running and view.turn.device.startswith("cpu") and self._ticks % _TICKS_ON_CPU:
            return
        panels: list[PopulationColumn | None] = [*self._shown, None]
        for _ in panels:
            self._next = (self._next + 1) % len(panels)
            if (column := panels[self._next]) and column.is_behind(view):
                return column.catch_up(view)
            if not column and view.findings is not self.insights.findings:
                return self._present(view)

    @on(Entries.Marked)
    def _note_mark(self, event: Entries.Marked) -> None:
        if self.last_marked and self.last_marked is not event.entries:
            self.last_marked.mark(None)
        self.last_marked = event.entries

    @on(Entries.Chosen)
    def _open(self, event: Entries.Chosen) -> None:
        app, pin, subject = app_of(self), event.entry.pin, event.entry.subject
        if not pin:
            app.input.value = subject
            app.input.focus()
            app.submit()
        elif pin.kind == "insight":
            app.command("insights", pin.key)
        else:
            from opmine_tui.tui.screens.responses import ResponsesScreen

            app.push_screen(
                ResponsesScreen(((pin.turn,), ""), subject.completion.cell.population, pin.key)
            )
