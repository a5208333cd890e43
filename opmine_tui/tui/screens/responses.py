"""The responses behind an insight, a class or a term, or all those of a question."""

from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.binding import BindingType
from textual.widgets import Input, Tab, Tabs

from engine.core.errors import UserError
from engine.core.insight import Insight, under
from engine.core.text import printable
from opmine_tui.tui.colours import WARNING
from opmine_tui.tui.screens.tabbed import Tabbed
from opmine_tui.tui.widgets import app_of, evidence
from opmine_tui.tui.widgets.entries import Entries, Entry
from opmine_tui.worker import reading

_MOST = 1_000  # Of one side, or of all sides together.


class ResponsesScreen(Tabbed):
    BINDINGS: ClassVar[list[BindingType]] = [("slash", "look_for")]

    def __init__(
        self, subject: Insight | tuple[tuple[int, ...], str], population: str = "", key: str = ""
    ) -> None:
        """Of an insight, or of some turns and a term. It opens at a population and a pin's key."""
        self._subject, self._population, self._key = subject, population, key
        self._found: reading.Evidence | None = None
        term = (subject.term or "") if isinstance(subject, Insight) else subject[1]
        self._field = Input(
            printable(term), "A class, a word or a phrase to look for", compact=True
        )
        self.list = Entries(id="list")
        keys = "← → population · / look for · i inspect · p pin · c copy"
        super().__init__("Responses", keys, Tabs(), self._field, self.list)

    def on_mount(self) -> None:
        self._read()

    def action_look_for(self) -> None:
        self.set_focus(self._field)

    @on(Input.Submitted)
    def _look_for(self, event: Input.Submitted) -> None:
        if self._found:
            self._subject = (tuple(self._found.turns), event.value)
        elif not isinstance(self._subject, Insight):
            self._subject = (self._subject[0], event.value)
        self.list.focus()
        self._read()

    @work(exclusive=True)
    async def _read(self) -> None:
        app = app_of(self)
        self.list.show([Entry.of_line("Reading…", "dim")])
        try:
            found = await app.helper.call(reading.evidence, app.book.path, self._subject, _MOST)
        except UserError as error:
            self.list.show([Entry.of_line(str(error), WARNING)])
            return
        self._found = found
        questions = " and ".join(
            dict.fromkeys(
                f'"{turn.question}"{under(turn.settings.decoding)}' for turn in found.turns.values()
            )
        )
        holding = f" that mention {found.focus.subject}" * bool(found.focus.term)
        self.frame.border_title = Text(printable(f"Responses to {questions}{holding}"))
        names = [side.population for side in found.sides]
        wanted = names.index(self._population) + 1 if self._population in names else 0
        await self.tabs.clear()
        for at, label in enumerate(["All", *(side.label for side in found.sides)]):
            await self.tabs.add_tab(Tab(Text(printable(label)), id=f"side-{at}"))
        self.tabs.active = f"side-{wanted}"

    @on(Tabs.TabActivated)
    def _fill(self, event: Tabs.TabActivated) -> None:
        if not (found := self._found) or event.tab.id != self.tabs.active:
            return
        if at := int(self.tabs.active.removeprefix("side-")):
            sides = found.sides[at - 1 : at]
        else:
            sides = [
                replace(side, shown=side.shown[: _MOST // len(found.sides)]) for side in found.sides
            ]
        parts = (evidence.plot, evidence.passages, evidence.responses)
        self.list.show(entry for part in parts for entry in part(found, sides))
        self.list.scroll_home(animate=False, immediate=True)
        self.list.mark(self.list.find(self._key))
