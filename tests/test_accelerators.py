"""What a GPU would run, as far as it can be run without one."""

from collections import Counter

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from engine.core.errors import Option, UserError
from engine.core.population import untuned
from engine.core.settings import Settings
from engine.models import graphs, hub, shared_model
from engine.models.attention import Pool
from engine.models.decoding import loop, sampling
from engine.models.decoding.backend import LocalBackend
from engine.models.decoding.sampling import candidates
from engine.models.encoder import Encoder
from engine.models.memory import in_batches
from engine.models.network import Placement
from engine.models.parity import EXACT
from engine.models.shared_model import SharedModel, text_rows
from engine.workflows.tuning.learner import Learner
from tests.oracle import generate
from tests.random_models import CONFIGS, random_adapter, random_populations

STATIC = Placement(EXACT.device, torch.float32, graphs=True)
STEMS = ["The", "The farmer praises the good harvest. My neighbour doubts the quiet river. Our"]
CUDA_FULL = torch.OutOfMemoryError()
MPS_FULL = RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GiB)")
TO_THE_HOST = {"_local_scalar_dense", "nonzero", "is_nonzero", "equal", "masked_select"}


@pytest.fixture
def asked(tmp_path):
    def populations(folder):
        base = hub.identify(str(folder))
        return [*random_populations(base, 2, tmp_path), untuned(base)]

    return populations


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        self.counts[operator.overloadpacket.__name__] += 1
        return operator(*arguments, **options or {})


class Calls(TorchFunctionMode):
    def __init__(self):
        self.counts = Counter()

    def __torch_function__(self, function, types, arguments=(), options=None):
        self.counts[function.__name__] += 1
        return function(*arguments, **options or {})


@pytest.mark.parametrize("kind", CONFIGS)
def test_recorded_steps_give_the_same_responses(bases, asked, kind, monkeypatch):
    """Like a CUDA graph, a trace replays the operators and none of the Python between them."""
    shapes = []

    def record(forward, inputs, *_):
        with Operators() as seen:
            forward(inputs)
        assert not seen.counts.keys() & {*TO_THE_HOST, "lift_fresh", "item"}
        shapes.append(inputs.shape)
        trace = make_fx(lambda held: forward(held))(inputs)
        return lambda: trace(inputs)

    monkeypatch.setattr(graphs, "record", record)
    monkeypatch.setattr(graphs, "_TIMES", 64)
    monkeypatch.setattr(shared_model, "_CPU_SLOTS", 7)
    populations = asked(bases[kind])
    plain, static = (LocalBackend(bases[kind], place) for place in (EXACT, STATIC))
    for options in ({"seed": 1}, {"seed": 2}, {"beams": 3}):
        settings = Settings.choose(**options, max_tokens=6, stop="e")
        expected, found = (
            generate(backend, populations, STEMS, 6, settings) for backend in (plain, static)
        )
        assert [c.text for c in found] == [c.text for c in expected]
        assert [c.logprob for c in found] == pytest.approx([c.logprob for c in expected], abs=1e-3)
    assert shapes == [(8, 67)]
    # Other adapters are at other addresses.
    assert [c.text for c in generate(static, populations[1:], STEMS, 6, settings)] == [
        c.text for c in expected if c.cell.population != "random0"
    ]


