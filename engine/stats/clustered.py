"""The test of a difference between two corpora's own sentences, clustered by author or document."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

_MIN_SENTENCES = 5  # For a mean sentiment, or between two corpora for a rate.


class Ratio(NamedTuple):
    """One entry a term: Σ amounts / Σ sizes, with what each cluster adds to its error."""

    value: np.ndarray
    errors: np.ndarray  # [term, cluster]. Their squares add up to the variance.
    size: np.ndarray
    clusters: np.ndarray  # As many equal clusters as would tell as much.

    @classmethod
    def of(cls, amounts: np.ndarray, sizes: np.ndarray) -> Self:
        size, clusters = sizes.sum(-1), (sizes > 0).sum(-1)
        total = np.maximum(size, 1)
        value = amounts.sum(1) / total
        # Each residual is scaled for its cluster's own pull on the mean (Bell and McCaffrey's CR2).
        pull = sizes / total[..., None]
        residuals = (amounts - value[:, None] * sizes) / np.sqrt(np.maximum(1 - pull, 1e-9))
        effective = np.minimum(clusters, 1 / np.maximum((pull**2).sum(-1), 1e-9))
        return cls(value, residuals / total[..., None], size, effective)

    @property
    def variance(self) -> np.ndarray:
        return (self.errors**2).sum(1)

    def margin(self, alpha: float) -> np.ndarray:
        freedom = np.maximum(self.clusters - 1, 1)
        return special.stdtrit(freedom, 1 - alpha / 2) * np.sqrt(self.variance)

    def stretched(self, times: np.ndarray | float, around: float = 0.0) -> Self:
        """The same, so many times as far from `around`."""
        value = around + times * (self.value - around)
        return self._replace(value=value, errors=np.asarray(times)[..., None] * self.errors)


class Tested(NamedTuple):
    """One entry a term."""

    enough: np.ndarray  # Whether there is enough to go on. Where not, p is 1.
    p: np.ndarray
    margin: np.ndarray  # Of the difference's interval.
    sign: np.ndarray  # Of the first less the second.

    def also(self, other: "Tested") -> Self:
        """Ask that a difference hold, with the same sign, in another test too."""
        return self._replace(p=np.where(self.sign == other.sign, np.maximum(self.p, other.p), 1))


def compare_rates(
    a: Ratio, b: Ratio, alpha: float, longer: float, *, paired: bool = False
) -> Tested:
    """Test shares of sentences. Those of `a` are `longer` times as long as those of `b`.

    Long sentences hold more of every term, and wordy ones hold fewer for their length. So a
    difference must hold both by the sentence and by the word. If the corpora have authors in
    common they are `paired`, and a cluster holds the same authors in both.
    """
    mentions = a.value * a.size + b.value * b.size
    enough = mentions >= _MIN_SENTENCES
    # A corpus with no mention has no spread to measure, yet its rate is not known exactly.
    least = mentions / (a.size * b.size)
    by_sentence = _t_test(a, b, alpha, enough, least, paired)
    return by_sentence.also(_t_test(a, b.stretched(longer), alpha, enough, least * longer, paired))


def compare_scores(a: Ratio, b: Ratio, alpha: float, *, paired: bool = False) -> Tested:
    """Test mean scores."""
    return _t_test(a, b, alpha, np.minimum(a.size, b.size) >= _MIN_SENTENCES, 0.0, paired)


def _t_test(
    a: Ratio, b: Ratio, alpha: float, enough: np.ndarray, least: np.ndarray | float, paired: bool
) -> Tested:
    variance = ((a.errors - b.errors) ** 2).sum(1) if paired else a.variance + b.variance
    error = np.sqrt(np.maximum(np.maximum(variance, least), 1e-12))
    freedom, effect = np.minimum(a.clusters, b.clusters) - 1, a.value - b.value
    p = 2 * special.stdtr(np.maximum(freedom, 1), -np.abs(effect) / error)
    margin = special.stdtrit(np.maximum(freedom, 1), 1 - alpha / 2) * error
    return Tested(enough, np.where(enough & (freedom >= 1), p, 1), margin, np.sign(effect))
