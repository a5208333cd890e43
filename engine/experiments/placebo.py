"""The placebo: two populations from random halves of one corpus, which should differ in nothing."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import stats

import prompts
from engine.core.draws import Stratum
from engine.core.insight import ERROR_RATE, unfolded
from engine.core.population import Population
from engine.core.progress import Progress
from engine.core.settings import Settings
from engine.core.turn import Column, Response, Turn
from engine.corpus.index import EVERY
from engine.corpus.reader import read_corpus
from engine.corpus.selection import Selection
from engine.experiments.bench import Bench
from engine.questions.question import Question
from engine.sessions.reader import SessionReader
from engine.stats.counts import ResponseCounts, ResponseTable, testable
from engine.stats.results import ResponseResults
from engine.workflows.ask import answer
from engine.workflows.tuning.checks import RESPONSES, calibration_of

REPLICATES = 4
EACH_REPLICATE, SMALL_TURN = 500, 100
PAIRINGS = (((0, 1), (2, 3)), ((0, 2), (1, 3)), ((0, 3), (1, 2)))
METHODS = (
    "opmine-tui",
    "with a third column",
    "without replicate variance",
    "the study's procedure",
)
_HALVES = ("one", "other")
_SUBSET = 5  # The fewest responses on each side for which a keyword is tested.


def by_the_study(responses: Sequence[Response], names: tuple[str, str]) -> int:
    """Count findings as the study did: by uncorrected Kolmogorov-Smirnov tests by keyword."""
    subsets: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for response in responses:
        side = names.index(response.completion.cell.population)
        for keyword in (EVERY, *response.keywords):
            subsets[keyword][side].append(response.textblob or 0)
    with warnings.catch_warnings(action="ignore"):  # Of falling back to the asymptotic p-value.
        return sum(
            bool(stats.ks_2samp(*sides).pvalue < ERROR_RATE)
            for sides in subsets.values()
            if min(map(len, sides)) >= _SUBSET
        )


def by_fisher(responses: Sequence[Response], names: tuple[str, str]) -> int:
    """Count the terms that we test and that Fisher's test, with Benjamini-Hochberg, finds."""
    stem = responses[0].completion.cell.stem
    rows = {
        name: ResponseTable(max(r.completion.cell.replicate for r in responses) + 1, [stem])
        for name in names
    }
    for response in responses:
        if (population := response.completion.cell.population) in rows:
            rows[population].add(1, response)
    samples = [ResponseCounts(side) for side in rows.values()]
    _, terms = testable(*samples)
    if not terms:
        return 0
    (first, second), size = (sample.totals(terms) for sample in samples), samples[0].n.sum()
    # The sides are equal in size, so the two tails are equal too.
    tail = stats.hypergeom.cdf(np.minimum(first, second), 2 * size, first + second, size)
    return int((stats.false_discovery_control(np.minimum(2 * tail, 1)) <= ERROR_RATE).sum())


@dataclass
class AtSize:
    """These are the counts over all turns that have this many responses a population."""

    responses: int
    turns: int = 0
    alarms: Counter[str] = field(default_factory=Counter)  # Turns with any finding, by method.
    findings: Counter[str] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)  # Of our own false findings.
    terms_found: int = 0  # Between one half and the third population.
    terms_by_fisher: int = 0


@dataclass(frozen=True)
class Placebo:
    """This is the result of the placebo, at each size of turn."""

    words: int
    third: str
    sizes: list[AtSize]


def run_placebo(bench: Bench, selection: Selection, third: Population) -> Placebo:
    """Tune four replicates on one corpus, and test every way to pair them as two populations."""
    corpus = read_corpus(selection, bench.recipe.cleaning, bench.notify)
    population = bench.population("placebo", corpus)
    halves = _halves(population)
    sizes = [AtSize(size) for size in (SMALL_TURN, 2 * EACH_REPLICATE)]
    stems = prompts.load("validation")["placebo"]
    with bench.session("placebo") as halves_session, bench.session("third") as third_session:
        for number, stem in enumerate(stems, 1):
            drawn = []
            for session, asked, count in (
                (halves_session, population, REPLICATES),
                (third_session, third, 2),
            ):
                settings = Settings.choose(each=count * EACH_REPLICATE, seed=bench.recipe.seed)
                task = f"Stem {number} of {len(stems)}, {asked.card.label}"
                turn, _ = answer(
                    bench.runner, session, Question(stem, (stem,)), asked, settings, task
                )
                drawn.append((turn, list(session.responses(turn))))
            bench.notify(Progress(f"Testing stem {number} of {len(stems)}"))
            for pairing, columns in zip(PAIRINGS, halves, strict=True):
                for size in sizes:
                    for turn, responses in _turns(drawn, pairing, columns, size.responses):
                        _test(turn, responses, size)
    return Placebo(corpus.words, third.card.label, sizes)


