"""From an insight or a term to real sentences of the corpora behind it."""

from collections.abc import Iterable, Iterator, Mapping

from engine.core.insight import Insight
from engine.core.population import Population
from engine.core.turn import Column, Turn
from engine.corpus.index import EVERY
from engine.corpus.search import Quoted
from engine.populations import corpora
from engine.stats.corpora import terms_of


class Quoter:
    def __init__(self, turns: Iterable[Turn]) -> None:
        self._turns = {turn.number: turn for turn in turns}
        self._populations: dict[tuple[str, str], Population | None] = {}

    def __call__(self, insight: Insight, limit: int) -> Iterator[Quoted]:
        columns = {c.name: c for n in insight.source.turns for c in self._turns[n].columns}
        topics = {name: coverage.word for name, coverage in insight.source.coverage.items()}
        return self.quote(
            map(columns.__getitem__, insight.populations), terms_of(insight), topics, limit
        )

    def quote(
        self, columns: Iterable[Column], terms: list[str], topics: Mapping[str, str], limit: int
    ) -> Iterator[Quoted]:
        """Sentences with any of the terms. Those on a population's topic too come first."""
        for column in columns:
            if column.tuned and terms not in ([], [EVERY]):
                key = (column.name, column.hash)
                if key not in self._populations:
                    self._populations[key] = corpora.population_of(column)
                found = corpora.quote(self._populations[key], [terms], limit)
                if found and (topic := topics.get(column.name)):
                    closer = corpora.quote(self._populations[key], [terms, [topic]], limit) or []
                    found = list(dict.fromkeys(closer + found))[:limit]
                yield Quoted(column.name, column.label, found)
