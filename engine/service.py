"""The one door to the engine: `Engine.run` takes a request and yields its events.

The commands, the Python API and the UI's workers all come through here. A workflow is imported when
its request arrives, so that none pays for the libraries of another.
"""

import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from engine import requests
from engine.core import paths
from engine.core.errors import Option, Remedy, UserError
from engine.core.events import Done, Event, Opened
from engine.core.progress import Notice, Notify, Progress, ignore
from engine.core.settings import Settings
from engine.populations import registry
from engine.questions.question import statement_of
from engine.requests import RecipeOptions, Request, SessionRef
from engine.sessions import files
from engine.sessions.reader import SessionReader
from engine.sessions.writer import SessionWriter
from engine.workflows import turns, views
from engine.workflows.ask import Conversation
from engine.workflows.setup import checked_device, checked_precision

if TYPE_CHECKING:
    from engine.workflows.replay import Replayed
    from engine.workflows.tuning.plan import Recipe

T = TypeVar("T")
Cancelled = Callable[[], bool]

_ON_A_SESSION = (
    requests.AskAgain | requests.FollowUp | requests.AddPopulations | requests.Finish
) | requests.Rescore


def never() -> bool:
    """Say that the work is not cancelled."""
    return False


class Engine:
    """Carries out requests, one at a time, and keeps its models loaded between them."""

    def __init__(
        self,
        device: str = "auto",
        precision: str = "auto",
        notify: Notify = ignore,
        *,
        live: bool = False,
    ) -> None:
        """`notify` hears of progress, and may be replaced. A `live` engine is being watched."""
        self.notify = notify
        self._device, self._precision = checked_device(device), checked_precision(precision)
        self._runner = turns.TurnRunner(self._device, self._precision, self._tell, live)

    def _tell(self, event: Progress | Notice) -> None:
        self.notify(event)

    @property
    def place(self) -> str:
        """The device and precision of the loaded models, or nothing until some have loaded."""
        return str(self._runner.place or "")

    def run(self, request: Request[Any], cancelled: Cancelled = never) -> Iterator[Event]:
        """Carry out a request. The last event is `Done`, and a mistake raises UserError."""
        if isinstance(request, requests.Ask):
            value = yield from self._ask(request, cancelled)
        elif isinstance(request, requests.CompareTexts):
            value = yield from self._compare(request)
        elif isinstance(request, requests.Discover):
            value = yield from self._discover(request, cancelled)
        elif isinstance(request, _ON_A_SESSION):
            with _writer(request.session) as session:
                yield Opened(value := session.path)
                yield from self._go_on(request, session, cancelled)
        else:
            value = self._answer(request, cancelled)
        yield Done(value)

    def result(self, request: Request[T], cancelled: Cancelled = never) -> T:
        """Carry out a request, and return only the value that it ends with."""
        [last] = deque(self.run(request, cancelled), maxlen=1)
        assert isinstance(last, Done)
        return last.value

    def _ask(self, request: requests.Ask, cancelled: Cancelled) -> Generator[Event, None, Path]:
        asked = request.asked
        with _writer(request.session, new_name=asked.name) as session:
            usual = request.defaults.continuing(session.last_asked() if request.inherits else None)
            setup = usual.for_questionnaire(asked).with_options(request.options)
            populations = setup.find_populations()
            analysis = setup.analysis if request.is_analysed else None
            yield Opened(session.path)
            yield from Conversation(self._runner, session, cancelled).ask(
                asked.questions, populations, setup.settings, analysis, request.resumes
            )
        return session.path

    def _compare(self, request: requests.CompareTexts) -> Generator[Event, None, Path]:
        from engine.workflows.compare import compare_texts, name_of

        setup, recipe = request.defaults.with_options(request.options), _recipe(request.recipe)
        with _writer(request.session, new_name=name_of(request.selection)) as session:
            yield Opened(session.path)
            yield compare_texts(
                self._runner, session, request.selection, setup, recipe, request.min_words
            )
        return session.path

    def _discover(
        self, request: requests.Discover, cancelled: Cancelled
    ) -> Generator[Event, None, Path]:
        from engine.workflows.discovery import bank, job
        from engine.workflows.load import load_once

        own, handling = bank.own(request.statements), list[str]()
        with _writer(request.session, new_name="discovery") as session:
            if request.selection:
                embed, limit = self._runner.measures.embed, job.MAX_POPULATIONS
                populations, handling = load_once(request.selection, limit, embed, self._tell)
            else:
                populations = request.defaults.with_options(request.options).find_populations()
            discovery = job.Job(self._runner, session, job.with_texts(populations), cancelled)
            yield Opened(session.path)
            yield from discovery.run(own, request.likes, handling)
        return session.path

    def _go_on(
        self, request: Request[Path], session: SessionWriter, cancelled: Cancelled
    ) -> Iterator[Event]:
        """Carry out a request that builds on what a session holds."""
        conversation = Conversation(self._runner, session, cancelled)
        match request:
            case requests.AskAgain(_, number, changes):
                turn = session.turn(number)
                if not isinstance(changes, Settings):
                    changes = turn.settings.changed(**changes)
                yield from conversation.again(turn, changes)
            case requests.FollowUp(_, number, words):
                yield from conversation.follow(session.turn(number), words)
            case requests.AddPopulations(_, number, names):
                yield from conversation.add(session.turn(number), registry.find_all(names))
            case requests.Finish(_, number):
                yield from conversation.finish(session.turn(number))
            case requests.Rescore(_, options, only_with):
                chosen = [turn for turn in session.turns() if turn.speakers]
                if only_with is not None:
                    chosen = [t for t in chosen if t.analysis and t.analysis.classes == only_with]
                self._runner.measures.rescore(
                    session, chosen, options.scorer, options.classes, options.toxicity
                )

    def _answer(self, request: Request[Any], cancelled: Cancelled) -> Any:
        """Carry out a request that has no events but its value."""
        runner, measures, notify = self._runner, self._runner.measures, self._tell
        match request:
            case requests.Prepare(setup):
                return runner.warm_up(setup.find_populations(), setup.analysis)
            case requests.PreviewCorpus(selection, recipe, min_words):
                from engine.workflows.compare import preview

                return preview(selection, _recipe(recipe), min_words, notify)[1]
            case requests.Load(name, selection, recipe):
                from engine.workflows.load import load

                return load(name, selection, _recipe(recipe), measures.embed, notify)
            case requests.Tune(name, selection, recipe, out, min_words):
                from engine.workflows.tuning.job import tune

                return tune(name, selection, _recipe(recipe), notify, self._device, out, min_words)
            case requests.Attach(name, selection):
                from engine.workflows.attach import attach

                population = registry.find(name)
                if selection.group_columns:
                    selection = replace(selection, groups=(population.card.label,))
                return attach(population, selection, self._device, notify)
            case requests.Replay(reference):
                with SessionReader(locate(reference)) as session:
                    return self._replay(session, cancelled)
            case requests.ScoreTexts(texts, scorer):
                return measures.score_texts(texts, scorer or "default")
            case requests.ReadViews(texts, statement):
                return measures.read_views(texts, statement_of(statement))
            case requests.FindPassages(name, words, limit):
                return views.find_passages(registry.find(name), words, limit, measures)
            case requests.OpenPassage(reference, number, name, position):
                with SessionReader(locate(reference)) as session:
                    return views.context_of(session.turn(number), name, position)
        return self._experiment(request, cancelled)

    def _experiment(self, request: Request[Any], cancelled: Cancelled) -> Any:
        """Carry out a request that looks inside the models."""
        from engine.experiments import inspection, lab, mixing

        match request:
            case requests.Inspect(reference, number, item):
                with SessionReader(locate(reference)) as session:
                    return inspection.trace(self._runner, session, session.turn(number), item)
            case requests.PredictNext(stem, names):
                return inspection.next_tokens(self._runner, stem, registry.find_all(names))
            case requests.MixSentences(name, settings, count):
                return mixing.mix(self._runner, registry.find(name), settings, count, cancelled)
            case requests.CompareDecoders(name, texts, tokens, beams, seed):
                population, decoders = registry.find(name), lab.decoders(beams)
                return lab.compare_decoders(
                    self._runner, population, texts, tokens, seed, decoders, cancelled
                )
        return self._validate(request)

    def _validate(self, request: Request[Any]) -> Any:
        """Run an experiment whose right answer is known."""
        from engine.experiments import placebo, planted, results
        from engine.experiments.bench import Bench

        result: planted.Planted | placebo.Placebo
        match request:
            case requests.PlantOpinions(reviews, out, proportions, recipe):
                bench = Bench(out, _recipe(recipe), self._device, self._tell)
                wanted = sorted(set(proportions or planted.PROPORTIONS))
                result = planted.run_planted(bench, reviews.expanduser(), wanted)
            case requests.RunPlacebo(selection, out, third, recipe):
                other = registry.find(third)
                other.check_voice()
                if len(other.adapters) > 2:
                    remedy = Remedy("Name another with {}.", Option("third"))
                    raise UserError(f'"{other.name}" has over two replicates.', remedy)
                recipe = replace(recipe, values={**recipe.values, "replicates": placebo.REPLICATES})
                bench = Bench(out, _recipe(recipe), self._device, self._tell)
                result = placebo.run_placebo(bench, selection, other)
            case _:
                raise TypeError(f"The engine has no workflow for {type(request).__name__}.")
        return result, results.save(result, bench.folder)

    def _replay(self, session: SessionReader, cancelled: Cancelled) -> list["Replayed"]:
        """Replay a session. One that was asked in fp32 is drawn in it again, unless told not to."""
        from engine.workflows.replay import replay

        devices = [turn.device for turn in session.turns() if turn.speakers]
        was_exact = all(device.endswith("fp32") for device in devices)
        runner = self._runner
        if was_exact and self._precision == "auto" and not self.place.endswith("fp32"):
            runner.rest()
            runner = turns.TurnRunner(self._device, "fp32", self._tell)
        return list(replay(runner, session, cancelled))


def _recipe(options: RecipeOptions) -> "Recipe":
    from engine.workflows.tuning.plan import load_recipe

    return load_recipe(options.file, **options.values)


def locate(reference: SessionRef) -> Path:
    """Return the file of a session that exists."""
    return files.existing(str(reference.name or ""), paths.sessions_folder(reference.folder))


@contextmanager
def _writer(reference: SessionRef, new_name: str | None = None) -> Iterator[SessionWriter]:
    """Open a session to write to. It may be a new one only if there is a `new_name` for it."""
    folder = paths.sessions_folder(reference.folder)
    with ExitStack() as stack:
        if new_name is None:
            path = locate(reference)
        elif reference.name is not None:
            path = files.locate(str(reference.name), folder)
        elif reference.is_kept:
            path = files.claim_name(folder, new_name)
        else:
            path = files.claim_name(Path(stack.enter_context(tempfile.TemporaryDirectory())), "")
        create = new_name is not None and not reference.is_locked
        yield stack.enter_context(SessionWriter(path, create, lock=not reference.is_locked))
