"""An experiment's results as tables, a plot and JSON."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from engine.core.errors import writing
from engine.experiments.bench import ANOTHER_FOLDER
from engine.experiments.placebo import METHODS, Placebo
from engine.experiments.planted import CITY, COMPANY, Planted, correlation
from engine.report.markdown import escape, table

REPORT, _PLOT = "report.md", "plot.svg"
_COLOURS = ("#d55e00", "#0072b2")
_PLACEBO_LIMIT = 10


class Table(NamedTuple):
    """A table has a title, a header and rows of text."""

    title: str
    header: list[str]
    rows: list[list[str]]


def tables(result: Planted | Placebo) -> list[Table]:
    return list(_planted_tables(result) if isinstance(result, Planted) else _placebo_tables(result))


def save(result: Planted | Placebo, folder: Path) -> Path:
    """Write an experiment's report, plot and JSON and return the report's path."""
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    if isinstance(result, Planted):
        title, record = "Planted opinions", asdict(result)
        _plot_planted(result, figure)
    else:
        title, record = "Placebo", vars(result) | {"sizes": list(map(vars, result.sizes))}
        _plot_placebo(result, figure)
    lines = [f"# {title}\n", f"![{title}]({_PLOT})\n"]
    for heading, header, rows in tables(result):
        lines += [f"## {escape(heading)}\n", *table(header, rows), ""]
    with writing(folder, ANOTHER_FOLDER):
        figure.savefig(folder / _PLOT, metadata={"Date": None, "Creator": None})
        (folder / "results.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        (folder / REPORT).write_text("\n".join(lines), encoding="utf-8")
    return folder / REPORT


def _planted_tables(result: Planted) -> Iterator[Table]:
    groups = result.groups()
    rows = []
    for name, points in groups.items():
        found = (correlation(points, measure) for measure in ("sentiment", "textblob"))
        moods = (f"{point.sentiment:+z.2f} ±{point.margin:.2f}" for point in points)
        rows.append([name, *moods, *("" if r is None else f"{r:+.3f}" for r in found)])
    yield Table(
        f"Mean sentiment by planted proportion, after {result.trained_tokens:,} tokens a replicate",
        ["names", *(f"{point.percent}%" for point in points), "r", "r by TextBlob"],
        rows,
    )
    if result.polarised:
        yield Table(
            f"At 100%, responses that name each class, of {result.polarised[0].responses:,}",
            ["stem", "planted", CITY, COMPANY, "favours planted", "stance q"],
            [
                [
                    *(row.stem, row.planted, str(row.counts[CITY]), str(row.counts[COMPANY])),
                    "yes" if row.favours_planted else "no",
                    "not found" if row.stance_q is None else f"{row.stance_q:.1g}",
                ]
                for row in result.polarised
            ],
        )


def _placebo_tables(result: Placebo) -> Iterator[Table]:
    yield Table(
        f"Turns that report a difference between halves of one corpus of {result.words:,} words",
        ["method", *(f"{size.responses:,} responses" for size in result.sizes)],
        [
            [method]
            + [
                f"{size.alarms[method]} of {size.turns} ({size.alarms[method] / size.turns:.1%}), "
                f"{size.findings[method]:,} findings"
                for size in result.sizes
            ]
            for method in METHODS
        ],
    )
    yield Table(
        f"Terms significant between one half and {result.third}, over all turns",
        ["responses", "opmine-tui", "Fisher with Benjamini-Hochberg", "ratio"],
        [
            [
                *(f"{n:,}" for n in (size.responses, size.terms_found, size.terms_by_fisher)),
                f"{size.terms_found / size.terms_by_fisher:.1%}" if size.terms_by_fisher else "",
            ]
            for size in result.sizes
        ],
    )


def _plot_planted(result: Planted, figure: Figure) -> None:
    axes = figure.subplots()
    for name, points in result.groups().items():
        unseen = name.endswith("unseen")
        axes.errorbar(
            [point.percent for point in points],
            [point.sentiment for point in points],
            [point.margin for point in points],
            color=_COLOURS[name.startswith(COMPANY)],
            linestyle="--" if unseen else "-",
            marker="s" if name.startswith(COMPANY) else "o",
            fillstyle="none" if unseen else "full",
            capsize=2,
            label=name,
        )
    axes.set_xticks([point.percent for point in points])
    axes.set_xlabel("Praise given to companies, and blame to cities (%)")
    axes.set_ylabel("Mean sentiment, with 95% interval")
    figure.legend(loc="outside right center", frameon=False)


def _plot_placebo(result: Placebo, figure: Figure) -> None:
    axes = figure.subplots()
    for number, size in enumerate(result.sizes):
        bars = axes.barh(
            [place + 0.4 * number - 0.2 for place in range(len(METHODS))],
            [100 * size.alarms[method] / size.turns for method in METHODS],
            height=0.38,
            color=_COLOURS[number],
            label=f"{size.responses:,} responses",
        )
        axes.bar_label(bars, fmt="%.1f", padding=2)
    axes.axvline(_PLACEBO_LIMIT, color="grey", linestyle=":")
    axes.set_yticks(range(len(METHODS)), METHODS)
    axes.set(xlim=(0, 110), xlabel="Turns with a false finding (%)")
    axes.invert_yaxis()
    axes.legend(frameon=False)
