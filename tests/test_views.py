"""Asking the texts, through the commands and the API, with stand-ins for the two models."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import opmine_tui
from engine import requests
from engine.core.errors import UserError
from engine.core.events import Viewed
from engine.core.views import ViewScore
from engine.questions.question import for_the_texts
from engine.questions.questionnaire import Questionnaire
from engine.requests import SessionRef
from engine.service import Engine
from engine.sessions.reader import SessionReader
from engine.workflows.measure import MeasuringModels
from engine.workflows.setup import Options
from tests.bag_of_words import embed

STATEMENT = "The bridge is good."


class WordReader:
    """It takes a text's side from one word."""

    def read(self, statement, texts):
        return [ViewScore(0.9 * ("love" in text), 0.9 * ("hate" in text)) for text in texts]


@pytest.fixture(autouse=True)
def stand_ins(survey, monkeypatch):
    monkeypatch.setattr("engine.workflows.turns.TurnRunner", lambda *_, **__: survey)
    monkeypatch.setattr(MeasuringModels, "embed", staticmethod(embed))
    monkeypatch.setitem(vars(survey.measures), "view_reader", WordReader())


@pytest.fixture
def town(cli):
    """The north loves the bridge and the south hates it, but for two people each."""
    with Path("town.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["side", "name", "text"])
        for number in range(60):
            side = ["north", "south"][number % 2]
            verb = "love" if (side == "north") == (number >= 4) else "hate"
            rows.writerow([side, f"Person {number}", f"We {verb} the bridge, all {number} of us."])
            rows.writerow([side, f"Person {number}", f"The market is shut on day {number} for us."])
    options = ("--group-column", "side", "--author-column", "name")
    code, out, err = cli("load", "town", "town.csv", *options)
    assert code == 0 and "town-north" in out, err


@pytest.fixture
def asked(cli, town):
    code, out, err = cli("views", STATEMENT, "toothpaste", "-p", "town", "--json")
    assert code == 0, err
    return json.loads(out)


def test_each_population_gets_a_verdict_with_cited_quotations(asked):
    north, south = asked["views"][:2]
    assert (north["population"], north["statement"]) == ("town-north", STATEMENT)
    assert (north["verdict"], north["for"], north["against"]) == ("for", 28, 2)
    assert (south["verdict"], south["for"], south["against"]) == ("against", 2, 28)
    assert all("bridge" in passage["text"] for passage in north["passages"])
    assert north["passages"][0]["source"].startswith("town.csv, row ")


def test_a_corpus_with_nothing_to_say_is_silent(asked):
    assert [(v["verdict"], v["passages"]) for v in asked["views"][2:]] == [("silent", [])] * 2


def test_a_difference_of_views_is_an_insight(asked):
    [insight] = asked["insights"]
    assert (insight["kind"], insight["question"]) == ("view", STATEMENT)
    assert insight["populations"] == ["town-north", "town-south"] and insight["q"] < 0.001


def test_a_session_reads_and_exports_without_its_corpora(cli, asked):
    assert cli("populations", "remove", "town")[0] == 0
    assert (
        json.loads(cli("insights", asked["session"], "--json")[1])["insights"] == asked["insights"]
    )
    code, _, err = cli("export", asked["session"], "-o", "private.md")
    assert code == 0 and "--passages" in err and "We love" not in Path("private.md").read_text()
    assert cli("export", asked["session"], "-o", "whole.md", "--passages")[0] == 0
    whole = Path("whole.md").read_text()
    assert "We love" in whole and "Person" not in whole


def test_a_corpus_that_is_gone_is_named_and_no_turn_is_stored(cli, town, home):
    shutil.rmtree(home / "populations" / "town-south" / "corpus")
    code, _, err = cli("views", STATEMENT, "-p", "town")
    assert code == 2 and '"town-south" are not on this machine' in err
    assert opmine_tui.sessions() == []


def test_a_stem_needs_a_model(cli, town):
    code, _, err = cli("ask", "I believe in", "-p", "town")
    assert code == 2 and "opmine-tui tune town" in err


def test_a_reading_that_is_cancelled_stores_no_part_and_can_be_finished(town):
    engine, session, seen = Engine(), SessionRef("cut"), []
    asked = Questionnaire("", [for_the_texts(STATEMENT)])
    for event in engine.run(requests.Ask(session, asked, Options(("town",))), lambda: bool(seen)):
        if isinstance(event, Viewed):
            seen.append(event)
    assert not seen[0].is_whole and opmine_tui.open_session("cut").views() == []
    with SessionReader(engine.result(requests.Finish(session, None))) as stored:
        assert stored.turn(1).status == "complete" and len(stored.passages(stored.turn(1))) == 2


def test_a_passage_opens_in_its_context(asked):
    with SessionReader(Path(asked["session"])) as session:
        match = session.passages(session.turn(1))[0].passages[0].match
    request = requests.OpenPassage(SessionRef(asked["session"]), 1, "town-north", match.position)
    assert match.text in [near.text for near in Engine().result(request)]


@pytest.mark.parametrize("request_", [requests.FollowUp, requests.AskAgain])
def test_a_turn_with_no_responses_cannot_be_followed_or_drawn_again(asked, request_):
    more = "because" if request_ is requests.FollowUp else {}
    with pytest.raises(UserError, match="No model answered in turn 1"):
        Engine().result(request_(SessionRef(asked["session"]), 1, more))


def test_the_api_gives_what_the_command_does(asked):
    session = opmine_tui.views([STATEMENT, "toothpaste"], "town", progress=False)
    assert [row["verdict"] for row in session.views()] == [v["verdict"] for v in asked["views"]]
    assert [row["text"] for row in session.findings()] == [i["text"] for i in asked["insights"]]
    assert len(session.passages()) == 60


def test_lines_are_scored_on_a_statement(cli):
    Path("lines.txt").write_text("I love it.\n\nI hate it.\nIt is long.\n")
    code, out, _ = cli("score", "lines.txt", "--statement", STATEMENT, "--json")
    assert code == 0 and json.loads(out) == [
        {"text": "I love it.", "view": "for", "agreement": 0.9},
        {"text": "I hate it.", "view": "against", "agreement": -0.9},
        {"text": "It is long.", "view": "neither", "agreement": 0.0},
    ]


def test_a_comparison_of_real_texts_is_a_turn(town):
    rows = [
        {"side": side, "text": f"We {verb} the bridge, all {n} of us."}
        for n in range(40)
        for side, verb in (("north", "love"), ("south", "hate"))
    ]
    session = opmine_tui.compare(rows, group_column="side", scorer="textblob", progress=False)
    assert {"love", "hate"} <= {row["term"] for row in session.insights()}
    page = session.export("a.html").read_text()
    assert "Groups compared by side" in page and "love" in page and "We love" not in page
    assert len(opmine_tui.views(STATEMENT, "town", session=session, progress=False).views()) == 2


def test_an_error_names_a_flag_in_a_command_and_a_keyword_in_python(cli, town):
    assert "--group-column" in cli("corpus", "town.csv", "--compare", "--scorer", "textblob")[2]
    with pytest.raises(UserError, match="`group_column`"):
        opmine_tui.compare("town.csv", scorer="textblob", progress=False)


def test_a_small_corpus_with_one_hit_gives_its_nearest_passages_and_with_none_nothing(town):
    wordy = "The bridge troubles cyclists, walkers, drivers, pupils, tourists and farmers."
    assert opmine_tui.views(wordy, "town-north", progress=False).passages() == []
    rows = [{"text": f"We love the bridge, all {number} of us."} for number in range(30)]
    opmine_tui.load("more", [*rows, {"text": wordy}], progress=False)
    [row] = opmine_tui.views(wordy, "more", progress=False).views()
    assert (row["verdict"], row["for"], row["neither"]) == ("for", 23, 1)


def test_a_code_for_no_answer_takes_no_side(survey, monkeypatch):
    def read(statement, texts):
        return [ViewScore(0.9 * bool(text), 0) for text in texts]

    monkeypatch.setattr(survey.measures.view_reader, "read", read)
    rows = opmine_tui.score(["N/A", "No comment", "Yes."], statement=STATEMENT, progress=False)
    assert [row["view"] for row in rows] == ["neither", "neither", "for"]


def test_the_evidence_under_a_difference_of_views_is_from_both_sides(cli, asked):
    [insight] = json.loads(cli("insights", asked["session"], "--passages", "--json")[1])["insights"]
    quoted = [
        (passage["population"], passage["text"].split()[1]) for passage in insight["passages"]
    ]
    assert quoted == [
        (f"town-{side}", verb) for side in ("north", "south") for verb in ("love", "hate")
    ]
