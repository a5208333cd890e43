"""Tests of a difference between two populations, with replicates and stems weighted equally.

Each adds the variance between replicates to the variance of sampling. A replicate's quirk is taken
to hold on all of a question's stems, so more wordings or responses do not shrink it.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from engine.stats.replicates import Prior
from engine.stats.rows import Scores

_PRIOR_WEIGHT = 4  # In degrees of freedom, against the one that a pair of replicates gives.
_CALIBRATION_FREEDOM = 10  # One for each stem that calibration asks.


class Differences(NamedTuple):
    """One entry a term. The interval is for `first - second`."""

    first: np.ndarray
    second: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p: np.ndarray
    by_stem: np.ndarray  # [stem, term]: the difference on each, or NaN where it was left out.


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

    def interval(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's, at the number of independent responses that would be as precise."""
        z = special.ndtri(1 - alpha / 2)
        own, size = self.mean, 1 / (1 / self.stem_sizes).mean() * len(self.stem_sizes)
        variance = self.variance(self.values.mean(0))
        size = np.where(variance > 0, own * (1 - own) / np.maximum(variance, 1e-300), size)
        centre = own + z**2 / (2 * size)
        reach = z * np.sqrt(own * (1 - own) / size + z**2 / (4 * size**2))
        return (centre - reach) / (1 + z**2 / size), (centre + reach) / (1 + z**2 / size)


def _between(means: np.ndarray, sampling: np.ndarray, assumed: np.ndarray | float) -> np.ndarray:
    """What replicates add to the variance of their mean. `means` is [replicate, term].

    The assumed variance is raised, never lowered, for a term on which they disagree more.
    """
    count, variance = len(means), assumed + np.zeros_like(sampling)
    if count > 1:
        expected = np.maximum(count * sampling + variance, 1e-300)
        surprise = np.maximum(means.var(0, ddof=1) / expected - 1, 0)
        variance *= 1 + variance / expected * surprise / (_PRIOR_WEIGHT + 1)
    return variance / count


def compare_shares(a: Shares, b: Shares, alpha: float) -> Differences:
    """A score test stratified by stem, and Newcombe's interval."""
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
    """One entry a term."""

    by_stem: np.ndarray
    variance: np.ndarray
    unsteadiness: np.ndarray  # Satterthwaite's denominator.

    @classmethod
    def of(
        cls, scores: Scores, assumed: np.ndarray | float, used: np.ndarray | None = None
    ) -> Self:
        """Over the stems that are `used` [stem, term], with this variance between replicates."""
        used = np.ones(scores.n.shape[1:], bool) if used is None else used
        weights = used / used.sum(0)
        parts = scores.variance / np.maximum(scores.n, 1) * (weights / len(scores.n)) ** 2
        sampling = parts.sum((0, 1))
        between = _between((scores.mean * weights).sum(1), sampling, assumed)
        # The variance between replicates is itself a rough estimate, which widens the tails.
        unsteadiness = (parts**2 / np.maximum(scores.n - 1, 1)).sum((0, 1))
        unsteadiness += between**2 / _CALIBRATION_FREEDOM
        return cls(np.where(used, scores.mean.mean(0), np.nan), sampling + between, unsteadiness)


def compare_means(a: Mean, b: Mean | None, alpha: float) -> Differences:
    """Welch's test stratified by stem. With no second mean, Student's test against zero."""
    b = b or Mean(*(np.zeros_like(part) for part in a))
    variance = np.maximum(a.variance + b.variance, 1e-12)
    freedom = np.clip(variance**2 / np.maximum(a.unsteadiness + b.unsteadiness, 1e-100), 1, 1e6)
    first, second = np.nanmean(a.by_stem, 0), np.nanmean(b.by_stem, 0)
    effect, error = first - second, np.sqrt(variance)
    reach = special.stdtrit(freedom, 1 - alpha / 2) * error
    p = 2 * special.stdtr(freedom, -np.abs(effect) / error)
    return Differences(first, second, effect - reach, effect + reach, p, a.by_stem - b.by_stem)


def kolmogorov_smirnov(first: np.ndarray, second: np.ndarray) -> float:
    """The widest gap between two samples' cumulative distributions."""
    first, second = np.sort(first), np.sort(second)
    both = np.concatenate([first, second])
    below = [sample.searchsorted(both, "right") / len(sample) for sample in (first, second)]
    return float(np.abs(below[0] - below[1]).max())
