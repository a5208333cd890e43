"""The order of the findings, and the folding of those that say much the same."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sized
from dataclasses import replace
from itertools import groupby

from engine.core.insight import SHARE_KINDS, Insight, unfolded
from engine.corpus.terms import lemmas_of

TOP = 10
_LEAST_ROOM = 3  # Places in the top ten that any population or question may take.
_MOSTLY_A_PHRASE = 0.7


def ranked(insights: Iterable[Insight]) -> list[Insight]:
    """Fold significant insights, and put them in the order in which they are shown."""
    by_section = groupby(folded(insights), key=_section)
    return [insight for _, section in by_section for insight in _uncrowded(list(section))]


def _section(insight: Insight) -> tuple[bool, bool]:
    """Differences between populations come before those from a base, and in each, habits last."""
    return not insight.source.untuned.isdisjoint(insight.populations), insight.is_habit


def _order(insight: Insight) -> tuple[object, ...]:
    """Insights with no share due to a question, such as those of real texts, go by their q."""
    return _section(insight), -_share_due_to_question(insight), insight.rank


def _share_due_to_question(insight: Insight) -> float:
    """Return the share of responses that differ, less what the population would say anyway."""
    differing = insight.ks or 0.0  # This is in shares of responses, for scores as for mentions.
    if not insight.mentions:
        return differing
    excess = insight.mentions.here - (insight.mentions.usual or 0.0)
    return min(differing, excess) if insight.kind in SHARE_KINDS else differing * excess


def _uncrowded(rest: list[Insight]) -> list[Insight]:
    """Keep the order, but let no population, question or term fill the first ten places."""
    room = {
        "population": _room({insight.populations[0] for insight in rest}),
        "question": _room({insight.source for insight in rest}),
    }
    top: list[Insight] = []
    for repeats in (1, 2):  # A term comes a second time only for want of others.
        waiting = []
        taken = Counter(key for insight in top for key in _places(insight))
        for insight in rest:
            places = _places(insight)
            if len(top) < TOP and all(taken[key] < room.get(key[0], repeats) for key in places):
                top.append(insight)
                taken.update(places)
            else:
                waiting.append(insight)
        rest = waiting
    return sorted(top, key=_order) + rest


def _room(claimants: Sized) -> int:
    return max(_LEAST_ROOM, math.ceil(TOP / max(1, len(claimants))))


def _places(insight: Insight) -> list[tuple[str, Hashable]]:
    shared = [("population", insight.populations[0]), ("question", insight.source)]
    return [*shared, ("term", insight.term)]


def folded(insights: Iterable[Insight]) -> list[Insight]:
    """Make one of those that say much the same of one population. The best come first."""
    insights = sorted(insights, key=_order)
    overall = {(i.source, i.populations): i for i in insights if i.kind == "sentiment"}
    groups: list[list[Insight]] = []
    by_word: dict[Hashable, list[tuple[frozenset[str], list[Insight]]]] = defaultdict(list)
    for insight in insights:
        words = _words(insight)
        # A term's sentiment is no news where the whole of the responses differ as much.
        whole = overall.get((insight.source, insight.populations))
        if whole and insight.kind not in SHARE_KINDS and insight.interval[0] <= whole.effect:
            words = _words(whole)
        about = (
            insight.source,
            insight.populations[0],
            insight.kind in SHARE_KINDS,
            insight.effect > 0,
            bool(insight.evidence and insight.evidence.verdict == "disagree"),  # Never hidden.
        )
        near = (entry for word in sorted(words) for entry in by_word[about, word])
        if group := next((g for held, g in near if held <= words or words <= held), None):
            group.append(insight)
        else:
            groups.append([insight])
            for word in words:
                by_word[about, word].append((words, groups[-1]))
    return sorted(map(_led, groups), key=_order)


def _words(insight: Insight) -> frozenset[str]:
    if insight.term is None:
        return frozenset([""])
    if not insight.is_class:
        return frozenset(lemmas_of(insight.term))
    members = insight.source.members.get(insight.term, [])
    return frozenset([f"#{insight.term}", *(word for term in members for word in lemmas_of(term))])


def _led(group: list[Insight]) -> Insight:
    """Fold a group under its best, unless that is a word which mostly stands in one phrase."""
    lead = next((insight for insight in group if insight.term is None), group[0])
    if lead.kind in SHARE_KINDS and not lead.is_class:
        phrases = (i for i in group if " " in (i.term or "") and i.populations == lead.populations)
        lead = next((i for i in phrases if i.effect >= _MOSTLY_A_PHRASE * lead.effect), lead)
    return replace(lead, also=tuple(other for other in group if other is not lead))


def above_the_base(insights: Iterable[Insight], threshold: float) -> list[Insight]:
    """Keep those that exceed the base's count by at least so many responses, largest first."""
    counted = [i for i in unfolded(insights) if i.count_difference is not None]
    kept = [i for i in counted if (i.count_difference or 0) >= threshold]
    return sorted(kept, key=lambda insight: -(insight.count_difference or 0))
