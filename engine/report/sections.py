"""Results as blocks: tallies, findings, closed questions and comparisons of real texts.

The terminal and the reports are both made of these.
"""

from collections.abc import Sequence

from engine.core.insight import Findings, percent
from engine.core.turn import Choice, Column
from engine.measures.sentiment import measure_of
from engine.report.blocks import (
    Rows,
)

CHOICE_KEY = (
    "Exact shares among the options. In brackets: the lowest and highest replicate, then the "
    'points above or below the base. "Any of them" is the chance that a model goes on with an '
    "option at all: where it is tiny, the shares rank things that it would hardly say."
)


def tally_rows(
    columns: Sequence[Column], scorer: str | None, findings: Findings, classes: int
) -> Rows:
    summaries = [findings.summaries[column.name] for column in columns]
    rows = [
        ["", *(column.label for column in columns)],
        ["responses", *(f"{summary.responses:,}" for summary in summaries)],
        ["mean tokens", *(f"{summary.length:.1f}" for summary in summaries)],
        ["cut off", *(percent(summary.cut_off) for summary in summaries)],
        ["copied", *("" if s.copied is None else percent(s.copied) for s in summaries)],
        ["topic in corpus", *(str(summary.coverage or "") for summary in summaries)],
        [measure_of(scorer), *(summary.mood() for summary in summaries)],
    ]
    for name in findings.leading_classes(classes):
        rows.append([f"class {name}", *(percent(s.classes.get(name, 0)) for s in summaries)])
    return [row for row in rows if any(row[1:])]


def choice_rows(choice: Choice) -> Rows:
    columns = [["", *choice.options, "any of them"]]
    for answer in choice.answers.values():
        cells = list(map(percent, answer.mean))
        if answer.name != answer.base:
            spreads, gains = zip(*answer.shares, strict=True), choice.against_base(answer)
            cells = [
                f"{cell} ({100 * min(spread):.0f}–{100 * max(spread):.0f}; {100 * gain:+z.0f})"
                for cell, spread, gain in zip(cells, spreads, gains, strict=True)
            ]
        columns.append([answer.label, *cells, f"{100 * answer.coverage:.2g}%"])
    rows = list(map(list, zip(*columns, strict=True)))
    topics = [str(answer.topic or "") for answer in choice.answers.values()]
    return [*rows, ["topic in corpus", *topics]] if any(topics) else rows
