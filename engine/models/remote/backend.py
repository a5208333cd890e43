"""The backend that has servers draw the responses. Its requests run in a thread of their own."""

import asyncio
import re
import threading
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import aclosing, contextmanager, suppress
from typing import Any, TypeVar

from engine.core.card import Endpoint, Server
from engine.core.draws import (
    DRAFTS,
    Completion,
    Draft,
    Draws,
    Prompts,
    Step,
    Steps,
    Stratum,
    in_turn,
)
from engine.core.population import Population
from engine.core.progress import Notice, Notify, Progress
from engine.core.settings import Settings
from engine.models.remote.client import Client, connections
from engine.models.remote.dialects import Dialect, caution, discover
from engine.models.stopping import Stopper

T = TypeVar("T")
Replicates = Mapping[tuple[str, int], tuple[Server, Endpoint]]  # By population and number.

_PIECE = re.compile(r"\s*(?:\w[\w'’]*|[^\w\s]+)|\s+")
_STEP_SECONDS = 0.05
_BACKLOG = 2_000  # Responses that wait to be stored. Past it, requests pause.


@contextmanager
def _beside(work: Callable[[], Coroutine[Any, Any, T]]) -> Iterator["Future[T]"]:
    """Run work in another thread's event loop, since a notebook's is busy. Leaving cancels it."""
    outcome: Future[T] = Future()
    loop = asyncio.new_event_loop()
    task = loop.create_task(work())

    async def result() -> T:
        return await task

    def run() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                outcome.set_result(runner.run(result()))
        except BaseException as error:
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            outcome.set_exception(error)

    (thread := threading.Thread(target=run, daemon=True)).start()
    try:
        yield outcome
    finally:
        with suppress(RuntimeError):  # The loop may have closed.
            loop.call_soon_threadsafe(task.cancel)
        thread.join()


def dialects_of(server: Server, notify: Notify) -> list[Dialect]:
    """Try a population's replicates, and return each one's dialect."""

    async def work() -> list[tuple[Client, Dialect]]:
        async with connections() as http:
            clients = [Client(http, server, endpoint) for endpoint in server.endpoints]
            return list(zip(clients, await discover(clients), strict=True))

    notify(Progress("Trying the server", stage="loading"))
    with _beside(work) as outcome:
        tried = outcome.result()
    for text in dict.fromkeys(caution(client, dialect) for client, dialect in tried):
        if text:
            notify(Notice(text))
    return [dialect for _, dialect in tried]


class ServerBackend:
    """This backend has completions servers draw the responses."""

    def __init__(self, notify: Notify) -> None:
        self._notify = notify
        self._dialects: dict[tuple[Endpoint, ...], list[Dialect]] = {}

    def generate(
        self,
        populations: Sequence[Population],
        draws: Draws,
        settings: Settings,
        prompts: Prompts | None = None,
    ) -> Steps:
        """Refuse at once what cannot be done; otherwise return the steps, which run lazily."""
        replicates = {
            (population.name, number): (server, endpoint)
            for population in populations
            if (server := population.card.server)
            for number, endpoint in enumerate(server.endpoints)
        }
        requests = {}
        for (name, number), (server, _) in replicates.items():
            if server.endpoints not in self._dialects:
                self._dialects[server.endpoints] = dialects_of(server, self._notify)
            dialect = self._dialects[server.endpoints][number]
            requests[name, number] = dialect.request(settings, name)
        return self._steps(_Turn(replicates, requests, draws, settings, prompts or {}))

    def _steps(self, turn: "_Turn") -> Steps:
        with _beside(turn.run) as outcome:
            is_over, stepped, retries = False, 0.0, 0
            self._notify(Progress("Asking the server", stage="answering"))
            while not is_over:
                # Beside a local model, the time has passed already.
                pause = max(0, stepped + _STEP_SECONDS - time.monotonic())
                is_over, stepped = bool(wait([outcome], pause).done), time.monotonic()
                before, retries = retries, sum(client.retries for client in turn.clients.values())
                if retries > before:
                    self._notify(Progress("The server failed. Trying again", stage="answering"))
                yield turn.step()
            if outcome.exception():
                self._dialects.clear()  # Another kind of server may take its place.
            outcome.result()


