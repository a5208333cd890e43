"""Drawing tokens on a CPU in a few passes over each row of logits.

It runs the races of `decoding/sampling.py` with the same random numbers, so it draws the same
tokens. That module explains the method, and does whatever is not a plain draw.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numba import prange
from torch import Tensor

from engine.core.settings import Settings
from engine.models.decoding import sampling as plain
from engine.models.decoding.sampling import GOLDEN, MIXERS, ROUND, STEP
from engine.models.int8.vectors import (
    WIDE,
    exceeds,
    exp,
    filled,
    greatest,
    helper,
    kernel,
    larger,
    load,
    total,
)
from engine.models.network import VOCABULARY_BLOCK as BLOCK


def candidates(
    logits: Tensor,
    keys: Tensor,
    steps: Tensor,
    end_tokens: Sequence[int],
    settings: Settings,
    reshaped: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """Do what `decoding.sampling.candidates` does, for logits in fp32 on the CPU."""
    if not settings.samples or reshaped is not None:
        return plain.candidates(logits, keys, steps, end_tokens, settings, reshaped)
    tokens, logprobs = np.empty((len(logits), 1), np.int64), np.empty((len(logits), 1), np.float32)
    seeds, is_early = keys + steps * STEP * GOLDEN, steps < settings.min_tokens
    sharpness = 1 / max(settings.temperature or 1, 1e-30)
    decoder = (settings.top_k or logits.shape[1], float(settings.top_p or 1), float(sharpness))
    ends = np.array(end_tokens, np.int64)
    _sample(logits.numpy(), seeds.numpy(), is_early.numpy(), ends, *decoder, tokens, logprobs)
    return torch.from_numpy(tokens), torch.from_numpy(logprobs)


@kernel
def _sample(
    logits: np.ndarray,
    seeds: np.ndarray,
    is_early: np.ndarray,
    ends: np.ndarray,
    top_k: int,
    top_p: float,
    sharpness: float,
    tokens: np.ndarray,
    logprobs: np.ndarray,
) -> None:
    for row in prange(len(logits)):
        banned = len(ends) if is_early[row] else 0
        found = _sample_row(logits[row], seeds[row], ends[:banned], top_k, top_p, sharpness)
        tokens[row, 0], logprobs[row, 0] = found


@helper
def _sample_row(
    logits: np.ndarray, seed: int, banned: np.ndarray, top_k: int, top_p: float, sharpness: float
) -> tuple[int, float]:
    """Return a token, and the log of its probability before anything was cut or sharpened."""
    peaks = _peaks(logits)
    top, sums = _highest(peaks), np.empty_like(peaks)
    normaliser = top + math.log(_weigh(logits, peaks, top, 1.0, -np.inf, sums))
    for token in banned:
        logits[token] = -np.inf
        peaks[token // BLOCK] = _peak(logits, token // BLOCK)
    kept = np.empty(0, np.int64)
    if top_k < len(logits):
        kept, logits = _likeliest(logits, peaks, top_k)
        peaks = _peaks(logits)
        sums = sums[: len(peaks)]
    if len(kept) or sharpness != 1 or _highest(peaks) != top:
        top = _highest(peaks)
        _weigh(logits, peaks, top, sharpness, -np.inf, sums)
    else:
        for token in banned:
            sums[token // BLOCK] = _block_weight(logits, token // BLOCK, top, 1.0, -np.inf)
    token = _nucleus(logits, peaks, sums, top, sharpness, top_p, seed)
    return kept[token] if len(kept) else token, logits[token] - normaliser


@helper
def _peak(logits: np.ndarray, block: int) -> float:
    highs = filled(-np.inf)
    for at in range(block * BLOCK, (block + 1) * BLOCK, WIDE):
        highs = larger(highs, load(logits, (at,)))
    return greatest(highs)


@helper
def _peaks(logits: np.ndarray) -> np.ndarray:
    peaks = np.empty(len(logits) // BLOCK, np.float32)
    for block in range(len(peaks)):
        peaks[block] = _peak(logits, block)
    return peaks


@helper
def _highest(values: np.ndarray) -> float:
    highest = values[0]
    for value in values:
        highest = max(highest, value)
    return highest


@helper
def _block_weight(
    logits: np.ndarray, block: int, top: float, sharpness: float, floor: float
) -> float:
    """Return the weight of a block's tokens whose logits are above `floor`."""
    sums = filled(0)
    for at in range(block * BLOCK, (block + 1) * BLOCK, WIDE):
        values = load(logits, (at,))
        sums += exp((values - top) * sharpness) * exceeds(values, floor)
    return total(sums)


