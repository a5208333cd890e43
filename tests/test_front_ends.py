"""The commands, the Python API and the UI are three ways to one engine."""

import sqlite3
from contextlib import closing

import pytest

import opmine_tui
from tests.ui_driver import InThread, running

NAMES = ("plato", "gita")
LINES = ("The soul is immortal.", "I believe in")


def contents(path):
    """Return all that a session stores, but for the times at which it was asked."""
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        tables = db.execute("select name from sqlite_master where type = 'table'").fetchall()
        return {
            name: [
                {key: value for key, value in dict(row).items() if not key.endswith("_at")}
                for row in db.execute(f"select * from {name}")
            ]
            for (name,) in tables
        }


@pytest.mark.usefixtures("scripted")
async def test_the_same_requests_store_the_same_session(cli, survey, home, monkeypatch):
    monkeypatch.setattr("engine.workflows.turns.TurnRunner", lambda *_, **__: survey)
    monkeypatch.setattr("engine.workflows.views.MOST_READ", {"section": 8})
    monkeypatch.setattr(InThread, "models", survey)
    asking = [word for name in NAMES for word in ("-p", name)]
    for line in LINES:
        assert cli("ask", line, *asking, "-n", 2, "--seed", 5, "--session", "command")[0] == 0
    assert cli("follow", "command")[0] == 0
    assert cli("views", "war", *asking, "--session", "command")[0] == 0

    for line in LINES:
        session = opmine_tui.ask(line, NAMES, each=2, seed=5, session="python", progress=False)
    session.follow_up(progress=False)
    opmine_tui.views("war", NAMES, session=session, progress=False)

    async with running(*NAMES, each=2, seed=5, scorer="default") as ui:
        for line in (*LINES, "because", "/views war"):
            await ui.ask(line)
    [on_screen] = (home / "sessions").glob("*soul*.sqlite")

    stored = contents(home / "sessions" / "command.sqlite")
    assert (len(stored["turns"]), len(stored["responses"]), len(stored["passages"])) == (4, 20, 32)
    assert contents(session.path) == stored
    assert contents(on_screen) == stored
