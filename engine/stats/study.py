"""A study: one question under one set of settings, however many turns have asked it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.core.insight import ERROR_RATE as ERROR_RATE
from engine.core.insight import Origin
from engine.core.turn import Column, Response, Turn
from engine.corpus.index import Frequencies
from engine.corpus.terms import class_terms
from engine.measures.sentiment import measure_of
from engine.populations import corpora
from engine.populations.topics import coverage_of, topic_of
from engine.stats.replicates import Prior
from engine.stats.rows import Rows, Sample

MIN_RESPONSES = 10  # Of a population to each stem, before it is tested.
# The parts of the error rate that looks spend. See "Repeated looks" in docs/insights.md.
_FIRST_LOOK, _LATER_LOOKS, _CUT_SHORT = 0.8, 0.15, 0.002


class Side(NamedTuple):
    column: Column
    sample: Sample
    prior: Prior
    corpus: Frequencies | None
    measure: str  # What the scores of its responses are.


@dataclass
class _Asked:
    column: Column
    rows: Rows
    corpus: Frequencies | None


class Study:
    def __init__(self, first: Turn, opposite: Sequence[str] = ()) -> None:
        """`opposite` is the stems of a question that was asked against this one."""
        self.turns: list[Turn] = []
        self.stems, self.measure = first.stems, measure_of(first.scorer)
        self.asked: dict[str, _Asked] = {}
        self._members = {name: class_terms(entries) for name, entries in first.classes.items()}
        self._uncounted = {
            name: [entry for entry in entries if not class_terms([entry])]
            for name, entries in first.classes.items()
        }
        self._topic = topic_of(self.stems, opposite)
        self.begin(first)

    def begin(self, turn: Turn) -> None:
        self.turns.append(turn)
        for column in turn.columns:
            if column.name not in self.asked:
                corpus = corpora.frequencies_of(corpora.population_of(column))
                self.asked[column.name] = _Asked(
                    column, Rows(column.replicates, self.stems), corpus
                )

    def add(self, responses: Iterable[Response]) -> None:
        """To the latest turn."""
        number = self.turns[-1].number
        for response in responses:
            self.asked[response.completion.cell.population].rows.add(number, response)

    def source(self) -> Origin:
        latest = self.turns[-1]
        return Origin(
            of="responses",
            question=latest.question,
            turns=tuple(turn.number for turn in self.turns),
            decoder=latest.settings.decoding,
            labels={name: asked.column.label for name, asked in self.asked.items()},
            coverage={
                name: coverage
                for name, asked in self.asked.items()
                if (coverage := coverage_of(self._topic, asked.corpus))
            },
            members=self._members,
            uncounted=self._uncounted,
            measure=self.measure,
            unreplicated=frozenset(
                name
                for name, own in self.asked.items()
                if own.column.tuned and own.rows.shape[0] < 2
            ),
        )

    def looks(self, name: str) -> list[Turn]:
        return [turn for turn in self.turns if any(column.name == name for column in turn.columns)]

    def side(self, name: str, chosen: np.ndarray | None = None) -> Side | None:
        """A population's chosen rows, or all that are a fair sample, if they can be tested."""
        asked, turn = self.asked[name], self.turns[-1]
        if not (turn.scorer and turn.settings.testable):
            return None
        sample = Sample(asked.rows, self.fair(name) if chosen is None else chosen)
        if sample.n.min() < max(2, MIN_RESPONSES // asked.column.replicates):
            return None
        prior = Prior(asked.column, turn.scorer, sample)
        return Side(asked.column, sample, prior, asked.corpus, self.measure)

    def fair(self, name: str) -> np.ndarray:
        """Which rows come before the first that is missing from their cell.

        Short responses finish first, so all that a stopped turn has finished are a biased sample.
        A running turn counts them all: one long response would hold back its cell for long.
        """
        rows = self.asked[name].rows
        table = rows.table()
        fair = np.ones(len(table), bool)
        for turn in self.turns:
            if turn.stopped:
                for cell, indices in turn.draws.items():
                    if cell.population == name:
                        own = (table["turn"] == turn.number) & (
                            table["cell"] == rows.cell(*cell[1:])
                        )
                        missing = np.setdiff1d(indices, table["index"][own])
                        fair &= ~own | (table["index"] < missing.min(initial=indices.stop))
        return fair


def spent(*looks: list[Turn]) -> float:
    """The part of the error rate for the latest look at what these turns brought to a test."""
    start = max(turns[0].number for turns in looks)
    since = {turn.number: turn for turns in looks for turn in turns if turn.number >= start}
    count = len(since)
    part = _FIRST_LOOK if count == 1 else _LATER_LOOKS / (count * (count - 1))
    return part if since[max(since)].status == "complete" else part * _CUT_SHORT
