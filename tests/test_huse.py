"""HUSE, and the mixture of real and generated sentences that it is rated on."""

from statistics import NormalDist

import numpy as np
import pytest

from engine.core.settings import Settings
from engine.experiments.mixing import mix
from engine.populations import registry
from engine.populations.corpora import tuning_texts
from engine.stats.huse import huse


def sample(rating_gap, logprob_gap, each=200):
    generator, is_real = np.random.default_rng(0), np.arange(2 * each) < each
    ratings, logprobs = generator.normal(size=(2, 2 * each))
    return huse(is_real, (ratings + rating_gap * is_real).round(), logprobs + logprob_gap * is_real)


@pytest.mark.parametrize("gap", [0, 1, 2])
def test_its_interval_holds_twice_the_least_possible_error(gap):
    low, high = sample(0, gap).interval
    assert low <= 2 * NormalDist().cdf(-gap / 2) <= high < low + 0.35


def test_it_tells_poor_quality_from_poor_variety():
    badly_written, too_safe = sample(4, 0), sample(0, -4)
    assert badly_written.quality < 0.2 and badly_written.diversity > 0.9
    assert too_safe.quality > 0.8 and too_safe.diversity < 0.3


def test_sentences_that_are_all_alike_cannot_be_told_apart():
    assert huse([True, False] * 10, [3] * 20, [-2.0] * 20).value == 1


def test_a_mixture_is_half_held_out_text_and_no_two_sentences_open_alike(survey):
    plato = registry.find("plato")
    mixed = mix(survey, plato, Settings.choose("greedy", max_tokens=40), 8)
    held_out = " ".join(" ".join(tuning_texts(plato).held_out).split())
    assert [one.text in held_out for one in mixed] == [one.is_real for one in mixed]
    assert len({tuple(one.text.split()[:3]) for one in mixed}) == len(mixed)
    real, generated = (
        [one.logprob for one in mixed if one.is_real == is_] for is_ in (True, False)
    )
    assert len(real) == len(generated) and np.mean(real) < np.mean(generated) < 0
