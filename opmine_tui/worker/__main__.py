"""The program of a child process. It does one job at a time, and exits when its input closes."""

import _thread
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, NoReturn

from engine import requests
from engine.core.errors import UserError
from engine.core.events import Done, Drafted, TurnEnded, TurnStarted
from engine.core.progress import Notice, Progress
from opmine_tui.collector import collect_seldom
from opmine_tui.worker import Cancel, Finished, Job, Query, Reply

if TYPE_CHECKING:
    from engine.service import Engine

# The UI is sent drafts, and the progress of one task, no more often than it could draw them.
_DRAFT_SECONDS, _PROGRESS_SECONDS = 0.18, 0.1
_GRACE_SECONDS = 3
_TUNING_GRACE_SECONDS = 30  # A large model's step must end, and its checkpoint be saved.
# These never ask whether they are cancelled, so they are stopped when they next report progress.
_ON_FILES = requests.PreviewCorpus | requests.CompareTexts | requests.Load | requests.Tune


class JobRunner:
    """The runner does a child's jobs, and sends the replies to each."""

    def __init__(self, send: Callable[[Reply], None], device: str, precision: str) -> None:
        self._send, self._device, self._precision = send, device, precision
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._job: Job | None = None
        self._cancelled: int | None = None  # The number of the last job that was cancelled.
        self._is_closing = self._is_in_a_turn = False
        self._place = ""
        self._task, self._progressed_at = "", 0.0  # Of the last progress that was sent.

    @cached_property
    def engine(self) -> "Engine":
        from engine.service import Engine  # A child that only reads sessions never needs it.

        return Engine(self._device, self._precision, live=True)

    @property
    def is_tuning(self) -> bool:
        return bool(self._job and isinstance(self._job.work, requests.Tune))

    @property
    def has_work_to_save(self) -> bool:
        """Whether the present job should be left to stop by itself, and store what it has."""
        return self._is_in_a_turn or self.is_tuning

    def receive(self, message: Job | Cancel) -> None:
        """Take a message from the UI. It is called from another thread than `run`."""
        if isinstance(message, Cancel):
            self._cancelled = message.number
        else:
            self._jobs.put(message)

    def close(self) -> None:
        """Cancel the present job, and make `run` return after it."""
        self._is_closing = True
        self._jobs.put(None)

    def run(self) -> None:
        while job := self._jobs.get():
            self._job, self._task = job, ""
            finished = self._do(job.work)
            self._job, self._is_in_a_turn = None, False
            self._send(finished)

    def _do(self, work: requests.Request[Any] | Query[Any]) -> Finished:
        try:
            if isinstance(work, Query):
                return Finished(work.function(*work.arguments))
            value = self._carry_out(work)
        except UserError as error:
            return Finished(error=error, place=self._place)
        except KeyboardInterrupt:
            return Finished(was_cancelled=True, place=self._place)
        return Finished(value, place=self._place)

    def _carry_out(self, request: requests.Request[Any]) -> Any:
        self.engine.notify = self._notify
        value, drafted_at = None, 0.0
        try:
            for event in self.engine.run(request, self._is_cancelled):
                if isinstance(event, Done):
                    value = event.value
                    continue
                if isinstance(event, Drafted):
                    if time.monotonic() - drafted_at < _DRAFT_SECONDS:
                        continue
                    drafted_at = time.monotonic()
                elif isinstance(event, TurnStarted | TurnEnded):
                    self._is_in_a_turn = isinstance(event, TurnStarted)
                self._send(event)
        finally:
            self._place = self.engine.place
        return value

    def _is_cancelled(self) -> bool:
        return self._is_closing or bool(self._job and self._job.number == self._cancelled)

    def _notify(self, update: Progress | Notice) -> None:
        if isinstance(update, Progress):
            if self._job and isinstance(self._job.work, _ON_FILES) and self._is_cancelled():
                raise KeyboardInterrupt  # This is between two steps, where a checkpoint is safe.
            is_news = update.task != self._task or update.done == update.total or update.loss
            if not is_news and time.monotonic() - self._progressed_at < _PROGRESS_SECONDS:
                return
            self._task, self._progressed_at = update.task, time.monotonic()
        self._send(update)


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the UI's pipes off the standard streams, so that no library can touch them.

    What a library prints must not fall among the replies. And on Windows, a library that looks at
    standard input as it loads, as NumPy's does, waits for as long as another thread is reading it.
    So standard input becomes the null device before any thread starts.
    """
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    null = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null, 0)
    os.close(null)
    os.dup2(2, 1)
    return incoming, outgoing


def _listen(incoming: IO[bytes], runner: JobRunner) -> NoReturn:
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            runner.receive(pickle.load(incoming))
    # The UI has quit or been killed.
    grace = _TUNING_GRACE_SECONDS if runner.is_tuning else _GRACE_SECONDS
    runner.close()
    if not runner.has_work_to_save:
        _thread.interrupt_main()  # Loading is cut short, and a half-written file is removed.
    time.sleep(grace)
    os._exit(0)


def main(device: str, precision: str) -> NoReturn:
    incoming, outgoing = _take_pipes()

    def send(reply: Reply) -> None:
        with suppress(OSError):  # With no one left to listen, the work must still be saved.
            outgoing.write(pickle.dumps(reply))
            outgoing.flush()

    collect_seldom()
    if hasattr(os, "nice"):
        os.nice(5)  # Keys come before tokens.
    runner = JobRunner(send, device, precision)
    try:
        with suppress(KeyboardInterrupt):
            threading.Thread(target=_listen, args=(incoming, runner), daemon=True).start()
            runner.run()
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)  # Unloading torch in good order would keep the user waiting for nothing.


if __name__ == "__main__":
    main(*sys.argv[1:])
