"""The UI's child processes, and the commands that need the real models."""

import asyncio
import os
import pickle
import pty
import subprocess
import sys
import time

import psutil
import pytest

from engine import requests
from engine.core.errors import UserError
from engine.sessions.reader import SessionReader
from opmine_tui.worker.client import Worker, WorkerDied
from tests.ui_driver import InThread, running


async def test_a_childs_standard_streams_are_not_the_pipes():
    """On Windows, NumPy cannot be imported while a thread is reading piped standard input."""
    with Worker() as worker:
        assert await asyncio.wait_for(worker.call(os.read, 0, 1), 60) == b""
        await worker.call(os.write, 1, pickle.dumps("a stray reply"))
        assert await worker.call(len, "abc") == 3


async def test_an_error_crosses_with_its_remedy(tmp_path):
    (tmp_path / "notes.sqlite").write_text("These are only notes, and no database at all.")
    with Worker() as worker, pytest.raises(UserError, match="not a session") as raised:
        await worker.run(requests.Replay(requests.SessionRef(tmp_path / "notes.sqlite")))
    assert raised.value.remedy.parts[0].name == "sessions"


async def test_a_child_that_dies_is_named_and_replaced():
    with Worker() as worker:
        with pytest.raises(WorkerDied, match="ValueError"):
            await worker.call(int, "no number")
        assert await worker.call(int, "7") == 7


async def test_a_job_that_no_one_waits_for_does_not_answer_the_next():
    with Worker() as worker:
        abandoned = asyncio.create_task(worker.call(str, "first"))
        await asyncio.sleep(0)
        abandoned.cancel()
        assert await worker.call(str, "second") == "second"


async def test_a_killed_engine_loses_no_response_and_is_restarted():
    async with running("base", each=5000) as ui:
        await ui.type("We must")
        await ui.until(lambda: ui.answered, 300)
        ui.app.queue.worker.child.process.kill()
        await ui.see("The engine stopped", "1 ▸ interrupted")
        kept = ui.answered
        await ui.press("ctrl+r")
        await ui.until(lambda: ui.app.queue.worker.child)
        engine = ui.app.queue.worker.child.process
        assert "engine stopped" not in ui.screen
    assert engine.poll() is not None
    with SessionReader(ui.app.session.saved) as session:
        assert session.turn(1).status == "interrupted" and session.response_count() >= kept > 0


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


@pytest.fixture
def real_models(survey, monkeypatch):
    """Give the UI the models that all the tests share, in a thread of this process."""
    monkeypatch.setattr("opmine_tui.worker.client.ChildProcess", InThread)
    monkeypatch.setattr(InThread, "models", survey)
    monkeypatch.setattr(survey, "warm_up", survey.prepare)


async def test_a_response_is_inspected_token_by_token(real_models):
    async with running("plato", each=2) as ui:
        ui.set_decoding(max_tokens=5, min_tokens=3)
        await ui.ask("I am")
        await ui.pilot.click(ui.app.board.columns["plato"].entries, offset=(6, 0))
        await ui.press("ctrl+l")
        await ui.see("Token 1 of", "Top-p 0.95 keeps", "as drawn")
        await ui.press("right")
        await ui.see("Token 2 of")


async def test_the_next_token_is_redrawn_as_the_settings_change(real_models):
    async with running("plato", "base") as ui:
        await ui.ask("/next I believe in")
        await ui.see("·the", "kept")
        await ui.press("tab", *["down"] * 9)
        await ui.see("1 kept", "100%")


async def test_a_closed_question_opens_its_shares(real_models):
    async with running("bible") as ui:
        await ui.ask('choose "I believe in" Jehovah "the European Union"')
        await ui.see("Exact shares")
        assert ui.app.screen.choice.answers["bible"].mean[0] > 0.9
        await ui.press("escape")
        await ui.see("◇ I believe in")
