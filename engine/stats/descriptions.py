"""Insights that describe one population. They are given on request, apart from differences."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from engine.core.insight import Insight, Origin
from engine.corpus.index import EVERY
from engine.stats import corpora
from engine.stats.families import Family, candidates, significant, testable
from engine.stats.pairs import with_enough_mentions
from engine.stats.ranking import folded
from engine.stats.rows import Scores
from engine.stats.statistics import Mean, compare_means
from engine.stats.study import ERROR_RATE, Side

_LEADING_TERMS = 8


def describe(source: Origin, measure: str, side: Side, part: float) -> list[Insight]:
    """Its mean sentiment, its sentiment by term, and which terms it uses more than which."""
    classes, terms = testable(side.sample)
    tones = folded(significant([_tones(source, measure, side, classes + terms, part)]))
    nearest: dict[str | None, Insight] = {}
    for insight in significant([_prominence(source, side, terms, part)]):
        if insight.effect < nearest.setdefault(insight.term, insight).effect:
            nearest[insight.term] = insight
    prominent = sorted(nearest.values(), key=lambda insight: -insight.values[0])
    return [_mood(source, measure, side, part), *corpora.weigh(tones + prominent, [side])]


def _mood(source: Origin, measure: str, side: Side, part: float) -> Insight:
    """Given whether or not it differs from zero."""
    mean = Mean.of(side.sample.scores([EVERY]), side.prior.sentiment)
    results = compare_means(mean, None, ERROR_RATE * part)
    always = results._replace(p=np.zeros(1))
    [(_, _, insight)] = candidates(
        source, ("mood", "mood"), (side.column.name,), [EVERY], always, part, signed=True
    )
    p = min(1.0, float(results.p[0]) / part)
    return replace(insight, p=p, q=p, family=1)


def _tones(source: Origin, measure: str, side: Side, keys: list[str], part: float) -> Family:
    keys, [scores], used = with_enough_mentions([side], keys)
    results = compare_means(
        Mean.of(scores, side.prior.term_sentiment, used), None, ERROR_RATE * part
    )
    names = (side.column.name,)
    found = [
        replace(c.insight, family=2)
        for c in candidates(source, ("tone", "tone"), names, keys, results, part, signed=True)
    ]
    return Family("tones", len(keys), found)


def _prominence(source: Origin, side: Side, terms: list[str], part: float) -> Family:
    """Paired tests, since two words are counted in the same responses."""
    sample, words = side.sample, [term for term in terms if " " not in term]
    leading = [
        words[at] for at in np.argsort(-sample.totals(words), kind="stable")[:_LEADING_TERMS]
    ]
    if not (pairs := list(combinations(leading, 2))):
        return Family("prominence", 0, [])
    first, second = (sample.shares(keys) for keys in zip(*pairs, strict=True))
    both = np.stack([sample.together(*pair) for pair in pairs], axis=-1)
    n = np.broadcast_to(sample.n[..., None], both.shape)
    variance = (first + second - 2 * both - (first - second) ** 2) * n / (n - 1)
    assumed = sum(side.prior.term(shares.mean((0, 1))) for shares in (first, second))
    mean = Mean.of(Scores(n, first - second, variance), assumed)
    results = compare_means(mean, None, ERROR_RATE * part)
    results = results._replace(first=first.mean((0, 1)), second=second.mean((0, 1)))
    keys, found = [more for more, _ in pairs], []
    # Every term could have come to lead, so the family counts all their pairs.
    size = len(words) * (len(words) - 1) // 2
    for at, flipped, insight in candidates(
        source, ("prominence", "prominence"), (side.column.name,), keys, results, part
    ):
        term, rarer = pairs[at][:: -1 if flipped else 1]
        found.append(replace(insight, term=term, rarer_term=rarer, family=4))
    return Family("prominence", size, found)
