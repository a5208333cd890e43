"""A dialog with views that the left and right arrows move between."""

from typing import ClassVar

from textual.binding import BindingType
from textual.widget import Widget
from textual.widgets import Tabs

from opmine_tui.tui.screens.dialogs import Dialog


class Tabbed(Dialog):
    AUTO_FOCUS = "#list"
    BINDINGS: ClassVar[list[BindingType]] = [("left", "view(-1)"), ("right", "view(1)")]

    def __init__(self, title: str, keys: str, tabs: Tabs, *parts: Widget) -> None:
        self.tabs, tabs.can_focus = tabs, False
        super().__init__(title, keys, tabs, *parts)

    def action_view(self, step: int) -> None:
        (self.tabs.action_next_tab if step > 0 else self.tabs.action_previous_tab)()
