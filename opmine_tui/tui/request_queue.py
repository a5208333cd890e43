"""The requests that wait for the engine, which carries them out one at a time."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from engine import requests
from engine.core.discovery import Discovered
from engine.core.errors import UserError
from engine.core.events import Compared, TurnStarted
from engine.core.turn import Choice
from opmine_tui.worker import Update
from opmine_tui.worker.client import Worker, WorkerDied

# A request with this session writes to whichever is open when the engine comes to it.
OPEN_SESSION = requests.SessionRef(is_locked=True)
_NEW_TURN = (
    requests.Ask | requests.AskAgain | requests.FollowUp | requests.CompareTexts | requests.Discover
)


class Queued(NamedTuple):
    """This is a request, with the line that the user typed for it."""

    line: str
    request: requests.Request[Any]
    then: Callable[[Any], None] | None = None  # It is given the value that the request ends with.

    @property
    def writes(self) -> bool:
        return getattr(self.request, "session", None) == OPEN_SESSION

    @property
    def is_start_up(self) -> bool:
        return isinstance(self.request, requests.Prepare)


class QueueListener(Protocol):
    """The queue knows nothing of the screen, and tells all that happens to a listener."""

    def session_to_write(self, queued: Queued) -> Path:
        """Return the file of the session that a request writes to."""

    def request_began(self, queued: Queued) -> None:
        """Hear that the engine has been sent a request."""

    def request_updated(self, queued: Queued, update: Update) -> None:
        """Hear of an event, some progress or a notice."""

    def request_ended(self, queued: Queued, error: UserError | None, is_unasked: bool) -> None:
        """Hear that a request is over. One that `is_unasked` was refused, and stored nothing."""


class RequestQueue:
    """The queue holds what the user asks while the engine is starting or busy."""

    def __init__(self, worker: Worker, listener: QueueListener) -> None:
        self.worker, self._listener = worker, listener
        self.waiting: deque[Queued] = deque()
        self.current: Queued | None = None
        self.is_stopped = False  # Whether the engine has died, and has not been started again.
        self.was_cancelled = False  # Whether the user has cancelled the current request.
        self._has_work = asyncio.Event()

    @property
    def _pending(self) -> list[Queued]:
        return [*filter(None, [self.current]), *self.waiting]

    @property
    def is_idle(self) -> bool:
        return not self._pending

    @property
    def is_busy(self) -> bool:
        """Whether something that the user asked for is under way or waiting."""
        return any(not queued.is_start_up for queued in self._pending)

    @property
    def is_answering(self) -> bool:
        """Whether something that the user asked for is under way."""
        return bool(self.current and not self.current.is_start_up)

    @property
    def brings_a_turn(self) -> bool:
        """Whether what is under way or waiting will end in a new turn."""
        return any(isinstance(queued.request, _NEW_TURN) for queued in self._pending)

    def start(self, request: requests.Prepare) -> None:
        """Have the engine load its models, before anything that is waiting."""
        self.waiting.appendleft(Queued("", request))
        self.is_stopped = False
        self._has_work.set()

    def add(self, queued: Queued) -> None:
        """Put a request last. If the engine has died, that starts a new one."""
        self.waiting.append(queued)
        self.is_stopped = False
        self._has_work.set()

    def cancel(self) -> Queued | None:
        """Stop what is under way. If nothing is, take the last request back, and return it."""
        if self.is_answering:
            self.was_cancelled = True
            self.worker.cancel()
        elif self.is_busy:
            return self.waiting.pop()
        return None

    async def serve(self) -> None:
        """Carry out the requests as they come, for as long as the UI runs."""
        while True:
            await self._has_work.wait()
            while self.waiting and not self.is_stopped:
                await self._carry_out(self.waiting.popleft())
            self._has_work.clear()

    async def _carry_out(self, queued: Queued) -> None:
        self.current, self.was_cancelled = queued, False
        has_stored, failure = False, None

        def listen(update: Update) -> None:
            nonlocal has_stored
            has_stored |= isinstance(update, TurnStarted | Choice | Compared | Discovered)
            self._listener.request_updated(queued, update)

        try:
            request: Any = queued.request
            if queued.writes:
                path = self._listener.session_to_write(queued)
                request = replace(request, session=replace(OPEN_SESSION, name=path))
            self._listener.request_began(queued)
            value = await self.worker.run(request, listen)
            if queued.then:
                queued.then(value)
        except UserError as error:
            failure = error
        self.current, self.is_stopped = None, isinstance(failure, WorkerDied)
        is_unasked = bool(failure) and queued.writes and not has_stored
        if is_unasked and self.is_stopped:  # It is asked when the engine has started again.
            self.waiting.appendleft(queued)
        self._listener.request_ended(queued, failure, is_unasked and not self.is_stopped)
