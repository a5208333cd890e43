"""Choosing the next tokens from logits, exactly and without sorting the vocabulary."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from engine.core.settings import Settings
from engine.models.network import VOCABULARY_BLOCK as BLOCK

GOLDEN = -0x61C8864680B583EB  # SplitMix64's constants, as signed numbers.
MIXERS = ((30, -0x40A7B892E31B1A47), (27, -0x6B2FB644ECCEEE15))
ROUND = 1 << 20  # Random numbers set aside for one attempt at one token.
STEP = 1 << 40  # Those set aside for all the attempts at one token.
_GROUP = 16  # The tokens in one group of `_top`.


def candidates(
    logits: Tensor,
    keys: Tensor,
    steps: Tensor,
    end_tokens: Sequence[int],
    settings: Settings,
    reshaped: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """Return the tokens [row, k] that may follow each row, and the model's logs of their chances.

    `logits` is [row, token]. `keys` and `steps` [row] fix each row's randomness. k is 1, except in
    beam search. There, a third tensor has the scores if they are `reshaped` or the search is
    stochastic, and a fourth has a stochastic search's scores with noise.
    """
    probabilities = weights = logits.softmax(-1, dtype=torch.float32)
    if reshaped is not None:
        logits = reshaped
    seeds = keys + steps * STEP * GOLDEN  # [row]
    scores: list[Tensor] = []
    if settings.min_tokens:
        early = steps < settings.min_tokens
        for token in end_tokens:
            logits[:, token].masked_fill_(early, -torch.inf)
            weights[:, token].masked_fill_(early, 0)
    if settings.decoder == "stochastic-beam":
        logs = logits.log_softmax(-1, dtype=torch.float32)
        scores = [logs, logs - _exponentials(seeds, logs.shape[1]).log_()]
        tokens = _top(scores[1], settings.beams or 1)
    elif not settings.samples:
        # Even if every end token is among them, a search must be offered enough to go on with.
        tokens = _top(logits, (1 + len(end_tokens)) * settings.beams if settings.beams else 1)
        scores = [] if reshaped is None else [reshaped]
    else:
        kept = None
        if settings.top_k and settings.top_k < logits.shape[1]:
            kept = _top(logits, settings.top_k).sort().values
            logits = functional.pad(
                logits.gather(1, kept), (0, -kept.shape[1] % BLOCK), value=-torch.inf
            )
        if settings.temperature not in (None, 1):
            weights = logits.float().mul_(1 / max(settings.temperature or 0, 1e-30)).softmax(-1)
        elif kept is not None or reshaped is not None:
            weights = logits.softmax(-1, dtype=torch.float32)
        tokens = _nucleus(weights, settings.top_p or 1, seeds)
        if kept is not None:
            tokens = kept.gather(1, tokens)
    logprobs = probabilities.gather(1, tokens).clamp_min(1e-38).log()
    return tokens, logprobs, *(score.gather(1, tokens) for score in scores)


def _top(logits: Tensor, k: int) -> Tensor:
    """Return the k likeliest tokens [row, k]. All lie in the k groups with the highest peaks."""
    # [row, member, group]. The groups are strided, so that finding their peaks is vectorised.
    groups = logits.unflatten(1, (_GROUP, -1))
    count = groups.shape[2]
    best = groups.amax(1).topk(min(k, count), sorted=False).indices  # [row, k]
    members = groups.gather(2, best[:, None].expand(-1, _GROUP, -1))  # [row, member, k]
    places = members.flatten(1).float().topk(k).indices
    return places // best.shape[1] * count + best.gather(1, places % best.shape[1])


def _nucleus(weights: Tensor, top_p: float, seeds: Tensor) -> Tensor:
    """Draw from the smallest set of likeliest tokens whose mass reaches `top_p`.

    A token is in that set if the mass above it is under `top_p`. One that is not is dropped, with
    all that are no likelier, and the row draws again. That halves the mass on average, and the top
    token is always accepted, so even a tiny `top_p` takes few rounds.
    """
    chosen = torch.empty(len(weights), 1, dtype=torch.long, device=weights.device)
    rows = torch.arange(len(weights), device=weights.device)
    sums = weights.unflatten(1, (-1, BLOCK)).sum(-1)  # [row, block]
    limits = (top_p * sums.sum(-1)).clamp_min_(1e-37)
    while True:
        tokens = _draw(weights, sums, seeds)
        chosen[rows] = tokens
        if top_p >= 1:
            return chosen
        drawn = weights.gather(1, tokens)  # [row, 1]
        if _can_look(weights):
            # Only a block with a higher peak holds a likelier token. That settles most rows.
            at_most = (sums * (weights.unflatten(1, (-1, BLOCK)).amax(-1) > drawn)).sum(-1)
            if not len(doubtful := (at_most >= limits).nonzero()[:, 0]):
                return chosen
            weights, drawn, rows, limits, seeds = _pick(
                doubtful, weights, drawn, rows, limits, seeds
            )
        weights = (weights - drawn).sign_().relu_().mul_(weights)  # Only the likelier tokens.
        sums = weights.unflatten(1, (-1, BLOCK)).sum(-1)
        if not len(again := (sums.sum(-1) >= limits).nonzero()[:, 0]):
            return chosen
        weights, sums, rows, limits, seeds = _pick(again, weights, sums, rows, limits, seeds)
        seeds = seeds + _wrap(ROUND * GOLDEN)


def _can_look(tensor: Tensor) -> bool:
    """Whether the host can read a tensor without waiting for a device."""
    return tensor.is_cpu


def _pick(rows: Tensor, *tensors: Tensor) -> list[Tensor]:
    return [tensor.index_select(0, rows) for tensor in tensors]


def _draw(weights: Tensor, sums: Tensor, seeds: Tensor) -> Tensor:
    """Draw a block and then a token [row, 1] in it, each by a race of exponential clocks.

    Unlike a search of the cumulative sum, a race seldom changes its winner through rounding.
    """
    clocks = _exponentials(seeds, BLOCK + sums.shape[1])
    block = (sums / clocks[:, BLOCK:]).argmax(-1)  # [row]
    rows = torch.arange(len(weights), device=weights.device)
    inside = weights.unflatten(1, (-1, BLOCK))[rows, block]  # [row, BLOCK]
    return (block * BLOCK + (inside / clocks[:, :BLOCK]).argmax(-1))[:, None]


def _exponentials(seeds: Tensor, count: int) -> Tensor:
    """Return exponential draws [row, count] from each row's SplitMix64 stream, on any device."""
    state = seeds[:, None] + torch.arange(1, count + 1, device=seeds.device) * GOLDEN
    for shift, multiplier in MIXERS:
        state ^= (state >> shift) & ((1 << 64 - shift) - 1)
        state *= multiplier
    uniform = (((state >> 41) & ((1 << 23) - 1)).float() + 0.5) / (1 << 23)
    return -uniform.log()


def _wrap(number: int) -> int:
    """Wrap a number round as a signed 64-bit integer would."""
    return (number + 2**63) % 2**64 - 2**63
