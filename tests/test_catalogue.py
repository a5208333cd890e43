import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engine.core.errors import UserError
from engine.core.turn import Pin
from engine.sessions.catalogue import Query, catalogue
from engine.sessions.writer import SessionWriter
from tests.builders import fill, make_turn

TEXTS = [
    " I don’t know",
    " our Well-being",
    ' a lone " mark',
    " 100% ÉLAN_vital",
    " toward war",
    " it",
]


@pytest.fixture
def folder(home):
    turn = make_turn(["base"], each=len(TEXTS), question="What is justice?")
    responses = fill(turn, lambda _, at: TEXTS[at])
    with SessionWriter(home / "sessions" / "first.sqlite") as session:
        session.begin(turn)
        session.add(turn, responses)
        session.pin(Pin.of_response(turn, responses[0])._replace(note="ask the client"))
    return home / "sessions"


@pytest.mark.parametrize(
    ("query", "matches"),
    [
        *(
            (query, 1)
            for query in ("don't", "well-being", '"', "élan", "100%", "war", "CLIENT", "justice")
        ),
        *((query, 1) for query in ('"toward war"', "war toward", "'", 'lone "')),
        *((query, 0) for query in ("", "  ", "first")),
        *((query, None) for query in ('"war toward"', "ward", "%%", "a_", "know OR being", "*")),
    ],
)
def test_search_takes_what_people_type(folder, query, matches):
    assert [own.matches for own in catalogue(folder, query)] == [matches] * (matches is not None)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("aIéÉ \"'’-%_\\[(", max_size=5))
def test_the_quick_filter_loses_no_match(folder, query):
    hits = [
        hit for own in catalogue(folder, query, 99) for hit in own.hits if hit.kind == "response"
    ]
    texts = [f"I believe in{text}" for text in TEXTS] * bool(Query(query).parts)
    assert [hit.text for hit in hits] == list(filter(Query(query).matches, texts))


def test_renaming_and_deleting(folder, cli):
    Path(folder / "taken.sqlite").write_text("Not a session.")
    for name, message in (("taken", "already"), ("../out", "cannot be a name"), (" ", "cannot")):
        assert message in cli("sessions", "rename", "first", name)[2]
    with SessionWriter(folder / "first.sqlite"):
        for command in (("rename", "first", "x"), ("delete", "first", "-y")):
            assert "another opmine-tui" in cli("sessions", *command)[2]
    assert cli("sessions", "rename", "first", "Café v1.2")[0] == 0
    code, out, err = cli("sessions", "--json", "search", "know")
    assert [own["name"] for own in json.loads(out)["sessions"]] == [
        "Café v1.2"
    ] and "Skipped" in err
    assert "--yes" in cli("sessions", "delete", "Café v1.2")[2]
    assert cli("sessions", "delete", "Café v1.2", "--yes")[0] == code == 0
    assert [path.name for path in folder.iterdir()] == ["taken.sqlite"]
    with pytest.raises(UserError, match="Shorten"):
        Query("x" * 999)
