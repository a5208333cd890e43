"""Tests of a difference between two populations, with replicates and stems weighted equally.

Each adds the variance between replicates to the variance of sampling. A replicate's quirk is taken
to hold on all of a question's stems, so more wordings or responses do not shrink it.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from engine.insights.counts import Sample
from engine.insights.replicates import Prior

Z = float(special.ndtri(0.975))
_PRIOR_WEIGHT = 4  # In degrees of freedom, against the one that a pair of replicates gives.


class Differences(NamedTuple):
    """One entry a term. The interval is for `first - second`."""

    first: np.ndarray
    second: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p: np.ndarray


class Shares(NamedTuple):
    values: np.ndarray  # [replicate, stem, term]
    n: np.ndarray  # [replicate, stem]
    prior: Prior

    @property
    def mean(self) -> np.ndarray:
        return np.asarray(self.values.mean((0, 1)))

    @property
    def stem_sizes(self) -> np.ndarray:
        """The effective number of responses to each stem: [stem, 1]."""
        return np.asarray(len(self.n) / (1 / self.n).mean(0))[:, None]

    def variance(self, at: np.ndarray) -> np.ndarray:
        """Of `mean`, if the true share on each stem were `at` [stem, term]."""
        sampling = (at * (1 - at) / self.stem_sizes).mean(0) / len(at)
        assumed = np.sqrt(self.prior.term(at)).mean(0) ** 2
        return sampling + _between(self.values.mean(1), sampling, assumed)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's, at the number of independent responses that would be as precise."""
        own, size = self.mean, 1 / (1 / self.stem_sizes).mean() * len(self.stem_sizes)
        variance = self.variance(self.values.mean(0))
        size = np.where(variance > 0, own * (1 - own) / np.maximum(variance, 1e-300), size)
        centre = own + Z**2 / (2 * size)
        reach = Z * np.sqrt(own * (1 - own) / size + Z**2 / (4 * size**2))
        return (centre - reach) / (1 + Z**2 / size), (centre + reach) / (1 + Z**2 / size)


def _between(means: np.ndarray, sampling: np.ndarray, assumed: np.ndarray) -> np.ndarray:
    """What replicates add to the variance of their mean. `means` is [replicate, term].

    The assumed variance is raised, never lowered, for a term on which they disagree more.
    """
    count = len(means)
    if count > 1:
        expected = np.maximum(count * sampling + assumed, 1e-300)
        surprise = np.maximum(means.var(0, ddof=1) / expected - 1, 0)
        assumed = assumed * (1 + assumed / expected * surprise / (_PRIOR_WEIGHT + 1))
    return assumed / count


def compare_shares(a: Shares, b: Shares) -> Differences:
    """A score test stratified by stem, and Newcombe's interval."""
    weight = a.stem_sizes / (a.stem_sizes + b.stem_sizes)
    pooled = weight * a.values.mean(0) + (1 - weight) * b.values.mean(0)
    effect = a.mean - b.mean
    error = np.sqrt(np.maximum(a.variance(pooled) + b.variance(pooled), 1e-300))
    (a_low, a_high), (b_low, b_high) = a.interval(), b.interval()
    return Differences(
        a.mean,
        b.mean,
        effect - np.hypot(a.mean - a_low, b_high - b.mean),
        effect + np.hypot(a_high - a.mean, b.mean - b_low),
        2 * special.ndtr(-np.abs(effect) / error),
    )


class _Mean(NamedTuple):
    value: np.ndarray
    variance: np.ndarray
    unsteadiness: float  # Satterthwaite's denominator.


def _mean_sentiment(sample: Sample, prior: Prior) -> _Mean:
    parts = sample.sentiment_variance / sample.n / sample.n.size**2
    sampling = np.array([parts.sum()])
    by_replicate = sample.sentiment.mean(1, keepdims=True)
    variance = sampling + _between(by_replicate, sampling, np.array([prior.sentiment]))
    return _Mean(by_replicate.mean(0), variance, float((parts**2 / (sample.n - 1)).sum()))


def _student(*means: _Mean) -> tuple[np.ndarray, np.ndarray]:
    """The standard error and degrees of freedom of one mean, or of the difference of two."""
    variance = np.maximum(np.sum([mean.variance for mean in means], axis=0), 1e-12)
    unsteadiness = max(sum(mean.unsteadiness for mean in means), 1e-100)
    return np.sqrt(variance), np.clip(variance**2 / unsteadiness, 1, 1e6)


def sentiment_margin(sample: Sample, prior: Prior) -> float:
    error, freedom = _student(_mean_sentiment(sample, prior))
    return float((special.stdtrit(freedom, 0.975) * error)[0])


def compare_sentiment(first: tuple[Sample, Prior], second: tuple[Sample, Prior]) -> Differences:
    """Welch's test stratified by stem."""
    a, b = _mean_sentiment(*first), _mean_sentiment(*second)
    error, freedom = _student(a, b)
    effect, reach = a.value - b.value, special.stdtrit(freedom, 0.975) * error
    p = 2 * special.stdtr(freedom, -np.abs(effect) / error)
    return Differences(a.value, b.value, effect - reach, effect + reach, p)
