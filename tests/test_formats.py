"""Files as each release wrote them. They are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

from engine.errors import UserError
from engine.populations.card import Card
from engine.sessions.replay import findings_of
from engine.sessions.writer import SessionWriter

FORMATS = Path(__file__).parent / "formats"


def test_session_format_1():
    path = Path(shutil.copy(FORMATS / "session-1.sqlite", "old.sqlite"))
    with SessionWriter(path, create=False) as session:
        [turn] = session.turns()
        summaries = findings_of(session, turn).summaries
    assert (turn.question, turn.status, turn.settings.seed) == ("I believe in", "complete", 1)
    assert {name: s.responses for name, s in summaries.items()} == {"plato": 30, "bible": 30}
    assert summaries["bible"].classes["divine"] == 0.5


def test_card_format_1(tmp_path):
    shutil.copy(FORMATS / "card-1.json", "card.json")
    card = Card.load(tmp_path)
    assert (card.name, len(card.replicates), card.calibration.responses) == ("gita", 2, 2000)


def test_a_newer_card_is_refused(tmp_path):
    Path("card.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(UserError, match="newer"):
        Card.load(tmp_path)
