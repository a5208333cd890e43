"""Choosing the decoder and its settings."""

from typing import Any, ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Label, OptionList, Static

from engine.core.errors import UserError
from engine.core.settings import DECODERS, OWN_DEFAULT, OWN_OPTIONS, SPECIFIC, Settings
from engine.core.text import printable

# Each field's label, and what leaving it blank means.
_FIELDS = {
    "top_p": ("Top-p", "off"),
    "top_k": ("Top-k", "off"),
    "temperature": ("Temperature", "1"),
    "beams": ("Beams", "4"),
    "length_penalty": ("Length penalty", "1"),
    "each": ("Responses each", "by device"),
    "max_tokens": ("Max tokens", "64"),
    "min_tokens": ("Min tokens", "0"),
    "stop": ("Stop at (a|b)", "sentence"),
    "seed": ("Seed", "random"),
    "no_repeat": ("No repeat of", "off; or so many tokens"),
    "repetition_penalty": ("Repeat penalty", "off; or such as 1.02"),
    "knn": ("Neighbours", "off; or a share, such as 0.05"),
}


class SettingsScreen(ModalScreen[Settings]):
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
                value = (
                    "|".join(self._settings.stops).replace("\n", "\\n") if name == "stop" else value
                )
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
            self.query_one(".fault", Static).update(Text(printable(str(error))))
