"""From an insight, a class or a term to the responses and the real sentences behind it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from engine.core.errors import UserError
from engine.core.insight import Insight, named
from engine.core.population import Population
from engine.core.text import composed
from engine.core.turn import Classes, Column, Response, Turn
from engine.corpus.search import Quoted
from engine.corpus.terms import class_terms, places, terms, words, words_and_numbers
from engine.measures.classes import ClassMatcher
from engine.sessions.reader import SessionReader

BINS = 10  # Of sentiment, from -1 to 1.
Places = list[tuple[int, int]]


class Focus(NamedTuple):
    """The responses that hold a term, or all, in each of some populations and turns."""

    sides: tuple[tuple[str, tuple[int, ...]], ...]
    term: str | None = None
    is_class: bool = False
    as_written: bool = False  # For words that cannot be terms, such as "thou".

    @classmethod
    def of(cls, insight: Insight) -> Self:
        sources = filter(None, [insight.source, insight.against])
        sides = tuple((name, source.turns) for source in sources for name in insight.populations)
        return cls(sides, insight.term, insight.is_class)

    @classmethod
    def typed(cls, turns: Sequence[Turn], text: str = "") -> Self:
        """A class by its name; in quotes or failing that, a word in any form or a phrase."""
        names = dict.fromkeys(column.name for turn in turns for column in turn.columns)
        sides = tuple((name, tuple(turn.number for turn in turns)) for name in names)
        if not (text := composed(text.strip())):
            return cls(sides)
        if class_ := next((c for c in turns[-1].classes if c.lower() == text.lower()), None):
            return cls(sides, class_, is_class=True)
        if not words(text):
            raise UserError(f'"{text}" has no word to look for. Give a class, a word or a phrase.')
        found = class_terms([text.strip('"“”')])
        written = " ".join(words_and_numbers(text))
        return cls(sides, found[0] if found else written, as_written=not found)

    @property
    def subject(self) -> str:
        return named(self.term, self.is_class) if self.term else ""


class Shown(NamedTuple):
    turn: int
    response: Response
    places: Places  # Of the term in its text.


@dataclass
class Examples:
    """One side's."""

    population: str
    label: str
    responses: int = 0
    holding: int = 0  # Those that hold the term. The rest is of them alone.
    sum: float = 0
    histogram: list[int] = field(default_factory=lambda: [0] * BINS)
    shown: list[Shown] = field(default_factory=list)  # The first drawn: no one has picked them.

    @property
    def share(self) -> float:
        return self.holding / max(1, self.responses)

    @property
    def mean(self) -> float | None:
        return self.sum / scored if (scored := sum(self.histogram)) else None

    @property
    def shape(self) -> list[float]:
        """In shares of all its responses, so that a handful looks like a handful."""
        return [count / max(1, self.responses) for count in self.histogram]


def gather(session: SessionReader, focus: Focus, limit: int) -> list[Examples]:
    turns = {n: session.turn(n) for n in {n for _, numbers in focus.sides for n in numbers}}
    one_population = len({name for name, _ in focus.sides}) < len(focus.sides)
    found = []
    for name, numbers in focus.sides:
        own = [turns[n] for n in numbers if any(c.name == name for c in turns[n].columns)]
        label = next(column.label for column in own[-1].columns if column.name == name)
        grounds = Examples(name, f'{label} after "{own[-1].question}"' if one_population else label)
        _count(session, own, grounds, *_finders(focus, own[-1].classes), limit)
        found.append(grounds)
    return found


def _finders(
    focus: Focus, classes: Classes
) -> tuple[Callable[[Response], bool], Callable[[str], Places]]:
    """Whether a response counts, just as the tests count it, and where the term stands in it."""
    if (term := focus.term) is None:
        return lambda _: True, lambda _: []
    if focus.is_class:
        return lambda r: term in r.classes, ClassMatcher({term: classes.get(term, [])}).places
    if focus.as_written:
        matcher = ClassMatcher({term: [term]})
        return lambda r: bool(matcher(r.completion.text)), matcher.places
    return lambda r: term in terms(r.completion.text), lambda text: places(text, term)


def _count(
    session: SessionReader,
    turns: list[Turn],
    grounds: Examples,
    holds: Callable[[Response], bool],
    where: Callable[[str], Places],
    limit: int,
) -> None:
    firsts = []
    for turn in turns:
        for cell in (cell for cell in turn.draws if cell.population == grounds.population):
            place = 0
            for response in session.responses_of(turn, cell):
                grounds.responses += 1
                if holds(response):
                    grounds.holding, place = grounds.holding + 1, place + 1
                    firsts += [(place, turn.number, response)] * (place <= limit)
                    if (score := response.sentiment) is not None:
                        grounds.sum += score
                        bin_ = int((score + 1) * BINS / 2)  # A regression head may pass -1 or 1.
                        grounds.histogram[max(0, min(BINS - 1, bin_))] += 1
    firsts.sort(key=lambda entry: entry[0])
    grounds.shown = [Shown(n, r, where(r.completion.text)) for _, n, r in firsts[:limit]]


class Quoter:
    """It finds real sentences of the corpora behind an insight or a term."""

    def __init__(self, turns: Iterable[Turn]) -> None:
        self._turns = {turn.number: turn for turn in turns}
        self._populations: dict[tuple[str, str], Population | None] = {}

    def __call__(self, insight: Insight, limit: int) -> Iterator[Quoted]:
        from engine.stats.passages import terms_of  # The UI imports this file, and not scipy.

        columns = {c.name: c for n in insight.source.turns for c in self._turns[n].columns}
        topics = {name: coverage.word for name, coverage in insight.source.coverage.items()}
        return self.quote(
            map(columns.__getitem__, insight.populations), terms_of(insight), topics, limit
        )

    def quote(
        self, columns: Iterable[Column], terms: list[str], topics: Mapping[str, str], limit: int
    ) -> Iterator[Quoted]:
        """Sentences with any of the terms. Those on a population's topic too come first."""
        from engine.corpus.index import EVERY
        from engine.populations import corpora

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
