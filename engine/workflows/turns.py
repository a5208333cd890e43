"""Running one turn: the texts are read, the models answer, and all is stored as it comes."""

import math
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
from engine.core.events import (
    SHOWN,
    Drafted,
    Stored,
    Tallied,
    TurnEnded,
    TurnEvent,
    TurnStarted,
    Viewed,
)
from engine.core.population import Population
from engine.core.progress import Notice, Notify, Progress, ignore
from engine.core.settings import Settings
from engine.core.turn import Analysis, Column, Response, Status, Turn, now
from engine.measures.analyser import is_copied
from engine.models import hub
from engine.questions.question import Question
from engine.questions.stems import asserted
from engine.sessions.writer import SessionWriter
from engine.workflows.follow import Parents, inheriting, parents_of
from engine.workflows.measure import MeasuringModels, versions_of
from engine.workflows.views import index_of, read_corpora

if TYPE_CHECKING:
    from engine.models.decoding.backend import LocalBackend
    from engine.models.network import Placement
    from engine.stats.session import LiveFindings

EACH_ON_CPU, EACH_ON_GPU = 100, 1_000
VIEWS_READ_ON_CPU = 120  # Of a population's responses in a turn. Reading costs more than writing.
USUAL = Analysis()
NO_DECODING = Settings.choose(seed=0)  # The settings of a turn in which no model answers.
# Batches are counted in steps, not timed, so that a turn's rounding is the same every time.
_LIVE_BATCH_STEPS, _BATCH_STEPS = 6, 12
_TALLY_SECONDS = 0.5

Measure = Callable[[list[Completion]], list[Response]]


