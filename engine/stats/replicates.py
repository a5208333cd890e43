"""How much two models of one population disagree, beyond the noise of sampling them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from engine.core.card import Calibration
from engine.core.turn import DEFAULT, FIRST, Column
from engine.corpus.index import EVERY
from engine.measures.sentiment import VALUE_OF, measure_of
from engine.stats.rows import CLASS, Sample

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


class _Gaps(NamedTuple):
    """One entry for each word on each stem."""

    share: np.ndarray
    observed: np.ndarray  # The variance of its share between replicates.
    sampling: np.ndarray  # What sampling alone would give.
    slope: np.ndarray  # What a unit of variance in log-odds adds.

    def by_band(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(np.digitize(self.share, _EDGES), values, len(_MIDDLES))

    def variances(self) -> np.ndarray:
        """The method-of-moments estimate for each band, in log-odds."""
        excess = self.by_band(self.observed - self.sampling)
        return np.maximum(excess, 0) / np.maximum(self.by_band(self.slope), _TINY)


def _gaps(sample: Sample) -> _Gaps:
    shares = sample.shares([key for key in sample.common(2) if not key.startswith(CLASS)])
    total = sample.n.sum(0)[:, None]
    pooled = (shares * sample.n[..., None]).sum(0) / total
    spread = pooled * (1 - pooled)
    sampling = spread * (1 / sample.n).mean(0)[:, None] * total / (total - 1)
    # Disagreement shows in pairs of mentions, so a lone mention tells nothing.
    slope = spread**2 * (1 - 1 / np.maximum(np.rint(pooled * total), 1))
    seen = slope > 0
    return _Gaps(pooled[seen], shares.var(0, ddof=1)[seen], sampling[seen], slope[seen])


def _sentiment_excess(sample: Sample, keys: list[str]) -> float:
    n, mean, variance = sample.scores(keys)
    seen = n.min(0) >= _MIN_MENTIONS
    sampling = (variance / np.maximum(n, 1)).mean(0)
    excess, weights = (mean.var(0, ddof=1) - sampling)[seen], n.min(0)[seen]
    return round(max(0.0, float(excess @ weights / max(weights.sum(), 1))), 6)


def estimate(samples: Mapping[str, Sample]) -> Calibration:
    """The variance between replicates on one stem, pooled over the stems asked.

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


class Prior:
    """The variance of one replicate around its population, as a test should assume it."""

    def __init__(self, column: Column, scorer: str, sample: Sample | None = None) -> None:
        self._shares, self._terms = np.array(_MIDDLES), _UNCALIBRATED_TERMS
        self.sentiment = self.term_sentiment = _UNCALIBRATED_SENTIMENT
        if not column.tuned:  # The base is one fixed model, not a draw from a corpus.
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
            scale = max(1.0, float(sample.table["sentiment"].var()) / _USUAL_SPREAD)
            self.sentiment *= scale
            self.term_sentiment *= scale
        if sample and len(sample.n) > 1:
            raised = self._raised(_gaps(sample))
            rise = float((raised / self._terms).mean())
            self.sentiment, self.term_sentiment = rise * self.sentiment, rise * self.term_sentiment
            self._terms = raised

    def term(self, share: np.ndarray) -> np.ndarray:
        """The variance of a share, for terms of about this share."""
        at = np.log(np.maximum(share, 1e-9))
        return np.interp(at, np.log(self._shares), self._terms) * (share * (1 - share)) ** 2

    def _raised(self, gaps: _Gaps) -> np.ndarray:
        """This turn's own estimate, in each band where it is clearly above the card's.

        A low temperature, a small top-p or an unfamiliar topic all make replicates disagree more.
        """
        measured = gaps.variances()
        bands = np.digitize(gaps.share, _EDGES)
        expected = gaps.sampling + self._terms[bands] * gaps.slope
        error = np.sqrt(gaps.by_band(2 * expected**2)) / np.maximum(gaps.by_band(gaps.slope), _TINY)
        return np.where(measured > self._terms + 2 * error, measured, self._terms)
