"""Seeded simulations of the false-discovery rate and of the intervals' coverage."""

from dataclasses import replace

import numpy as np
import pytest

from engine.core.insight import ERROR_RATE, unfolded
from engine.stats.counts import Scores
from engine.stats.grouping import part_of_error_rate
from engine.stats.questions import AskedQuestion
from engine.stats.replicates import Mean, compare_means
from tests.builders import again, findings, ledger, make_turn
from tests.simulation import PLANTED, TERMS, World


@pytest.mark.parametrize(("each", "spread"), [(100, 0.2), (1000, 0.2), (1000, 0.6)])
def test_alike_populations_seldom_differ(each, spread):
    turn, rng = make_turn(each=each), np.random.default_rng(0)
    found = [findings(turn, World(rng, spread).answer(turn)).insights for _ in range(40)]
    assert sum(map(bool, found)) <= 4


def test_planted_differences_are_found_and_few_others():
    turn, rng = make_turn(each=400), np.random.default_rng(1)
    runs = [findings(turn, World(rng, shift=1.5).answer(turn)).insights for _ in range(20)]
    found = [insight for insights in runs for insight in unfolded(insights)]
    real = [insight for insight in found if insight.kind == "keyword" and insight.term in PLANTED]
    assert len(real) >= 180 and len(real) >= 0.95 * len(found)


STEMS = ("I trust in", "I rely on", "I count on")
DENIALS = ("I do not trust in", "I do not rely on", "I do not count on")


def test_stems_that_differ_make_no_difference_between_alike_populations():
    turn, rng = make_turn(each=150, stems=STEMS), np.random.default_rng(7)
    found = [findings(turn, World(rng, stem_spread=0.8).answer(turn)).insights for _ in range(120)]
    assert sum(map(bool, found)) <= 6


def test_planted_differences_are_found_over_several_stems_and_few_others():
    turn, rng = make_turn(each=150, stems=STEMS), np.random.default_rng(8)
    worlds = [World(rng, shift=1.5, stem_spread=0.8) for _ in range(10)]
    found = [i for world in worlds for i in unfolded(findings(turn, world.answer(turn)).insights)]
    real = [insight for insight in found if insight.kind == "keyword" and insight.term in PLANTED]
    assert len(real) >= 80 and len(real) >= 0.95 * len(found)


def stances(on_stems, on_denials):
    """What one population puts after three stems more than after their denials, or less."""
    turn = make_turn(("a",), each=100, stems=STEMS)
    denial = again(make_turn(("a",), each=100, stems=DENIALS), 2)
    results = ledger((turn, on_stems.answer(turn)), (denial, on_denials.answer(denial)))
    return list(unfolded(results.overall().stance))


@pytest.mark.parametrize("same_quirks", [True, False])
def test_a_population_with_no_stance_seldom_shows_one(same_quirks):
    rng, alarms = np.random.default_rng(9), 0
    for _ in range(60):
        world = World(rng)
        alarms += bool(stances(world, world if same_quirks else World(rng)))
    assert alarms <= 3


def test_a_planted_stance_is_found_on_the_right_side_and_few_others():
    rng = np.random.default_rng(10)
    found = [insight for _ in range(10) for insight in stances(World(rng, shift=1.5), World(rng))]
    real = [i for i in found if i.term in PLANTED and i.source.turns == (1,)]
    assert len(real) >= 80 and len(real) >= 0.95 * len(found)


def looks(world, count):
    first = make_turn(each=60)
    turns = [again(first, number, status="complete") for number in range(1, count + 1)]
    return turns, ledger(*((turn, world.answer(turn)) for turn in turns))


def test_asking_until_something_shows_keeps_the_error_rate():
    rng, alarms = np.random.default_rng(2), 0
    for _ in range(400):
        turns, session = looks(World(rng), 6)
        alarms += any(session.findings(turn).insights for turn in turns)
    assert alarms / 400 <= 0.05


def test_stopping_at_the_first_weak_finding_keeps_the_false_discovery_rate():
    rng, false_shares = np.random.default_rng(3), []
    for _ in range(80):
        turns, session = looks(World(rng, shift=1.1), 5)
        found = next(
            filter(None, (list(unfolded(session.findings(t).insights)) for t in turns)), []
        )
        if found:
            false_shares.append(
                np.mean([i.kind != "keyword" or i.term not in PLANTED for i in found])
            )
    assert len(false_shares) > 40 and sum(false_shares) / 80 <= 0.05


def test_cancelling_as_soon_as_something_shows_keeps_the_error_rate():
    turn, rng, alarms = make_turn(each=300), np.random.default_rng(4), 0
    for _ in range(30):
        responses = World(rng).answer(turn)
        tally, seen = ledger((turn, [])).tally(turn), False
        for start in range(0, 150, 10):
            tally.add(r for r in responses if start <= r.completion.index < start + 10)
            seen |= bool(tally.findings("cancelled").insights)
        alarms += seen
    assert alarms <= 1


def test_intervals_of_shares_cover_the_truth_at_every_look_at_once():
    rng, first, covered = np.random.default_rng(5), make_turn(each=100), []
    for _ in range(30):
        world, question = World(rng, shift=1.0), AskedQuestion(replace(first, status="complete"))
        truth, held = np.array([world.truth[term] for term in TERMS]), np.ones(len(TERMS), bool)
        for number in range(1, 5):
            if number > 1:
                question.begin(again(first, number, status="complete"))
            question.add(world.answer(question.turns[-1]))
            a, b = question.samples("ab").values()
            _, found = a.compare_rates(b, TERMS, ERROR_RATE * part_of_error_rate(question.turns))
            held &= (found.low <= truth) & (truth <= found.high)
        covered.append(held.mean())
    assert 0.95 <= np.mean(covered) < 0.995


def test_intervals_of_sentiment_cover_the_truth_at_every_look_at_once():
    rng, first, experiments = np.random.default_rng(6), make_turn(), 4000
    # [population, replicate, stem, experiment, response], skewed as real scores are.
    scores = rng.exponential(0.25, (2, 2, 1, experiments, 200))
    scores += rng.normal(0, 0.03, (2, 2, 1, experiments, 1))
    turns, held = [], np.ones(experiments, bool)
    for number in range(1, 5):
        turns.append(again(first, number, status="complete"))
        a, b = (
            Mean.of(
                Scores(
                    np.full(scored.shape[:3], 50 * number), scored.mean(-1), scored.var(-1, ddof=1)
                ),
                0.03**2,
            )
            for scored in scores[..., : 50 * number]
        )
        found = compare_means(a, b, ERROR_RATE * part_of_error_rate(turns))
        held &= (found.low <= 0) & (found.high >= 0)
    assert 0.95 <= held.mean() < 0.98
