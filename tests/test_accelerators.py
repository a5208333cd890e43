"""What a GPU would run, as far as it can be run without one."""

from collections import Counter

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
from engine.models.decoding import loop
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

    def record(forward, inputs, _memory):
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
    backend.model.sparse = False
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
            found = candidates(logits, keys, keys, 0, Settings.choose(**options))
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
    tokens = torch.tensor([[101, 7, 102], [101, 102, 0]])
    assert elsewhere._embed(tokens, tokens > 0).device.type == "meta"


@pytest.mark.parametrize("options", [{"seed": 1}, {"beams": 2}])
def test_running_out_of_memory_changes_no_response(tiny_base, asked, options, monkeypatch):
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
            raise torch.OutOfMemoryError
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


def test_a_model_that_does_not_fit_is_a_plain_error(tiny_base, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Placement, "__call__", full)
    for load in (lambda: LocalBackend(tiny_base, EXACT), lambda: Learner(tiny_base, EXACT, 2)):
        with pytest.raises(UserError, match="out of memory") as raised:
            load()
        assert raised.value.remedy.parts == (Option("device", "cpu"),)


def test_an_encoders_batches_shrink_too():
    def run(tokens, mask):
        if len(tokens) > 2:
            raise torch.OutOfMemoryError
        return (tokens * mask).sum(1)

    ids = [[n] * (n % 4 + 1) for n in range(20)]
    assert in_batches(ids, run, 9, EXACT.device).tolist() == list(map(sum, ids))


def test_a_cards_batch_follows_its_free_memory(tiny_base, monkeypatch):
    model, slots = SharedModel(tiny_base, Placement(torch.device("meta"), torch.bfloat16)), []
    for free in (0, 10**7, 4 * 10**7, 10**12):
        monkeypatch.setattr(shared_model, "free_bytes", lambda _, free=free: free)
        slots.append(model.slot_count(64, 10))
    assert slots[0] == 1 and slots[2] == 4 * slots[1] and slots[3] == 2048
    assert slots[1] * 64 * Pool.cell_bytes(model.config, model.place) < 10**7
