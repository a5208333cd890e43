"""Tallies and closed questions as rows of text, for the terminal and for documents alike."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from engine.core.insight import Findings, percent
from engine.core.text import printable
from engine.core.turn import Choice, Column
from engine.measures.sentiment import measure_of

Rows = list[list[str]]  # The first is the header.
CHOICE_KEY = (
    "Exact shares among the options. In brackets: the lowest and highest replicate, then the "
    'points above or below the base. "Any of them" is the chance that a model goes on with an '
    "option at all: where it is tiny, the shares rank things that it would hardly say."
)


def aligned(rows: Sequence[Sequence[str]], gap: str = "  ") -> Iterator[str]:
    """Columns that are never cut or folded, so that a name can be copied from them."""
    lines = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield gap.join(map(set_cell_size, line, widths)).rstrip()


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
            spreads = zip(*answer.shares, strict=True)
            cells = [
                f"{cell} ({100 * min(own):.0f}–{100 * max(own):.0f}; {100 * gain:+z.0f})"
                for cell, own, gain in zip(cells, spreads, choice.against_base(answer), strict=True)
            ]
        columns.append([answer.label, *cells, f"{100 * answer.coverage:.2g}%"])
    rows = list(map(list, zip(*columns, strict=True)))
    topics = [str(answer.topic or "") for answer in choice.answers.values()]
    return [*rows, ["topic in corpus", *topics]] if any(topics) else rows
