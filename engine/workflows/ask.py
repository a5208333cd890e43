"""The things that can be asked of a session: questions, follow-ups, and more of an earlier turn."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from engine.core.draws import plan
from engine.core.errors import Action, Remedy, UserError
from engine.core.events import Event, Stored, TurnEnded
from engine.core.population import Population
from engine.core.progress import Notice, Progress
from engine.core.settings import Settings
from engine.core.text import listed
from engine.core.turn import Analysis, Choice, Column, Turn
from engine.populations.corpora import check_neighbours, to_ask_again
from engine.questions.openings import for_readers
from engine.questions.question import Closed, Question
from engine.sessions.writer import SessionWriter
from engine.workflows.choose import weigh, with_bases
from engine.workflows.follow import follow_up_of, link_in, link_of
from engine.workflows.turns import USUAL, TurnRunner, speakers_of


class Conversation:
    """Decides which turns a request needs in a session, and has the runner run them."""

    def __init__(
        self,
        runner: TurnRunner,
        session: SessionWriter,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        self._runner, self._session, self._cancelled = runner, session, cancelled

    def ask(
        self,
        questions: Sequence[Question | Closed],
        populations: Sequence[Population],
        settings: Settings,
        analysis: Analysis | None = USUAL,
        resumes: bool = False,
        task: str = "Answering",
    ) -> Iterator[Event]:
        """Run a turn for each open question, and then weigh the closed ones.

        If it `resumes`, what has been asked just so is taken up, and only what it lacks is drawn.
        """
        questions = list(dict.fromkeys(questions)) if resumes else questions
        opened = [question for question in questions if isinstance(question, Question)]
        if settings.grounding and any(population.card.corpus for population in populations):
            opened = list(map(for_readers, opened))
        closed = [question for question in questions if isinstance(question, Closed)]
        speakers = [population for population in populations if population.has_voice]
        # All these refuse before any model is loaded or any turn is spent.
        if not populations:
            raise UserError("There is no population to ask. Choose at least one.")
        if closed:
            for population in speakers or populations:
                population.check_voice()
                population.here()
        for question in opened:
            answering(question, populations)
        if any(question.stems for question in opened):
            _check_decoding(speakers, settings)
        needs_a_model = closed or any(not question.subject for question in opened)
        if needs_a_model and (left := [p.name for p in populations if not p.has_voice]):
            why = "only a model can go on from the start of a sentence"
            self._runner.notify(Notice(f"Left out, since {why}: {listed(left)}."))
        if opened:
            yield from self._ask_open(opened, populations, settings, analysis, resumes, task)
        if closed and not self._cancelled():
            yield from self._ask_closed(closed, speakers, resumes)

    def _ask_open(
        self,
        questions: Sequence[Question],
        populations: Sequence[Population],
        settings: Settings,
        analysis: Analysis | None,
        resumes: bool,
        task: str,
    ) -> Iterator[Event]:
        def drafted(question: Question) -> Turn:
            asked = answering(question, populations)
            return self._runner.draft(self._session, question, asked, settings, analysis)

        earlier = {_conditions(turn): turn for turn in self._session.turns()} if resumes else {}
        planned = [drafted(question) for question in questions]
        begun = [earlier.get(_conditions(turn)) for turn in planned]
        sizes = [
            self._lacking(old) if old else new.expected
            for old, new in zip(begun, planned, strict=True)
        ]
        done, total = 0, sum(sizes)
        for number, (question, old, size) in enumerate(
            zip(questions, begun, sizes, strict=True), 1
        ):
            detail = f"question {number} of {len(questions)}" if len(questions) > 1 else ""
            progress = Progress(task, done, total, "responses", detail, stage="answering")
            # A new turn is drafted again, since its number and its draws follow from those before.
            turn = old or drafted(question)
            yield from self._run(turn, answering(question, populations), progress)
            done += size
            if self._cancelled():
                return

    def _ask_closed(
        self, questions: Sequence[Closed], populations: Sequence[Population], resumes: bool
    ) -> Iterator[Choice]:
        asked = _hashes(map(Column.of, with_bases(populations).values()))
        earlier = {
            Closed(choice.stem, tuple(choice.options)): choice
            for choice in self._session.choices()
            if resumes and _hashes(choice.columns) == asked
        }
        yield from (earlier[question] for question in questions if question in earlier)
        new = [question for question in questions if question not in earlier]
        if new:
            self._runner.rest()
        choices = weigh(new, populations, self._runner.device, self._runner.notify)
        yield from map(self._session.add_choice, choices)

    def again(self, turn: Turn, settings: Settings) -> Iterator[Event]:
        """Put the same question to the same populations. With the same decoder, it is more of it.

        A follow-up has one response for each parent, so its parents are asked again first.
        """
        if not turn.speakers:
            raise UserError(f"No model answered in turn {turn.number}, so it would be the same.")
        same = settings.model_dump(exclude={"each"}) == turn.settings.model_dump(exclude={"each"})
        if same and settings.decoder in ("greedy", "beam"):
            raise UserError(f"Under {settings.decoder}, it would say the same. Choose a sampler.")
        if turn.follows:
            yield from self.again(self._session.turn(turn.follows), settings)
            if not self._cancelled():
                yield from self.follow(self._session.turn(None), link_in(turn))
        else:
            populations = list(map(to_ask_again, turn.columns))
            yield from self.ask([_question_of(turn)], populations, settings, turn.analysis)

    def follow(self, parent: Turn, words: str) -> Iterator[Event]:
        """Follow a turn up under its settings. A repeat takes up the first follow-up."""
        wanted = follow_up_of(self._session, parent, link_of(words))
        populations = list(map(to_ask_again, wanted.columns))
        for earlier in self._session.turns():
            if (earlier.follows, earlier.stems) == (wanted.follows, wanted.stems):
                turn = replace(earlier, columns=wanted.columns, draws=wanted.draws | earlier.draws)
                return self._run(turn, populations)
        turn = self._runner.draft(
            self._session, _question_of(wanted), populations, wanted.settings, wanted.analysis
        )
        return self._run(replace(turn, draws=wanted.draws, follows=wanted.follows), populations)

    def add(self, turn: Turn, populations: Sequence[Population]) -> Iterator[Event]:
        """Put a turn's question to more populations, as further columns of that turn."""
        if turn.kind == "comparison":
            raise UserError(f"Turn {turn.number} compared files, and has no question to ask.")
        if turn.kind == "discovery":
            raise UserError(f"Turn {turn.number} has no question. Discover again, with them all.")
        if not (new := _absent(turn, populations)):
            raise UserError(f"Turn {turn.number} has asked them already. Name another population.")
        if turn.follows:
            if _absent(parent := self._session.turn(turn.follows), new):
                yield from self.add(parent, new)
            if not self._cancelled():
                yield from self.follow(self._session.turn(turn.follows), link_in(turn))
            return
        new = answering(_question_of(turn), new)
        speakers = speakers_of(new, _question_of(turn), turn.settings)
        if speakers and not turn.speakers:
            raise UserError(f"No model answered in turn {turn.number}. Ask its question anew.")
        each, used = turn.settings.each or 0, self._session.used()
        draws = turn.draws | plan(speakers, turn.stems, each, turn.settings, used)
        columns = (*turn.columns, *(Column.of(one, one in speakers) for one in new))
        yield from self._run(replace(turn, columns=columns, draws=draws), new)

    def finish(self, turn: Turn) -> Iterator[Event]:
        """Read the texts and draw the responses that a stopped turn lacks."""
        if turn.kind == "discovery":
            raise UserError(f"Turn {turn.number} is a discovery, which can only be run anew.")
        missing = self._session.missing(turn)
        lacking = {cell.population for cell, indices in missing.items() if indices}
        if turn.subject and turn.stopped:
            read = {sample.population for sample in self._session.passages(turn)}
            lacking |= {column.name for column in turn.columns if column.provenance} - read
        if not lacking:
            raise UserError(f"Turn {turn.number} is complete. Ask for more of it instead.")
        return self._run(turn, [to_ask_again(c) for c in turn.columns if c.name in lacking])

    def _lacking(self, turn: Turn, populations: Sequence[Population] = ()) -> int:
        """Count the responses that a turn lacks, of these populations or of all."""
        names = {population.name for population in populations}
        missing = self._session.missing(turn).items()
        return sum(len(at) for cell, at in missing if not names or cell.population in names)

    def _run(
        self, turn: Turn, populations: Sequence[Population], progress: Progress | None = None
    ) -> Iterator[Event]:
        if not progress:
            total = self._lacking(turn, populations)
            progress = Progress("Answering", 0, total, "responses", stage="answering")
        for event in self._runner.run(self._session, turn, populations, self._cancelled):
            if isinstance(event, Stored):
                progress = replace(progress, done=progress.done + len(event.responses))
                self._runner.notify(progress)
            yield event


