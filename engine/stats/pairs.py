"""The insights about one pair of populations. No other population has any say in them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.core.insight import Insight, Kind, Origin
from engine.core.turn import TOXIC
from engine.corpus.index import EVERY
from engine.stats import corpora
from engine.stats.families import Family, candidates, testable
from engine.stats.rows import CLASS, Scores
from engine.stats.statistics import Mean, Shares, compare_means, compare_shares, kolmogorov_smirnov
from engine.stats.study import ERROR_RATE, Side

_OVERALL: tuple[Kind, Kind] = ("sentiment", "sentiment")
_BY_TERM: tuple[Kind, Kind] = ("class-sentiment", "keyword-sentiment")
_MIN_MENTIONS = 6  # By a population on one stem, for the sentiment of a term there.
_BY_LENGTH = 0.5  # The part of a difference that length must account for, to be marked.


class Pair:
    def __init__(self, source: Origin, measure: str, a: Side, b: Side, part: float) -> None:
        self.sides, self.alpha = (a, b), ERROR_RATE * part
        self._source, self._measure, self._part = source, measure, part
        self._names = (a.column.name, b.column.name)
        self.classes, self.terms = testable(a.sample, b.sample)

    def families(self) -> list[Family]:
        """Sentiment and classes; keywords and phrases; and sentiment where those are mentioned."""
        pair = frozenset(self._names)
        keys = self.classes + self.terms
        return [
            Family((pair, "classes"), *self._sentiments([EVERY])),
            Family((pair, "classes"), *self._mentions(self.classes)),
            Family((pair, "terms"), *self._mentions(self.terms)),
            Family((pair, "tones"), *self._sentiments(keys)),
        ]

    def _mentions(self, keys: Sequence[str]) -> tuple[int, list[Insight]]:
        a, b = (Shares(side.sample.shares(keys), side.sample.n, side.prior) for side in self.sides)
        results = compare_shares(a, b, self.alpha)
        found = list(
            candidates(self._source, ("class", "keyword"), self._names, keys, results, self._part)
        )
        insights = []
        for _, flipped, insight in found:
            above, below = self.sides[:: -1 if flipped else 1]
            lower = insight.values[1]
            # What the lower side would reach at its own rate a token, if it spoke as long.
            stretched = 1 - (1 - lower) ** (above.sample.length / max(below.sample.length, 1e-9))
            by_length = stretched - lower >= _BY_LENGTH * insight.effect
            count = None
            if above.column.base == below.column.base and not below.column.tuned:
                count = round(insight.effect * above.sample.n.sum())
            insights.append(
                replace(insight, ks=insight.effect, by_length=by_length, count_difference=count)
            )
        return len(keys), self._finished(insights)

    def _sentiments(self, keys: Sequence[str]) -> tuple[int, list[Insight]]:
        overall = list(keys) == [EVERY]
        keys, scores, used = with_enough_mentions(self.sides, keys)
        a, b = (
            Mean.of(own, side.prior.sentiment if overall else side.prior.term_sentiment, used)
            for side, own in zip(self.sides, scores, strict=True)
        )
        kinds = _OVERALL if overall else _BY_TERM
        results = compare_means(a, b, self.alpha)
        found = list(candidates(self._source, kinds, self._names, keys, results, self._part))
        covariance, variance = np.sum([s.sample.length_moments for s in self.sides], axis=0)
        insights = []
        for at, flipped, insight in found:
            above, below = self.sides[:: -1 if flipped else 1]
            rows = [side.sample.table[side.sample.holding(keys[at])] for side in (above, below)]
            ks = kolmogorov_smirnov(*(own["sentiment"] for own in rows))
            longer = rows[0]["tokens"].mean() - rows[1]["tokens"].mean()
            explained = covariance / max(variance, 1e-9) * longer
            by_length = bool(explained >= _BY_LENGTH * insight.effect)
            family = None if overall else 6 if above.column.tuned and below.column.tuned else 5
            insights.append(replace(insight, ks=ks, by_length=by_length, family=family))
        return len(keys), self._finished(insights)

    def _finished(self, insights: list[Insight]) -> list[Insight]:
        a, b = (side.column for side in self.sides)
        if a.base != b.base:
            insights = [replace(insight, family=3) for insight in insights]
            if a.tuned or b.tuned:
                bases = {column.name: column.base.short_name for column in (a, b)}
                insights = [
                    replace(i, bases=tuple(bases[name] for name in i.populations)) for i in insights
                ]
        return corpora.weigh(insights, self.sides)


def with_enough_mentions(
    sides: Sequence[Side], keys: Sequence[str]
) -> tuple[list[str], list[Scores], np.ndarray]:
    """The keys whose sentiment can be compared, their scores, and on which stems [stem, key]."""
    keys = [key for key in keys if key != CLASS + TOXIC]
    scores = [side.sample.scores(keys) for side in sides]
    used = np.all([(own.n * len(own.n) >= _MIN_MENTIONS).all(0) for own in scores], axis=0)
    kept = np.flatnonzero(used.any(0)).tolist()
    scores = [Scores(*(part[..., kept] for part in own)) for own in scores]
    return [keys[at] for at in kept], scores, used[:, kept]
