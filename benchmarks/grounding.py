"""Whether generated views follow the corpus's, on passages that the respondents were not given.

    python -m benchmarks.grounding WORK_FOLDER [--platforms STATEMENTS.tsv] [--untuned]

For each pair of a statement and a population, the corpus is read as usual. Its authors or sections
are then dealt into two halves. Respondents are grounded in one, and the other gives the real side.
`--platforms` adds that file's statements for each group of a loaded population called "platforms".
WORK_FOLDER keeps the readings for other runs, and gets every response in `NAME.jsonl`.
"""

import argparse
import csv
import json
import pickle
import random
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.core.card import Card
from engine.core.draws import after_passages
from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.views import CorpusSample, SideCounts
from engine.populations import corpora, registry
from engine.questions.openings import for_readers
from engine.questions.question import Question
from engine.questions.stems import asserted
from engine.sessions.writer import SessionWriter
from engine.stats.views import corpus_view
from engine.workflows.grounding import grounds_of
from engine.workflows.turns import TurnRunner
from engine.workflows.views import read_corpora

STATEMENTS = Path(__file__).parent / "grounding_statements.tsv"
LEAST_CLEAR = 3  # A pair counts if each half has so many passages that take a clear side.


class Outcome(NamedTuple):
    """These are one pair's net views, from -1 to 1, with its verdict and its responses."""

    population: str
    verdict: str
    given: float
    unseen: float
    generated: float
    responses: list[dict[str, object]]


def net(sides: SideCounts) -> float:
    """Return the share in favour less the share against, among the texts that take a side."""
    return (sides.in_favour - sides.against) / max(1, sides.taken)


def pairs(platforms: Path | None) -> Iterator[tuple[str, str]]:
    for path in filter(None, (STATEMENTS, platforms)):
        with path.open(encoding="utf-8") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                names = (
                    registry.groups_of("platforms") if path == platforms else [row["population"]]
                )
                yield from ((name, row["statement"]) for name in names)


def reading(runner: TurnRunner, name: str, question: Question, work: Path) -> CorpusSample:
    path = work / f"{name}-{''.join(filter(str.isalnum, question.text))}.pickle"
    if not path.exists():
        assert question.subject
        read = read_corpora(question.subject, [registry.find(name)], runner.measures, lambda: False)
        path.write_bytes(pickle.dumps([sample for sample, _ in read][-1]))
    sample: CorpusSample = pickle.loads(path.read_bytes())
    return sample


def halves(sample: CorpusSample) -> list[CorpusSample]:
    """Deal the units at random, so that those with a clear side are shared evenly."""
    sided = {passage.match.unit for passage in sample.passages if passage.view != "neither"}
    units = sorted({passage.match.unit for passage in sample.passages})
    random.Random(0).shuffle(units)
    units.sort(key=lambda unit: unit not in sided)
    return [
        replace(sample, passages=tuple(p for p in sample.passages if p.match.unit in units[n::2]))
        for n in (0, 1)
    ]


def measure(
    runner: TurnRunner,
    population: Population,
    question: Question,
    sample: CorpusSample,
    settings: Settings,
) -> Outcome | None:
    given, unseen = halves(sample)
    sides = [SideCounts.of(passage.view for passage in half.passages) for half in (given, unseen)]
    if min(counts.taken for counts in sides) < LEAST_CLEAR:
        return None
    with tempfile.TemporaryDirectory() as scratch, SessionWriter(Path(scratch, "s")) as session:
        turn = runner.draft(session, question, [population], settings, None)
    view = replace(corpus_view(turn, sample), sample=given)
    assert view.standing and turn.statement
    grounds = grounds_of(turn, [view], [population]) if settings.grounding else {}
    prompts = {
        (cell, index): after_passages([source.text for source in sources], cell.stem)
        for (cell, index), (sources, _) in grounds.items()
    }
    steps = runner.steps(turn.draws, turn.settings, [population], prompts)
    items = [item for step in steps for item in step.finished]
    said = [asserted(item.cell.stem) + item.text for item in items]
    views = [score.view for score in runner.measures.view_reader.read(turn.statement, said)]
    side_of = {passage.match: passage.view for passage in given.passages}
    is_copied = corpora.copies_of(population)
    assert is_copied
    responses: list[dict[str, object]] = []
    for item, side in zip(items, views, strict=True):
        sources = grounds[item.cell, item.index].sources if grounds else ()
        taken = {side_of[source] for source in sources}
        responses.append(
            {
                "population": population.name,
                "statement": turn.statement,
                "text": item.lead + item.text,
                "view": side,
                "sources": [source.text for source in sources],
                "sources_view": taken.pop() if len(taken) == 1 else "neither",
                "cut": item.ending == "length",
                "copied": is_copied(item.lead, item.text),
            }
        )
    nets = map(net, [*sides, SideCounts.of(views)])
    return Outcome(population.name, view.standing.verdict, *nets, responses)


def report(title: str, outcomes: list[Outcome]) -> None:
    given, unseen, generated = np.array([outcome[2:5] for outcome in outcomes]).T
    clear = [outcome for outcome in outcomes if outcome.verdict in ("for", "against")]
    opposite = sum(o.generated * (1 if o.verdict == "for" else -1) < 0 for o in clear)
    responses = [response for outcome in outcomes for response in outcome.responses]
    sided = [r for r in responses if "neither" not in (r["view"], r["sources_view"])]
    print(
        f"{title}: {len(outcomes)} pairs, r = {np.corrcoef(generated, unseen)[0, 1]:.2f} "
        f"(between the halves {np.corrcoef(given, unseen)[0, 1]:.2f}); {opposite} of {len(clear)} "
        f"clear verdicts reversed. Of {len(responses):,} responses, "
        f"{np.mean([r['view'] != 'neither' for r in responses]):.0%} take a side, "
        f"{sum(r['view'] == r['sources_view'] for r in sided) / max(1, len(sided)):.0%} of those "
        f"their sources'; {np.mean([r['cut'] for r in responses]):.1%} are cut off, and "
        f"{np.mean([r['copied'] for r in responses]):.1%} copy."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--platforms", type=Path)
    parser.add_argument("--name", default="responses")
    parser.add_argument("--only", nargs="*", help="these populations alone")
    parser.add_argument("--each", type=int, default=8, help="responses to each of the three stems")
    parser.add_argument("--untuned", action="store_true", help="the base answers for everyone")
    parser.add_argument("--weights", type=Path, help="a folder of scripts.tune_built_ins")
    parser.add_argument("--no-grounding", action="store_true")
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    settings = Settings.choose(seed=0, each=options.each, grounding=not options.no_grounding)
    runner, outcomes = TurnRunner(), []
    for name, statement in pairs(options.platforms):
        if options.only and name not in options.only:
            continue
        population, question = registry.find(name), Question.stating(statement)
        if options.weights and population.is_built_in:
            population = Population(Card.load(options.weights / name), options.weights / name)
        if options.untuned:
            card = population.card.model_copy(update={"origin": "loaded"})
            population = replace(population, card=card)
        sample = reading(runner, name, question, options.work)
        question = for_readers(question) if settings.grounding else question
        if outcome := measure(runner, population, question, sample, settings):
            outcomes.append(outcome)
    lines = (json.dumps(response) + "\n" for outcome in outcomes for response in outcome.responses)
    (options.work / f"{options.name}.jsonl").write_text("".join(lines), encoding="utf-8")
    report("All", outcomes)
    for name in dict.fromkeys(outcome.population for outcome in outcomes):
        if len(own := [outcome for outcome in outcomes if outcome.population == name]) > 2:
            report(name, own)


if __name__ == "__main__":
    main()
