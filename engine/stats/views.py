"""Verdicts on what a corpus's passages say, and tests of the differences between corpora.

A passage weighs for a side by how sure the reader is of it. Passages by one author, or from one
document, are not independent, so each of those units weighs at most 1 in all. docs/views.md gives
the method in full.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy import special

from engine.core.insight import ERROR_RATE, Insight, Origin
from engine.core.text import listed
from engine.core.turn import Turn
from engine.core.views import CorpusSample, CorpusView, SideCounts, Standing, Verdict, View
from engine.stats.passages import Ratio, compare_rates

# A side weighs (probability / _CERTAIN) ** _STEEPNESS: 1 at 0.95, a half at 0.8, a sixth at 0.6.
_CERTAIN, _STEEPNESS = 0.95, 4
_NEGLIGIBLE = 0.025  # A unit of less weight is left out.
MIN_WEIGHT = 2.5  # For any verdict or test.
_MIN_UNITS = 2  # With a clear side, likewise.
_MIN_TAKING_SIDES = 0.05  # Weight for each passage read. Less could all be the reader's mistakes.
_MAJORITY = 2 / 3  # The share that makes a side a population's own.
_SURE, _VERY_SURE = 0.95, 0.975  # That a side has over half: by weight, and by clear sides alone.
_MIN_MINORITY = 3  # The weight that both sides need for a population to be divided.
_LEAST_DIFFERENCE = 0.15  # In the share in favour.
_DEALS = (1_000, 20_000)  # The second is needed only where the first finds p to be small.
_LEAST_RATIO = 2  # Between two corpora's rates of passages on a subject.
_MIN_CLUSTERS = 5
# The two kinds share the error rate, so that a session's findings on texts keep to it together.
_VIEWS_PART, _ATTENTION_PART = 0.9, 0.1

Weights = dict[int, tuple[float, float]]  # For and against, by the number of the unit.


def corpus_view(turn: Turn, sample: CorpusSample) -> CorpusView:
    """Return what a turn's sample of one corpus shows."""
    assert turn.subject
    label = next(column.label for column in turn.columns if column.name == sample.population)
    standing = standing_of(sample) if turn.statement else None
    return CorpusView(turn.number, turn.question, turn.subject, label, sample, standing)


def _unit_sides(sample: CorpusSample) -> Iterator[View]:
    """Yield the side that most of each unit's clear passages take."""
    views: dict[int, list[View]] = defaultdict(list)
    for passage in sample.passages:
        views[passage.match.unit].append(passage.view)
    for taken in views.values():
        lead = taken.count("for") - taken.count("against")
        yield "for" if lead > 0 else "against" if lead < 0 else "neither"


