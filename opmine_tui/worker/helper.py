"""A process that reads sessions for the UI, whose keys would otherwise wait on the arithmetic."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Self, TypeVar, TypeVarTuple

from engine.core.errors import UserError
from opmine_tui.worker.client import EngineProcess
from opmine_tui.worker.messages import Call, Died, Reply, Returned

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class Helper:
    def __init__(self) -> None:
        self._process, self._free = EngineProcess(self._deliver), asyncio.Lock()
        self._reply: asyncio.Future[Reply] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self._process.stop()

    async def call(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        """One at a time. A call that is cancelled while it waits for its turn is never made."""
        await self._free.acquire()
        self._reply = asyncio.get_running_loop().create_future()
        self._reply.add_done_callback(lambda _: self._free.release())
        if self._process.process and self._process.process.poll() is None:
            self._process.send(Call(function, arguments))
        else:
            self._process.start(Call(function, arguments), "opmine_tui.worker.calls")
        match await asyncio.shield(self._reply):
            case Returned(value, None):
                return value
            case Returned(error=error) | Died(error):
                raise UserError(error)
        raise AssertionError("A helper only returns or dies.")

    def _deliver(self, reply: Reply) -> None:
        def settle(future: asyncio.Future[Reply]) -> None:
            if not future.done():
                future.set_result(reply)

        if future := self._reply:
            with suppress(RuntimeError):  # The UI has quit.
                future.get_loop().call_soon_threadsafe(settle, future)
