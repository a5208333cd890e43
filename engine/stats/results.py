"""A session's turns, read into studies as they are needed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from engine.core.insight import Findings, Insight, unfolded
from engine.core.text import listed
from engine.core.turn import Response, Turn
from engine.sessions.reader import SessionReader
from engine.stats.families import Pooled
from engine.stats.grouping import grouped, opposed
from engine.stats.ranking import ranked
from engine.stats.study import Study
from engine.stats.tally import Look, Tally, remarks

_KEPT = 3  # Studies held at once, so that memory follows a question's size and not the session's.


class Reviewed(NamedTuple):
    turns: list[Turn]
    findings: Findings


def _pairs(insights: Iterable[Insight]) -> dict[frozenset[str], str]:
    return {frozenset(own.populations): " against ".join(own.labels) for own in insights}


def _by_study(insights: Iterable[Insight]) -> dict[int, list[Insight]]:
    found = defaultdict(list)
    for insight in insights:
        found[insight.source.turns[0]].append(insight)
    return found


class SessionResults:
    def __init__(self, turns: Sequence[Turn], read: Callable[[Turn], Iterable[Response]]) -> None:
        self._groups, self._read = grouped(turns), read
        self._loaded: dict[int, Study] = {}
        against = {turn.stems: turn.opposes for turn in turns if turn.opposes}
        self._opposites = {second: first for first, second in against.items()} | against

    def tally(self, turn: Turn) -> Tally:
        """A turn with those before it that asked the same or the opposite."""
        own, groups = self._up_to(turn)
        opposites = [self._study(group) for group in groups if opposed(own, group)]
        return Tally(self._study(own), opposites)

    def findings(self, turn: Turn) -> Findings:
        return self.tally(turn).findings(turn.status)

    def overall(self, turns: Sequence[Turn] | None = None) -> Findings:
        """Of these turns' questions or of all, with false discoveries controlled over the lot."""
        return self.review(turns)[0]

    def review(self, turns: Sequence[Turn] | None = None) -> tuple[Findings, list[Reviewed]]:
        """The overall findings, and each study's tallies with its part of them."""
        numbers = {turn.number for turn in turns or ()}
        groups = [g for g in self._groups if not turns or any(t.number in numbers for t in g)]
        differences, stances, studies = Pooled(), Pooled(), {}
        for number, group in enumerate(groups):
            look = self._look(group)
            pairs, names = look.pairs(), list(look.study.asked)
            own = differences.add([family for pair in pairs for family in pair.families()])
            opposites = [earlier for earlier in groups[:number] if opposed(group, earlier)]
            tests = [f for earlier in opposites for f in look.stances(self._study(earlier))]
            no_stance = bool(tests) and not stances.add(tests)
            remarked = list(remarks(look, names, pairs, own, no_stance))
            studies[group[0].number] = (group, look.summaries(names), _pairs(own), remarked)
        overall = Findings({}, ranked(differences.significant()), ranked(stances.significant()), "")
        found, stated = _by_study(overall.insights), _by_study(overall.stance)
        reviewed, lines = [], []
        for first, (group, summaries, alone, remarked) in studies.items():
            kept = _pairs(unfolded(found[first]))
            if lost := [words for pair, words in alone.items() if pair not in kept]:
                remarked.append(
                    f"What this question alone showed of {listed(lost)} is not significant once "
                    "the other questions are allowed for."
                )
            note = " ".join(remarked)
            reviewed.append(Reviewed(group, Findings(summaries, found[first], stated[first], note)))
            more = f' "insights --turn {group[-1].number}" gives it.' * bool(lost)
            lines += [f'On "{group[-1].question}": {note}{more}'] * bool(note)
        return replace(overall, note="\n".join(lines)), reviewed

    def descriptions(self, turn: Turn | None = None) -> list[Insight]:
        """Of one turn's study, or of them all."""
        groups = [self._up_to(turn)[0]] if turn else self._groups
        return [insight for group in groups for insight in self._look(group).descriptions()]

    def _up_to(self, turn: Turn) -> tuple[list[Turn], list[list[Turn]]]:
        """Its own study and all the studies, without the turns that came after it."""
        groups = [
            g for group in self._groups if (g := [t for t in group if t.number <= turn.number])
        ]
        return next(group for group in groups if group[-1].number == turn.number), groups

    def _look(self, turns: list[Turn]) -> Look:
        study = self._study(turns)
        return Look(study, study.asked)

    def _study(self, turns: list[Turn]) -> Study:
        study = self._loaded.pop(turns[0].number, None)
        if not study or len(study.turns) > len(turns):
            study = Study(turns[0], self._opposites.get(turns[0].stems, ()))
            study.add(self._read(turns[0]))
        for turn in turns[len(study.turns) :]:
            study.begin(turn)
            study.add(self._read(turn))
        self._loaded = dict(list(self._loaded.items())[1 - _KEPT :]) | {turns[0].number: study}
        return study


def results_of(session: SessionReader) -> SessionResults:
    """Return a stored session's results, which are worked out as they are asked for."""
    return SessionResults(list(session.turns()), session.responses)
