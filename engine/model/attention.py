"""Attention over a pool of cells, each of which holds one token's keys and values.

A row names the cells that it attends to. So a stem is stored once for all its responses, beams
share their past without copying it, and rows of any lengths share a batch without padding.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from math import prod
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
        layers, key_heads, width = _cell_shape(config)
        shape = (layers, cells, key_heads, width)
        self.heads: int = config.num_attention_heads  # Of queries. Several may share a key's.
        self.keys = torch.empty(shape, dtype=_key_dtype(place), device=place.device)
        self.values = torch.empty(shape, dtype=place.dtype, device=place.device)
        # The cell freed last is taken first, so memory that is never needed is never touched.
        self.free = list(reversed(range(cells)))

    @staticmethod
    def cell_bytes(config: Any, place: Placement) -> int:
        return prod(_cell_shape(config)) * (_key_dtype(place).itemsize + place.dtype.itemsize)


def _cell_shape(config: Any) -> tuple[int, int, int]:
    heads = config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // heads
    return config.num_hidden_layers, getattr(config, "num_key_value_heads", None) or heads, width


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
        self._longest = used.shape[1]
        self._prepare(table, used)

    def _prepare(self, table: np.ndarray, used: np.ndarray) -> None:
        self._table = torch.from_numpy(table).to(self._own.device)  # [row, time]
        self._used = torch.from_numpy(used).to(self._own.device)

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int = 0
    ) -> Tensor:
        """All tensors are [row, head, width]. With a `window`, a row sees only that many cells."""
        keys, values = self._pool.keys[layer], self._pool.values[layer]
        keys.index_copy_(0, self._own, key.to(keys.dtype))
        values.index_copy_(0, self._own, value)
        past = None
        if 0 < window < self._longest:
            past = (
                torch.arange(self._longest, device=keys.device) <= self.positions[:, None] - window
            )
        return self._mix(query, keys, values, scale, past)

    def _mix(
        self, query: Tensor, keys: Tensor, values: Tensor, scale: float, past: Tensor | None
    ) -> Tensor:
        return functional.scaled_dot_product_attention(
            query.to(keys.dtype)[:, :, None],
            keys[self._table].transpose(1, 2),
            values[self._table].to(keys.dtype).transpose(1, 2),
            (self._used if past is None else self._used & ~past)[:, None, None],
            scale=scale,
            enable_gqa=keys.shape[1] < query.shape[1],
        )[:, :, 0].to(query.dtype)


class SparseReads(Reads):
    """The same result as two sparse products, which on a CPU read each live cell just once."""

    def _prepare(self, table: np.ndarray, used: np.ndarray) -> None:
        heads, key_heads = self._pool.heads, self._pool.keys.shape[2]
        used = np.repeat(used, heads, axis=0)  # [row and head, time]
        places = np.flatnonzero(used)
        shared = np.arange(heads) // (heads // key_heads)
        picks = (table[:, None] * key_heads + shared[:, None]).ravel()[places]
        self._places, self._picks = torch.from_numpy(places), torch.from_numpy(picks)
        self._offsets = torch.from_numpy(np.concatenate([[0], used.sum(1).cumsum()]))
        self._scores = torch.full(used.shape, -torch.inf)

    def _mix(
        self, query: Tensor, keys: Tensor, values: Tensor, scale: float, past: Tensor | None
    ) -> Tensor:
        queries = (query.float() * scale).flatten(0, 1)
        dots = sampled_dots(queries, keys.flatten(0, 1), self._offsets, self._picks)
        self._scores.view(-1).scatter_(0, self._places, dots)
        scores = self._scores.unflatten(0, query.shape[:2])
        if past is not None:
            scores = scores.masked_fill(past[:, None], -torch.inf)
        weights = scores.softmax(-1).view(-1).index_select(0, self._places)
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


class PooledNeoAttention(nn.Module):
    """In place of GPT-Neo's own, which takes no registered function and is passed no `reads`."""

    def __init__(self, own: Any, reads: Callable[[], Reads]) -> None:
        super().__init__()
        self._own, self._reads = own, reads
        self._window = own.config.window_size if own.attention_type == "local" else 0
        del own.bias  # Its causal mask.

    def forward(self, states: Tensor, **_: Any) -> tuple[Tensor, None]:
        own = self._own
        query, key, value = (
            project(states).view(len(states), own.num_heads, -1)
            for project in (own.q_proj, own.k_proj, own.v_proj)
        )
        mixed = self._reads().attend(own.layer_id, query, key, value, 1.0, self._window)
        return own.out_proj(mixed.reshape(states.shape)), None
