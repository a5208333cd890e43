"""Running one turn: the texts are read, the models answer, and all is stored as it comes."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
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
from engine.questions.stems import GAP, asserted
from engine.sessions.writer import SessionWriter
from engine.workflows.grounding import Briefing
from engine.workflows.measure import MeasuringModels, versions_of
from engine.workflows.setup import with_defaults
from engine.workflows.views import index_of, read_corpora

if TYPE_CHECKING:
    from engine.models.decoding.backend import LocalBackend
    from engine.models.network import Placement
    from engine.stats.session import LiveFindings

VIEWS_READ_ON_CPU = 120  # Of a population's responses in a turn. Reading costs more than writing.
USUAL = Analysis()
# The settings of a turn in which no model answers.
NO_DECODING = Settings.choose(seed=0)
# Batches are counted in steps, not timed, so that a turn's rounding is the same every time.
_LIVE_BATCH_STEPS, _BATCH_STEPS = 6, 12
_TALLY_SECONDS = 0.5

Measure = Callable[[list[Response]], list[Response]]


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
        self.place: Placement | None = None  # The latest base's, which may be more precise.
        self._chosen: Placement | None = None  # That of the models which measure.
        self._backends: dict[ModelId, LocalBackend] = {}
        self.measures = MeasuringModels(self._placement, self._tell)

    def _tell(self, event: Progress | Notice) -> None:
        self.notify(event)  # The listener may have been replaced since the models were loaded.

    def backend(self, population: Population) -> "LocalBackend":
        """Return the loaded model of a population, for looking inside it."""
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

        self._chosen = self._chosen or choose_placement(self.device, self._precision, self.notify)
        self.place = self.place or self._chosen
        return self._chosen

    def prepare(
        self, populations: Sequence[Population], analysis: Analysis | None = USUAL
    ) -> "Placement":
        """Download and load whatever these populations need to generate, the base first."""
        bases = _bases_of(populations)
        for base in (base for base in bases if base not in self._backends):
            folder = hub.fetch(base, self.notify)
            self.notify(Progress("Loading the base model", stage="loading"))
            from engine.models.decoding.backend import LocalBackend
            from engine.models.parity import trusted_placement

            place = trusted_placement(folder, self.device, self._precision, self.notify)
            self._backends[base] = LocalBackend(folder, place, self._tell)
        if bases:  # Each base has a precision of its own, and the last one loaded may be idle.
            self.place = self._backends[bases[0]].model.place
        if analysis and populations:
            self.measures.scorer(analysis.scorer)
            self.measures.keywords(["Ready"])
        return self._placement()

    def warm_up(self, populations: Sequence[Population], analysis: Analysis) -> None:
        """Load all that any question to these populations could need.

        A base that has yet to be downloaded is only begun, so that the texts can answer meanwhile.
        """
        has_texts = any(population.card.corpus for population in populations)
        if has_texts:
            self.measures.embed(["Ready"])
            self.measures.view_reader.read("It is ready.", ["Ready"])
        if has_texts and self._must_download(populations):
            _fetch_ahead(populations)
        else:
            self.prepare(populations, analysis)

    def _must_download(self, populations: Sequence[Population]) -> bool:
        unloaded = (base for base in _bases_of(populations) if base not in self._backends)
        return not all(map(hub.is_at_hand, unloaded))

    def places_of(self, populations: Sequence[Population]) -> str:
        """Say where these prepared populations answer, and in what precision."""
        places = {
            "a server" if population.served else str(self._backends[population.model].model.place)
            for population in populations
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
        speakers = speakers_of(populations, question, settings)
        # While a base is being downloaded, the texts can be read.
        ready = [] if question.subject and self._must_download(speakers) else speakers
        is_cpu = self.prepare(ready, analysis).device.type == "cpu"
        has_texts = any(speaker.card.corpus for speaker in speakers)
        is_grounded = bool(question.subject) and settings.grounding and has_texts
        settings = with_defaults(settings, is_grounded, is_cpu) if speakers else NO_DECODING
        analyser = self.measures.analyser(analysis, []) if analysis and speakers else None
        versions = self.versions() | (versions_of(analyser) if analyser else {})
        if question.subject:
            models = (hub.KEYWORD_MODEL, hub.ENTAILMENT_MODEL)
            versions |= {name: hub.pinned(name).revision for name in models}
        return Turn(
            number=session.turn_count() + 1,
            question=question.text,
            stems=question.stems,
            settings=settings,
            columns=tuple(Column.of(one, one in speakers) for one in populations),
            draws=plan(speakers, question.stems, settings.each or 0, settings, session.used()),
            scorer=analyser.scorer.name if analyser else None,
            classes=analyser.classes if analyser else {},
            device=self.places_of(ready),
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

        names = {column.name for column in turn.speakers}
        speakers = [population for population in populations if population.name in names]
        wanted, unread = session.missing(turn), self._unread(session, turn, populations)
        is_downloading = bool(unread) and self._must_download(speakers)
        if not is_downloading:
            self.prepare(speakers, turn.analysis)
            self.steps(wanted, turn.settings, speakers).close()  # It may refuse the question.
        measure = self._measure(turn, speakers)
        session.begin(turn := replace(turn, status="running"))
        status: Status = "interrupted" if unread or any(wanted.values()) else "complete"
        try:
            yield TurnStarted(turn, session.first_responses(turn, SHOWN) if self._live else [])
            for viewed in self._read_texts(session, turn, unread, cancelled):
                yield viewed
                if is_downloading:  # Only now, so that the models which read texts come first.
                    _fetch_ahead(speakers)
            findings = results_of(session).live(turn)
            if unread and self._live:
                yield Tallied(findings.so_far("running"))
            read = {sample.population for sample in session.passages(turn)}
            is_read = all(population.name in read for population in unread)
            if is_read and is_downloading:
                self.prepare(speakers, turn.analysis)
                session.set_device(turn := replace(turn, device=self.places_of(speakers)))
            if is_read:
                briefing = Briefing(session, turn, speakers)
                steps = self.steps(wanted, turn.settings, speakers, briefing.prompts)
                with closing(steps):
                    yield from self._draw(
                        session, turn, findings, steps, briefing, measure, cancelled
                    )
            is_drawn = not any(session.missing(turn).values())
            status = "complete" if is_read and is_drawn else "cancelled"
        finally:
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

    def _measure(self, turn: Turn, speakers: Sequence[Population]) -> Measure:
        """Return the function that measures a turn's finished responses."""
        from engine.populations.corpora import copy_checks

        analysis = turn.analysis
        analyser = self.measures.analyser(analysis, speakers) if analysis else None
        if analyser and not analyser.scorer.has_scored(turn.scorer, turn.versions):
            raise UserError(f"The scorer of turn {turn.number} has changed since. Ask it again.")
        # Even unanalysed responses are checked now, since the corpus may be gone at an export.
        copies = {} if analyser else copy_checks(speakers, self._tell)

        def measure(responses: list[Response]) -> list[Response]:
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
                for part, own in _batches(draws, prompts or {}, settings):
                    streams.append(backend.generate(list(sharing.values()), part, settings, own))
        return _joined(streams)

    def _draw(
        self,
        session: SessionWriter,
        turn: Turn,
        findings: "LiveFindings",
        steps: Steps,
        briefing: Briefing,
        measure: Measure,
        cancelled: Callable[[], bool],
    ) -> Iterator[TurnEvent]:
        def store(completions: list[Completion]) -> Stored:
            session.add(turn, responses := measure(list(map(briefing.response, completions))))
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


def speakers_of(
    populations: Sequence[Population], question: Question, settings: Settings
) -> list[Population]:
    """Return the populations for which a model answers. Where there are no stems, none does.

    The untuned base answers for a loaded population, provided that it can read passages first.
    """
    if not question.stems:
        return []
    is_follow_up = GAP in question.stems[0]
    has_passages = settings.grounding and (question.subject or is_follow_up)
    return [population for population in populations if population.has_voice or has_passages]


def _bases_of(populations: Sequence[Population]) -> list[ModelId]:
    return list(dict.fromkeys(one.model for one in populations if not one.served))


def _fetch_ahead(populations: Sequence[Population]) -> None:
    for base in _bases_of(populations):
        hub.fetch_ahead(base)


def _batches(draws: Draws, prompts: Prompts, settings: Settings) -> list[tuple[Draws, Prompts]]:
    """Keep draws in one batch, unless a bare stem's beams must come from one search."""
    if not settings.beams:
        return [(draws, prompts)]
    prompted = {cell: at for cell, at in draws.items() if (cell, at[0]) in prompts}
    bare = {cell: at for cell, at in draws.items() if cell not in prompted}
    return [(part, own) for part, own in ((prompted, prompts), (bare, {})) if part]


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
