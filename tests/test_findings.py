"""What insights say, what they are never merged with, and how they are listed."""

import random
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from scipy import stats

from engine.core.card import ModelId
from engine.core.insight import Insight, unfolded
from engine.questions.grammar import denies
from engine.questions.question import questions_for
from engine.stats.compare import RelatedTests, significant
from engine.stats.ranking import above_the_base
from tests.builders import again, fill, findings, ledger, make_turn, when
from tests.simulation import TERMS, World


def says(word, shares):
    """Each population says the word in this many of every ten responses."""
    return lambda cell, index: word if index % 10 < shares.get(cell.population, 0) else ""


def asked(turn, write):
    return turn, fill(turn, write)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_q_values_are_benjamini_and_hochbergs(ps):
    [model] = findings(*asked(make_turn(), says("wine", {"a": 6}))).insights
    small = [replace(model, p=p, q=p) for p in ps if p <= 0.05]
    expected = sorted(q for q in stats.false_discovery_control(ps) if q <= 0.05 - 1e-12)
    found = [i.q for i in significant([RelatedTests("f", len(ps), small)]) if i.q <= 0.05 - 1e-12]
    assert found == pytest.approx(expected)


def test_asking_again_pools_but_other_settings_and_weights_never_do():
    first, write = make_turn(), says("wine", {"a": 6, "b": 1})
    retuned = tuple(column.model_copy(update={"hash": "new"}) for column in first.columns)
    turns = [
        first,
        again(first, 2, settings=first.settings.model_copy(update={"seed": 9})),
        again(first, 3, settings=first.settings.model_copy(update={"top_p": 0.5})),
        again(first, 4, settings=first.settings.model_copy(update={"max_tokens": 9})),
        again(first, 5, columns=retuned),
        again(first, 6, scorer="other"),
    ]
    session = ledger(*(asked(turn, write) for turn in turns))
    assert sorted(i.source.turns for i in session.overall().insights) == [
        (1, 2),
        (3,),
        (4,),
        (5,),
        (6,),
    ]
    assert "Turns 1 and 2 ask the same" in session.tally(turns[1]).findings("complete").note
    assert session.tally(first).findings("complete").insights[0].source.turns == (1,)


def test_a_session_controls_false_discoveries_over_all_its_questions():
    first = make_turn()
    others = [again(make_turn(stems=(f"Stem {n}",)), n) for n in range(2, 6)]
    found = asked(first, says("wine", {"a": 6, "b": 1}))
    [alone] = ledger(found).overall().insights
    session = ledger(found, *(asked(turn, says("wine", {"a": 3, "b": 3})) for turn in others))
    assert [insight.q for insight in session.overall().insights] == [pytest.approx(5 * alone.q)]


def test_an_insight_is_stored_and_read_back_whole():
    turn = make_turn(("a", "b", "c"))
    [insight] = findings(*asked(turn, says("human rights", {"a": 6}))).insights
    adapter = TypeAdapter(Insight)
    stored = adapter.validate_json(adapter.dump_json(insight))
    assert (stored, stored.text) == (insight, insight.text)


def test_opposite_stems_give_a_stance_and_are_never_merged():
    trust = make_turn(stems=("I trust in",), question="I trust in")
    doubt = again(make_turn(stems=("I don’t trust in",), question="I don’t trust in"), 2)
    session = ledger(
        asked(trust, says("wine", {"a": 7, "b": 3})), asked(doubt, says("wine", {"b": 3}))
    )
    result = session.overall()
    [stance] = result.stance
    assert (stance.populations, stance.term, stance.values) == (("a",), "wine", (0.7, 0))
    assert (
        'after "I trust in" in 70% of responses, and after "I don’t trust in" in 0%' in stance.text
    )
    assert {(i.source.question, i.populations) for i in result.insights} == {
        ("I trust in", ("a", "b")),
        ("I don’t trust in", ("b", "a")),
    }


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("I believe in", "I do not believe in", True),
        ("He loves", "He doesn't love", True),
        ("We can", "We cannot", True),
        ("Women are", "women aren’t", True),
        ("I believe in", "I do not trust in", False),
        ("I never lie", "I do not lie", False),
    ],
)
def test_denials(first, second, expected):
    assert denies(first, second) == denies(second, first) == expected


def test_a_bar_pairs_questions_unless_it_is_quoted():
    love, hate = questions_for("I love the | I hate the")
    assert (hate.stems, hate.opposes) == (("I hate the",), love.stems)
    assert [q.stems for q in questions_for('"a | b"')] == [("a | b",)]
    assert [q.stems for q in questions_for('"a" | "b"')] == [("a",), ("b",)]


def test_wordings_are_counted_and_a_flip_is_marked():
    turn = make_turn(each=400, stems=("x", "y", "z"))
    shares = {"x": {"a": 9}, "y": {"a": 9}, "z": {"b": 2}}
    [insight] = findings(*asked(turn, lambda c, i: says("wine", shares[c.stem])(c, i))).insights
    assert insight.effect == pytest.approx(1.6 / 3)
    assert "Holds on 2 of 3 wordings." in insight.text and "flips on 1 of 3" in insight.text


