"""The input line, and above it what the input will ask."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.suggester import Suggester
from textual.widgets import Input, Static

import prompts
from engine.core.errors import UserError
from engine.core.settings import DECODERS
from engine.core.text import printable
from engine.populations import registry
from engine.questions.question import Asked, Closed, following, understand
from engine.questions.stems import GreetingError
from opmine_tui.tui.colours import BAD
from opmine_tui.tui.commands.table import COMMANDS, beginning, parse
from opmine_tui.tui.widgets import app_of

_NEXT = 'Next: another question · "because" follows up · /more · /again beam · /add'
_DESCRIBED = 3  # Of more commands than this, only the names are listed.


class _Completer(Suggester):
    def __init__(self, field: "QuestionInput") -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._field = field

    async def get_suggestion(self, value: str) -> str | None:
        return self._field.completion(value)


class QuestionInput(Input):
    # With priority, each acts before the next key is read, however fast they come.
    BINDINGS: ClassVar[list[BindingType]] = [
        *(replace(binding, priority=True) for binding in Binding.make_bindings(Input.BINDINGS)),
        Binding("up", "recall(1)", priority=True),
        Binding("down", "recall(-1)", priority=True),
    ]

    def __init__(self) -> None:
        super().__init__(
            placeholder="Type a question, a topic or the start of a sentence; / for commands",
            compact=True,
            select_on_focus=False,
            suggester=_Completer(self),
        )
        self._lines: list[str] = []  # Those asked before, the latest first.
        self._recalled, self._draft = 0, ""

    def remember(self, older: Sequence[str]) -> None:
        self._lines = list(dict.fromkeys([*self._lines, *reversed(older)]))

    def accept(self) -> None:
        self._lines, self._recalled = list(dict.fromkeys([self.value.strip(), *self._lines])), 0
        self.clear()

    def action_recall(self, step: int) -> None:
        """What was being typed comes back after the latest."""
        self._draft = self._draft if self._recalled else self.value
        self._recalled = max(0, min(len(self._lines), self._recalled + step))
        self.put([self._draft, *self._lines][self._recalled])

    def hand_back(self, line: str) -> None:
        """Return a line that was never asked, if the field is free. Typing replaces it."""
        if not self.value:
            with self.prevent(Input.Changed):
                self.put(line)
                self.select_all()

    def put(self, line: str) -> None:
        self.value = line
        self.cursor_position = len(self.value)

    def completion(self, line: str) -> str | None:
        name, space, argument = line.removeprefix("/").partition(" ")
        if not line.startswith("/") or not (names := beginning(name)):
            return None
        if not space:
            return line + names[0][len(name) :] + " " * bool(COMMANDS[names[0]].argument)
        offers = (own for own in self._arguments(names[0]) if own.startswith(argument.lower()))
        return next((line + offer[len(argument) :] for offer in offers), None)

    def _arguments(self, command: str) -> Iterable[str]:
        turn = (view := app_of(self).board.view) and view.turn
        if command == "add":
            return (n for n in registry.names() if not (view and n in view.latest))
        if command == "lab":
            return registry.names()
        if command == "survey":
            from engine.questions.questionnaire import shipped

            return shipped()
        fixed = {"again": DECODERS, "theme": ("dark", "light"), "toxicity": ("on", "off")}
        return turn.classes if turn and command == "responses" else fixed.get(command, ())

    def complete(self) -> bool:
        """Whether Tab is for this field."""
        self.put(self.completion(self.value) or self.value)
        return self.value.startswith("/")

    def validate_value(self, value: str) -> str:
        return printable(value)

    def on_input_changed(self) -> None:
        if self.cursor_at_end:  # After a long paste, Input would leave the cursor out of view.
            self.scroll_to(x=self.content_width, animate=False, force=True)

    async def action_submit(self) -> None:
        app_of(self).submit()


class Hint(Static):
    previewing = False  # A preview goes when the input is cleared, and a message stays.

    def on_mount(self) -> None:
        self.suggest()

    def suggest(self) -> None:
        own = app_of(self).pages.number and not app_of(self).book.is_example
        self.say(
            _NEXT if own else "Try: " + " · ".join(prompts.load("wordings")["examples"][:3]), "dim"
        )

    def _show(self, text: Text, previewing: bool) -> None:
        self.previewing = previewing
        if text != self.content:  # An update lays out the whole screen again.
            self.update(text)

    def say(self, message: str, style: str = "") -> None:
        self._show(Text(printable(message), style), previewing=False)

    def warn(self, message: str) -> None:
        self.say(message, BAD)

    def preview(self, line: str) -> None:
        try:
            self._show(_explained(line.strip()), True)
        except GreetingError:
            self.suggest()
        except UserError as error:
            self.warn(str(error))
        self.previewing = True


def _explained(line: str) -> Text:
    if following(line):
        return Text("follows up: each respondent goes on from its own response", "dim")
    if not line.startswith("/") or (line.lower().startswith("/choose ") and '"' in line):
        return _described(understand(line))
    names = beginning(line[1:].partition(" ")[0]) or [parse(line)[0]]
    if len(names) > _DESCRIBED:
        return Text(" ".join(f"/{name}" for name in names))
    return Text("\n").join(
        Text.assemble(
            (f"/{name} ", "bold"),
            f"{COMMANDS[name].argument} ".lstrip(),
            (COMMANDS[name].about, "dim"),
        )
        for name in names
    )


def _described(asked: list[Asked]) -> Text:
    def quoted(texts: Sequence[str]) -> Text:
        return Text(" · ", "dim").join(Text(f'"{printable(text)}"', "not dim") for text in texts)

    if isinstance(first := asked[0], Closed):
        return Text.assemble(
            ("after ", "dim"), quoted([first.stem]), (" weighs ", "dim"), quoted(first.options)
        )
    halves = (quoted(question.stems) for question in asked if not isinstance(question, Closed))
    return Text.assemble(("asks: ", "dim"), Text(" against ", "dim").join(halves))
