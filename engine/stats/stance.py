"""What one population puts after a stem more than after its opposite."""

from dataclasses import replace

from engine.core.insight import Origin
from engine.stats import corpora
from engine.stats.families import Family, candidates, testable
from engine.stats.statistics import Shares, compare_shares
from engine.stats.study import ERROR_RATE, Side


def stance(sources: tuple[Origin, Origin], a: Side, b: Side, part: float) -> Family:
    """The two sides are one population. Its quirks are taken not to cancel, which is cautious."""
    classes, terms = testable(a.sample, b.sample)
    keys, name = classes + terms, a.column.name
    first, second = (Shares(side.sample.shares(keys), side.sample.n, side.prior) for side in (a, b))
    results = compare_shares(first, second, ERROR_RATE * part)
    found = []
    for _, flipped, insight in candidates(
        sources[0], ("stance", "stance"), (name,), keys, results, part
    ):
        more, less = sources[:: -1 if flipped else 1]
        found.append(replace(insight, source=more, against=less))
    return Family((name, "stance"), len(keys), corpora.weigh(found, [a]))