@helper
def _weigh(
    logits: np.ndarray,
    peaks: np.ndarray,
    top: float,
    sharpness: float,
    floor: float,
    sums: np.ndarray,
) -> float:
    """Fill `sums` with each block's weight above `floor`, and return that of them all."""
    whole = 0.0
    for block in range(len(peaks)):
        sums[block] = 0
        if peaks[block] > floor:
            sums[block] = _block_weight(logits, block, top, sharpness, floor)
            whole += sums[block]
    return whole


@helper
def _likeliest(logits: np.ndarray, peaks: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the k likeliest tokens in their own order, and their logits padded to whole blocks."""
    # At least k tokens reach the kth highest peak, so no other needs a look.
    least = _kth_highest(peaks, k) if k <= len(peaks) else -np.inf
    tokens, values, count = np.empty(len(logits), np.int64), np.empty_like(logits), 0
    for block in range(len(peaks)):
        if peaks[block] >= least:
            for token in range(block * BLOCK, (block + 1) * BLOCK):
                if logits[token] >= least:
                    tokens[count], values[count] = token, logits[token]
                    count += 1
    least, ties, taken = _kth_highest(values[:count], k), k, 0
    for value in values[:count]:
        ties -= value > least
    kept = np.full(k + -k % BLOCK, -np.inf, np.float32)
    for at in range(count):
        ties -= values[at] == least
        if values[at] > least or (values[at] == least and ties >= 0):
            tokens[taken], kept[taken] = tokens[at], values[at]
            taken += 1
    return tokens[:k], kept


@helper
def _kth_highest(values: np.ndarray, k: int) -> float:
    """Find it by narrowing bounds, since NumPy's `partition` takes seconds to compile."""
    low, high = -np.inf, np.inf
    while True:
        pivot = low
        for value in values:
            if low < value < high:
                pivot = value
                break
        if pivot == low:
            return low
        reaching = 0
        for at in range(len(values)):
            reaching += values[at] >= pivot
        if reaching >= k:
            low = pivot
        else:
            high = pivot


@helper
def _nucleus(
    logits: np.ndarray,
    peaks: np.ndarray,
    sums: np.ndarray,
    top: float,
    sharpness: float,
    top_p: float,
    seed: int,
) -> int:
    """Draw until the weight of the tokens that are likelier than the one drawn is under top_p."""
    limit, floor = max(top_p * sums.sum(), 1e-37), -np.inf
    inside = np.empty(BLOCK, np.float32)
    while True:
        first = BLOCK * _race(sums, seed + BLOCK * GOLDEN)
        for at in range(BLOCK):
            logit = logits[first + at]
            inside[at] = math.exp((logit - top) * sharpness) if logit > floor else 0
        token = first + _race(inside, seed)
        floor, at_most = logits[token], 0.0
        for block in range(len(peaks)):
            if peaks[block] > floor:
                at_most += sums[block]
        if top_p >= 1 or at_most < limit:
            return token
        if not _weigh(logits, peaks, top, sharpness, floor, sums) >= limit:
            return token
        seed += ROUND * GOLDEN


@helper
def _race(weights: np.ndarray, seed: int) -> int:
    """Return the place whose weight is greatest beside its own exponential clock."""
    winner, best = 0, 0.0
    for at in range(len(weights)):
        state = np.uint64(seed + (at + 1) * GOLDEN)
        for shift, multiplier in MIXERS:
            state = (state ^ (state >> np.uint64(shift))) * np.uint64(multiplier)
        uniform = (float(state >> np.uint64(41)) + 0.5) / (1 << 23)
        # The clock is at least 1 - uniform, which spares most of the logarithms.
        if weights[at] > best * (1 - uniform):
            speed = weights[at] / -math.log(uniform)
            if speed > best:
                winner, best = at, speed
    return winner
