"""The terminal UI: its parts, and the way from a key or a typed line to a command."""

from collections.abc import Coroutine
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.events import Event, Key, Paste
from textual.widgets import Input, Label

from engine.core.errors import UserError
from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.text import printable
from engine.questions import grammar
from engine.questions.question import following, understand
from engine.questions.stems import GreetingError
from opmine_tui.tui import colours
from opmine_tui.tui.book import Book
from opmine_tui.tui.commands.table import COMMANDS, GROUPS, parse, spelled
from opmine_tui.tui.desk import Desk, EngineReplied
from opmine_tui.tui.launch import Launch
from opmine_tui.tui.pages import Pages
from opmine_tui.tui.widgets.board import Board
from opmine_tui.tui.widgets.entries import Entries, Entry
from opmine_tui.tui.widgets.question import Hint, QuestionInput
from opmine_tui.tui.widgets.status import KeyLine, StatusLine
from opmine_tui.worker.helper import Helper
from opmine_tui.worker.messages import Ask


class OpmineApp(App[None], inherit_bindings=False):
    TITLE = "opmine"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = "QuestionInput, OptionList"
    ENABLE_COMMAND_PALETTE = False  # It is a command like the others.
    VERTICAL_BREAKPOINTS = [(0, "short"), (32, "medium"), (44, "tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority, so that keys typed ahead reach the field that Tab moves to.
        Binding("tab", "focus_next", priority=True),
        Binding("shift+tab", "focus_previous", priority=True),
    ]

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self.launch = launch
        self.settings, self.populations = launch.settings, launch.populations
        self.analysis = launch.analysis
        self._refused: str | None = None
        self.exporting: list[Path] = []
        self.status, self.board, self.keyline = StatusLine(), Board(), KeyLine()
        self.hint, self.input = Hint(), QuestionInput()
        self.book, self.helper = Book(launch.folder), Helper()
        self.desk, self.pages = Desk(self), Pages(self)
        for theme in (colours.DARK, colours.LIGHT):
            self.register_theme(theme)
        self.ansi_theme_dark, self.ansi_theme_light = map(
            colours.ansi_colours, (colours.DARK, colours.LIGHT)
        )
        self.theme = launch.theme
        for name, keys in launch.keymap.items():
            for key in keys:
                self._bindings.bind(key, f"command('{name}')", priority=True)

    def compose(self) -> ComposeResult:
        yield from (self.status, self.board, self.hint)
        yield Horizontal(Label("> "), self.input, id="ask")
        yield self.keyline

    def on_mount(self) -> None:
        self.use()
        try:
            self.pages.switch(self.launch.session)
        except UserError as error:
            self.pages.switch(None)
            self.call_later(self.hint.warn, str(error))
        self.desk.start()
        self.call_after_refresh(self._load_the_rest)

    def on_unmount(self) -> None:
        self.shut_down()

    def shut_down(self) -> None:
        self.desk.engine.stop()
        self.helper.stop()
        self.book.close()

    @work(thread=True)
    def _load_the_rest(self) -> None:
        grammar.lexicon()
        self.call_later(self.preview)
        for group in GROUPS:
            import_module(f"opmine_tui.tui.commands.{group}")
        self.call_later(self.input.remember, self.book.recent_questions())

    def use(
        self, settings: Settings | None = None, populations: list[Population] | None = None
    ) -> None:
        """For the questions to come."""
        self.settings, self.populations = settings or self.settings, populations or self.populations
        self.status.show_settings(self.settings.describe() + " · toxicity" * self.analysis.toxicity)
        if populations and not self.pages.number:
            self.board.introduce(populations)

    def marked(self) -> Entry | None:
        """In the list that has the keys, or on the board the last that had them."""
        entries = self.focused if isinstance(self.focused, Entries) else None
        entries = entries or (self.board.last_marked if len(self.screen_stack) == 1 else None)
        return entries.marked if entries else None

    def key_for(self, name: str) -> str:
        return next(map(spelled, self.launch.keymap[name]), f"/{name}")

    @on(Input.Changed, "QuestionInput")
    def preview(self) -> None:
        if (line := self.input.value) == self._refused:  # Its message must stay.
            return
        self._refused = None
        if line.lstrip().startswith("/") or (
            line.strip() and grammar.lexicon.cache_info().currsize
        ):
            self.hint.preview(line)
        elif self.hint.previewing:
            self.hint.suggest()

    def submit(self) -> None:
        if not (line := self.input.value.strip()):
            return
        try:
            if line.startswith("/"):
                self._run(*parse(line))
            elif following(line):
                self._run("follow", line)
            else:
                self.desk.submit(
                    line, Ask(understand(line), self.populations, self.settings, self.analysis)
                )
        except GreetingError as greeting:
            self.hint.say(str(greeting))
        except UserError as error:
            self.hint.warn(str(error))
            self._refused = self.input.value
            return
        self.input.accept()

    def _run(self, name: str, argument: str) -> None:
        group = next(group for group, commands in GROUPS.items() if name in commands)
        getattr(import_module(f"opmine_tui.tui.commands.{group}"), f"do_{name}")(self, argument)

    def command(self, name: str, argument: str = "") -> None:
        try:
            self._run(name, argument)
        except UserError as error:
            self.complain(error)

    def action_command(self, name: str) -> None:
        self.command(name)

    def attempt(self, task: Coroutine[Any, Any, None], group: str = "default") -> None:
        """In the background."""

        async def guarded() -> None:
            try:
                await task
            except UserError as error:
                self.complain(error)

        self.run_worker(guarded, group=group)  # type: ignore[arg-type]

    def complain(self, error: UserError) -> None:
        if len(self.screen_stack) == 1:
            self.hint.warn(str(error))
        else:
            self.notify(printable(str(error)), severity="error", markup=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action != "command":
            return True
        name = str(parameters[0])
        if len(self.screen_stack) > 1:
            return COMMANDS[name].anywhere
        if name in ("up", "down"):  # A list that has the keys scrolls alone.
            return self.focused is self.input
        cancellable = self.desk.busy or self.board.has_class("history")
        return {"cancel": cancellable, "restart": self.desk.dead}.get(name, True)

    def action_focus_next(self) -> None:
        if not (self.focused is self.input and self.input.complete()):
            super().action_focus_next()

    @on(EngineReplied)
    def _receive(self, message: EngineReplied) -> None:
        self.desk.receive(message.reply)

    async def on_event(self, event: Event) -> None:
        """Text goes to the input line even after a click on a panel, and at once: passed on as an
        event, it would overtake or trail the Enter that was typed beside it."""
        text = event.text if isinstance(event, Paste) else None
        if isinstance(event, Key) and event.is_printable:
            text = event.character
        if text and len(self.screen_stack) == 1:
            self.set_focus(self.input)
            self.input.replace(printable(text), *self.input.selection)
        else:
            await super().on_event(event)
