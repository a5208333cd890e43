"""The queue of work for the engine, and what the UI makes of its replies."""

from collections import deque
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from textual.message import Message

from engine.core.errors import UserError
from engine.core.events import Drafted, Stored, Tallied, TurnEnded, TurnStarted
from engine.core.progress import Notice, Progress
from engine.core.text import duration, printable
from engine.core.traces import NextTokens, Trace
from engine.core.turn import Choice
from opmine_tui.meter import Meter
from opmine_tui.worker.client import EngineProcess
from opmine_tui.worker.messages import (
    Again,
    Ask,
    Cancel,
    Died,
    Follow,
    Idle,
    Probe,
    Reply,
    Request,
    Retally,
    Shown,
    Start,
    Work,
)

if TYPE_CHECKING:
    from opmine_tui.tui.app import OpmineApp

_WHILE_WAITING = "The models are downloading. Meanwhile, /example opens a recorded session."


class EngineReplied(Message):
    def __init__(self, reply: Reply) -> None:
        super().__init__()
        self.reply = reply


class Queued(NamedTuple):
    ticket: int
    line: str  # As it was typed.
    work: Work


class Desk:
    def __init__(self, app: "OpmineApp") -> None:
        self._app = app
        self.engine = EngineProcess(lambda reply: app.post_message(EngineReplied(reply)))
        self.queue: deque[Queued] = deque()
        self.asking: Queued | None = None  # Sent to the engine, and not yet over.
        self.idle = self.dead = False
        self._started = self._offered = False  # Whether `asking` has begun; and the example.
        self._tickets, self._meter, self._speed = count(), Meter(), ""

    @property
    def busy(self) -> bool:
        return bool(self.asking or self.queue)

    @property
    def brings_a_turn(self) -> bool:
        """Whether what is under way or waiting will end in a new turn."""
        pending = [*self.queue, *filter(None, [self.asking])]
        return any(isinstance(queued.work, Ask | Again | Follow) for queued in pending)

    def start(self) -> None:
        app = self._app
        if self.dead:
            app.hint.say("")
        self.dead = False
        app.status.show_state("Starting the engine…")
        self.engine.start(
            Start(app.launch.device, app.launch.precision, app.populations, app.analysis)
        )
        self._advance()

    def submit(self, line: str, work: Work) -> None:
        self._app.pages.expect_turn()
        self._enqueue(line, work)

    def probe(self, line: str, work: Probe) -> None:
        if not self.idle and len(self._app.screen_stack) > 1:  # The queue is out of sight.
            self._app.notify("It opens once the engine is free.", timeout=3)
        self._enqueue(line, work)

    def _enqueue(self, line: str, work: Work) -> None:
        self.queue.append(Queued(next(self._tickets), line, work))
        if self.dead:
            self.start()
        self._advance()

    def cancel(self) -> None:
        if self.asking:
            self.engine.send(Cancel(self.asking.ticket))
        elif self.queue:
            self._app.input.hand_back(self.queue.pop().line)
            self._app.hint.say("Taken off the queue.")
            self._advance()

    def _advance(self) -> None:
        """Send the next request if the engine is free, and say what is waiting."""
        app = self._app
        if self.idle and self.queue:
            self.asking, self._started, self._speed = self.queue.popleft(), False, ""
            try:
                name, writes = self.asking.line, not isinstance(self.asking.work, Probe)
                path = app.pages.to_write(name.removeprefix("/survey")) if writes else None
            except UserError as error:
                self._finish(str(error))
                return
            self.idle, self._meter = False, Meter()
            self.engine.send(Request(self.asking.ticket, path, self.asking.work))
            app.status.show_state("Working…")
            app.hint.say("")
            app.preview()
        if self.queue:
            app.hint.say("Queued: " + " · ".join(queued.line for queued in self.queue))
        app.keyline.refresh()

    def receive(self, reply: Reply) -> None:
        app = self._app
        match reply:
            case Progress():
                self._show_progress(reply)
            case Notice(text):
                app.notify(printable(text), severity="warning", timeout=30, markup=False)
            case Idle(device, error):
                self.idle = True
                saved = " · saved" * bool(app.pages.live)
                app.status.show_state(f"{device} · ready{saved}" if device else "not ready")
                self._finish(error)
            case Died(reason):
                self.idle, self.dead = False, True
                app.status.show_state("engine stopped")
                again = app.key_for("restart")
                self._finish(
                    f"The engine stopped ({reason}). Finished responses are saved. "
                    f"{again} restarts it."
                )
            case Shown() | Trace() | NextTokens():
                from opmine_tui.tui.screens.probes import open_reply

                open_reply(app, reply)
            case Choice():
                self._started = True
                alone = (
                    self.asking and isinstance(self.asking.work, Ask) and not self.asking.work.once
                )
                app.pages.add_choice(reply, show=bool(alone))
            case TurnStarted() | Drafted() | Stored() | Tallied() | TurnEnded():
                self._started = True
                if isinstance(reply, Drafted):
                    self._speed = f"{reply.tokens_per_second:,.0f} tok/s"
                app.pages.receive(reply)

    def _show_progress(self, progress: Progress) -> None:
        app, done, total = self._app, progress.done, progress.total
        if progress.task.startswith("Downloading") and not (self._offered or app.book.session):
            self._offered = True
            app.hint.say(_WHILE_WAITING, "bold")
        if progress.task == "Answering":
            left = self._meter.left(progress)
            parts = [
                progress.detail,
                f"{done:,}/{total:,}",
                f"{duration(left)} left" if left else "",
            ]
            words = " · ".join(
                filter(None, [*parts, self._speed * (app.size.width >= 100 or not progress.detail)])
            )
        else:
            words = self._meter.read(progress)
        app.status.show_state(words, done / total if total else None)

    def _finish(self, error: str | None) -> None:
        """The engine is through with start-up or a request, for better or worse."""
        app, asked = self._app, self.asking
        self.asking = None
        if asked and isinstance(asked.work, Retally):
            app.pages.reload()
        if not error:
            if not app.hint.content:
                app.hint.suggest()
            self._advance()
            return
        app.pages.interrupt()
        is_probe = bool(asked and isinstance(asked.work, Probe))
        if asked and not (self._started or is_probe):
            self.queue.appendleft(asked)
        if self.queue and not (self.dead or is_probe or (asked and self._started)):
            app.input.hand_back(self.queue.popleft().line)
        self._advance()
        if len(app.screen_stack) > 1:
            app.complain(UserError(error))
        app.hint.warn(error + f" Queued: {len(self.queue)}." * bool(self.queue))
