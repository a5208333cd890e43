"""Samples of generated responses, and the insights that their tests give.

Two populations are compared on a question, or one on two opposite questions, or one is described.
No other population has any say in those tests.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from engine.core.insight import ERROR_RATE, SHARE_KINDS, Insight, Mentions, Origin
from engine.core.turn import TOXIC, Column
from engine.corpus.index import EVERY
from engine.stats.compare import (
    CLASS,
    RelatedTests,
    Tested,
    candidates,
    compare,
    key_of,
    significant,
)
from engine.stats.counts import ResponseCounts, Scores, testable
from engine.stats.habits import usual_shares
from engine.stats.passages import PassageSample, with_corpus_checks
from engine.stats.ranking import folded
from engine.stats.replicates import Mean, ReplicateVariance, Shares, compare_means, compare_shares

_MIN_MENTIONS = 6  # By a population on one stem, for the sentiment of a term there.
_BY_LENGTH = 0.5  # The part of a difference that length must account for, to be marked.
_LEADING_TERMS = 8  # So many of a population's commonest words are compared with each other.

_COMMON = 0.10  # The smallest visible difference is given for a term in this share of responses.
_HIGHER_SHARES = np.arange(_COMMON, 1, 0.005)
_ENDLESS = 1e9
_WORTH_IT = 0.6  # More responses help if they could bring a limit under this part of itself.


@dataclass(frozen=True)
class ResponseSample:
    """This sample holds one population's responses to a question, by replicate and stem."""

    column: Column
    counts: ResponseCounts
    variance: ReplicateVariance
    corpus: PassageSample | None  # What the population was tuned on, if that is at hand.

    @property
    def name(self) -> str:
        return self.column.name

    def shares(self, keys: Sequence[str]) -> Shares:
        return Shares(self.counts.shares(keys), self.counts.independent, self.variance)

    def mean_score(self) -> Mean:
        scores, sharing = self.counts.scores([EVERY]), self.counts.sharing([EVERY])
        return Mean.of(scores, self.variance.sentiment, sharing=sharing)

    def mentions(self, keys: Sequence[str]) -> dict[str, Mentions]:
        """Return how often each key is mentioned here, and how often its corpus would have it."""
        usual = {}
        if self.corpus:
            usual = dict(
                zip(keys, usual_shares(self.corpus, keys, self.counts.length), strict=True)
            )
        here = zip(keys, self.shares(keys).mean.tolist(), strict=True)
        return {key: Mentions(share, usual.get(key)) for key, share in here}

    def common_keys(self, other: Self) -> list[str]:
        classes, terms = testable(self.counts, other.counts)
        return classes + terms

    def compare_rates(self, other: Self, keys: Sequence[str], alpha: float) -> Tested:
        return keys, compare_shares(self.shares(keys), other.shares(keys), alpha)

    def compare_scores(self, other: Self, keys: Sequence[str], alpha: float) -> Tested:
        keys, (a, b) = _mean_scores([self, other], keys)
        return keys, compare_means(a, b, alpha)


def _mean_scores(
    samples: Sequence[ResponseSample], keys: Sequence[str]
) -> tuple[list[str], list[Mean]]:
    """Return the keys that all the samples mention enough on some stem, and their means there."""
    is_overall = list(keys) == [EVERY]
    keys = [key for key in keys if key != CLASS + TOXIC]
    scores = [sample.counts.scores(keys) for sample in samples]
    used = np.all([(n * len(n) >= _MIN_MENTIONS).all(0) for n, _, _ in scores], axis=0)
    kept = np.flatnonzero(used.any(0)).tolist()
    keys, means = [keys[at] for at in kept], []
    for sample, all_scores in zip(samples, scores, strict=True):
        assumed = sample.variance.sentiment if is_overall else sample.variance.term_sentiment
        kept_scores = Scores(*(part[..., kept] for part in all_scores))
        means.append(Mean.of(kept_scores, assumed, used[:, kept], sample.counts.sharing(keys)))
    return keys, means


def compare_populations(
    source: Origin, a: ResponseSample, b: ResponseSample, part: float
) -> list[RelatedTests]:
    """Compare two populations, and add to each insight what a reader needs to weigh it."""
    samples, tests = {a.name: a, b.name: b}, []
    for related in compare(source, a, b, part):
        keys = [key_of(insight) for insight in related.candidates if insight.term]
        mentions, found = {sample.name: sample.mentions(keys) for sample in (a, b)}, []
        for insight in related.candidates:
            above, below = (samples[name] for name in insight.populations)
            insight = replace(insight, mentions=mentions[above.name].get(key_of(insight)))
            found.append(_with_context(insight, above, below))
        tests.append(related._replace(candidates=_checked(found, a, b)))
    return tests


