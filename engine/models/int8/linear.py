"""A linear layer in 8 bits, with the adapters and the activation that follow its product.

Plain rounding would ruin a model, since a few of a layer's inputs are huge. So each input has its
usual value taken off, and is scaled to meet its weights halfway. Then inputs and weights are both
turned by a Hadamard matrix, 64 columns at a time. That leaves their product as it was, and spreads
whatever is still large over its block. Each row has a scale of its own, so nothing is clipped, and
no row's result depends on its batch.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from engine.models.int8.vectors import (
    WIDE,
    Vector,
    bits,
    evens,
    exp,
    filled,
    greatest,
    helper,
    item,
    kernel,
    larger,
    load,
    odds,
    pair_sums,
    smaller,
    store,
    total,
)
from engine.models.kernels import Int8Product

TURN = 64  # The columns that are turned together. A layer's inputs must be a multiple of it.
_TEAM = 4  # So many rows share each load of an adapter's weights. Ranks are padded to it too.
_WEIGHT_ROWS = 1024  # So many rows of a weight are squared at a time, while they are in the cache.

# Each activation is x·sigmoid(x·(a + b·x² + c·x⁴)), and these are its a, b and c. Those of the
# exact GELU are fitted, and are within 0.00003 of it.
CURVES = {
    "silu": (1.0, 0.0, 0.0),
    "gelu_new": (1.5957691, 0.0713548, 0.0),
    "gelu": (1.5950158, 0.0740113, -0.0007030),
}
_NO_CURVE = (0.0, 0.0, 0.0)

Pair = tuple[Tensor, Tensor]  # An adapter's `down` [rank, in] and `up` [out, rank].


def teams_of(lanes: np.ndarray) -> np.ndarray:
    """Divide rows into teams [team, (first row, last row, lane)] that each use one adapter."""
    edges = [0, *(np.flatnonzero(np.diff(lanes)) + 1).tolist(), len(lanes)]
    teams = [
        (first, min(first + _TEAM, stop) - 1, lanes[start])
        for start, stop in pairwise(edges)
        for first in range(start, stop, _TEAM)
    ]
    return np.array(teams, np.int64)


class Linear:
    """This layer multiplies in 8 bits, once `calibrate` has shown it some usual inputs."""

    def __init__(
        self, weight: Sequence[Tensor], bias: Tensor, activation: str = "", is_gated: bool = False
    ) -> None:
        """`weight` has the parts [out, in] of one matrix, such as those of queries and of keys.

        If it `is_gated`, the first half of the outputs is activated, and multiplied by the second.
        """
        self._parts, self._bias = list(weight), bias.float().numpy()
        self._edges = np.array([0, *accumulate(map(len, weight))], np.int64)
        self.outputs, self.inputs = len(bias), weight[0].shape[1]
        self._curve, self._is_gated = CURVES[activation] if activation else _NO_CURVE, is_gated
        self.stack([])

    def stack(self, adapters: Sequence[Sequence[Pair | None]]) -> None:
        """Hold the pairs [lane][part] of some adapters. Lower ranks are padded with zeros."""
        rank = max((len(pair[0]) for pairs in adapters for pair in pairs if pair), default=0)
        rank += -rank % _TEAM
        downs = torch.zeros(len(adapters), len(self._edges) - 1, rank, self.inputs)
        ups = torch.zeros(len(adapters), rank, self.outputs)
        for lane, pairs in enumerate(adapters):
            for part, pair in enumerate(pairs):
                if pair:
                    down, up = pair
                    downs[lane, part, : len(down)] = down
                    ups[lane, : len(down), self._edges[part] : self._edges[part + 1]] = up.T
        self._downs, self._ups = bits(downs), bits(ups)

    def calibrate(self, x: np.ndarray) -> None:
        """Round the weight to suit inputs like these [row, in]."""
        inputs = torch.from_numpy(x)[:, : self.inputs]
        weight = torch.cat(self._parts) if self._parts[1:] else self._parts[0]
        weight, mean = weight.float().contiguous(), inputs.mean(0)
        spread = (inputs - mean).square().mean(0).sqrt()
        sizes = sum(rows.square().sum(0) for rows in weight.split(_WEIGHT_ROWS)) ** 0.5
        # The floors keep an input that the sample never stirred from being given all the bits.
        balance = (spread + spread.median() + 1e-12) / (sizes + 0.01 * sizes.mean() + 1e-12)
        self.mean, self._gain = mean.numpy(), balance.rsqrt().numpy()
        whole, steps = _rounded(weight.numpy(), np.zeros_like(self.mean), 1 / self._gain)
        signed = torch.from_numpy(whole).bitwise_xor_(128).view(torch.int8)
        # Turning both sides has made each product TURN times too large.
        self._product = Int8Product(signed, torch.from_numpy(steps / TURN))
        self.centred_bias = self._bias + (weight @ mean).numpy()

    def forget_exact(self) -> None:
        """Let go of the unrounded weight, which only `exactly` and `calibrate` need."""
        self._parts = []

    def product(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return y and steps [row], such that the layer gives y·step + `centred_bias`."""
        # oneDNN compiles and keeps a kernel for each number of rows, so only a few are used.
        spare = -len(x) % (1 << max(0, len(x).bit_length() - 5))
        whole, steps = _rounded(x, self.mean, self._gain, spare)
        return self._product(torch.from_numpy(whole)).numpy()[: len(x)], steps

    def __call__(self, x: np.ndarray, teams: np.ndarray) -> np.ndarray:
        """Return the outputs [row, out]. Columns of x past the layer's inputs are ignored."""
        return self._finished(x, *self.product(x), self.centred_bias, teams)

    def exactly(self, x: np.ndarray, teams: np.ndarray) -> np.ndarray:
        """Do the same in fp32, with the weight as it was given."""
        # Products of one shape sum in one order, so that here too no row depends on its batch.
        inputs = functional.pad(torch.from_numpy(x)[:, : self.inputs], (0, 0, 0, -len(x) % WIDE))
        weights, groups = (part.float().T for part in self._parts), inputs.split(WIDE)
        products = [torch.cat([rows @ weight for rows in groups]) for weight in weights]
        y = torch.cat(products, 1).numpy()[: len(x)]
        return self._finished(x, y, np.ones(len(x), np.float32), self._bias, teams)

    def _finished(
        self, x: np.ndarray, y: np.ndarray, steps: np.ndarray, bias: np.ndarray, teams: np.ndarray
    ) -> np.ndarray:
        adapters = (self._downs, self._ups, self._edges)
        _finish(x, y, steps, bias, teams, *adapters, self._curve, self._is_gated)
        return y


