"""Small dialogs: a line or some lines to fill in, a confirmation, and a page to read."""

from collections.abc import Callable, Iterable
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input, Static, TextArea

from engine.core.errors import UserError
from engine.core.text import printable
from opmine_tui.tui.widgets.entries import Entries, Entry


class Dialog(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def __init__(self, title: str, keys: str, *parts: Widget) -> None:
        super().__init__()
        self.frame = Vertical(*parts, classes="dialog")
        self.frame.border_title = Text(printable(title))
        self.frame.border_subtitle = Text(" · ".join(filter(None, [keys, "Esc close"])))

    def compose(self) -> ComposeResult:
        yield self.frame


class _Form(Dialog):
    """It stays open, with what was typed, until its action has gone through."""

    def __init__(self, title: str, keys: str, about: str, field: Widget) -> None:
        self._fault = Static(classes="fault")
        super().__init__(
            title, keys, Static(Text(printable(about)), classes="about"), field, self._fault
        )

    def submit(self, action: Callable[[], object]) -> None:
        try:
            action()
        except UserError as error:
            self._fault.update(
                Text(printable(str(error).replace(", or replace it with --force", "")))
            )
        else:
            self.dismiss()


class Prompt(_Form):
    AUTO_FOCUS = "Input"

    def __init__(
        self, title: str, about: str, text: str, verb: str, apply: Callable[[str], object]
    ) -> None:
        super().__init__(title, f"Enter {verb}", about, Input(printable(text), compact=True))
        self._apply = apply

    @on(Input.Submitted)
    def _enter(self, event: Input.Submitted) -> None:
        self.submit(lambda: self._apply(event.value))


class Editor(_Form):
    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "apply", priority=True)]

    def __init__(
        self, title: str, about: str, text: str, verb: str, apply: Callable[[str], object]
    ) -> None:
        lines = "\n".join(map(printable, text.split("\n")))
        self._area, self._apply = TextArea(lines, compact=True, show_line_numbers=True), apply
        super().__init__(title, f"Ctrl+S {verb}", about, self._area)

    def on_mount(self) -> None:
        self._area.move_cursor(self._area.document.end)
        self.call_after_refresh(self._area.scroll_cursor_visible)

    def action_apply(self) -> None:
        self.submit(lambda: self._apply(self._area.text))


class Confirm(_Form):
    """Enter does nothing, since it may have been meant for the dialog before."""

    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [("y,Y", "agree"), ("n,N", "dismiss")]

    def __init__(self, title: str, about: str, verb: str, apply: Callable[[], object]) -> None:
        super().__init__(
            title, f"y {verb} · n keep", about, Button(f"Yes, {verb}", "error", compact=True)
        )
        self._apply = apply

    @on(Button.Pressed)
    def action_agree(self) -> None:
        self.submit(self._apply)


class Page(Dialog):
    AUTO_FOCUS = "Entries"

    def __init__(self, title: str, entries: Iterable[Entry], keys: str = "↑ ↓ scroll") -> None:
        self.list = Entries()
        self.list.entries = list(entries)
        super().__init__(title, keys, self.list)
