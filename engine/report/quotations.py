"""From an insight to real sentences of the corpora behind it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from engine.evidence import shelf
from engine.evidence.frequencies import EVERY
from engine.evidence.passages import Passage
from engine.insights.corpora import terms_of
from engine.insights.findings import Insight
from engine.populations.registry import Population
from engine.turn import Turn


class Quoted(NamedTuple):
    population: str
    label: str
    passages: list[Passage] | None  # None if the corpus is not at hand.

    @property
    def excuse(self) -> str:
        if self.passages is None:
            return not_at_hand(self.population)
        return "" if self.passages else f"No sentence of the {self.label} corpus holds it."


def not_at_hand(name: str) -> str:
    return f'The corpus is not at hand. "opmine-tui populations attach {name} PATH" adds it.'


class Quoter:
    def __init__(self, turns: Iterable[Turn]) -> None:
        self._turns = {turn.number: turn for turn in turns}
        self._populations: dict[tuple[str, str], Population | None] = {}

    def __call__(self, insight: Insight, limit: int) -> Iterator[Quoted]:
        """Sentences on both the term and the question's topic come first."""
        columns = {c.name: c for n in insight.source.turns for c in self._turns[n].columns}
        terms = terms_of(insight)
        for column in map(columns.__getitem__, insight.populations):
            if column.tuned and terms not in ([], [EVERY]):
                key = (column.name, column.hash)
                if key not in self._populations:
                    self._populations[key] = shelf.population_of(column)
                found = shelf.quote(self._populations[key], [terms], limit)
                if found and (topic := insight.source.coverage.get(column.name)):
                    closer = shelf.quote(self._populations[key], [terms, [topic.word]], limit) or []
                    found = list(dict.fromkeys(closer + found))[:limit]
                yield Quoted(column.name, column.label, found)
