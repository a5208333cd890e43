"""Choosing who is asked."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static

from engine.core.population import Population
from engine.core.text import printable
from engine.populations import registry
from engine.report.terminal import card_lines
from opmine_tui.tui.colours import colour_of
from opmine_tui.tui.widgets.entries import Entries, Entry


class _Checklist(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [("space", "screen.choose"), ("enter", "screen.apply")]


class PopulationsScreen(ModalScreen[list[Population]]):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("escape", "dismiss", "Close"),
    ]

    def __init__(self, chosen: Sequence[Population], title: str = "Populations") -> None:
        super().__init__()
        self._heading = title
        self._chosen = {population.name for population in chosen}
        self._available, self._faults = registry.available()
        self._available += [p for p in chosen if p.name not in registry.names()]  # Other bases.
        # The chosen come first, so that their columns keep their order.
        order = [*(population.name for population in chosen), *registry.names()]
        self._available.sort(key=lambda population: order.index(population.name))

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = self._heading
            dialog.border_subtitle = "Space choose · Enter apply · Tab card · Esc close"
            yield _Checklist(*map(self._line, self._available), compact=True)
            yield Static(Text(printable(" ".join(map(str, self._faults)))), classes="fault")
            yield Entries(id="card")

    @on(OptionList.OptionHighlighted)
    def _show_card(self, event: OptionList.OptionHighlighted) -> None:
        card, lines = self.query_one(Entries), card_lines(self._available[event.option_index])
        card.show(map(Entry.of_line, lines))
        card.scroll_home(animate=False)

    def _line(self, population: Population) -> Text:
        return Text.assemble(
            "[x] " if population.name in self._chosen else "[ ] ",
            (f"{printable(population.card.label):<7} ", colour_of(population.name)),
            (printable(population.card.about), "dim"),
        )

    @on(OptionList.OptionSelected)
    def action_choose(self) -> None:
        options = self.query_one(OptionList)
        at = options.highlighted or 0
        self._chosen ^= {self._available[at].name}
        options.replace_option_prompt_at_index(at, self._line(self._available[at]))

    def action_apply(self) -> None:
        if chosen := [p for p in self._available if p.name in self._chosen]:
            self.dismiss(chosen)
        else:
            self.query_one(".fault", Static).update("Choose at least one, with Space.")
