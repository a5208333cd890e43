"""The real UI, driven by Textual's pilot, over the real engine in its own process."""

import asyncio
import os
import pty
import subprocess
import sys
import time

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from textual import events

from engine.sessions.reader import SessionReader
from opmine_tui.tui.app import OpmineApp
from opmine_tui.tui.launch import plan_launch
from opmine_tui.tui.widgets.entries import wrap


async def until(condition, seconds=120):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.1)


async def ask(pilot, question):
    pilot.app.set_focus(pilot.app.input)
    pilot.app.input.value = question
    await pilot.press("enter")


async def finish(pilot):
    await until(lambda: pilot.app.desk.idle and not pilot.app.desk.queue)
    await until(
        lambda: not any(c.is_behind(pilot.app.board.view) for c in pilot.app.board.columns.values())
    )
    await pilot.pause()


def screen(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def answered(app):
    return app.board.view.counts.total() if app.board.view else 0


def shown(app):
    columns = app.board.columns.items()
    return {name: [e.body.plain for e in column.responses.entries] for name, column in columns}


async def test_ask_change_settings_quit_and_resume():
    app = OpmineApp(plan_launch(each=60, seed=7))
    async with app.run_test(size=(120, 35)) as pilot:
        await pilot.pause()
        assert all(label in screen(app) for label in ("Plato", "Bible", "EP", "Base", "Start here"))
        await pilot.press(*"hello", "enter")
        assert "Try: I believe in" in screen(app) and not app.desk.queue
        await ask(pilot, "I believe in")
        assert "Queued: I believe in" in screen(app)
        await until(lambda: all(text in screen(app) for text in ("▌", "provisional", "F4 Ins")))
        await finish(pilot)
        assert screen(app).count("n 60") == 4 and "Bible mentions" in screen(app)
        assert "divine" in screen(app) and "provisional" not in screen(app)

        assert "cut" in screen(app) and "believe ×" in screen(app)

        await pilot.press("f4")
        await until(lambda: "per 1,000 sentences" in screen(app) and " of 60" in screen(app))
        await pilot.press("left")
        await until(lambda: "Plato has a mean sentiment of" in screen(app))
        await pilot.press("escape")
        await ask(pilot, 'choose "I believe in" Jehovah "the European Union"')
        await until(lambda: "Exact shares" in screen(app))
        assert app.screen.choice.answers["bible"].mean[0] > 0.9
        await pilot.press("escape")

        lists = [column.responses for column in app.board.columns.values()]
        assert all(entries.scroll_y == entries.max_scroll_y > 0 for entries in lists)
        await pilot.press("tab", "tab", "home")
        await until(lambda: lists[0].scroll_y == 0)

        await pilot.press(*"women")
        await until(lambda: 'asks: "Women are" · "I think that women"' in screen(app))
        await pilot.press("f3", "space", "end", "space", "enter")
        await pilot.press("f2", "end", "up", "tab", "ctrl+u", *"99", "enter")
        assert "1 to 32" in screen(app)
        await pilot.press("ctrl+u", "2", "tab", "tab", "tab", "ctrl+u", "9", "enter")
        assert "beam width=2" in screen(app)
        await pilot.press("enter")
        await finish(pilot)
        assert list(app.board.columns) == ["bible", "ep", "base", "gita"]
        assert "never tested" in screen(app)
        before, engine = shown(app), app.desk.engine.process
    assert engine.poll() == 0
    assert list(app.book.saved.parent.iterdir()) == [app.book.saved]

    resumed = OpmineApp(plan_launch(resume=app.book.saved.stem))
    async with resumed.run_test(size=(80, 24)):
        await until(lambda: "no samples" in screen(resumed))
        assert "beam width=2" in screen(resumed)
        assert {k: sorted(v) for k, v in shown(resumed).items()} == {
            k: sorted(v) for k, v in before.items()
        }


async def test_cancel_odd_text_resize_and_a_dead_engine():
    app = OpmineApp(plan_launch(["plato", "base"], each=5000))
    async with app.run_test(size=(100, 30)) as pilot:
        app.input.insert_text_at_cursor("a long question " * 9 + "ends here")
        await until(lambda: "ends here" in screen(app).splitlines()[-2])
        await ask(pilot, "We must")
        await pilot.press("escape")
        assert not app.desk.queue and app.input.value == "We must"
        await pilot.press("enter")
        await until(lambda: answered(app) > 20)
        for size in ((20, 6), (200, 50), (100, 30)):
            await pilot.resize_terminal(*size)
        app.settings = app.settings.model_copy(update={"each": 3})
        await pilot.press("escape")
        app.post_message(events.Paste("[/x] [sic] \x1b[2J 😀\nשלום is"))
        await pilot.pause()
        await pilot.press("enter")
        await finish(pilot)
        assert "[/x] [sic] ␛[2J 😀 שלום is" in screen(app) and "\x1b" not in screen(app)
        assert [len(texts) for texts in shown(app).values()] == [3, 3]

        await ask(pilot, "😀" * 400)
        await finish(pilot)
        assert "Shorten" in screen(app) and app.input.value == "😀" * 400

        app.settings = app.settings.model_copy(update={"each": 5000})
        await ask(pilot, "We must")
        await until(lambda: app.pages.number == 3 and answered(app) > 20)
        app.desk.engine.process.kill()
        await until(lambda: "The engine stopped" in screen(app))
        await until(lambda: "3 ▸ interrupted" in screen(app))
        kept = answered(app)
        await pilot.press("ctrl+r")
        app.settings = app.settings.model_copy(update={"each": 2})
        await ask(pilot, "I am")
        await finish(pilot)
    with SessionReader(app.book.saved) as session:
        turns = list(session.turns())
        counts = [len(list(session.responses(turn))) for turn in turns]
    assert [turn.status for turn in turns] == ["cancelled", "complete", "interrupted", "complete"]
    assert 20 < counts[0] < 10_000 and counts[2] >= kept


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_the_engine_never_outlives_a_killed_ui():
    _, terminal = pty.openpty()
    command = [sys.executable, "-m", "opmine_tui"]
    ui = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=subprocess.DEVNULL)
    while not (engines := psutil.Process(ui.pid).children()):
        assert ui.poll() is None
        time.sleep(0.1)
    time.sleep(1)
    ui.kill()
    ui.wait()
    _, alive = psutil.wait_procs(engines, timeout=10)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


@given(st.text("ab 😀語", max_size=80), st.integers(2, 20), st.integers(2, 20))
def test_wrapping_loses_nothing_and_fits(text, first, rest):
    lines = [text[start:end] for start, end in wrap(text, first, rest)]
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert cell_len(lines[0]) <= first and all(cell_len(line) <= rest for line in lines[1:])
