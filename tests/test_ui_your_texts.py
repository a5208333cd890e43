"""The form behind F5: previewing, loading, comparing and tuning a user's files."""

import json
from functools import partial
from pathlib import Path

import pytest
from textual.widgets import Sparkline

from engine.populations import registry
from engine.workflows.tuning import plan
from opmine_tui.worker.__main__ import JobRunner
from tests.conftest import corpus_text
from tests.ui_driver import running

pytestmark = pytest.mark.usefixtures("scripted")


@pytest.fixture
def farm():
    rows = [
        {"[b]Kind": kind, "text": text.replace("river", kind)}
        for kind in ("lake", "pond")
        for text in corpus_text(paragraphs=100).split("\n\n")
    ]
    Path("Farm notes.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "Farm notes.jsonl"


async def fill_in(ui, key, expected, **fields):
    for name, value in fields.items():
        ui.app.screen.query_one(f"#{name.replace('_', '-')}").value = value
    await ui.press(key)
    await ui.until(lambda: not getattr(ui.app.screen, "is_working", False), 300)
    await ui.see(expected)


async def test_a_missing_file_is_named_and_the_form_is_kept():
    async with running() as ui:
        await ui.press("f5")
        await fill_in(ui, "enter", "Cannot read", path="missing.csv")
        await ui.until(lambda: ui.app.focused and ui.app.focused.id == "path", 10)
        await ui.press("escape", "f5")
        await ui.see("missing.csv")


async def test_several_columns_are_taken_and_what_is_skipped_is_named():
    Path("forms").mkdir()
    Path("forms/notes.rtf").write_text("Words.")
    Path("forms/a.csv").write_text("who,site,pros,cons\nJo,North,Good food,Slow staff\n")
    columns = {
        "text_column": "pros; cons",
        "group_column": "site; question",
        "author_column": "who",
    }
    async with running(size=(100, 40)) as ui:
        await ui.type("/load forms")
        await fill_in(ui, "enter", "North / cons", **columns)
        await ui.see("North / pros", "notes.rtf", "too little to tune")


async def test_groups_are_loaded_after_a_preview_and_asked_next(farm):
    async with running(size=(100, 40)) as ui:
        await ui.press("f5")
        await fill_in(ui, "f5", 'F5 loads it as "farm-notes"', path=farm, group_column="[b]kind")
        assert not registry.groups_of("farm-notes")
        await fill_in(ui, "f5", "The next question goes to lake and pond.")
        await ui.ask("/views The quiet harvest is good.")
        assert list(ui.app.board.shown.views) == ["farm-notes-lake", "farm-notes-pond"]


async def test_a_comparison_is_a_turn_with_pins_and_a_report(farm):
    async with running(size=(120, 40)) as ui:
        await ui.press("f5")
        await fill_in(ui, "f7", "Name the group column", path=farm)
        await fill_in(ui, "f7", "1 ▸ Groups compared by", group_column="[b]kind")
        await ui.see("╭─ lake", "╭─ pond", "100 documents")
        await ui.click('lake mentions "')
        await ui.see("Quoted from the lake corpus")
        await ui.press("enter")
        await ui.see("The real sentences", "Quoted from")
        await ui.press("escape", "p", *"mine", "enter", "escape")
        await ui.type("/export groups.md")
        await ui.see("Written:")
    assert "quiet lake" in (report := Path("groups.md").read_text("utf-8")) and "mine" in report


async def test_what_is_loaded_is_tuned_with_no_files_and_resumes_after_a_cancel(
    farm, tiny_base, quick_calibration, home, monkeypatch
):
    monkeypatch.setattr(plan, "load_recipe", partial(plan.load_recipe, tokens=4_000))
    async with running(size=(100, 40)) as ui:
        await ui.press("f5")
        await fill_in(ui, "f5", "F6 tunes it too", path=farm)
        await fill_in(ui, "f5", "The next question goes to")
        Path(farm).unlink()
        await fill_in(ui, "f5", 'F6 tunes "farm-notes"')
        ui.app.screen.query_one("#base").value = str(tiny_base)
        worker = ui.app.screen.worker

        def cancel_at_the_first_loss(runner, update, notify=JobRunner._notify):
            notify(runner, update)
            if getattr(update, "loss", None):
                worker.cancel()

        with monkeypatch.context() as patch:  # A key could take longer than all of the tuning.
            patch.setattr(JobRunner, "_notify", cancel_at_the_first_loss)
            await fill_in(ui, "f6", "The checkpoint is kept")
        assert ui.app.screen.query_one(Sparkline).data
        assert list((home / "tuning").rglob("*.safetensors"))
        await fill_in(ui, "f6", "Done.")
        await ui.press("escape")
        assert [bool(one.card.replicates) for one in ui.app.populations] == [True, False]
