"""The placebo with grounding: a built-in's two replicates are tested against each other.

    python -m benchmarks.grounded_placebo [NAME ...]

They were tuned on random halves of one corpus and read only their own, so any finding is false.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.grounding import pairs
from engine.core.draws import Stratum
from engine.core.events import TurnEnded
from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.turn import Response, Turn
from engine.populations import registry
from engine.questions.question import Question
from engine.sessions.writer import SessionWriter
from engine.stats.results import ResponseResults
from engine.workflows.ask import Conversation
from engine.workflows.setup import GROUNDED_ON_CPU
from engine.workflows.turns import TurnRunner


def ask(
    runner: TurnRunner, question: Question, population: Population, each: int
) -> tuple[Turn, list[Response]]:
    with tempfile.TemporaryDirectory() as scratch, SessionWriter(Path(scratch, "s")) as session:
        settings = Settings.choose(seed=0, each=each)
        events = Conversation(runner, session).ask([question], [population], settings)
        [turn] = (event.turn for event in events if isinstance(event, TurnEnded))
        return turn, list(session.responses(turn))


def as_two(turn: Turn, responses: list[Response]) -> tuple[Turn, list[Response]]:
    """Make each replicate a population of its own, with the card's variance between them."""

    def moved(cell: Stratum) -> Stratum:
        return Stratum(f"half-{cell.replicate}", 0, cell.stem)

    halves = tuple(
        turn.columns[0].model_copy(update={"name": f"half-{n}", "label": str(n), "replicates": 1})
        for n in (0, 1)
    )
    draws = {moved(cell): indices for cell, indices in turn.draws.items()}
    return replace(turn, columns=halves, draws=draws), [
        replace(r, completion=replace(r.completion, cell=moved(r.completion.cell)))
        for r in responses
    ]


def has_findings(turn: Turn, responses: list[Response]) -> bool:
    return bool(ResponseResults([turn], lambda _: responses).findings(turn).insights)


def placebo(runner: TurnRunner, names: list[str]) -> None:
    turns = alarms = naive = 0
    for name, statement in pairs(None):
        if name not in names:
            continue
        asked = ask(runner, Question.stating(statement), registry.find(name), 2 * GROUNDED_ON_CPU)
        turn, responses = as_two(*asked)
        read = [
            {r.completion.sources for r in responses if r.completion.cell.population == half.name}
            for half in turn.columns
        ]
        if read[0] & read[1]:  # One has borrowed the other's passages, which would flatter.
            continue
        unsourced = [replace(r, completion=replace(r.completion, sources=())) for r in responses]
        turns += 1
        alarms += has_findings(turn, responses)
        naive += has_findings(turn, unsourced)
        print(f"{alarms} of {turns} turns show a difference; {naive} with no allowance for sources")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["plato", "bible", "ep"])
    placebo(TurnRunner(), parser.parse_args().names)
