"""The small dialogs: forms to fill in, a confirmation, a page to read and a closed question."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input, Static, Tabs, TextArea

from engine.core.errors import UserError
from engine.core.insight import percent
from engine.core.text import bar, printable
from engine.core.turn import Choice
from engine.questions.openings import for_readers
from engine.questions.question import Question
from opmine_tui.tui.colours import WARNING, colour_of
from opmine_tui.tui.widgets.entries import Entries, Entry
from opmine_tui.wording import for_screen

_AGAINST = re.compile(r"^\s*against:?\s*$", re.I | re.M)  # The line between opposite stems.
_BAR = 20


class Dialog(ModalScreen[None]):
    """A dialog is a frame over the board, with a title above and its keys below."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def __init__(self, title: str, keys: str, *parts: Widget) -> None:
        super().__init__()
        self.frame = Vertical(*parts, classes="dialog")
        self.frame.border_title = Text(printable(title))
        self.frame.border_subtitle = Text(" · ".join(filter(None, [keys, "Esc close"])))

    def compose(self) -> ComposeResult:
        yield self.frame


class _Form(Dialog):
    """A form stays open, with what was typed, until its action has gone through."""

    def __init__(self, title: str, keys: str, *parts: str | Widget) -> None:
        """A part that is text explains the field below it."""
        self._fault = Static(classes="fault")
        widgets = (
            Static(Text(printable(part)), classes="about") if isinstance(part, str) else part
            for part in parts
        )
        super().__init__(title, keys, *widgets, self._fault)

    def submit(self, action: Callable[[], object]) -> None:
        try:
            action()
        except UserError as error:
            self._fault.update(Text(printable(for_screen(error))))
        else:
            self.dismiss()


class Prompt(_Form):
    """A prompt asks for one line."""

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
    """An editor asks for several lines."""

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


class QuestionEditor(_Form):
    """This edits the statement that the texts are read against, and the models' stems."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "ask", priority=True)]

    def __init__(
        self,
        questions: Sequence[Question],
        ask: Callable[[list[Question]], None],
        is_grounded: bool,
    ) -> None:
        """`questions` are one, or one and its opposite."""
        self._questions, self._ask, first = questions, ask, questions[0]
        self._statement = (first.subject.statement or "") if first.subject else ""
        self._field = Input(printable(self._statement), "none", compact=True, select_on_focus=False)
        as_asked = map(for_readers, questions) if is_grounded else questions
        self._stems = "\nagainst\n".join("\n".join(question.stems) for question in as_asked)
        self._area = TextArea(self._stems, compact=True, show_line_numbers=True)
        super().__init__(
            f"Edit “{first.text}”",
            "Ctrl+S ask · Tab next field",
            "The statement. The texts and the responses are read as for it or against it.",
            self._field,
            "One stem a line for the models. With none, only the texts answer.",
            self._area,
        )

    def on_mount(self) -> None:
        self._area.move_cursor(self._area.document.end)
        self.set_focus(self._field if self._statement else self._area)

    @on(Input.Submitted)
    def action_ask(self) -> None:
        self.submit(lambda: self._ask(self._edited()))

    def _edited(self) -> list[Question]:
        questions, statement = list(self._questions), self._field.value.strip()
        if statement != self._statement:
            first = questions[0]
            questions[0] = (
                first.with_statement(statement) if statement else replace(first, subject=None)
            )
        if not self._area.text.strip() and questions[0].subject:
            return [replace(questions[0], stems=())]
        if self._area.text == self._stems and self._stems:
            return questions
        edited: list[Question] = []
        for at, half in enumerate(_AGAINST.split(self._area.text, maxsplit=1)):
            before = questions[at] if at < len(questions) else Question("", ())
            worded = Question.worded(before.text, filter(str.strip, half.splitlines()))
            worded = replace(worded, subject=before.subject)
            edited.append(worded.against(edited[0]) if edited else worded)
        return edited


class Confirm(_Form):
    """This asks yes or no. Enter does nothing, as it may have been meant for the dialog before."""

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
    """A page is a list to read."""

    AUTO_FOCUS = "Entries"

    def __init__(self, title: str, entries: Iterable[Entry], keys: str = "↑ ↓ scroll") -> None:
        self.list = Entries()
        self.list.entries = list(entries)
        super().__init__(title, keys, self.list)


class Tabbed(Dialog):
    """This is a dialog with tabs, which the left and right arrows move between."""

    AUTO_FOCUS = "#list"
    BINDINGS: ClassVar[list[BindingType]] = [("left", "view(-1)"), ("right", "view(1)")]

    def __init__(self, title: str, keys: str, tabs: Tabs, *parts: Widget) -> None:
        self.tabs, tabs.can_focus = tabs, False
        super().__init__(title, keys, tabs, *parts)

    def action_view(self, step: int) -> None:
        (self.tabs.action_next_tab if step > 0 else self.tabs.action_previous_tab)()

    @property
    def active_tab(self) -> int:
        """The number that ends the active tab's id."""
        return int(self.tabs.active.rpartition("-")[2] or 0)


class ChoiceScreen(ModalScreen[None]):
    """This shows the answers to a closed question."""

    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [("escape,enter", "dismiss", "Close")]

    def __init__(self, choice: Choice) -> None:
        super().__init__()
        self.choice = choice

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title = Text(printable(f"{self.choice.stem} …"))
            dialog.border_subtitle = "Exact shares among the options · Esc close"
            for caution in self.choice.cautions:
                yield Static(Text(printable(caution), WARNING))
            yield Static(self._table())
            answers = self.choice.answers.values()
            chances = (f"{answer.label} {100 * answer.coverage:.2g}%" for answer in answers)
            yield Static(Text(printable(f"The chance of any option: {', '.join(chances)}"), "dim"))

    def _table(self) -> Table:
        table = Table("", "", "", box=None, header_style="dim", pad_edge=False)
        for header in ("share", "replicates", "to base"):
            table.add_column(header, justify="right", no_wrap=True)
        for at, option in enumerate(self.choice.options):
            for row, answer in enumerate(self.choice.answers.values()):
                label = Text(printable(answer.label), colour_of(answer.name))
                share, spread, gain = answer.mean[at], "", ""
                if answer.name != answer.base:
                    shares = [100 * replicate[at] for replicate in answer.shares]
                    spread = f"{min(shares):.0f}–{max(shares):.0f}%"
                    gain = f"{100 * self.choice.against_base(answer)[at]:+z.0f} points"
                name = Text("" if row else printable(option), "bold")
                drawn = Text(bar(share, _BAR), colour_of(answer.name))
                table.add_row(name, label, drawn, percent(share), spread, gain)
        return table
