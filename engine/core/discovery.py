"""What is found in some corpora unasked: their themes, likes and dislikes, and change over time."""

from dataclasses import dataclass
from math import comb
from typing import Literal, NamedTuple

from engine.core.insight import Findings, Insight
from engine.core.turn import Turn
from engine.core.views import SideCounts, Verdict, View


def side_of(lean: int) -> View:
    """Give the side of a text that has so many more remarks in favour than against."""
    if lean > 0:
        return "for"
    return "against" if lean < 0 else "neither"


class Quotation(NamedTuple):
    """A passage, or a part of one, that raises a theme."""

    text: str
    source: str  # Its citation.
    view: View  # It is "for" if it speaks well of the theme, and "against" if it speaks ill.
    position: int  # The passage's place in its corpus, by which its context is found.
    is_sure: bool = True  # It is false where the view reader has not confirmed its side.


class Count(NamedTuple):
    """Of `total` respondents or passages, these are the ones that raise a theme, by their side."""

    sides: SideCounts
    total: int

    @property
    def raised(self) -> int:
        return sum(self.sides)

    @property
    def share(self) -> float:
        """The share of the total that raises the theme."""
        return self.raised / self.total if self.total else 0.0


class ThemeView(NamedTuple):
    """What one population says of one theme."""

    population: str
    tally: Count
    verdict: Verdict | None  # There is none where sides were not read.
    quotations: tuple[Quotation, ...]  # The clearest of each side.
    periods: tuple[Count, ...] = ()  # One for each period of the discovery.


@dataclass(frozen=True)
class Theme:
    """A theme is a subject that the texts raise. It is named by the commonest of its nouns."""

    name: str
    words: tuple[str, ...]  # A text raises the theme by using any of them.
    views: tuple[ThemeView, ...]  # One for each population.
    overall: Count  # Of all the populations together, as are the next two.
    verdict: Verdict | None
    periods: tuple[Count, ...] = ()
    parts: tuple[str, ...] = ()  # The names of the related themes that it joins, if it is broad.


class Trend(NamedTuple):
    """These are the sides that one population takes on a statement, period by period."""

    turn: int  # The turn that holds the statement.
    population: str
    periods: tuple[SideCounts, ...]


@dataclass(frozen=True)
class Discovery:
    """A discovery holds the themes of some corpora, and an account of the statements it tried.

    Each statement that was worth showing is an ordinary turn of the same session.
    """

    labels: dict[str, str]  # By the population's name.
    counted: Literal["respondent", "passage"]  # What its shares are shares of.
    has_sides: bool  # Whether the texts are appraisals, and so were read for likes and dislikes.
    themes: tuple[Theme, ...] = ()  # The most often raised comes first.
    insights: tuple[Insight, ...] = ()  # On themes and on change. Disputes belong to their turns.
    periods: tuple[str, ...] = ()  # Such as "Mar 2024". There are none without dates.
    trends: tuple[Trend, ...] = ()
    statements: tuple[str, ...] = ()  # All that were tried.
    turns: tuple[int, ...] = ()  # Those that hold the statements worth showing.
    tests: int = 0  # How many were made on themes and on change.
    handling: tuple[str, ...] = ()  # Sentences on how the files were read, if it read any.
    note: str = ""

    @property
    def unshown_tests(self) -> int:
        """Count the comparisons of statements that were tried and have no turn."""
        return (len(self.statements) - len(self.turns)) * comb(len(self.labels), 2)


class CodedRow(NamedTuple):
    """This is one document, such as a row of a table, with the themes that it raises."""

    population: str
    source: str
    date: str  # As in "2024-03-31", or empty.
    text: str  # It is empty for a long document.
    start: int  # The positions of its passages run from here,
    stop: int  # up to here.
    themes: dict[str, View]


@dataclass(frozen=True)
class Discovered:
    """This event says that a discovery has its themes, has found more, or has ended."""

    turn: Turn  # Its status is "running" in all but the last of these events.
    discovery: Discovery
    findings: Findings  # The disputes so far and then the other insights, with the views behind.
