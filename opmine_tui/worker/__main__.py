"""The engine's process. It takes one question at a time, and exits when its input closes."""

import _thread
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator

from engine.core.errors import UserError
from engine.core.events import Drafted, Event, TurnEnded, TurnStarted
from engine.core.settings import Settings
from engine.sessions.reader import SessionReader
from engine.sessions.writer import SessionWriter
from engine.workflows import replay
from engine.workflows.ask import Conversation
from engine.workflows.turns import TurnRunner
from opmine_tui.wording import for_screen
from opmine_tui.worker import messages
from opmine_tui.worker.messages import Cancel, Idle, Reply, Request, Shown, Start
from opmine_tui.worker.pipes import Pipes, serve

_DRAFT_SECONDS = 0.18
_GRACE_SECONDS = 3


class Worker:
    def __init__(self, pipes: Pipes) -> None:
        self._requests, self._send = pipes.requests(), pipes.send
        self._start: Start = next(self._requests)
        self._survey = TurnRunner(self._start.device, self._start.precision, self._send, live=True)
        self._asks: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._cancelled: int | None = None
        self._answering = self._closing = False

    def run(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        self._serve(None)
        while request := self._asks.get():
            self._serve(request)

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

    def _serve(self, request: Request | None) -> None:
        """Do what is asked, or with no request, get ready."""
        error = None
        try:
            if request:
                self._answer(request)
            else:
                self._survey.prepare(self._start.populations, self._start.analysis)
        except UserError as refusal:
            error = for_screen(refusal)
        self._answering = False
        self._send(Idle(str(self._survey.place or ""), error))

    def _answer(self, request: Request) -> None:
        def cancelled() -> bool:
            return self._closing or self._cancelled == request.ticket

        if not request.session:
            self._send(self._probe(request.work, cancelled))
            return
        drafted_at = 0.0
        with SessionWriter(request.session, create=False, lock=False) as session:
            for event in self._events(session, request.work, cancelled):
                if isinstance(event, Drafted):
                    if time.monotonic() - drafted_at < _DRAFT_SECONDS:
                        continue
                    drafted_at = time.monotonic()
                elif isinstance(event, TurnStarted | TurnEnded):
                    self._answering = isinstance(event, TurnStarted)
                self._send(event)

    def _probe(self, work: messages.Work, cancelled: Callable[[], bool]) -> Reply:
        from engine.experiments import inspection, lab
        from engine.experiments.lab import comparison_notes, comparison_table

        match work:
            case messages.Inspect(path, number, item):
                with SessionReader(path) as session:
                    return inspection.trace(self._survey, session, session.turn(number), item)
            case messages.Next(stem, populations):
                return inspection.next_tokens(self._survey, stem, populations)
        assert isinstance(work, messages.Lab)
        found = lab.compare_decoders(self._survey, work.population, cancelled=cancelled)
        return Shown("The decoders", list(comparison_notes(found)), comparison_table(found))

    def _events(
        self, session: SessionWriter, work: messages.Work, cancelled: Callable[[], bool]
    ) -> Iterator[Event | Shown]:
        talk = Conversation(self._survey, session, cancelled)
        match work:
            case messages.Ask(questions, populations, settings, analysis, once):
                yield from talk.ask(questions, populations, settings, analysis, once)
            case messages.Again(number, Settings() as settings):
                yield from talk.again(session.turn(number), settings)
            case messages.Again(number, dict() as changes):
                turn = session.turn(number)
                yield from talk.again(turn, turn.settings.changed(**changes))
            case messages.Follow(number, words):
                yield from talk.follow(session.turn(number), words)
            case messages.Add(number, populations):
                yield from talk.add(session.turn(number), populations)
            case messages.Finish(number):
                yield from talk.finish(session.turn(number))
            case messages.Retally(old, new):
                turns = [
                    turn
                    for turn in session.turns()
                    if turn.analysis and turn.analysis.classes == old
                ]
                self._survey.measures.rescore(session, turns, None, new)
            case messages.Replay():
                found = list(replay.replay(self._survey, session, cancelled))
                ending = "It was cancelled." if cancelled() else replay.verdict(found)
                yield Shown("Replay", [ending, "", *(own.text for own in found)])


serve(lambda pipes: Worker(pipes).run())
