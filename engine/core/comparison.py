"""The record of a comparison of groups' real texts, which a session can store."""

from dataclasses import dataclass

from engine.core.card import SourceFile
from engine.core.insight import Insight, Score


@dataclass(frozen=True)
class GroupProfile:
    """A profile gives the size of one group's texts, and their mean score."""

    label: str
    documents: int
    words: int
    authors: int  # It is 0 where they are not known.
    sentences: int
    score: Score


@dataclass(frozen=True)
class TextComparison:
    """A comparison holds what differs between groups' real texts. No model wrote any of them."""

    groups: tuple[GroupProfile, ...]
    # They are folded, best first. Their populations are the groups' labels, and each that has a
    # term quotes the higher group on it.
    insights: tuple[Insight, ...]
    scorer: str
    note: str  # What was not tested and why, or what to keep in mind.
    grouped_by: str = ""  # The column that sorted the texts into groups.
    handling: tuple[str, ...] = ()  # Sentences on what was dropped and masked in reading them.
    sources: tuple[SourceFile, ...] = ()
