import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from engine.core.draws import Stratum
from engine.core.errors import UserError
from engine.core.settings import Settings
from engine.models.decoding.sampling import candidates
from engine.models.stopping import sentence_end
from tests.oracle import goodness_of_fit, truncated

WORDS = 1000


def draw(logits, count, settings, step=0, ends=(0,)):
    padded = torch.cat([logits, torch.full((24,), -torch.inf)]).repeat(count, 1)
    keys = torch.tensor([Stratum("p", 0, "s").key(0, index) for index in range(count)])
    return candidates(padded, keys, torch.full((count,), step), ends, settings)


def random_logits(seed, scale=2.0):
    return scale * torch.randn(WORDS, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize(
    "options",
    [
        {"decoder": "nucleus"},
        {"top_p": 0.3},
        {"top_p": 1},
        {"decoder": "top-k"},
        {"decoder": "top-k", "top_k": 300},
        {"decoder": "top-k", "top_k": 5000},
        {"decoder": "temperature"},
        {"decoder": "temperature", "temperature": 2.5},
        {"top_k": 20, "top_p": 0.8, "temperature": 1.4},
    ],
    ids=str,
)
def test_draws_fit_the_exact_truncated_distribution(options):
    logits, settings = random_logits(0), Settings.choose(**options)
    tokens, logprobs = draw(logits, 30_000, settings)
    assert goodness_of_fit(tokens[:, 0].tolist(), truncated(logits, settings)) > 0.001
    torch.testing.assert_close(logprobs, logits.log_softmax(0)[tokens])


def test_the_fit_test_notices_a_slightly_wrong_sampler():
    logits = random_logits(0)
    tokens, _ = draw(logits, 30_000, Settings.choose("temperature", temperature=0.95))
    exact = truncated(logits, Settings.choose("temperature"))
    assert goodness_of_fit(tokens[:, 0].tolist(), exact) < 0.001


@given(
    st.integers(0, 999),
    st.sampled_from([0.1, 2.0, 30.0]),
    st.sampled_from([1e-12, 0.01, 0.5, 0.9]),
    st.sampled_from([None, 1, 7, 129]),
    st.sampled_from([None, 1e-9, 0.5, 100.0]),
)
def test_no_setting_draws_outside_its_set(seed, scale, top_p, top_k, temperature):
    logits = random_logits(seed, scale)
    settings = Settings.choose(top_p=top_p, top_k=top_k, temperature=temperature)
    tokens, _ = draw(logits, 50, settings)
    assert (truncated(logits, settings)[tokens[:, 0]] > 0).all()


def test_each_step_has_fresh_randomness():
    settings = Settings.choose(top_p=1)
    first, second = (draw(torch.zeros(WORDS), 2000, settings, step)[0] for step in (0, 1))
    assert (first == second).sum() < 10


def test_min_tokens_holds_back_the_end_token():
    logits = torch.zeros(WORDS).index_fill(0, torch.tensor([0]), 30)
    settings = Settings.choose(min_tokens=2)
    assert (draw(logits, 50, settings, step=1)[0] != 0).all()
    assert (draw(logits, 50, settings, step=2)[0] == 0).all()


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (" God.", " God."),
        (" me.", " me."),
        (' "peace."', ' "peace."'),
        (" it (truly.)", " it (truly.)"),
        (" what?", " what?"),
        (" 1999. The", " 1999."),
        (" a title\n", " a title"),
        (" שלום 😀 ok. And", " שלום 😀 ok."),
        (" Mr.", None),
        (" Mr. Smith", None),
        (" the U.S. government", None),
        (" 3.", None),
        (" 3.5", None),
        ("\n\nA", None),
    ],
)
def test_first_sentence(text, kept):
    end = sentence_end("I believe in", text)
    assert (end and text[:end]) == kept


def test_a_stem_that_is_a_whole_sentence_gets_the_next():
    assert sentence_end("War is over.", " And") is None
    assert sentence_end("War is over.", " And so on.") == len(" And so on.")


def test_a_decoder_brings_only_its_own_default():
    assert Settings.choose("top-k").describe().startswith("top-k k=50 ·")
    assert Settings.choose(temperature=0.7).describe().startswith("nucleus p=0.95 T=0.7 ·")
    assert Settings.choose(temperature=0, top_k=5, seed=1) == Settings.choose("greedy", seed=1)


@pytest.mark.parametrize(
    "options",
    [
        {"top_p": 0},
        {"top_p": float("nan")},
        {"temperature": -1},
        {"top_k": "many"},
        {"each": 0},
        {"seed": 2**63},
        {"min_tokens": 65},
        {"decoder": "beam", "top_p": 0.5},
        {"decoder": "nucleus", "beams": 3},
        {"decoder": "neucleus"},
    ],
    ids=str,
)
def test_bad_settings_are_refused(options):
    with pytest.raises(UserError):
        Settings.choose(**options)


def test_min_tokens_holds_back_every_end_token():
    logits = torch.zeros(WORDS).index_fill(0, torch.tensor([3, 8]), 30)
    tokens, _ = draw(logits, 50, Settings.choose(min_tokens=2), ends=(3, 8))
    assert not {3, 8} & set(tokens[:, 0].tolist())
