"""Reading a user's files, to preview them or to compare their groups as a turn of a session."""

from dataclasses import replace

from engine.core.events import Compared
from engine.core.progress import Notify
from engine.core.turn import Turn, now
from engine.corpus.groups import Reading
from engine.corpus.reader import read
from engine.corpus.selection import Selection
from engine.report.previews import Preview
from engine.sessions.writer import SessionWriter
from engine.workflows.setup import Setup
from engine.workflows.tuning.plan import Recipe, plan
from engine.workflows.turns import NO_DECODING, TurnRunner


def preview(
    selection: Selection, recipe: Recipe, min_words: int | None, notify: Notify
) -> tuple[Reading, Preview]:
    """Read some files, and say what tuning would see of them."""
    reading = read(selection, recipe.cleaning, notify)
    return reading, Preview.of(reading, plan(reading, recipe, min_words))


def name_of(selection: Selection) -> str:
    """Return the words that stand for a comparison where another turn has its question."""
    return f"Groups compared by {selection.grouped_by}"


def compare_texts(
    runner: TurnRunner,
    session: SessionWriter,
    selection: Selection,
    setup: Setup,
    recipe: Recipe,
    min_words: int | None,
) -> Compared:
    """Test the differences between the groups of some files, and store them as a turn."""
    from engine.stats.groups import compare_groups

    reading, previewed = preview(selection, recipe, min_words, runner.notify)
    scorer, number = runner.measures.scorer(setup.analysis.scorer), session.turn_count() + 1
    remarks = list(reading.remarks())
    comparison = replace(
        compare_groups(reading, setup.analysis, scorer, number, runner.notify),
        grouped_by=selection.grouped_by,
        handling=tuple(remark.text for remark in remarks),
        sources=tuple(dict.fromkeys(file for group in reading.groups for file in group.sources)),
    )
    turn = Turn(
        number=number,
        question=name_of(selection),
        stems=(),
        settings=NO_DECODING,
        columns=(),
        draws={},
        scorer=scorer.name,
        classes=setup.analysis.classes,
        device=str(runner.place or "cpu"),
        versions=runner.versions(),
        asked_at=now(),
        status="complete",
        kind="comparison",
    )
    session.add_comparison(turn, comparison)
    for remark in remarks:
        runner.notify(remark)
    return Compared(turn, comparison, previewed.record)
