"""The process of a Helper. It calls one function at a time, and exits when its input closes."""

import _thread
import os
import queue
import threading
import time

from engine.core.errors import UserError
from opmine_tui.worker.messages import Call, Returned
from opmine_tui.worker.pipes import Pipes, serve


def _work(pipes: Pipes) -> None:
    calls: queue.SimpleQueue[Call | None] = queue.SimpleQueue()

    def listen() -> None:
        for call in pipes.requests():
            calls.put(call)
        calls.put(None)
        _thread.interrupt_main()  # So that a half-written file is removed.
        time.sleep(0.3)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while call := calls.get():
        try:
            pipes.send(Returned(call.function(*call.arguments)))
        except UserError as error:
            pipes.send(Returned(error=str(error)))


serve(_work)
