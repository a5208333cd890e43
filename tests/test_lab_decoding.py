"""Penalties, stochastic beams, neighbours and the two tuning options, against their references."""

import itertools
import math
from collections import Counter
from types import SimpleNamespace

import pytest
import torch
from scipy import stats

from engine.core.draws import Stratum
from engine.core.settings import Settings
from engine.models.decoding.sampling import candidates
from engine.models.decoding.search import StochasticSearch
from engine.models.network import VOCABULARY_BLOCK, Placement
from engine.models.shared_model import Row
from engine.workflows.tuning.learner import Learner

CPU = Placement(torch.device("cpu"), torch.float32)
# The chances of tokens 0 (which ends a text), 1 and 2, after each of them.
CHAIN = torch.tensor([[0.2, 0.5, 0.3], [0.3, 0.1, 0.6], [0.15, 0.6, 0.25]])
LONGEST = 3


def test_a_stochastic_beam_draws_without_replacement():
    def ends(_, tokens):
        return ("end", None) if tokens[-1] == 0 or len(tokens) == LONGEST else None

    texts = (t for n in range(LONGEST) for t in itertools.product(range(3), repeat=n + 1))
    whole = [text for text in texts if ends("", text) and 0 not in text[:-1]]
    exact = {
        t: math.prod(float(CHAIN[a, b]) for a, b in zip((0, *t), t, strict=False)) for t in whole
    }
    settings, stopper = (
        Settings.choose("stochastic-beam", beams=2, seed=1),
        SimpleNamespace(check=ends),
    )
    searches = [
        StochasticSearch(Stratum("p", 0, ""), [n], Row(0, 0, ()), settings, [0])
        for n in range(6000)
    ]
    for step in range(LONGEST):
        running = [search for search in searches if search.live]
        if step:
            for search in running:
                search.take_cells([0, 0])
        rows = [row for search in running for row in search.rows]
        keys = torch.tensor([key for search in running for key in search.seeds()])
        logits = torch.full((len(rows), VOCABULARY_BLOCK), -torch.inf)
        logits[:, :3] = CHAIN.log()[[row.token for row in rows]]
        found = candidates(logits, keys, torch.full_like(keys, step), [0], settings)
        choices = zip(*(column.tolist() for column in found), strict=True)
        for search in running:
            search.advance(choices, stopper)
    drawn = Counter(
        tuple(ended.hypothesis.tokens for ended in search._ended) for search in searches
    )
    pairs = {
        (a, b): exact[a] * exact[b] / (1 - exact[a]) for a, b in itertools.permutations(exact, 2)
    }
    assert set(drawn) <= set(pairs)
    common = [pair for pair in pairs if pairs[pair] * len(searches) >= 10]
    observed, expected = [drawn[p] for p in common], [pairs[p] * len(searches) for p in common]
    rest = ([*counts, len(searches) - sum(counts)] for counts in (observed, expected))
    assert stats.chisquare(*rest).pvalue > 0.001


@pytest.fixture
def learner(tiny_base):
    learner = Learner(tiny_base, CPU, 2)
    learner.reset(0)
    with torch.no_grad():
        for _, up in learner.adapter.values():
            up.normal_(0, 0.3, generator=torch.Generator().manual_seed(0))
    return learner


def test_the_unlikelihood_gradient_is_that_of_the_formula(learner, monkeypatch):
    monkeypatch.setattr("engine.workflows.tuning.learner._LOSS_CHUNK", 5)
    windows = torch.tensor([[3, 4, 3, 5, 4, 4, 6, 3], [7, 7, 7, 8, 9, 7, 2, 8]])
    learner.loss(windows, unlikelihood=2)
    hidden = learner.network.body(windows[:, :-1], use_cache=False).last_hidden_state
    width = hidden.shape[-1]
    bias = learner._head(torch.zeros(1, width))
    weight = (learner._head(torch.eye(width)) - bias).nan_to_num()
    logs, loss = (hidden @ weight + bias).log_softmax(-1), 0
    for row, at in itertools.product(range(2), range(7)):
        right = int(windows[row, at + 1])
        earlier = set(windows[row, : at + 1].tolist()) - {right}
        loss += -logs[row, at, right] - 2 * sum((1 - logs[row, at, c].exp()).log() for c in earlier)
    wanted = torch.autograd.grad(loss / 14, learner.parameters)
    for parameter, gradient in zip(learner.parameters, wanted, strict=True):
        assert torch.allclose(parameter.grad, gradient, rtol=1e-3, atol=1e-6)


def test_scheduled_sampling_feeds_that_share_of_the_models_own_draws(learner):
    windows = torch.full((200, 11), 5)
    inputs = learner.sampled_inputs(windows, 0.3, 1)
    assert (inputs[:, 0] == 5).all() and 0.25 < (inputs[:, 1:] != 5).float().mean() < 0.35
    assert torch.equal(inputs, learner.sampled_inputs(windows, 0.3, 1))
    with torch.no_grad():
        assert learner.loss(windows, inputs) != learner.loss(windows)
