"""The smallest differences that a pair's tests could have found."""

from collections.abc import Sequence

import numpy as np

from engine.corpus.index import EVERY
from engine.stats.pairs import Pair
from engine.stats.statistics import Mean, Shares, compare_means, compare_shares

_COMMON = 0.10  # The share of responses of the term for which the limit is given.
_GRID = np.arange(_COMMON, 1, 0.005)
_ENDLESS = 1e9
_WORTH_IT = 0.6  # More responses help if they could bring a limit under this part of itself.


def explain_silence(pairs: Sequence[Pair]) -> str:
    now, best = (np.array([smallest(pair, times) for pair in pairs]) for times in (1, _ENDLESS))
    best = np.minimum(best, now)
    mood, share = _ranges(now)
    seen = (
        f"The smallest that could have been seen is {mood} in sentiment, or {share} points for a "
        f"term in {_COMMON:.0%} of responses{', by pair' * (len(pairs) > 1)}."
    )
    if not any(side.column.tuned for pair in pairs for side in pair.sides):
        return f"{seen} More responses would help."
    if (best < _WORTH_IT * now).any():
        mood, share = _ranges(best)
        return (
            f"{seen} More responses would help, with a floor of {mood} in sentiment and {share} "
            "points; below that, only a larger corpus would."
        )
    return f"{seen} More responses would hardly help: only a larger corpus would."


def _ranges(limits: np.ndarray) -> list[str]:
    """Over the pairs, of sentiment and of points."""
    return [
        " to ".join(dict.fromkeys(format(end, form) for end in (values.min(), values.max())))
        for values, form in ((limits[:, 0], ".2f"), (100 * limits[:, 1], ".0f"))
    ]


def smallest(pair: Pair, times: float) -> tuple[float, float]:
    """In sentiment and in share, as the one finding of its family, with so many times the data."""
    means, shares = [], []
    for side, values in zip(pair.sides, (_GRID, np.full_like(_GRID, _COMMON)), strict=True):
        scores, n = side.sample.scores([EVERY]), side.sample.n
        means.append(Mean.of(scores._replace(n=scores.n * times), side.prior.sentiment))
        shares.append(
            Shares(np.broadcast_to(values, (*n.shape, len(values))), n * times, side.prior)
        )
    mood = compare_means(means[0], means[1], pair.alpha / (1 + len(pair.classes)))
    found = compare_shares(shares[0], shares[1], pair.alpha).p <= pair.alpha / max(
        1, len(pair.terms)
    )
    return min(2.0, float(mood.high[0] - mood.low[0]) / 2), _GRID[found].min(initial=1) - _COMMON
