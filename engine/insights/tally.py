"""One turn's findings, kept up to date as its responses arrive."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations

from engine.decoding.draws import Cell
from engine.insights.counts import Counts, Sample, UnbrokenRun
from engine.insights.findings import Findings, Insight, Summary
from engine.insights.pairs import Side, compare
from engine.insights.replicates import Prior
from engine.insights.statistics import sentiment_margin
from engine.turn import Column, Response, Status, Turn

MIN_RESPONSES = 10  # Of a population to each stem, before it is tested.
_BINS = 5


@dataclass
class _Shown:
    """All of a population's finished responses, broken runs included."""

    n: int = 0
    sentiment_sum: float = 0.0
    histogram: list[int] = field(default_factory=lambda: [0] * _BINS)
    classes: Counter[str] = field(default_factory=Counter)


class Tally:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._runs = {cell: UnbrokenRun(indices.start) for cell, indices in turn.draws.items()}
        self._finished = {cell: Counts() for cell in turn.draws}
        self._shown = {column.name: _Shown() for column in turn.columns}

    def add(self, responses: Iterable[Response]) -> None:
        for response in responses:
            shown = self._shown[response.completion.cell.population]
            shown.n += 1
            if (score := response.sentiment) is not None:
                shown.sentiment_sum += score
                shown.histogram[min(_BINS - 1, int((score + 1) / 2 * _BINS))] += 1
                shown.classes.update(response.classes)
                self._runs[response.completion.cell].add(response)
                self._finished[response.completion.cell].add(response)

    def findings(self, status: Status) -> Findings:
        # One long response holds back a whole run, so a running turn would show nothing for long.
        counts = self._finished if status == "running" else self._runs
        sides = {c.name: side for c in self._turn.columns if (side := self._side(c, counts))}
        insights = [found for pair in combinations(sides.values(), 2) for found in compare(*pair)]
        insights.sort(key=lambda insight: insight.rank)
        summaries = {
            name: self._summary(shown, sides.get(name)) for name, shown in self._shown.items()
        }
        return Findings(summaries, insights, self._note(status, sides, insights))

    def _side(self, column: Column, counts: Mapping[Cell, Counts]) -> Side | None:
        turn = self._turn
        cells = [
            [counts[Cell(column.name, replicate, stem)] for stem in turn.stems]
            for replicate in range(column.replicates)
        ]
        least = max(2, MIN_RESPONSES // column.replicates)
        enough = all(cell.n >= least for row in cells for cell in row)
        if not (enough and turn.scorer and turn.settings.testable):
            return None
        sample = Sample(cells)
        return Side(column, sample, Prior(column, turn.scorer, sample))

    def _summary(self, shown: _Shown, side: Side | None) -> Summary:
        return Summary(
            responses=shown.n,
            sentiment=shown.sentiment_sum / shown.n if shown.n and self._turn.scorer else None,
            margin=sentiment_margin(side.sample, side.prior) if side else None,
            histogram=tuple(shown.histogram),
            classes={name: count / shown.n for name, count in shown.classes.items()},
        )

    def _note(self, status: Status, sides: dict[str, Side], insights: list[Insight]) -> str:
        turn, notes = self._turn, []
        if cut_short := status in ("cancelled", "interrupted"):
            notes.append(f"The turn was {status}, so its tallies lean towards short responses.")
        if not turn.scorer:
            notes.append("The responses were not analysed, so nothing is tallied or tested.")
        elif not turn.settings.testable:
            name = "Beam search" if turn.settings.beams else "Greedy decoding"
            notes.append(
                f"{name} gives no samples: its responses are shown and tallied, never tested."
            )
        elif len(turn.columns) < 2:
            notes.append("Insights compare populations. Ask two or more.")
        elif status == "running":
            notes.append("Provisional until the turn ends: short responses finish first.")
        else:
            if cut_short:
                usable = sum(run.n for run in self._runs.values())
                notes.append(
                    f"Tests use only the {usable:,} before each replicate's first unfinished one."
                )
            if untested := [column.label for column in turn.columns if column.name not in sides]:
                notes.append(
                    f"Too few to test {', '.join(untested)}: it takes {MIN_RESPONSES} responses "
                    "to each stem."
                )
            if len(sides) > 1 and not insights:
                notes.append("No difference is significant. More responses can show smaller ones.")
        return " ".join(notes)