Multiply = Callable[[Linear, np.ndarray, np.ndarray], np.ndarray]  # Such as `Linear.exactly`.


class Norm(NamedTuple):
    """A norm of each row: LayerNorm if it `is_centred`, and RMSNorm if not."""

    weight: np.ndarray
    bias: np.ndarray
    epsilon: float
    is_centred: bool

    def __call__(self, states: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Add a change to the states, in place, and return them normalised."""
        normalised = np.empty_like(states)
        _add_and_normalise(states, change, *self, normalised)
        return normalised


@kernel
def _add_and_normalise(
    states: np.ndarray,
    change: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    epsilon: float,
    is_centred: bool,
    out: np.ndarray,
) -> None:
    for row in prange(len(states)):
        _normalise_row(states, change, row, weight, bias, epsilon, is_centred, out)


@helper
def _normalise_row(
    states: np.ndarray,
    change: np.ndarray,
    row: int,
    weight: np.ndarray,
    bias: np.ndarray,
    epsilon: float,
    is_centred: bool,
    out: np.ndarray,
) -> None:
    width, sums, squares = len(weight), filled(0), filled(0)
    for at in range(0, width, WIDE):
        values = load(states, (row, at)) + load(change, (row, at))
        store(states, (row, at), values)
        sums += values
    mean = total(sums) / width if is_centred else 0.0
    for at in range(0, width, WIDE):
        values = load(states, (row, at)) - mean
        squares += values * values
    scale = (total(squares) / width + epsilon) ** -0.5
    for at in range(0, width, WIDE):
        values = (load(states, (row, at)) - mean) * scale
        store(out, (row, at), values * load(weight, (at,)) + load(bias, (at,)))


def _rounded(
    x: np.ndarray, mean: np.ndarray, gain: np.ndarray, spare: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Turn and round each row of (x - mean)·gain. Return its bytes, 128 for zero, and its step.

    The bytes have `spare` more rows, which hold anything.
    """
    whole, steps = np.empty((len(x) + spare, len(mean)), np.uint8), np.empty(len(x), np.float32)
    _round(x, mean, gain, whole, steps)
    return whole, steps


@kernel
def _round(
    x: np.ndarray, mean: np.ndarray, gain: np.ndarray, whole: np.ndarray, steps: np.ndarray
) -> None:
    for row in prange(len(x)):
        steps[row] = _round_row(x, row, mean, gain, whole)


@helper
def _round_row(
    x: np.ndarray, row: int, mean: np.ndarray, gain: np.ndarray, whole: np.ndarray
) -> float:
    turned, highs, lows = np.empty(len(mean), np.float32), filled(1e-20), filled(0)
    for at in range(0, len(mean), TURN):
        a = _scaled(x, row, at, mean, gain)
        b = _scaled(x, row, at + WIDE, mean, gain)
        c = _scaled(x, row, at + 2 * WIDE, mean, gain)
        d = _scaled(x, row, at + 3 * WIDE, mean, gain)
        # Each round takes the sums and differences of neighbours, and six make the whole turn.
        # The last two pair whole vectors instead, which is the same but for the order.
        for _ in range(4):
            a, b = _butterfly(a, b)
            c, d = _butterfly(c, d)
        a, b, c, d = a + b, a - b, c + d, c - d
        a, b, c, d = a + c, b + d, a - c, b - d
        store(turned, (at,), a)
        store(turned, (at + WIDE,), b)
        store(turned, (at + 2 * WIDE,), c)
        store(turned, (at + 3 * WIDE,), d)
        highs = larger(highs, larger(larger(a, b), larger(c, d)))
        lows = smaller(lows, smaller(smaller(a, b), smaller(c, d)))
    step = greatest(larger(highs, 0 - lows)) / 127
    for at in range(0, len(mean), WIDE):
        store(whole, (row, at), load(turned, (at,)) * (1 / step) + 128.5)
    return step


@helper
def _scaled(x: np.ndarray, row: int, at: int, mean: np.ndarray, gain: np.ndarray) -> Vector:
    return (load(x, (row, at)) - load(mean, (at,))) * load(gain, (at,))


@helper
def _butterfly(left: Vector, right: Vector) -> tuple[Vector, Vector]:
    even, odd = evens(left, right), odds(left, right)
    return even + odd, even - odd


@kernel
def _finish(
    x: np.ndarray,
    y: np.ndarray,
    steps: np.ndarray,
    bias: np.ndarray,
    teams: np.ndarray,
    downs: np.ndarray,
    ups: np.ndarray,
    edges: np.ndarray,
    curve: tuple[float, float, float],
    is_gated: bool,
) -> None:
    """Scale y back, add its bias and each row's adapter, and activate it, all in place."""
    for team in prange(len(teams)):
        first, last, lane = teams[team, 0], teams[team, 1], teams[team, 2]
        for row in range(first, last + 1):
            _scale_back(y, row, steps[row], bias)
        if lane < len(ups) and ups.shape[1] > 0:
            _adapt(x, y, first, last, lane, downs, ups, edges)
        if curve[0] != 0:
            for row in range(first, last + 1):
                _activate(y, row, curve, is_gated)


@helper
def _scale_back(y: np.ndarray, row: int, step: float, bias: np.ndarray) -> None:
    for at in range(0, len(bias), WIDE):
        store(y, (row, at), load(y, (row, at)) * step + load(bias, (at,)))


@helper
def _adapt(
    x: np.ndarray,
    y: np.ndarray,
    first: int,
    last: int,
    lane: int,
    downs: np.ndarray,
    ups: np.ndarray,
    edges: np.ndarray,
) -> None:
    """Add a lane's adapter to a team's rows. A short team does its last row more than once."""
    rows = (first, min(first + 1, last), min(first + 2, last), last)
    rank = ups.shape[1]
    low = np.empty((rank, _TEAM), np.float32)
    for part in range(len(edges) - 1):
        for k in range(0, rank, _TEAM):
            left = _dots(x, rows, downs, lane, part, k)
            store(low, (k, 0), pair_sums(left, _dots(x, rows, downs, lane, part, k + 2)))
        for at in range(edges[part], edges[part + 1], WIDE):
            a, b = load(y, (rows[0], at)), load(y, (rows[1], at))
            c, d = load(y, (rows[2], at)), load(y, (rows[3], at))
            for k in range(rank):
                up = load(ups, (lane, k, at))
                a, b = a + up * item(low, (k, 0)), b + up * item(low, (k, 1))
                c, d = c + up * item(low, (k, 2)), d + up * item(low, (k, 3))
            store(y, (rows[0], at), a)
            store(y, (rows[1], at), b)
            store(y, (rows[2], at), c)
            store(y, (rows[3], at), d)


@helper
def _dots(
    x: np.ndarray, rows: tuple[int, ...], downs: np.ndarray, lane: int, part: int, k: int
) -> Vector:
    """Multiply four rows by the ranks k and k + 1. Each of the eight sums comes in two halves."""
    a = b = c = d = e = f = g = h = filled(0)
    for at in range(0, downs.shape[3], WIDE):
        one, two = load(downs, (lane, part, k, at)), load(downs, (lane, part, k + 1, at))
        p, q = load(x, (rows[0], at)), load(x, (rows[1], at))
        r, s = load(x, (rows[2], at)), load(x, (rows[3], at))
        a, b, c, d = a + one * p, b + one * q, c + one * r, d + one * s
        e, f, g, h = e + two * p, f + two * q, g + two * r, h + two * s
    ones = pair_sums(pair_sums(a, b), pair_sums(c, d))
    return pair_sums(ones, pair_sums(pair_sums(e, f), pair_sums(g, h)))


@helper
def _activate(y: np.ndarray, row: int, curve: tuple[float, float, float], is_gated: bool) -> None:
    width = y.shape[1] // 2 if is_gated else y.shape[1]
    for at in range(0, width, WIDE):
        values = load(y, (row, at))
        square = smaller(values * values, 50.0)  # Past this, the fitted curve would turn back.
        slope = (square * -curve[2] - curve[1]) * square - curve[0]
        values = values / (1 + exp(values * slope))
        if is_gated:
            values *= load(y, (row, width + at))
        store(y, (row, at), values)
