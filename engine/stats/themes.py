"""Tallies of themes, and tests of who raises them, who likes them, and how that changes.

A share is of respondents, or for long texts of passages. Its error is clustered by author or by
document. docs/discover.md gives the method in full.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import sparse, special

from engine.core.discovery import Count
from engine.core.insight import ERROR_RATE, Insight, Kind, Origin
from engine.core.text import listed
from engine.core.theme_claims import EVERYONE, OTHERS, is_split
from engine.core.views import SideCounts
from engine.stats.compare import Differences
from engine.stats.passages import Ratio, compare_rates, t_test
from engine.stats.views import significant_among

PART = 0.5  # Of the error rate, since a discovery tests statements too.
UNDATED = -1
_CLUSTERS = 509  # With more authors or documents than this, several share a cluster.
_LEAST_CLUSTERS = 5  # On each side of any test.
_LEAST_DIFFERENCE = 0.15  # In the share in favour.
_LEAST_RATIO = 2.0  # Between two shares that raise a theme,
_LEAST_POINTS = 0.05  # unless they are so far apart.
_LEAST_RESPONDENTS = 0.01  # No difference matters that comes to a smaller share of all respondents.
_NAMED = 2  # So many other populations are named, and more are "the others".

# The share that likes a theme, of those who take a side; or the share of all that raises it, that
# praises it, or that complains of it.
Measure = Literal["liking", "theme", "praise", "complaint"]
_CHANGES: dict[Measure, Kind] = {
    "liking": "liking-change",
    "theme": "theme-change",
    "praise": "praise-change",
    "complaint": "complaint-change",
}


@dataclass(frozen=True)
class Coding:
    """These arrays have a row for each passage of all the corpora."""

    population: np.ndarray
    item: np.ndarray  # The number of what a share counts: its respondent, or the passage itself.
    cluster: np.ndarray  # The number of its author or document, the same in every corpus.
    period: np.ndarray  # It is UNDATED where there is no date.
    words: np.ndarray
    raised: np.ndarray  # [passage, theme]
    lean: np.ndarray  # [passage, theme]: the remarks in favour, less those against.

    def only(self, rows: np.ndarray) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})


class Scope(NamedTuple):
    """These populations and periods are taken together. No periods means all time."""

    populations: Sequence[int]
    periods: Sequence[int] = ()


class Test(NamedTuple):
    """A test gives an insight, which may not be significant, on two scopes of one theme."""

    insight: Insight
    theme: int
    scopes: tuple[Scope, Scope]  # In the order of its values.


class _Sums:
    """It holds the sums of a coding by population, period and cluster.

    A respondent counts once in each population and period, on the side that they mostly take.
    """

    def __init__(self, coding: Coding, populations: int, periods: int) -> None:
        cells = coding.population * periods + coding.period
        keys = coding.item.astype(np.int64) * populations * periods + cells
        _, first, items = np.unique(keys, return_index=True, return_inverse=True)
        # Whether nobody is counted twice, in one population and period or in several.
        self.are_independent = len(first) == len(np.unique(coding.cluster))
        by_item = _adder(items, len(first))
        places = cells[first] * _CLUSTERS + coding.cluster[first] % _CLUSTERS
        by_place = _adder(places, populations * periods * _CLUSTERS)

        def summed(values: np.ndarray) -> np.ndarray:
            total = by_place @ values.astype(np.float32)
            return total.reshape(populations, periods, _CLUSTERS, *values.shape[1:])

        lean = by_item @ coding.lean
        self.size, self.words = summed(np.ones(len(first))), summed(by_item @ coding.words)
        self.raised = summed(by_item @ coding.raised > 0)
        self.in_favour, self.against = summed(lean > 0), summed(lean < 0)

    def share(self, theme: int, measure: Measure) -> tuple[np.ndarray, np.ndarray]:
        """Give the numerators and the denominators of a measure."""
        counted = {"theme": self.raised, "complaint": self.against}.get(measure, self.in_favour)
        amounts = counted[..., theme]
        return amounts, amounts + self.against[..., theme] if measure == "liking" else self.size


def _gaps(amounts: np.ndarray, sizes: np.ndarray, is_in: np.ndarray) -> np.ndarray:
    """For each split [split, period], give roughly how far its two parts differ, beyond chance."""
    inside, outside = is_in @ sizes, ~is_in @ sizes
    gaps = np.abs(is_in @ amounts / inside.clip(1) - ~is_in @ amounts / outside.clip(1))
    is_enough = np.minimum(inside, outside) >= _LEAST_CLUSTERS
    return is_enough * gaps * np.sqrt(inside * outside / max(1, sizes.sum()))


def _exact_p(a: Ratio, b: Ratio, times: float) -> float:
    """Give Fisher's exact p, doubled, for shares of which the first should be `times` the second.

    A t-test takes each share's spread from that share, and so is wrong far out in its tails.
    """
    if a.value[0] < b.value[0]:
        a, b, times = b, a, 1 / times
    first, second = round(float(a.size)), round(float(b.size))
    total = round(float(a.value[0] * first + b.value[0] * second))
    usual = total / (times * first + second)
    if max(usual, times * usual) >= 1:
        return 1.0
    odds = times * (1 - usual) / (1 - times * usual)
    counts = np.arange(max(0, total - second), min(first, total) + 1)
    cells = np.array([counts, first - counts, total - counts, second - total + counts])
    chances = special.softmax(counts * np.log(odds) - special.gammaln(cells + 1).sum(0))
    seen = np.floor(a.value[0] * first + 1e-6)  # An adjusted count is rounded towards no finding.
    return min(1.0, 2 * float(chances[counts >= seen].sum()))


def _adder(places: np.ndarray, count: int) -> sparse.csr_array:
    """Give the matrix that adds each row of an array into its place."""
    ones = np.ones(len(places), np.float32)
    return sparse.csr_array((ones, (places, np.arange(len(places)))), (count, len(places)))


def _within(values: np.ndarray, scope: Scope) -> np.ndarray:
    """Add up an array [population, period, cluster] over a scope, for each cluster."""
    chosen = values[np.ix_(scope.populations, scope.periods or [0])]
    return chosen.sum((0, 1), dtype=float)


class ThemeStatistics:
    """It counts and tests the themes of one coding."""

    def __init__(self, coding: Coding, source: Origin, periods: Sequence[str]) -> None:
        self._source, self._names, self._periods = source, list(source.labels), periods
        self.everyone = range(len(self._names))
        timeless = replace(coding, period=np.zeros_like(coding.period))
        self._at_any_time = self._by_period = _Sums(timeless, len(self._names), 1)
        if periods:
            dated = coding.only(coding.period != UNDATED)
            self._by_period = _Sums(dated, len(self._names), len(periods))

    def _sums(self, scope: Scope) -> _Sums:
        return self._by_period if scope.periods else self._at_any_time

    def count(self, theme: int, scope: Scope) -> Count:
        sums = self._sums(scope)
        arrays = (sums.in_favour[..., theme], sums.against[..., theme], sums.raised[..., theme])
        in_favour, against, raised = (round(_within(array, scope).sum()) for array in arrays)
        sides = SideCounts(in_favour, against, raised - in_favour - against)
        return Count(sides, round(_within(sums.size, scope).sum()))

    def by_period(self, theme: int, populations: Sequence[int]) -> tuple[Count, ...]:
        scopes = (Scope(populations, [period]) for period in range(len(self._periods)))
        return tuple(self.count(theme, scope) for scope in scopes)

    def differences(self, theme: int, term: str, measure: Measure) -> Iterator[Test]:
        """Test each population against the others.

        The one that differs most is then set aside, or the rest would all seem to differ from it.
        """
        left, floor = list(self.everyone), 0.0
        while len(left) > 1:
            tests = []
            for one in left[:1] if len(left) == 2 else left:
                scopes = (Scope([one]), Scope([other for other in left if other != one]))
                if not (result := self._compared(theme, measure, scopes)):
                    continue
                if result.first[0] < result.second[0]:
                    scopes, result = scopes[::-1], _reversed(result)
                p = max(floor, float(result.p[0]))
                tests.append((one, self._test(theme, term, measure, scopes, result, p)))
            if not tests:
                return
            one, best = min(tests, key=lambda entry: (entry[1].insight.p, -entry[1].insight.effect))
            if (floor := best.insight.p) > ERROR_RATE:
                yield from (test for _, test in tests)
                return
            yield best
            left.remove(one)

    def changes(self, theme: int, term: str, measure: Measure) -> Iterator[Test]:
        """Test for change in all the populations together, and in each.

        Of every split into before and after, and every period against the rest, only the one that
        differs most is tested. Its p is multiplied by the number of those.
        """
        kind = "view-change" if self._source.subject else _CHANGES[measure]
        every = range(len(self._periods))
        splits: list[Sequence[int]] = [every[at:] for at in every[1:]]
        splits += [[at] for at in every[1:-1]]
        if not splits:
            return
        is_in = np.array([[period in split for period in every] for split in splits])
        totals = [values.sum(2) for values in self._by_period.share(theme, measure)]
        alone = [[one] for one in self.everyone] if len(self.everyone) > 1 else []
        for populations in [self.everyone, *alone]:
            amounts, sizes = (total[list(populations)].sum(0) for total in totals)
            gaps = _gaps(amounts, sizes, is_in)
            when = splits[int(gaps.argmax())]
            otherwise = [period for period in every if period not in when]
            scopes = (Scope(populations, when), Scope(populations, otherwise))
            if result := self._compared(theme, measure, scopes):
                p = min(1.0, float(result.p[0]) * len(splits))
                yield self._test(theme, term, kind, scopes, result, p)

    def _compared(
        self, theme: int, measure: Measure, scopes: tuple[Scope, Scope]
    ) -> Differences | None:
        """Test two scopes, if both have enough to go on. Too small a difference has a p of 1."""
        amounts, sizes = self._sums(scopes[0]).share(theme, measure)
        result = self._tested(amounts, sizes, measure, scopes)
        if result and scopes[0].periods and len(scopes[0].populations) > 1:
            # Hearing more from one population than before is no change in what anyone thinks.
            usual = amounts.sum((1, 2)) / sizes.sum((1, 2)).clip(1)
            excess = usual - amounts.sum() / sizes.sum()
            level = self._tested(amounts - excess[:, None, None] * sizes, sizes, measure, scopes)
            if not level or (level.first - level.second) * (result.first - result.second) <= 0:
                return result._replace(p=np.ones(1))
            return result._replace(p=np.maximum(result.p, level.p))
        return result

    def _tested(
        self, amounts: np.ndarray, sizes: np.ndarray, measure: Measure, scopes: tuple[Scope, Scope]
    ) -> Differences | None:
        a, b = (Ratio.of(_within(amounts, s)[None], _within(sizes, s)) for s in scopes)
        if min(np.count_nonzero(_within(sizes, scope)) for scope in scopes) < _LEAST_CLUSTERS:
            return None
        lower, upper = sorted([float(a.value[0]), float(b.value[0])])
        if measure == "liking":
            share = (a.value * a.size + b.value * b.size) / (a.size + b.size)
            binomial = share * (1 - share) * (1 / a.size + 1 / b.size)
            result = t_test(a, b, ERROR_RATE, paired=True, least_variance=binomial)
            is_large = upper - lower >= _LEAST_DIFFERENCE
            everyone = sum(_within(self._sums(scope).size, scope).sum() for scope in scopes)
            of_all = (upper - lower) * (a.size + b.size) / everyone
        else:
            words = [_within(self._sums(scope).words, scope).sum() for scope in scopes]
            longer = float(words[0] / a.size / (words[1] / b.size))
            is_enough, result = compare_rates(a, b, ERROR_RATE, longer, paired=True)
            if not is_enough[0]:
                return None
            if self._sums(scopes[0]).are_independent and result.p[0] <= ERROR_RATE:
                result = result._replace(
                    p=np.array([max(_exact_p(a, b, 1), _exact_p(a, b, longer))])
                )
            of_all = upper - lower
            is_large = upper >= _LEAST_RATIO * lower or of_all >= _LEAST_POINTS
        if self._source.counted == "respondent" and of_all < _LEAST_RESPONDENTS:
            is_large = False
        return result if is_large else result._replace(p=np.ones(1))

    def _test(
        self,
        theme: int,
        term: str,
        kind: Kind,
        scopes: tuple[Scope, Scope],
        result: Differences,
        p: float,
    ) -> Test:
        when = scopes[0].periods
        labels = dict(map(self._named, scopes if not when else scopes[:1]))
        facts: dict[str, Any] = {}
        if when and when[-1] == len(self._periods) - 1 and len(when) > 1:
            facts["periods"] = (f"from {self._periods[when[0]].partition('–')[0]} on", "before")
        elif when:
            is_last = when[0] == len(self._periods) - 1
            name = self._periods[when[0]]
            facts["periods"] = (f"in {name}", "before" if is_last else "at other times")
        if when and len(scopes[0].populations) == len(self.everyone):
            labels = {EVERYONE: "everyone"}
        insight = Insight(
            source=replace(self._source, labels=labels),
            kind=kind,
            populations=tuple(labels),
            values=(float(result.first[0]), float(result.second[0])),
            interval=(max(-1.0, float(result.low[0])), min(1.0, float(result.high[0]))),
            p=p,
            q=p,
            term=term,
            sides=tuple(self.count(theme, scope).sides for scope in scopes),
            **facts,
        )
        return Test(insight, theme, scopes)

    def _named(self, scope: Scope) -> tuple[str, str]:
        """Give the name and the label by which an insight knows some populations."""
        names = [self._names[at] for at in scope.populations]
        labels = [self._source.labels[name] for name in names]
        if len(names) == 1:
            return names[0], labels[0]
        if len(names) <= _NAMED:
            return OTHERS, listed(labels)
        is_all = len(names) == len(self._names) - 1
        return OTHERS, "the others" if is_all else f"{len(names)} of the others"


def _reversed(result: Differences) -> Differences:
    return result._replace(
        first=result.second, second=result.first, low=-result.high, high=-result.low
    )


def significant(tests: Sequence[Test], withdrawn: int = 0) -> list[Test]:
    """Return those that hold once all are allowed for, with those that say much the same folded.

    So many more were `withdrawn`, and count as tests that found nothing.
    """
    # A test is known again by its place, which rides in a field that these insights do not use.
    numbered = [replace(test.insight, family=at) for at, test in enumerate(tests)]
    groups: dict[object, list[Test]] = defaultdict(list)
    for insight in significant_among(numbered, len(tests) + withdrawn, PART):
        test = tests[insight.family or 0]._replace(insight=replace(insight, family=None))
        groups[_gist(test)].append(test)
    found = []
    for group in groups.values():
        lead = _most_telling(group)
        also = tuple(test.insight for test in group if test is not lead)
        found.append(lead._replace(insight=replace(lead.insight, also=also)))
    return found


def without_repeats(found: Sequence[Test], parts: Sequence[Sequence[int]]) -> list[Test]:
    """Keep a broad theme's finding only if no narrower or surer one says the same of a part."""
    kept, said = [], set[tuple[int, object]]()
    for test in sorted(found, key=lambda test: (len(parts[test.theme]), test.insight.p)):
        if test.insight.source.subject:
            kept.append(test)
        elif said.isdisjoint(says := {(part, _gist(test)[1]) for part in parts[test.theme]}):
            kept.append(test)
            said |= says
    return kept


def _most_telling(group: Sequence[Test]) -> Test:
    """Prefer a finding that has a side, unless praise and complaints have only grown together."""
    if splits := [test for test in group if is_split(test.insight)]:
        return splits[0]  # Nothing says more than that the sides are opposite.
    by_measure = {test.insight.kind.removesuffix("-change"): test for test in reversed(group)}
    if {"praise", "complaint", "theme"} <= by_measure.keys() and "liking" not in by_measure:
        return by_measure["theme"]

    def is_roundabout(test: Test) -> bool:
        """It is plainer to say that a group complains more, than that it praises less."""
        return test.insight.kind != "liking" and test.insight.populations[0] == OTHERS

    return min(group, key=lambda test: (test.insight.kind.startswith("theme"), is_roundabout(test)))


def _gist(test: Test) -> tuple[str | None, object]:
    """A theme has one finding for its change, and one for each population that stands out."""
    insight = test.insight
    if insight.periods:
        return insight.term, "change"
    return insight.term, frozenset(insight.populations) - {OTHERS}
