"""Choosing who is asked."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import SelectionList, Static

from engine.populations import registry
from engine.populations.registry import Population
from engine.text import printable
from opmine_tui.colours import colour_of


class PopulationsScreen(ModalScreen[list[Population]]):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("escape", "dismiss", "Close"),
        Binding("enter", "apply", "Apply", priority=True),
    ]

    def __init__(self, chosen: Sequence[Population]) -> None:
        super().__init__()
        self._chosen = [population.name for population in chosen]
        self._available, self._faults = registry.available()
        # The chosen come first, so that their columns keep their order.
        order = [*self._chosen, *registry.names()]
        self._available.sort(key=lambda population: order.index(population.name))

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title = "Populations"
            dialog.border_subtitle = "Space choose · Enter apply · Esc close"
            choices = [(_line(p), p.name, p.name in self._chosen) for p in self._available]
            yield SelectionList(*choices, compact=True)
            yield Static(Text(printable(" ".join(map(str, self._faults)))), classes="fault")

    def action_apply(self) -> None:
        names = self.query_one(SelectionList).selected
        if names:
            self.dismiss([p for p in self._available if p.name in names])
        else:
            self.query_one(".fault", Static).update("Choose at least one, with Space.")


def _line(population: Population) -> Text:
    label = (f"{printable(population.card.label):<7} ", colour_of(population.name))
    return Text.assemble(label, (printable(population.card.about), "dim"))
