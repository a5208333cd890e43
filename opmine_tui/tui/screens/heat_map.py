"""The session's heat map: statements or questions down the side, and populations across."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import on
from textual.binding import BindingType
from textual.widgets import DataTable, Static, Tab, Tabs

from engine.core.errors import UserError
from engine.core.text import printable
from engine.core.views import CorpusView, Subject
from engine.report.digests import Digest, HeatMap
from opmine_tui.tui.colours import colour_of, heat_style
from opmine_tui.tui.screens.dialogs import Tabbed
from opmine_tui.tui.screens.evidence import ResponsesScreen
from opmine_tui.tui.screens.passages import PassagesScreen
from opmine_tui.tui.widgets import app_of, fitting
from opmine_tui.worker import queries
from opmine_tui.worker.queries import TermSearch

_NARROWEST, _WIDEST = 8, 18  # Of a population's column.


class Cell(NamedTuple):
    """A cell is what one population gave on one statement or question."""

    wordings: tuple[str, ...]  # The longest first.
    heat: float  # From -1 to 1.
    about: str
    opens: CorpusView | TermSearch


class Grid(NamedTuple):
    """A grid is the map of one measure."""

    measure: str
    labels: dict[str, str]  # By the population's name.
    rows: list[tuple[str, dict[str, Cell]]]


def _grid_of_views(views: Sequence[CorpusView]) -> Grid:
    """Return the verdicts. Where a statement was asked again, the later reading stands."""
    labels: dict[str, str] = {}
    rows: dict[Subject, dict[str, Cell]] = {}
    for view in views:
        if not (standing := view.standing):
            continue
        verdict, counts = standing.verdict, standing.passages
        wordings: tuple[str, ...] = (verdict,)
        heat = 0.0
        if verdict != "silent":
            wordings = (f"{verdict.upper()} {counts.in_favour}:{counts.against}", verdict.upper())
            heat = 2 * (standing.share or 0) - 1
        about = f'{view.label} on "{view.subject.title}": {counts}. {standing.basis}'
        labels[view.population] = view.label
        rows.setdefault(view.subject, {})[view.population] = Cell(wordings, heat, about, view)
    return Grid("views", labels, [(subject.title, cells) for subject, cells in rows.items()])


def _grid_of_responses(heat_map: HeatMap, class_: str | None) -> Grid:
    """Return the shares of responses in a class or, with no class, their mean sentiment."""
    what = f'Share of responses in "{class_}"' if class_ else f"Mean {heat_map.measure}"
    rows = []
    for topic, patches in zip(heat_map.topics, heat_map.patches(class_), strict=True):
        search = TermSearch(tuple(turn.number for turn in topic.turns), class_ or "")
        cells = {
            name: Cell((patch.figure,), patch.heat, f'{what}: {label} on "{topic.name}".', search)
            for (name, label), patch in zip(heat_map.labels.items(), patches, strict=True)
            if patch
        }
        rows.append((topic.name, cells))
    return Grid(class_ or heat_map.measure, heat_map.labels, rows)


class HeatMapScreen(Tabbed):
    """This has a tab for the texts' views, one for the responses' sentiment and one a class."""

    BINDINGS: ClassVar[list[BindingType]] = [("space", "view(1)"), ("backspace", "view(-1)")]

    def __init__(self, digests: Sequence[Digest], views: Sequence[CorpusView]) -> None:
        heat_map = HeatMap(digests)
        grids = [_grid_of_views(views)]
        grids += (_grid_of_responses(heat_map, name) for name in [None, *heat_map.classes()])
        self._grids = [grid for grid in grids if grid.rows]
        if not self._grids:
            raise UserError("The heat map needs a turn that has ended. Ask a question first.")
        titles = (Text(printable(grid.measure)) for grid in self._grids)
        tabs = Tabs(*(Tab(title, id=f"measure-{at}") for at, title in enumerate(titles)))
        self._table: DataTable[Text] = DataTable(
            id="list", fixed_columns=1, cell_padding=0, cursor_background_priority="css"
        )
        self._about = Static(classes="about")
        keys = "Space next measure · arrows move · Enter its texts"
        title = "Heat map, which describes and tests nothing"
        super().__init__(title, keys, tabs, self._table, self._about)

    @on(Tabs.TabActivated)
    def on_resize(self) -> None:
        table, grid = self._table, self._grids[self.active_tab]
        place, is_dark = table.cursor_coordinate, self.app.current_theme.dark
        room, longest = self.app.size.width - 5, max(len(name) for name, _ in grid.rows) + 2
        width = (room - min(room // 3, longest)) // len(grid.labels)
        width = max(_NARROWEST, min(_WIDEST, width))
        first = max(12, min(room - width * len(grid.labels), longest))
        table.clear(columns=True)
        table.add_column("", width=first)
        for name, label in grid.labels.items():
            heading = fitting(width - 1, label, style=colour_of(name))
            heading.align("center", width)
            table.add_column(heading, width=width)
        for question, cells in grid.rows:
            row = [fitting(first - 1, question, style="")]
            for cell in map(cells.get, grid.labels):
                figure = fitting(width - 1, *cell.wordings).plain.center(width) if cell else ""
                row.append(Text(figure, heat_style(cell.heat, is_dark) if cell else ""))
            table.add_row(*row)
        table.move_cursor(row=place.row, column=max(1, place.column))
        self._describe()

    def _marked(self) -> tuple[str, Cell | None]:
        """Return the population under the cursor and its cell, or else the row's first cell."""
        grid, (row, column) = self._grids[self.active_tab], self._table.cursor_coordinate
        if row >= len(grid.rows) or column > len(grid.labels):  # It has yet to be redrawn.
            return "", None
        cells, name = grid.rows[row][1], ["", *grid.labels][column]
        return name, cells.get(name) if name else next(iter(cells.values()), None)

    @on(DataTable.CellHighlighted)
    def _describe(self) -> None:
        name, cell = self._marked()
        self._about.update(Text(printable(cell.about if name and cell else "")))

    @on(DataTable.CellSelected)
    def _open(self) -> None:
        app, (name, cell) = app_of(self), self._marked()

        async def open_passages(turn: int) -> None:
            views = await app.reader.call(queries.views, app.session.path, turn)
            app.show(PassagesScreen(views, name))

        if cell and isinstance(cell.opens, CorpusView):
            app.attempt(open_passages(cell.opens.turn))
        elif cell and isinstance(cell.opens, TermSearch):
            app.show(ResponsesScreen(cell.opens, name))
