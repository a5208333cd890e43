"""The one path from a question to a stream of events."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version
from itertools import zip_longest
from typing import TYPE_CHECKING

from engine.analysis.analyser import Analyser
from engine.decoding.draws import Backend, Completion, Draws, Step, plan
from engine.decoding.settings import Settings
from engine.errors import UserError
from engine.events import Drafted, Event, Stored, Tallied, TurnEnded, TurnStarted
from engine.instruments import Instruments, versions_of
from engine.model import hub
from engine.populations.registry import Population
from engine.progress import Progress, Report, ignore
from engine.questions.question import Question
from engine.sessions.writer import SessionWriter
from engine.turn import Analysis, Column, Response, Status, Turn

if TYPE_CHECKING:
    from engine.insights.findings import Findings
    from engine.insights.tally import Tally
    from engine.model.network import Placement

EACH_ON_CPU, EACH_ON_GPU = 100, 1_000
USUAL = Analysis()
# Batches are counted in steps, not timed, so that a turn's rounding is the same every time.
_LIVE_BATCH_STEPS, _BATCH_STEPS = 3, 12
_TALLY_SECONDS = 0.5


class Survey:
    """Holds the loaded models. Heavy libraries are imported only once they are needed."""

    def __init__(
        self,
        device: str = "auto",
        precision: str = "auto",
        report: Report = ignore,
        live: bool = False,
    ) -> None:
        """A `live` survey is watched: it stores in smaller batches, and tallies as it goes."""
        self._wanted, self._report, self._live = (device, precision), report, live
        self._place: Placement | None = None
        self._backends: dict[hub.ModelId, Backend] = {}
        self.instruments = Instruments(self._placement, report)

    def _placement(self) -> "Placement":
        from engine.model.device import choose_placement

        self._place = self._place or choose_placement(*self._wanted, self._report)
        return self._place

    def prepare(
        self, populations: Sequence[Population], analysis: Analysis | None = USUAL
    ) -> "Placement":
        """Download and load whatever these populations still need, the base first."""
        if not populations:
            raise UserError("There is no population to ask. Choose at least one.")
        bases = dict.fromkeys(population.model for population in populations)
        for base in (base for base in bases if base not in self._backends):
            folder = hub.fetch(base, self._report)
            self._report(Progress("Loading the base model"))
            from engine.decoding.local import LocalBackend
            from engine.decoding.parity import faithful_precision, trusted_placement

            device, precision = self._wanted
            precision = faithful_precision(folder, precision)
            self._place = trusted_placement(folder, device, precision, self._report)
            self._backends[base] = LocalBackend(folder, self._place)
        if analysis:
            self.instruments.scorer(analysis.scorer)
            self.instruments.keywords(["Ready"])
        return self._placement()

    def ask(
        self,
        session: SessionWriter,
        question: Question,
        populations: Sequence[Population],
        settings: Settings,
        analysis: Analysis | None = USUAL,
        cancelled: Callable[[], bool] = lambda: False,
        once: bool = False,
    ) -> Iterator[Event]:
        """Ask one question, storing each response before it is announced.

        With `once`, a turn that has asked just this is taken up, and only what it lacks is drawn.
        """
        from engine.insights.ledger import Ledger

        place = self.prepare(populations, analysis)
        analyser = self.instruments.analyser(analysis, populations) if analysis else None
        each = settings.each or (EACH_ON_CPU if place.device.type == "cpu" else EACH_ON_GPU)
        versions = {name: version(name) for name in ("opmine-tui", "torch", "transformers")}
        turns = list(session.turns())
        turn = Turn(
            number=len(turns) + 1,
            question=question.text,
            stems=question.stems,
            settings=settings.model_copy(update={"each": each}),
            columns=tuple(map(Column.of, populations)),
            draws=plan(populations, question.stems, each, settings, session.used()),
            scorer=analyser.scorer.name if analyser else None,
            classes=analyser.classes if analyser else {},
            device=str(place),
            versions=versions | (versions_of(analyser) if analyser else {}),
            asked_at=datetime.now().astimezone().isoformat(timespec="seconds"),
            opposes=question.opposes,
        )
        if begun := once and next((t for t in turns if _asked(t) == _asked(turn)), None):
            turn, wanted = begun, session.missing(begun)
        else:
            turns.append(turn)
            wanted = turn.draws
        steps = self.steps(wanted, turn.settings, populations)
        if begun:
            session.mark(turn, "running")
        else:
            session.begin(turn)
        status: Status = "interrupted" if any(wanted.values()) else "complete"
        try:
            yield TurnStarted(turn, session.path)
            tally = Ledger(turns, session.responses).tally(turn)
            yield from self._run(session, turn, tally, steps, analyser, cancelled)
            status = "cancelled" if any(session.missing(turn).values()) else "complete"
        finally:
            session.mark(turn, status)
        yield TurnEnded(status, tally.findings(status))

    def answer(
        self,
        session: SessionWriter,
        question: Question,
        populations: Sequence[Population],
        settings: Settings,
        task: str,
        analysis: Analysis | None = USUAL,
        cancelled: Callable[[], bool] = lambda: False,
        once: bool = True,
    ) -> tuple[Turn, "Findings"]:
        """Ask, reporting the progress as this task, and give only the outcome."""
        for event in self.ask(session, question, populations, settings, analysis, cancelled, once):
            if isinstance(event, TurnStarted):
                turn = event.turn
                stored = turn.expected - sum(map(len, session.missing(turn).values()))
            elif isinstance(event, Stored):
                stored += len(event.responses)
                self._report(Progress(task, stored, turn.expected, "responses"))
        assert isinstance(event, TurnEnded)
        return replace(turn, status=event.status), event.findings

    def steps(
        self, wanted: Draws, settings: Settings, populations: Sequence[Population]
    ) -> Iterator[Step]:
        """The bare decoding of populations that are prepared: nothing is analysed or stored."""
        streams = []
        for base, backend in self._backends.items():
            own = {p.name: p for p in populations if p.model == base}
            if draws := {c: at for c, at in wanted.items() if c.population in own and len(at)}:
                streams.append(backend.generate(list(own.values()), draws, settings))
        return (_joined(steps) for steps in zip_longest(*streams, fillvalue=Step([], [], 0)))

    def _run(
        self,
        session: SessionWriter,
        turn: Turn,
        tally: "Tally",
        steps: Iterator[Step],
        analyser: Analyser | None,
        cancelled: Callable[[], bool],
    ) -> Iterator[Event]:
        def store(completions: list[Completion]) -> Stored:
            responses = analyser(completions) if analyser else list(map(Response, completions))
            session.add(turn, responses)
            tally.add(responses)
            return Stored(responses)

        pending: list[Completion] = []
        tokens, started = 0, time.monotonic()
        tally_at = started + _TALLY_SECONDS
        for number, step in enumerate(steps, 1):
            pending += step.finished
            tokens += step.tokens
            if cancelled():
                break
            if pending and number % (_LIVE_BATCH_STEPS if self._live else _BATCH_STEPS) == 0:
                yield store(pending)
                pending = []
                if self._live and (now := time.monotonic()) >= tally_at:
                    findings = tally.findings("running")
                    # Testing slows as the vocabulary grows, and must stay a small part of the turn.
                    tally_at = now + max(_TALLY_SECONDS, 30 * (time.monotonic() - now))
                    yield Tallied(findings)
            yield Drafted(step.drafts, tokens / max(time.monotonic() - started, 1e-6))
        if pending:
            yield store(pending)


def _asked(turn: Turn) -> tuple[object, ...]:
    hashes = [(column.name, column.hash) for column in turn.columns]
    return turn.stems, turn.opposes, turn.settings, hashes, turn.scorer, turn.classes


def _joined(steps: Sequence[Step]) -> Step:
    return Step(
        [completion for step in steps for completion in step.finished],
        [draft for step in steps for draft in step.drafts],
        sum(step.tokens for step in steps),
    )
