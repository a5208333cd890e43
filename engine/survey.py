"""The one path from a question to a stream of events."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from datetime import datetime
from importlib.metadata import version
from itertools import zip_longest
from typing import TYPE_CHECKING

from engine.decoding.draws import Backend, Completion, Step, plan
from engine.decoding.settings import Settings
from engine.errors import UserError
from engine.events import Drafted, Event, Stored, Tallied, TurnEnded, TurnStarted
from engine.model import hub
from engine.populations.registry import Population
from engine.progress import Progress, Report, ignore
from engine.questions.stems import stems_for
from engine.sessions.writer import SessionWriter
from engine.turn import Column, Response, Status, Turn

if TYPE_CHECKING:
    from engine.analysis.analyser import Analyser
    from engine.model.network import Placement

EACH_ON_CPU, EACH_ON_GPU = 100, 1_000
# Batches are counted in steps, not timed, so that a turn's rounding is the same every time.
_STEPS_PER_BATCH = 3
_TALLY_SECONDS = 0.5


class Survey:
    """Holds the loaded models. Heavy libraries are imported only once they are needed."""

    def __init__(self, device: str = "auto", precision: str = "auto", report: Report = ignore):
        self._wanted, self._report = (device, precision), report
        self._place: Placement | None = None
        self._backends: dict[hub.ModelId, Backend] = {}
        self._analyser: Analyser | None = None

    def prepare(self, populations: Sequence[Population], analyse: bool = True) -> "Placement":
        """Download and load whatever these populations still need, the base first."""
        bases = dict.fromkeys(population.card.base for population in populations)
        folders = {b: hub.fetch(b, self._report) for b in bases if b not in self._backends}
        keyword_model = None
        if analyse and not self._analyser:
            keyword_model = hub.fetch(hub.pinned(hub.KEYWORD_MODEL), self._report)
        for base, folder in folders.items():
            self._report(Progress("Loading the base model"))
            from engine.decoding.local import LocalBackend
            from engine.decoding.parity import trusted_placement

            self._place = trusted_placement(folder, *self._wanted, self._report)
            self._backends[base] = LocalBackend(folder, self._place)
        if self._place is None:
            raise UserError("There is no population to ask. Choose at least one.")
        if keyword_model:
            self._report(Progress("Loading the keyword model"))
            from engine.analysis.analyser import Analyser

            self._analyser = Analyser(keyword_model, self._place)
        return self._place

    def ask(
        self,
        session: SessionWriter,
        question: str,
        populations: Sequence[Population],
        settings: Settings,
        analyse: bool = True,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> Iterator[Event]:
        """Ask one question, storing each response before it is announced."""
        stems = stems_for(question)
        place = self.prepare(populations, analyse)
        analyser = self._analyser if analyse else None
        each = settings.each or (EACH_ON_CPU if place.device.type == "cpu" else EACH_ON_GPU)
        turn = Turn(
            number=session.turn_count() + 1,
            question=question.strip(),
            stems=stems,
            settings=settings.model_copy(update={"each": each}),
            columns=tuple(map(Column.of, populations)),
            draws=plan(populations, stems, each, settings, session.used()),
            scorer=analyser.scorer if analyser else None,
            classes=analyser.classes if analyser else {},
            device=str(place),
            versions=_versions(analyse),
            asked_at=datetime.now().astimezone().isoformat(timespec="seconds"),
        )
        steps = self._steps(turn, populations)
        session.begin(turn)
        status: Status = "interrupted"
        try:
            yield TurnStarted(turn, session.path)
            ended = yield from _run(session, turn, steps, analyser, cancelled)
            status = ended.status
        finally:
            session.end(turn, status)
        yield ended

    def _steps(self, turn: Turn, populations: Sequence[Population]) -> Iterator[Step]:
        streams = []
        for base, backend in self._backends.items():
            if own := {p.name: p for p in populations if p.card.base == base}:
                draws = {
                    cell: wanted for cell, wanted in turn.draws.items() if cell.population in own
                }
                streams.append(backend.generate(list(own.values()), draws, turn.settings))
        return (_joined(steps) for steps in zip_longest(*streams, fillvalue=Step([], [], 0)))


def _joined(steps: Sequence[Step]) -> Step:
    return Step(
        [completion for step in steps for completion in step.finished],
        [draft for step in steps for draft in step.drafts],
        sum(step.tokens for step in steps),
    )


def _run(
    session: SessionWriter,
    turn: Turn,
    steps: Iterator[Step],
    analyser: "Analyser | None",
    cancelled: Callable[[], bool],
) -> Generator[Event, None, TurnEnded]:
    from engine.insights.tally import Tally

    tally = Tally(turn)

    def store(completions: list[Completion]) -> Stored:
        responses = analyser(completions) if analyser else list(map(Response, completions))
        session.add(turn, responses)
        tally.add(responses)
        return Stored(responses)

    pending: list[Completion] = []
    finished = tokens = 0
    started = time.monotonic()
    tally_at = started + _TALLY_SECONDS
    for number, step in enumerate(steps, 1):
        pending += step.finished
        finished += len(step.finished)
        tokens += step.tokens
        if cancelled():
            break
        if pending and number % _STEPS_PER_BATCH == 0:
            yield store(pending)
            pending = []
            if (now := time.monotonic()) >= tally_at:
                findings = tally.findings("running")
                # Testing slows as the vocabulary grows, and must stay a small part of the turn.
                tally_at = now + max(_TALLY_SECONDS, 30 * (time.monotonic() - now))
                yield Tallied(findings)
        yield Drafted(step.drafts, tokens / max(time.monotonic() - started, 1e-6))
    if pending:
        yield store(pending)
    status: Status = "cancelled" if finished < turn.expected and cancelled() else "complete"
    return TurnEnded(status, tally.findings(status))


def _versions(analyse: bool) -> dict[str, str]:
    packages = ["opmine-tui", "torch", "transformers", *["textblob", "keybert"] * analyse]
    versions = {package: version(package) for package in packages}
    if analyse:
        versions[hub.KEYWORD_MODEL] = hub.pinned(hub.KEYWORD_MODEL).revision
    return versions
