"""What the session has found, in a few sentences for each question."""

from rich.text import Text
from textual import on, work

from engine.core.errors import UserError
from engine.core.text import printable
from opmine_tui.tui.colours import WARNING
from opmine_tui.tui.screens.dialogs import Page
from opmine_tui.tui.widgets import app_of
from opmine_tui.tui.widgets.entries import BLANK, Entries, Entry
from opmine_tui.wording import for_screen
from opmine_tui.worker import queries


class SummaryScreen(Page):
    """This lists each question with its answer. Choosing one opens its turn."""

    def __init__(self) -> None:
        waiting = [Entry.of_line("Reading the session…", "dim")]
        super().__init__("Summary", waiting, "↑ ↓ choose · Enter open its turn · c copy")

    @work
    async def on_mount(self) -> None:
        app = app_of(self)
        try:
            points = await app.reader.call(queries.summary, app.session.path)
        except UserError as error:
            self.list.show([Entry.of_line(for_screen(error), WARNING)])
            return
        entries = []
        for point in points:
            question = Text(printable(point.question), "bold")
            entries.append(Entry(Text(f"{point.turn:>2} ▸ ", "dim"), question, subject=point.turn))
            entries += (Entry(Text("     "), Text(printable(said))) for said in point.sentences)
            entries.append(BLANK)
        self.list.show(entries)

    @on(Entries.Chosen)
    def _open(self, event: Entries.Chosen) -> None:
        event.stop()
        self.dismiss()
        app_of(self).command("turn", str(event.entry.subject))
