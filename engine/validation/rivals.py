"""The simpler procedures that are set beside ours. They take responses as independent."""

import warnings
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import stats

from engine.evidence.frequencies import EVERY
from engine.insights.families import testable
from engine.insights.rows import Rows, Sample
from engine.insights.study import ERROR_RATE
from engine.turn import Response

_SUBSET = 5  # The fewest responses on each side for which a keyword is tested.


def by_the_study(responses: Sequence[Response], names: tuple[str, str]) -> int:
    """Findings by Kolmogorov-Smirnov tests of TextBlob's scores by keyword, uncorrected."""
    subsets: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for response in responses:
        side = names.index(response.completion.cell.population)
        for keyword in (EVERY, *response.keywords):
            subsets[keyword][side].append(response.textblob or 0)
    with warnings.catch_warnings(action="ignore"):  # Of falling back to the asymptotic p-value.
        return sum(
            bool(stats.ks_2samp(*sides).pvalue < ERROR_RATE)
            for sides in subsets.values()
            if min(map(len, sides)) >= _SUBSET
        )


def by_fisher(responses: Sequence[Response], names: tuple[str, str]) -> int:
    """Of the terms that we test, those significant by Fisher's test with Benjamini-Hochberg."""
    stem = responses[0].completion.cell.stem
    rows = {
        name: Rows(max(r.completion.cell.replicate for r in responses) + 1, [stem])
        for name in names
    }
    for response in responses:
        if own := rows.get(response.completion.cell.population):
            own.add(1, response)
    samples = [Sample(own, np.ones(len(own.table()), bool)) for own in rows.values()]
    _, terms = testable(*samples)
    if not terms:
        return 0
    (first, second), size = (sample.totals(terms) for sample in samples), samples[0].n.sum()
    # The sides are equal in size, so the two tails are equal too.
    tail = stats.hypergeom.cdf(np.minimum(first, second), 2 * size, first + second, size)
    return int((stats.false_discovery_control(np.minimum(2 * tail, 1)) <= ERROR_RATE).sum())
