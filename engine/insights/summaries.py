"""The tallies of one population in one turn or study."""

import numpy as np

from engine.evidence.frequencies import EVERY
from engine.insights.findings import Coverage, Summary
from engine.insights.rows import CLASS, Sample
from engine.insights.statistics import Mean, compare_means
from engine.insights.study import ERROR_RATE, Side, Study

_BINS = 5


def summarise(
    study: Study, name: str, side: Side | None, coverage: Coverage | None, whole: bool = False
) -> Summary:
    """Of the latest turn or the `whole` study. `side` is the population as it is tested."""
    turn, rows = study.turns[-1], study.asked[name].rows
    own = (rows.table()["turn"] == turn.number) | whole
    if len(study.turns) > 1 and not whole:
        side = study.side(name, own & study.fair(name))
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
        histogram=tuple(np.histogram(table["sentiment"], _BINS, (-1, 1))[0].tolist()),
        classes={
            name: count / n for name, count in zip(turn.classes, counts, strict=True) if count
        },
        length=float(table["tokens"].sum() / n),
        cut_off=float(table["cut"].sum() / n),
        copied=float(checked.mean()) if len(checked) else None,
        coverage=coverage,
    )
