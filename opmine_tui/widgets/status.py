"""The top line: the next question's settings on the left, and the engine's state on the right."""

from rich.text import Text
from textual.widget import Widget

from engine.text import printable

_BAR = 10


class StatusLine(Widget):
    settings = ""
    state = ""
    fraction: float | None = None

    def show_settings(self, settings: str) -> None:
        self.settings = settings
        self.refresh()

    def show_state(self, state: str, fraction: float | None = None) -> None:
        self.state, self.fraction = printable(state), fraction
        self.refresh()

    def render(self) -> Text:
        right = Text(self.state)
        if self.fraction is not None:
            filled = round(self.fraction * _BAR)
            right = Text.assemble("━" * filled, ("─" * (_BAR - filled), "dim"), " ", right)
        left = Text.assemble(("opmine  ", "bold"), self.settings)
        left.truncate(max(1, self.size.width - right.cell_len - 1), overflow="ellipsis", pad=True)
        return Text.assemble(left, " ", right, no_wrap=True)
