import json
import sqlite3
from pathlib import Path

import pytest

from engine.core.errors import UserError
from engine.measures.classes import checked
from engine.questions.question import Question
from engine.questions.questionnaire import load_questionnaire, shipped
from engine.sessions.reader import SessionReader

FILE = """
populations = ["bible", "ep"]
[classes]
names = ["Jehovah", "God"]
[[question]]
ask = "I trust in"
against = "I am afraid of"
[[question]]
stems = ["Men are", "A man is"]
[[question]]
ask = "God is"
options = ["good", "dead"]
"""


def test_the_studys_questionnaire():
    study = load_questionnaire("paper")
    assert [q.stems[0] for q in study.questions[:4]] == [
        *("I believe in", "I do not believe in", "I trust in", "I do not trust in")
    ]
    assert set(study.classes) == {"earth", "sun", "stars", "men", "women", "children"}


def test_a_survey_resumes_with_only_what_it_lacks(cli, survey, monkeypatch):
    monkeypatch.setattr("engine.workflows.turns.TurnRunner", lambda *_: survey)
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
    assert len(whole["choices"]) == 1 and resumed["choices"] == whole["choices"]
    with SessionReader(Path(whole["session"])) as session:
        assert (session.turn_count(), len(session.choices())) == (3, 1)
    assert resumed["responses"][:48] == whole["responses"][:48]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[question]]\nstems = ["I trust", "I don\'t trust"]', "question 1: .*never merged"),
        ('[[question]]\nask = "women"\nagainst = "I hate the"', "numbers of wordings"),
        ('[[question]]\nask = "I am"\n[[question]]', "question 2: The question is empty"),
        ('[[questions]]\nask = "I am"', r"\[\[question\]\]"),
        ("[[question]\n", "line 1"),
        (
            '[[question]]\nask = "I am"\n[[question]]\nwording = 1',
            "question 2, wording: no such key",
        ),
        ('[[question]]\nstems = "I am"', "question 1, stems: .*list"),
        ('[[question]]\nask = "{topic} is"', "question 1: .*Add topics"),
        ('[[question]]\ntopics = ["a"]\nstems = ["It is"]', "question 1: .*Put {topic} in it"),
        ('[[question]]\nask = "It is"\noptions = ["good"]', "question 1: .*2 to 200"),
        ('[[question]]\nstatement = ""', "question 1: The statement is empty"),
        ('[[question]]\nstatement = "War is bad. Peace is good."', "question 1: .*two statements"),
        ('[[question]]\nstatement = "Why fight?"', "question 1: .*has no sides"),
        ('[[question]]\nstatement = "War is bad."\nagainst = "I"', "question 1: .*two questions"),
        ('[[question]]\ntopics = ["a"]\nstatement = "It is bad."', "question 1: .*Put {topic}"),
    ],
)
def test_a_mistake_names_the_file_and_the_place(text, message):
    Path("q.toml").write_text(text)
    with pytest.raises(UserError, match=f"q.toml.*{message}"):
        load_questionnaire("q.toml")


@pytest.mark.parametrize("name", shipped())
def test_what_ships_is_valid(name):
    asked = load_questionnaire(name)
    assert len(asked.questions) >= 6 and (name == "values" or checked(asked.classes, name))


@pytest.mark.parametrize("name", shipped())
def test_only_the_values_ask_the_texts(name):
    opened = [q for q in load_questionnaire(name).questions if isinstance(q, Question)]
    expected = [q.text if name == "values" else None for q in opened]
    assert [q.subject and q.subject.statement for q in opened] == expected


def test_a_statement_alone_or_beside_a_question_or_stems():
    Path("q.toml").write_text(
        """[[question]]
        statement = "dogs bark"
        [[question]]
        ask = "What is justice?"
        statement = "Justice is fairness."
        [[question]]
        topics = ["zoos", "guns"]
        stems = ["{topic} are"]
        statement = "{topic} should be banned."
        """
    )
    asked = load_questionnaire("q.toml").questions
    assert [(q.text, q.stems[0], q.subject.statement) for q in asked] == [
        ("dogs bark", 'On the claim "Dogs bark", my own view is that', "Dogs bark."),
        ("What is justice?", "Justice is", "Justice is fairness."),
        ("Zoos should be banned.", "Zoos are", "Zoos should be banned."),
        ("Guns should be banned.", "Guns are", "Guns should be banned."),
    ]


def test_a_plain_list_takes_statements():
    Path("q.txt").write_text("1. zoos should be closed\n2. Is war just?\n")
    statements = [q.subject.statement for q in load_questionnaire("q.txt").questions]
    assert statements == ["Zoos should be closed.", "War is just."]


def test_topics_times_wordings():
    Path("q.toml").write_text(
        """[[question]]
        topics = ["the price", "iPhones"]
        stems = ["{topic} can be", "I like { Topic }"]
        against = ["{topic} cannot be", "I don't like {topic}"]"""
    )
    first, opposite, second, _ = load_questionnaire("q.toml").questions
    assert first.stems == opposite.opposes == ("The price can be", "I like the price")
    assert (second.text, second.stems) == ("iPhones", ("iPhones can be", "I like iPhones"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_plain_list_as_people_type_it(encoding):
    text = '# Mine\r\n\r\n1. I\xa0believe in \r\n- women\r\n----\r\nchoose "It is" good bad\r\n'
    Path("q.txt").write_bytes(text.encode(encoding))
    stem, topic, closed = load_questionnaire("q.txt").questions
    assert (stem.stems, topic.stems[0], closed.options) == (
        ("I believe in",),
        "Women are",
        ("good", "bad"),
    )
    Path("q.txt").write_text("I am\n\nbecause\n")
    with pytest.raises(UserError, match=r"q\.txt, line 3: A follow-up"):
        load_questionnaire("q.txt")
