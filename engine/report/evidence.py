"""From an insight, a class or a term to the responses and the real sentences behind it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import NamedTuple, Self

from engine.core.errors import UserError
from engine.core.insight import Insight, named
from engine.core.population import Population
from engine.core.text import composed
from engine.core.turn import Classes, Column, Passage, Response, Turn
from engine.core.views import CorpusSample
from engine.corpus.search import Quoted
from engine.corpus.terms import class_terms, places, terms, words, words_and_numbers
from engine.measures.classes import ClassMatcher
from engine.sessions.reader import SessionReader

BINS = 10  # Of sentiment, from -1 to 1.
Places = list[tuple[int, int]]
Side = tuple[str, tuple[int, ...]]  # A population, and the numbers of some turns.


class Focus(NamedTuple):
    """A focus chooses responses of some populations and turns: all, or those with a term."""

    sides: tuple[Side, ...]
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
        """Take the text as a class's name, or else as a word in any form or as a phrase."""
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
    """This is a response that is shown as an example."""

    turn: int
    response: Response
    places: Places  # Of the term in its text.


@dataclass
class Examples:
    """These are a population's responses that hold a term: their count and the first few."""

    population: str
    label: str
    responses: int = 0
    holding: int = 0  # Those that hold the term. The rest is of them alone.
    sum: float = 0
    histogram: list[int] = field(default_factory=lambda: [0] * BINS)
    shown: list[Shown] = field(default_factory=list)  # The first drawn: no one has picked them.

    def add(self, response: Response) -> None:
        self.holding += 1
        if (score := response.sentiment) is not None:
            self.sum += score
            place = int((score + 1) * BINS / 2)  # A regression head may pass -1 or 1.
            self.histogram[max(0, min(BINS - 1, place))] += 1

    @property
    def share(self) -> float:
        return self.holding / max(1, self.responses)

    @property
    def mean(self) -> float | None:
        return self.sum / scored if (scored := sum(self.histogram)) else None

    @property
    def shape(self) -> list[float]:
        """These are shares of all its responses, so that a handful looks like a handful."""
        return [count / max(1, self.responses) for count in self.histogram]


def gather(session: SessionReader, focus: Focus, limit: int) -> list[Examples]:
    """Count each side of a focus, and keep up to `limit` of its responses."""
    return gather_all(session, [focus], limit)[0]


def gather_all(
    session: SessionReader,
    focuses: Sequence[Focus],
    limit: int,
    may_show: Callable[[Turn, Response], bool] = lambda *_: True,
) -> list[list[Examples]]:
    """Do as `gather` does for each focus. A side's responses are read once for them all."""
    wanted: dict[Side, set[_Sought]] = defaultdict(set)
    for focus in focuses:
        for side in focus.sides:
            wanted[side].add(_Sought.of(focus))
    turns = {number: session.turn(number) for number in {n for _, ns in wanted for n in ns}}
    asked = {
        (name, numbers): [turns[n] for n in numbers if _label(turns[n], name)]
        for name, numbers in wanted
    }
    counts = {
        side: _count(session, side[0], asked[side], sought, limit, may_show)
        for side, sought in wanted.items()
    }

    def examples(focus: Focus, side: Side) -> Examples:
        found = counts[side][_Sought.of(focus)]
        if len({name for name, _ in focus.sides}) == len(focus.sides):
            return found
        return replace(found, label=f'{found.label} after "{asked[side][-1].question}"')

    return [[examples(focus, side) for side in focus.sides] for focus in focuses]


def _label(turn: Turn, population: str) -> str:
    """Return a population's label in a turn, or nothing if the turn did not ask it."""
    return next((column.label for column in turn.columns if column.name == population), "")


class _Sought(NamedTuple):
    """What a focus looks for in a response, whoever gave it."""

    term: str | None
    is_class: bool = False
    as_written: bool = False

    @classmethod
    def of(cls, focus: Focus) -> Self:
        return cls(focus.term, focus.is_class, focus.as_written)

    def finder(self, classes: Classes) -> Callable[[str], Places]:
        """Return a function that gives its places in a text."""
        if (term := self.term) is None:
            return lambda _: []
        if self.is_class or self.as_written:
            return ClassMatcher({term: classes.get(term, []) if self.is_class else [term]}).places
        return lambda text: places(text, term)


