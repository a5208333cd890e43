"""The comparison of two samples, of responses or of passages, and the control of false findings.

A key names what is counted in a sample. It is a term, or `CLASS` and the name of a class, or
`EVERY`, which all texts hold.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from engine.core.insight import ERROR_RATE, SHARE_KINDS, Insight, Kind, Origin, range_of
from engine.core.turn import TOXIC
from engine.corpus.index import EVERY

CLASS = "#"  # Put before a class's name, it makes a key that no term has.


class Differences(NamedTuple):
    """These are the results of tests, with one entry for each key."""

    first: np.ndarray
    second: np.ndarray
    low: np.ndarray  # The interval is that of `first - second`.
    high: np.ndarray
    p: np.ndarray
    by_stem: np.ndarray  # [stem, key]: the difference on each, or NaN where it was left out.


Tested = tuple[Sequence[str], Differences]  # The keys with enough to go on, and their results.


class Sample(Protocol):
    """A sample is one population's texts. It knows which of them are independent of each other.

    Its tests give intervals that miss the truth with probability `alpha`.
    """

    @property
    def name(self) -> str:
        """This is the name of its population."""

    def common_keys(self, other: Self) -> list[str]:
        """Choose the classes and terms to test, by the total in both samples alone."""

    def compare_rates(self, other: Self, keys: Sequence[str], alpha: float) -> Tested:
        """Test the shares of the two samples' texts that hold each key."""

    def compare_scores(self, other: Self, keys: Sequence[str], alpha: float) -> Tested:
        """Test the mean scores of the texts that hold each key."""


SampleT = TypeVar("SampleT", bound=Sample)


class RelatedTests(NamedTuple):
    """These tests share one rate of false discoveries with all others of the same name."""

    name: Hashable
    size: int
    candidates: list[Insight]  # Those with p under the error rate. No other can be significant.


def compare(source: Origin, a: SampleT, b: SampleT, part: float = 1.0) -> list[RelatedTests]:
    """Test two samples' mean scores, their classes and terms, and their scores on each of those.

    `part` is the part of the error rate that this comparison may spend.
    """
    names, alpha = (a.name, b.name), ERROR_RATE * part
    keys = a.common_keys(b)
    classes = [key for key in keys if key.startswith(CLASS)]
    terms = [key for key in keys if not key.startswith(CLASS)]
    tests: list[tuple[str, Kind, Tested]] = [
        ("classes", "sentiment", a.compare_scores(b, [EVERY], alpha)),
        ("classes", "keyword", a.compare_rates(b, classes, alpha)),
        ("terms", "keyword", a.compare_rates(b, terms, alpha)),
        ("tones", "keyword-sentiment", a.compare_scores(b, keys, alpha)),
    ]
    related = []
    for name, kind, (tested, results) in tests:
        found = [c.insight for c in candidates(source, kind, names, tested, results, part)]
        related.append(RelatedTests((frozenset(names), name), len(tested), found))
    return related


class Candidate(NamedTuple):
    """A candidate is an insight whose p is small, before the other tests are allowed for."""

    at: int  # Its place among the keys.
    flipped: bool  # Whether the second of the two was the higher, and so comes first.
    insight: Insight


def candidates(
    source: Origin,
    kind: Kind,
    names: tuple[str, ...],
    keys: Sequence[str],
    results: Differences,
    part: float,
) -> Iterator[Candidate]:
    """Make an insight of each small p. `kind` is that of a term, and a class gets its like."""
    is_one_mean = kind in ("mood", "tone")  # The other kinds are a difference of two values.
    lowest, highest = (0.0, 1.0) if kind in SHARE_KINDS else range_of(source.measure)
    bounds = (lowest, highest) if is_one_mean else (lowest - highest, highest - lowest)
    results = results._replace(low=results.low.clip(*bounds), high=results.high.clip(*bounds))
    first, second, low, high, p = (values.tolist() for values in results[:-1])
    above, below = ((sign * results.by_stem > 0).sum(0).tolist() for sign in (1, -1))
    wordings = np.isfinite(results.by_stem).sum(0).tolist()
    for at in np.flatnonzero(results.p <= ERROR_RATE * part).tolist():
        key, is_lower = keys[at], first[at] < second[at]
        flipped = is_lower and not is_one_mean
        insight = Insight(
            source=source,
            kind=_kind_of(key, kind),
            populations=names[::-1] if flipped else names,
            term=None if key == EVERY else key.removeprefix(CLASS),
            is_class=key.startswith(CLASS),
            values=(second[at], first[at]) if flipped else (first[at], second[at]),
            interval=(-high[at], -low[at]) if flipped else (low[at], high[at]),
            p=p[at] / part,
            q=p[at] / part,
            holds=below[at] if is_lower else above[at],
            flips=above[at] if is_lower else below[at],
            wordings=wordings[at],
        )
        yield Candidate(at, flipped, insight)


def _kind_of(key: str, kind: Kind) -> Kind:
    if key.startswith(CLASS) and kind == "keyword":
        return "toxicity" if key == CLASS + TOXIC else "class"
    if key.startswith(CLASS) and kind == "keyword-sentiment":
        return "class-sentiment"
    return kind


def key_of(insight: Insight) -> str:
    """Return the key whose test gave an insight."""
    if insight.term is None:
        return EVERY
    return CLASS + insight.term if insight.is_class else insight.term


def corrected(tests: Iterable[RelatedTests]) -> list[RelatedTests]:
    """Join the tests of each name, and raise each q to Benjamini and Hochberg's among them.

    No q is ever lowered. So after a second correction, together with more tests, an insight is
    significant only if it is so both times.
    """
    sizes: dict[Hashable, int] = defaultdict(int)
    members: dict[Hashable, list[Insight]] = defaultdict(list)
    for name, size, insights in tests:
        sizes[name] += size
        members[name] += insights
    joined = []
    for name, insights in members.items():
        q, raised = 1.0, []
        for rank, insight in reversed(list(enumerate(sorted(insights, key=lambda i: i.p), 1))):
            q = min(q, insight.p * sizes[name] / rank)
            raised.append(replace(insight, q=q) if q > insight.q else insight)
        joined.append(RelatedTests(name, sizes[name], raised))
    return joined


def significant(tests: Iterable[RelatedTests]) -> list[Insight]:
    """Return the insights that hold once related tests are allowed for, the surest first."""
    found = (i for related in corrected(tests) for i in related.candidates if i.q <= ERROR_RATE)
    return sorted(found, key=lambda insight: insight.rank)
