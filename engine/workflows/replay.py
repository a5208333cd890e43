"""Drawing a session's responses again from its record, to see whether they come out the same."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from engine.core.errors import UserError
from engine.core.population import Population
from engine.core.progress import Progress
from engine.core.turn import Choice, Turn
from engine.populations.corpora import to_ask_again
from engine.questions.question import Closed
from engine.sessions.reader import SessionReader
from engine.workflows.choose import weigh
from engine.workflows.grounding import Briefing
from engine.workflows.turns import TurnRunner

_CLOSE = 1e-3  # Relative, between two weighings of an option.


class Replayed(NamedTuple):
    """How many of one question's responses came out the same."""

    turn: int | None  # None for a closed question, whose probabilities count as its responses.
    question: str
    responses: int
    same: int
    remark: str = ""  # Why it could not be replayed, or may have come out otherwise.

    @property
    def text(self) -> str:
        name, unit = (f"Turn {self.turn}", "responses") if self.turn else ("Closed", "figures")
        verdict = f"{self.same:,} of {self.responses:,} {unit} the same. {self.remark}"
        return f'{name}, "{self.question}": {verdict}'.rstrip()


def verdict(replayed: list[Replayed]) -> str:
    differing = sum(question.same < question.responses for question in replayed)
    if not differing:
        return "Every response came out the same."
    return f"{differing:,} of {len(replayed):,} questions did not come out the same."


def replay(
    runner: TurnRunner, session: SessionReader, cancelled: Callable[[], bool] = lambda: False
) -> Iterator[Replayed]:
    """Draw every stored response again, and weigh every closed question. Nothing is stored."""
    done, total = 0, session.response_count()
    for turn in filter(None, (turn.generated for turn in session.turns())):
        count, same, remark = session.response_count(turn), 0, ""
        try:
            for drawn, alike in _again(runner, session, turn):
                if cancelled():
                    return
                done, same = done + drawn, same + alike
                runner.notify(Progress("Replaying", done, total, "responses"))
            if same < count:
                remark = _likely_cause(turn, runner.places_of(_populations(turn)))
        except UserError as error:
            remark = f"It cannot be replayed. {error}"
        yield Replayed(turn.number, turn.question, count, same, remark)
    runner.rest()
    yield from (_weighed_again(runner, choice) for choice in session.choices())


def _populations(asked: Turn | Choice) -> list[Population]:
    return list(map(to_ask_again, asked.columns))


def _again(runner: TurnRunner, session: SessionReader, turn: Turn) -> Iterator[tuple[int, int]]:
    """For each step, the stored responses that it drew again, and how many came out alike."""
    runner.prepare(populations := _populations(turn), None)
    items = (response.completion for response in session.responses(turn))
    stored = {(item.cell, item.index): item.text for item in items}
    prompts = Briefing(session, turn, populations).prompts
    # All that was asked for is begun, so that the rows share their batches as they did.
    for step in runner.steps(turn.draws, turn.settings, populations, prompts):
        if not stored:
            return
        drawn = [item for item in step.finished if (item.cell, item.index) in stored]
        yield len(drawn), sum(stored.pop((item.cell, item.index)) == item.text for item in drawn)


def _likely_cause(turn: Turn, device: str) -> str:
    if any(column.served for column in turn.columns):
        return "A server answered for some of it, and need not repeat a draw."
    if device != turn.device:
        return f"It was asked on {turn.device}, and replayed on {device}, which rounds otherwise."
    return (
        "Rounding can change a token where the processor or the versions differ, or where a turn "
        "was resumed or gained a population."
    )


def _weighed_again(runner: TurnRunner, choice: Choice) -> Replayed:
    def figures(weighed: Choice) -> list[float]:
        return [
            p for answer in weighed.answers.values() for row in answer.probabilities for p in row
        ]

    question, before = Closed(choice.stem, tuple(choice.options)), figures(choice)
    try:
        [again] = weigh([question], _populations(choice), runner.device, runner.notify)
    except UserError as error:
        return Replayed(None, choice.stem, len(before), 0, f"It cannot be replayed. {error}")
    pairs = zip(before, figures(again), strict=True)
    return Replayed(
        None, choice.stem, len(before), sum(math.isclose(*p, rel_tol=_CLOSE) for p in pairs)
    )
