"""The UI's handle on the engine's process."""

import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from opmine_tui.worker.messages import Call, Cancel, Died, Job, Reply, Request, Start

_EXIT_SECONDS = 5


class EngineProcess:
    def __init__(self, deliver: Callable[[Reply], object]) -> None:
        """`deliver` is called from another thread, with the replies in their order."""
        self._deliver = deliver
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, first: Start | Job | Call, module: str = "opmine_tui.worker") -> None:
        self.stop()
        # Every stream is given outright: under Textual, ours have no file descriptors to inherit.
        # -P keeps a folder called "engine" in the working directory from shadowing ours.
        log = tempfile.TemporaryFile()  # noqa: SIM115 (the reader closes it)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
        threading.Thread(target=self._read, args=(self.process, log), daemon=True).start()
        self.send(first)

    def send(self, request: Start | Job | Call | Request | Cancel) -> None:
        if self.process and self.process.stdin:
            with suppress(OSError):  # The reader reports a dead engine.
                self.process.stdin.write(pickle.dumps(request))
                self.process.stdin.flush()

    def stop(self) -> None:
        """Let the engine save what it has, and wait until it is gone."""
        process, self.process = self.process, None
        if process and process.stdin:
            with suppress(OSError):
                process.stdin.close()
            try:
                process.wait(_EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _read(self, process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
        assert process.stdout
        with log, process.stdout:
            with suppress(EOFError, OSError, pickle.UnpicklingError):
                while reply := pickle.load(process.stdout):
                    if process is self.process:
                        self._deliver(reply)
            code = process.wait()
            log.seek(0)
            last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
        if process is self.process:
            self._deliver(Died(f"signal {-code}" if code < 0 else last_words or f"exit {code}"))
