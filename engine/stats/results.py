"""A session's tallies and findings, which are worked out from its responses when asked for."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb
from typing import NamedTuple, TypeVar

from engine.core.insight import Findings, Insight, Summary
from engine.core.text import counted, listed
from engine.core.turn import Response, Status, Turn
from engine.stats.compare import RelatedTests, corrected, significant
from engine.stats.grouping import grouped, opposed, part_of_error_rate
from engine.stats.habits import with_habits_from_session
from engine.stats.memory import Memory
from engine.stats.questions import (
    MIN_RESPONSES,
    AskedQuestion,
    corpus_statistics,
)
from engine.stats.ranking import ranked
from engine.stats.responses import (
    ResponseSample,
    compare_opposites,
    compare_populations,
    describe,
    explain_silence,
)

T = TypeVar("T")

_LOADED = 3  # Questions held at once, so that memory follows a question's size, not the session's.
_NAMED_TURNS = 5


class _Asked(NamedTuple):
    """This is one question, as far as its outcome depends on the session."""

    groups: list[list[Turn]]  # Its own turns, and then those of each opposite question.
    names: list[str]  # The populations that are tallied and tested.


class _Outcome(NamedTuple):
    """This is one question's tallies and tests, corrected for that question's tests alone."""

    turns: tuple[int, ...]
    summaries: dict[str, Summary]
    differences: list[RelatedTests]
    stances: list[RelatedTests]
    notes: list[str]

    def findings(self) -> Findings:
        insights, stance = ranked(significant(self.differences)), ranked(significant(self.stances))
        return Findings(dict(self.summaries), insights, stance, " ".join(self.notes), self.turns)


def _work_out(
    question: AskedQuestion, opposites: Sequence[AskedQuestion], names: list[str]
) -> _Outcome:
    """Tally and test some of a question's populations, on all that it holds at present."""
    source, samples = question.origin(), question.samples(names)
    differences, alike = [], []
    for a, b in combinations(samples.values(), 2):
        part = part_of_error_rate(question.turns_of(a.name), question.turns_of(b.name))
        tests = corrected(compare_populations(source, a, b, part))
        differences += tests
        if not significant(tests):
            alike.append((a, b, part))
    stances = []
    for opposite in opposites:
        sources = (source, opposite.origin())
        for name, other in opposite.samples(n for n in samples if n in opposite.columns).items():
            part = part_of_error_rate(question.turns_of(name), opposite.turns_of(name))
            stances.append(compare_opposites(sources, samples[name], other, part))
    notes = list(_notes(question, names, samples, alike))
    if stances and not significant(stances) and question.turns[-1].status != "running":
        notes.append(
            "No population's stance differs significantly from that on the opposite question."
        )
    summaries = {name: question.summary(name, samples.get(name)) for name in names}
    return _Outcome(source.turns, summaries, differences, corrected(stances), notes)


def _notes(
    question: AskedQuestion,
    names: list[str],
    samples: dict[str, ResponseSample],
    alike: list[tuple[ResponseSample, ResponseSample, float]],
) -> Iterator[str]:
    """Say why there are no insights, or what to keep in mind about them."""
    turn = question.turns[-1]
    if turn.stopped:
        yield f"The turn was {turn.status}, so its tallies lean towards short responses."
    if reason := _why_not_tested(turn, names):
        yield reason
        return
    if turn.status == "running":
        yield "Provisional until the turn ends: short responses finish first."
        return
    if turn.stopped:
        usable = sum(int(question.fair(name).sum()) for name in names)
        yield (
            f"Its tests are stricter, and use only {counted(usable, 'response')}: those "
            "that were begun before any that is unfinished."
        )
    if len(question.turns) > 1:
        numbers = listed([str(turn.number) for turn in question.turns[-_NAMED_TURNS:]])
        earlier = "… " if len(question.turns) > _NAMED_TURNS else ""
        yield (
            f"Turns {earlier}{numbers} ask the same, so their responses "
            "are tallied and tested together. A repeated look is tested more strictly, so it "
            "takes many more responses to find more."
        )
    if untested := [question.columns[name].label for name in names if name not in samples]:
        yield (
            f"Too few to test {listed(untested)}: it takes {MIN_RESPONSES} responses to each stem."
        )
    if alike:
        pairs = [f"{a.column.label} against {b.column.label}" for a, b, _ in alike]
        which = "" if len(alike) == comb(len(samples), 2) else f" for {listed(pairs)}"
        yield f"No difference is significant{which}. {explain_silence(alike)}"


