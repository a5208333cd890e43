"""All the responses to one question: the samples that are tested, and the tallies."""

from collections.abc import Iterable, Sequence

import numpy as np

from engine.core.insight import ERROR_RATE, Origin, Summary
from engine.core.turn import TOXIC, Column, Response, Turn
from engine.corpus.index import Frequencies
from engine.corpus.terms import class_terms
from engine.measures.sentiment import measure_of
from engine.populations import corpora
from engine.populations.topics import coverage_of, topic_of
from engine.stats.compare import CLASS
from engine.stats.counts import ResponseCounts, ResponseTable
from engine.stats.passages import PassageSample
from engine.stats.replicates import ReplicateVariance, compare_means
from engine.stats.responses import ResponseSample

MIN_RESPONSES = 10  # Of a population to each stem, before it is tested.
_BINS = 5  # In a histogram of sentiment.


def corpus_statistics(column: Column) -> Frequencies | None:
    """Find the statistics of a column's corpus, unless it has none or its population is gone."""
    return corpora.frequencies_of(corpora.population_of(column))


class AskedQuestion:
    """This holds the responses to one question, from all the turns that asked it alike."""

    def __init__(self, first: Turn, opposite: Sequence[str] = ()) -> None:
        """`opposite` is the stems of a question that was asked against this one."""
        self.turns: list[Turn] = []
        self.columns: dict[str, Column] = {}
        self._tables: dict[str, ResponseTable] = {}
        self._statistics: dict[str, Frequencies | None] = {}
        self._members = {name: class_terms(entries) for name, entries in first.classes.items()}
        self._uncounted = {
            name: [entry for entry in entries if not class_terms([entry])]
            for name, entries in first.classes.items()
        }
        self._topic = topic_of(first.stems, opposite)
        self.begin(first)

    def begin(self, turn: Turn) -> None:
        """Take in one more turn, whose responses are added next."""
        self.turns.append(turn)
        for column in turn.columns:
            if column.name not in self.columns:
                self.columns[column.name] = column
                self._tables[column.name] = ResponseTable(column.replicates, self.turns[0].stems)
                self._statistics[column.name] = corpus_statistics(column)

    def add(self, responses: Iterable[Response]) -> None:
        """Add responses to the latest turn."""
        number = self.turns[-1].number
        for response in responses:
            self._tables[response.completion.cell.population].add(number, response)

    def turns_of(self, name: str) -> list[Turn]:
        """Return the turns in which a population was asked."""
        return [turn for turn in self.turns if any(column.name == name for column in turn.columns)]

    def origin(self) -> Origin:
        latest, columns = self.turns[-1], self.columns.values()
        coverage = {n: coverage_of(self._topic, found) for n, found in self._statistics.items()}
        return Origin(
            of="responses",
            turns=tuple(turn.number for turn in self.turns),
            labels={column.name: column.label for column in columns},
            question=latest.question,
            decoder=latest.settings.decoding,
            measure=measure_of(latest.scorer),
            members=self._members,
            uncounted=self._uncounted,
            coverage={name: known for name, known in coverage.items() if known},
            untuned=frozenset(column.name for column in columns if not column.tuned),
            unreplicated=frozenset(
                c.name for c in columns if c.tuned and c.replicates < 2 and not c.speaks_untuned
            ),
        )

    def samples(self, names: Iterable[str]) -> dict[str, ResponseSample]:
        """Return a sample of each of these populations that has enough fair responses to test."""
        latest, samples = self.turns[-1], {}
        if not (latest.scorer and latest.settings.testable):
            return {}
        for name in names:
            column, counts = self.columns[name], ResponseCounts(self._tables[name], self.fair(name))
            if counts.n.min() >= max(2, MIN_RESPONSES // column.replicates):
                variance = ReplicateVariance(column, latest.scorer, counts)
                samples[name] = ResponseSample(column, counts, variance, self._corpus(column))
        return samples

    def _corpus(self, column: Column) -> PassageSample | None:
        if not (statistics := self._statistics[column.name]):
            return None
        words = column.provenance.words if column.provenance else 0
        return PassageSample(column.name, statistics, words, members=self._members)

    def fair(self, name: str) -> np.ndarray:
        """Mark those of a population's responses that come before the first missing in their cell.

        Short responses finish first, so all that a stopped turn has finished are a biased sample.
        A running turn counts them all: one long response would hold back its cell for long.
        """
        table = self._tables[name]
        rows = table.rows()
        fair = np.ones(len(rows), bool)
        for turn in (turn for turn in self.turns if turn.stopped):
            for (population, replicate, stem), indices in turn.draws.items():
                if population == name:
                    cell = table.cell(replicate, stem)
                    in_cell = (rows["turn"] == turn.number) & (rows["cell"] == cell)
                    missing = np.setdiff1d(indices, rows["index"][in_cell])
                    fair &= ~in_cell | (rows["index"] < missing.min(initial=indices.stop))
        return fair

    def summary(self, name: str, sample: ResponseSample | None) -> Summary:
        """Tally all of a population's responses. Its margin is that of the sample that is tested.

        After a stopped turn, that sample holds fewer of them.
        """
        turn, table = self.turns[-1], self._tables[name]
        is_whole = sample and len(sample.counts.rows) == len(table)
        counts = sample.counts if sample and is_whole else ResponseCounts(table)
        rows, n = counts.rows, max(1, len(counts.rows))
        margin = None
        if sample:
            result = compare_means(sample.mean_score(), None, ERROR_RATE)
            margin = float(result.high[0] - result.first[0])
        in_classes = counts.totals([CLASS + class_name for class_name in turn.classes]).tolist()
        checked = rows["copied"][np.isfinite(rows["copied"])]
        histogram, _ = np.histogram(rows["sentiment"].clip(-1, 1), _BINS, (-1, 1))
        return Summary(
            responses=len(rows),
            sentiment=float(rows["sentiment"].mean()) if len(rows) and turn.scorer else None,
            margin=margin,
            histogram=tuple(histogram.tolist()),
            classes={
                class_name: count / n
                for class_name, count in zip(turn.classes, in_classes, strict=True)
                if count or class_name == TOXIC
            },
            length=float(rows["tokens"].sum() / n),
            cut_off=float(rows["cut"].sum() / n),
            copied=float(checked.mean()) if len(checked) else None,
            coverage=coverage_of(self._topic, self._statistics[name]),
            measure=measure_of(turn.scorer),
        )
