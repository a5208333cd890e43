"""A language model's forward pass in 8 bits.

A text's first token is read in fp32. Its states are hundreds of times the usual size, and every
later token attends to it, so rounding it would cost more than rounding all the others.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numba import prange
from tokenizers import Tokenizer
from torch import Tensor

import prompts
from engine.models.adapters import Adapter
from engine.models.attention import Pool
from engine.models.checkpoint import Checkpoint
from engine.models.graphs import CELLS, LANE, POSITION, TOKEN
from engine.models.int8.attention import attend_to_cells, remember
from engine.models.int8.layout import Layout
from engine.models.int8.linear import Linear, Multiply, Norm, teams_of
from engine.models.int8.vectors import (
    WIDE,
    bits,
    filled,
    greatest,
    helper,
    kernel,
    larger,
    load,
    store,
    total,
)
from engine.models.network import VOCABULARY_BLOCK, Placement, output_layer

_NEAR_THE_TOP = 4.0  # A logit that is this close to its row's highest is worked out again.
_MOST_REDONE = 256  # Of a row's logits.


class _Block(NamedTuple):
    attention_norm: Norm
    project: Linear
    mix: Linear
    feed_norm: Norm
    widen: Linear
    narrow: Linear


class Int8Decoder:
    """This runs a language model in 8 bits, with each row's own adapter."""

    def __init__(
        self, folder: Path, layout: Layout, place: Placement, tokenizer: Tokenizer
    ) -> None:
        self.config, names = layout, layout.names
        self._checkpoint = Checkpoint(folder, optional_prefix=f"{names.body}.")
        self.shapes: dict[str, torch.Size] = {}
        self._modules: list[tuple[Linear, list[str]]] = []  # With its parts' names in an adapter.
        self._blocks = list(map(self._block, range(layout.num_hidden_layers)))
        self._final_norm = self._norm(names.final_norm)
        self._words = self._checkpoint.tensor(f"{names.words}.weight")
        head = self._words if layout.is_tied else self._checkpoint.tensor("lm_head.weight")
        weight, bias, self.centre = output_layer(head)
        self._head, self.vocabulary = Linear([weight], bias), len(bias)
        self._calibrate(tokenizer.encode(prompts.load("precision")["calibration"]).ids, place)
        self._head.forget_exact()
        self._head_weight = bits(weight)

    def _block(self, number: int) -> _Block:
        names = self.config.names
        block = f"{names.blocks}.{number}"
        return _Block(
            self._norm(f"{block}.{names.attention_norm}"),
            self._linear(block, names.project),
            self._linear(block, names.mix),
            self._norm(f"{block}.{names.feed_norm}"),
            self._linear(block, names.widen, self.config.activation),
            self._linear(block, names.narrow),
        )

    def _norm(self, name: str) -> Norm:
        weight = self._checkpoint.tensor(f"{name}.weight").float()
        bias, is_centred = self._checkpoint.bias(name, len(weight)), not self.config.rotation_base
        return Norm(weight.numpy(), bias.numpy(), float(self.config.epsilon), is_centred)

    def _linear(self, block: str, parts: Sequence[str], activation: str = "") -> Linear:
        weights, biases, names = [], [], []
        for part in parts:
            weight = self._checkpoint.tensor(f"{block}.{part}.weight")
            weights.append(weight.T if self.config.is_transposed else weight)
            biases.append(self._checkpoint.bias(f"{block}.{part}", len(weights[-1])))
            names.append(f"{self.config.names.body}.{block}.{part}")
            self.shapes[names[-1]] = weights[-1].shape
        is_gated = bool(activation) and len(parts) == 2
        self._modules.append((Linear(weights, torch.cat(biases), activation, is_gated), names))
        return self._modules[-1][0]

    def _calibrate(self, tokens: list[int], place: Placement) -> None:
        """Read a text in fp32, and round each matrix to suit what it meets past the start."""

        def calibrating(linear: Linear, x: np.ndarray, teams: np.ndarray) -> np.ndarray:
            linear.calibrate(x[1:])
            return linear.exactly(x, teams)

        tokens = tokens[: self.config.max_position_embeddings]
        times = np.arange(len(tokens))
        inputs = np.column_stack([0 * times, tokens, times, np.minimum(times, times[:, None])])
        hidden = self._run(Pool(self.config, place, len(tokens)), inputs, calibrating)
        self._head.calibrate(hidden[1:])

    def stack(self, adapters: Sequence[Adapter]) -> None:
        """Hold these adapters, each in the lane of its place in the list."""
        for linear, names in self._modules:
            linear.stack([[adapter.get(name) for name in names] for adapter in adapters])

    def forward(self, pool: Pool, inputs: Tensor) -> Tensor:
        """Return the final hidden states [row, width] of a step's inputs."""
        rows = inputs.numpy()
        is_first = rows[:, POSITION] == 0
        if not is_first.any():
            return torch.from_numpy(self._run(pool, rows, Linear.__call__))
        hidden = np.empty((len(rows), self.config.hidden_size), np.float32)
        hidden[is_first] = self._run(pool, rows[is_first], Linear.exactly)
        if not is_first.all():
            hidden[~is_first] = self._run(pool, rows[~is_first], Linear.__call__)
        return torch.from_numpy(hidden)

    def _run(self, pool: Pool, inputs: np.ndarray, multiply: Multiply) -> np.ndarray:
        layout, count = self.config, len(inputs)
        positions, table = inputs[:, POSITION].copy(), inputs[:, CELLS:].copy()
        teams, turns = teams_of(inputs[:, LANE]), self._turns(positions)
        states = self._words[inputs[:, TOKEN]].float().numpy()
        change = np.zeros_like(states)
        if name := layout.names.positions:
            change = self._checkpoint.tensor(f"{name}.weight")[positions].float().numpy()
        gathered = np.empty((count, layout.num_attention_heads, layout.head_dim), np.float32)
        layers = zip(self._blocks, layout.windows, bits(pool.keys), bits(pool.values), strict=True)
        for block, window, keys, values in layers:
            projected = multiply(block.project, block.attention_norm(states, change), teams)
            projected = projected.reshape(count, -1, layout.head_dim)
            remember(projected, positions, table, turns, keys, values)
            options = (layout.scale, window, torch.get_num_threads())
            attend_to_cells(projected, positions, table, keys, values, *options, gathered)
            change = multiply(block.mix, gathered.reshape(count, -1), teams)
            wide = multiply(block.widen, block.feed_norm(states, change), teams)
            change = multiply(block.narrow, wide, teams)
        return self._final_norm(states, change)

    def _turns(self, positions: np.ndarray) -> np.ndarray:
        """Return the cosines and then the sines by which each row's queries and keys rotate."""
        base, width = self.config.rotation_base, self.config.head_dim
        if not base:
            return np.empty((0, 0), np.float32)
        angles = positions[:, None] * float(base) ** (-np.arange(0, width, 2) / width)
        return np.hstack([np.cos(angles), np.sin(angles)]).astype(np.float32)

    def logits(self, hidden: Tensor) -> Tensor:
        """Return the logits [row, token]. The few that hold most of the mass are in 16 bits."""
        head, states = self._head, hidden.float().contiguous().numpy()
        logits, steps = head.product(states)
        _finish_logits(logits, steps, head.centred_bias, states - head.mean, self._head_weight)
        return torch.from_numpy(logits)


