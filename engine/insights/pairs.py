"""The insights about one pair of populations. No other population has any say in them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import false_discovery_control

from engine.insights.counts import Sample
from engine.insights.findings import Insight, Kind, percent
from engine.insights.replicates import Prior
from engine.insights.statistics import Differences, Shares, compare_sentiment, compare_shares
from engine.turn import Column

FALSE_DISCOVERY_RATE = 0.05
_MIN_EXPECTED = 3  # Mentions on the smaller side if the two were alike. Fewer cannot be tested.


class Side(NamedTuple):
    column: Column
    sample: Sample
    prior: Prior


class _Tests(NamedTuple):
    kind: Kind
    terms: Sequence[str | None]
    results: Differences


def compare(a: Side, b: Side) -> list[Insight]:
    """Sentiment and classes are one family of tests, and mined keywords another."""
    sentiment = compare_sentiment((a.sample, a.prior), (b.sample, b.prior))
    families = (
        [_Tests("sentiment", [None], sentiment), _term_tests("class", a, b)],
        [_term_tests("keyword", a, b)],
    )
    return [insight for family in families for insight in _significant(family, a.column, b.column)]


def _term_tests(kind: Kind, a: Side, b: Side) -> _Tests:
    # Terms are picked on the two sides' total, which says nothing of a difference between them.
    totals = a.sample.totals[kind] + b.sample.totals[kind]
    sizes = a.sample.n.sum(), b.sample.n.sum()
    least = _MIN_EXPECTED * sum(sizes) / min(sizes)
    eligible = a.sample.keywords | b.sample.keywords if kind == "keyword" else totals
    terms = sorted(term for term in eligible if totals[term] >= least)
    first, second = (Shares(s.sample.shares(kind, terms), s.sample.n, s.prior) for s in (a, b))
    return _Tests(kind, terms, compare_shares(first, second))


def _significant(family: list[_Tests], a: Column, b: Column) -> Iterator[Insight]:
    labels = [(tests.kind, term) for tests in family for term in tests.terms]
    if not labels:
        return
    table = np.concatenate([np.stack(tests.results, axis=1) for tests in family])
    qs = false_discovery_control(table[:, -1])
    for at in np.flatnonzero(qs <= FALSE_DISCOVERY_RATE):
        kind, term = labels[at]
        upper, lower, low, high, _ = table[at].tolist()
        above, below = a, b
        if upper < lower:
            above, below, upper, lower, low, high = b, a, lower, upper, -high, -low
        claim = _claim(kind, term, above.label, upper, below.label, lower)
        pair = (above.name, below.name)
        yield Insight(claim, kind, pair, term, upper - lower, (low, high), float(qs[at]))


def _claim(kind: Kind, term: str | None, above: str, upper: float, below: str, lower: float) -> str:
    if kind == "sentiment":
        return f"{above} has a higher mean sentiment ({upper:+z.2f}) than {below} ({lower:+z.2f})"
    subject = f'the class "{term}"' if kind == "class" else f'"{term}"'
    return (
        f"{above} mentions {subject} in {percent(upper)} of responses, {below} in {percent(lower)}"
    )