def _with_context(insight: Insight, above: ResponseSample, below: ResponseSample) -> Insight:
    if insight.kind in SHARE_KINDS:
        insight = _with_context_of_shares(insight, above, below)
    else:
        insight = _with_context_of_scores(insight, above, below)
    if above.column.base == below.column.base:
        return insight
    if above.column.tuned or below.column.tuned:  # An untuned model's label names it already.
        bases = (above.column.base.short_name, below.column.base.short_name)
        return replace(insight, family=3, bases=bases)
    return replace(insight, family=3)


def _with_context_of_shares(
    insight: Insight, above: ResponseSample, below: ResponseSample
) -> Insight:
    lower = insight.values[1]
    # This is what the lower one would reach at its own rate a token, if it spoke as long.
    stretched = 1 - (1 - lower) ** (above.counts.length / max(below.counts.length, 1e-9))
    is_above_its_base = above.column.base == below.column.base and not below.column.tuned
    count_difference = round(insight.effect * above.counts.n.sum())
    return replace(
        insight,
        ks=insight.effect,  # That is all that the statistic is, for a yes or a no.
        by_length=stretched - lower >= _BY_LENGTH * insight.effect,
        count_difference=count_difference if is_above_its_base else None,
    )


def _with_context_of_scores(
    insight: Insight, above: ResponseSample, below: ResponseSample
) -> Insight:
    upper, lower = (s.counts.rows[s.counts.holding(key_of(insight))] for s in (above, below))
    covariance, variance = above.counts.length_moments + below.counts.length_moments
    explained = covariance / max(variance, 1e-9) * (upper["tokens"].mean() - lower["tokens"].mean())
    family = 6 if above.column.tuned and below.column.tuned else 5
    return replace(
        insight,
        ks=_kolmogorov_smirnov(upper["sentiment"], lower["sentiment"]),
        by_length=bool(explained >= _BY_LENGTH * insight.effect),
        family=family if insight.term else None,
    )


def _kolmogorov_smirnov(first: np.ndarray, second: np.ndarray) -> float:
    """Return the widest gap between two samples' cumulative distributions."""
    first, second = np.sort(first), np.sort(second)
    both = np.concatenate([first, second])
    below = [sample.searchsorted(both, "right") / len(sample) for sample in (first, second)]
    return float(np.abs(below[0] - below[1]).max())


def _checked(insights: Sequence[Insight], *samples: ResponseSample) -> list[Insight]:
    return with_corpus_checks(insights, [s.corpus for s in samples if s.column.tuned])


def compare_opposites(
    sources: tuple[Origin, Origin], a: ResponseSample, b: ResponseSample, part: float
) -> RelatedTests:
    """Test one population's stance: what it puts after a stem more than after its opposite.

    Its replicates' quirks are taken not to cancel between the two stems, which is cautious.
    """
    keys, results = a.compare_rates(b, a.common_keys(b), ERROR_RATE * part)
    found = []
    for _, flipped, insight in candidates(sources[0], "stance", (a.name,), keys, results, part):
        more, less = sources[::-1] if flipped else sources
        found.append(replace(insight, source=more, against=less))
    return RelatedTests((a.name, "stance"), len(keys), _checked(found, a))


def describe(source: Origin, sample: ResponseSample, part: float) -> list[Insight]:
    """Give one population's mean score, its score by term, and which terms it uses most."""
    classes, terms = testable(sample.counts)
    tones = folded(significant([_tones(source, sample, classes + terms, part)]))
    nearest: dict[str | None, Insight] = {}
    for insight in significant([_prominence(source, sample, terms, part)]):
        if insight.effect < nearest.setdefault(insight.term, insight).effect:
            nearest[insight.term] = insight
    prominent = sorted(nearest.values(), key=lambda insight: -insight.values[0])
    return [_mood(source, sample, part), *_checked(tones + prominent, sample)]


def _mood(source: Origin, sample: ResponseSample, part: float) -> Insight:
    """The mean score is given whether or not it differs from zero."""
    results = compare_means(sample.mean_score(), None, ERROR_RATE * part)
    always = results._replace(p=np.zeros(1))
    [candidate] = candidates(source, "mood", (sample.name,), [EVERY], always, part)
    p = min(1.0, float(results.p[0]) / part)
    return replace(candidate.insight, p=p, q=p, family=1)


