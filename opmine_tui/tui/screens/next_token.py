"""Every population's next token after a stem, redrawn as the decoder's settings change."""

from collections import Counter
from collections.abc import Callable
from typing import ClassVar

from rich.columns import Columns
from rich.text import Text
from textual import on
from textual.binding import BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Input, Label, Static

from engine.core.errors import UserError
from engine.core.insight import percent
from engine.core.settings import Settings
from engine.core.text import bar, printable
from engine.core.traces import Distribution, NextTokens, cut
from opmine_tui.tui.colours import colour_of
from opmine_tui.tui.screens.dialogs import Dialog
from opmine_tui.tui.screens.inspector import token_name

# Each field's label, and the values that the arrows go through. The last is none at all.
_FIELDS = {
    "temperature": ("Temperature", (0.1, 0.3, 0.5, 0.7, 0.9, 1, 1.2, 1.5, 2, 3)),
    "top_k": ("Top-k", (1, 2, 3, 5, 10, 20, 50, 100, 500, None)),
    "top_p": ("Top-p", (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1)),
}
_NARROWEST, _NAME = 18, 10


class NextTokenScreen(Dialog):
    AUTO_FOCUS = "#temperature"
    BINDINGS: ClassVar[list[BindingType]] = [("up", "nudge(1)"), ("down", "nudge(-1)")]

    def __init__(self, found: NextTokens, settings: Settings, ask: Callable[[str], None]) -> None:
        self._found, self._ask = found, ask
        self._stem = Input(printable(found.stem), "A stem", compact=True, select_on_focus=False)
        self._fields = {
            name: Input(f"{getattr(settings, name) or ''}", "off", id=name, compact=True)
            for name in _FIELDS
        }
        parts = (
            part
            for name, own in self._fields.items()
            for part in (Label(f" {_FIELDS[name][0]} "), own)
        )
        self._bars, self._fault = Static(), Static(classes="fault")
        body = VerticalScroll(self._bars, can_focus=False)
        keys = "↑ ↓ change · Tab next field · Enter asks the stem"
        super().__init__(
            "The next token", keys, self._stem, Horizontal(*parts, id="dials"), self._fault, body
        )

    def show(self, found: NextTokens) -> None:
        self._found = found
        self._draw()

    @on(Input.Submitted)
    def _submit(self) -> None:
        self._ask(self._stem.value)

    def action_nudge(self, step: int) -> None:
        if isinstance(field := self.focused, Input) and field.id in _FIELDS:
            try:
                now = float(field.value or (1, "inf")[field.id == "top_k"])
            except ValueError:
                return
            values = [(own or float("inf"), own) for own in _FIELDS[field.id][1]][::step]
            if beyond := [own for size, own in values if (size - now) * step > 0]:
                field.value = f"{beyond[0] or ''}"

    def on_resize(self) -> None:
        self._draw()

    @on(Input.Changed)
    def _draw(self) -> None:
        try:
            chosen = Settings.choose(
                "temperature",
                **{"temperature": 1}
                | {
                    name: field.value for name, field in self._fields.items() if field.value.strip()
                },
            )
        except UserError as error:
            self._fault.update(Text(printable(str(error))))
            return
        self._fault.update(
            Text(printable(f"After “{self._found.stem}”, as the mean of the replicates:"), "dim")
        )
        room, count = self.app.size.width - 5, len(self._found.populations)
        across = max(1, min(count, room // (_NARROWEST + 1)))
        lines = max(4, (self.app.size.height - 5) // -(-count // across) - 3)
        columns = [
            _column(name, label, own, chosen, max(_NARROWEST, room // across - 1), lines)
            for name, (label, own) in self._found.populations.items()
        ]
        self._bars.update(Columns(columns, padding=(0, 1, 1, 0)))


def _column(
    name: str,
    label: str,
    replicates: list[Distribution],
    settings: Settings,
    width: int,
    lines: int,
) -> Text:
    k, chances, sizes = settings.top_k if settings.samples else 1, Counter[str](), []
    for logs, texts in replicates:
        weights = cut(logs, settings.temperature, k, settings.top_p).weights
        sizes.append(len(weights))
        for text, weight in zip(texts, weights.tolist(), strict=False):
            chances[text] += weight / len(replicates)
    kept = "–".join(dict.fromkeys(f"{size:,}" for size in (min(sizes), max(sizes))))
    rows = [
        Text(printable(label), f"bold {colour_of(name)}"),
        Text(f"{kept} kept{' by each' * (len(sizes) > 1)}", "dim"),
    ]
    for text, chance in chances.most_common(lines):
        token, room = Text(token_name(text)), width - _NAME - 5
        token.truncate(_NAME, overflow="ellipsis", pad=True)
        rows.append(
            Text.assemble(token, f"{percent(chance):>4} ", (bar(chance, room), colour_of(name)))
        )
    for row in rows:
        row.truncate(width, overflow="ellipsis", pad=True)
    return Text("\n").join(rows)
