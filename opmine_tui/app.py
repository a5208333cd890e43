"""The terminal UI: it queues questions for the engine and shows what comes back."""

from collections import deque
from dataclasses import dataclass, replace
from itertools import count
from typing import ClassVar

from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.events import Event, Key, Paste
from textual.message import Message
from textual.widgets import Footer, Input, Label

from engine.choice import Choice
from engine.decoding.settings import Settings
from engine.errors import UserError
from engine.events import Drafted, TurnStarted
from engine.populations.registry import Population, to_compare
from engine.progress import Notice, Progress
from engine.questions import grammar
from engine.questions.stems import GreetingError
from engine.text import printable
from opmine_tui.launch import Launch
from opmine_tui.line import Closed, understand
from opmine_tui.meter import Meter
from opmine_tui.widgets.board import Board
from opmine_tui.widgets.entries import Entries
from opmine_tui.widgets.question import Hint, QuestionInput
from opmine_tui.widgets.status import StatusLine
from opmine_tui.worker.client import EngineProcess
from opmine_tui.worker.messages import Ask, Cancel, Choose, Died, Idle, Reply, Request


@dataclass
class EngineReplied(Message):
    reply: Reply


class OpmineApp(App[None]):
    TITLE = "opmine"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = "QuestionInput, OptionList"
    ENABLE_COMMAND_PALETTE = False
    VERTICAL_BREAKPOINTS = [(0, "short"), (32, "tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", "Cancel"),
        Binding("f2", "decoder", "Decoder"),
        Binding("f3", "populations", "Populations"),
        Binding("f4", "insights", "Insights"),
        Binding("f5", "tune", "Your own"),
        # With priority, so that keys typed ahead reach the field that Tab moves to.
        Binding("tab", "focus_next", show=False, priority=True),
        Binding("shift+tab", "focus_previous", show=False, priority=True),
        Binding("ctrl+r", "restart", "Restart engine"),
        Binding("ctrl+q", "quit", "Quit", priority=True),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self._launch = launch
        self.settings, self.populations = launch.settings, launch.populations
        self.session = launch.session
        self.engine = EngineProcess(lambda reply: self.post_message(EngineReplied(reply)))
        self.queue: deque[Request] = deque()
        self.asking: Request | None = None  # Sent to the engine, and not yet over.
        self.idle = self.dead = False
        self._started = False  # Whether the engine has begun the turn for `asking`.
        self._tickets = count()
        self._meter = Meter()
        self.status, self.board = StatusLine(), Board()
        self.hint, self.input = Hint(), QuestionInput()

    def compose(self) -> ComposeResult:
        yield from (self.status, self.board, self.hint)
        yield Horizontal(Label("> "), self.input, id="ask")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.status.show_settings(self.settings.describe())
        self.board.introduce(self.populations)
        self.action_restart()
        self.call_after_refresh(self._load_lexicon)

    def on_unmount(self) -> None:
        self.engine.stop()

    @work(thread=True)
    def _load_lexicon(self) -> None:
        grammar.lexicon()
        self.call_later(self._preview)

    @on(Input.Changed, "QuestionInput")
    def _preview(self) -> None:
        if self.input.value.strip() and grammar.lexicon.cache_info().currsize:
            self.hint.preview(self.input.value)
        elif self.hint.previewing:
            self.hint.suggest()

    @on(Input.Submitted, "QuestionInput")
    def _submit(self) -> None:
        line = self.input.value
        try:
            asked = understand(line)
        except GreetingError as greeting:
            self.input.clear()
            self.hint.say(str(greeting))
            return
        except UserError as error:
            self.hint.warn(str(error))
            return
        self.input.clear()
        if isinstance(asked, Closed):
            self.queue.append(Choose(next(self._tickets), line, *asked, self.populations))
        else:
            self.queue += (
                Ask(
                    next(self._tickets),
                    line if len(asked) == 1 else question.text,
                    question,
                    self.populations,
                    self.settings,
                )
                for question in asked
            )
        if self.dead:
            self.action_restart()
        self._advance()

    def _advance(self) -> None:
        """Send the next question if the engine is free, and say what is waiting."""
        if self.idle and self.queue:
            self.asking, self.idle, self._started = self.queue.popleft(), False, False
            self.engine.send(self.asking)
            self.hint.say("")
            self._preview()
        if self.queue:
            self.hint.say("Queued: " + " · ".join(ask.line for ask in self.queue))
        self.refresh_bindings()

    @on(EngineReplied)
    def _receive(self, message: EngineReplied) -> None:
        match reply := message.reply:
            case Progress(done=done, total=total):
                self.status.show_state(self._meter.read(reply), done / total if total else None)
            case Notice(text):
                self.notify(printable(text), severity="warning", timeout=30, markup=False)
            case Idle(device, error):
                self.idle = True
                saved = " · saved" * bool(self.session)
                self.status.show_state(f"{device} · ready{saved}" if device else "not ready")
                self._finish(error)
            case Choice():
                from opmine_tui.screens.choice import ChoiceScreen

                self._started = True
                self.push_screen(ChoiceScreen(reply), self._back_to_input)
            case Died(reason):
                self.idle, self.dead = False, True
                self.status.show_state("engine stopped")
                self._finish(f"The engine stopped ({reason}). Finished responses are saved. "
                             "Ctrl+R restarts it.")  # fmt: skip
            case _:
                self.board.show(reply)
                if isinstance(reply, TurnStarted):
                    self.session, self._started = reply.session, True
                    self.refresh_bindings()
                elif isinstance(reply, Drafted) and self.board.turn:
                    done, total = self.board.answered, self.board.turn.expected
                    speed = f"{reply.tokens_per_second:,.0f} tok/s"
                    self.status.show_state(f"{done:,}/{total:,} · {speed}", done / total)

    def _finish(self, error: str | None) -> None:
        """The engine is through with start-up or a question, for better or worse."""
        unasked = None if self._started else self.asking
        self.asking = None
        if not error:
            self._advance()
            return
        self.board.interrupt()
        if unasked:
            self.queue.appendleft(unasked)
        if self.queue and not self.dead:
            self._hand_back(self.queue.popleft())
        waiting = f" Queued: {len(self.queue)}." if self.queue else ""
        self.hint.warn(error + waiting)
        self.refresh_bindings()

    def _hand_back(self, ask: Request) -> None:
        """Return a question that was never asked to the input line, if that is free."""
        if not self.input.value:
            with self.input.prevent(Input.Changed):
                self.input.insert_text_at_cursor(ask.line)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "cancel":
            return bool(self.asking or self.queue)
        if action == "insights":
            return bool(self.board.turn) and len(self.screen_stack) == 1
        return self.dead if action == "restart" else True

    def action_cancel(self) -> None:
        if self.asking:
            self.engine.send(Cancel(self.asking.ticket))
        elif self.queue:
            self._hand_back(self.queue.pop())
            self.hint.say("Taken off the queue.")
            self._advance()

    def action_restart(self) -> None:
        if self.dead:
            self.hint.say("")
        self.dead = False
        self.status.show_state("Starting the engine…")
        self.engine.start(replace(self._launch, session=self.session, populations=self.populations))
        self._advance()

    def action_decoder(self) -> None:
        from opmine_tui.screens.settings import SettingsScreen

        def apply(settings: Settings | None) -> None:
            self.settings = settings or self.settings
            self.status.show_settings(self.settings.describe())
            self.input.focus()

        self.push_screen(SettingsScreen(self.settings), apply)

    def action_populations(self) -> None:
        from opmine_tui.screens.populations import PopulationsScreen

        self.push_screen(PopulationsScreen(self.populations), self._choose_populations)

    def action_tune(self) -> None:
        from opmine_tui.screens.tuning import TuningScreen

        self.push_screen(
            TuningScreen(self._launch),
            lambda made: self._choose_populations(to_compare(made or [])),
        )

    def _choose_populations(self, populations: list[Population] | None) -> None:
        if populations:
            self.populations = populations
            self.board.introduce(populations)
            labels = ", ".join(population.card.label for population in populations)
            self.hint.say(f"The next question goes to {labels}.")
        self.input.focus()

    def action_insights(self) -> None:
        from opmine_tui.screens.insights import InsightsScreen

        assert self.session and self.board.turn
        screen = InsightsScreen(self.session, self.board.turn.number)
        self.push_screen(screen, self._back_to_input)

    def _back_to_input(self, _: None) -> None:
        self.input.focus()

    async def on_event(self, event: Event) -> None:
        """Typing and pasting go to the input line even after a click on a panel."""
        is_text = isinstance(event, Paste) or (isinstance(event, Key) and event.is_printable)
        if is_text and isinstance(self.focused, Entries) and len(self.screen_stack) == 1:
            self.set_focus(self.input)
        await super().on_event(event)
