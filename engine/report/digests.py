"""A turn at a glance, for the UI's history and its heat map.

Reports take their tallies from `Summary`. The UI lists hundreds of turns at once and cannot read
all their responses, so SQLite counts a digest. A test holds the two to the same figures.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.core.insight import percent, under
from engine.core.turn import Response, Turn
from engine.measures.sentiment import measure_of
from engine.sessions.reader import WORDS, SessionReader
from engine.stats.grouping import grouped

_SQL = """
    select population, classes, count(*) as responses, count(value) as scored, total(value) as sum
    from responses left join scores on response = id and scorer = ? where turn = ? group by 1, 2
"""
_LEAST_REACH = 0.3  # Of a mean sentiment's colour scale, so that small means look small.


@dataclass
class Count:
    """These are the totals of one population's responses, which can be added over turns."""

    responses: int = 0
    scored: int = 0
    sum: float = 0
    classes: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Count") -> "Count":
        sums = (self.responses + other.responses, self.scored + other.scored, self.sum + other.sum)
        return Count(*sums, self.classes + other.classes)

    def value(self, class_: str | None = None) -> float | None:
        """Return the share of responses in a class or, with no class, their mean sentiment."""
        amount = self.sum if class_ is None else self.classes[class_]
        return amount / self.scored if self.scored else None


class Digest(NamedTuple):
    """A digest is what the history shows of one turn."""

    turn: Turn
    counts: dict[str, Count]
    firsts: dict[str, Response]  # Each population's first draw, which no one has picked.


def digest(session: SessionReader, turn: Turn) -> Digest:
    counts = {column.name: Count() for column in turn.columns}
    for row in session.rows(_SQL, turn.scorer, turn.number):
        with session.parsing(f"a response of turn {turn.number}"):
            name, classes = row.pop("population"), WORDS.validate_json(row.pop("classes"))
        if name in counts:  # Another may have joined the turn since it was read.
            counts[name] += Count(**row, classes=Counter(dict.fromkeys(classes, row["scored"])))
    firsts = {r.completion.cell.population: r for r in session.first_responses(turn, 1)}
    return Digest(turn, counts, firsts)


class Topic(NamedTuple):
    """A topic is a row of the heat map: a question, over the turns that asked it alike."""

    name: str
    turns: list[Turn]
    counts: dict[str, Count]


class Patch(NamedTuple):
    """A patch is one cell of a heat map."""

    figure: str
    heat: float  # From -1 to 1.


class HeatMap:
    """It holds a mean score or a class's share for each question and population."""

    def __init__(self, digests: Sequence[Digest]) -> None:
        counts = {digest.turn.number: digest.counts for digest in digests}
        turns = [turn for digest in digests if (turn := digest.turn.generated) and turn.scorer]
        self.labels = {column.name: column.label for turn in turns for column in turn.columns}
        self.topics = []
        for group in grouped(turns):
            pooled: dict[str, Count] = defaultdict(Count)
            for name, count in (item for turn in group for item in counts[turn.number].items()):
                pooled[name] += count
            name = group[-1].question + under(group[-1].settings.decoding)
            self.topics.append(Topic(name, group, dict(pooled)))
        measures = dict.fromkeys(measure_of(turn.scorer) for turn in turns)
        self.measure = " or ".join(measures) or "sentiment"

    def classes(self) -> list[str]:
        """Return the classes that occur, by their largest share anywhere."""
        counts = [count for topic in self.topics for count in topic.counts.values()]
        shares = [(-(count.value(name) or 0), name) for count in counts for name in count.classes]
        return list(dict.fromkeys(name for _, name in sorted(shares)))

    def patches(self, class_: str | None = None) -> list[list[Patch | None]]:
        """Return a row for each topic. A patch is None where nothing was asked or counted."""

        def value(topic: Topic, name: str) -> float | None:
            counted = class_ is None or class_ in topic.turns[-1].classes
            return topic.counts[name].value(class_) if counted and name in topic.counts else None

        values = [[value(topic, name) for name in self.labels] for topic in self.topics]
        return heats(values, are_shares=class_ is not None)


def heats(values: list[list[float | None]], are_shares: bool = False) -> list[list[Patch | None]]:
    """Give each value of a table its figure and its shade, all on one scale."""
    reach = max([_LEAST_REACH, *(abs(value) for row in values for value in row if value)])
    form = percent if are_shares else "{:+z.2f}".format
    return [[None if v is None else Patch(form(v), v / reach) for v in row] for row in values]
