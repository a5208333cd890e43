"""The one path from a question to a stream of events."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from itertools import count, zip_longest
from typing import TYPE_CHECKING

from engine.core.card import ModelId
from engine.core.draws import Backend, Completion, Draws, Prompts, Step, Steps, plan
from engine.core.errors import Action, Option, Remedy, UserError
from engine.core.events import SHOWN, Drafted, Event, Stored, Tallied, TurnEnded, TurnStarted
from engine.core.population import Population
from engine.core.progress import Notice, Notify, Progress, ignore
from engine.core.settings import Settings
from engine.core.turn import Analysis, Column, Response, Status, Turn, now
from engine.measures.analyser import is_copied
from engine.models import hub
from engine.questions.question import Question
from engine.sessions.writer import SessionWriter
from engine.workflows.follow import inheriting, parents_of
from engine.workflows.measure import MeasuringModels, versions_of

if TYPE_CHECKING:
    from engine.models.decoding.backend import LocalBackend
    from engine.models.network import Placement
    from engine.stats.tally import Tally

EACH_ON_CPU, EACH_ON_GPU = 100, 1_000
USUAL = Analysis()
# Batches are counted in steps, not timed, so that a turn's rounding is the same every time.
_LIVE_BATCH_STEPS, _BATCH_STEPS = 6, 12
_TALLY_SECONDS = 0.5


class TurnRunner:
    """Holds the loaded models. Heavy libraries are imported only once they are needed."""

    def __init__(
        self,
        device: str = "auto",
        precision: str = "auto",
        report: Notify = ignore,
        live: bool = False,
    ) -> None:
        """A `live` survey is watched: it stores in smaller batches, and tallies as it goes."""
        self.device, self._precision, self.report, self._live = device, precision, report, live
        self.place: Placement | None = None
        self._backends: dict[ModelId, LocalBackend] = {}
        self.measures = MeasuringModels(self._placement, self._tell)

    def _tell(self, event: Progress | Notice) -> None:
        self.report(event)  # Whoever is listening by now.

    def backend(self, population: Population) -> "LocalBackend":
        """For looking inside its model."""
        self.prepare([population], None)
        return self._backends[population.model]

    def rest(self) -> None:
        """Give up the memory that is kept between turns, before another model is loaded."""
        for backend in self._backends.values():
            backend.model.rest()

    @cached_property
    def _servers(self) -> Backend:
        from engine.models.remote.backend import ServerBackend

        return ServerBackend(self._tell)

    def _placement(self) -> "Placement":
        from engine.models.network import choose_placement

        self.place = self.place or choose_placement(self.device, self._precision, self.report)
        return self.place

    def prepare(
        self, populations: Sequence[Population], analysis: Analysis | None = USUAL
    ) -> "Placement":
        """Download and load whatever these populations still need, the base first."""
        if not populations:
            raise UserError("There is no population to ask. Choose at least one.")
        bases = dict.fromkeys(own.model for own in populations if not own.served)
        for base in (base for base in bases if base not in self._backends):
            folder = hub.fetch(base, self.report)
            self.report(Progress("Loading the base model"))
            from engine.models.decoding.backend import LocalBackend
            from engine.models.parity import trusted_placement

            place = trusted_placement(folder, self.device, self._precision, self.report)
            self._backends[base] = LocalBackend(folder, place, self._tell)
        if bases:  # Each base has a precision of its own, and the last one loaded may be idle.
            self.place = self._backends[next(iter(bases))].model.place
        if analysis:
            self.measures.scorer(analysis.scorer)
            self.measures.keywords(["Ready"])
        return self._placement()

    def places_of(self, populations: Sequence[Population]) -> str:
        """Where these prepared populations answer, and in what precision."""
        places = {
            "a server" if population.served else str(self._backends[population.model].model.place)
            for population in populations
        }
        return " and ".join(sorted(places, reverse=True))

    def draft(
        self,
        session: SessionWriter,
        question: Question,
        populations: Sequence[Population],
        settings: Settings,
        analysis: Analysis | None,
    ) -> Turn:
        """The session's next turn, as it would be stored."""
        place = self.prepare(populations, analysis)
        each = settings.each or (EACH_ON_CPU if place.device.type == "cpu" else EACH_ON_GPU)
        analyser = self.measures.analyser(analysis, []) if analysis else None
        versions = {name: version(name) for name in ("opmine-tui", "torch", "transformers")}
        return Turn(
            number=session.turn_count() + 1,
            question=question.text,
            stems=question.stems,
            settings=settings.model_copy(update={"each": each}),
            columns=tuple(map(Column.of, populations)),
            draws=plan(populations, question.stems, each, settings, session.used()),
            scorer=analyser.scorer.name if analyser else None,
            classes=analyser.classes if analyser else {},
            device=self.places_of(populations),
            versions=versions | (versions_of(analyser) if analyser else {}),
            asked_at=now(),
            opposes=question.opposes,
        )

    def run(
        self,
        session: SessionWriter,
        turn: Turn,
        populations: Sequence[Population],
        cancelled: Callable[[], bool],
    ) -> Iterator[Event]:
        """Draw what a turn lacks of these populations. Each response is stored, then announced."""
        from engine.populations.corpora import copy_checks
        from engine.stats.results import SessionResults

        analysis = turn.analysis
        self.prepare(populations, analysis)
        analyser = self.measures.analyser(analysis, populations) if analysis else None
        if analyser and not analyser.scorer.has_scored(turn.scorer, turn.versions):
            raise UserError(f"The scorer of turn {turn.number} has changed since. Ask it again.")
        wanted, parents = session.missing(turn), parents_of(session, turn)
        prompts = {key: parent.prompt for key, parent in parents.items()}
        steps = self.steps(wanted, turn.settings, populations, prompts)

        # Even unanalysed responses are checked now, since the corpus may be gone at an export.
        copies = {} if analyser else copy_checks(populations, self._tell)

        def measure(completions: list[Completion]) -> list[Response]:
            responses = [inheriting(Response(item), parents) for item in completions]
            if analyser:
                return analyser(responses)
            return [replace(response, copied=is_copied(response, copies)) for response in responses]

        session.begin(turn := replace(turn, status="running"))
        status: Status = "interrupted" if any(wanted.values()) else "complete"
        try:
            yield TurnStarted(turn, session.first_responses(turn, SHOWN) if self._live else [])
            tally = SessionResults(list(session.turns()), session.responses).tally(turn)
            yield from self._draw(session, turn, tally, steps, measure, cancelled)
            status = "cancelled" if any(session.missing(turn).values()) else "complete"
        finally:
            steps.close()
            session.mark(turn, status)
        yield TurnEnded(replace(turn, status=status), tally.findings(status))

    def steps(
        self,
        wanted: Draws,
        settings: Settings,
        populations: Sequence[Population],
        prompts: Prompts | None = None,
    ) -> Steps:
        """The bare decoding of populations that are prepared: nothing is analysed or stored."""
        streams = []
        for base in (None, *self._backends):  # Servers first, since they may refuse.
            own = {p.name: p for p in populations if (None if p.served else p.model) == base}
            if draws := {c: at for c, at in wanted.items() if c.population in own and len(at)}:
                backend = self._backends[base] if base else self._servers
                streams.append(backend.generate(list(own.values()), draws, settings, prompts))
        return _joined(streams)

    def _draw(
        self,
        session: SessionWriter,
        turn: Turn,
        tally: "Tally",
        steps: Steps,
        measure: Callable[[list[Completion]], list[Response]],
        cancelled: Callable[[], bool],
    ) -> Iterator[Event]:
        def store(completions: list[Completion]) -> Stored:
            session.add(turn, responses := measure(completions))
            tally.add(responses)
            return Stored(responses)

        pending: list[Completion] = []
        tokens, started = 0, time.monotonic()
        tally_at = started + _TALLY_SECONDS
        failure = None
        for number in count(1):
            try:
                step = next(steps, None)
            except UserError as error:  # What has finished is kept all the same.
                step, failure = None, error
            if not step:
                break
            pending += step.finished
            tokens += step.tokens
            if cancelled():
                break
            if pending and number % (_LIVE_BATCH_STEPS if self._live else _BATCH_STEPS) == 0:
                yield store(pending)
                pending = []
                if self._live and (begun := time.monotonic()) >= tally_at:
                    findings = tally.findings("running")
                    # Testing slows as the vocabulary grows, and must stay a small part of the turn.
                    tally_at = begun + max(_TALLY_SECONDS, 50 * (time.monotonic() - begun))
                    yield Tallied(findings)
            yield Drafted(step.drafts, tokens / max(time.monotonic() - started, 1e-6))
        steps.close()
        if pending:
            yield store(pending)
        if failure:
            finish = Action("finish", (str(session.path),), (Option("turn", str(turn.number)),))
            remedy = Remedy("This draws the rest: {}", finish)
            raise UserError(f"{failure} Finished responses are saved.", remedy) from failure


def _joined(streams: Sequence[Steps]) -> Steps:
    try:
        for steps in zip_longest(*streams, fillvalue=Step([], [], 0)):
            yield Step(
                [completion for step in steps for completion in step.finished],
                [draft for step in steps for draft in step.drafts],
                sum(step.tokens for step in steps),
            )
    finally:
        for stream in streams:
            stream.close()
