"""A finished question is worked out once, and never served stale."""

import pickle
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest

from engine.sessions import files
from engine.sessions.reader import SessionReader
from engine.sessions.writer import SessionWriter
from engine.stats import memory, results
from engine.stats.session import results_of
from tests.builders import fill, make_turn, when

PATH = Path("long.sqlite")


def wine(cell, index):
    return when(cell.population == "a" and index % 10 < 6, "red wine"), index % 3 / 4


def ask(number):
    """Add a turn as a live one is added, and return its findings."""
    turn = replace(make_turn(stems=(f"I like {number}",)), number=number)
    with SessionWriter(PATH) as session:
        session.begin(turn)
        live = results_of(session).live(turn)
        session.add(turn, responses := fill(turn, wine))
        live.add(responses)
        session.mark(turn, "complete")
        return live.so_far("complete")


def reviewed():
    """Return a session's findings as a new process would have them."""
    memory._remembered.clear()
    with SessionReader(PATH) as session:
        return results_of(session).review()


def execute(path, sql, *values):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(sql, values)


@pytest.fixture(autouse=True)
def worked_out(monkeypatch):
    monkeypatch.setattr(memory, "LARGE", 0)
    monkeypatch.setattr(memory, "_remembered", {})
    monkeypatch.setattr(results, "_work_out", spy := Mock(wraps=results._work_out))
    return spy


def test_each_question_is_worked_out_once_and_comes_back_whole(worked_out, monkeypatch):
    live = ask(1)
    assert reviewed()[0].insights == live.insights != []
    ask(2)
    first = reviewed()
    monkeypatch.setattr(results, "_together", None)
    assert reviewed() == first and worked_out.call_count == 2


def test_a_small_session_is_remembered_only_in_its_process(worked_out, monkeypatch):
    monkeypatch.setattr(memory, "LARGE", 10**6)
    live = ask(1)
    with SessionReader(PATH) as session:
        assert results_of(session).findings(session.turn(1)) == live
    assert worked_out.call_count == 1 and not files.findings_file(PATH).exists()


@pytest.mark.parametrize(
    "change",
    [
        "update responses set copied = 1",
        "update responses set text = replace(text, 'wine', 'vine')",
        "update scores set value = -value",
        "update turns set status = 'cancelled'",
    ],
)
def test_a_change_to_the_session_is_seen(change):
    ask(1)
    before = reviewed()
    execute(PATH, change)
    after = reviewed()
    files.findings_file(PATH).unlink()
    assert before != after == reviewed()


def test_another_version_of_the_program_works_it_out_again(worked_out, monkeypatch):
    ask(1)
    monkeypatch.setattr(memory, "_program", lambda: "newer")
    reviewed()
    assert worked_out.call_count == 2


class Toucher:
    def __reduce__(self):
        return Path("touched").touch, ()


def test_a_damaged_or_foreign_file_is_passed_over():
    ask(1)
    before, kept = reviewed(), files.findings_file(PATH)
    execute(kept, "update results set result = ?", pickle.dumps(Toucher()))
    assert reviewed() == before and not Path("touched").exists()
    kept.write_bytes(b"damaged" * 100)
    assert reviewed() == before
    kept.unlink()
    kept.mkdir()
    assert reviewed() == before


def test_the_file_goes_with_its_session():
    ask(1)
    renamed = files.rename(PATH, "other")
    assert files.findings_file(renamed).exists() and not files.findings_file(PATH).exists()
    files.delete(renamed)
    assert not list(Path().glob("*sqlite*"))
