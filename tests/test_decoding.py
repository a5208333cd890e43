"""The engine on real GPT-2 with the built-in adapters, against transformers and peft."""

import shutil

import pytest
import torch

from engine.core.draws import plan
from engine.core.errors import UserError
from engine.core.settings import Settings
from engine.models import kernels, shared_model
from engine.models.decoding import loop
from engine.models.hub import ADAPTER_WEIGHTS
from engine.populations import registry
from tests.oracle import (
    Oracle,
    divergences,
    first_token_fit,
    generate,
    load_backend,
    search_matches,
)

STEMS = ["Women", "As to whether war is ever good, I think"]


@pytest.fixture(scope="module")
def populations():
    return registry.find_all(["plato", "base", "ep"])


@pytest.fixture(scope="module")
def oracle(populations):
    return Oracle(populations)


@pytest.fixture(scope="module")
def exact():
    return load_backend("fp32")


@pytest.fixture(scope="module")
def sampled(exact, populations):
    return generate(exact, populations, STEMS, 5, Settings.choose(seed=1))


@pytest.mark.parametrize("beams", [1, 3])
def test_greedy_and_beam_give_the_oracles_tokens(exact, oracle, populations, beams):
    assert search_matches(exact, oracle, populations, STEMS, beams, 12) == [True] * 10


@pytest.mark.parametrize(
    ("beams", "options"),
    [
        (1, {"no_repeat": 2}),
        (1, {"repetition_penalty": 1.02}),
        (3, {"no_repeat": 1, "length_penalty": 0.0}),
        (3, {"repetition_penalty": 1.5, "no_repeat": 3, "length_penalty": 2.0}),
    ],
)
def test_penalties_give_the_oracles_tokens(exact, oracle, populations, beams, options):
    asked, stems = populations[1:], ["the cat, the cat, the", "That concludes the vote"]
    assert search_matches(exact, oracle, asked, stems, beams, 12, **options) == [True] * 6


def test_default_precision_keeps_the_distribution(oracle, populations, sampled):
    assert divergences(load_backend(), oracle, populations, sampled).mean() <= 0.002


def test_the_paths_for_other_processors_agree(oracle, populations, sampled, monkeypatch):
    monkeypatch.setattr(kernels, "_can_pack", lambda: False)
    plain = load_backend()
    plain.model.decoder.sparse = False
    assert divergences(plain, oracle, populations, sampled[::3]).max() < 1e-4


@pytest.mark.skipif(not kernels.cpu_has_int8(), reason="needs VNNI")
def test_a_processor_with_int8_but_no_bf16_keeps_it_too(oracle, populations, sampled, monkeypatch):
    monkeypatch.setattr("engine.models.network.cpu_has_bf16", lambda: False)
    backend = load_backend()
    assert str(backend.model.place) == "cpu int8"
    assert divergences(backend, oracle, populations, sampled[::2]).mean() <= 0.002


def test_two_turns_at_once_do_not_share_cells(exact, populations):
    def steps(stem):
        settings = Settings.choose(seed=1, max_tokens=5)
        return exact.generate(populations, plan(populations, [stem], 2, settings, {}), settings)

    alone = [list(steps(stem)) for stem in STEMS]
    assert list(zip(*map(steps, STEMS), strict=True)) == list(zip(*alone, strict=True))


def test_logprob_is_the_models_own(oracle, sampled):
    for completion in sampled[::5]:
        ids = torch.tensor(completion.token_ids, dtype=torch.long)
        logprobs = oracle.logits(completion.cell, completion.token_ids).log_softmax(-1)[:-1]
        expected = logprobs.gather(1, ids[:, None]).sum().item()
        assert completion.logprob == pytest.approx(expected, abs=0.01)
        assert oracle.tokenizer.decode(ids).startswith(completion.text)


def test_first_tokens_fit_the_oracle(exact, oracle, populations):
    assert first_token_fit(exact, oracle, populations[0], 1500, decoder="nucleus") > 0.001


def test_responses_do_not_depend_on_the_batch(exact, populations, sampled, monkeypatch):
    monkeypatch.setattr(shared_model, "_CPU_SLOTS", 3)  # Also makes every slot and cell be reused.
    alone = generate(exact, populations[2:], STEMS, 5, Settings.choose(seed=1))
    assert [c.text for c in alone] == [c.text for c in sampled if c.cell.population == "ep"]


def test_nor_does_their_rounding_at_the_default_precision(populations):
    backend, settings = load_backend(), Settings.choose(seed=1, max_tokens=12)
    alone, together = (
        generate(backend, asked, STEMS, 6, settings) for asked in (populations[:1], populations)
    )
    assert [c.text for c in alone] == [c.text for c in together if c.cell.population == "plato"]


def test_the_pool_does_not_grow_with_the_responses(exact, populations, monkeypatch):
    sizes, pool = [], loop.Pool.__init__

    def spy(self, config, place, cells):
        sizes.append(cells)
        pool(self, config, place, cells)

    monkeypatch.setattr(loop.Pool, "__init__", spy)
    for each in (1_000, 1_000_000):
        exact.model.rest()
        settings = Settings.choose()
        next(exact.generate(populations, plan(populations, STEMS, each, settings, {}), settings))
    assert sizes[0] == sizes[1]


def test_beam_search_streams_and_stops_at_a_sentence(exact, populations):
    settings, asked = Settings.choose("beam", max_tokens=20), populations[:1]
    steps = list(exact.generate(asked, plan(asked, ["I believe in"], 8, settings, {}), settings))
    assert len({draft.text for step in steps for draft in step.drafts}) > 10
    finished = [completion for step in steps for completion in step.finished]
    assert len({(c.cell, c.text) for c in finished}) == 8
    assert all(". " not in completion.text for completion in finished)


def test_stop_text_and_token_limits(exact, populations):
    def run(**options):
        return generate(exact, populations[:1], ["I think"], 8, Settings.choose(seed=2, **options))

    assert {c.tokens for c in run(min_tokens=6, max_tokens=6)} == {6}
    for whole, cut in zip(
        run(stop="none", max_tokens=20), run(stop=" the", max_tokens=20), strict=True
    ):
        assert cut.text == whole.text.partition(" the")[0]
    for whole, cut in zip(
        run(max_tokens=20), run(stop=["sentence", ",", " is"], max_tokens=20), strict=True
    ):
        assert cut.text == whole.text.partition(",")[0].partition(" is")[0]


def test_an_over_long_stem_is_refused(exact, populations):
    with pytest.raises(UserError, match="Shorten"):
        generate(exact, populations, ["😀" * 400], 1, Settings.choose())


def test_a_damaged_adapter_is_refused(exact, home):
    shutil.copytree(registry.find("gita").folder, home / "populations" / "copy")
    (registry.find("copy").adapters[1] / ADAPTER_WEIGHTS).write_bytes(b"broken")
    with pytest.raises(UserError, match="damaged"):
        exact.stack([registry.find("copy")])
