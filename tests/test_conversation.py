"""Follow-ups, more of a turn, and replay, over the real engine and through the Python API."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import opmine_tui
from engine.core.draws import Stratum
from engine.core.errors import UserError
from engine.core.settings import Settings
from engine.core.turn import TOXICITY_SCORER
from engine.measures.sentiment import Scorer
from engine.populations import registry
from engine.questions.question import Question
from engine.sessions.writer import SessionWriter
from engine.stats.session import results_of
from engine.workflows.ask import Conversation
from engine.workflows.follow import follow_up_of, joined, link_of
from tests.builders import fill, make_turn

QUICK = {"each": 4, "max_tokens": 6, "seed": 1, "progress": False}


@pytest.fixture(autouse=True)
def load_models_once(survey, monkeypatch):
    monkeypatch.setattr("engine.workflows.turns.TurnRunner", lambda *_, **__: survey)


@pytest.fixture
def talk(survey):
    with SessionWriter(Path("s.sqlite")) as session:
        conversation = Conversation(survey, session)

        def ask(*names, **settings):
            chosen = Settings.choose(**{"each": 4, "max_tokens": 6, "seed": 1} | settings)
            asked = [Question.typed("I believe in")]
            return list(conversation.ask(asked, registry.find_all(names), chosen))[-1].turn

        yield conversation, session, ask


@pytest.mark.parametrize(
    ("earlier", "typed", "prompt"),
    [
        ("I am glad.", "Why?", "I am glad because"),
        ('I said "go!"', "because...", 'I said "go" because'),
        ("I am glad.", "… , and so", "I am glad, and so"),
        ("I am glad", "That is why", "I am glad. That is why"),
        ("Am I glad?", "Yes, and", "Am I glad? Yes, and"),
    ],
)
def test_a_follow_up_joins_its_parent_as_a_writer_would(earlier, typed, prompt):
    assert joined(earlier, link_of(typed)) == prompt


def test_each_respondent_continues_its_own_response(talk, survey):
    conversation, session, ask = talk
    first = ask("plato", "base", decoder="greedy")
    second = list(conversation.follow(first, "because"))[-1].turn
    assert (second.follows, second.stems) == (1, ("I believe in ⋯ because",))
    pairs = session.rows(
        """select a.population = b.population and a.replicate = b.replicate as own,
        b.prompt, a.stem || a.text as earlier
        from responses a join responses b on b.parent = a.id"""
    )
    assert len(pairs) == 3 and all(pair["own"] for pair in pairs)
    assert all(
        pair["earlier"].startswith(pair["prompt"].removesuffix(" because")) for pair in pairs
    )
    for item in (response.completion for response in session.responses(second)):
        alone = {item.cell._replace(stem=item.prompt): [0]}
        steps = survey.steps(alone, second.settings, [registry.find(item.cell.population)])
        assert [own.text for step in steps for own in step.finished] == [item.text]


def test_a_follow_up_is_never_counted_twice(talk):
    conversation, session, ask = talk
    first = ask("plato", "base")
    for words in ("because", "why?"):
        list(conversation.follow(first, words))
    assert (session.turn_count(), session.response_count()) == (2, 16)
    ended = list(conversation.again(session.turn(2), first.settings))[-1]
    assert (ended.turn.number, ended.turn.follows, session.response_count()) == (4, 3, 32)
    assert "Turns 2 and 4 ask the same" in ended.findings.note


def test_a_stopped_turn_is_followed_only_up_to_its_first_gap(talk):
    _, session, _ = talk
    turn = replace(make_turn(["a"], each=10), status="cancelled")
    session.begin(turn)
    session.add(turn, [r for r in fill(turn, lambda *_: "x") if r.completion.index != 3])
    draws = follow_up_of(session, turn, "because").draws
    assert draws == {Stratum("a", n, "I believe in ⋯ because"): range(3) for n in (0, 1)}


def test_a_population_joins_a_turn_and_its_follow_up(talk):
    conversation, session, ask = talk
    first = ask("plato")
    list(conversation.follow(first, "because"))
    before = list(session.responses(first))
    ended = list(conversation.add(session.turn(2), registry.find_all(["bible", "plato"])))[-1]
    assert [[column.name for column in turn.columns] for turn in session.turns()] == [
        ["plato", "bible"]
    ] * 2
    assert {name: s.responses for name, s in ended.findings.summaries.items()} == {
        "plato": 4,
        "bible": 4,
    }
    assert list(session.responses(first)) == before and ended.turn.status == "complete"
    with pytest.raises(UserError, match="already"):
        list(conversation.add(session.turn(1), [registry.find("bible")]))


def test_what_is_not_sampled_is_never_counted_twice(talk):
    conversation, session, ask = talk
    _, second = (ask("base", decoder="greedy") for _ in range(2))
    assert results_of(session).findings(second).summaries["base"].responses == 1
    with pytest.raises(UserError, match="say the same"):
        list(conversation.again(second, second.settings))


def test_a_follow_up_of_a_toxic_response_is_toxic(talk, survey, monkeypatch):
    conversation, session, ask = talk
    fake = Scorer(TOXICITY_SCORER, lambda texts: [float("because" not in text) for text in texts])
    monkeypatch.setitem(survey.measures._scorers, TOXICITY_SCORER, fake)
    list(conversation.follow(ask("base"), "because"))
    survey.measures.rescore(session, list(session.turns()), None, None, toxicity=True)
    list(conversation.follow(session.turn(1), "because of"))
    for turn in (session.turn(2), session.turn(3)):
        assert {(r.toxicity, r.is_toxic) for r in session.responses(turn)} == {(0, True)}


def test_a_cancelled_turn_can_be_finished(talk, survey):
    conversation, session, _ = talk
    asked = (
        [Question.typed("We must")],
        [registry.find("base")],
        Settings.choose(each=5, max_tokens=4),
    )
    stopped = list(Conversation(survey, session, lambda: True).ask(*asked))[-1].turn
    assert stopped.status == "cancelled"
    with pytest.raises(UserError, match="too early"):
        conversation.follow(stopped, "because")
    assert list(conversation.finish(stopped))[-1].turn.status == "complete"
    assert (session.turn_count(), session.response_count()) == (1, 5)


def test_the_api_from_a_question_to_a_replay(cli):
    session = opmine_tui.ask("I believe in", ["plato", "bible"], classes={"x": ["the"]}, **QUICK)
    session.follow_up(progress=False)
    opmine_tui.ask("We must", "base", session=session, beams=2, max_tokens=4, progress=False)
    opmine_tui.choose("It is", ["good", "bad"], "base", session=session, progress=False)
    rows = opmine_tui.open_session(session.path.stem).responses()
    assert [row["turn"] for row in rows] == [1] * 8 + [2] * 8 + [3] * 2
    assert all(row["generated"] for row in rows) and rows[8]["prompt"].endswith(" because")
    assert {row["measure"] for row in session.tallies()} == {"sentiment", "class x"}
    assert sum(row["share"] for row in session.choices()) == pytest.approx(1)
    assert "Transcript" in session.export("r.html").read_text(encoding="utf-8")
    for mistake, message in (
        (lambda: session.export("r.html"), "exists"),
        (lambda: opmine_tui.ask("I am", topk=3), 'Did you mean "top_k"'),
        (lambda: session.follow_up(turn=9), "no turn 9"),
    ):
        with pytest.raises(opmine_tui.UserError, match=message):
            mistake()

    before = session.path.read_bytes()
    assert [(row["responses"], row["same"]) for row in session.replay(progress=False)] == [
        (8, 8), (8, 8), (2, 2), (2, 2)
    ]  # fmt: skip
    assert session.path.read_bytes() == before
    with closing(sqlite3.connect(session.path)) as db, db:
        db.execute("update responses set text = 'altered' where id = 17")
        db.execute("update populations set hash = 'other' where turn = 2")
        db.execute("delete from choices")
    code, out, _ = cli("replay", session.path, "--json")
    questions = json.loads(out)["questions"]
    assert (code, [own["same"] for own in questions]) == (1, [8, 0, 1])
    assert "has been tuned anew" in questions[1]["remark"]


def test_the_api_tunes(tiny_base, quick_calibration):
    from tests.conftest import corpus_text

    Path("farm.txt").write_text(corpus_text())
    made = opmine_tui.tune("farm", "farm.txt", base=str(tiny_base), tokens=2000, progress=False)
    assert made == ["farm"] and registry.find("farm").card.recipe["tokens"] == 2000
