"""The input line, and above it what the input will ask."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.suggester import SuggestionReady
from textual.widgets import Input, Static

from engine.core.errors import UserError
from engine.core.settings import DECODERS
from engine.core.text import printable
from engine.populations import registry
from engine.questions.chat import Asking, Order
from engine.questions.openings import for_readers
from engine.questions.question import Asked, Closed, Question, for_the_texts, understand
from opmine_tui.tui import chat
from opmine_tui.tui.colours import BAD
from opmine_tui.tui.commands import COMMANDS, beginning, parse
from opmine_tui.tui.widgets import app_of
from opmine_tui.wording import for_screen

_FIRST = "Try: Should women rule? · What do they disagree about? · I believe in"
_AFTER_A_STEM = 'Next: a statement, for the texts · "because" follows up · /more · /again beam'
_AFTER_THE_TEXTS = "Next: why? · what about …? · summarise · {} passages · {} responses"
_AFTER_QUOTATIONS = "Next: what about …? · summarise · {} all passages"
_AFTER_A_DISCOVERY = "Open a statement or a theme for its quotations. Next: a question · export"
_DESCRIBED = 3  # Of more commands than this, only the names are listed.
_FIXED_ARGUMENTS = {
    "again": DECODERS,
    "grounding": ("on", "off"),
    "rate": ("passages", "responses", "sentences"),
    "theme": ("dark", "light"),
    "toxicity": ("on", "off"),
}


class QuestionInput(Input):
    """The input line remembers what was asked, and completes the names of commands."""

    # With priority, each acts before the next key is read, however fast they come.
    BINDINGS: ClassVar[list[BindingType]] = [
        *(replace(binding, priority=True) for binding in Binding.make_bindings(Input.BINDINGS)),
        Binding("up", "recall(1)", priority=True),
        Binding("down", "recall(-1)", priority=True),
    ]

    def __init__(self) -> None:
        super().__init__(
            placeholder="Ask a question, or type a statement or a topic; / for commands",
            compact=True,
            select_on_focus=False,
        )
        self._lines: list[str] = []  # Those asked before, the latest first.
        self._recalled, self._draft = 0, ""

    def remember(self, older: Sequence[str]) -> None:
        self._lines = list(dict.fromkeys([*self._lines, *reversed(older)]))

    def accept(self) -> None:
        self._lines, self._recalled = list(dict.fromkeys([self.value.strip(), *self._lines])), 0
        self.clear()

    def action_recall(self, step: int) -> None:
        """Bring back an earlier line. What was being typed comes back after the latest."""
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
            whole = line + names[0][len(name) :]
            return f"{whole} " if COMMANDS[names[0]].argument else whole
        offers = (word for word in self._arguments(names[0]) if word.startswith(argument.lower()))
        return next((line + offer[len(argument) :] for offer in offers), None)

    def _arguments(self, command: str) -> Iterable[str]:
        shown = app_of(self).board.shown
        if command == "add":
            return (name for name in registry.names() if not (shown and name in shown.latest))
        if command in ("lab", "discover", "populations"):
            return registry.names()
        if command == "passages" and shown:
            return shown.views
        if command == "responses" and shown:
            return shown.turn.classes
        if command == "survey":
            from engine.questions.questionnaire import shipped

            return shipped()
        return _FIXED_ARGUMENTS.get(command, ())

    def complete(self) -> bool:
        """Complete a command, and say whether Tab was meant for this field."""
        self.put(self.completion(self.value) or self.value)
        return self.value.startswith("/")

    def validate_value(self, value: str) -> str:
        return printable(value)

    def on_input_changed(self) -> None:
        # A Suggester would start a worker for each key, and warn of those that quitting cuts off.
        if suggestion := self.completion(self.value):
            self.post_message(SuggestionReady(self.value, suggestion))
        if self.cursor_at_end:  # After a long paste, Input would leave the cursor out of view.
            self.scroll_to(x=self.content_width, animate=False, force=True)

    async def action_submit(self) -> None:
        app_of(self).submit()


class Hint(Static):
    """The line above the input says what it will ask, or else gives a message or a suggestion."""

    is_previewing = False  # A preview goes when the input is cleared, and a message stays.
    is_suggesting = False

    def on_mount(self) -> None:
        self.suggest()

    def on_click(self) -> None:
        line = app_of(self).input.value.lstrip().lower()
        if self.is_previewing and (not line.startswith("/") or line.startswith("/views ")):
            app_of(self).command("stems")

    def suggest(self) -> None:
        app = app_of(self)
        if app.turns.opened_from:
            self.say(f"{app.key_for('cancel')} goes back to what was found.", "dim")
        elif not app.board.shown or app.session.is_example or app.board.shown.comparison:
            self.say(_FIRST, "dim")
        elif app.board.shown.discovery:
            self.say(_AFTER_A_DISCOVERY, "dim")
        elif app.board.shown.turn.subject:
            wording = _AFTER_THE_TEXTS if app.board.shown.turn.speakers else _AFTER_QUOTATIONS
            self.say(wording.format(app.key_for("passages"), app.key_for("responses")), "dim")
        else:
            self.say(_AFTER_A_STEM, "dim")
        self.is_suggesting = True

    def _show(self, text: Text, is_previewing: bool) -> None:
        self.is_previewing, self.is_suggesting = is_previewing, False
        if text != self.content:  # An update lays out the whole screen again.
            self.update(text)

    def say(self, message: str, style: str = "") -> None:
        self._show(Text(printable(message), style), is_previewing=False)

    def warn(self, message: str) -> None:
        self.say(message, BAD)

    def preview(self, line: str) -> None:
        try:
            if explained := self._explained(line.strip()):
                self._show(explained, is_previewing=True)
            else:
                self.suggest()
        except UserError as error:
            self.warn(for_screen(error))
        self.is_previewing = True

    def _explained(self, line: str) -> Text | None:
        if not line.startswith("/"):
            meaning = app_of(self).chat.listener.glance(line)
            if isinstance(meaning, Asking):
                return self._described(meaning.questions, meaning.populations)
            return (
                Text(printable(chat.about(meaning)), "dim") if isinstance(meaning, Order) else None
            )
        if line.lower().startswith("/choose ") and '"' in line:
            return self._described(understand(line))
        typed, _, argument = line[1:].partition(" ")
        names = beginning(typed) or [parse(line)[0]]
        if names == ["views"] and argument.strip():
            return self._described([for_the_texts(argument)])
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

    def _described(self, asked: Sequence[Asked], populations: tuple[str, ...] = ()) -> Text:
        """Say what the texts will be read against, and what the models will continue."""
        if isinstance(first := asked[0], Closed):
            stem, options = _quoted([first.stem]), _quoted(first.options)
            return Text.assemble(("after ", "dim"), stem, (" weighs ", "dim"), options)
        app, lines = app_of(self), []
        questions = [question for question in asked if isinstance(question, Question)]
        if subjects := [question.subject for question in questions if question.subject]:
            verb = "for or against: " if subjects[0].statement else "nearest passages to: "
            titles = (Text(printable(subject.title), "bold") for subject in subjects)
            edit = f"  {app.key_for('stems')} edits"
            lines.append(Text.assemble((verb, "dim"), Text(" · ").join(titles), (edit, "dim")))
        if not lines:
            halves = Text(" against ", "dim").join(_quoted(q.stems) for q in questions)
            lines.append(Text.assemble(("models continue: ", "dim"), halves))
        elif first.stems and not questions[1:]:  # The statement matters more, so they get one line.
            stems = for_readers(first).stems if app.setup.settings.grounding else first.stems
            lines.append(Text.assemble(("models continue: ", "dim"), _quoted(stems)))
            lines[-1].truncate(max(1, self.size.width), overflow="ellipsis")
        if populations:
            whom = (printable(f"{chat.labels_of(populations)} · "), "bold")
            lines[0] = Text.assemble(whom, lines[0])
        return Text("\n").join(lines)


def _quoted(texts: Sequence[str]) -> Text:
    return Text(" · ", "dim").join(Text(f'"{printable(text)}"', "not dim") for text in texts)