def _tones(source: Origin, sample: ResponseSample, keys: list[str], part: float) -> RelatedTests:
    keys, [mean] = _mean_scores([sample], keys)
    results = compare_means(mean, None, ERROR_RATE * part)
    found = candidates(source, "tone", (sample.name,), keys, results, part)
    return RelatedTests("tones", len(keys), [replace(c.insight, family=2) for c in found])


def _prominence(
    source: Origin, sample: ResponseSample, terms: list[str], part: float
) -> RelatedTests:
    """The tests are paired, since two words are counted in the same responses."""
    counts, words = sample.counts, [term for term in terms if " " not in term]
    commonest = np.argsort(-counts.totals(words), kind="stable")[:_LEADING_TERMS]
    if not (pairs := list(combinations([words[at] for at in commonest], 2))):
        return RelatedTests("prominence", 0, [])
    first, second = (counts.shares(keys) for keys in zip(*pairs, strict=True))
    both = np.stack([counts.together(*pair) for pair in pairs], axis=-1)
    n = np.broadcast_to(counts.n[..., None], both.shape)
    variance = (first + second - 2 * both - (first - second) ** 2) * n / (n - 1)
    assumed = sum(sample.variance.term(shares.mean((0, 1))) for shares in (first, second))
    mean = Mean.of(Scores(n, first - second, variance), assumed, sharing=counts.sharing([EVERY]))
    results = compare_means(mean, None, ERROR_RATE * part)
    results = results._replace(first=first.mean((0, 1)), second=second.mean((0, 1)))
    keys, names, found = [commoner for commoner, _ in pairs], (sample.name,), []
    for at, flipped, insight in candidates(source, "prominence", names, keys, results, part):
        term, rarer = pairs[at][::-1] if flipped else pairs[at]
        found.append(replace(insight, term=term, rarer_term=rarer, family=4))
    # Every word could have come to lead, so all their pairs count as tests.
    return RelatedTests("prominence", len(words) * (len(words) - 1) // 2, found)


def explain_silence(pairs: Sequence[tuple[ResponseSample, ResponseSample, float]]) -> str:
    """Say what could have been seen between pairs that show nothing, and what would help.

    Each pair comes with its part of the error rate.
    """
    now = np.array([_smallest_differences(*pair, times=1) for pair in pairs])
    best = np.minimum(now, [_smallest_differences(*pair, times=_ENDLESS) for pair in pairs])
    mood, share = _ranges(now)
    seen = (
        f"The smallest that could have been seen is {mood} in sentiment, or {share} points for a "
        f"term in {_COMMON:.0%} of responses{', by pair' if len(pairs) > 1 else ''}."
    )
    if not any(a.column.tuned or b.column.tuned for a, b, _ in pairs):
        return f"{seen} More responses would help."
    if (best < _WORTH_IT * now).any():
        mood, share = _ranges(best)
        return (
            f"{seen} More responses would help, with a floor of {mood} in sentiment and {share} "
            "points; below that, only a larger corpus would."
        )
    return f"{seen} More responses would hardly help: only a larger corpus would."


def _ranges(limits: np.ndarray) -> list[str]:
    """Word the range over the pairs, first of sentiment and then of points."""
    return [
        " to ".join(dict.fromkeys(format(end, form) for end in (values.min(), values.max())))
        for values, form in ((limits[:, 0], ".2f"), (100 * limits[:, 1], ".0f"))
    ]


def _smallest_differences(
    a: ResponseSample, b: ResponseSample, part: float, times: float
) -> tuple[float, float]:
    """Find the least difference of scores, and of shares, that would be significant on its own.

    It is reckoned for so many `times` as many responses as there are.
    """
    alpha, (classes, terms) = ERROR_RATE * part, testable(a.counts, b.counts)
    means, shares = [], []
    for sample, values in ((a, _HIGHER_SHARES), (b, np.full_like(_HIGHER_SHARES, _COMMON))):
        scores, n = sample.counts.scores([EVERY]), sample.counts.independent
        if sample.counts.is_grounded:  # More responses would read the same passages again.
            means.append(sample.mean_score())
        else:
            n = n * times
            means.append(Mean.of(scores._replace(n=scores.n * times), sample.variance.sentiment))
        in_every_cell = np.broadcast_to(values, (*n.shape, len(values)))
        shares.append(Shares(in_every_cell, n, sample.variance))
    mood = compare_means(means[0], means[1], alpha / (1 + len(classes)))
    found = compare_shares(shares[0], shares[1], alpha).p <= alpha / max(1, len(terms))
    margin = float(mood.high[0] - mood.low[0]) / 2
    return min(2.0, margin), _HIGHER_SHARES[found].min(initial=1) - _COMMON
