"""The placebo and the planted opinions, with grounding, at sizes that take minutes.

    python -m benchmarks.grounded_validation placebo
    python -m benchmarks.grounded_validation planted REVIEWS_FOLDER

The placebo tests a built-in's two replicates against each other, as if each were a population. They
were tuned on random halves of one corpus, and read only their own. The planted corpora are those of
`opmine-tui validate planted`, loaded and not tuned. Both use a home folder of their own.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

import prompts
from benchmarks.grounding import pairs
from engine.core.card import DEFAULT_MODEL, LOADED_FORMAT, Card
from engine.core.draws import Stratum
from engine.core.events import TurnEnded
from engine.core.population import CORPUS_FOLDER, Population
from engine.core.progress import ignore
from engine.core.settings import Settings
from engine.core.turn import Response, Turn
from engine.core.views import Subject
from engine.corpus.index import index_passages
from engine.corpus.passages import authorships
from engine.experiments.planted import CITY, COMPANY, PROPORTIONS, plant, read_materials
from engine.populations import registry
from engine.questions.question import Question
from engine.sessions.writer import SessionWriter
from engine.stats.results import ResponseResults
from engine.workflows.ask import Conversation
from engine.workflows.setup import GROUNDED_ON_CPU
from engine.workflows.turns import TurnRunner

NAMES_ASKED, EACH_NAME = 15, 6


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


def planted(runner: TurnRunner, reviews: Path, home: Path) -> None:
    materials, frame = read_materials(reviews, 0), prompts.load("validation")["about_a_name"]
    means: dict[str, list[float]] = {}
    for percent in PROPORTIONS:
        corpus, seen = plant(materials, percent, 0)
        name, facts = f"planted-{percent}", corpus.facts()
        card = Card(
            format=LOADED_FORMAT,
            name=name,
            label=name,
            origin="loaded",
            base=DEFAULT_MODEL,
            corpus=facts,
        )
        (folder := home / name / CORPUS_FOLDER).mkdir(parents=True)
        index_passages(corpus, authorships([corpus])[0], folder, runner.measures.embed, ignore)
        population = Population(card, folder.parent)
        for kind in (CITY, COMPANY):
            used = [name for name in materials.usable[kind] if name in seen[kind]]
            for group, names in (
                (f"{kind}, seen", used),
                (f"{kind}, unseen", materials.unseen[kind]),
            ):
                scores = []
                for asked in names[:NAMES_ASKED]:
                    question = Question(asked, (frame.format(name=asked),), subject=Subject(asked))
                    _, responses = ask(runner, question, population, EACH_NAME)
                    scores += [response.sentiment or 0 for response in responses]
                means.setdefault(group, []).append(fmean(scores))
    for group, values in means.items():
        shown = " ".join(f"{value:+.2f}" for value in values)
        print(f"{group}: {shown}, r = {np.corrcoef(PROPORTIONS, values)[0, 1]:+.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["placebo", "planted"])
    parser.add_argument("reviews", type=Path, nargs="?")
    parser.add_argument("--only", nargs="*", default=["plato", "bible", "ep"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["OPMINE_HOME"] = home
        if options.experiment == "placebo":
            placebo(TurnRunner(), options.only)
        else:
            planted(TurnRunner(), options.reviews, Path(home))


if __name__ == "__main__":
    main()
