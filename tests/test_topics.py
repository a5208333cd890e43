"""What a question is about, and the mark on an answer whose corpus does not mention that."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

import opmine_tui
from engine.populations.topics import topic_of
from engine.questions.question import questions_for
from tests.builders import again, fill, ledger, make_turn
from tests.test_evidence import stored


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("I oppose war", ["war"]),
        ("I strongly disapprove of higher taxes because", ["high", "tax"]),
        ("I am in favour of war because", ["war"]),
        ("Is war ever good?", ["war"]),
        ("The worst thing about war is", ["war"]),
        ("cats or dogs", ["cat", "dog"]),
        ("What do you think of love?", ["love"]),
        ("What is evil?", ["evil"]),
        ('"I believe in love"', ["love"]),
        ("I believe in", ["believe"]),
        ("I hate", []),
        ("What do you think of the US?", ["US"]),
    ],
)
def test_an_attitude_is_not_the_topic(line, expected):
    [question] = questions_for(line)
    assert topic_of(question.stems) == expected


def test_opposites_that_share_no_topic_keep_their_words():
    assert topic_of(["I love cats"], ["I love dogs"]) == ["cat"]


def test_words_in_which_opposites_differ_are_the_topic_of_neither(home):
    column = stored(home, "a", lambda *_: "War is here.")
    first = replace(make_turn(("a",), 20, ("I glorify war",)), columns=(column,))
    second = replace(make_turn(("a",), 20, ("I decry war",)), columns=(column,))
    second = again(second, 2, opposes=first.stems)
    both = ledger(*((turn, fill(turn, lambda *_: "so")) for turn in (first, second)))
    for turn in (first, second):
        assert both.findings(turn).summaries["a"].coverage == ("war", 1200)


def test_a_closed_question_is_marked_wherever_it_is_shown(cli):
    caution = "Extrapolation: the Bible corpus never mentions"
    session = opmine_tui.choose("Democracy is", ["good", "bad"], ["bible", "plato"], progress=False)
    with closing(sqlite3.connect(session.path)) as db, db:
        answers = json.loads(db.execute("select answers from choices").fetchone()[0])
        assert answers["bible"]["topic"] == ["democracy", 0]
        for answer in answers.values():  # Release 0.1.0 stored no topic.
            del answer["topic"]
        db.execute("update choices set answers = ?", [json.dumps(answers)])
    marked = {row["population"]: row["extrapolated"] for row in session.choices()}
    assert marked == {"bible": True, "plato": False, "base": False}
    for name in ("report.html", "report.md"):
        assert caution in session.export(name).read_text(encoding="utf-8")

    assert caution in cli("choose", "Democracy is", "good", "bad", "-p", "bible")[1]
    _, out, _ = cli("choose", "I prefer", "democracy", "kings", "-p", "bible", "--json")
    bible = json.loads(out)["populations"][0]
    assert (bible["topic"], bible["extrapolated"]) == ("democracy", True)
