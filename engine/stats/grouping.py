"""Which turns ask the same or the opposite, and what part of the error rate each may spend.

The UI groups turns too, so this file imports nothing slow.
"""

from collections.abc import Iterable

from engine.core.turn import TEXTBLOB, Turn
from engine.questions.grammar import denies

# These are parts of the error rate. See "Repeated looks" in docs/insights.md.
_FIRST_TURN, _LATER_TURNS, _CUT_SHORT = 0.8, 0.15, 0.002


def comparable(first: Turn, second: Turn) -> bool:
    """Tell whether two turns' responses were drawn and measured alike, whatever was asked."""
    turns = (first, second)
    drawn = [turn.settings.model_dump(exclude={"each", "seed"}) for turn in turns]
    scorer_versions = {t.versions.get(t.scorer or "") for t in turns if t.scorer != TEXTBLOB}
    hashes = {column.name: column.hash for column in first.columns}
    return (
        (first.scorer, first.classes, drawn[0]) == (second.scorer, second.classes, drawn[1])
        and first.is_grounded == second.is_grounded
        and len(scorer_versions) < 2
        and all(hashes.get(column.name, column.hash) == column.hash for column in second.columns)
    )


def grouped(turns: Iterable[Turn]) -> list[list[Turn]]:
    """Group the turns that ask the same question alike, in the order of their first turns."""
    by_stems: dict[frozenset[str], list[list[Turn]]] = {}
    for turn in turns:
        groups = by_stems.setdefault(frozenset(turn.stems), [])
        # Under another statement, the same stems follow other passages.
        same = (g for g in groups if not turn.is_grounded or g[0].subject == turn.subject)
        alike = next((g for g in same if all(comparable(t, turn) for t in g)), None)
        # What is not sampled comes out the same again, and would be counted twice.
        if alike and turn.settings.testable:
            alike.append(turn)
        else:
            groups.append([turn])
    return sorted((g for groups in by_stems.values() for g in groups), key=lambda g: g[0].number)


def opposed(first: list[Turn], second: list[Turn]) -> bool:
    """Tell whether two groups of turns ask opposite things, wording for wording."""
    a, b = first[0], second[0]
    declared = any(t.opposes == b.stems for t in first) or any(t.opposes == a.stems for t in second)
    paired = len(a.stems) == len(b.stems) and a.stems != b.stems
    negated = paired and all(map(denies, a.stems, b.stems))
    return paired and (declared or negated) and all(comparable(t, b) for t in first)


def part_of_error_rate(*turns_of_samples: list[Turn]) -> float:
    """Return what a test may spend, given the turns that brought each of its samples.

    The same test was made after each of those turns, so a later one may spend less.
    """
    start = max(turns[0].number for turns in turns_of_samples)
    since = {t.number: t for turns in turns_of_samples for t in turns if t.number >= start}
    count = len(since)
    part = _FIRST_TURN if count == 1 else _LATER_TURNS / (count * (count - 1))
    return part if since[max(since)].status == "complete" else part * _CUT_SHORT
