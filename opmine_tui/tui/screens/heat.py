"""The session's heat map: questions by populations, for sentiment or for a class."""

from typing import ClassVar

from rich.text import Text
from textual import on
from textual.binding import BindingType
from textual.widgets import DataTable, Static, Tab, Tabs

from engine.core.text import printable
from engine.report.digests import HeatMap
from opmine_tui.tui.colours import colour_of, heat_style
from opmine_tui.tui.screens.responses import ResponsesScreen
from opmine_tui.tui.screens.tabbed import Tabbed
from opmine_tui.tui.widgets.history import History

_FIGURE, _LONGEST = 7, 14  # A column's least and greatest width.


class HeatScreen(Tabbed):
    BINDINGS: ClassVar[list[BindingType]] = [("space", "view(1)"), ("backspace", "view(-1)")]

    def __init__(self, history: History) -> None:
        self._map = HeatMap([history.digests[number] for number in sorted(history.digests)])
        self._measures = [None, *self._map.classes()]
        titles = (Text(printable(name or self._map.measure)) for name in self._measures)
        tabs = Tabs(*(Tab(title, id=f"measure-{at}") for at, title in enumerate(titles)))
        self._table: DataTable[Text] = DataTable(
            id="list", fixed_columns=1, cell_padding=0, cursor_background_priority="css"
        )
        self._about = Static(classes="about")
        keys = "Space next measure · arrows move · Enter responses"
        super().__init__(
            "Heat map, which describes and tests nothing", keys, tabs, self._table, self._about
        )

    @property
    def _class(self) -> str | None:
        return self._measures[int(self.tabs.active.rpartition("-")[2] or 0)]

    @on(Tabs.TabActivated)
    def on_resize(self) -> None:
        table, heat, place = self._table, self._map, self._table.cursor_coordinate
        room, names = (
            self.app.size.width - 5,
            [Text(printable(topic.name)) for topic in heat.topics],
        )
        width = max(
            _FIGURE,
            min(_LONGEST, (room - min(room // 3, max(map(len, names)) + 1)) // len(heat.labels)),
        )
        first = max(
            12, min(room - width * len(heat.labels), max(name.cell_len for name in names) + 2)
        )
        table.clear(columns=True)
        table.add_column("", width=first)
        for name, label in heat.labels.items():
            table.add_column(
                _fitted(Text(printable(label), colour_of(name), justify="center"), width - 1),
                width=width,
            )
        for question, patches in zip(names, heat.patches(self._class), strict=True):
            cells = (
                Text(
                    patch.figure.center(width), heat_style(patch.heat, self.app.current_theme.dark)
                )
                if patch
                else Text()
                for patch in patches
            )
            table.add_row(_fitted(question, first - 1), *cells)
        table.move_cursor(row=place.row, column=max(1, place.column))

    @on(DataTable.CellHighlighted)
    def _describe(self, event: DataTable.CellHighlighted) -> None:
        row, column = event.coordinate
        what = (
            f'Share of responses in "{self._class}"' if self._class else f"Mean {self._map.measure}"
        )
        who = ["all", *self._map.labels.values()][column]
        self._about.update(Text(printable(f'{what}: {who} on "{self._map.topics[row].name}".')))

    @on(DataTable.CellSelected)
    def _open(self, event: DataTable.CellSelected) -> None:
        row, column = event.coordinate
        turns = tuple(turn.number for turn in self._map.topics[row].turns)
        self.app.push_screen(
            ResponsesScreen((turns, self._class or ""), ["", *self._map.labels][column])
        )


def _fitted(text: Text, width: int) -> Text:
    text.truncate(width, overflow="ellipsis")
    return text
