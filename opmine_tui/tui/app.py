"""The terminal UI. It holds the parts together, and takes a key or a typed line to a command.

The parts do not change each other. The queue of requests, the navigator and the widgets tell the
app what has happened, by a callback or a message, and the app passes it on.
"""

from collections.abc import Callable, Coroutine, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, TypeVar

from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.events import Event, Key, Paste
from textual.screen import Screen
from textual.widgets import Input, Label

from engine import requests
from engine.core.errors import UserError
from engine.core.events import Done, Drafted, Opened
from engine.core.population import Population
from engine.core.progress import Notice, Progress
from engine.core.text import printable
from engine.core.turn import Choice, Pin
from engine.questions import grammar, phrasings
from engine.questions.question import Asked
from engine.questions.questionnaire import Questionnaire
from engine.workflows.setup import Setup
from opmine_tui.tui import colours
from opmine_tui.tui.chat import Chat
from opmine_tui.tui.commands import COMMANDS, GROUPS, parse, spelled
from opmine_tui.tui.launch import Launch, note_on_missing
from opmine_tui.tui.navigator import TurnNavigator
from opmine_tui.tui.open_session import OpenSession
from opmine_tui.tui.request_queue import OPEN_SESSION, Queued, RequestQueue
from opmine_tui.tui.widgets.board import Board
from opmine_tui.tui.widgets.entries import Entries, Entry
from opmine_tui.tui.widgets.history import History
from opmine_tui.tui.widgets.input_line import Hint, QuestionInput
from opmine_tui.tui.widgets.status_lines import KeyLine, StatusLine
from opmine_tui.wording import for_screen
from opmine_tui.worker import Update
from opmine_tui.worker.client import Worker, WorkerDied

T = TypeVar("T")

_WHILE_WAITING = "The models are downloading. Meanwhile, /example opens a recorded session."


def _actions(group: str) -> ModuleType:
    """Import a group of commands. They bring in every screen, so the first frame goes without."""
    return import_module(f"opmine_tui.tui.actions.{group}")


