import itertools
import random

import numpy as np
import pytest
from scipy import special, stats

from engine.decoding.draws import Cell
from engine.insights.counts import Counts, Sample
from engine.insights.replicates import estimate
from engine.insights.tally import Tally
from tests.builders import fill, make_turn

TERMS = ["".join(letters) for letters in itertools.product("qxz", "bcdfg", "jkvw")]
SHARES = np.geomspace(0.01, 0.4, len(TERMS))


def findings(turn, responses, status="complete"):
    tally = Tally(turn)
    tally.add(responses)
    return tally.findings(status)


def simulate(turn, rng, spread=0.2, shift=0.0):
    """Replicates stray from one truth by `spread` in log-odds; "a" has ten terms shifted."""
    shares, moods = {}, {}
    for name, replicate in sorted({cell[:2] for cell in turn.draws}):
        planted = shift * (name == "a") * (np.arange(len(TERMS)) >= len(TERMS) - 10)
        odds = special.logit(SHARES) + planted + rng.normal(0, spread, len(TERMS))
        shares[name, replicate], moods[name, replicate] = special.expit(odds), rng.normal(0, 0.03)

    def write(cell, _):
        present = np.flatnonzero(rng.random(len(TERMS)) < shares[cell[:2]])
        mood = float(np.clip(rng.normal(moods[cell[:2]], 0.25), -1, 1))
        return " ".join(TERMS[at] for at in present), mood

    return fill(turn, write)


def test_against_a_fixed_model_the_test_is_the_classical_one_plus_replicate_variance():
    turn = make_turn(("a", "base"))
    responses = fill(turn, lambda c, i: "god" if i < (26 if c.population == "a" else 9) else "")
    insight = next(i for i in findings(turn, responses).insights if i.kind == "keyword")
    spread = 0.305 * 0.695
    z = 0.43 / np.sqrt(spread * 2 / 100 + spread**2 * 0.32**2 / 2)
    assert insight.q == pytest.approx(2 * stats.norm.sf(z))
    assert (insight.populations, insight.effect) == (("a", "base"), pytest.approx(0.43))
    assert insight.text.startswith('A mentions "god" in 52% of responses, Base in 9% (+43 points')
    assert insight.interval == pytest.approx((0.27, 0.57), abs=0.01)


@pytest.mark.parametrize(("each", "spread"), [(100, 0.2), (1000, 0.2), (1000, 0.6)])
def test_alike_populations_seldom_differ(each, spread):
    turn, rng = make_turn(each=each), np.random.default_rng(0)
    found = [findings(turn, simulate(turn, rng, spread)).insights for _ in range(40)]
    assert sum(map(bool, found)) <= 4


def test_planted_differences_are_found_and_their_intervals_cover():
    turn, rng = make_turn(each=400), np.random.default_rng(1)
    truth = dict(zip(TERMS, special.expit(special.logit(SHARES) + 1.5) - SHARES, strict=True))
    found = [i for _ in range(20) for i in findings(turn, simulate(turn, rng, shift=1.5)).insights]
    real = [insight for insight in found if insight.term in TERMS[-10:]]
    assert len(real) >= 180 and len(real) >= 0.95 * len(found)
    assert np.mean([i.interval[0] < truth[i.term] < i.interval[1] for i in real]) >= 0.93


def test_a_quirk_of_one_replicate_is_not_an_opinion():
    turn = make_turn(("a", "base"), each=1000)
    responses = fill(turn, lambda c, i: "socrates" * (c[:2] == ("a", 0) and i % 2))
    assert findings(turn, responses).insights == []


def test_a_third_column_changes_no_other_q_value():
    three = make_turn(("a", "b", "c"))
    responses = simulate(three, np.random.default_rng(2), shift=1.5)
    two = findings(make_turn(), [r for r in responses if r.completion.cell.population != "c"])
    among = [i for i in findings(three, responses).insights if "c" not in i.populations]
    assert two.insights and two.insights == among
    assert [i.q for i in two.insights] == sorted(i.q for i in two.insights)


def test_sentiment():
    turn, rng = make_turn(), random.Random(0)
    responses = fill(turn, lambda c, _: ("", rng.gauss(0.3 * (c.population == "b"), 0.2)))
    [insight] = findings(turn, responses).insights
    assert (insight.kind, insight.populations, insight.term) == ("sentiment", ("b", "a"), None)
    assert insight.interval[0] < 0.3 < insight.interval[1]


def test_a_cancelled_turn_is_tested_on_unbroken_runs_alone():
    turn = make_turn(each=200)
    responses = fill(turn, lambda c, i: "god" * (c.population == "a" and i > 20))
    result = findings(turn, [r for r in responses if r.completion.index != 20], "cancelled")
    assert result.insights == [] and "only the 80 " in result.note
    assert result.summaries["a"].responses == 198
    assert findings(turn, responses[::-1]).insights
    live = findings(turn, [r for r in responses if r.completion.index != 0], "running")
    assert live.insights and "Provisional" in live.note


def test_stems_weigh_equally_whatever_has_finished():
    turn = make_turn(each=200, stems=("holy", "plain"))
    responses = fill(turn, lambda cell, _: "god" * (cell.stem == "holy"))
    short = {("a", "plain"), ("b", "holy")}
    kept = [r for r in responses if r.completion.cell[::2] not in short or r.completion.index < 10]
    assert findings(turn, kept, "cancelled").insights == []


@pytest.mark.parametrize("options", [{"decoder": "beam"}, {"temperature": 0}, {"top_k": 1}])
def test_what_is_not_a_sample_is_tallied_but_not_tested(options):
    turn = make_turn(**options)
    result = findings(turn, fill(turn, lambda cell, _: "god" * (cell.population == "a")))
    assert result.insights == [] and "never tested" in result.note
    assert result.summaries["a"].classes == {"divine": 1.0}
    assert result.summaries["a"].margin is None


def test_calibration_recovers_the_variance_between_replicates():
    rng, cells = np.random.default_rng(3), [[], []]
    for _ in range(30):
        turn = make_turn(("a",), each=400)
        counts = {cell: Counts() for cell in turn.draws}
        for response in simulate(turn, rng, spread=0.5):
            counts[response.completion.cell].add(response)
        for replicate in (0, 1):
            cells[replicate].append(counts[Cell("a", replicate, turn.stems[0])])
    calibration = estimate(Sample(cells), "textblob")
    assert [v for _, v in calibration.term_variance] == pytest.approx([0.25] * 3, rel=0.3)
    assert calibration.sentiment_variance["textblob"] == pytest.approx(0.03**2, rel=0.6)