def test_the_host_is_not_consulted_for_each_row(tiny_base, asked, monkeypatch):
    monkeypatch.setattr(loop, "_CPU_LOGIT_ROWS", 10**6)
    backend, populations, counts = LocalBackend(tiny_base, EXACT), asked(tiny_base), []
    backend.model.decoder.sparse = False
    for each in (2, 64):
        settings = Settings.choose("top-k", min_tokens=4, max_tokens=4)
        with Calls() as seen:
            generate(backend, populations, STEMS[:1], each, settings)
        counts.append(
            sum(seen.counts[name] for name in ("tolist", "item", "cpu", "__bool__", "nonzero"))
        )
    assert counts == [2 * 4] * 2  # The tokens and their probabilities, once a step.


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("kind", CONFIGS)
def test_decoding_and_tuning_keep_to_their_device(bases, kind, dtype, monkeypatch):
    """Fake tensors refuse to mix devices, as a card does."""
    place = Placement(torch.device("meta"), dtype)
    model, learner = SharedModel(bases[kind], place), Learner(bases[kind], place, 2)
    model.stack([random_adapter(bases[kind], 0.1)])
    with FakeTensorMode(allow_non_fake_inputs=True):
        pool = Pool(model.config, place, 10)
        rows = [row for lane in (0, 1) for row in text_rows(lane, [5, 6, 7], pool.free)]
        logits, keys = model.logits(model.feed(rows, pool)), torch.arange(6, device=place.device)
        for options in ({"decoder": "top-k", "temperature": 0.5, "min_tokens": 1}, {"beams": 2}):
            found = candidates(logits, keys, keys, [0], Settings.choose(**options))
            assert {tensor.device for tensor in found} == {place.device}
    assert logits.dtype == dtype
    monkeypatch.setattr(torch.Tensor, "__float__", lambda _: 0.0)  # It has no value to read.
    monkeypatch.setattr("transformers.masking_utils.is_tracing", lambda *_: True)
    learner.loss(torch.ones(2, 9, dtype=torch.long))
    assert {(p.grad.device, p.grad.dtype) for p in learner.parameters} == {
        (place.device, torch.float32)
    }


def test_scoring_keeps_to_its_device_and_a_text_to_itself():
    folder, texts = hub.fetch(hub.pinned(hub.KEYWORD_MODEL)), ["Yes.", "No, not " * 30, "", "Yes."]
    encoder = Encoder(folder, EXACT)
    assert encoder(texts)[[0, 3]] == pytest.approx(encoder(texts[:1]).repeat(2, 0), abs=1e-5)
    elsewhere = Encoder(folder, Placement(torch.device("meta"), torch.float16))
    assert elsewhere._means([[101, 7, 102], [101, 102]]).device.type == "meta"


@pytest.mark.parametrize(("options", "error"), [({"seed": 1}, MPS_FULL), ({"beams": 2}, CUDA_FULL)])
def test_running_out_of_memory_changes_no_response(tiny_base, asked, options, error, monkeypatch):
    backend, populations = LocalBackend(tiny_base, EXACT), asked(tiny_base)
    settings = Settings.choose(**options, max_tokens=8, stop="e")
    expected, step, sizes = (
        generate(backend, populations, STEMS, 8, settings),
        loop.Runner._sample,
        [],
    )

    def scarce(runner, searches, *rest):
        sizes.append(len(searches))
        if len(sizes) > 2 and len(searches) > room:  # In mid-turn, with some finished.
            raise error
        return step(runner, searches, *rest)

    monkeypatch.setattr(loop.Runner, "_sample", scarce)
    room = 3
    found = generate(backend, populations, STEMS, 8, settings)
    assert [(c.cell, c.index, c.text) for c in found] == [
        (c.cell, c.index, c.text) for c in expected
    ]
    assert sizes[2] > room
    room = 0
    with pytest.raises(UserError, match="out of memory"):
        generate(backend, populations, STEMS, 8, settings)


@pytest.mark.parametrize("error", [CUDA_FULL, MPS_FULL])
def test_a_model_that_does_not_fit_is_a_plain_error(tiny_base, monkeypatch, error):
    def full(*_):
        raise error

    monkeypatch.setattr(Placement, "__call__", full)
    for load in (lambda: LocalBackend(tiny_base, EXACT), lambda: Learner(tiny_base, EXACT, 2)):
        with pytest.raises(UserError, match="out of memory") as raised:
            load()
        assert raised.value.remedy.parts == (Option("device", "cpu"),)


@pytest.mark.parametrize("error", [CUDA_FULL, MPS_FULL])
def test_an_encoders_batches_shrink_too(error):
    def run(texts):
        if len(texts) > 2:
            raise error
        return torch.tensor(list(map(sum, texts)))

    ids = [[n] * (n % 4 + 1) for n in range(20)]
    assert in_batches(ids, run, EXACT.device).tolist() == list(map(sum, ids))


