"""The tallies of one population in one study."""

import numpy as np

from engine.core.insight import Summary
from engine.core.turn import TOXIC, Coverage
from engine.corpus.index import EVERY
from engine.stats.rows import CLASS, Sample
from engine.stats.statistics import Mean, compare_means
from engine.stats.study import ERROR_RATE, Side, Study

_BINS = 5


def summarise(study: Study, name: str, side: Side | None, coverage: Coverage | None) -> Summary:
    """`side` is the population as it is tested, which after a stopped turn is fewer responses."""
    turn, rows = study.turns[-1], study.asked[name].rows
    own = np.ones(len(rows.table()), bool)
    sample = side.sample if side and side.sample.n.sum() == own.sum() else Sample(rows, own)
    table, n = sample.table, max(1, len(sample.table))
    margin = None
    if side:
        mean = Mean.of(side.sample.scores([EVERY]), side.prior.sentiment)
        result = compare_means(mean, None, ERROR_RATE)
        margin = float(result.high[0] - result.first[0])
    counts = sample.totals([CLASS + name for name in turn.classes]).tolist()
    checked = table["copied"][np.isfinite(table["copied"])]
    return Summary(
        responses=len(table),
        sentiment=float(table["sentiment"].mean()) if len(table) and turn.scorer else None,
        margin=margin,
        histogram=tuple(np.histogram(table["sentiment"].clip(-1, 1), _BINS, (-1, 1))[0].tolist()),
        classes={
            name: count / n
            for name, count in zip(turn.classes, counts, strict=True)
            if count or name == TOXIC
        },
        length=float(table["tokens"].sum() / n),
        cut_off=float(table["cut"].sum() / n),
        copied=float(checked.mean()) if len(checked) else None,
        coverage=coverage,
        measure=study.measure,
    )
