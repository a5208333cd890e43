"""The top line, of settings and the engine's state, and the bottom line, of keys."""

from itertools import accumulate

from rich.text import Text
from textual import events
from textual.widget import Widget

from engine.core.progress import Progress
from engine.core.text import duration, printable
from engine.workflows.setup import Setup
from opmine_tui.meter import Meter
from opmine_tui.tui.commands import COMMANDS
from opmine_tui.tui.widgets import app_of

_NAME, _BAR = "opmine  ", 10
# The first are the last to go where the line is short.
_BY_NEED = (
    "cancel", "restart", "help", "quit", "passages", "insights", "export", "tune", "populations",
)  # fmt: skip
_WIDE = 100  # With fewer cells, the speed gives way to a questionnaire's progress.


class StatusLine(Widget):
    """The top line has the settings at the left, and the engine's state at the right."""

    def __init__(self) -> None:
        super().__init__()
        self.settings = self.label = self.state = ""
        self.fraction: float | None = None
        self.speed = 0.0  # In tokens a second.
        self._meter = Meter()

    def show_setup(self, setup: Setup) -> None:
        self.settings = setup.settings.describe()
        if setup.analysis.toxicity:
            self.settings += " · toxicity"
        self.refresh()

    def begin(self, state: str) -> None:
        """Start on another request, whose speed is not yet known."""
        self._meter, self.speed = Meter(), 0.0
        self.show_state(state)

    def show_progress(self, progress: Progress) -> None:
        done, total = progress.done, progress.total
        if progress.stage != "answering" or total is None:
            self.show_state(self._meter.read(progress), done / total if total else None)
            return
        parts = [progress.detail, f"{done:,}/{total:,}"]
        if left := self._meter.left(progress):
            parts.append(f"{duration(left)} left")
        if self.speed and (self.app.size.width >= _WIDE or not progress.detail):
            parts.append(f"{self.speed:,.0f} tok/s")
        self.show_state(" · ".join(filter(None, parts)), done / total if total else None)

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
    """The bottom line names as many whole keys as fit. Each can be clicked."""

    _places: tuple[tuple[int, str], ...] = ()  # Where each command's part of the line ends.

    def render(self) -> Text:
        app, parts, room = app_of(self), {}, self.size.width
        usable = {"cancel": app.queue.is_busy, "restart": app.queue.is_stopped}
        usable |= dict.fromkeys(("insights", "export", "map", "history"), bool(app.turns.number))
        turn = app.board.shown.turn if app.board.shown else None
        usable["passages"] = bool(turn and turn.subject)
        usable["responses"] = bool(turn and turn.speakers)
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
