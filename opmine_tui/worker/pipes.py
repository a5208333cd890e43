"""A child process's end of the pipes to the UI."""

import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NoReturn

from opmine_tui.collector import collect_seldom


class Pipes:
    def __init__(self) -> None:
        # Whatever a library prints must not fall among the replies.
        self._replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        self._requests = os.fdopen(os.dup(sys.stdin.fileno()), "rb")

    def requests(self) -> Iterator[Any]:
        """They end when the UI quits or is killed."""
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while request := pickle.load(self._requests):
                yield request

    def send(self, reply: object) -> None:
        with suppress(OSError):  # With no one left to listen, the work must still be saved.
            self._replies.write(pickle.dumps(reply))
            self._replies.flush()


def serve(work: Callable[[Pipes], None]) -> NoReturn:
    pipes = Pipes()
    collect_seldom()
    if hasattr(os, "nice"):
        os.nice(5)  # Keys come before tokens.
    try:
        with suppress(KeyboardInterrupt):
            work(pipes)
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)  # Unloading torch in good order would keep the user waiting for nothing.
