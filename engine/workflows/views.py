"""Asking the texts: finding each corpus's passages on a subject, and reading their sides."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from engine.core.errors import Action, Remedy, UserError
from engine.core.population import Population
from engine.core.turn import Passage, Turn
from engine.core.views import CorpusSample, Match, ReadPassage, Subject, Unit
from engine.workflows.measure import MeasuringModels

if TYPE_CHECKING:
    from engine.corpus.meaning import PassageIndex

# Reading a corpus stops at either limit. Neither depends on which side its passages take.
# More authors tell more than more passages of each, while a book's best sections tell the most.
MOST_READ: dict[Unit, int] = {"author": 128, "document": 128, "section": 72}
ENOUGH_UNITS = 60  # That take a clear side.
_MOST_OF_A_UNIT: dict[Unit, int] = {"author": 2, "document": 3, "section": 3}
_FOUND = 1_000
_FIRST_ROUND, _ROUND = 8, 32  # The first is small, so that there is soon something to show.
_NEAREST = 20  # For a question that has no sides.
_AROUND = 4


def index_of(population: Population) -> "PassageIndex":
    """Return the index of a population's corpus, or refuse one that has none at hand."""
    from engine.populations.corpora import passages_of

    if not population.card.corpus:
        raise UserError(f'"{population.name}" has no texts. Name a population that has a corpus.')
    if (index := passages_of(population)) is None:
        attach = Action("populations attach", (population.name, "PATH"))
        remedy = Remedy("{} adds them.", attach)
        raise UserError(f'The texts of "{population.name}" are not on this machine.', remedy)
    return index


class CorpusReading:
    """The reading of one corpus on one subject, a round at a time."""

    def __init__(self, population: Population, subject: Subject, measures: MeasuringModels) -> None:
        search = index_of(population).search(subject.query, measures.embed, _FOUND, measures.notify)
        self._subject, self._measures = subject, measures
        most = MOST_READ[search.unit] if subject.statement else _NEAREST
        self._unread = _spread(search.matches, _MOST_OF_A_UNIT[search.unit])[:most]
        self.sample = CorpusSample(
            population.name,
            (),
            search.relevant,
            search.passages,
            search.unit,
            search.authorship,
            tuple(search.clusters),
        )

    @property
    def is_over(self) -> bool:
        sided = {read.match.unit for read in self.sample.passages if read.view != "neither"}
        return not self._unread or len(sided) >= ENOUGH_UNITS

    def read_more(self) -> None:
        statement = self._subject.statement
        size = _ROUND if self.sample.passages or not statement else _FIRST_ROUND
        matches, self._unread = self._unread[:size], self._unread[size:]
        if statement and matches:
            scores = self._measures.view_reader.read(statement, [match.text for match in matches])
            read = tuple(map(ReadPassage, matches, scores))
        else:
            read = tuple(ReadPassage(match, None) for match in matches)
        self.sample = replace(self.sample, passages=self.sample.passages + read)


def _spread(matches: Sequence[Match], most: int) -> list[Match]:
    """Keep only the nearest few passages of each author, document or section."""
    seen: Counter[int] = Counter()
    kept = []
    for match in matches:
        seen[match.unit] += 1
        if seen[match.unit] <= most:
            kept.append(match)
    return kept


def read_corpora(
    subject: Subject,
    populations: Sequence[Population],
    measures: MeasuringModels,
    cancelled: Callable[[], bool],
) -> Iterator[tuple[CorpusSample, bool]]:
    """Read the corpora by turns. Yield each sample as it grows, and whether it is now whole."""
    readings: dict[str, CorpusReading] = {}
    waiting = list(populations)
    while waiting and not cancelled():
        population = waiting.pop(0)
        if population.name not in readings:
            readings[population.name] = CorpusReading(population, subject, measures)
        reading = readings[population.name]
        reading.read_more()
        yield reading.sample, reading.is_over
        if not reading.is_over:
            waiting.append(population)


def find_passages(
    population: Population, words: Sequence[str], limit: int, measures: MeasuringModels
) -> list[Passage]:
    """Return the sentences that hold all the words or, if none does, those nearest in meaning."""
    from engine.corpus.terms import search_lemmas
    from engine.populations import corpora

    index = index_of(population)
    if not (wanted := search_lemmas(list(words))):
        raise UserError("Function words and numbers are not indexed. Add a word with a meaning.")
    if found := corpora.quote(population, [[word] for word in wanted], limit):
        return found
    matches = index.search(" ".join(words), measures.embed, limit, measures.notify).matches
    return [Passage(match.source, match.text) for match in islice(matches, limit)]


def context_of(turn: Turn, name: str, position: int) -> list[Match]:
    """Return a passage that a turn has read, with those around it in its document."""
    from engine.populations.corpora import population_of

    column = next((column for column in turn.columns if column.name == name), None)
    if not (population := column and population_of(column)):
        raise UserError(f'"{name}" has been removed or made anew, so its texts cannot be opened.')
    return index_of(population).context(position, _AROUND)
