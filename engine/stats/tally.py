"""A study's findings as of its latest turn, kept up to date as that turn's responses arrive."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from engine.core.insight import Findings, Insight, Origin, Summary
from engine.core.text import counted, listed
from engine.core.turn import Response, Status
from engine.stats.descriptions import describe
from engine.stats.families import Family, significant
from engine.stats.limits import explain_silence
from engine.stats.pairs import Pair
from engine.stats.ranking import ranked
from engine.stats.stance import stance
from engine.stats.study import MIN_RESPONSES, Side, Study, spent
from engine.stats.summaries import summarise


class Look:
    """The tests of some of a study's populations, on all that it holds at present."""

    def __init__(self, study: Study, names: Iterable[str]) -> None:
        self.study, self.source = study, study.source()
        self.sides = {name: side for name in names if (side := study.side(name))}

    def pairs(self) -> list[Pair]:
        return [self._pair(*sides) for sides in combinations(self.sides.values(), 2)]

    def _pair(self, a: Side, b: Side) -> Pair:
        part = spent(self.study.looks(a.column.name), self.study.looks(b.column.name))
        return Pair(self.source, self.study.measure, a, b, part)

    def stances(self, opposite: Study) -> Iterator[Family]:
        other = Look(opposite, [name for name in self.sides if name in opposite.asked])
        sources: tuple[Origin, Origin] = (self.source, other.source)
        for name, side in other.sides.items():
            part = spent(self.study.looks(name), opposite.looks(name))
            yield stance(sources, self.sides[name], side, part)

    def summaries(self, names: Iterable[str]) -> dict[str, Summary]:
        coverage = self.source.coverage
        return {n: summarise(self.study, n, self.sides.get(n), coverage.get(n)) for n in names}

    def descriptions(self) -> Iterator[Insight]:
        for name, side in self.sides.items():
            yield from describe(
                self.source, self.study.measure, side, spent(self.study.looks(name))
            )


class Tally:
    def __init__(self, study: Study, opposites: Sequence[Study] = ()) -> None:
        self._study, self._opposites = study, opposites

    def add(self, responses: Iterable[Response]) -> None:
        self._study.add(responses)

    def findings(self, status: Status) -> Findings:
        study = self._study
        turn = study.turns[-1] = replace(study.turns[-1], status=status)
        names = [column.name for column in turn.columns]
        look = Look(study, names)
        pairs = look.pairs()
        found = significant(family for pair in pairs for family in pair.families())
        tests = [family for opposite in self._opposites for family in look.stances(opposite)]
        stances = significant(tests)
        notes = remarks(look, names, pairs, found, bool(tests) and not stances)
        return Findings(
            look.summaries(names),
            ranked(found),
            ranked(stances),
            " ".join(notes),
            look.source.turns,
        )


def remarks(
    look: Look, names: list[str], pairs: list[Pair], found: list[Insight], no_stance: bool
) -> Iterator[str]:
    """Why there are no insights, or what to keep in mind about them."""
    study, turn = look.study, look.study.turns[-1]
    if turn.stopped:
        yield f"The turn was {turn.status}, so its tallies lean towards short responses."
    if not turn.scorer:
        yield 'The responses were not analysed, so nothing is tested. "opmine-tui rescore" does it.'
    elif not turn.settings.testable:
        name = "Beam search" if turn.settings.beams else "Greedy decoding"
        kind = "independent " * (turn.settings.decoder == "stochastic-beam")
        yield f"{name} gives no {kind}samples: its responses are shown and tallied, never tested."
    elif len(names) < 2:
        yield "Insights compare populations. Ask two or more."
    elif turn.status == "running":
        yield "Provisional until the turn ends: short responses finish first."
    else:
        if turn.stopped:
            usable = sum(study.fair(name).sum() for name in names)
            yield (
                f"Its tests are stricter, and use only {counted(int(usable), 'response')}: those "
                "that were begun before any that is unfinished."
            )
        if len(study.turns) > 1:
            numbers = listed([str(turn.number) for turn in study.turns][-5:])
            yield (
                f"Turns {'… ' * (len(study.turns) > 5)}{numbers} ask the same, so their responses "
                "are tallied and tested together. A repeated look is tested more strictly, so it "
                "takes many more responses to find more."
            )
        if untested := [look.source.labels[name] for name in names if name not in look.sides]:
            yield (
                f"Too few to test {listed(untested)}: "
                f"it takes {MIN_RESPONSES} responses to each stem."
            )
        yield from _silence(pairs, found)
    if no_stance and turn.status != "running":
        yield "No population's stance differs significantly from that on the opposite question."


def _silence(pairs: list[Pair], found: list[Insight]) -> Iterator[str]:
    differing = {frozenset(insight.populations) for insight in found}
    alike = [p for p in pairs if {side.column.name for side in p.sides} not in differing]
    if alike:
        names = [" against ".join(side.column.label for side in pair.sides) for pair in alike]
        which = f" for {listed(names)}" if found else ""
        yield f"No difference is significant{which}. {explain_silence(alike)}"
