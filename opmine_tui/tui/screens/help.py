"""The page behind F1."""

from collections.abc import Iterator

from rich.text import Text

from opmine_tui import preferences
from opmine_tui.tui.commands.table import GROUPS, spelled
from opmine_tui.tui.screens.dialogs import Page
from opmine_tui.tui.widgets.entries import Entry

_TYPING = {
    "I believe in": "A stem: every population continues it",
    "What is justice?": "A question or a topic, asked in several wordings",
    "I love | I hate": "A stem against its opposite, which tests stance",
    "because": 'A follow-up; so are "why?" and "… and so"',
    "↑ ↓": "Earlier questions",
    "Tab": "Completes a /command; otherwise moves to the next list",
}
_LISTS = {
    "↑ ↓, or a click": "Mark an insight, a response or a turn",
    "Enter": "Open it. A click on a class opens its responses",
    "p, c, i, Delete": "In a dialog: pin, copy, inspect, unpin",
}
_SIGNS = {
    "+.4": "A response's sentiment, from -1 to 1",
    "▁▂█▅▂ +0.21 ±0.06": "The spread of sentiment, its mean and the 95% margin",
    "woman ×312": "The corpus's sentences on the topic; under 10 is extrapolation",
    "▲ ▼": "Significantly above or below the base",
    "q": "The share of findings this strong that are expected to be false",
    "★ … [copied]": "Pinned; cut off at the token limit; repeats its corpus",
}


def help_page(keymap: dict[str, list[str]]) -> Page:
    return Page("Help", _entries(keymap))


def _entries(keymap: dict[str, list[str]]) -> Iterator[Entry]:
    yield from _section("What to type", _TYPING)
    for group, commands in GROUPS.items():
        yield Entry.of_line(group.title(), "bold underline")
        for name, command in commands.items():
            keys = ", ".join(map(spelled, keymap[name]))
            usage = Text.assemble(
                (f"/{name}", "bold"), f" {command.argument}".ljust(23 - len(name))
            )
            yield Entry(usage, Text.assemble((f"{keys} " * bool(keys), "bold"), command.about))
        yield Entry.of_line("")
    yield from _section("In a list", _LISTS)
    yield from _section("Signs", _SIGNS)
    yield Entry.of_line(f"Keys and defaults are set in {preferences.path()}", "dim")


def _section(title: str, lines: dict[str, str]) -> Iterator[Entry]:
    yield Entry.of_line(title, "bold underline")
    yield from (Entry(Text(f"{left:<24}", "bold"), Text(right)) for left, right in lines.items())
    yield Entry.of_line("")
