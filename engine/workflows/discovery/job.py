"""Running a discovery: the themes first, and then the statements. All is stored as it comes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import get_args

import numpy as np

from engine.core.discovery import Count, Discovered, Discovery, Theme, ThemeView, Trend, side_of
from engine.core.errors import Option, Remedy, UserError
from engine.core.events import Event, TurnEnded, TurnStarted, Viewed
from engine.core.insight import Insight, Origin
from engine.core.population import Population
from engine.core.progress import Progress
from engine.core.text import listed
from engine.core.turn import DEFAULT, Passage, Status
from engine.core.views import Subject, Verdict, View
from engine.questions.question import Question
from engine.questions.statements import for_and_against
from engine.sessions.writer import SessionWriter
from engine.stats import themes
from engine.stats.session import results_of
from engine.stats.themes import Measure, Scope, Test, ThemeStatistics
from engine.stats.views import corpus_view, verdict_by_count
from engine.workflows.discovery import bank
from engine.workflows.discovery.coding import Coder, Corpora
from engine.workflows.discovery.disputes import Search, Trial, spoken_of, trials_of
from engine.workflows.turns import NO_DECODING, TurnRunner

MAX_POPULATIONS = 30
# These words stand for a discovery where another turn has its question.
_DISAGREEMENT = "What do they disagree about?"
_SUBJECTS, _LIKES = "What do they talk about?", "What do they like and dislike?"
_QUOTED = 3  # Of each side, for each theme and population.
_CONFIRMED = 2  # Of each side, for each theme. These are the quotations that a report leads with.
_READ_AGAIN = 1_000  # The remarks that the view reader may read, for findings that have no side.
# The passages that may be read for statements, half of them in a first look at each. Appraisals get
# fewer, since their likes and dislikes have answered most of what could be asked.
_BUDGET, _BUDGET_FOR_APPRAISALS = 7_000, 600
_FIRST_LOOK, _MOST_TRIED = 8, 130


def with_texts(populations: Sequence[Population]) -> list[Population]:
    """Leave out those that have no corpus, as a base model has none."""
    if not (kept := [population for population in populations if population.card.corpus]):
        names = listed([f'"{population.name}"' for population in populations]) or "no one"
        raise UserError(f"There are no texts behind {names}. Name a population that has a corpus.")
    if len(kept) > MAX_POPULATIONS:
        raise UserError(
            f"There are {len(kept):,} populations, and the limit here is {MAX_POPULATIONS}.",
            Remedy("Choose some with {}, or merge them with {}.", Option("group"), Option("band")),
        )
    return kept


class Job:
    """It carries out one discovery, as a turn of a session that is followed by its statements."""

    def __init__(
        self,
        runner: TurnRunner,
        session: SessionWriter,
        populations: Sequence[Population],
        cancelled: Callable[[], bool],
    ) -> None:
        self._runner, self._session, self._cancelled = runner, session, cancelled
        self._populations, self._corpora = populations, Corpora(populations)
        self._tests: list[Test] = []
        self._withdrawn = 0  # The tests that were made again after a closer reading.

    def run(
        self, own: Sequence[Subject], has_sides: bool | None, handling: Sequence[str]
    ) -> Iterator[Event]:
        """`own` holds the user's statements, and `handling` says how their files were read."""
        corpora, session = self._corpora, self._session
        self._coder = coder = Coder(corpora, self._runner.measures, has_sides)
        if not coder.code(self._cancelled):
            return
        words = _DISAGREEMENT if len(self._populations) > 1 else _SUBJECTS
        words = _LIKES if coder.has_sides else words
        question = Question(words, (), subject=Subject(words))  # A subject records the models used.
        turn = self._runner.draft(session, question, self._populations, NO_DECODING, None)
        self._turn = turn = replace(
            turn, kind="discovery", subject=None, scorer=DEFAULT if coder.has_sides else None
        )
        labels = {column.name: column.label for column in turn.columns}
        self._source = Origin(
            "texts", (turn.number,), labels, turn.question, counted=corpora.counted
        )
        self._test_themes(range(len(coder.themes)))
        if coder.has_sides:
            self._read_again()
        self._described: dict[int, Theme] = {}
        self._found = Discovery(
            labels,
            corpora.counted,
            coder.has_sides,
            periods=tuple(corpora.periods),
            handling=tuple(handling),
        )
        self._test()
        session.save_discovery(turn, self._found, coder.rows())
        status: Status = "interrupted"
        try:
            yield self._announced()
            yield from self._statements(own)
            status = "cancelled" if self._cancelled() else "complete"
        finally:
            self._turn = replace(turn, status=status)
            self._found = replace(self._found, note=" ".join(self._notes()))
            session.save_discovery(self._turn, self._found)
        yield self._announced()

    def _announced(self) -> Discovered:
        return Discovered(self._turn, self._found, results_of(self._session).findings(self._turn))

    def _test_themes(self, chosen: Sequence[int]) -> None:
        """Add some themes' tests to those that are judged together, in place of any before."""
        coder = self._coder
        self._statistics = ThemeStatistics(coder.coding, self._source, self._corpora.periods)
        kept = [test for test in self._tests if test.theme not in chosen]
        # The share that raises a theme does not depend on sides, so that is the same test again.
        self._withdrawn += sum(
            test.theme in chosen and not _is_sideless(test.insight) for test in self._tests
        )
        self._tests = kept
        measures: Sequence[Measure] = get_args(Measure) if coder.has_sides else ("theme",)
        for theme, measure in product(chosen, measures):
            self._tests += self._statistics.differences(theme, coder.themes[theme][0], measure)
            self._tests += self._statistics.changes(theme, coder.themes[theme][0], measure)

    def _significant(self) -> list[Test]:
        found = themes.significant(self._tests, self._withdrawn)
        return themes.without_repeats(found, self._coder.parts)

    def _read_again(self) -> None:
        """Where a finding has no side, tone may have missed what is said of its theme."""
        coder, room, read = self._coder, _READ_AGAIN, set[int]()
        sideless = (test.theme for test in self._significant() if _is_sideless(test.insight))
        for theme in dict.fromkeys(sideless):
            if (size := len(coder.mentions(theme))) <= room and not self._cancelled():
                coder.read_again(theme)
                room -= size
                read.update(coder.parts[theme])
        if read:
            self._test_themes([at for at, parts in enumerate(coder.parts) if read & set(parts)])

    def _describe(self, theme: int) -> Theme:
        """Tally a theme, and choose its quotations."""
        coder, statistics = self._coder, self._statistics
        sides: list[View] = ["for", "against"] if coder.has_sides else ["neither"]

        def verdict(count: Count) -> Verdict | None:
            return verdict_by_count(count.sides) if coder.has_sides else None

        for side in sides:
            coder.confirm(theme, Scope(statistics.everyone), side, _CONFIRMED)
        views = []
        for at, population in enumerate(self._populations):
            count = statistics.count(theme, Scope([at]))
            quoted = [coder.quotations(theme, Scope([at]), side, _QUOTED) for side in sides]
            quotations = tuple(quotation for side in quoted for _, quotation in side)
            periods = statistics.by_period(theme, [at])
            views.append(ThemeView(population.name, count, verdict(count), quotations, periods))
        count = statistics.count(theme, Scope(statistics.everyone))
        periods = statistics.by_period(theme, statistics.everyone)
        parts = tuple(coder.themes[part][0] for part in coder.parts[theme] if part != theme)
        return Theme(*coder.themes[theme], tuple(views), count, verdict(count), periods, parts)

    def _test(self) -> None:
        """Judge all the tests so far. A broad theme is shown only if it has a finding."""
        found = self._significant()
        insights = _in_order(list(map(self._quoted, found)))
        narrow = range(len(self._coder.vocabulary.themes))
        shown = sorted({*narrow, *(t.theme for t in found if not t.insight.source.subject)})
        for done, theme in enumerate(shown):
            if theme not in self._described:
                self._runner.measures.notify(
                    Progress("Choosing quotations", done, len(shown), "themes")
                )
                self._described[theme] = self._describe(theme)
        described = sorted(map(self._described.__getitem__, shown), key=lambda t: -t.overall.raised)
        self._found = replace(
            self._found,
            themes=tuple(described),
            insights=tuple(insights),
            tests=len(self._tests) + self._withdrawn,
        )

    def _quoted(self, test: Test) -> Insight:
        """Give an insight the best of the remarks that show it."""
        insight, quotations = test.insight, list[Passage]()
        if insight.source.subject:  # Its passages are those of its statement's turn.
            return insight
        for at, scope in enumerate(test.scopes):
            when = f" ({insight.periods[at]})" if insight.periods else ""
            if not (view := _side_to_quote(insight, at)):
                continue
            self._coder.confirm(test.theme, scope, view, _QUOTED)
            best = self._coder.quotations(test.theme, scope, view, _QUOTED)
            for whose, quoted in [pair for pair in best if pair[1].is_sure] or best[:1]:
                source = f"{whose.card.label}{when}, {quoted.source}"
                quotations.append(Passage(source, quoted.text))
        return replace(insight, quotations=tuple(quotations))

    def _statements(self, own: Sequence[Subject]) -> Iterator[Event]:
        coder, measures, populations = self._coder, self._runner.measures, self._populations
        budget = _BUDGET_FOR_APPRAISALS if coder.has_sides else _BUDGET
        first_look = _FIRST_LOOK * len(populations)
        chosen = dict.fromkeys([*own, *self._general(min(_MOST_TRIED, budget // 2 // first_look))])
        trials = trials_of(list(chosen), populations, measures, self._cancelled)
        self._found = replace(self._found, statements=tuple(t.subject.title for t in trials))
        # Each of the user's own statements may be read to its end, whatever that costs.
        search = Search(trials, budget + 16 * first_look * len(own), measures, self._cancelled)
        for trial in search.disputes():
            yield from self._show(trial)
        if not coder.has_sides:
            for trial in search.agreements():
                yield from self._show(trial)

    def _general(self, most: int) -> list[Subject]:
        """Choose the bank's nearest statements, and the best topics of the texts themselves."""
        vocabulary, statements, topics = self._coder.vocabulary, bank.shipped(), list[Subject]()
        if self._coder.has_sides:
            statements = [one for one in statements if not vocabulary.themes_in(one.query)]
        else:
            mined = list(map(for_and_against, vocabulary.topics))
            topics = list(spoken_of(mined, self._populations, self._runner.measures))[: most // 3]
        nearness = spoken_of(statements, self._populations, self._runner.measures)
        return [*sorted(nearness, key=lambda one: -nearness[one])[: most - len(topics)], *topics]

    def _show(self, trial: Trial) -> Iterator[Event]:
        """Store a statement as an ordinary turn."""
        session, question = self._session, Question(trial.subject.title, (), subject=trial.subject)
        turn = self._runner.draft(session, question, self._populations, NO_DECODING, None)
        # It is claimed first, so that no crash can leave it to be tested as if it had been asked.
        self._found = replace(self._found, turns=(*self._found.turns, turn.number))
        if self._corpora.periods:
            self._add_trends(trial, turn.number)
        session.save_discovery(self._turn, self._found)
        session.begin(turn)
        for sample in trial.samples:
            session.add_passages(turn, sample)
        session.mark(turn, "complete")
        yield TurnStarted(turn, [])
        yield from (Viewed(corpus_view(turn, sample), is_whole=True) for sample in trial.samples)
        yield TurnEnded(replace(turn, status="complete"), results_of(session).findings(turn))
        yield self._announced()

    def _add_trends(self, trial: Trial, number: int) -> None:
        """Tally and test by period the passages that were read on a statement."""
        corpora, read = self._corpora, [sample.passages for sample in trial.samples]
        rows = [corpora.starts[at] + p.match.position for at, some in enumerate(read) for p in some]
        lean = np.array([[{"for": 1, "against": -1}.get(p.view, 0)] for some in read for p in some])
        coding = self._coder.coding.only(np.array(rows))
        coding = replace(coding, raised=np.ones(lean.shape, bool), lean=lean)
        source = replace(self._source, subject=trial.subject)
        statistics = ThemeStatistics(coding, source, corpora.periods)
        trends = [
            Trend(number, one.name, tuple(count.sides for count in statistics.by_period(0, [at])))
            for at, one in enumerate(self._populations)
        ]
        self._found = replace(self._found, trends=(*self._found.trends, *trends))
        self._tests += statistics.changes(0, trial.subject.title, "liking")
        self._test()

    def _notes(self) -> Iterator[str]:
        if self._turn.stopped:
            yield f"The discovery was {self._turn.status} before it had tried every statement."
        if not self._found.themes:
            yield "No subject is raised often enough to be a theme. More texts would help."
        if not self._found.periods and any(passage.date for passage in self._corpora.passages):
            yield "All the texts have the same date, so nothing is shown over time."


def _is_sideless(insight: Insight) -> bool:
    return insight.kind.startswith("theme")


def _in_order(insights: list[Insight]) -> list[Insight]:
    """Those that have a side come first, the surest first. In the rest, populations take turns."""
    insights = sorted(insights, key=lambda i: min(one.p for one in (i, *i.also)))
    seen: Counter[str] = Counter()
    rounds = []
    for insight in insights:
        whose = insight.populations[0]
        if is_sideless := _is_sideless(insight):
            seen[whose] += 1
        rounds.append(seen[whose] if is_sideless else 0)
    return [insights[at] for at in sorted(range(len(insights)), key=rounds.__getitem__)]


def _side_to_quote(insight: Insight, at: int) -> View | None:
    """Choose the side that shows what an insight says of one of its scopes, if any can."""
    is_higher = insight.values[at] > insight.values[1 - at]
    measure, sides = insight.kind.removesuffix("-change"), insight.sides[at]
    if measure == "liking":
        return "for" if is_higher else "against"
    if not is_higher:
        return None
    if measure == "theme":
        return side_of(sides.in_favour - sides.against)
    return "for" if measure == "praise" else "against"
