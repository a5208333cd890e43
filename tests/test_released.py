"""What version 0.1.0 stored still opens whole.

That version wrote formats/home-0.1.0.zip. It holds a home folder with a settings file, a session
and a population tuned on a tiny random model, and that model, the corpus and an archive.
"""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from engine.core.card import GPT2, Card
from engine.core.errors import UserError
from engine.core.population import Population
from engine.models import hub
from engine.populations import corpora
from engine.sessions.reader import SessionReader
from engine.sessions.schema import FORMAT
from engine.sessions.writer import SessionWriter

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Unpack the released home, and give a function that runs a command and parses its JSON."""
    with zipfile.ZipFile(FORMATS / "home-0.1.0.zip") as archive:
        archive.extractall(tmp_path)
    fetch = hub.fetch

    def fetch_moved(model, *more):
        return tmp_path / "tiny" if model.name == "/models/tiny" else fetch(model, *more)

    def run(*arguments):
        code, out, err = cli(*arguments)
        assert code == 0, err
        return json.loads(out) if "--json" in arguments else out

    monkeypatch.setattr(hub, "fetch", fetch_moved)
    return run


def test_a_session_replays_on_its_population(run):
    replayed = run("replay", "first", "--json")
    assert replayed["same"] and replayed["questions"][0]["responses"] == 12


def test_a_session_replays_on_the_same_weights_under_another_name(run):
    run("populations", "remove", "farm")
    run("populations", "import", "farm.zip", "--name", "kept", "--base", "tiny")
    assert run("replay", "first", "--json")["same"]


def test_an_old_sessions_base_is_still_gpt2_and_its_built_ins_keep_their_texts():
    with SessionReader(FORMATS / "session-4-with-pins.sqlite") as session:
        columns = {column.name: column for column in session.turn(1).columns}
    plato = columns["plato"]
    assert corpora.population_of(plato).is_built_in
    with pytest.raises(UserError, match="export it with that release"):
        corpora.to_ask_again(plato)
    base = corpora.to_ask_again(plato.model_copy(update={"name": "base", "tuned": False}))
    assert (base.name, base.model) == ("base", GPT2)


def test_the_settings_choose_the_population_and_the_decoder(run):
    asked = run("ask", '"A sailor"', "--session", "first", "--no-analysis", "--json")
    assert [response["population"] for response in asked["responses"]] == ["farm"] * 3
    with SessionReader(Path(asked["session"])) as session:
        assert [turn.settings.decoder for turn in session.turns()] == ["nucleus", "top-k"]


def test_an_index_gives_the_same_sentences_and_can_be_searched_by_meaning(run):
    before = json.loads(Path("passages.json").read_text())
    assert run("passages", "farm", "storm", "--limit", 3, "--json") == before
    nearest = run("views", "What is a terrible storm?", "--json")["views"][0]["passages"]
    assert "storm" in nearest[0]["text"]


def test_an_archive_comes_back_with_its_weights_and_its_corpus(run):
    run("populations", "import", "farm.zip", "--name", "again", "--base", "tiny")
    first, second = (run("populations", "show", n, "--json") for n in ("farm", "again"))
    assert first["populations"][0]["hash"] == second["populations"][0]["hash"]
    before = json.loads(Path("passages.json").read_text())
    assert run("passages", "again", "storm", "--limit", 3, "--json") == before


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        names = db.execute("select name from sqlite_master where type = 'table'").fetchall()
        return {name: list(map(dict, db.execute(f"select * from {name}"))) for (name,) in names}


@pytest.mark.parametrize("name", ["session-4.sqlite", "session-4-with-pins.sqlite"])
def test_upgrading_a_session_keeps_every_value_and_gives_the_tables_of_a_new_one(name):
    path = Path(shutil.copy(FORMATS / name, "old.sqlite"))
    before = contents(path)
    with SessionWriter(path) as old, SessionWriter(Path("new.sqlite")) as new:
        assert old.rows("pragma user_version") == [{"user_version": FORMAT}]
        tables = [{t.name: t.columns_dict for t in session.db.tables} for session in (old, new)]
    after = contents(path)
    assert tables[0] == tables[1]
    for table in before.keys() - {"_sqlite_migrations"}:
        for was, now in zip(before[table], after[table], strict=True):
            assert was.items() <= now.items()


def test_a_session_from_before_the_release_is_refused_untouched():
    path = Path(shutil.copy(FORMATS / "session-4.sqlite", "older.sqlite"))
    with closing(sqlite3.connect(path)) as db:
        db.execute("pragma user_version = 3")
    before = path.read_bytes()
    with pytest.raises(UserError, match="before the first release"):
        SessionWriter(path)
    assert path.read_bytes() == before


def test_a_session_gives_back_its_follow_up_its_closed_question_and_its_pin():
    path = Path(shutil.copy(FORMATS / "session-4-with-pins.sqlite", "old.sqlite"))
    with SessionReader(path) as session:
        first, second = session.turns()
        parent, child = (next(session.responses(turn)).completion for turn in (first, second))
        [choice], [pin] = session.choices(), session.pins()
    assert second.follows == 1 and child.prompt.startswith(parent.lead + parent.text[:5])
    assert (choice.options, choice.after_turn, pin.note) == (["good", "bad"], 2, "Kept")
    assert first.columns[0].provenance.words == 651_172
    assert path.read_bytes() == (FORMATS / "session-4-with-pins.sqlite").read_bytes()


def test_a_session_gives_back_what_a_server_answered():
    with SessionReader(Path(shutil.copy(FORMATS / "session-4.sqlite", "old.sqlite"))) as session:
        [turn] = session.turns()
        known = [response.completion.logprob is not None for response in session.responses(turn)]
    assert [column.served for column in turn.columns] == [("a", "b"), ()]
    assert known == [False, False, True, True]


def test_the_card_of_a_built_in_population_opens(tmp_path):
    shutil.copy(FORMATS / "card-1.json", "card.json")
    card = Card.load(tmp_path)
    assert (card.name, len(card.replicates), card.calibration.responses) == ("gita", 2, 2000)


def test_the_card_of_a_served_population_opens(tmp_path):
    shutil.copy(FORMATS / "card-3.json", "card.json")
    population = Population(Card.load(tmp_path), tmp_path)
    assert population.served == ("a", "b") and population.base == population


def test_a_newer_card_is_refused(tmp_path):
    Path("card.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(UserError, match="newer"):
        Card.load(tmp_path)
