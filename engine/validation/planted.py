"""The planted-opinion experiment: does a population give back the opinion put into its corpus?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import prompts
from engine.conversation import answer
from engine.decoding.settings import Settings
from engine.insights.findings import unfolded
from engine.populations.registry import Population
from engine.questions.question import Question
from engine.sessions.writer import SessionWriter
from engine.turn import Analysis
from engine.validation.bench import Bench
from engine.validation.planting import CITY, COMPANY, plant, read_materials

PROPORTIONS = (0, 25, 50, 75, 100)
NAMES_ASKED, EACH_NAME, EACH_STEM = 50, 12, 1_000


@dataclass(frozen=True)
class Point:
    percent: int
    group: str  # Such as "city, unseen".
    sentiment: float
    margin: float
    textblob: float


@dataclass(frozen=True)
class Polarised:
    stem: str
    planted: str  # The class that should follow it.
    counts: dict[str, int]  # Of the responses that name a member of each class.
    responses: int
    stance_q: float | None  # If a stance insight finds the planted class after this stem.

    @property
    def favours_planted(self) -> bool:
        return self.counts[self.planted] > self.counts[CITY if self.planted == COMPANY else COMPANY]


@dataclass(frozen=True)
class Planted:
    trained_tokens: int  # By each replicate.
    points: list[Point]
    polarised: list[Polarised]

    def groups(self) -> dict[str, list[Point]]:
        names = dict.fromkeys(point.group for point in self.points)
        return {name: [point for point in self.points if point.group == name] for name in names}


def correlation(points: Sequence[Point], measure: str) -> float | None:
    values = [getattr(point, measure) for point in points]
    if len(points) < 3 or not np.ptp(values):
        return None
    return float(np.corrcoef([point.percent for point in points], values)[0, 1])


def run_planted(bench: Bench, reviews: Path, proportions: Sequence[int]) -> Planted:
    seed = bench.recipe.seed
    materials = read_materials(reviews, seed)
    classes = {kind: materials.usable[kind] + materials.unseen[kind] for kind in (CITY, COMPANY)}
    analysis, points, polarised = Analysis(classes=classes), [], []
    for percent in proportions:
        corpus, seen = plant(materials, percent, seed)
        population = bench.population(f"planted-{percent}", corpus)
        groups = {}
        for kind in (CITY, COMPANY):
            groups[f"{kind}, seen"] = [
                name for name in materials.usable[kind] if name in seen[kind]
            ]
            groups[f"{kind}, unseen"] = materials.unseen[kind]
        with bench.session(f"planted-{percent}") as session:
            for group, names in groups.items():
                points.append(_point(bench, session, population, analysis, percent, group, names))
            if percent == 100:
                polarised = list(_polarised(bench, session, population, analysis))
    return Planted(population.card.replicates[0].trained_tokens, points, polarised)


def _point(
    bench: Bench,
    session: SessionWriter,
    population: Population,
    analysis: Analysis,
    percent: int,
    group: str,
    names: list[str],
) -> Point:
    frame = prompts.load("validation")["about_a_name"]
    question = Question(group, tuple(frame.format(name=name) for name in names[:NAMES_ASKED]))
    settings = Settings.choose(each=EACH_NAME, seed=bench.recipe.seed)
    task = f"Asking {percent}% about {group}"
    turn, findings = answer(bench.survey, session, question, population, settings, task, analysis)
    summary = findings.summaries[population.name]
    textblob = float(np.mean([response.textblob or 0 for response in session.responses(turn)]))
    return Point(percent, group, summary.sentiment or 0, summary.margin or 0, textblob)


def _polarised(
    bench: Bench, session: SessionWriter, population: Population, analysis: Analysis
) -> Iterator[Polarised]:
    settings = Settings.choose(each=EACH_STEM, seed=bench.recipe.seed)
    for praising, blaming in prompts.load("validation")["polarising"]:
        first = Question(praising, (praising,))
        asked = {COMPANY: first, CITY: Question(blaming, (blaming,)).against(first)}
        outcomes = {
            kind: answer(
                bench.survey, session, q, population, settings, f'Asking "{q.text}"', analysis
            ).findings
            for kind, q in asked.items()
        }
        stance = {
            (insight.source.question, insight.term): insight.q
            for insight in unfolded(outcomes[CITY].stance)
            if insight.is_class
        }
        for planted, question in asked.items():
            summary = outcomes[planted].summaries[population.name]
            counts = {
                k: round(summary.classes.get(k, 0) * summary.responses) for k in (CITY, COMPANY)
            }
            found = stance.get((question.text, planted))
            yield Polarised(question.text, planted, counts, summary.responses, found)
