"""What tuning would see of some files, as plain data and in words."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

from engine.core.errors import Action, Remedy
from engine.core.progress import Notice
from engine.core.text import counted, duration, listed
from engine.corpus.groups import Group, Reading
from engine.report.blocks import Rows
from engine.report.terminal import aligned
from engine.workflows.tuning.plan import Plan

_SAMPLES, _SAMPLE_LENGTH, _GROUPS_SHOWN = 6, 200, 30
_ALWAYS_COUNTED = {"email": 0, "phone": 0, "card": 0}


@dataclass(frozen=True)
class Preview:
    """A preview shows what came of reading some files, before anything is tuned on them."""

    record: dict[str, Any]  # Under the keys that scripts rely on.
    table: Rows
    remarks: list[Notice]
    samples: list[tuple[str, str]]  # Where each is from, and its text.
    columns: list[str]  # Those that the texts could be grouped by.

    @classmethod
    def of(cls, reading: Reading, plan: Plan) -> Self:
        groups, grouped = reading.groups, bool(reading.selection.grouped_by)
        shown = groups[:_SAMPLES]
        samples = [found for group in shown for found in _samples(group, _SAMPLES // len(shown))]
        record = {
            "documents": sum(len(group.documents) for group in groups),
            "words": sum(group.words for group in groups),
            "authors": reading.authors,
            "groups": {group.label: _sizes(group) for group in groups if grouped},
            "dropped": dict(sorted(reading.dropped.items())),
            "masked": _ALWAYS_COUNTED | reading.masked,
            "samples": [text for _, text in samples],
            "left_out": {group.label: why for group, why in plan.left_out if grouped}
            | reading.refused,
            "tuning_seconds": round(plan.seconds),
        }
        why = {id(group): f"no: {reason}" for group, reason in plan.left_out}
        table = [["group" if grouped else "", "documents", "authors", "words", "tuning"]]
        for group in groups[:_GROUPS_SHOWN]:
            sizes = (f"{n:,}" for n in (len(group.documents), group.authors, group.words))
            table.append([group.label if grouped else "all", *sizes, why.get(id(group), "yes")])
        if len(groups) > 1:
            totals = (f"{record[key]:,}" for key in ("documents", "authors", "words"))
            table.append([f"all {len(groups):,}", *totals, ""])
        if not reading.authors:
            table = [[*row[:2], *row[3:]] for row in table]
        remarks = [*reading.remarks(), *_outlook(reading, plan)]
        return cls(record, table, remarks, samples, list(reading.columns))

    def lines(self, worded: Callable[[Notice], str] = str) -> list[str]:
        """Lay it out as text. `worded` puts a remark into the words of a front end."""
        remarks = map(worded, self.remarks)
        samples = (f"  {text}  ({citation})" for citation, text in self.samples)
        return [*aligned(self.table), "", *remarks, "", "Samples, as cleaned:", *samples]


def _sizes(group: Group) -> dict[str, int]:
    sizes = {"documents": len(group.documents), "words": group.words}
    if group.authors:
        sizes["authors"] = group.authors
    return sizes


def _samples(group: Group, count: int) -> Iterator[tuple[str, str]]:
    """Take samples evenly from a group's documents, and from the paragraphs of a long one."""
    found = {}
    for share in ((2 * n + 1) / (2 * count) for n in range(count)):
        document = group.documents[int(share * len(group.documents))]
        paragraphs = document.paragraphs
        start = int(share * len(paragraphs)) if document.size > 5 * _SAMPLE_LENGTH else 0
        text = " ".join(paragraphs[start : start + _SAMPLE_LENGTH])[: 2 * _SAMPLE_LENGTH]
        found[textwrap.shorten(text, _SAMPLE_LENGTH, placeholder=" …")] = document.cite(start)
    return ((citation, text) for text, citation in found.items())


def _outlook(reading: Reading, plan: Plan) -> Iterator[Notice]:
    """Say what could be done next, and how long tuning would take."""
    grouped = bool(reading.selection.grouped_by)
    if not grouped and (columns := [f'"{name[:40]}"' for name in reading.columns][:10]):
        yield Notice(f"It could be grouped by {listed(columns).replace(' and ', ' or ')}.")
    if plan.tuned:
        basis = "the last run on this machine" if plan.timed else "the default base on a recent CPU"
        yield Notice(
            f"Tuning {counted(len(plan.tuned), 'population')} takes about "
            f"{duration(plan.seconds)}, going by {basis}: about {round(plan.tokens, -3):,} tokens "
            "for each replicate."
        )
        yield from map(Notice, plan.cautions)
    if plan.left_out:
        remedy = Remedy("To ask it for its views, use {}.", Action("load"))
        yield Notice("What is too small to tune can still be loaded, from 150 words.", remedy)
