"""The path in 8 bits, held to torch's own operators."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from engine.core.settings import Settings
from engine.models import hub, kernels, parity
from engine.models.deberta import MAX_TOKENS, Deberta
from engine.models.decoding import sampling as plain
from engine.models.encoder import Embedder, Encoder
from engine.models.int8.layout import layout_of
from engine.models.network import Placement
from engine.models.shared_model import SharedModel
from tests.conftest import corpus_text
from tests.oracle import logit_gaps, with_random_adapter
from tests.random_models import save_tiny

if not kernels.cpu_has_int8():  # Numba may then be absent.
    pytest.skip("needs VNNI", allow_module_level=True)

from engine.models.int8 import sampling
from engine.models.int8.linear import Linear, teams_of

INT8 = Placement(torch.device("cpu"), torch.float32, int8=True)
_LLAMA = {"hidden_size": 64, "intermediate_size": 128, "head_dim": 64}
WIDE_ENOUGH = {
    "gpt2": {"n_embd": 128},
    "gpt_neo": {"hidden_size": 128},
    "llama": _LLAMA | {"head_dim": 128, "attention_bias": True, "mlp_bias": True},
    "qwen2": _LLAMA | {"tie_word_embeddings": True},
}
ACTIVATIONS = {
    "": lambda y: y,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_new": lambda y: functional.gelu(y, approximate="tanh"),
}


@given(
    st.integers(0, 10**6),
    st.lists(st.integers(0, 2), min_size=1, max_size=40),
    st.sampled_from(list(ACTIVATIONS)),
    st.sampled_from([0, 1e-3, 1, 30]),
)
def test_a_layer_is_near_its_exact_self_and_keeps_rows_apart(seed, lanes, activation, size):
    torch.manual_seed(seed)
    weight, bias, mean = torch.randn(48, 128) / 8, torch.randn(48), torch.randn(128)
    mean[5] = 300  # Rounded beside this, the other inputs would be lost.
    pairs = [(torch.randn(rank, 128) / 300, torch.randn(48, rank)) for rank in (3, 6)]
    pairs = [(down.half().float(), up.half().float()) for down, up in pairs]
    layer = Linear([weight], bias, activation)
    layer.stack([[pair] for pair in pairs])
    layer.calibrate((mean + torch.randn(50, 128)).numpy())
    x, lanes = mean + size * torch.randn(len(lanes), 128), np.sort(lanes)
    weights = [weight + up @ down for down, up in pairs] + [weight]
    rows = [weights[lane] @ row + bias for lane, row in zip(lanes, x, strict=True)]
    exact = ACTIVATIONS[activation](torch.stack(rows)).numpy()
    assert layer.exactly(x.numpy(), teams_of(lanes)) == pytest.approx(exact, abs=1e-3)
    found = layer(x.numpy(), teams_of(lanes))
    assert found == pytest.approx(exact, abs=0.02 + 0.1 * size)
    assert np.array_equal(layer(x[-1:].numpy(), teams_of(lanes[-1:])), found[-1:])


@pytest.mark.parametrize("kind", WIDE_ENOUGH)
def test_each_architecture_agrees_with_transformers(kind, tmp_path, monkeypatch):
    folder = save_tiny(kind, tmp_path / kind, corpus_text(), **WIDE_ENOUGH[kind])
    oracle, model = with_random_adapter(folder, tmp_path, 0.05), SharedModel(folder, INT8)
    tokens = model.tokenizer.encode(corpus_text()).ids[:40]
    assert str(model.place) == "cpu int8"
    assert logit_gaps(model, oracle, tmp_path, tokens)[1] < 0.02
    monkeypatch.setattr(Linear, "__call__", Linear.exactly)  # That leaves the other kernels.
    assert logit_gaps(model, oracle, tmp_path, tokens)[1] < 2e-5


@pytest.mark.parametrize(
    "change",
    [{"hidden_act": "relu"}, {"head_dim": 48}, {"rope_scaling": {"rope_type": "linear"}}],
)
def test_what_the_kernels_lack_is_left_to_transformers(change, tmp_path):
    folder = save_tiny("llama", tmp_path, corpus_text(), **_LLAMA)
    assert layout_of(folder)
    config = hub.read_json(folder / hub.CONFIG) | change
    (folder / hub.CONFIG).write_text(json.dumps(config))
    assert layout_of(folder) is None


def test_a_base_that_int8_distorts_is_run_without_it(tmp_path, monkeypatch):
    folder = save_tiny("llama", tmp_path, corpus_text(), **_LLAMA)
    monkeypatch.setattr(parity, "disagreement", lambda _, place: 0.01 * place.int8)
    assert not parity.trusted_placement(folder, "cpu", "auto", print).int8


@given(
    st.integers(0, 10**6),
    st.sampled_from([None, 1, 3, 50, 200, 5000]),
    st.sampled_from([None, 1e-6, 0.5, 0.95]),
    st.sampled_from([None, 1e-3, 0.7, 3.0]),
    st.sampled_from([0, 2]),
)
def test_the_sampler_draws_the_plain_ones_tokens(seed, top_k, top_p, temperature, min_tokens):
    torch.manual_seed(seed)
    logits, keys, steps = 3 * torch.randn(8, 1024), torch.randint(2**62, [8]), torch.arange(8) % 4
    logits[:, 1000:], logits[::2, 7] = -torch.inf, 12  # There is padding, and a likely end.
    options = {"top_k": top_k, "top_p": top_p, "temperature": temperature}
    settings = Settings(decoder="nucleus", min_tokens=min_tokens, **options)
    (tokens, logprobs), (wanted, true) = (
        module.candidates(logits.clone(), keys, steps, [7, 900], settings)
        for module in (sampling, plain)
    )
    assert torch.equal(tokens, wanted)
    torch.testing.assert_close(logprobs, true, atol=1e-4, rtol=1e-5)


def test_top_k_keeps_just_k_of_tokens_that_tie():
    settings, keys = Settings.choose("top-k", top_k=5), torch.arange(300) * 10**9
    tokens, _ = sampling.candidates(torch.zeros(300, 256), keys, 0 * keys, [0], settings)
    assert len(tokens.unique()) == 5


def test_deberta_agrees_with_its_plain_self(tmp_path, monkeypatch):
    torch.manual_seed(0)
    config = transformers.DebertaV2Config(
        vocab_size=50,
        **{"hidden_size": 64, "pooler_hidden_size": 64, "intermediate_size": 128},
        **{"num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.1},
        **{"relative_attention": True, "position_buckets": 16, "norm_rel_ebd": "layer_norm"},
    )
    transformers.DebertaV2ForSequenceClassification(config).save_pretrained(tmp_path)
    texts = [torch.randint(50, [length]).tolist() for length in (2, 17, MAX_TOKENS, 35)]
    monkeypatch.setattr(Linear, "forget_exact", lambda _: None)
    model, true = Deberta(tmp_path, INT8, examples=texts), Deberta(tmp_path, parity.EXACT)(texts)
    torch.testing.assert_close(model(texts), true, atol=0.06, rtol=0)
    monkeypatch.setattr(Linear, "__call__", Linear.exactly)
    torch.testing.assert_close(model(texts), true, atol=1e-3, rtol=0)


def test_embeddings_are_near_and_depend_on_no_other_text():
    folder, texts = hub.fetch(hub.pinned(hub.KEYWORD_MODEL)), ["War is good.", "", "No tax! " * 90]
    rounded, exact = (Embedder(Encoder(folder, replace(INT8, int8=on))) for on in (True, False))
    assert (rounded(texts) * exact(texts)).sum(1).min() > 0.998
    assert np.array_equal(rounded(texts)[:1], rounded(texts[:1]))


def test_it_generates_without_importing_transformers(tmp_path):
    folder = save_tiny("llama", tmp_path, corpus_text(), **_LLAMA)
    code = (
        "import sys, pathlib; from engine.models import network, shared_model;"
        "place = network.choose_placement('cpu', 'auto', print);"
        "shared_model.SharedModel(pathlib.Path(sys.argv[1]), place).read(0, [1, 2]);"
        "import engine.models.decoding.backend; print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code, folder], text=True).split()
    assert "numba" in modules and "transformers" not in modules
