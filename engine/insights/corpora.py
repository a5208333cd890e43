"""Whether the corpora's own sentences bear an insight out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from engine.evidence.frequencies import EVERY
from engine.insights.findings import SHARE_KINDS, Evidence, Insight, Verdict
from engine.insights.study import ERROR_RATE, Side

_MIN_SENTENCES = 5  # For a mean sentiment, or between two corpora for a rate.
_PER = 1_000


class _Ratio(NamedTuple):
    """One entry a term: Σ amounts / Σ sizes, with its variance clustered by document."""

    value: np.ndarray
    variance: np.ndarray
    size: np.ndarray
    clusters: np.ndarray


def _ratio(amounts: np.ndarray, sizes: np.ndarray) -> _Ratio:
    size, clusters = sizes.sum(-1), (sizes > 0).sum(-1)
    value = amounts.sum(1) / np.maximum(size, 1)
    # Each residual is scaled for its cluster's own pull on the mean (Bell and McCaffrey's CR2).
    pull = sizes / np.maximum(size, 1)[..., None]
    squares = (amounts - value[:, None] * sizes) ** 2 / np.maximum(1 - pull, 1e-9)
    # A few large clusters tell less than as many equal ones.
    effective = np.minimum(clusters, 1 / np.maximum((pull**2).sum(-1), 1e-9))
    return _Ratio(value, squares.sum(1) / np.maximum(size, 1) ** 2, size, effective)


def terms_of(insight: Insight) -> list[str]:
    """What to look for in a corpus: the term, a class's members, or failing those the topic."""
    if insight.term is not None:
        return insight.source.members.get(insight.term, []) if insight.is_class else [insight.term]
    coverage = insight.source.coverage
    known = [coverage[name] for name in insight.populations if name in coverage]
    return [min(known, key=lambda found: (found.sentences, found.word)).word if known else EVERY]


def weigh(insights: Sequence[Insight], sides: Sequence[Side]) -> None:
    """Give each its evidence. They are all of shares, or all of sentiment."""
    tuned = [side for side in sides if side.column.tuned]
    corpora = {side.column.name: side.corpus for side in tuned if side.corpus}
    if not insights or not tuned:
        return
    if len(corpora) < len(tuned):
        for insight in insights:
            insight.evidence = Evidence("unavailable")
        return
    groups = [terms_of(insight) for insight in insights]
    topics = [
        (terms[0] or None) if insight.term is None else None
        for insight, terms in zip(insights, groups, strict=True)
    ]
    of_rates = len(tuned) == 1 or insights[0].kind in SHARE_KINDS
    ratios = {}
    for name, corpus in corpora.items():
        found = corpus.of(groups)
        parts = (found.sentences, corpus.sizes) if of_rates else (found.sentiment, found.scored)
        ratios[name] = _ratio(*parts)
    values = {
        name: (ratio.value * (_PER if of_rates else 1)).tolist() for name, ratio in ratios.items()
    }
    if len(tuned) == 1:
        for at, insight in enumerate(insights):
            if groups[at] != [EVERY]:
                own = tuple(values[n][at] if n in values else None for n in insight.populations)
                insight.evidence = Evidence("frequency", "rate", own, topics[at])
        return
    enough, differ = _test(*ratios.values(), of_rates=of_rates)
    for at, insight in enumerate(insights):
        upper, lower = (values[name][at] for name in insight.populations)
        verdict: Verdict = "silent" if not differ[at] else "agree" if upper > lower else "disagree"
        shown = (upper, lower) if of_rates or enough[at] else ()
        insight.evidence = Evidence(verdict, "rate" if of_rates else "sentiment", shown, topics[at])


def _test(a: _Ratio, b: _Ratio, *, of_rates: bool) -> tuple[np.ndarray, np.ndarray]:
    """Whether there is enough to test, and whether the two differ significantly."""
    variance = a.variance + b.variance
    if of_rates:
        mentions = a.value * a.size + b.value * b.size
        enough = mentions >= _MIN_SENTENCES
        # A corpus with no mention has no spread to measure, yet its rate is not known exactly.
        variance = np.maximum(variance, mentions / (a.size * b.size))
    else:
        enough = np.minimum(a.size, b.size) >= _MIN_SENTENCES
    freedom = np.minimum(a.clusters, b.clusters) - 1
    t = np.abs(a.value - b.value) / np.sqrt(np.maximum(variance, 1e-300))
    p = 2 * special.stdtr(np.maximum(freedom, 1), -t)
    return enough, enough & (freedom >= 1) & (p <= ERROR_RATE)
