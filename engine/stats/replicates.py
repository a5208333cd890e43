"""How much a population's replicates disagree, and tests of responses that allow for it.

Each test adds the variance between replicates to the variance of sampling, and weights replicates
and stems equally. A replicate's quirk is taken to hold on all of a question's stems, so more
wordings or responses do not shrink it.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from engine.core.card import Calibration
from engine.core.turn import DEFAULT, FIRST, Column
from engine.corpus.index import EVERY
from engine.measures.sentiment import VALUE_OF, measure_of
from engine.stats.compare import CLASS, Differences
from engine.stats.counts import ResponseCounts, Scores, Sharing

# Bands of a term's share of responses, and the least variance (in log-odds) assumed in each.
_EDGES = (0.03, 0.10)
_MIDDLES = (0.015, 0.055, 0.20)
_TERM_FLOOR = np.square([0.14, 0.20, 0.32])
_TINY = 1e-12
_SENTIMENT_FLOOR = 0.02**2
_TERM_SENTIMENT_FLOOR = 0.04**2
_UNCALIBRATED_TERMS = np.square([0.50, 0.50, 0.64])  # Above any built-in's, the Gita's included.
_UNCALIBRATED_SENTIMENT = 0.10**2
_USUAL_SPREAD = 0.35**2  # The variance among responses of a score that runs from -1 to 1.
# A calibration under one of the two fitted scorers serves for the other, times this margin.
_STAND_INS, _STAND_IN_MARGIN = {DEFAULT: FIRST, FIRST: DEFAULT}, 1.5
_MIN_MENTIONS = 5  # By each replicate, for a term's sentiment to tell of their disagreement.
_PRIOR_WEIGHT = 4  # In degrees of freedom, against the one that a pair of replicates gives.
_CALIBRATION_FREEDOM = 10  # One for each stem that calibration asks.


class _Gaps(NamedTuple):
    """These arrays give how far the replicates are apart, for each word on each stem."""

    share: np.ndarray
    observed: np.ndarray  # The variance of its share between replicates.
    sampling: np.ndarray  # What sampling alone would give.
    slope: np.ndarray  # What a unit of variance in log-odds adds.

    def by_band(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(np.digitize(self.share, _EDGES), values, len(_MIDDLES))

    def variances(self) -> np.ndarray:
        """Estimate the variance in each band, in log-odds, by the method of moments."""
        excess = self.by_band(self.observed - self.sampling)
        return np.maximum(excess, 0) / np.maximum(self.by_band(self.slope), _TINY)


def _gaps(sample: ResponseCounts) -> _Gaps:
    shares = sample.shares([key for key in sample.common(2) if not key.startswith(CLASS)])
    total = sample.n.sum(0)[:, None]
    pooled = (shares * sample.n[..., None]).sum(0) / total
    spread = pooled * (1 - pooled)
    sampling = spread * (1 / sample.independent).mean(0)[:, None] * total / (total - 1)
    # Disagreement shows in pairs of mentions, so a lone mention tells nothing.
    slope = spread**2 * (1 - 1 / np.maximum(np.rint(pooled * total), 1))
    seen = slope > 0
    return _Gaps(pooled[seen], shares.var(0, ddof=1)[seen], sampling[seen], slope[seen])


def _sentiment_excess(sample: ResponseCounts, keys: list[str]) -> float:
    n, mean, variance = sample.scores(keys)
    seen = n.min(0) >= _MIN_MENTIONS
    sampling = (variance / np.maximum(n, 1)).mean(0)
    excess, weights = (mean.var(0, ddof=1) - sampling)[seen], n.min(0)[seen]
    return round(max(0.0, float(excess @ weights / max(weights.sum(), 1))), 6)


def estimate(samples: Mapping[str, ResponseCounts]) -> Calibration:
    """Estimate the variance between replicates on one stem, pooled over the stems asked.

    The samples are the same responses, under each scorer.
    """
    sample = next(iter(samples.values()))
    keys = sample.common(_MIN_MENTIONS * len(sample.n))
    return Calibration(
        responses=int(sample.n[0].sum()),
        term_variance=[
            (share, round(float(variance), 4))
            for share, variance in zip(_MIDDLES, _gaps(sample).variances(), strict=True)
        ],
        sentiment_variance={name: _sentiment_excess(s, [EVERY]) for name, s in samples.items()},
        term_sentiment_variance={name: _sentiment_excess(s, keys) for name, s in samples.items()},
    )


def _calibrated(variances: Mapping[str, float], scorer: str) -> float:
    if scorer in variances:
        return variances[scorer]
    if (stand_in := _STAND_INS.get(scorer, scorer)) in variances:
        return _STAND_IN_MARGIN * variances[stand_in]
    return _UNCALIBRATED_SENTIMENT


class ReplicateVariance:
    """This is the variance of one replicate around its population, as a test should assume it."""

    def __init__(self, column: Column, scorer: str, sample: ResponseCounts | None = None) -> None:
        self._shares, self._terms = np.array(_MIDDLES), _UNCALIBRATED_TERMS
        self.sentiment = self.term_sentiment = _UNCALIBRATED_SENTIMENT
        # The base is one fixed model, not a draw from a corpus, whatever it is given to read.
        if not column.tuned or column.speaks_untuned:
            self._terms, self.sentiment, self.term_sentiment = np.zeros(len(_MIDDLES)), 0.0, 0.0
            return
        if calibration := column.calibration:
            self._shares, measured = np.array(calibration.term_variance).T
            self._terms = np.maximum(measured, _TERM_FLOOR)
            measured = _calibrated(calibration.sentiment_variance, scorer)
            self.sentiment = max(measured, _SENTIMENT_FLOOR)
            measured = _calibrated(calibration.term_sentiment_variance, scorer)
            self.term_sentiment = max(measured, self.sentiment, _TERM_SENTIMENT_FLOOR)
        if sample and measure_of(scorer).startswith(VALUE_OF):
            # A regression head may have any scale, and replicates differ in proportion to it.
            scale = max(1.0, float(sample.rows["sentiment"].var()) / _USUAL_SPREAD)
            self.sentiment *= scale
            self.term_sentiment *= scale
        if sample and len(sample.n) > 1:
            raised = self._raised(_gaps(sample))
            rise = float((raised / self._terms).mean())
            self.sentiment, self.term_sentiment = rise * self.sentiment, rise * self.term_sentiment
            self._terms = raised

    def term(self, share: np.ndarray) -> np.ndarray:
        """Return the variance of a share, for terms of about this share."""
        at = np.log(np.maximum(share, 1e-9))
        return np.interp(at, np.log(self._shares), self._terms) * (share * (1 - share)) ** 2

    def _raised(self, gaps: _Gaps) -> np.ndarray:
        """Take this question's own estimate in each band where it is clearly above the card's.

        A low temperature, a small top-p or an unfamiliar topic all make replicates disagree more.
        """
        measured = gaps.variances()
        bands = np.digitize(gaps.share, _EDGES)
        expected = gaps.sampling + self._terms[bands] * gaps.slope
        error = np.sqrt(gaps.by_band(2 * expected**2)) / np.maximum(gaps.by_band(gaps.slope), _TINY)
        return np.where(measured > self._terms + 2 * error, measured, self._terms)


class Shares(NamedTuple):
    """These are the shares of one population's responses that hold each of some terms."""

    values: np.ndarray  # [replicate, stem, term]
    n: np.ndarray  # [replicate, stem]
    between: ReplicateVariance

    @property
    def mean(self) -> np.ndarray:
        return np.asarray(self.values.mean((0, 1)))

    @property
    def stem_sizes(self) -> np.ndarray:
        """This is the effective number of responses to each stem: [stem, 1]."""
        return np.asarray(len(self.n) / (1 / self.n).mean(0))[:, None]

    def variance(self, at: np.ndarray) -> np.ndarray:
        """Return the variance of `mean`, if the true shares were `at` [stem, term]."""
        sampling = (at * (1 - at) / self.stem_sizes).mean(0) / len(at)
        assumed = np.sqrt(self.between.term(at)).mean(0) ** 2
        return sampling + _between(self.values.mean(1), sampling, assumed)

    def interval(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Return Wilson's interval, for as many independent responses as would be as precise."""
        z = special.ndtri(1 - alpha / 2)
        share, size = self.mean, 1 / (1 / self.stem_sizes).mean() * len(self.stem_sizes)
        variance = self.variance(self.values.mean(0))
        size = np.where(variance > 0, share * (1 - share) / np.maximum(variance, 1e-300), size)
        centre = share + z**2 / (2 * size)
        reach = z * np.sqrt(share * (1 - share) / size + z**2 / (4 * size**2))
        return (centre - reach) / (1 + z**2 / size), (centre + reach) / (1 + z**2 / size)


def _between(means: np.ndarray, sampling: np.ndarray, assumed: np.ndarray | float) -> np.ndarray:
    """Return what replicates add to the variance of their mean. `means` is [replicate, term].

    The assumed variance is raised, never lowered, for a term on which they disagree more.
    """
    count, variance = len(means), assumed + np.zeros_like(sampling)
    if count > 1:
        expected = np.maximum(count * sampling + variance, 1e-300)
        surprise = np.maximum(means.var(0, ddof=1) / expected - 1, 0)
        variance *= 1 + variance / expected * surprise / (_PRIOR_WEIGHT + 1)
    return variance / count


def compare_shares(a: Shares, b: Shares, alpha: float) -> Differences:
    """Make a score test, stratified by stem, with Newcombe's interval."""
    weight = a.stem_sizes / (a.stem_sizes + b.stem_sizes)
    pooled = weight * a.values.mean(0) + (1 - weight) * b.values.mean(0)
    first, second = a.mean, b.mean
    effect = first - second
    error = np.sqrt(np.maximum(a.variance(pooled) + b.variance(pooled), 1e-300))
    (a_low, a_high), (b_low, b_high) = a.interval(alpha), b.interval(alpha)
    return Differences(
        first,
        second,
        effect - np.hypot(first - a_low, b_high - second),
        effect + np.hypot(a_high - first, second - b_low),
        2 * special.ndtr(-np.abs(effect) / error),
        a.values.mean(0) - b.values.mean(0),
    )


class Mean(NamedTuple):
    """These are one population's mean scores with their variances, with one entry a term."""

    by_stem: np.ndarray
    variance: np.ndarray
    unsteadiness: np.ndarray  # Satterthwaite's denominator.

    @classmethod
    def of(
        cls,
        scores: Scores,
        assumed: np.ndarray | float,
        used: np.ndarray | None = None,
        sharing: Sharing | None = None,
    ) -> Self:
        """Average the stems that are `used` [stem, term], given the variance between replicates."""
        used = np.ones(scores.n.shape[1:], bool) if used is None else used
        weights = used / used.sum(0)
        parts = scores.variance / np.maximum(scores.n, 1) * (weights / len(scores.n)) ** 2
        sampling = parts.sum((0, 1))
        unsteadiness = (parts**2 / np.maximum(scores.n - 1, 1)).sum((0, 1))
        if sharing:
            sampling = sampling * sharing.factor
            unsteadiness = sampling**2 / np.maximum(sharing.packets - 1, _TINY)
        between = _between((scores.mean * weights).sum(1), sampling, assumed)
        # The variance between replicates is itself a rough estimate, which widens the tails.
        unsteadiness += between**2 / _CALIBRATION_FREEDOM
        return cls(np.where(used, scores.mean.mean(0), np.nan), sampling + between, unsteadiness)


def compare_means(a: Mean, b: Mean | None, alpha: float) -> Differences:
    """Make Welch's test, stratified by stem. With no second mean, test against zero."""
    b = b or Mean(*(np.zeros_like(part) for part in a))
    variance = np.maximum(a.variance + b.variance, 1e-12)
    freedom = np.clip(variance**2 / np.maximum(a.unsteadiness + b.unsteadiness, 1e-100), 1, 1e6)
    first, second = np.nanmean(a.by_stem, 0), np.nanmean(b.by_stem, 0)
    effect, error = first - second, np.sqrt(variance)
    reach = special.stdtrit(freedom, 1 - alpha / 2) * error
    p = 2 * special.stdtr(freedom, -np.abs(effect) / error)
    return Differences(first, second, effect - reach, effect + reach, p, a.by_stem - b.by_stem)
