"""What tuning would see of some files, as plain data and in words."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from engine.core.text import counted, duration, listed
from engine.corpus.groups import Group, Reading
from engine.report.blocks import Rows
from engine.report.terminal import aligned
from engine.workflows.tuning.plan import Plan

_SAMPLES, _SAMPLE_LENGTH, _GROUPS_SHOWN = 6, 200, 30
_MASKED = {"email": "e-mail address", "phone": "phone number", "card": "card number"}


@dataclass(frozen=True)
class Preview:
    record: dict[str, Any]  # Under the keys that scripts rely on.
    table: Rows
    remarks: list[str]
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
            "masked": {kind: reading.masked[kind] for kind in _MASKED},
            "samples": [text for _, text in samples],
            "left_out": {group.label: why for group, why in plan.left_out if grouped}
            | reading.refused,
            "tuning_seconds": round(plan.seconds),
        }
        why = {id(group): f"left out: {reason}" for group, reason in plan.left_out}
        table = [["group" if grouped else "", "documents", "authors", "words", "tuning"]]
        for group in groups[:_GROUPS_SHOWN]:
            sizes = (f"{n:,}" for n in (len(group.documents), group.authors, group.words))
            table.append([group.label if grouped else "all", *sizes, why.get(id(group), "yes")])
        if len(groups) > 1:
            totals = (f"{record[key]:,}" for key in ("documents", "authors", "words"))
            table.append([f"all {len(groups):,}", *totals, ""])
        if not reading.authors:
            table = [[*row[:2], *row[3:]] for row in table]
        remarks = [*handling(reading), *_outlook(reading, plan)]
        return cls(record, table, remarks, samples, list(reading.columns))

    def lines(self) -> list[str]:
        samples = (f"  {text}  ({id_})" for id_, text in self.samples)
        return [*aligned(self.table), "", *self.remarks, "", "Samples, as cleaned:", *samples]


def _sizes(group: Group) -> dict[str, int]:
    sizes = {"documents": len(group.documents), "words": group.words}
    if group.authors:
        sizes["authors"] = group.authors
    return sizes


def _samples(group: Group, count: int) -> Iterator[tuple[str, str]]:
    """Spread evenly over its documents, and over the paragraphs of a long one."""
    found = {}
    for share in ((2 * n + 1) / (2 * count) for n in range(count)):
        document = group.documents[int(share * len(group.documents))]
        id_, paragraphs = document.id, document.paragraphs
        start = int(share * len(paragraphs)) * (document.size > 5 * _SAMPLE_LENGTH)
        text = " ".join(paragraphs[start : start + _SAMPLE_LENGTH])[: 2 * _SAMPLE_LENGTH]
        found[textwrap.shorten(text, _SAMPLE_LENGTH, placeholder=" …")] = id_
    return ((id_, text) for text, id_ in found.items())


def handling(reading: Reading) -> Iterator[str]:
    yield from reading.notes
    dropped = [f"{count:,} × {reason}" for reason, count in reading.dropped.most_common()]
    yield f"Dropped: {', '.join(dropped) or 'nothing'}."
    masked = [f"{count:,} × {_MASKED[kind]}" for kind, count in reading.masked.items()]
    yield f"Masked: {', '.join(masked) or 'nothing'}."


def _outlook(reading: Reading, plan: Plan) -> Iterator[str]:
    grouped = bool(reading.selection.grouped_by)
    if not grouped and (columns := [f'"{name[:40]}"' for name in reading.columns][:10]):
        yield f"It could be grouped by {listed(columns).replace(' and ', ' or ')}."
    if plan.tuned:
        basis = "the last run on this machine" if plan.timed else "GPT-2 on a recent CPU"
        yield (
            f"Tuning {counted(len(plan.tuned), 'population')} takes about "
            f"{duration(plan.seconds)}, going by {basis}: about {round(plan.tokens, -3):,} tokens "
            "for each replicate."
        )
        yield from plan.cautions
    if grouped and plan.left_out and len(reading.groups) > 1:
        yield "Groups too small to tune can still be compared on their real rows: corpus --compare."