def answering(question: Question, populations: Sequence[Population]) -> list[Population]:
    """Return the populations that can answer a question, through a model or through their texts."""
    able = [
        population
        for population in populations
        if (question.stems and population.has_voice)
        or (question.subject and population.card.corpus)
    ]
    if able:
        return able
    names = listed([f'"{population.name}"' for population in populations])
    if not question.stems:
        raise UserError(f"There are no texts behind {names}. Name a population that has a corpus.")
    family = populations[0].card.family or populations[0].name
    raise UserError(
        f'"{question.text}" is the start of a sentence, and there is no model behind {names} to '
        "continue it.",
        Remedy("Ask a question or a statement, or make models with {}.", Action("tune", (family,))),
    )


def _check_decoding(speakers: Sequence[Population], settings: Settings) -> None:
    """Refuse settings that one of these populations cannot decode under."""
    check_neighbours(speakers, settings)
    for population in speakers:
        if population.served:
            from engine.models.remote.client import check_servable

            check_servable(settings, population.name)


def _question_of(turn: Turn) -> Question:
    return Question(turn.question, turn.stems, turn.opposes, turn.subject)


def answer(
    runner: TurnRunner,
    session: SessionWriter,
    question: Question,
    population: Population,
    settings: Settings,
    task: str,
    analysis: Analysis = USUAL,
) -> TurnEnded:
    """Ask only a model, for an experiment, which resumes and wants only the outcome."""
    events = Conversation(runner, session).ask(
        [replace(question, subject=None)], [population], settings, analysis, True, task
    )
    [ended] = (event for event in events if isinstance(event, TurnEnded))
    return ended


def _absent(turn: Turn, populations: Sequence[Population]) -> list[Population]:
    asked = {column.name for column in turn.columns}
    return [population for population in populations if population.name not in asked]


def _hashes(columns: Iterable[Column]) -> tuple[tuple[str, str], ...]:
    return tuple((column.name, column.hash) for column in columns)


def _conditions(turn: Turn) -> tuple[object, ...]:
    """Return all that must be the same for a question to count as asked already."""
    asked = (turn.stems, turn.opposes, turn.subject, _hashes(turn.columns))
    if not turn.speakers:
        return asked
    return *asked, turn.settings, turn.scorer, json.dumps(turn.classes, sort_keys=True)