class TurnRunner:
    """Holds the loaded models, and runs turns on them. Heavy libraries load when first needed."""

    def __init__(
        self,
        device: str = "auto",
        precision: str = "auto",
        notify: Notify = ignore,
        live: bool = False,
    ) -> None:
        """A `live` runner is watched: it stores in smaller batches, and tallies as it goes."""
        self.device, self._precision, self.notify, self._live = device, precision, notify, live
        self.place: Placement | None = None
        self._backends: dict[ModelId, LocalBackend] = {}
        self.measures = MeasuringModels(self._placement, self._tell, int8=precision == "auto")

    def _tell(self, event: Progress | Notice) -> None:
        self.notify(event)  # The listener may have been replaced since the models were loaded.

    def backend(self, population: Population) -> "LocalBackend":
        """Return the loaded model of a population, for looking inside it."""
        population.check_voice()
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

        self.place = self.place or choose_placement(self.device, self._precision, self.notify)
        return self.place

    def prepare(
        self, populations: Sequence[Population], analysis: Analysis | None = USUAL
    ) -> "Placement":
        """Download and load whatever these populations need to generate, the base first."""
        speakers = [population for population in populations if population.has_voice]
        bases = dict.fromkeys(speaker.model for speaker in speakers if not speaker.served)
        for base in (base for base in bases if base not in self._backends):
            folder = hub.fetch(base, self.notify)
            self.notify(Progress("Loading the base model", stage="loading"))
            from engine.models.decoding.backend import LocalBackend
            from engine.models.parity import trusted_placement

            place = trusted_placement(folder, self.device, self._precision, self.notify)
            self._backends[base] = LocalBackend(folder, place, self._tell)
        if bases:  # Each base has a precision of its own, and the last one loaded may be idle.
            self.place = self._backends[next(iter(bases))].model.place
        if analysis and speakers:
            self.measures.scorer(analysis.scorer)
            self.measures.keywords(["Ready"])
        return self._placement()

    def warm_up(self, populations: Sequence[Population], analysis: Analysis) -> None:
        """Load all that any question to these populations could need."""
        self.prepare(populations, analysis)
        if any(population.card.corpus for population in populations):
            self.measures.embed(["Ready"])
            self.measures.view_reader.read("It is ready.", ["Ready"])

    def places_of(self, populations: Sequence[Population]) -> str:
        """Say where these prepared populations answer, and in what precision."""
        places = {
            "a server" if population.served else str(self._backends[population.model].model.place)
            for population in populations
            if population.has_voice
        }
        return " and ".join(sorted(places, reverse=True)) or str(self._placement())

    def versions(self) -> dict[str, str]:
        return {name: version(name) for name in ("opmine-tui", "torch", "transformers")}

    def draft(
        self,
        session: SessionWriter,
        question: Question,
        populations: Sequence[Population],
        settings: Settings,
        analysis: Analysis | None,
    ) -> Turn:
        """Return the session's next turn, as it would be stored."""
        speakers = speakers_of(populations, question.stems)
        place = self.prepare(speakers, analysis)
        each = settings.each or (EACH_ON_CPU if place.device.type == "cpu" else EACH_ON_GPU)
        analyser = self.measures.analyser(analysis, []) if analysis and speakers else None
        versions = self.versions() | (versions_of(analyser) if analyser else {})
        if question.subject:
            models = (hub.KEYWORD_MODEL, hub.ENTAILMENT_MODEL)
            versions |= {name: hub.pinned(name).revision for name in models}
        return Turn(
            number=session.turn_count() + 1,
            question=question.text,
            stems=question.stems,
            settings=settings.model_copy(update={"each": each}) if speakers else NO_DECODING,
            columns=tuple(map(Column.of, populations)),
            draws=plan(speakers, question.stems, each, settings, session.used()),
            scorer=analyser.scorer.name if analyser else None,
            classes=analyser.classes if analyser else {},
            device=self.places_of(speakers),
            versions=versions,
            asked_at=now(),
            opposes=question.opposes,
            subject=question.subject,
        )

    def run(
        self,
        session: SessionWriter,
        turn: Turn,
        populations: Sequence[Population],
        cancelled: Callable[[], bool],
    ) -> Iterator[TurnEvent]:
        """Do what a turn lacks of these populations. Each result is stored, and then announced."""
        from engine.stats.session import results_of

        speakers = speakers_of(populations, turn.stems)
        self.prepare(speakers, turn.analysis)
        wanted, parents = session.missing(turn), parents_of(session, turn)
        measure = self._measure(turn, speakers, parents)
        prompts = {key: parent.prompt for key, parent in parents.items()}
        steps = self.steps(wanted, turn.settings, speakers, prompts)
        unread = self._unread(session, turn, populations)
        session.begin(turn := replace(turn, status="running"))
        status: Status = "interrupted" if unread or any(wanted.values()) else "complete"
        try:
            yield TurnStarted(turn, session.first_responses(turn, SHOWN) if self._live else [])
            yield from self._read_texts(session, turn, unread, cancelled)
            findings = results_of(session).live(turn)
            if unread and self._live:
                yield Tallied(findings.so_far("running"))
            read = {sample.population for sample in session.passages(turn)}
            is_read = all(population.name in read for population in unread)
            if is_read:
                yield from self._draw(session, turn, findings, steps, measure, cancelled)
            is_drawn = not any(session.missing(turn).values())
            status = "complete" if is_read and is_drawn else "cancelled"
        finally:
            steps.close()
            session.mark(turn, status)
        yield TurnEnded(replace(turn, status=status), findings.so_far(status))

    def _unread(
        self, session: SessionWriter, turn: Turn, populations: Sequence[Population]
    ) -> list[Population]:
        """Return the populations whose texts the turn has yet to read, and can."""
        read = {sample.population for sample in session.passages(turn)}
        unread = []
        for population in populations:
            if turn.subject and population.card.corpus and population.name not in read:
                try:
                    index_of(population)
                    unread.append(population)
                except UserError as absent:
                    if not (turn.stems and population.has_voice):
                        raise
                    self.notify(Notice(f"{absent.text} Only its model answers.", absent.remedy))
        return unread

    def _read_texts(
        self,
        session: SessionWriter,
        turn: Turn,
        populations: Sequence[Population],
        cancelled: Callable[[], bool],
    ) -> Iterator[Viewed]:
        from engine.stats.views import corpus_view

        if not turn.subject:
            return
        for sample in session.passages(turn):
            yield Viewed(corpus_view(turn, sample), is_whole=True)
        for sample, is_whole in read_corpora(turn.subject, populations, self.measures, cancelled):
            self.notify(Progress("Reading the texts"))
            if is_whole:
                session.add_passages(turn, sample)
            yield Viewed(corpus_view(turn, sample), is_whole)

    def _measure(self, turn: Turn, speakers: Sequence[Population], parents: Parents) -> Measure:
        """Return the function that turns a turn's finished completions into responses."""
        from engine.populations.corpora import copy_checks

        analysis = turn.analysis
        analyser = self.measures.analyser(analysis, speakers) if analysis else None
        if analyser and not analyser.scorer.has_scored(turn.scorer, turn.versions):
            raise UserError(f"The scorer of turn {turn.number} has changed since. Ask it again.")
        # Even unanalysed responses are checked now, since the corpus may be gone at an export.
        copies = {} if analyser else copy_checks(speakers, self._tell)

        def measure(completions: list[Completion]) -> list[Response]:
            responses = [inheriting(Response(item), parents) for item in completions]
            if analyser:
                return self._with_views(turn, analyser(responses))
            return [replace(response, copied=is_copied(response, copies)) for response in responses]

        return measure

    def _with_views(self, turn: Turn, responses: list[Response]) -> list[Response]:
        """Read the sides of responses. On a CPU that is the first few draws, a fair sample."""
        if not turn.statement:
            return responses
        is_cpu = self._placement().device.type == "cpu"
        replicates = {column.name: column.replicates for column in turn.columns}
        chosen = {}
        for at, response in enumerate(responses):
            item = response.completion
            cells = replicates[item.cell.population] * len(turn.stems)
            first = turn.draws[item.cell].start
            if not is_cpu or item.index - first < math.ceil(VIEWS_READ_ON_CPU / cells):
                chosen[at] = asserted(item.cell.stem) + item.text
        scores = self.measures.view_reader.read(turn.statement, list(chosen.values()))
        views = dict(zip(chosen, scores, strict=True))
        return [replace(response, view=views.get(at)) for at, response in enumerate(responses)]

    def steps(
        self,
        wanted: Draws,
        settings: Settings,
        populations: Sequence[Population],
        prompts: Prompts | None = None,
    ) -> Steps:
        """Decode for populations that are prepared. Nothing is analysed or stored."""
        streams = []
        for base in (None, *self._backends):  # Servers first, since they may refuse.
            sharing = {p.name: p for p in populations if (None if p.served else p.model) == base}
            if draws := {c: at for c, at in wanted.items() if c.population in sharing and len(at)}:
                backend = self._backends[base] if base else self._servers
                streams.append(backend.generate(list(sharing.values()), draws, settings, prompts))
        return _joined(streams)

    def _draw(
        self,
        session: SessionWriter,
        turn: Turn,
        findings: "LiveFindings",
        steps: Steps,
        measure: Measure,
        cancelled: Callable[[], bool],
    ) -> Iterator[TurnEvent]:
        def store(completions: list[Completion]) -> Stored:
            session.add(turn, responses := measure(completions))
            findings.add(responses)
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
                    so_far = findings.so_far("running")
                    # Testing slows as the vocabulary grows, and must stay a small part of the turn.
                    tally_at = begun + max(_TALLY_SECONDS, 50 * (time.monotonic() - begun))
                    yield Tallied(so_far)
            yield Drafted(step.drafts, tokens / max(time.monotonic() - started, 1e-6))
        steps.close()
        if pending:
            yield store(pending)
        if failure:
            finish = Action("finish", (str(session.path),), (Option("turn", str(turn.number)),))
            remedy = Remedy("This draws the rest: {}", finish)
            raise UserError(f"{failure} Finished responses are saved.", remedy) from failure


def speakers_of(populations: Sequence[Population], stems: Sequence[str]) -> list[Population]:
    """Return the populations whose models answer. Where there are no stems, none does."""
    return [population for population in populations if stems and population.has_voice]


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