def _count(
    session: SessionReader,
    population: str,
    turns: list[Turn],
    wanted: set[_Sought],
    limit: int,
    may_show: Callable[[Turn, Response], bool],
) -> dict[_Sought, Examples]:
    """A response holds a term here just where the tests count it as holding it."""
    found = {sought: Examples(population, _label(turns[-1], population)) for sought in wanted}
    finders = {sought: sought.finder(turns[-1].classes) for sought in wanted}
    written = [sought for sought in wanted if sought.as_written]
    needs_terms = any(s.term and not (s.is_class or s.as_written) for s in wanted)

    def held_by(response: Response) -> set[_Sought]:
        text = response.completion.text
        held = {_Sought(None), *(_Sought(name, is_class=True) for name in response.classes)}
        held.update(sought for sought in written if finders[sought](text))
        if needs_terms:
            held.update(map(_Sought, terms(text)))
        return held & wanted

    total = 0
    firsts: dict[_Sought, list[tuple[int, int, Response]]] = defaultdict(list)
    for turn, cell in ((t, c) for t in turns for c in t.draws if c.population == population):
        kept: Counter[_Sought] = Counter()
        for response in session.responses_of(turn, cell):
            total += 1
            for sought in held_by(response):
                found[sought].add(response)
                if kept[sought] < limit and may_show(turn, response):
                    kept[sought] += 1
                    firsts[sought].append((kept[sought], turn.number, response))
    for sought, examples in found.items():
        chosen = sorted(firsts[sought], key=lambda entry: entry[0])[:limit]
        examples.responses = total
        examples.shown = [Shown(n, r, finders[sought](r.completion.text)) for _, n, r in chosen]
    return found


class Quoter:
    """It finds real passages behind an insight or a term, always on the question's subject."""

    def __init__(self, session: SessionReader, turns: Iterable[Turn]) -> None:
        self._turns = {turn.number: turn for turn in turns}
        self._read = {
            (turn.number, sample.population): sample
            for turn in self._turns.values()
            for sample in session.passages(turn)
        }
        self._populations: dict[tuple[str, str], Population | None] = {}
        self._found: dict[object, list[Passage] | None] = {}

    def __call__(
        self, insight: Insight, limit: int, may_quote: Callable[[str], bool] = lambda _: True
    ) -> Iterator[Quoted]:
        from engine.stats.passages import terms_of  # The UI imports this file, and not scipy.

        turn = self._turns[insight.source.turns[-1]]
        if turn.kind != "question":  # Its insights carry their own quotations.
            names = [column.name for column in turn.columns] or insight.populations[:1]
            if all(map(may_quote, names)):
                label = " and ".join(insight.labels)
                yield Quoted(insight.populations[0], label, list(insight.quotations))
            return
        columns = {c.name: c for n in insight.source.turns for c in self._turns[n].columns}
        wanted = terms_of(insight) if insight.term or not turn.subject else []
        for name in filter(may_quote, insight.populations):
            sample = self._read.get((turn.number, name))
            if sample and (passages := _from_both_sides(sample, wanted, limit)):
                yield Quoted(name, columns[name].label, passages)
            else:
                coverage = insight.source.coverage.get(name)
                subject = turn.subject.query if turn.subject else coverage.word if coverage else ""
                yield from self.quote([columns[name]], wanted, limit, subject)

    def quote(
        self, columns: Iterable[Column], wanted: list[str], limit: int, subject: str = ""
    ) -> Iterator[Quoted]:
        """Search the corpora for sentences with any of the terms, and on the subject if given."""
        from engine.corpus.index import EVERY
        from engine.populations import corpora

        for column in columns:
            if column.tuned and wanted not in ([], [EVERY]):
                key = (column.name, column.hash)
                if key not in self._populations:
                    self._populations[key] = corpora.population_of(column)
                if (search := (key, *wanted, limit, subject)) not in self._found:
                    population = self._populations[key]
                    self._found[search] = corpora.quote(population, [wanted], limit, subject)
                yield Quoted(column.name, column.label, self._found[search], subject)


def _from_both_sides(sample: CorpusSample, wanted: list[str], limit: int) -> list[Passage]:
    """Take passages that a turn read, for and against by turns, that hold any wanted term."""
    holding = [p for p in sample.passages if not wanted or terms(p.match.text).intersection(wanted)]
    sides = ([p for p in holding if p.view == view] for view in ("for", "against"))
    clear = filter(None, chain.from_iterable(zip_longest(*sides)))
    chosen = [*clear, *(passage for passage in holding if passage.view == "neither")]
    return [Passage(passage.match.source, passage.match.text) for passage in chosen[:limit]]