async def _evenly(stream: AsyncIterator[str]) -> AsyncIterator[str]:
    """Cut a stream into words and runs of marks, which stand in for tokens.

    How a server divides its text depends on its load, and where a response ends must not.
    """
    rest, has_ended = "", False
    async for text in stream:
        *whole, rest = _PIECE.findall(rest + text) or [""]
        has_ended = not text
        for piece in whole:
            yield piece
    if rest:
        yield rest
    if has_ended:
        yield ""


class _Turn:
    """This holds one turn's requests, which run in one thread and are collected by another."""

    def __init__(
        self,
        replicates: Replicates,
        requests: Mapping[tuple[str, int], dict[str, Any]],
        draws: Draws,
        settings: Settings,
        prompts: Prompts,
    ) -> None:
        self._replicates, self._requests, self._draws = replicates, requests, draws
        self._settings, self._prompts = settings, prompts
        # The server counts the tokens. This limit is only for one that does not stop.
        loose = settings.model_copy(update={"max_tokens": 4 * settings.max_tokens})
        self._stopper = Stopper[str]("".join, [""], loose)
        self._finished: deque[Completion] = deque()
        self._live: dict[tuple[Stratum, int], tuple[str, ...]] = {}  # Oldest first.
        self._tokens = self._told = 0
        self.clients: dict[tuple[str, int], Client] = {}

    async def run(self) -> None:
        async with connections() as http, asyncio.TaskGroup() as group:
            clients = {
                replicate: Client(http, *place) for replicate, place in self._replicates.items()
            }
            self.clients = clients

            async def work(waiting: Iterator[tuple[Stratum, Sequence[int]]]) -> None:
                for stratum, (index,) in waiting:
                    await self._draw(clients[stratum[:2]], stratum, index)
                    while len(self._finished) > _BACKLOG:
                        await asyncio.sleep(_STEP_SECONDS)

            for url in {client.endpoint.url for client in clients.values()}:
                there = {
                    replicate for replicate, client in clients.items() if client.endpoint.url == url
                }
                waiting = in_turn({c: at for c, at in self._draws.items() if c[:2] in there}, 1)
                for _ in range(
                    min(self._replicates[replicate][0].concurrency for replicate in there)
                ):
                    group.create_task(work(waiting))

    async def _draw(self, client: Client, stratum: Stratum, index: int) -> None:
        request = self._requests[stratum[:2]] | {
            "prompt": self._prompts.get((stratum, index), stratum.stem),
            "max_tokens": self._settings.max_tokens,
            "seed": stratum.key(self._settings.seed, index) % 2**31,
        }

        async def attempt() -> Completion:
            pieces: tuple[str, ...] = ()
            end = None
            async with aclosing(client.pieces(request)) as stream:  # Closing it stops the server.
                async for piece in _evenly(stream):
                    self._live[stratum, index] = pieces = (*pieces, piece)
                    self._tokens += 1
                    if end := self._stopper.check(stratum.stem, pieces):
                        break
            ending, cut = end or ("length", None)
            text, count = self._stopper.trim(pieces or ("",), cut)
            return Completion(stratum, index, text, count, None, ending)

        self._finished.append(await client.persist(attempt))
        self._live.pop((stratum, index), None)

    def step(self) -> Step:
        """Return what has happened since the last step, to the thread that stores it."""
        finished = [self._finished.popleft() for _ in range(len(self._finished))]
        shown: Counter[str] = Counter()
        drafts = []
        for (stratum, _), pieces in self._live.copy().items():
            if shown[stratum.population] < DRAFTS:
                shown[stratum.population] += 1
                drafts.append(Draft(stratum, "".join(pieces)))
        before, self._told = self._told, self._tokens
        return Step(finished, drafts, self._told - before)
