"""The F5 screen, over its real process."""

import json
from pathlib import Path

from textual.widgets import Sparkline

from engine.populations import registry
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.launch import plan_launch
from tests.conftest import corpus_text
from tests.test_ui import screen, until

QUICK_CALIBRATION = 'import prompts; prompts.load("calibration")["responses_per_stem"] = 8'


async def test_preview_compare_tune_cancel_and_resume(tiny_base, home, monkeypatch):
    Path("sitecustomize.py").write_text(QUICK_CALIBRATION)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    monkeypatch.setattr("opmine_tui.tui.desk.Desk.start", lambda _: None)  # No question is asked.
    rows = [
        {"[b]Kind": kind, "text": text.replace("river", kind)}
        for kind in ("lake", "pond")
        for text in corpus_text(paragraphs=100).split("\n\n")
    ]
    Path("Farm notes.jsonl").write_text("\n".join(map(json.dumps, rows)))
    app = OpmineApp(plan_launch(scorer="textblob"))
    async with app.run_test(size=(100, 40)) as pilot:
        await pilot.press("f5")

        async def run(key, expected, **fields):
            for name, value in fields.items():
                app.screen.query_one(f"#{name.replace('_', '-')}").value = value
            await pilot.press(key)
            await until(lambda: expected in screen(app) or not app.screen.job)
            await pilot.pause()
            assert expected in screen(app)

        await until(lambda: "Farm notes.jsonl" in screen(app))
        await run("enter", "Cannot read", path="missing.csv")
        assert app.focused.id == "path"
        await run("f6", 'F6 tunes it as "farm-notes"', path="Farm notes.jsonl", base=str(tiny_base))
        await until(lambda: 'grouped by "[b]Kind"' in screen(app))
        assert not (home / "tuning").exists()
        await run("f7", 'lake mentions "quiet lake"', group_column="[b]kind")
        await pilot.press("ctrl+s", "enter")
        assert "quiet lake" in Path("groups.md").read_text(encoding="utf-8")
        await run("f6", "too little to tune")
        await run("f6", "F6 tunes it", group_column="")
        await run("f6", "Esc cancel")
        await until(lambda: len(app.screen.query_one(Sparkline).data) > 3)
        await run("escape", "The checkpoint is kept")
        assert list((home / "tuning").rglob("*.safetensors"))
        assert "farm-notes" not in registry.names()
        await run("f6", "Done.")
        await until(lambda: "│   copied 5-grams" in screen(app))
        await pilot.press("escape")
        assert [own.card.replicates != [] for own in app.populations] == [True, False]
        assert next(iter(app.board.columns)) == "farm-notes"


async def test_the_screen_takes_several_columns_and_names_what_it_skips(monkeypatch):
    monkeypatch.setattr("opmine_tui.tui.desk.Desk.start", lambda _: None)  # No question is asked.
    Path("forms").mkdir()
    Path("forms/notes.rtf").write_text("Words.")
    Path("forms/a.csv").write_text("who,site,pros,cons\nJo,North,Good food,Slow staff\n")
    app = OpmineApp(plan_launch(scorer="textblob"))
    async with app.run_test(size=(100, 40)) as pilot:
        await pilot.press("f5")
        fields = {
            "path": "forms",
            "text-column": "pros; cons",
            "group-column": "site; question",
            "author-column": "who",
        }
        for name, value in fields.items():
            app.screen.query_one(f"#{name}").value = value
        await pilot.press("enter")
        await until(lambda: "North / cons" in screen(app))
        assert "North / pros" in screen(app)
        assert "notes.rtf" in screen(app)
