"""The two ways to find a command: the page behind F1, and the palette that searches them."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, cast

from rich.text import Text
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from opmine_tui import preferences
from opmine_tui.tui.commands import COMMANDS, GROUPS, spelled
from opmine_tui.tui.screens.dialogs import Page
from opmine_tui.tui.widgets.entries import BLANK, Entry

if TYPE_CHECKING:
    from opmine_tui.tui.app import OpmineApp

_LEFT = 24  # The width of the page's first column.
_TYPING = {
    "War is wrong.": "A statement: the texts are read for and against it, and the models answer",
    "Should women rule?": "A yes-or-no question is turned into a statement",
    "democracy": "A topic: for and against it",
    "What is justice?": "Any other question gets the nearest passages, with no sides",
    "Plato, is war just?": 'Names who is to answer; so does "compare Plato and the Bible on war"',
    "war, wealth and love": "Several topics, each in a turn of its own",
    "quotes about war": "Only the texts answer, which is quickest",
    "where do they differ?": "Finds their themes and their disputes, unasked",
    "summarise": 'Plain words do for most commands: "more", "and the Gita?", "export to Word"',
    "I believe in": "A stem: every model continues it, and no text is read",
    "I love | I hate": "A stem against its opposite, which tests stance",
    "because": 'A follow-up; so are "why?" and "… and so"',
    "↑ ↓": "Earlier questions",
    "Tab": "Completes a /command; otherwise moves to the next list",
}
_SIGNS = {
    "FOR, AGAINST": "The verdict of a population's real texts",
    "DIVIDED, SILENT": "They take both sides; they say too little for a verdict",
    "NO SIDE": "They speak of the topic, and are neither for it nor against it",
    "✓ ✗ ·": "A passage or a response that is for, against or neither",
    "▇▇▇▒ 19 for 4 against": "The two sides, among the texts that take one",
    "─ generated ─": "Above it are real quotations, and below it what a model wrote",
    "[3 sources]": "The passages that a response's model read first. Enter shows them",
    "untuned": "The texts were only loaded, so a base model reads them and answers",
    "typical of 48": "A finished column shows typical responses, and F6 lists them all",
    "extrapolation": "The texts say too little, so the model's answers rest on nothing",
    "+.4": "A response's sentiment, from -1 to 1, where there is no statement",
    "▁▂█▅▂ +0.21 ±0.06": "The spread of sentiment, its mean and the 95% margin",
    "woman ×312": "The corpus's sentences on the topic; under 10 is extrapolation",
    "▲ ▼": "Significantly above or below the base",
    "q": "The share of findings this strong that are expected to be false",
    "★ … [copied]": "Pinned; cut off; repeats its corpus",
}
_LISTS = {
    "↑ ↓, or a click": "Mark a passage, an insight, a response or a turn",
    "Enter": "Open it. A click on a bar opens its passages, and on a class its responses",
    "p, c, i, Delete": "In a dialog: pin, copy, inspect, unpin",
}


def help_page(keymap: dict[str, list[str]]) -> Page:
    return Page("Help", _entries(keymap))


def _entries(keymap: dict[str, list[str]]) -> Iterator[Entry]:
    yield from _section("What to type", _TYPING)
    yield from _section("Signs", _SIGNS)
    for group, commands in GROUPS.items():
        yield Entry.of_line(group.title(), "bold underline")
        for name, command in commands.items():
            argument = f" {command.argument}".ljust(_LEFT - 1 - len(name))
            about = Text(command.about)
            if keys := ", ".join(map(spelled, keymap[name])):
                about = Text.assemble((keys, "bold"), " ", about)
            yield Entry(Text.assemble((f"/{name}", "bold"), argument), about)
        yield BLANK
    yield from _section("In a list", _LISTS)
    yield Entry.of_line(f"Keys and defaults are set in {preferences.path()}", "dim")


def _section(title: str, lines: dict[str, str]) -> Iterator[Entry]:
    yield Entry.of_line(title, "bold underline")
    yield from (
        Entry(Text(left.ljust(_LEFT), "bold"), Text(right)) for left, right in lines.items()
    )
    yield BLANK


class PaletteCommands(Provider):
    """This offers the table of commands to Textual's command palette."""

    def _offers(self) -> Iterator[DiscoveryHit]:
        app = cast("OpmineApp", self.app)
        for name, command in COMMANDS.items():
            keys = ", ".join(map(spelled, app.launch.keymap[name]))
            line = Content.assemble((f"/{name:<12}", "bold"), f"{command.about} ", (keys, "dim"))
            needs_more = command.argument and not command.argument.startswith("[")
            run = partial(app.input.put, f"/{name} ") if needs_more else partial(app.command, name)
            if name != "palette":
                yield DiscoveryHit(line, run, f"{name} {command.about}")

    async def discover(self) -> Hits:
        for offer in self._offers():
            yield offer

    async def search(self, query: str) -> Hits:
        words = query.lower().replace("/", " ").split()
        for offer in self._offers():
            text = (offer.text or "").lower()
            if all(word in text for word in words):
                yield Hit(1 if text.startswith(tuple(words)) else 0.5, offer.display, offer.command)
