"""Families of tests, and the control of false discoveries in each."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.core.insight import SHARE_KINDS, Insight, Kind, Origin, range_of
from engine.core.turn import TOXIC
from engine.corpus.index import EVERY
from engine.corpus.terms import former_lemma, lemmas_of
from engine.stats.rows import CLASS, Sample
from engine.stats.statistics import Differences
from engine.stats.study import ERROR_RATE

_MIN_EXPECTED = 3  # Mentions on the smaller side if the two were alike. Fewer cannot be tested.


class Family(NamedTuple):
    name: Hashable  # Over a session, the tests of one name make one family.
    size: int
    candidates: list[Insight]  # Those with p under the error rate. No other can be significant.


def _corrected(families: Iterable[Family]) -> list[Family]:
    sizes: dict[Hashable, int] = defaultdict(int)
    members: dict[Hashable, list[Insight]] = defaultdict(list)
    for name, size, candidates in families:
        sizes[name] += size
        members[name] += candidates
    corrected = []
    for name, insights in members.items():
        q, raised = 1.0, []
        for rank, insight in reversed(list(enumerate(sorted(insights, key=lambda i: i.p), 1))):
            q = min(q, insight.p * sizes[name] / rank)
            raised.append(replace(insight, q=max(q, insight.q)))
        corrected.append(Family(name, sizes[name], raised))
    return corrected


def significant(families: Iterable[Family]) -> list[Insight]:
    """Benjamini-Hochberg within each family."""
    found = (i for family in _corrected(families) for i in family.candidates if i.q <= ERROR_RATE)
    return sorted(found, key=lambda insight: insight.rank)


class Pooled:
    """Several questions' families. A finding must hold both in its own and over them all."""

    def __init__(self, as_one: bool = False) -> None:
        """Over them all, families of one name make one family; with `as_one`, all do."""
        self._as_one = as_one
        self._families: list[Family] = []

    def add(self, families: list[Family]) -> list[Insight]:
        """One question's. Gives what is significant among them alone."""
        self._families += (
            f._replace(name=None) if self._as_one else f for f in _corrected(families)
        )
        return significant(families)

    def significant(self) -> list[Insight]:
        return significant(self._families)


def testable(*samples: Sample) -> tuple[list[str], list[str]]:
    """The classes, and the keywords with their phrases, that are common enough to test.

    They are picked on the samples' total, which says nothing of a difference between them.
    """
    sizes = [sample.n.sum() for sample in samples]
    least = _MIN_EXPECTED * sum(sizes) / min(sizes)
    keys = sorted({key for sample in samples for key in sample.common(least / len(samples))})
    totals = np.sum([sample.totals(keys) for sample in samples], axis=0)
    common = [key for key, total in zip(keys, totals, strict=True) if total >= least]
    keywords = set().union(*(sample.keywords for sample in samples))
    classes = [key for key in common if key.startswith(CLASS)]
    terms = [key for key in common if not key.startswith(CLASS) and _has_keyword(key, keywords)]
    return classes, terms


def _has_keyword(term: str, keywords: set[str]) -> bool:
    """An earlier release stored a name's keyword under its former lemma: "wale" for "wales"."""
    words = lemmas_of(term)
    return not keywords.isdisjoint([*words, *filter(None, map(former_lemma, words))])


class Candidate(NamedTuple):
    at: int
    flipped: bool  # Whether the second side is the higher.
    insight: Insight


def candidates(
    source: Origin,
    kinds: tuple[Kind, Kind],
    names: tuple[str, ...],
    keys: Sequence[str],
    results: Differences,
    part: float,
    signed: bool = False,
) -> Iterator[Candidate]:
    """An insight for each small p, the higher side first unless `signed`.

    `kinds` are those of a class and of a term. `part` is this look's part of the error rate.
    """
    bounds = _bounds(kinds[0], source.measure)
    results = results._replace(low=results.low.clip(*bounds), high=results.high.clip(*bounds))
    first, second, low, high, p = (values.tolist() for values in results[:-1])
    above, below = ((sign * results.by_stem > 0).sum(0).tolist() for sign in (1, -1))
    wordings = np.isfinite(results.by_stem).sum(0).tolist()
    for at in np.flatnonzero(results.p <= ERROR_RATE * part).tolist():
        key, lower = keys[at], first[at] < second[at]
        flipped, is_class = lower and not signed, key.startswith(CLASS)
        order = -1 if flipped else 1
        insight = Insight(
            source=source,
            kind="toxicity" if (key, kinds[0]) == (CLASS + TOXIC, "class") else kinds[not is_class],
            populations=names[::order],
            term=None if key == EVERY else key.removeprefix(CLASS),
            is_class=is_class,
            values=(second[at], first[at]) if flipped else (first[at], second[at]),
            interval=(-high[at], -low[at]) if flipped else (low[at], high[at]),
            p=p[at] / part,
            q=p[at] / part,
            holds=below[at] if lower else above[at],
            flips=above[at] if lower else below[at],
            wordings=wordings[at],
        )
        yield Candidate(at, flipped, insight)


def _bounds(kind: Kind, measure: str) -> tuple[float, float]:
    """The lowest and highest effect that an insight of this kind can have."""
    lowest, highest = (0.0, 1.0) if kind in SHARE_KINDS else range_of(measure)
    if kind in ("mood", "tone"):  # These are one mean, and the others a difference of two.
        return lowest, highest
    return lowest - highest, highest - lowest