def _unit_weights(sample: CorpusSample) -> Weights:
    sums: dict[int, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for match, score in sample.passages:
        for side, probability in enumerate(score or ()):
            sums[match.unit][side] += min(1.0, probability / _CERTAIN) ** _STEEPNESS
    weights = {}
    for unit, (in_favour, against) in sums.items():
        if (total := in_favour + against) >= _NEGLIGIBLE:
            weights[unit] = (in_favour / max(1.0, total), against / max(1.0, total))
    return weights


def standing_of(sample: CorpusSample) -> Standing:
    passages = SideCounts.of(passage.view for passage in sample.passages)
    units = SideCounts.of(_unit_sides(sample))
    if not (weights := _unit_weights(sample)):
        return Standing("silent", passages, units, sample.unit, 0.0, None, None)
    in_favour, against = map(sum, zip(*weights.values(), strict=True))
    weight = in_favour + against
    interval = _interval(in_favour, against)
    standing = Standing(
        "silent", passages, units, sample.unit, weight, in_favour / weight, interval
    )
    if not _says_enough(standing):
        return standing
    return standing._replace(verdict=_verdict(in_favour, against, passages, units))


def verdict_by_count(sides: SideCounts) -> Verdict:
    """Give the verdict of respondents who each count once."""
    if sides.taken < MIN_WEIGHT:
        return "silent"
    return _verdict(sides.in_favour, sides.against, sides, sides)


def _says_enough(standing: Standing) -> bool:
    least = max(MIN_WEIGHT, _MIN_TAKING_SIDES * sum(standing.passages))
    return standing.weight >= least and standing.units.taken >= _MIN_UNITS


def _verdict(in_favour: float, against: float, passages: SideCounts, units: SideCounts) -> Verdict:
    """Decide by the weights, or by the clear sides alone, which many vague passages can dilute."""
    leads = (
        in_favour - against,
        units.in_favour - units.against,
        passages.in_favour - passages.against,
    )
    is_decided = _has_majority(in_favour, against, _SURE) or _has_majority(*units[:2], _VERY_SURE)
    # The counts that are shown beside a verdict must never contradict it.
    if is_decided and min(leads) > 0:
        return "for"
    if is_decided and max(leads) < 0:
        return "against"
    is_split = min(in_favour, against) >= _MIN_MINORITY and units.taken >= 2 * _MIN_MINORITY
    return "divided" if is_split else "silent"


def _has_majority(first: float, second: float, sure: float) -> bool:
    """Say whether a side has two thirds, and is so sure to have over half of the whole corpus."""
    larger, smaller = max(first, second), min(first, second)
    is_large = larger >= _MAJORITY * (larger + smaller)
    return is_large and bool(special.betainc(smaller + 0.5, larger + 0.5, 0.5) >= sure)


def _interval(in_favour: float, against: float) -> tuple[float, float]:
    """Return Jeffreys's 95% interval of the share in favour, widened to hold the share itself."""
    ends = [ERROR_RATE / 2, 1 - ERROR_RATE / 2]
    low, high = special.betaincinv(in_favour + 0.5, against + 0.5, ends).tolist()
    share = in_favour / (in_favour + against)
    return min(low, share), max(high, share)


def compare_views(views: Iterable[CorpusView], unshown: int = 0) -> list[Insight]:
    """Return the significant differences of view, and then of attention, within each turn.

    False discoveries are controlled over them all, and over the `unshown` comparisons from which
    these were picked. What a later turn repeats is tested once.
    """
    by_turn: dict[int, list[CorpusView]] = defaultdict(list)
    for view in views:
        by_turn[view.turn].append(view)
    pairs = {
        (a.subject, frozenset([a.sample, b.sample])): (a, b)
        for together in by_turn.values()
        for a, b in combinations(together, 2)
    }
    of_view = [test for a, b in pairs.values() for test in _test_sides(a, b)]
    of_attention = [test for a, b in pairs.values() for test in _test_attention(a, b)]
    return [
        *significant_among(of_view, len(of_view) + unshown, _VIEWS_PART),
        *significant_among(of_attention, len(of_attention) + unshown, _ATTENTION_PART),
    ]


def significant_among(tests: Sequence[Insight], count: int, part: float) -> list[Insight]:
    """Apply Benjamini and Hochberg's procedure to these of `count` tests, at a part of the rate."""
    q, found = 1.0, []
    for rank, test in reversed(list(enumerate(sorted(tests, key=lambda test: test.p), 1))):
        q = min(q, test.p * count / rank / part)
        if q <= ERROR_RATE:
            found.append(replace(test, q=q))
    return sorted(found, key=lambda insight: insight.rank)


def _origin(a: CorpusView, b: CorpusView) -> Origin:
    labels = {view.population: view.label for view in (a, b)}
    return Origin("texts", (a.turn,), labels, a.question, subject=a.subject)


def _test_sides(a: CorpusView, b: CorpusView) -> Iterator[Insight]:
    """Yield the test of whether two corpora differ in view, if both say enough."""
    first, second = a.standing, b.standing
    if not (first and second and _says_enough(first) and _says_enough(second)):
        return
    if (first.share or 0) < (second.share or 0):
        a, b, first, second = b, a, second, first
    assert first.interval and second.interval
    upper, lower = first.share or 0, second.share or 0
    # Two groups that both oppose a thing, one of them more plainly, do not differ in view.
    on_one_side = lower >= _MAJORITY or upper <= 1 - _MAJORITY
    is_recognisable = upper - lower >= _LEAST_DIFFERENCE and not on_one_side
    # Newcombe's interval of a difference, from the intervals of the two shares.
    below = float(np.hypot(upper - first.interval[0], second.interval[1] - lower))
    above = float(np.hypot(first.interval[1] - upper, lower - second.interval[0]))
    # The interval is the more cautious of the two, and no finding may have one that holds zero.
    p = _permutation_p(a.sample, b.sample) if is_recognisable and upper - lower > below else 1.0
    yield Insight(
        source=_origin(a, b),
        kind="view",
        populations=(a.population, b.population),
        values=(upper, lower),
        interval=(upper - lower - below, min(1.0, upper - lower + above)),
        p=p,
        q=p,
        standings=(first, second),
    )


def _share_authors(a: CorpusSample, b: CorpusSample) -> bool:
    return bool(a.authorship) and a.authorship == b.authorship and a.unit == b.unit == "author"


@lru_cache(256)
def _permutation_p(a: CorpusSample, b: CorpusSample) -> float:
    """Return how often units that are dealt to the two corpora at random differ as much.

    An author who is in both is compared with themself: their two parts only ever change places.
    """
    first, second = _unit_weights(a), _unit_weights(b)
    shared = sorted(first.keys() & second.keys()) if _share_authors(a, b) else []
    paired = [first.pop(author) for author in shared] + [second.pop(author) for author in shared]
    weights = np.array([*first.values(), *second.values(), *paired])  # [unit, side]
    alone = np.arange(len(first) + len(second)) < len(first)
    as_they_are = np.concatenate([alone, np.arange(len(paired)) < len(shared)])
    [seen] = _differences(as_they_are[None], weights)
    rng = np.random.default_rng(0)
    for deals in _DEALS:
        stays = rng.random((deals, len(shared))) < 0.5
        in_first = np.hstack([rng.permuted(np.tile(alone, (deals, 1)), axis=1), stays, ~stays])
        dealt = _differences(in_first, weights)
        extreme = int((np.abs(dealt) >= abs(seen) - 1e-9).sum())
        if extreme > 0.1 * deals:
            break
    dealt_p = (extreme + 1) / (deals + 1)
    share = weights[:, 0].sum() / weights.sum()
    normal_p = 2 * float(special.ndtr(-abs(seen) / np.sqrt(share * (1 - share))))
    if shared:  # The normal test takes no account of pairs.
        return dealt_p if extreme else min(dealt_p, normal_p)
    # It guards against weights that differ between the corpora, and reaches below what deals can.
    return max(dealt_p, normal_p) if extreme else normal_p


def _differences(in_first: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each deal [deal, unit], give the difference of the two shares over its standard error.

    The error allows for unequal weights, so a corpus that is merely vaguer does not differ.
    """
    total = weights.sum(1)
    columns = np.stack([weights[:, 0], total, total**2], axis=1)
    first = in_first @ columns
    second = columns.sum(0) - first
    shares = [sums[:, 0] / sums[:, 1] for sums in (first, second)]
    variance = sum(sums[:, 2] / sums[:, 1] ** 2 for sums in (first, second))
    return (shares[0] - shares[1]) / np.sqrt(variance)


def _test_attention(a: CorpusView, b: CorpusView) -> Iterator[Insight]:
    """Yield the test of whether one corpus speaks more of the subject, if that can be told."""
    if any(sum(size > 0 for _, size in v.sample.clusters) < _MIN_CLUSTERS for v in (a, b)):
        return
    first, second = _rate(a.sample), _rate(b.sample)
    if first.value[0] < second.value[0]:
        a, b, first, second = b, a, second, first
    paired = _share_authors(a.sample, b.sample)
    enough, tested = compare_rates(first, second, ERROR_RATE, 1.0, paired=paired)
    if not enough[0]:
        return
    upper, lower = float(first.value[0]), float(second.value[0])
    p = float(tested.p[0]) if upper >= _LEAST_RATIO * lower else 1.0
    yield Insight(
        source=_origin(a, b),
        kind="attention",
        populations=(a.population, b.population),
        values=(upper, lower),
        interval=(max(-1.0, float(tested.low[0])), min(1.0, float(tested.high[0]))),
        p=p,
        q=p,
    )


def _rate(sample: CorpusSample) -> Ratio:
    relevant, sizes = np.array(sample.clusters, float).T
    return Ratio.of(relevant[None], sizes)


def note_on(views: Sequence[CorpusView], found: Sequence[Insight]) -> str:
    """Say why one turn's corpora show no difference in view, if they show none."""
    standings = {view.label: view.standing for view in views if view.standing}
    if len(standings) < 2 or any(insight.kind == "view" for insight in found):
        return ""
    quiet = [label for label, s in standings.items() if not _says_enough(s)]
    if len(standings) - len(quiet) > 1:
        return "The texts show no significant difference in view."
    who = "The texts" if len(quiet) == len(standings) else f"The texts of {listed(quiet)}"
    return f"{who} say too little on this for views to be compared."
