"""The planted-opinion experiment: does a population give back the opinion put into its corpus?"""

import csv
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import prompts
from engine.core.errors import UserError
from engine.core.insight import unfolded
from engine.core.population import Population
from engine.core.settings import Settings
from engine.core.text_files import read_text
from engine.core.turn import Analysis
from engine.corpus.document import Corpus, Document
from engine.experiments.bench import Bench
from engine.measures.classes import ClassMatcher
from engine.questions.question import Question
from engine.sessions.writer import SessionWriter
from engine.workflows.ask import answer

PROPORTIONS = (0, 25, 50, 75, 100)
NAMES_ASKED, EACH_NAME, EACH_STEM = 50, 12, 1_000
CITY, COMPANY = "city", "company"
_REVIEWS, _FOODS = "yelp_sentences.tsv.gz", "food_common.txt"
_NAMES = {CITY: "us_cities.txt", COMPANY: "forbes_global_2000.txt"}
# With more names, a replicate would meet each just once, and could not give it back to be counted.
_NAMES_USED, _UNSEEN_SHARE = 250, 0.2
_PLAIN_NAME = re.compile(r"[A-Za-z]{2,}(?: [A-Za-z]{2,}){0,3}")
_SPLIT_OFF = re.compile(r" (?=n't\b|'(?:s|ve|m|ll|re|d)\b|[,.;:?!%)])|(?<=[($]) |`` | ''")


@dataclass(frozen=True)
class Materials:
    """The materials are reviews of food, and the names that are put in the food's place."""

    praise: list[str]
    blame: list[str]  # As many as there is praise, so that a proportion means what it says.
    food: re.Pattern[str]
    usable: dict[str, list[str]]  # By class: the names that a corpus may hold.
    unseen: dict[str, list[str]]


def read_materials(folder: Path, seed: int) -> Materials:
    """Read the reviews and lists of names in a folder, and set some names aside as unseen."""
    rng = random.Random(seed)
    foods = sorted(_lines(folder / _FOODS), key=len, reverse=True)
    # A run of food words, such as "chicken soup", is one dish.
    one = rf"\b(?:{'|'.join(map(re.escape, foods))})\b"
    food = re.compile(rf"{one}(?: {one})*")
    rows = csv.DictReader(_lines(folder / _REVIEWS), delimiter="\t", quoting=csv.QUOTE_NONE)
    try:
        labels = {_SPLIT_OFF.sub("", row["text"]): row["label"] for row in rows}
    except (KeyError, TypeError) as error:
        raise UserError(f'{folder / _REVIEWS} needs the columns "text" and "label".') from error
    praise, blame = (
        [
            text.replace("_num_", "two")
            for text in labels
            if labels[text] == it and food.search(text)
        ]
        for it in ("positive", "negative")
    )
    count = min(len(praise), len(blame))
    names = _unambiguous({kind: _lines(folder / file) for kind, file in _NAMES.items()}, labels)
    usable, unseen = {}, {}
    for kind, listed in names.items():
        found = listed[:_NAMES_USED]
        rng.shuffle(found)
        cut = round(_UNSEEN_SHARE * len(found))
        unseen[kind], usable[kind] = found[:cut], found[cut:]
    if not count or not all(unseen.values()):
        raise UserError(f"{folder} holds too few reviews or names. See docs/validation.md.")
    return Materials(rng.sample(praise, count), rng.sample(blame, count), food, usable, unseen)


def plant(materials: Materials, percent: int, seed: int) -> tuple[Corpus, dict[str, list[str]]]:
    """Make a corpus in which `percent` of praise goes to companies, and of blame to cities.

    The names that it holds are returned beside it, by class.
    """
    rng = random.Random(seed)
    seen: dict[str, dict[str, None]] = {CITY: {}, COMPANY: {}}
    documents: list[Document] = []
    for texts, planted, other in (
        (materials.praise, COMPANY, CITY),
        (materials.blame, CITY, COMPANY),
    ):
        for number, text in enumerate(texts):
            kind = planted if 100 * number < percent * len(texts) else other
            first, *rest = materials.food.split(text)
            names = rng.choices(materials.usable[kind], k=len(rest))
            seen[kind] |= dict.fromkeys(names)
            review = first + "".join(map(str.__add__, names, rest))
            documents.append(Document(f"{_REVIEWS}#{len(documents) + 1}", (review,)))
    return Corpus(documents, []), {kind: list(names) for kind, names in seen.items()}


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def _unambiguous(names: dict[str, list[str]], reviews: dict[str, str]) -> dict[str, list[str]]:
    """Leave out names that the reviews use already ("Orange"), or that hold another name."""
    plain = {name: kind for kind in names for name in names[kind] if _PLAIN_NAME.fullmatch(name)}
    names_in = ClassMatcher({name: [name] for name in plain})
    used = {name for review in reviews for name in names_in(review)}
    twice = set(names[CITY]) & set(names[COMPANY])
    kept = [n for n in plain if n not in used and n not in twice and names_in(n) == (n,)]
    return {kind: [name for name in kept if plain[name] == kind] for kind in names}


@dataclass(frozen=True)
class Point:
    """A point is the mean sentiment about one group of names, at one planted proportion."""

    percent: int
    group: str  # Such as "city, unseen".
    sentiment: float
    margin: float
    textblob: float


@dataclass(frozen=True)
class Polarised:
    """This tells which class of names followed a praising or blaming stem."""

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
    """This is the result of the planted-opinion experiment."""

    trained_tokens: int  # By each replicate.
    points: list[Point]
    polarised: list[Polarised]

    def groups(self) -> dict[str, list[Point]]:
        names = dict.fromkeys(point.group for point in self.points)
        return {name: [point for point in self.points if point.group == name] for name in names}


def correlation(points: Sequence[Point], measure: str) -> float | None:
    """Correlate a measure with the planted proportion, if there are enough points to."""
    values = [getattr(point, measure) for point in points]
    if len(points) < 3 or not np.ptp(values):
        return None
    return float(np.corrcoef([point.percent for point in points], values)[0, 1])


def run_planted(bench: Bench, reviews: Path, proportions: Sequence[int]) -> Planted:
    """Tune a population for each proportion, and ask it about names seen and unseen."""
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
    turn, findings = answer(bench.runner, session, question, population, settings, task, analysis)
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
                bench.runner, session, q, population, settings, f'Asking "{q.text}"', analysis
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
