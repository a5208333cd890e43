"""The top line, of settings and the engine's state, and the bottom line, of keys."""

from itertools import accumulate

from rich.text import Text
from textual import events
from textual.widget import Widget

from engine.core.text import printable
from opmine_tui.tui.commands.table import COMMANDS
from opmine_tui.tui.widgets import app_of

_NAME, _BAR = "opmine  ", 10
# The first are the last to go where the line is short.
_BY_NEED = (
    "cancel",
    "restart",
    "help",
    "quit",
    "insights",
    "export",
    "decoder",
    "populations",
    "tune",
)


class StatusLine(Widget):
    settings = label = ""
    state = ""
    fraction: float | None = None

    def show_settings(self, settings: str) -> None:
        self.settings = settings
        self.refresh()

    def show_label(self, label: str) -> None:
        self.label = label
        self.refresh()

    def show_state(self, state: str, fraction: float | None = None) -> None:
        self.state, self.fraction = printable(state), fraction
        self.refresh()

    def render(self) -> Text:
        right = Text(self.state)
        if self.fraction is not None:
            filled = round(self.fraction * _BAR)
            right = Text.assemble("━" * filled, ("─" * (_BAR - filled), "dim"), " ", right)
        parts, room = self.settings.split(" · "), self.size.width - right.cell_len - len(_NAME) - 1
        while parts[1:] and len(" · ".join(parts)) > room:
            parts.pop()
        label = (f" {self.label} ", "bold reverse") if self.label else " · ".join(parts)
        left = Text.assemble((_NAME, "bold"), label)
        left.truncate(max(1, self.size.width - right.cell_len - 1), overflow="ellipsis", pad=True)
        return Text.assemble(left, " ", right, no_wrap=True)


class KeyLine(Widget):
    """As many whole keys as fit. Each can be clicked."""

    _places: tuple[tuple[int, str], ...] = ()  # Where each command's part of the line ends.

    def render(self) -> Text:
        app, parts, room = app_of(self), {}, self.size.width
        usable = {"cancel": app.desk.busy, "restart": app.desk.dead}
        usable |= dict.fromkeys(
            ("insights", "export", "responses", "map", "history"), bool(app.pages.number)
        )
        for name in dict.fromkeys([*_BY_NEED, *COMMANDS]):
            key, label = app.key_for(name).replace("Ctrl+", "^"), COMMANDS[name].label
            part = Text.assemble(" ", (key, "bold"), f" {label} ")
            if label and usable.get(name, True) and part.cell_len <= room:
                parts[name], room = part, room - part.cell_len
        names = sorted(
            parts,
            key=lambda name: (
                name == "quit",
                name != "cancel",
                app.key_for(name)[0] != "F",
                app.key_for(name),
            ),
        )
        self._places = tuple(
            zip(accumulate(parts[name].cell_len for name in names), names, strict=True)
        )
        return Text("", no_wrap=True).join(parts[name] for name in names)

    def on_click(self, event: events.Click) -> None:
        if name := next((name for end, name in self._places if event.x < end), None):
            app_of(self).command(name)