class OpmineApp(App[None], inherit_bindings=False):
    """This is the whole UI: a status line, the board, the input line and a line of keys."""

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
        self.launch, self.setup = launch, launch.setup
        self.status, self.board, self.keyline = StatusLine(), Board(launch.populations), KeyLine()
        self.hint, self.input = Hint(), QuestionInput()
        self.session, self.reader = OpenSession(launch.folder), Worker()
        self.queue = RequestQueue(Worker(launch.device, launch.precision), self)
        self.turns = TurnNavigator(self.board, self.session, self.reader, self.attempt, self._moved)
        self.chat = Chat(self)
        self.exporting: list[Path] = []
        self.texts_form: dict[str, str] = {}  # What was last typed into the form for one's texts.
        self._refused: str | None = None  # The line that the hint's error is about.
        self._has_offered_example = False
        for theme in (colours.DARK, colours.LIGHT):
            self.register_theme(theme)
        self.ansi_theme_dark = colours.ansi_colours(colours.DARK)
        self.ansi_theme_light = colours.ansi_colours(colours.LIGHT)
        self.theme = self._styled_as = launch.theme
        self.stylesheet.set_variables(self.get_css_variables())
        for name, keys in launch.keymap.items():
            for key in keys:
                self._bindings.bind(key, f"command('{name}')", priority=True)

    def compose(self) -> ComposeResult:
        yield from (self.status, self.board, self.hint)
        yield Horizontal(Label("> "), self.input, id="ask")
        yield self.keyline

    def refresh_css(self, animate: bool = True) -> None:
        """Parse the styles again only for a new theme. Textual asks twice as the UI starts."""
        if self.theme != self._styled_as:
            self._styled_as = self.theme
            super().refresh_css(animate)

    def on_mount(self) -> None:
        self.status.show_setup(self.setup)
        try:
            self.open_session(self.launch.session)
            self.warn_of_missing_populations()
        except UserError as error:
            self.open_session(None)
            self.call_later(self.complain, error)
        self.start_engine()
        self.run_worker(self.queue.serve, group="queue")  # type: ignore[arg-type]
        self.call_after_refresh(self._load_the_rest)

    def on_unmount(self) -> None:
        self.shut_down()

    def shut_down(self) -> None:
        self.queue.worker.stop()
        self.reader.stop()
        self.session.close()

    @work(thread=True)
    def _load_the_rest(self) -> None:
        grammar.lexicon()
        phrasings.rules()
        self.call_later(self.preview)
        for group in GROUPS:
            _actions(group)
        self.call_later(self.input.remember, self.session.recent_questions())

    # The setup and the session.

    @property
    def populations(self) -> list[Population]:
        """The populations that the next question goes to."""
        return self.board.upcoming

    def use(self, setup: Setup, populations: list[Population] | None = None) -> None:
        """Ask the questions to come under this setup. Give its populations if they may differ."""
        self.setup = setup
        self.status.show_setup(setup)
        if populations:
            self.board.upcoming, self.chat.addressed = populations, ()
            if not self.turns.number:
                self.board.introduce()

    def open_session(self, path: Path | None, turn: int | None = None) -> None:
        """Move to another session, or with no path to an empty one."""
        if not (path and self.session.holds(path)):
            if self.queue.is_answering:
                raise UserError("The engine is writing to this session. Wait, or cancel with Esc.")
            if path:
                self.session.open(path)
            else:
                self.session.close()
        self.turns.reload(turn or 0)

    def warn_of_missing_populations(self) -> None:
        if self.session.reader and (note := note_on_missing(self.session.reader, self.setup)):
            self.notify(printable(note), severity="warning", timeout=30, markup=False)

    def _moved(self) -> None:
        self.status.show_label("recorded example" if self.session.is_example else "")
        self.keyline.refresh()
        if self.hint.is_suggesting or (self.turns.opened_from and not self.input.value):
            self.hint.suggest()

    def target(self) -> int | None:
        """Return the turn that a command is about. None is the last, once the queue is done."""
        if self.queue.brings_a_turn and self.turns.follows_the_engine:
            return None
        self.session.writer()
        return self.turns.number or self.turns.turn.number

    # Putting requests to the engine.

    def start_engine(self) -> None:
        self.queue.start(requests.Prepare(self.setup))

    def ask(
        self,
        line: str,
        asked: Sequence[Asked] | Questionnaire,
        resumes: bool = False,
        then: Callable[[Path], None] | None = None,
    ) -> None:
        """Queue some questions. If it `resumes`, those that were asked already are not repeated."""
        if not isinstance(asked, Questionnaire):
            asked = Questionnaire(line, list(asked))
        request = requests.Ask(
            OPEN_SESSION, asked, defaults=self.setup, inherits=False, resumes=resumes
        )
        self.request(line, request, then)

    def request(
        self, line: str, request: requests.Request[T], then: Callable[[T], None] | None = None
    ) -> None:
        """Queue a request. `line` is how the user would type it, and `then` is given its value."""
        queued = Queued(line, request, then)
        if queued.writes:
            self.turns.expect_turn()
        elif self.has_dialog and not self.queue.is_idle:  # The queue is out of sight.
            self.notify("It opens once the engine is free.", timeout=3)
        self.queue.add(queued)
        self.show_queue()

    def show_queue(self) -> None:
        lines = [queued.line for queued in self.queue.waiting if not queued.is_start_up]
        if lines and self.queue.current:
            self.hint.say(f"Queued: {' · '.join(lines)}")
        self.keyline.refresh()

    def session_to_write(self, queued: Queued) -> Path:
        was_example = self.session.is_example
        is_asking = isinstance(queued.request, requests.Ask)
        name = queued.line.partition(" ")[2] if is_asking and queued.line[:1] == "/" else ""
        path = self.session.to_write(name or queued.line)
        if was_example:
            self.turns.reload(0)
        return path

    def request_began(self, queued: Queued) -> None:
        self.status.begin("Starting the engine…" if queued.is_start_up else "Working…")
        if not queued.is_start_up:
            self.hint.say("")
            self.preview()
        self.show_queue()

    def request_updated(self, queued: Queued, update: Update) -> None:
        if isinstance(update, Progress):
            self.status.show_progress(update)
            is_waiting = update.stage == "downloading" and not self.session.reader
            if is_waiting and not self._has_offered_example:
                self._has_offered_example = True
                self.hint.say(_WHILE_WAITING, "bold")
        elif isinstance(update, Notice):
            self.notify(printable(for_screen(update)), severity="warning", timeout=30, markup=False)
        elif not isinstance(update, Opened | Done):
            self.turns.receive(update)
            is_alone = isinstance(queued.request, requests.Ask) and not queued.request.resumes
            if isinstance(update, Drafted):
                self.status.speed = update.tokens_per_second
            elif isinstance(update, Choice) and is_alone and not self.has_dialog:
                self._open(update)

    def request_ended(self, queued: Queued, error: UserError | None, is_unasked: bool) -> None:
        place = self.queue.worker.place
        if isinstance(error, WorkerDied):
            self.status.show_state("engine stopped")
            error = UserError(
                f"The engine stopped ({error.reason}). Finished responses are saved. "
                f"{self.key_for('restart')} restarts it."
            )
        elif place:
            is_saved = self.turns.live or (queued.writes and not error)
            self.status.show_state(f"{place} · ready · saved" if is_saved else f"{place} · ready")
        else:
            self.status.show_state("not ready")
        self.keyline.refresh()
        if not error:
            if not self.hint.content:
                self.hint.suggest()
            return
        self.turns.interrupt()
        if is_unasked and not isinstance(queued.request, requests.CompareTexts):
            self.input.hand_back(queued.line)
            self._refused = queued.line
        if self.has_dialog or (self.queue.waiting and not self.queue.is_stopped):
            self.notify(printable(for_screen(error)), severity="error", timeout=30, markup=False)
        waiting = f" Queued: {len(self.queue.waiting)}." if self.queue.waiting else ""
        self.hint.warn(for_screen(error) + waiting)

    # From keys, clicks and typed lines to commands.

    @property
    def has_dialog(self) -> bool:
        return len(self.screen_stack) > 1

    def show(self, screen: Screen[Any]) -> None:
        """Open a dialog, from a callback that must return nothing."""
        self.push_screen(screen)

    def marked(self) -> Entry | None:
        """Return the marked entry of the list that has the keys or, on the board, last had them."""
        entries = self.focused if isinstance(self.focused, Entries) else None
        if not entries and not self.has_dialog:
            entries = self.board.last_marked
        return entries.marked if entries else None

    def key_for(self, name: str) -> str:
        return next(map(spelled, self.launch.keymap[name]), f"/{name}")

    @on(Input.Changed, "QuestionInput")
    def preview(self) -> None:
        """Say above the input what it would do."""
        if (line := self.input.value) == self._refused:  # Its message must stay.
            return
        self._refused = None
        is_command, can_parse = line.lstrip().startswith("/"), phrasings.rules.cache_info().currsize
        if is_command or (line.strip() and can_parse):
            self.hint.preview(line)
        elif self.hint.is_previewing:
            self.hint.suggest()

    def submit(self) -> None:
        """Do what is typed in the input line."""
        if not (line := self.input.value.strip()):
            return
        offer = ""
        try:
            if line.startswith("/"):
                self.do(*parse(line))
            else:
                offer = self.chat.respond(line)
        except UserError as error:
            self.hint.warn(for_screen(error))
            self._refused = self.input.value
            return
        self.input.accept()
        if offer:
            self._refused = offer  # The message that comes with it must stay.
            self.input.hand_back(offer)

    def do(self, name: str, argument: str = "") -> None:
        """Run a command."""
        group = next(group for group, commands in GROUPS.items() if name in commands)
        getattr(_actions(group), f"do_{name}")(self, argument)

    def command(self, name: str, argument: str = "") -> None:
        """Run a command, and show its error if it has one."""
        try:
            self.do(name, argument)
        except UserError as error:
            self.complain(error)

    def action_command(self, name: str) -> None:
        self.command(name)

    def attempt(self, task: Coroutine[Any, Any, None], group: str = "default") -> None:
        """Run a task in the background, and show its error if it has one."""

        async def guarded() -> None:
            try:
                await task
            except UserError as error:
                self.complain(error)

        self.run_worker(guarded, group=group)  # type: ignore[arg-type]

    def complain(self, error: UserError) -> None:
        if self.has_dialog:
            self.notify(printable(for_screen(error)), severity="error", markup=False)
        else:
            self.hint.warn(for_screen(error))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Say whether a key is a command's just now. If not, it goes to the widget that has it."""
        if action != "command":
            return True
        name = str(parameters[0])
        if self.has_dialog:
            return COMMANDS[name].anywhere
        if name in ("up", "down"):  # A list that has the keys scrolls alone.
            return self.focused is self.input
        if name == "cancel":
            return self.queue.is_busy or self.board.shows_history or bool(self.turns.opened_from)
        return name != "restart" or self.queue.is_stopped

    def action_focus_next(self) -> None:
        if not (self.focused is self.input and self.input.complete()):
            super().action_focus_next()

    @on(Entries.Chosen)
    def _open_entry(self, event: Entries.Chosen) -> None:
        self._open(event.entry.subject, event.entry.pin)

    @on(History.Chosen)
    def _open_history_item(self, event: History.Chosen) -> None:
        if isinstance(event.item, Choice):
            self._open(event.item)
            return
        if self.board.shows_history:
            self.board.toggle_history()
        self.turns.open(event.item)

    def _open(self, subject: object, pin: Pin | None = None) -> None:
        try:
            _actions("reading").open_subject(self, subject, pin)
        except UserError as error:
            self.complain(error)

    async def on_event(self, event: Event) -> None:
        """Put typed text in the input line, even after a click on a panel.

        It is put there at once. Passed on as an event, it would overtake or trail an Enter.
        """
        text = event.text if isinstance(event, Paste) else None
        if isinstance(event, Key) and event.is_printable:
            text = event.character
        if text and not self.has_dialog:
            self.set_focus(self.input)
            self.input.replace(printable(text), *self.input.selection)
        else:
            await super().on_event(event)
