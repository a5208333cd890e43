"""Files as each release wrote them. They are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

from engine.errors import UserError
from engine.populations.card import Card
from engine.populations.registry import Population
from engine.report.cards import card_lines
from engine.sessions.findings import ledger_of
from engine.sessions.reader import Session
from engine.sessions.writer import SessionWriter

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("opener", [Session, SessionWriter])
def test_session_format_1(opener):
    path = Path(shutil.copy(FORMATS / "session-1.sqlite", "old.sqlite"))
    with opener(path) as session:
        [turn] = session.turns()
        summaries = ledger_of(session).findings(turn).summaries
    assert (turn.question, turn.status, turn.settings.seed) == ("I believe in", "complete", 1)
    assert {name: s.responses for name, s in summaries.items()} == {"plato": 30, "bible": 30}
    assert summaries["bible"].classes["divine"] == 0.5
    assert (path.read_bytes() == (FORMATS / "session-1.sqlite").read_bytes()) == (opener is Session)


def test_session_format_2():
    with Session(Path(shutil.copy(FORMATS / "session-2.sqlite", "old.sqlite"))) as session:
        first, second = session.turns()
        responses = list(session.responses(second))
    assert second.opposes == first.stems == ("I love",)
    assert len(responses) == 20 and {r.copied for r in responses} == {False, None}
    assert all(r.sentiment != r.textblob for r in responses)


def test_session_format_3():
    with Session(Path(shutil.copy(FORMATS / "session-3.sqlite", "old.sqlite"))) as session:
        first, second = session.turns()
        parent, child = (next(session.responses(turn)).completion for turn in (first, second))
        [choice], [pin] = session.choices(), session.pins()
    assert second.follows == 1 and child.prompt.startswith(parent.lead + parent.text[:5])
    assert (choice.options, choice.after_turn, pin.note) == (["good", "bad"], 2, "Kept")
    assert first.columns[0].provenance.words == 651_172


def test_session_format_4():
    with Session(Path(shutil.copy(FORMATS / "session-4.sqlite", "old.sqlite"))) as session:
        [turn] = session.turns()
        known = [response.completion.logprob is not None for response in session.responses(turn)]
    assert [column.served for column in turn.columns] == [("a", "b"), ()]
    assert known == [False, False, True, True]


def test_card_format_1(tmp_path):
    shutil.copy(FORMATS / "card-1.json", "card.json")
    card = Card.load(tmp_path)
    assert (card.name, len(card.replicates), card.calibration.responses) == ("gita", 2, 2000)


def test_card_format_2(tmp_path):
    shutil.copy(FORMATS / "card-2.json", "card.json")
    lines = list(card_lines(Population(Card.load(tmp_path), tmp_path)))
    copied = next(line for line in lines if "copied" in line)
    assert copied.split()[2:] == ["0%", "0%", "0%", "0%", "1%", "▁▁▁▁▁"]


def test_card_format_3(tmp_path):
    shutil.copy(FORMATS / "card-3.json", "card.json")
    population = Population(Card.load(tmp_path), tmp_path)
    assert population.served == ("a", "b") and population.base == population


def test_a_newer_card_is_refused(tmp_path):
    Path("card.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(UserError, match="newer"):
        Card.load(tmp_path)
