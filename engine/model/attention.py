"""Attention over a pool of cells, each of which holds one token's keys and values.

A row names the cells that it attends to. So a stem is stored once for all its responses, beams
share their past without copying it, and rows of any lengths share a batch without padding.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface

from engine.model.kernels import sampled_dots
from engine.model.network import Placement

POOLED = "opmine_pooled"


class Pool:
    def __init__(self, config: Any, place: Placement, cells: int) -> None:
        heads = config.num_attention_heads
        shape = (config.num_hidden_layers, cells, heads, config.hidden_size // heads)
        self.keys = torch.empty(shape, dtype=_key_dtype(place), device=place.device)
        self.values = torch.empty(shape, dtype=place.dtype, device=place.device)
        # The cell freed last is taken first, so memory that is never needed is never touched.
        self.free = list(reversed(range(cells)))

    @staticmethod
    def cell_bytes(config: Any, place: Placement) -> int:
        numbers: int = config.num_hidden_layers * config.hidden_size
        return numbers * (_key_dtype(place).itemsize + place.dtype.itemsize)


def _key_dtype(place: Placement) -> torch.dtype:
    return torch.float32 if place.device.type == "cpu" else place.dtype


class Reads:
    """The cells that each row of one step attends to. A row's last cell is its own, to fill."""

    def __init__(self, pool: Pool, rows: Sequence[Sequence[int]]) -> None:
        self._pool = pool
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        self.positions = torch.from_numpy(lengths - 1).to(pool.keys.device)
        used = np.arange(lengths.max()) < lengths[:, None]
        # Padding points at the row's first cell: a cell never written may hold NaN.
        table = np.repeat(np.array([row[0] for row in rows])[:, None], used.shape[1], axis=1)
        table[used] = np.fromiter(chain.from_iterable(rows), np.int64)
        self._own = torch.tensor([row[-1] for row in rows], device=pool.keys.device)
        self._prepare(table, used)

    def _prepare(self, table: np.ndarray, used: np.ndarray) -> None:
        self._table = torch.from_numpy(table).to(self._own.device)  # [row, time]
        self._used = torch.from_numpy(used).to(self._own.device)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """All tensors are [row, head, width]."""
        keys, values = self._pool.keys[layer], self._pool.values[layer]
        keys.index_copy_(0, self._own, key.to(keys.dtype))
        values.index_copy_(0, self._own, value)
        return self._mix(query, keys, values, scale)

    def _mix(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        return functional.scaled_dot_product_attention(
            query.to(keys.dtype)[:, :, None],
            keys[self._table].transpose(1, 2),
            values[self._table].to(keys.dtype).transpose(1, 2),
            self._used[:, None, None],
            scale=scale,
        )[:, :, 0].to(query.dtype)


class SparseReads(Reads):
    """The same result as two sparse products, which on a CPU read each live cell just once."""

    def _prepare(self, table: np.ndarray, used: np.ndarray) -> None:
        heads = self._pool.keys.shape[2]
        used = np.repeat(used, heads, axis=0)  # [row and head, time]
        places = np.flatnonzero(used)
        picks = (table[:, None] * heads + np.arange(heads)[:, None]).ravel()[places]
        self._places, self._picks = torch.from_numpy(places), torch.from_numpy(picks)
        self._offsets = torch.from_numpy(np.concatenate([[0], used.sum(1).cumsum()]))
        self._scores = torch.full(used.shape, -torch.inf)

    def _mix(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        queries = (query.float() * scale).flatten(0, 1)
        dots = sampled_dots(queries, keys.flatten(0, 1), self._offsets, self._picks)
        self._scores.view(-1).scatter_(0, self._places, dots)
        weights = self._scores.softmax(-1).view(-1).index_select(0, self._places)
        return functional.embedding_bag(
            self._picks,
            values.flatten(0, 1),
            self._offsets,
            mode="sum",
            per_sample_weights=weights.to(values.dtype),
            include_last_offset=True,
        ).view(query.shape)


def _pooled_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _mask: Tensor | None,
    scaling: float,
    reads: Reads,
    **_: Any,
) -> tuple[Tensor, None]:
    layer: Any = module.layer_idx
    mixed = reads.attend(layer, query[:, :, 0], key[:, :, 0], value[:, :, 0], scaling)
    return mixed[:, None], None


AttentionInterface.register(POOLED, _pooled_attention)
