"""Responses that continue prompts of their own, which share their cells where they begin alike."""

from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.core.draws import Stratum
from engine.core.settings import Settings
from engine.models import shared_model
from engine.models.decoding.loop import Job, decode
from engine.models.parity import EXACT
from engine.models.shared_model import SharedModel
from tests.random_models import random_adapter

CELLS = (Stratum("a", 0, "stem"), Stratum("a", 1, "stem"))
# With so few tokens, prompts are often the same, or the starts of each other.
PROMPTS = st.lists(st.lists(st.integers(1, 2), min_size=1, max_size=6).map(tuple), max_size=8)


@pytest.fixture(scope="module")
def model(tiny_base):
    model = SharedModel(tiny_base, EXACT)
    model.stack([random_adapter(tiny_base, 0.1)])
    return model


def drawn(model, draws, prompts, decoder="nucleus"):
    chosen = Settings.choose(decoder, seed=1, max_tokens=3, stop="none")
    job = Job(draws, chosen, {cell: cell.replicate for cell in CELLS}, {}, prompts)
    found = [item for step in decode(model, job) for item in step.finished]
    return sorted((item.cell, item.index, item.token_ids) for item in found)


@settings(max_examples=20)
@given(PROMPTS, st.sampled_from([1, 2, 5, 384]), st.sampled_from(["nucleus", "beam"]))
def test_each_response_is_what_it_would_be_alone(model, texts, slots, decoder):
    prompts = {(cell, index): text for cell in CELLS for index, text in enumerate(texts)}
    alone = [
        response
        for (cell, index), text in prompts.items()
        for response in drawn(model, {cell: [index]}, {(cell, index): text}, decoder)
    ]
    with patch.object(shared_model, "_CPU_SLOTS", slots):
        assert drawn(model, dict.fromkeys(CELLS, range(len(texts))), prompts, decoder) == alone


def test_what_prompts_share_is_read_once(model):
    prompts = {(CELLS[0], index): (*range(1, 41), 50 + index % 2) for index in range(6)}
    with patch.object(model, "feed", wraps=model.feed) as feed:
        drawn(model, {CELLS[0]: range(6)}, prompts)
    rows = [row for call in feed.call_args_list for row in call.args[0]]
    assert sum(len(row.cells) <= 41 for row in rows) == 42
