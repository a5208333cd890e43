"""Verdicts on what a corpus's passages say, and tests of the differences between corpora.

Passages by one author, or from one document, are not independent. So each of those units counts
once, on the side that most of its passages take. docs/views.md gives the method in full.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
from scipy import special

from engine.core.insight import ERROR_RATE, Insight, Origin
from engine.core.text import listed
from engine.core.turn import Turn
from engine.core.views import CorpusSample, CorpusView, SideCounts, Standing, Verdict, View
from engine.stats.passages import Ratio, compare_rates

MIN_UNITS = 4  # With a side, for any verdict or test.
_MIN_DIVIDED = 8  # With fewer, a split says only that too little is known.
_MAJORITY = 2 / 3  # The share of units that makes a side a population's own.
_SURE = 0.95  # How probable it must be that the side has more than half.
_MIN_TAKING_SIDES = 0.1  # Of the passages read. Fewer could all be the reader's mistakes.
_LEAST_DIFFERENCE = 0.25  # In the share of units in favour.
_LEAST_RATIO = 2  # Between two corpora's rates of passages on a subject.
_MIN_CLUSTERS = 5
# The two kinds share the error rate, so that a session's findings on texts keep to it together.
_VIEWS_PART, _ATTENTION_PART = 0.9, 0.1


def corpus_view(turn: Turn, sample: CorpusSample) -> CorpusView:
    """Return what a turn's sample of one corpus shows."""
    assert turn.subject
    label = next(column.label for column in turn.columns if column.name == sample.population)
    standing = standing_of(sample) if turn.statement else None
    return CorpusView(turn.number, turn.question, turn.subject, label, sample, standing)


def unit_sides(sample: CorpusSample) -> dict[int, View]:
    """Return the side of each author, document or section that has a passage in the sample."""
    views: dict[int, list[View]] = defaultdict(list)
    for passage in sample.passages:
        views[passage.match.unit].append(passage.view)
    sides: dict[int, View] = {}
    for unit, taken in views.items():
        lead = taken.count("for") - taken.count("against")
        sides[unit] = "for" if lead > 0 else "against" if lead < 0 else "neither"
    return sides


def standing_of(sample: CorpusSample) -> Standing:
    passages = SideCounts.count(passage.view for passage in sample.passages)
    units = SideCounts.count(unit_sides(sample).values())
    interval = _interval(units) if units.taken else None
    return Standing(_verdict(passages, units), passages, units, sample.unit, interval)


def _says_enough(passages: SideCounts, units: SideCounts) -> bool:
    return units.taken >= MIN_UNITS and passages.taken >= _MIN_TAKING_SIDES * sum(passages)


def _verdict(passages: SideCounts, units: SideCounts) -> Verdict:
    if not _says_enough(passages, units):
        return "silent"
    larger, smaller = sorted((units.in_favour, units.against), reverse=True)
    if larger < _MAJORITY * units.taken:
        return "divided" if units.taken >= _MIN_DIVIDED else "silent"
    if special.betainc(smaller + 0.5, larger + 0.5, 0.5) < _SURE:
        return "divided" if smaller >= MIN_UNITS else "silent"
    return "for" if units.in_favour > units.against else "against"


def _interval(units: SideCounts) -> tuple[float, float]:
    """Return Jeffreys's 95% interval of the share in favour."""
    ends = [ERROR_RATE / 2, 1 - ERROR_RATE / 2]
    low, high = special.betaincinv(units.in_favour + 0.5, units.against + 0.5, ends).tolist()
    return low if units.in_favour else 0.0, high if units.against else 1.0


def compare_views(views: Iterable[CorpusView]) -> list[Insight]:
    """Return the significant differences of view, and then of attention, within each turn.

    False discoveries are controlled over them all. What a later turn repeats is tested once.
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
    return _significant(of_view, _VIEWS_PART) + _significant(of_attention, _ATTENTION_PART)


def _significant(tests: Sequence[Insight], part: float) -> list[Insight]:
    """Apply Benjamini and Hochberg's procedure, with this part of the error rate."""
    q, found = 1.0, []
    for rank, test in reversed(list(enumerate(sorted(tests, key=lambda test: test.p), 1))):
        q = min(q, test.p * len(tests) / rank / part)
        if q <= ERROR_RATE:
            found.append(replace(test, q=q))
    return sorted(found, key=lambda insight: insight.rank)


def _origin(a: CorpusView, b: CorpusView) -> Origin:
    labels = {view.population: view.label for view in (a, b)}
    return Origin("texts", (a.turn,), labels, a.question, subject=a.subject)


def _test_sides(a: CorpusView, b: CorpusView) -> Iterator[Insight]:
    """Yield the test of whether two corpora differ in view, if both say enough."""
    first, second = a.standing, b.standing
    if not (first and second and all(_says_enough(s.passages, s.units) for s in (first, second))):
        return
    if (first.units.share or 0) < (second.units.share or 0):
        a, b, first, second = b, a, second, first
    assert first.interval and second.interval
    upper, lower = first.units.share or 0, second.units.share or 0
    # Two groups that both oppose a thing, one of them more plainly, do not differ in view.
    on_one_side = lower >= _MAJORITY or upper <= 1 - _MAJORITY
    is_recognisable = upper - lower >= _LEAST_DIFFERENCE and not on_one_side
    p = _exact_p(a.sample, b.sample) if is_recognisable else 1.0
    # Newcombe's interval of a difference, from the intervals of the two shares.
    below = float(np.hypot(upper - first.interval[0], second.interval[1] - lower))
    above = float(np.hypot(first.interval[1] - upper, lower - second.interval[0]))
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


def _exact_p(a: CorpusSample, b: CorpusSample) -> float:
    """Return the two-sided mid-p of Fisher's exact test on the units' sides.

    An author who takes a side in both corpora is compared with themself, as in McNemar's test. The
    statistic is the number in favour in the first corpus, which is the sum of those two parts.
    """
    first, second = (
        {unit: side for unit, side in unit_sides(sample).items() if side != "neither"}
        for sample in (a, b)
    )
    changes: Counter[View] = Counter()
    for author in first.keys() & second.keys() if _share_authors(a, b) else ():
        side, other = first.pop(author), second.pop(author)
        changes[side] += side != other
    here, there = SideCounts.count(first.values()), SideCounts.count(second.values())
    in_favour, against = here.in_favour + there.in_favour, here.against + there.against
    dealt = [comb(in_favour, k) * comb(against, here.taken - k) for k in range(here.taken + 1)]
    tossed = [comb(changes.total(), k) for k in range(changes.total() + 1)]
    chances = np.convolve(*([count / sum(ways) for count in ways] for ways in (dealt, tossed)))
    seen = here.in_favour + changes["for"]
    tail = min(chances[:seen].sum(), chances[seen + 1 :].sum()) + chances[seen] / 2
    return min(1.0, 2 * float(tail))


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
    quiet = [label for label, s in standings.items() if not _says_enough(s.passages, s.units)]
    if len(standings) - len(quiet) > 1:
        return "The texts show no significant difference in view."
    who = "The texts" if len(quiet) == len(standings) else f"The texts of {listed(quiet)}"
    return f"{who} say too little on this for views to be compared."
