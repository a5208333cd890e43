"""What is pinned, in the order that the report gives it."""

from rich.text import Text
from textual import on

from engine.core.text import printable
from opmine_tui.tui.screens.dialogs import Page
from opmine_tui.tui.widgets import app_of
from opmine_tui.tui.widgets.entries import Entries, Entry


class PinsScreen(Page):
    def __init__(self) -> None:
        super().__init__(
            "Pinned, as they stood then", [], "Enter edit the note · Delete unpin · c copy"
        )

    def on_mount(self) -> None:
        self.fill()

    def fill(self) -> None:
        app, at = app_of(self), self.list.cursor or 0
        entries = [
            Entry(
                Text("  "),
                Text.assemble(
                    printable(pin.quotation),
                    (f" Note: {printable(pin.note)}" * bool(pin.note), "bold"),
                ),
                pin,
            )
            for pin in app.book.pins.values()
        ]
        empty = f"Nothing is pinned. Mark an insight or a response, and press {app.key_for('pin')}."
        self.list.show(entries or [Entry.of_line(empty, "dim")])
        self.list.mark(min(at, len(entries) - 1) if entries else None)

    @on(Entries.Chosen)
    def _edit(self) -> None:
        app_of(self).command("pin")
