"""Attention over a pool of cells, each of which holds one token's keys and values.

A row names the cells that it attends to. So a stem is stored once for all its responses, beams
share their past without copying it, and rows of any lengths share a batch without padding.
"""

from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from engine.models.kernels import sampled_dots
from engine.models.network import Placement


class Pool:
    """A pool holds keys and values [layer, cell, head, width], and a list of its free cells."""

    def __init__(self, config: Any, place: Placement, cells: int) -> None:
        layers, key_heads, width = _cell_shape(config)
        shape = (layers, cells, key_heads, width)
        self.heads: int = config.num_attention_heads  # Of queries. Several may share a key's.
        self.keys, self.values = (
            torch.empty(shape, dtype=dtype, device=place.device) for dtype in _dtypes(place)
        )
        # The cell freed last is taken first, so memory that is never needed is never touched.
        self.free = list(reversed(range(cells)))

    @staticmethod
    def cell_bytes(config: Any, place: Placement) -> int:
        return prod(_cell_shape(config)) * sum(dtype.itemsize for dtype in _dtypes(place))


def _cell_shape(config: Any) -> tuple[int, int, int]:
    heads = config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // heads
    return config.num_hidden_layers, getattr(config, "num_key_value_heads", None) or heads, width


def _dtypes(place: Placement) -> tuple[torch.dtype, torch.dtype]:
    """Return the types in which keys and values are held."""
    if place.int8:
        return torch.float16, torch.float16
    return torch.float32 if place.device.type == "cpu" else place.dtype, place.dtype


class Reads:
    """Reads are the cells that each row of one step attends to. The row fills the last of them."""

    def __init__(self, pool: Pool, positions: Tensor, table: Tensor) -> None:
        """`table` [row, time] has each row's cells, up to its position.

        Past that it repeats one of them, since a cell that was never written may hold NaN.
        """
        self._pool, self._table = pool, table
        self._newest = table.gather(1, positions[:, None])[:, 0]  # [row]
        self._ages = positions[:, None] - torch.arange(table.shape[1], device=table.device)
        self._used = self._ages >= 0  # [row, time]

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int = 0
    ) -> Tensor:
        """All tensors are [row, head, width]. With a `window`, a row sees only that many cells."""
        keys, values = self._pool.keys[layer], self._pool.values[layer]  # [cell, head, width]
        keys.index_copy_(0, self._newest, key.to(keys.dtype))
        values.index_copy_(0, self._newest, value.to(values.dtype))
        past = self._ages >= window if 0 < window < self._table.shape[1] else None
        return self._mix(query, keys, values, scale, past)

    def _mix(
        self, query: Tensor, keys: Tensor, values: Tensor, scale: float, past: Tensor | None
    ) -> Tensor:
        # Heads that share a key pose as its successive queries. With `enable_gqa` and a mask,
        # CUDA has only the math kernel, which copies the keys and values for every head.
        grouped = query.to(keys.dtype).unflatten(1, (keys.shape[1], -1))  # [row, key, head, width]
        mixed = functional.scaled_dot_product_attention(
            grouped,
            keys[self._table].transpose(1, 2),  # [row, key, time, width]
            values[self._table].to(keys.dtype).transpose(1, 2),
            (self._used if past is None else self._used & ~past)[:, None, None],
            scale=scale,
        )
        return mixed.flatten(1, 2).to(query.dtype)


class SparseReads(Reads):
    """These reads attend by two sparse products, which on a CPU touch each live cell just once."""

    def __init__(self, pool: Pool, positions: Tensor, table: Tensor) -> None:
        super().__init__(pool, positions, table)
        heads, key_heads = pool.heads, pool.keys.shape[2]
        used = np.repeat(self._used.numpy(), heads, axis=0)  # [row and head, time]
        rows, times = used.nonzero()
        shared = np.arange(heads) // (heads // key_heads)
        self._picks = torch.from_numpy(
            (table.numpy()[:, None] * key_heads + shared[:, None]).reshape(used.shape)[used]
        )
        self._offsets = torch.from_numpy(np.concatenate([[0], used.sum(1).cumsum()]))
        # Time comes first, since a softmax along rows so short would not be vectorised.
        self._places = torch.from_numpy(times * len(used) + rows)
        self._scores = torch.full(used.T.shape, -torch.inf)

    def _mix(
        self, query: Tensor, keys: Tensor, values: Tensor, scale: float, past: Tensor | None
    ) -> Tensor:
        queries = query.float().flatten(0, 1)
        dots = sampled_dots(queries, keys.flatten(0, 1), self._offsets, self._picks).mul_(scale)
        self._scores.view(-1).scatter_(0, self._places, dots)
        scores = self._scores.unflatten(1, query.shape[:2])
        if past is not None:
            scores = scores.masked_fill(past.T[..., None], -torch.inf)
        weights = scores.softmax(0).view(-1).index_select(0, self._places)
        return functional.embedding_bag(
            self._picks,
            values.flatten(0, 1),
            self._offsets,
            mode="sum",
            per_sample_weights=weights.to(values.dtype),
            include_last_offset=True,
        ).view(query.shape)
