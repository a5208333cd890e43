"""What is kept: the saved sessions, to search, resume, rename or delete, and the pins."""

import asyncio
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import on, work
from textual.binding import Binding, BindingType
from textual.widgets import Input

from engine.core.errors import UserError
from engine.core.text import counted, printable
from engine.sessions import catalogue
from engine.sessions.catalogue import Listed, Query
from opmine_tui.tui.colours import WARNING
from opmine_tui.tui.launch import resumed
from opmine_tui.tui.screens.dialogs import Confirm, Dialog, Page, Prompt
from opmine_tui.tui.widgets import app_of
from opmine_tui.tui.widgets.entries import Entries, Entry
from opmine_tui.wording import for_screen
from opmine_tui.worker import queries

if TYPE_CHECKING:
    from opmine_tui.tui.app import OpmineApp

_TYPING_SECONDS = 0.2


def rename(app: "OpmineApp", path: Path, name: str) -> None:
    """Rename a session. If it is the open one, it is closed meanwhile and opened again."""
    number, is_open = app.turns.number, app.session.holds(path)
    if is_open:
        app.open_session(None)
    try:
        path = catalogue.rename(path, name)
    finally:
        if is_open:
            app.open_session(path, number)
    app.hint.say(f"Renamed to {path}")


def rename_prompt(app: "OpmineApp", path: Path) -> Prompt:
    about = "Its name is its report's title too."
    return Prompt("Rename", about, path.stem, "rename", partial(rename, app, path))


class SessionsScreen(Dialog):
    """This lists the saved sessions that match a search, and the marked one's matches."""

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
            found, faults = await app.reader.call(queries.sessions, app.session.folder, typed)
        except UserError as error:
            found, faults = [], [error]
        self.list.show(map(self._line, found))
        if not found:
            none_at_all = f"There is no session in {app.session.folder}"
            nothing = "No session holds that." if typed.strip() else none_at_all
            self.list.extend([Entry.of_line(nothing, "dim")])
        self.list.extend(Entry.of_line(for_screen(fault), WARNING) for fault in faults)
        self.detail.show([])
        self._searched = typed
        self.list.mark(min(at, len(found) - 1) if found else None)

    def _line(self, listed: Listed) -> Entry:
        facts = [counted(listed.turns, "turn"), counted(listed.responses, "response")]
        if listed.matches:
            facts.append(f"{listed.matches:,} matching")
        if app_of(self).session.holds(listed.path):
            facts.append("open now")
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
        hit = next(iter(listed.hits), None)
        if isinstance(event, Entries.Chosen) and event.entries is self.detail:
            hit = event.entry.subject
        try:
            app.open_session(listed.path, hit.turn if hit else None)
            setup = resumed(app.setup, app.session.writer())
            app.use(setup, setup.find_populations())
            app.warn_of_missing_populations()
        except UserError as error:
            app.complain(error)
            return
        app.hint.say(f"Resumed {listed.path.stem}")
        self.dismiss()

    def action_rename(self) -> None:
        if self.list.marked:
            path = self.list.marked.subject.path
            self.app.push_screen(rename_prompt(app_of(self), path))

    def action_delete(self) -> None:
        if not self.list.marked:
            return
        app, listed = app_of(self), self.list.marked.subject

        def delete() -> None:
            if app.session.holds(listed.path):
                app.open_session(None)
            catalogue.delete(listed.path)

        about = (
            f"{listed.path.stem}, with its {counted(listed.responses, 'response')} and its pins."
        )
        if app.session.holds(listed.path):
            about += " It is the one that is open."
        app.push_screen(Confirm("Delete this session for good?", about, "delete", delete))


class PinsScreen(Page):
    """This lists what is pinned, in the order that the report gives it."""

    def __init__(self) -> None:
        super().__init__(
            "Pinned, as they stood then", [], "Enter edit the note · Delete unpin · c copy"
        )

    def on_mount(self) -> None:
        self.fill()

    def fill(self) -> None:
        app, at = app_of(self), self.list.cursor or 0
        entries = []
        for pin in app.session.pins.values():
            note = f" Note: {printable(pin.note)}" if pin.note else ""
            body = Text.assemble(printable(pin.quotation), (note, "bold"))
            entries.append(Entry(Text("  "), body, pin))
        empty = f"Nothing is pinned. Mark a passage or an insight, and press {app.key_for('pin')}."
        self.list.show(entries or [Entry.of_line(empty, "dim")])
        self.list.mark(min(at, len(entries) - 1) if entries else None)

    @on(Entries.Chosen)
    def _edit(self) -> None:
        app_of(self).command("pin")
