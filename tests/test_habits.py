"""Word findings are about the question, and what a population always says comes last."""

from dataclasses import replace

import pytest

from engine.core.insight import unfolded
from engine.core.turn import Column
from engine.populations import registry
from engine.stats.habits import usual_words
from tests.builders import again, fill, findings, ledger, make_turn, when

FILLER = " and so on" * 8


def turn_of(*names):
    """Ask built-in populations, whose corpus statistics are at hand."""
    columns = tuple(Column.of(registry.find(name)) for name in names)
    return replace(make_turn(names, each=400), columns=columns)


def saying(turn, shares):
    """Each population says each of its words in so many of every ten responses."""

    def write(cell, index):
        words = shares.get(cell.population, {})
        return " , ".join(when(index % 10 < share, word) for word, share in words.items()) + FILLER

    return fill(turn, write)


def test_a_habit_comes_after_a_smaller_finding_on_the_question():
    turn = turn_of("bible", "ep")
    found = findings(turn, saying(turn, {"bible": {"jehovah": 3, "sword": 2}})).insights
    assert [(i.term, i.is_habit) for i in found] == [("sword", False), ("jehovah", True)]
    assert "Bible often says this on any question." in found[1].text


def test_a_usual_word_leads_where_the_question_calls_for_it():
    turn = turn_of("bible", "ep")
    found = findings(turn, saying(turn, {"bible": {"jehovah": 9, "sword": 2}})).insights
    assert [(i.term, i.is_habit) for i in found] == [("jehovah", False), ("sword", False)]


def test_the_corpus_changes_the_order_and_no_figure(monkeypatch):
    turn = turn_of("bible", "ep")
    responses = saying(turn, {"bible": {"jehovah": 3, "sword": 2}})

    def figures():
        return [(i.term, i.q, i.interval) for i in unfolded(findings(turn, responses).insights)]

    here = figures()
    monkeypatch.setattr("engine.populations.corpora.population_of", lambda _: None)
    without = figures()
    assert here == without[::-1]


def test_comparisons_with_the_base_stay_below_those_between_populations():
    turn = make_turn(("a", "b", "base"), each=400)
    shares = {"a": {"fig": 2, "wine": 9}, "b": {"wine": 9}, "base": {"car": 9}}
    found = findings(turn, saying(turn, shares)).insights
    assert found[0].populations == ("a", "b")
    assert sorted(insight.term for insight in found[1:]) == ["car", "wine", "wine"]


def test_without_a_corpus_the_other_questions_show_a_habit():
    asked = []
    for number, word in enumerate(["fig", "wine", "olive"], 1):
        turn = again(make_turn(each=400, stems=(word,), question=word), number)
        asked.append((turn, saying(turn, {"a": {"socrates": 8, word: 3}})))
    found = ledger(*asked).overall().insights
    assert [(i.term, i.is_habit) for i in found[3:]] == [("socrates", True)] * 3
    assert not any(insight.is_habit for insight in ledger(*asked[:2]).overall().insights)


def test_the_usual_words_are_a_corpus_commonest():
    assert usual_words(registry.find("bible"), 1) == [("jehovah", pytest.approx(0.18, abs=0.03))]
    assert usual_words(registry.find("base")) == []
