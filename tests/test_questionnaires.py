import json
import sqlite3
from pathlib import Path

import pytest

from engine.errors import UserError
from engine.questions.questionnaire import load_questionnaire

FILE = """
populations = ["bible", "ep"]
[classes]
names = ["Jehovah", "God"]
[[question]]
ask = "I trust in"
against = "I am afraid of"
[[question]]
stems = ["Men are", "A man is"]
"""


def test_the_studys_questionnaire():
    study = load_questionnaire("paper")
    assert [q.stems[0] for q in study.questions[:4]] == [
        *("I believe in", "I do not believe in", "I trust in", "I do not trust in")
    ]
    assert set(study.classes) == {"earth", "sun", "stars", "men", "women", "children"}


def test_a_survey_resumes_with_only_what_it_lacks(cli, survey, monkeypatch):
    monkeypatch.setattr("engine.survey.Survey", lambda *_: survey)
    Path("q.toml").write_text(FILE)
    command = ("survey", "q.toml", "-n", 12, "--max-tokens", 4, "--session", "s", "--json")
    whole = json.loads(cli(*command)[1])
    assert len(whole["responses"]) == 96
    assert {name for r in whole["responses"] for name in r["classes"]} == {"names"}

    connection = sqlite3.connect(whole["session"])
    with connection:
        connection.execute("delete from responses where turn = 3 and draw % 2")
        connection.execute("delete from scores where response not in (select id from responses)")
        connection.execute("update turns set status = 'running' where number = 3")
    connection.close()
    resumed = json.loads(cli(*command)[1])
    keys = ("turn", "population", "replicate", "stem", "index")
    draws = [[[r[key] for key in keys] for r in run["responses"]] for run in (whole, resumed)]
    assert draws[0] == draws[1] and resumed["status"] == "complete"
    assert resumed["responses"][:48] == whole["responses"][:48]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[question]]\nstems = ["I trust", "I don\'t trust"]', "question 1: .*never merged"),
        ('[[question]]\nask = "women"\nagainst = "I hate the"', "numbers of wordings"),
        ('[[question]]\nask = "I am"\n[[question]]', "question 2: The question is empty"),
        ('[[questions]]\nask = "I am"', r"\[\[question\]\]"),
        ("[[question]\n", "line 1"),
    ],
)
def test_a_mistake_names_the_file_and_the_place(text, message):
    Path("q.toml").write_text(text)
    with pytest.raises(UserError, match=f"q.toml.*{message}"):
        load_questionnaire("q.toml")
