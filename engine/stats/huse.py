"""HUSE (Hashimoto, Zhang and Liang, 2019): how hard generated sentences are to tell from real ones.

A nearest-neighbour classifier guesses which kind each sentence is, from a person's rating of it and
from its probability under the model. HUSE is twice the share of wrong guesses. The ratings catch a
model that writes badly, and the probabilities one that writes well but with too little variety.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

FEWEST = 10  # Of each kind.
_NEIGHBOURS = 16  # As in the paper. A small sample has fewer.
_RESAMPLES, _SEARCHED = 400, 96


class Huse(NamedTuple):
    """Each figure runs from 0, always told apart, to 1, never."""

    value: float
    interval: tuple[float, float]
    quality: float  # From the ratings alone: HUSE-Q.

    @property
    def diversity(self) -> float:
        """HUSE-D, which is low where the probabilities tell what the ratings do not."""
        return min(1.0, 1 + self.value - self.quality)


def huse(is_real: Sequence[bool], ratings: Sequence[float], logprobs: Sequence[float]) -> Huse:
    """Return HUSE with a 95% interval, from resampling. The two kinds must be equally many."""
    kinds, features = np.array(is_real, bool), np.column_stack([ratings, logprobs]).astype(float)
    spreads = features.std(0)
    features /= np.where(spreads > 0, spreads, 1)
    once = np.ones(len(kinds))
    both = _Classifier(features, kinds, _SEARCHED)
    value = both.doubled_error(once)
    generator, resampled = np.random.default_rng(0), []
    for _ in range(_RESAMPLES):
        copies = np.zeros(len(kinds))
        for kind in (kinds, ~kinds):
            copies[kind] = generator.multinomial(kind.sum(), once[kind] / kind.sum())
        resampled.append(both.doubled_error(copies))
    low, high = np.quantile(resampled, [0.025, 0.975])
    # Where no guess is wrong, every resample gives 0. The rule of three bounds the error then.
    high = max(high, value, 2 * 3 / len(kinds))
    quality = _Classifier(features[:, :1], kinds, len(kinds)).doubled_error(once)
    return Huse(value, (float(min(low, value)), float(min(high, 1))), quality)


class _Classifier:
    """It guesses each sentence's kind from its nearest others, and never from itself."""

    def __init__(self, features: np.ndarray, is_real: np.ndarray, searched: int) -> None:
        distances = np.linalg.norm(features[:, None] - features[None], axis=-1)
        np.fill_diagonal(distances, np.inf)
        # Both are [sentence, neighbour], with the nearest first.
        self._others = distances.argsort(1)[:, : min(searched, len(features) - 1)]
        self._distances = np.take_along_axis(distances, self._others, 1)
        self._is_real = is_real
        self._neighbours = min(_NEIGHBOURS, len(features) // 4)

    def doubled_error(self, copies: np.ndarray) -> float:
        """Return twice the share of wrong guesses, where each sentence has so many copies."""
        is_real, near = self._is_real, copies[self._others]
        last = np.minimum((near.cumsum(1) < self._neighbours).sum(1), near.shape[1] - 1)
        reach = np.take_along_axis(self._distances, last[:, None], 1)
        near = near * (self._distances <= reach)  # All that tie with the last have a vote.
        is_alike = is_real[self._others] == is_real[:, None]
        lead = (near * np.where(is_alike, 1, -1)).sum(1)
        errors = np.where(lead == 0, 0.5, lead < 0)
        return min(1.0, 2 * float(np.average(errors, weights=copies)))