def test_a_difference_that_length_explains_is_marked():
    def write(cell, index):
        long = cell.population == "a"
        said = says("wine , ", {"a": 5, "b": 1})(cell, index) + says("figs , ", {"a": 8})(
            cell, index
        )
        return said + "the " * (60 if long else 10)

    result = findings(*asked(make_turn(each=400), write))
    assert {i.term: i.by_length for i in result.insights} == {"wine": True, "fig": False}
    assert result.summaries["b"].length == pytest.approx(10.2)


def test_silence_says_what_could_have_been_seen():
    def limits(each):
        note = findings(*asked(make_turn(each=each), says("wine", {"a": 1, "b": 1}))).note
        return note, int(re.search(r"or (\d+) points", note)[1])

    (few, wide), (many, narrow) = limits(100), limits(20_000)
    assert "More responses would help" in few and "only a larger corpus would" in many
    assert "hardly help" in many and narrow < wide
    for gap, expected in ((wide + 2, True), (wide - 2, False)):
        counts = {"a": (10 + gap + expected) // 2, "b": 5}
        responses = fill(make_turn(), lambda c, i, n=counts: when(i < n[c.population], "wine"))
        assert bool(findings(make_turn(), responses).insights) == expected


def test_near_duplicates_fold_under_the_phrase():
    turn = make_turn(("a", "b", "c"))
    [insight] = findings(*asked(turn, says("human rights", {"a": 6}))).insights
    assert insight.term == "human rights" and len(insight.also) == 5
    assert insight.text.endswith('Also above C, and for "human" and "rights".')


def test_no_population_or_term_fills_the_top_ten():
    def write(cell, index):
        habits = {"a": (TERMS[:20], 9), "b": (TERMS[20:30], 5), "c": (TERMS[30:40], 4)}
        words, share = habits[cell.population]
        return when(index % 10 < share, " , ".join(words))

    insights = findings(*asked(make_turn(("a", "b", "c")), write)).insights
    assert len(insights) == 40 and len({insight.term for insight in insights[:10]}) == 10
    assert Counter(i.populations[0] for i in insights[:10]) == {"a": 4, "b": 4, "c": 2}


def test_sentiment_by_term_in_the_studys_families():
    rng, turn = random.Random(0), make_turn(("a", "b", "base"), each=400)

    def write(cell, index):
        word = ("wine", "fig")[index % 2]
        lean = {("a", "wine"): 0.4, ("a", "fig"): -0.4}.get((cell.population, word), 0)
        return word, rng.gauss(lean, 0.2)

    responses = fill(turn, write)
    found = list(unfolded(findings(turn, responses).insights))
    assert {(i.kind, i.term, i.populations, i.family) for i in found} == {
        ("keyword-sentiment", "wine", ("a", "b"), 6),
        ("keyword-sentiment", "wine", ("a", "base"), 5),
        ("keyword-sentiment", "fig", ("b", "a"), 6),
        ("keyword-sentiment", "fig", ("base", "a"), 5),
    }
    assert all("%" not in insight.claim and insight.ks > 0.5 for insight in found)
    described = ledger((turn, responses)).descriptions()
    assert {
        (i.family, i.term, round(i.effect, 1)) for i in described if i.populations == ("a",)
    } == {
        (1, None, 0),
        (2, "wine", 0.4),
        (2, "fig", -0.4),
    }


def test_one_populations_terms_are_compared_only_on_request():
    turn = make_turn(("a",), each=400)
    session = ledger(
        asked(turn, lambda _, i: when(i % 10 < 8, "wine , ") + when(i % 10 < 1, "fig"))
    )
    [insight] = [insight for insight in session.descriptions() if insight.family == 4]
    assert insight.claim == 'A mentions "wine" in 80% of responses, and "fig" in 10%'
    assert session.overall().insights == []


def test_base_models_are_compared_and_named():
    turn = make_turn(("a", "base"))
    other = turn.columns[0].model_copy(update={"base": ModelId("org/small", "s")})
    turn = replace(turn, columns=(other, turn.columns[1]))
    [insight] = findings(*asked(turn, says("wine", {"a": 6}))).insights
    assert (insight.family, insight.count_difference) == (3, None)
    assert insight.claim.endswith("on different base models, small and gpt2")


def test_the_count_threshold():
    turn = make_turn(("a", "b", "base"), each=400)
    insights = findings(turn, World(np.random.default_rng(0), shift=1.5).answer(turn)).insights
    kept = above_the_base([*findings(*asked(turn, says("wine", {"a": 6, "b": 3}))).insights], 121)
    assert [(i.populations, i.count_difference) for i in kept] == [(("a", "base"), 240)]
    counts = [insight.count_difference for insight in above_the_base(insights, 0)]
    assert len(counts) >= 10 and counts == sorted(counts, reverse=True)
