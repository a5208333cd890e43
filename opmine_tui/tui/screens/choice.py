"""The answers to a closed question."""

from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from engine.core.insight import percent
from engine.core.text import bar, printable
from engine.core.turn import Choice
from opmine_tui.tui.colours import WARNING, colour_of

_BAR = 20


class ChoiceScreen(ModalScreen[None]):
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
                own, share = [100 * shares[at] for shares in answer.shares], answer.mean[at]
                gain = 100 * self.choice.against_base(answer)[at]
                tuned = answer.name != answer.base
                table.add_row(
                    Text(printable(option) * (not row), "bold"),
                    Text(printable(answer.label), colour_of(answer.name)),
                    Text(bar(share, _BAR), colour_of(answer.name)),
                    percent(share),
                    f"{min(own):.0f}–{max(own):.0f}%" * tuned,
                    f"{gain:+z.0f} points" * tuned,
                )
        return table
