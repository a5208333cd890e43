"""The dialogs that set up the next question: who is asked, and with which decoder."""

from collections.abc import Sequence
from typing import Any, ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Label, OptionList, Static

from engine.core.errors import UserError
from engine.core.population import Population
from engine.core.settings import DECODERS, OWN_DEFAULT, OWN_OPTIONS, SPECIFIC, Settings
from engine.core.text import printable
from engine.populations import registry
from engine.report.terminal import card_lines
from opmine_tui.tui.colours import colour_of
from opmine_tui.tui.widgets.entries import Entries, Entry
from opmine_tui.wording import for_screen

# Each field's label, and what leaving it blank means.
_FIELDS = {
    "top_p": ("Top-p", "off"),
    "top_k": ("Top-k", "off"),
    "temperature": ("Temperature", "1"),
    "beams": ("Beams", "4"),
    "length_penalty": ("Length penalty", "1"),
    "each": ("Responses each", "by device"),
    "grounding": ("Grounding", "on; or off, to read no passages"),
    "max_tokens": ("Max tokens", "64"),
    "min_tokens": ("Min tokens", "0"),
    "stop": ("Stop at (a|b)", "sentence"),
    "seed": ("Seed", "random"),
    "no_repeat": ("No repeat of", "off; or so many tokens"),
    "repetition_penalty": ("Repeat penalty", "off; or such as 1.02"),
    "knn": ("Neighbours", "off; or a share, such as 0.05"),
}


class DecoderScreen(ModalScreen[Settings]):
    """This is the form for the decoder and its settings."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss", "Close")]

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._decoder: str = settings.decoder

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_subtitle = "↑↓ choose · Tab next · Enter apply · Esc close"
            decoders = OptionList(*DECODERS, compact=True)
            decoders.highlighted = DECODERS.index(self._settings.decoder)
            yield decoders
            for name, (label, blank) in _FIELDS.items():
                value = getattr(self._settings, name)
                if name == "stop":
                    value = "|".join(self._settings.stops).replace("\n", "\\n")
                elif name == "grounding":
                    value = "on" if value else "off"
                with Horizontal(classes="field", id=f"{name}-field"):
                    yield Label(label)
                    yield Input("" if value is None else str(value), blank, id=name, compact=True)
            yield Static(classes="fault")

    @on(OptionList.OptionHighlighted)
    def _choose(self, event: OptionList.OptionHighlighted) -> None:
        decoder = DECODERS[event.option_index]
        focused = self.focused
        for name in SPECIFIC:
            self.query_one(f"#{name}-field").disabled = name not in OWN_OPTIONS[decoder]
            if decoder != self._decoder:  # A decoder brings only its own default.
                self.query_one(f"#{name}", Input).value = str(OWN_DEFAULT[decoder].get(name, ""))
        self._decoder = decoder
        self.query_one(".dialog").border_title = f"Decoder: {decoder}"
        if focused and not focused.focusable:  # A quick Tab got to a field before it was disabled.
            self.set_focus(next(field for field in self.query(Input) if field.focusable))

    @on(OptionList.OptionSelected)
    @on(Input.Submitted)
    def _apply(self) -> None:
        values: dict[str, Any] = {f.id or "": f.value.strip() or None for f in self.query(Input)}
        stops = (stop.strip() for stop in (values["stop"] or "").split("|"))
        values["stop"] = list(filter(None, stops)) or None
        try:
            self.dismiss(Settings.choose(self._decoder, **values))
        except UserError as error:
            self.query_one(".fault", Static).update(Text(printable(for_screen(error))))


class _Checklist(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [("space", "screen.choose"), ("enter", "screen.apply")]


class PopulationsScreen(ModalScreen[list[Population]]):
    """This is a checklist of the populations, with the card of the one that is highlighted."""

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
            yield Static(Text(printable(" ".join(map(for_screen, self._faults)))), classes="fault")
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
            ("" if population.has_voice else "untuned · ", "italic"),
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
