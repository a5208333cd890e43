"""Linear layers whose rows each use their own LoRA adapter, over one copy of the base weights."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from engine.model.kernels import Matrix
from engine.model.network import Placement


class Routing:
    """Which adapter each row of the present step uses. All layers share one."""

    def __init__(self) -> None:
        self.adapters = 0
        self.rows = 0  # How many rows have an adapter. They come first.
        self.spread: Tensor | None = None
        self.collect: Tensor | None = None

    def route(self, lanes: Sequence[int], device: torch.device) -> None:
        """Take each row's adapter number, in ascending order. Higher numbers mean no adapter.

        The products run on a grid of adapter × row. Unless the rows already form that grid,
        `spread` lays them out on it and `collect` brings them back.
        """
        counts = np.bincount(lanes, minlength=self.adapters)[: self.adapters]
        self.rows = int(counts.sum())
        self.spread = self.collect = None
        if self.rows and counts.min() != counts.max():
            filled = np.arange(counts.max()) < counts[:, None]
            self.spread = torch.from_numpy(np.maximum(filled.cumsum() - 1, 0)).to(device)
            self.collect = torch.from_numpy(np.flatnonzero(filled)).to(device)


class RoutedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, routing: Routing) -> None:
        super().__init__()
        self._matrix = Matrix(weight, bias)
        self._routing = routing
        self._down = self._up = torch.empty(0)

    def stack(self, pairs: Sequence[tuple[Tensor, Tensor] | None], place: Placement) -> None:
        """Hold these adapters' matrices, padding lower ranks, and those with none, with zeros."""
        rank = max((len(pair[0]) for pair in pairs if pair), default=1)
        downs = torch.zeros(len(pairs), self._matrix.inputs, rank)
        ups = torch.zeros(len(pairs), rank, self._matrix.outputs)
        for lane, pair in enumerate(pairs):
            if pair:
                down, up = pair
                downs[lane, :, : len(down)], ups[lane, : len(down)] = down.T, up.T
        self._down, self._up = place(downs), place(ups)

    def forward(self, x: Tensor) -> Tensor:
        """[row, in] to [row, out], with or without a time axis of one between."""
        shape, x = x.shape[:-1], x.flatten(0, -2)
        y = self._matrix(x)
        routing = self._routing
        if routing.spread is not None and routing.collect is not None:
            grid = x.index_select(0, routing.spread).unflatten(0, (routing.adapters, -1))
            change = torch.bmm(torch.bmm(grid, self._down), self._up)
            y[: routing.rows] += change.flatten(0, 1).index_select(0, routing.collect)
        elif routing.rows:
            grid = x[: routing.rows].unflatten(0, (routing.adapters, -1))
            change = torch.bmm(torch.bmm(grid, self._down), self._up)
            y[: routing.rows] += change.flatten(0, 1)
        return y.view(*shape, -1)
