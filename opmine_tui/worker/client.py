"""The UI's end of a child process."""

import asyncio
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Self, TypeVar, TypeVarTuple

from engine.core.errors import UserError
from engine.requests import Request
from opmine_tui.worker import Cancel, Died, Finished, Job, Query, Reply, Update

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_EXIT_SECONDS = 5


class WorkerDied(UserError):
    """The child process ended in the middle of a job."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"It stopped ({reason}).")
        self.reason = reason


class JobCancelled(UserError):
    """The job was cancelled before it had a result."""

    def __init__(self) -> None:
        super().__init__("Cancelled.")


class ChildProcess:
    """This is a running child, with the pipes to it."""

    def __init__(self, deliver: Callable[[Reply], None], device: str, precision: str) -> None:
        """Start the child. `deliver` is called from another thread, with its replies in order."""
        # Every stream is given outright: under Textual, ours have no file descriptors to inherit.
        # -P keeps a folder called "engine" in the working directory from shadowing ours.
        log = tempfile.TemporaryFile()  # noqa: SIM115 (the reading thread closes it)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "opmine_tui.worker", device, precision],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
        threading.Thread(target=self._read, args=(deliver, log), daemon=True).start()

    def send(self, message: Job | Cancel) -> None:
        assert self.process.stdin
        with suppress(OSError):  # The reading thread reports a child that has died.
            self.process.stdin.write(pickle.dumps(message))
            self.process.stdin.flush()

    def close(self) -> None:
        """Let the child save what it has, and wait until it is gone."""
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()
        try:
            self.process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _read(self, deliver: Callable[[Reply], None], log: IO[bytes]) -> None:
        assert self.process.stdout
        with log, self.process.stdout:
            with suppress(EOFError, OSError, pickle.UnpicklingError):
                while True:
                    deliver(pickle.load(self.process.stdout))
            code = self.process.wait()
            log.seek(0)
            last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
        deliver(Died(f"signal {-code}" if code < 0 else last_words or f"exit {code}"))


class Worker:
    """A worker does jobs in a child process, which it starts when it first needs one."""

    def __init__(self, device: str = "auto", precision: str = "auto") -> None:
        self._device, self._precision = device, precision
        self.child: ChildProcess | None = None
        self.place = ""  # The device and the precision of the child's models, if any are loaded.
        self._free = asyncio.Lock()
        self._jobs = 0
        self._replies: asyncio.Queue[Reply] | None = None  # Those to the job that is running.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    async def run(
        self, work: Request[T] | Query[T], listen: Callable[[Update], None] | None = None
    ) -> T:
        """Do a job once the earlier ones are over, and return its value or raise its UserError.

        If the caller is cancelled while it waits for its turn, the job is never begun.
        """
        await self._free.acquire()
        self._jobs += 1
        replies: asyncio.Queue[Reply] = asyncio.Queue()
        self._replies = replies
        self.child = self.child or self._start()
        self.child.send(Job(self._jobs, work))
        while not isinstance(reply := await replies.get(), Finished | Died):
            if listen:
                listen(reply)
        if isinstance(reply, Died):
            raise WorkerDied(reply.reason)
        self.place = reply.place
        if reply.was_cancelled:
            raise JobCancelled
        if reply.error:
            raise reply.error
        return reply.value

    async def call(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        """Call a function in the child."""
        return await self.run(Query(function, *arguments))

    def cancel(self) -> None:
        """Ask the child to stop the job that is running, and to keep what has finished."""
        if self.child:
            self.child.send(Cancel(self._jobs))

    def stop(self) -> None:
        """End the child for good. It is for when nothing waits for the worker any more."""
        child, self.child = self.child, None
        if child:
            child.close()

    def _start(self) -> ChildProcess:
        loop = asyncio.get_running_loop()

        def take(reply: Reply) -> None:
            if child is self.child:
                self._take(reply)

        def deliver(reply: Reply) -> None:
            with suppress(RuntimeError):  # The UI has quit.
                loop.call_soon_threadsafe(take, reply)

        child = ChildProcess(deliver, self._device, self._precision)
        return child

    def _take(self, reply: Reply) -> None:
        if isinstance(reply, Died):
            self.stop()
        if self._replies:
            self._replies.put_nowait(reply)
            if isinstance(reply, Finished | Died):
                self._replies = None
                self._free.release()
