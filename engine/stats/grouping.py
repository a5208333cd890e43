"""Which turns ask the same, and which the opposite."""

from collections.abc import Iterable

from engine.core.turn import TEXTBLOB, Turn
from engine.questions.grammar import denies


def comparable(first: Turn, second: Turn) -> bool:
    """Whether the responses were drawn and measured alike, whatever was asked."""
    drawn = [turn.settings.model_dump(exclude={"each", "seed"}) for turn in (first, second)]
    hashes = {column.name: column.hash for column in first.columns}
    return (
        (first.scorer, first.classes, drawn[0]) == (second.scorer, second.classes, drawn[1])
        and len({t.versions.get(t.scorer or "") for t in (first, second) if t.scorer != TEXTBLOB})
        < 2
        and all(hashes.get(column.name, column.hash) == column.hash for column in second.columns)
    )


def grouped(turns: Iterable[Turn]) -> list[list[Turn]]:
    """The turns of each study."""
    by_stems: dict[frozenset[str], list[list[Turn]]] = {}
    for turn in turns:
        groups = by_stems.setdefault(frozenset(turn.stems), [])
        # What is not sampled comes out the same again, and would be counted twice.
        if turn.settings.testable and (
            own := next((g for g in groups if all(comparable(t, turn) for t in g)), None)
        ):
            own.append(turn)
        else:
            groups.append([turn])
    return sorted((g for groups in by_stems.values() for g in groups), key=lambda g: g[0].number)


def opposed(first: list[Turn], second: list[Turn]) -> bool:
    """Whether two studies ask opposite things, wording for wording."""
    a, b = first[0], second[0]
    declared = any(t.opposes == b.stems for t in first) or any(t.opposes == a.stems for t in second)
    paired = len(a.stems) == len(b.stems) and a.stems != b.stems
    negated = paired and all(map(denies, a.stems, b.stems))
    return paired and (declared or negated) and all(comparable(t, b) for t in first)