def _why_not_tested(turn: Turn, names: list[str]) -> str | None:
    if not turn.scorer:
        return "The responses were not analysed, so nothing is tested until they are rescored."
    if not turn.settings.testable:
        name = "Beam search" if turn.settings.beams else "Greedy decoding"
        samples = "independent samples" if turn.settings.decoder == "stochastic-beam" else "samples"
        return f"{name} gives no {samples}: its responses are shown and tallied, never tested."
    if len(names) < 2:
        return "Insights compare populations. Ask two or more."
    return None


class Tally:
    """A tally keeps a question's findings up to date as its latest turn's responses arrive."""

    def __init__(self, question: AskedQuestion, work_out: Callable[[], _Outcome]) -> None:
        self._question, self._work_out = question, work_out

    def add(self, responses: Iterable[Response]) -> None:
        self._question.add(responses)

    def findings(self, status: Status) -> Findings:
        self._question.turns[-1] = replace(self._question.turns[-1], status=status)
        return self._work_out().findings()


class Reviewed(NamedTuple):
    """This is one question's turns, with its tallies and its part of the session's findings."""

    turns: list[Turn]
    findings: Findings


class ResponseResults:
    """This gives the findings of a session's turns. It reads their responses as it needs them."""

    def __init__(
        self,
        turns: Sequence[Turn],
        read: Callable[[Turn], Iterable[Response]],
        memory: Memory | None = None,
    ) -> None:
        self._groups, self._read, self._memory = grouped(turns), read, memory
        self._has_statistics: dict[tuple[str, str], bool] = {}
        self._loaded: dict[int, AskedQuestion] = {}
        against = {turn.stems: turn.opposes for turn in turns if turn.opposes}
        self._opposite_stems = {second: first for first, second in against.items()} | against

    def tally(self, turn: Turn) -> Tally:
        """Start the tally of a turn, with those before it that asked the same or the opposite."""
        questions = list(map(self._question, self._up_to(turn)))
        names = [column.name for column in questions[0].turns[-1].columns]
        return Tally(questions[0], lambda: self._outcome_of(questions, names))

    def _outcome_of(self, questions: list[AskedQuestion], names: list[str]) -> _Outcome:
        asked = _Asked([question.turns for question in questions], names)
        return self._recall([asked], lambda: _work_out(questions[0], questions[1:], names))

    def findings(self, turn: Turn) -> Findings:
        """Return a turn's findings, as they stood when it ended."""
        groups = self._up_to(turn)
        latest = groups[0][-1] = replace(groups[0][-1], status=turn.status)
        return self._outcome(_Asked(groups, [column.name for column in latest.columns])).findings()

    def overall(self, turns: Sequence[Turn] | None = None) -> Findings:
        """Return what holds over these turns' questions, or over all the session's."""
        return self.review(turns)[0]

    def review(self, turns: Sequence[Turn] | None = None) -> tuple[Findings, list[Reviewed]]:
        """Return the overall findings, and each question's tallies with its part of them.

        A finding must hold both among its own question's tests and among all the questions'.
        """
        numbers = {turn.number for turn in turns or ()}
        groups = [g for g in self._groups if not turns or any(t.number in numbers for t in g)]
        asked = []
        for at, group in enumerate(groups):
            opposites = [earlier for earlier in groups[:at] if opposed(group, earlier)]
            names = list(dict.fromkeys(column.name for turn in group for column in turn.columns))
            asked.append(_Asked([group, *opposites], names))
        overall, parts = self._recall(
            asked, lambda: _together(groups, list(map(self._outcome, asked))), "all"
        )
        return overall, list(map(Reviewed, groups, parts))

    def descriptions(self, turn: Turn | None = None) -> list[Insight]:
        """Describe each population on one turn's question, or on them all."""
        found = []
        for group in self._up_to(turn)[:1] if turn else self._groups:
            question = self._question(group)
            source = question.origin()
            for name, sample in question.samples(question.columns).items():
                found += describe(source, sample, part_of_error_rate(question.turns_of(name)))
        return found

    def _up_to(self, turn: Turn) -> list[list[Turn]]:
        """Return the turns of its question and then those of each opposite, without later ones."""
        cut = ([t for t in group if t.number <= turn.number] for group in self._groups)
        groups = [group for group in cut if group]
        same = next(group for group in groups if group[-1].number == turn.number)
        return [same, *(group for group in groups if opposed(same, group))]

    def _outcome(self, asked: _Asked) -> _Outcome:
        def work_out() -> _Outcome:
            question, *opposites = map(self._question, asked.groups)
            return _work_out(question, opposites, asked.names)

        return self._recall([asked], work_out)

    def _recall(self, asked: list[_Asked], work_out: Callable[[], T], name: str = "") -> T:
        """Work out something about finished questions only if it is not remembered."""
        groups = [group for question in asked for group in question.groups]
        turns = [turn for group in groups for turn in group]
        if not self._memory or any(turn.status == "running" for turn in turns):
            return work_out()
        columns = {(column.name, column.hash): column for turn in turns for column in turn.columns}
        for key in columns.keys() - self._has_statistics.keys():
            self._has_statistics[key] = corpus_statistics(columns[key]) is not None
        fingerprint = self._memory.fingerprint(
            turns,
            name,
            [question.names for question in asked],
            [self._opposite_stems.get(group[0].stems) for group in groups],
            [self._has_statistics[key] for key in columns],
        )
        return self._memory.recall(name or str(groups[0][-1].number), fingerprint, work_out)

    def _question(self, turns: list[Turn]) -> AskedQuestion:
        """Read the responses of turns that ask the same, or those of them not yet loaded."""
        question = self._loaded.pop(turns[0].number, None)
        if not question or len(question.turns) > len(turns):
            question = AskedQuestion(turns[0], self._opposite_stems.get(turns[0].stems, ()))
            question.add(self._read(turns[0]))
        for turn in turns[len(question.turns) :]:
            question.begin(turn)
            question.add(self._read(turn))
        question.turns = list(turns)  # A tally may have left another status on the last.
        self._loaded[turns[0].number] = question
        self._loaded = dict(list(self._loaded.items())[-_LOADED:])
        return question


