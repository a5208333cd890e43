"""The things that can be asked of a session: questions, follow-ups, and more of an earlier turn."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from engine.core.draws import plan
from engine.core.errors import UserError
from engine.core.events import Event, Stored, TurnEnded
from engine.core.population import Population, searching
from engine.core.progress import Progress
from engine.core.settings import Settings
from engine.core.turn import Analysis, Choice, Column, Turn
from engine.populations.corpora import to_ask_again
from engine.questions.question import Closed, Question
from engine.sessions.writer import SessionWriter
from engine.workflows.choose import weigh, with_bases
from engine.workflows.follow import follow_up_of, link_in, link_of
from engine.workflows.turns import USUAL, TurnRunner


class Conversation:
    def __init__(
        self,
        survey: TurnRunner,
        session: SessionWriter,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        self._survey, self._session, self._cancelled = survey, session, cancelled

    def ask(
        self,
        questions: Sequence[Question | Closed],
        populations: Sequence[Population],
        settings: Settings,
        analysis: Analysis | None = USUAL,
        once: bool = False,
        task: str = "Answering",
    ) -> Iterator[Event]:
        """A turn for each open question, then the closed ones.

        With `once`, what has been asked just so is taken up, and only what it lacks is drawn.
        """
        questions = list(dict.fromkeys(questions)) if once else questions
        if any(isinstance(question, Closed) for question in questions):
            for population in populations:
                population.here()  # Which refuses before any turn is spent.
        if opened := [question for question in questions if isinstance(question, Question)]:
            yield from self._open(opened, populations, settings, analysis, once, task)
        if not self._cancelled():
            yield from self._closed(
                [q for q in questions if isinstance(q, Closed)], populations, once
            )

    def _open(
        self,
        questions: Sequence[Question],
        populations: Sequence[Population],
        settings: Settings,
        analysis: Analysis | None,
        once: bool,
        task: str,
    ) -> Iterator[Event]:
        survey, session = self._survey, self._session
        searching(populations, settings)  # These refuse before any model is loaded.
        for population in (own for own in populations if own.served):
            from engine.models.remote.client import check_servable

            check_servable(settings, population.name)
        like = survey.draft(session, questions[0], populations, settings, analysis)
        earlier = {
            (turn.stems, turn.opposes): turn
            for turn in (session.turns() if once else ())
            if _conditions(turn) == _conditions(like)
        }
        begun = [earlier.get((question.stems, question.opposes)) for question in questions]
        total = sum(
            self._lacking(turn) if turn else like.expected // len(like.stems) * len(question.stems)
            for question, turn in zip(questions, begun, strict=True)
        )
        done = 0
        for number, (question, turn) in enumerate(zip(questions, begun, strict=True), 1):
            turn = turn or survey.draft(session, question, populations, settings, analysis)
            detail = f"question {number} of {len(questions)}" * (len(questions) > 1)
            progress, lacking = (
                Progress(task, done, total, "responses", detail),
                self._lacking(turn),
            )
            yield from self._run(turn, populations, progress)
            done += lacking
            if self._cancelled():
                return

    def _closed(
        self, questions: Sequence[Closed], populations: Sequence[Population], once: bool
    ) -> Iterator[Choice]:
        asked = _hashes(map(Column.of, with_bases(populations).values()))
        earlier = {
            Closed(choice.stem, tuple(choice.options)): choice
            for choice in self._session.choices()
            if once and _hashes(choice.columns) == asked
        }
        yield from (earlier[question] for question in questions if question in earlier)
        new = [question for question in questions if question not in earlier]
        if new:
            self._survey.rest()
        choices = weigh(new, populations, self._survey.device, self._survey.report)
        yield from map(self._session.add_choice, choices)

    def again(self, turn: Turn, settings: Settings) -> Iterator[Event]:
        """The same question to the same populations. With the same decoder, it is more of it.

        A follow-up has one response for each parent, so its parents are asked again first.
        """
        same = settings.model_dump(exclude={"each"}) == turn.settings.model_dump(exclude={"each"})
        if same and settings.decoder in ("greedy", "beam"):
            raise UserError(f"Under {settings.decoder}, it would say the same. Choose a sampler.")
        if not turn.follows:
            question = Question(turn.question, turn.stems, turn.opposes)
            populations = list(map(to_ask_again, turn.columns))
            yield from self.ask([question], populations, settings, turn.analysis)
            return
        yield from self.again(self._session.turn(turn.follows), settings)
        if not self._cancelled():
            yield from self.follow(self._session.turn(None), link_in(turn))

    def follow(self, parent: Turn, words: str) -> Iterator[Event]:
        """Under the parent's settings. A repeat takes up the first, which had the same parents."""
        populations = list(map(to_ask_again, parent.columns))
        own = follow_up_of(self._session, parent, link_of(words))
        turns = self._session.turns()
        if turn := next(
            (t for t in turns if (t.follows, t.stems) == (own.follows, own.stems)), None
        ):
            turn = replace(turn, columns=own.columns, draws=own.draws | turn.draws)
        else:
            question = Question(own.question, own.stems, own.opposes)
            turn = self._survey.draft(
                self._session, question, populations, own.settings, own.analysis
            )
            turn = replace(turn, draws=own.draws, follows=own.follows)
        return self._run(turn, populations)

    def add(self, turn: Turn, populations: Sequence[Population]) -> Iterator[Event]:
        """Put a turn's question to more populations, as further columns of that turn."""
        if not (new := _absent(turn, populations)):
            raise UserError(f"Turn {turn.number} has asked them already. Name another population.")
        if not turn.follows:
            each, used = turn.settings.each or 0, self._session.used()
            draws = turn.draws | plan(new, turn.stems, each, turn.settings, used)
            columns = (*turn.columns, *map(Column.of, new))
            yield from self._run(replace(turn, columns=columns, draws=draws), new)
            return
        if _absent(parent := self._session.turn(turn.follows), new):
            yield from self.add(parent, new)
        if not self._cancelled():
            yield from self.follow(self._session.turn(turn.follows), link_in(turn))

    def finish(self, turn: Turn) -> Iterator[Event]:
        lacking = {cell.population for cell, own in self._session.missing(turn).items() if own}
        if not lacking:
            raise UserError(f"Turn {turn.number} is complete. Ask for more of it instead.")
        return self._run(turn, [to_ask_again(c) for c in turn.columns if c.name in lacking])

    def _lacking(self, turn: Turn, populations: Sequence[Population] = ()) -> int:
        names = {population.name for population in populations}
        missing = self._session.missing(turn).items()
        return sum(len(own) for cell, own in missing if not names or cell.population in names)

    def _run(
        self, turn: Turn, populations: Sequence[Population], progress: Progress | None = None
    ) -> Iterator[Event]:
        progress = progress or Progress(
            "Answering", 0, self._lacking(turn, populations), "responses"
        )
        for event in self._survey.run(self._session, turn, populations, self._cancelled):
            if isinstance(event, Stored):
                progress = replace(progress, done=progress.done + len(event.responses))
                self._survey.report(progress)
            yield event


def answer(
    survey: TurnRunner,
    session: SessionWriter,
    question: Question,
    population: Population,
    settings: Settings,
    task: str,
    analysis: Analysis = USUAL,
) -> TurnEnded:
    """For an experiment, which resumes and wants only the outcome."""
    events = Conversation(survey, session).ask(
        [question], [population], settings, analysis, True, task
    )
    [ended] = (event for event in events if isinstance(event, TurnEnded))
    return ended


def _absent(turn: Turn, populations: Sequence[Population]) -> list[Population]:
    return [own for own in populations if all(own.name != column.name for column in turn.columns)]


def _hashes(columns: Iterable[Column]) -> list[tuple[str, str]]:
    return [(column.name, column.hash) for column in columns]


def _conditions(turn: Turn) -> tuple[object, ...]:
    return turn.settings, _hashes(turn.columns), turn.scorer, turn.classes
