"""The test of a difference between two corpora's own sentences, clustered by document."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

_MIN_SENTENCES = 5  # For a mean sentiment, or between two corpora for a rate.


class Ratio(NamedTuple):
    """One entry a term: Σ amounts / Σ sizes, with its variance clustered by document."""

    value: np.ndarray
    variance: np.ndarray
    size: np.ndarray
    clusters: np.ndarray

    @classmethod
    def of(cls, amounts: np.ndarray, sizes: np.ndarray) -> Self:
        size, clusters = sizes.sum(-1), (sizes > 0).sum(-1)
        value = amounts.sum(1) / np.maximum(size, 1)
        # Each residual is scaled for its cluster's own pull on the mean (Bell and McCaffrey's CR2).
        pull = sizes / np.maximum(size, 1)[..., None]
        squares = (amounts - value[:, None] * sizes) ** 2 / np.maximum(1 - pull, 1e-9)
        # A few large clusters tell less than as many equal ones.
        effective = np.minimum(clusters, 1 / np.maximum((pull**2).sum(-1), 1e-9))
        return cls(value, squares.sum(1) / np.maximum(size, 1) ** 2, size, effective)

    def margin(self, alpha: float) -> np.ndarray:
        freedom = np.maximum(self.clusters - 1, 1)
        return special.stdtrit(freedom, 1 - alpha / 2) * np.sqrt(self.variance)


class Tested(NamedTuple):
    enough: np.ndarray  # Whether there is enough to go on. Where not, p is 1.
    p: np.ndarray
    margin: np.ndarray  # Of the difference's interval.


def compare(a: Ratio, b: Ratio, alpha: float, *, of_rates: bool) -> Tested:
    variance = a.variance + b.variance
    if of_rates:
        mentions = a.value * a.size + b.value * b.size
        enough = mentions >= _MIN_SENTENCES
        # A corpus with no mention has no spread to measure, yet its rate is not known exactly.
        variance = np.maximum(variance, mentions / (a.size * b.size))
    else:
        enough = np.minimum(a.size, b.size) >= _MIN_SENTENCES
    freedom, error = np.minimum(a.clusters, b.clusters) - 1, np.sqrt(np.maximum(variance, 1e-12))
    p = 2 * special.stdtr(np.maximum(freedom, 1), -np.abs(a.value - b.value) / error)
    margin = special.stdtrit(np.maximum(freedom, 1), 1 - alpha / 2) * error
    return Tested(enough, np.where(enough & (freedom >= 1), p, 1), margin)
