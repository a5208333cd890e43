"""Kills, damaged sessions and full disks: nothing private is left, and no traceback is shown."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from engine.core import paths
from engine.core.errors import UserError
from engine.sessions import catalogue
from engine.sessions.reader import SessionReader
from tests.ui_driver import running

ROOT = Path(__file__).parent.parent
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def python(*arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    environment.pop("PYTHONUNBUFFERED", None)
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, stderr=subprocess.PIPE, text=True, **options)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def session(home):
    """It has a turn, a follow-up, a closed question and a pin."""
    (home / "sessions").mkdir(parents=True)
    return Path(
        shutil.copy(ROOT / "tests/formats/session-4-with-pins.sqlite", home / "sessions/s.sqlite")
    )


KILLED_WRITER = """
import os, pathlib, sqlite3, sys
from engine.sessions.files import sole_writer
with sole_writer(pathlib.Path(sys.argv[1])):
    db = sqlite3.connect(sys.argv[1])
    db.execute("update turns set question = 'Changed'")
    os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize("renamed", [False, True])
def test_deleting_a_killed_session_leaves_nothing(cli, session, renamed):
    python("-c", KILLED_WRITER, session)
    assert "s.sqlite-journal" in names(session.parent)
    if renamed:
        session.with_name("t.sqlite-wal").write_text("Of an earlier session.")
        assert cli("sessions", "rename", "s", "t")[0] == 0
        assert names(session.parent) == ["t.sqlite", "t.sqlite-journal"]
    assert cli("sessions", "delete", "t" if renamed else "s", "--yes")[0] == 0
    assert names(session.parent) == []


@pytest.mark.parametrize("size", [0, 5000])
def test_an_empty_or_damaged_session_can_be_deleted_and_no_other_file(session, size):
    os.truncate(session, size)
    catalogue.delete(session)
    assert names(session.parent) == []
    session.write_text("Not a session.")
    with pytest.raises(UserError, match="not a session"):
        catalogue.delete(session)


KILLED_EXPORT = """
import os, pathlib
from engine.core.paths import replacing
with replacing(pathlib.Path("out/report.md")) as draft:
    draft.write_text("Half of a private report")
    os.kill(os.getpid(), 9)
"""


@linux_only
def test_a_killed_export_leaves_no_draft():
    Path("out").mkdir()
    assert python("-c", KILLED_EXPORT).returncode == -signal.SIGKILL
    assert names(Path("out")) == []


def test_where_drafts_need_a_name_those_of_killed_runs_are_removed(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    kept = [f".r[1].md.{os.getppid()}.draft", ".r[1].md.mine.draft"]
    for name in (*kept, ".r[1].md.99999998.draft"):
        Path(name).touch()
    Path(".r[1].md.99999999.draft/corpus").mkdir(parents=True)
    with paths.replacing(Path("r[1].md")) as draft:
        draft.write_text("Whole.")
    assert names(tmp_path) == [*kept, "r[1].md"]


def test_a_killed_import_can_be_removed(cli, home):
    (home / "populations/.farm.draft/corpus").mkdir(parents=True)
    assert cli("populations", "remove", "farm")[0] == 0
    assert names(home / "populations") == []


JSON_COLUMNS = {
    "turns": ["stems", "settings", "classes", "versions", "opposes"],
    "populations": ["calibration", "provenance"],
    "responses": ["keywords", "classes"],
    "choices": ["options", "answers", "columns"],
}


def damage(session, table, column, value):
    with closing(sqlite3.connect(session)) as db, db:
        db.execute(f"update {table} set {column} = ?", (value,))


@pytest.mark.parametrize(
    ("table", "column"), [(table, name) for table in JSON_COLUMNS for name in JSON_COLUMNS[table]]
)
def test_bad_json_in_a_session_is_named(cli, session, table, column):
    for value in ('["a', "7", "[[7]]", "[" * 5000, b"\xff"):
        damage(session, table, column, value)
        code, _, said = cli("export", "s", "-o", "r.md")
        assert code == 2 and "s.sqlite is damaged" in said
    for command in (("insights", "s"), ("sessions",), ("sessions", "search", "good")):
        code, _, said = cli(*command)
        assert code == 0 or "s.sqlite is damaged" in said
    assert cli("sessions", "delete", "s", "--yes")[0] == 0


def test_bad_token_ids_are_named(session):
    damage(session, "responses", "token_ids", '["a"]')
    with SessionReader(session) as opened, pytest.raises(UserError, match="damaged"):
        opened.token_ids(next(iter(opened.turn(1).draws)), 0)


@pytest.mark.parametrize(("table", "column"), [("choices", "answers"), ("responses", "classes")])
async def test_the_ui_survives_bad_json(session, scripted, table, column):
    damage(session, table, column, "{")
    async with running(resume="s", size=(250, 30)) as ui:
        await ui.see("is damaged")
        for name in ("insights", "map", "responses", "pins", "history"):
            ui.app.command(name)
            await ui.pilot.pause()
        assert ui.app.is_running


@linux_only
@pytest.mark.parametrize("command", [["--help"], ["populations"], ["populations", "--json"]])
def test_a_full_output_device_is_named(command):
    with Path("/dev/full").open("w") as full:
        ended = python("-m", "opmine_tui", *command, stdout=full)
    assert ended.returncode == 2
    assert (
        ended.stderr == "Error: Cannot write to the output: No space left on device. Make room.\n"
    )


def test_a_closed_pipe_ends_a_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    ended = python("-m", "opmine_tui", "populations", stdout=writer)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (1, "")
