"""Seeded simulations of the false-discovery rate and of the intervals' coverage."""

from dataclasses import replace

import numpy as np
import pytest

from engine.core.insight import unfolded
from engine.stats.rows import Scores
from engine.stats.statistics import Mean, Shares, compare_means, compare_shares
from engine.stats.study import ERROR_RATE, Study, spent
from engine.stats.tally import Look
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


def looks(world, count):
    first = make_turn(each=60)
    turns = [again(first, number, status="complete") for number in range(1, count + 1)]
    return turns, ledger(*((turn, world.answer(turn)) for turn in turns))


def test_asking_until_something_shows_keeps_the_error_rate():
    rng, alarms = np.random.default_rng(2), 0
    for _ in range(400):
        turns, book = looks(World(rng), 6)
        alarms += any(book.findings(turn).insights for turn in turns)
    assert alarms / 400 <= 0.05


def test_stopping_at_the_first_weak_finding_keeps_the_false_discovery_rate():
    rng, false_shares = np.random.default_rng(3), []
    for _ in range(80):
        turns, book = looks(World(rng, shift=1.1), 5)
        found = next(filter(None, (list(unfolded(book.findings(t).insights)) for t in turns)), [])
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
        world, study = World(rng, shift=1.0), Study(replace(first, status="complete"))
        truth, held = np.array([world.truth[term] for term in TERMS]), np.ones(len(TERMS), bool)
        for number in range(1, 5):
            if number > 1:
                study.begin(again(first, number, status="complete"))
            study.add(world.answer(study.turns[-1]))
            [pair] = Look(study, "ab").pairs()
            sides = (Shares(s.sample.shares(TERMS), s.sample.n, s.prior) for s in pair.sides)
            found = compare_shares(*sides, pair.alpha)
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
                Scores(np.full(own.shape[:3], 50 * number), own.mean(-1), own.var(-1, ddof=1)),
                0.03**2,
            )
            for own in scores[..., : 50 * number]
        )
        found = compare_means(a, b, ERROR_RATE * spent(turns))
        held &= (found.low <= 0) & (found.high >= 0)
    assert 0.95 <= held.mean() < 0.98
