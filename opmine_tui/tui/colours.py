"""The two themes, and one colour a population wherever it appears.

Text is styled with the sixteen ANSI colours, which each theme defines anew. So what is on screen
follows a change of theme without being made again.
"""

from collections.abc import Iterable

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

from engine.report.blocks import COLOURS, seats

_SIGNALS = (("#8fd18f", "#1d6b2a"), ("#f08f8f", "#b3261e"), ("#ffb070", "#9a4a00"))
GOOD, BAD, WARNING = (f"color({len(COLOURS) + at})" for at in range(len(_SIGNALS)))
DARK = Theme(
    "dark", "#5b9bf0", accent="#f2c063", foreground="#e2e4ea", background="#14161b",
    surface="#1d2027", panel="#292d37",
    variables={"block-cursor-background": "#2c3f5d", "block-cursor-foreground": "#e2e4ea"},
)  # fmt: skip
LIGHT = Theme(
    "light", "#1659b5", accent="#835600", foreground="#000000", background="#ffffff",
    surface="#f3f4f7", panel="#e2e5eb", dark=False,
    variables={"block-cursor-background": "#cfdcf0", "block-cursor-foreground": "#000000"},
)  # fmt: skip
_seats = seats([])


def ansi_colours(theme: Theme) -> TerminalTheme:
    """Return the sixteen ANSI colours of a theme: those of populations, and then the signals."""
    palette = [Color.parse(pair[not theme.dark]).rgb for pair in (*COLOURS, *_SIGNALS)]
    ground, ink = (Color.parse(colour or "").rgb for colour in (theme.background, theme.foreground))
    return TerminalTheme(ground, ink, palette[:8], palette[8:])


def seat(names: Iterable[str], anew: bool = False) -> None:
    """Give these populations colours that differ from those already given."""
    global _seats
    _seats = seats([*(() if anew else _seats), *names])


def _seat_of(population: str) -> int:
    if population not in _seats:
        seat([population])
    return _seats[population]


def colour_of(population: str) -> str:
    return f"color({_seat_of(population)})"


def border_of(population: str) -> Color:
    return Color(0, 0, 0, ansi=_seat_of(population))


def heat_style(heat: float, dark: bool) -> str:
    """Shade a cell blue if positive and orange if negative. Colour-blind eyes tell them apart."""
    ground = Color.parse((DARK if dark else LIGHT).surface or "")
    full = ("#1f5fb8", "#a8500a") if dark else ("#6aa5ee", "#f59a50")
    return f"on {ground.blend(Color.parse(full[heat < 0]), min(1, abs(heat))).hex}"
