"""One generated response, with the real passages that its model had just read."""

from rich.text import Text
from textual import work

from engine.core.errors import UserError
from engine.core.text import counted, printable
from engine.core.turn import Response
from engine.core.views import ReadPassage
from opmine_tui.tui.colours import WARNING
from opmine_tui.tui.screens.dialogs import Page
from opmine_tui.tui.widgets import app_of
from opmine_tui.tui.widgets.entries import BLANK, Entry
from opmine_tui.tui.widgets.quotations import passage_entry
from opmine_tui.tui.widgets.responses import response_entry
from opmine_tui.wording import for_screen
from opmine_tui.worker import queries

_EXTRAPOLATED = "The corpus says too little on this subject, so the answer is an extrapolation."


class SourcesScreen(Page):
    """This leads from a response to its sources, each of which opens in its context."""

    def __init__(self, turn: int, response: Response) -> None:
        self._number, self._response = turn, response
        keys = "Enter a passage's context · i inspect · p pin · c copy"
        super().__init__("A generated response and its sources", [], keys)

    @work
    async def on_mount(self) -> None:
        app, item = app_of(self), self._response.completion
        try:
            views = await app.reader.call(queries.grounds, app.session.path, self._number)
        except UserError as error:
            self.list.show([Entry.of_line(for_screen(error), WARNING)])
            return
        assert app.session.reader
        turn = app.session.reader.turn(self._number)
        [column] = (column for column in turn.columns if column.name == item.cell.population)
        [view] = (view for view in views if view.population == column.name)
        writer = "An untuned model" if column.speaks_untuned else f"The {column.label} model"
        response = response_entry(turn, self._response, item.lead)
        scores = {passage.match.position: passage.score for passage in view.sample.passages}
        read = f"It had just read {counted(len(item.sources), 'real passage')} of {column.label}:"
        entries = [
            Entry(Text(), Text(printable(f"{writer} wrote this. It is no quotation."), "bold")),
            response._replace(body=response.unfolded or response.body, unfolded=None),
            *([Entry.of_line(_EXTRAPOLATED, WARNING)] if item.is_extrapolated else []),
            BLANK,
            Entry.of_line(read, "bold"),
            *(passage_entry(view, ReadPassage(s, scores.get(s.position))) for s in item.sources),
        ]
        self.list.show(entries)
        self.list.mark(1)