def _together(
    groups: list[list[Turn]], outcomes: list[_Outcome]
) -> tuple[Findings, list[Findings]]:
    """Correct the tests of several questions together. Return all findings, and each question's."""
    found = significant(t for outcome in outcomes for t in outcome.differences)
    insights = ranked(with_habits_from_session(found))
    stance = ranked(significant(t for outcome in outcomes for t in outcome.stances))
    insights_of, stance_of = _by_first_turn(insights), _by_first_turn(stance)
    parts, lines = [], []
    for group, outcome in zip(groups, outcomes, strict=True):
        first, last = group[0].number, group[-1]
        note = " ".join([*outcome.notes, *_what_is_lost(outcome, insights_of[first])])
        parts.append(Findings(dict(outcome.summaries), insights_of[first], stance_of[first], note))
        if note:
            lines.append(f'On "{last.question}": {note}')
    return Findings({}, insights, stance, "\n".join(lines)), parts


def _by_first_turn(insights: Iterable[Insight]) -> dict[int, list[Insight]]:
    found = defaultdict(list)
    for insight in insights:
        found[insight.source.turns[0]].append(insight)
    return found


def _what_is_lost(outcome: _Outcome, kept: list[Insight]) -> Iterator[str]:
    """Name the pairs that differ on a question alone, but not once the others are allowed for."""
    alone = significant(outcome.differences)
    pairs = {frozenset(insight.populations): " against ".join(insight.labels) for insight in alone}
    kept_pairs = {frozenset(i.populations) for insight in kept for i in (insight, *insight.also)}
    if lost := [words for pair, words in pairs.items() if pair not in kept_pairs]:
        yield (
            f"What this question alone showed of {listed(lost)} is not significant once the other "
            f"questions are allowed for. The insights of turn {outcome.turns[-1]} give it."
        )