@kernel
def _finish_logits(
    logits: np.ndarray, steps: np.ndarray, bias: np.ndarray, states: np.ndarray, weight: np.ndarray
) -> None:
    for row in prange(len(logits)):
        _finish_row(logits, row, steps[row], bias, states, weight)


@helper
def _finish_row(
    logits: np.ndarray,
    row: int,
    step: float,
    bias: np.ndarray,
    states: np.ndarray,
    weight: np.ndarray,
) -> None:
    """Scale a row of logits back and add their bias. Then work out the highest ones again."""
    peaks, top = np.empty(len(bias) // VOCABULARY_BLOCK, np.float32), -np.inf
    for block in range(len(peaks)):
        highs = filled(-np.inf)
        for at in range(block * VOCABULARY_BLOCK, (block + 1) * VOCABULARY_BLOCK, WIDE):
            values = load(logits, (row, at)) * step + load(bias, (at,))
            store(logits, (row, at), values)
            highs = larger(highs, values)
        peaks[block] = greatest(highs)
        top = max(top, peaks[block])
    least, redone = top - _NEAR_THE_TOP, 0
    for block in range(len(peaks)):
        if peaks[block] > least and redone < _MOST_REDONE:
            for token in range(block * VOCABULARY_BLOCK, (block + 1) * VOCABULARY_BLOCK):
                if logits[row, token] > least:
                    sums = filled(0)
                    for at in range(0, states.shape[1], WIDE):
                        sums += load(states, (row, at)) * load(weight, (token, at))
                    logits[row, token] = total(sums) + bias[token]
                    redone += 1
