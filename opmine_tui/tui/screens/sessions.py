"""The saved sessions: searching, resuming, renaming and deleting them."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.binding import Binding, BindingType
from textual.widgets import Input

from engine.core.errors import UserError
from engine.core.text import counted, printable
from engine.sessions import catalogue
from engine.sessions.catalogue import Listed, Query
from opmine_tui.tui.colours import WARNING
from opmine_tui.tui.launch import still_here
from opmine_tui.tui.screens.dialogs import Confirm, Dialog, Prompt
from opmine_tui.tui.widgets import app_of
from opmine_tui.tui.widgets.entries import Entries, Entry
from opmine_tui.worker import reading

_TYPING_SECONDS = 0.2


def renaming(path: Path, rename: Callable[[str], None]) -> Prompt:
    return Prompt("Rename", "Its name is its report's title too.", path.stem, "rename", rename)


class SessionsScreen(Dialog):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step(-1)"),
        Binding("down", "step(1)"),
        Binding("ctrl+r", "rename"),
        Binding("ctrl+d", "delete", priority=True),
    ]

    def __init__(self, words: str) -> None:
        self._field = Input(
            printable(words), "Search names, questions, responses and notes", compact=True
        )
        self.list, self.detail = Entries(id="list"), Entries(id="detail")
        self._searched: str | None = None
        keys = "Enter resume · Ctrl+R rename · Ctrl+D delete · Tab matches"
        super().__init__("Sessions", keys, self._field, self.list, self.detail)
        self.list.can_focus = False

    def on_screen_resume(self) -> None:
        self._search(0)

    @on(Input.Changed)
    def _typed(self) -> None:
        self._search(_TYPING_SECONDS)

    @work(exclusive=True)
    async def _search(self, delay: float) -> None:
        self._searched = None
        await asyncio.sleep(delay)
        app, typed, at = app_of(self), self._field.value, 0 if delay else self.list.cursor or 0
        try:
            found, faults = await app.helper.call(reading.sessions, app.book.folder, typed)
        except UserError as error:
            found, faults = [], [str(error)]
        nothing = (
            "No session holds that."
            if typed.strip()
            else f"There is no session in {app.book.folder}"
        )
        self.list.show(map(self._line, found))
        self.list.extend([Entry.of_line(nothing, "dim")] * (not found))
        self.list.extend(Entry.of_line(fault, WARNING) for fault in faults)
        self.detail.show([])
        self._searched = typed
        self.list.mark(min(at, len(found) - 1) if found else None)

    def _line(self, listed: Listed) -> Entry:
        facts = [counted(listed.turns, "turn"), counted(listed.responses, "response")]
        facts += [f"{listed.matches:,} matching"] * bool(listed.matches)
        facts += ["open now"] * app_of(self).book.holds(listed.path)
        body = Text.assemble(
            (printable(listed.path.stem), "bold"), (f" {' · '.join(facts)}", "dim")
        )
        return Entry(Text(f"{listed.changed:%Y-%m-%d %H:%M} ", "dim"), body, subject=listed)

    def action_step(self, step: int) -> None:
        self.list.action_step(step)

    @on(Entries.Marked, "#list")
    def _describe(self, event: Entries.Marked) -> None:
        self.detail.show(self._hits(event.entry.subject))

    def _hits(self, listed: Listed) -> Iterator[Entry]:
        if not listed.hits:
            yield Entry.of_line(f"It begins with: {listed.question}")
        for hit in listed.hits:
            text = Text(printable(hit.text))
            for pattern in Query(self._searched or "").patterns:
                text.highlight_regex(pattern, "bold underline")
            yield Entry(
                Text("  "), Text.assemble((f"{printable(hit.place)}: ", "dim"), text), subject=hit
            )

    @on(Input.Submitted)
    @on(Entries.Chosen)
    def _resume(self, event: Input.Submitted | Entries.Chosen) -> None:
        if not (self.list.marked and self._searched is not None):
            return
        app, listed = app_of(self), self.list.marked.subject
        in_detail = isinstance(event, Entries.Chosen) and event.entries is self.detail
        hit = (
            event.entry.subject
            if in_detail and isinstance(event, Entries.Chosen)
            else next(iter(listed.hits), None)
        )
        try:
            app.pages.switch(listed.path, hit and hit.turn)
            if last := app.book.writer().last_turn():
                app.analysis = last.analysis or app.analysis
                app.use(last.settings, still_here(last))
        except UserError as error:
            app.complain(error)
            return
        app.hint.say(f"Resumed {listed.path.stem}")
        self.dismiss()

    def action_rename(self) -> None:
        if self.list.marked:
            path = self.list.marked.subject.path
            self.app.push_screen(renaming(path, partial(app_of(self).pages.rename, path)))

    def action_delete(self) -> None:
        if not self.list.marked:
            return
        app, listed = app_of(self), self.list.marked.subject

        def delete() -> None:
            if app.book.holds(listed.path):
                app.pages.switch(None)
            catalogue.delete(listed.path)

        about = (
            f"{listed.path.stem}, with its {counted(listed.responses, 'response')} and its pins."
        )
        about += " It is the one that is open." * app.book.holds(listed.path)
        app.push_screen(Confirm("Delete this session for good?", about, "delete", delete))