def test_a_cards_batch_follows_its_free_memory(tiny_base, monkeypatch):
    model, slots = SharedModel(tiny_base, Placement(torch.device("meta"), torch.bfloat16)), []
    for free in (0, 10**7, 4 * 10**7, 10**12):
        monkeypatch.setattr(shared_model, "free_bytes", lambda _, free=free: free)
        slots.append(model.slot_count(64, 10))
    assert slots[0] == 1 and slots[2] == 4 * slots[1] and slots[3] == 2048
    assert slots[1] * 64 * Pool.cell_bytes(model.config, model.place) < 10**7


def test_another_error_is_not_taken_for_a_lack_of_memory():
    def run(texts):
        raise RuntimeError("shapes differ")

    with pytest.raises(RuntimeError, match="shapes differ"):
        in_batches([[1], [2]], run, EXACT.device)


def test_the_kept_pool_does_not_shrink_the_next_turns_batch(tiny_base, monkeypatch):
    model = SharedModel(tiny_base, Placement(torch.device("meta"), torch.bfloat16))
    monkeypatch.setattr(shared_model, "free_bytes", lambda _: 33 * 10**6)
    slots = model.slot_count(256, 10)
    with model.turn_pool(slots * 256) as pool:
        left = 33 * 10**6 - pool.keys.nbytes - pool.values.nbytes
    monkeypatch.setattr(shared_model, "free_bytes", lambda _: left)
    assert model.slot_count(256, 10) == slots
    model.rest()
    assert model.slot_count(256, 10) < slots


@pytest.mark.parametrize(("options", "rows"), [({}, 3), ({"beams": 4}, 4)])
def test_a_few_responses_take_a_small_pool(tiny_base, options, rows):
    backend, base = LocalBackend(tiny_base, EXACT), untuned(hub.identify(str(tiny_base)))
    settings = Settings.choose(**options, min_tokens=5, max_tokens=5)
    assert len(generate(backend, [base], ["The"], 3, settings)) == 3
    assert backend.model._spare.keys.shape[1] == 1 + len(backend.encode("The", 5)) + rows * 5


def test_all_graphs_are_recorded_on_one_stream(monkeypatch):
    given = []

    def record(forward, inputs, memory, stream):
        given.append((memory, stream))
        return lambda: inputs

    monkeypatch.setattr(graphs, "record", record)
    monkeypatch.setattr(torch.cuda, "Stream", lambda _: object())
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", object)
    recorded = graphs.Graphs(torch.device("cuda"), 0)
    recorded._device = EXACT.device
    for rows in (3, 30):
        recorded.run(None, np.ones((rows, 5), np.int64))
    assert len(given) == 2 and given[0] == given[1] and None not in given[0]


def test_heads_that_share_a_key_need_no_kernel_of_their_own(bases, monkeypatch):
    attend, seen = torch.nn.functional.scaled_dot_product_attention, set()

    def spy(query, keys, *rest, **options):
        seen.add((query.shape[1], keys.shape[1], options.get("enable_gqa", False)))
        return attend(query, keys, *rest, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", spy)
    model = SharedModel(bases["llama"], EXACT)
    expected = model.read(0, [5, 6, 7])
    model.decoder.sparse = False
    torch.testing.assert_close(model.read(0, [5, 6, 7]), expected)
    assert seen == {(2, 2, False)}


@pytest.mark.parametrize("top_p", [0.05, 0.95])
def test_nucleus_waits_for_a_device_once_a_round_and_draws_the_same(monkeypatch, top_p):
    logits = 2 * torch.randn(300, 1024, generator=torch.Generator().manual_seed(0))
    keys, settings = torch.arange(300) * 7919, Settings.choose(top_p=top_p)
    expected = candidates(logits, keys, keys * 0, [0], settings)
    monkeypatch.setattr(sampling, "_can_look", lambda _: False)
    with Calls() as seen:
        found = candidates(logits, keys, keys * 0, [0], settings)
    assert all(map(torch.equal, found, expected))
    rounds = seen.counts["argmax"] // 2  # A round draws a block, and then a token.
    assert seen.counts["nonzero"] == rounds > 1
