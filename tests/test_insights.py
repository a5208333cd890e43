"""The tests between two populations give what the classical ones would, less replicates' quirks."""

import random

import numpy as np
import pytest
from scipy import stats

from engine.core.insight import unfolded
from engine.workflows.tuning.checks import calibration_of
from tests.builders import fill, findings, make_turn, when
from tests.simulation import World


def test_against_a_fixed_model_the_test_is_the_classical_one_plus_replicate_variance():
    turn = make_turn(("a", "base"))
    responses = fill(turn, lambda c, i: "god" if i < (26 if c.population == "a" else 9) else "")
    insight = next(i for i in unfolded(findings(turn, responses).insights) if i.kind == "keyword")
    spread = 0.305 * 0.695
    z = 0.43 / np.sqrt(spread * 2 / 100 + spread**2 * 0.32**2 / 2)
    assert insight.q == pytest.approx(2 * stats.norm.sf(z) / 0.8)
    assert (insight.populations, insight.effect) == (("a", "base"), pytest.approx(0.43))
    assert insight.text.startswith(
        'On "Q": A mentions "god" in 52% of responses, Base in 9% (+43 points'
    )
    assert (insight.count_difference, insight.ks) == (43, pytest.approx(0.43))
    assert insight.interval == pytest.approx((0.26, 0.58), abs=0.01)


def test_a_quirk_of_one_replicate_is_not_an_opinion():
    turn = make_turn(("a", "base"), each=1000)
    responses = fill(turn, lambda c, i: when(c[:2] == ("a", 0) and i % 2, "socrates"))
    assert findings(turn, responses).insights == []


def test_a_third_column_changes_no_other_q_value():
    three = make_turn(("a", "b", "c"))
    responses = World(np.random.default_rng(2), shift=1.5).answer(three)
    two = findings(make_turn(), [r for r in responses if r.completion.cell.population != "c"])
    among = [i for i in unfolded(findings(three, responses).insights) if "c" not in i.populations]
    assert two.insights
    assert {i.claim: i.q for i in unfolded(two.insights)} == {i.claim: i.q for i in among}


def test_sentiment():
    turn, rng = make_turn(), random.Random(0)
    responses = fill(turn, lambda c, _: ("", rng.gauss(0.3 if c.population == "b" else 0, 0.2)))
    [insight] = findings(turn, responses).insights
    assert (insight.kind, insight.populations, insight.term) == ("sentiment", ("b", "a"), None)
    assert insight.interval[0] < 0.3 < insight.interval[1]
    sides = ([r.sentiment for r in responses if r.completion.cell.population == n] for n in "ab")
    assert insight.ks == pytest.approx(stats.ks_2samp(*sides).statistic)


def test_a_cancelled_turn_is_tested_on_unbroken_runs_alone():
    turn = make_turn(each=200)
    responses = fill(turn, lambda c, i: when(c.population == "a" and i > 20, "god"))
    result = findings(turn, [r for r in responses if r.completion.index != 20], "cancelled")
    assert result.insights == [] and "only 80 responses" in result.note
    assert result.summaries["a"].responses == 198
    assert findings(turn, responses[::-1]).insights
    live = findings(turn, [r for r in responses if r.completion.index != 0], "running")
    assert live.insights and "Provisional" in live.note


def test_stems_weigh_equally_whatever_has_finished():
    turn = make_turn(each=200, stems=("holy", "plain"))
    responses = fill(turn, lambda cell, _: when(cell.stem == "holy", "god"))
    short = {("a", "plain"), ("b", "holy")}
    kept = [r for r in responses if r.completion.cell[::2] not in short or r.completion.index < 10]
    assert findings(turn, kept, "cancelled").insights == []


@pytest.mark.parametrize("options", [{"decoder": "beam"}, {"temperature": 0}, {"top_k": 1}])
def test_what_is_not_a_sample_is_tallied_but_not_tested(options):
    turn = make_turn(**options)
    result = findings(turn, fill(turn, lambda cell, _: when(cell.population == "a", "god")))
    assert result.insights == [] and "never tested" in result.note
    assert result.summaries["a"].classes == {"divine": 1.0}
    assert result.summaries["a"].margin is None


def test_calibration_recovers_the_variance_between_replicates():
    rng, stems = np.random.default_rng(3), tuple(f"Stem {n}" for n in range(60))
    turns = (make_turn(("a",), each=400, stems=(stem,)) for stem in stems)
    responses = [r for turn in turns for r in World(rng, spread=0.5).answer(turn)]
    calibration = calibration_of(responses, 2, stems)
    assert [v for _, v in calibration.term_variance] == pytest.approx([0.25] * 3, rel=0.3)
    assert calibration.sentiment_variance["textblob"] == pytest.approx(0.03**2, rel=0.6)
