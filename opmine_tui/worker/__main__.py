"""The engine's process. It takes one question at a time, and exits when its input closes."""

import _thread
import os
import queue
import threading
import time
from contextlib import ExitStack

from engine.choice import choose
from engine.errors import UserError
from engine.events import Drafted
from engine.sessions import files
from engine.sessions.writer import SessionWriter
from engine.survey import Survey
from opmine_tui.launch import Launch
from opmine_tui.worker.messages import Ask, Cancel, Choose, Idle, Request
from opmine_tui.worker.pipes import Pipes, serve

_DRAFT_SECONDS = 0.1
_GRACE_SECONDS = 3


class Worker:
    def __init__(self, pipes: Pipes, cleanup: ExitStack) -> None:
        self._requests, self._send, self._cleanup = pipes.requests(), pipes.send, cleanup
        self._launch: Launch = next(self._requests)
        self._survey = Survey(self._launch.device, self._launch.precision, self._send, live=True)
        self._asks: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._session: SessionWriter | None = None
        self._device: str | None = None
        self._cancelled: int | None = None
        self._answering = self._closing = False

    def run(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        self._serve(None)
        while ask := self._asks.get():
            self._serve(ask)

    def _listen(self) -> None:
        for request in self._requests:
            if isinstance(request, Cancel):
                self._cancelled = request.ticket
            else:
                self._asks.put(request)
        # The UI has quit or been killed. A turn may store what it has; loading is cut short.
        self._closing = True
        self._asks.put(None)
        if not self._answering:
            _thread.interrupt_main()
        time.sleep(_GRACE_SECONDS)
        os._exit(0)

    def _serve(self, ask: Request | None) -> None:
        """Answer a question, or with none, get ready."""
        error = None
        try:
            if self._launch.session and not self._session:
                self._resume(SessionWriter(self._launch.session, create=False))
            populations = (ask or self._launch).populations
            self._device = str(self._survey.prepare(populations, self._launch.analysis))
            if isinstance(ask, Choose):
                device = self._launch.device
                self._send(choose(ask.stem, ask.options, populations, device, self._send))
            elif ask:
                self._answer(ask)
        except UserError as refusal:
            error = str(refusal)
        self._send(Idle(self._device, error))

    def _resume(self, session: SessionWriter) -> None:
        self._session = self._cleanup.enter_context(session)
        if last := session.last_turn():
            from engine.sessions.replay import replay

            for event in replay(session, last):
                self._send(event)

    def _answer(self, ask: Ask) -> None:
        if not self._session:
            path = files.claim_name(self._launch.folder, ask.question.text)
            self._session = self._cleanup.enter_context(SessionWriter(path))
        events = self._survey.ask(
            self._session,
            ask.question,
            ask.populations,
            ask.settings,
            self._launch.analysis,
            cancelled=lambda: self._closing or self._cancelled == ask.ticket,
        )
        drafted_at = 0.0
        self._answering = True
        try:
            for event in events:
                if isinstance(event, Drafted):
                    if time.monotonic() - drafted_at < _DRAFT_SECONDS:
                        continue
                    drafted_at = time.monotonic()
                self._send(event)
        finally:
            self._answering = False


def _work(pipes: Pipes) -> None:
    with ExitStack() as cleanup:
        Worker(pipes, cleanup).run()


serve(_work)