def _halves(population: Population) -> list[list[Column]]:
    """Return each pairing's two populations, each calibrated on its two replicates alone."""
    assert population.folder
    with SessionReader(population.folder / RESPONSES) as session:
        turn = session.turn(session.turn_count())
        responses = list(session.responses(turn))

    def half(name: str, replicates: tuple[int, int]) -> Column:
        moved = _moved(responses, name, replicates, turn.draws[responses[0].completion.cell])
        changes = {"name": name, "label": name.title(), "replicates": 2}
        calibration = calibration_of(moved, 2, turn.stems)
        return Column.of(population).model_copy(update=changes | {"calibration": calibration})

    return [list(map(half, _HALVES, pairing)) for pairing in PAIRINGS]


def _moved(
    responses: list[Response], name: str, replicates: Sequence[int], indices: range
) -> list[Response]:
    """Return some replicates' responses as if they were those of a population with this name."""
    return [
        replace(
            response,
            completion=replace(item, cell=Stratum(name, replicates.index(n), item.cell.stem)),
        )
        for response in responses
        if (item := response.completion).index in indices
        and (n := item.cell.replicate) in replicates
    ]


def _turns(
    drawn: list[tuple[Turn, list[Response]]],
    pairing: tuple[tuple[int, int], tuple[int, int]],
    halves: list[Column],
    size: int,
) -> Iterator[tuple[Turn, list[Response]]]:
    """Cut one stem's responses into turns of the two halves and the third population."""
    (turn, halves_responses), (third_turn, third_responses) = drawn
    [third] = third_turn.columns
    parts = [
        (half, halves_responses, replicates)
        for half, replicates in zip(halves, pairing, strict=True)
    ]
    for cut in range(2 * EACH_REPLICATE // size):
        draws: dict[Stratum, range] = {}
        responses: list[Response] = []
        for column, source, replicates in [
            *parts,
            (third, third_responses, range(third.replicates)),
        ]:
            each = size // column.replicates
            indices = range(cut * each, (cut + 1) * each)
            draws |= {
                Stratum(column.name, n, turn.stems[0]): indices for n in range(column.replicates)
            }
            responses += _moved(source, column.name, replicates, indices)
        yield replace(turn, columns=(*halves, third), draws=draws), responses


def _test(turn: Turn, responses: list[Response], size: AtSize) -> None:
    one, other, third = turn.columns
    alone = [r for r in responses if r.completion.cell.population in _HALVES]
    # Marked as untuned, a column is taken for one fixed model.
    naive = tuple(column.model_copy(update={"tuned": False}) for column in (one, other))
    ours, beside, without = (
        list(unfolded(ResponseResults([asked], lambda _, rows=rows: rows).findings(asked).insights))  # type: ignore[misc]
        for asked, rows in (
            (replace(turn, columns=(one, other)), alone),
            (turn, responses),
            (replace(turn, columns=naive), alone),
        )
    )
    among = [insight for insight in beside if third.name not in insight.populations]
    counts = (len(ours), len(among), len(without), by_the_study(alone, _HALVES))
    size.turns += 1
    size.examples += [f"{i.named_question}{i.claim} ({i.figures})." for i in ours]
    for method, count in zip(METHODS, counts, strict=True):
        size.findings[method] += count
        size.alarms[method] += bool(count)
    apart = {one.name, third.name}
    size.terms_found += sum(i.kind == "keyword" and set(i.populations) == apart for i in beside)
    size.terms_by_fisher += by_fisher(responses, (one.name, third.name))
