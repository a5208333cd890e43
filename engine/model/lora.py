"""Linear layers whose rows each use their own LoRA adapter, over one copy of the base weights."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from engine.model.kernels import Int8Matrix, Matrix
from engine.model.network import Placement


class Routing:
    """Which adapter each row of one step uses. All layers share one.

    Every row meets every adapter, and a mask keeps its own. No shape depends on the lanes.
    """

    def __init__(self, lanes: Tensor, adapters: int) -> None:
        """`lanes` are the rows' adapter numbers, ascending. Higher numbers mean no adapter."""
        self._mask = (lanes[:, None] == torch.arange(adapters, device=lanes.device))[..., None]

    def add(self, y: Tensor, x: Tensor, down: Tensor, up: Tensor) -> None:
        """Add to y the adapters' change. `down` and `up` are [adapter, rank, in] and [..., out]."""
        low = (x @ down.flatten(0, 1).T).unflatten(1, down.shape[:2]).where(self._mask, 0)
        y.addmm_(low.flatten(1), up.flatten(0, 1))


class GridRouting(Routing):
    """For a CPU, the same with no wasted products: they run on a grid of adapter × row."""

    def __init__(self, lanes: Tensor, adapters: int) -> None:
        counts = np.bincount(lanes.numpy(), minlength=adapters)[:adapters]
        self._rows = int(counts.sum())  # Those with an adapter, which come first.
        self._places: tuple[Tensor, Tensor] | None = None
        if counts.min() != counts.max():  # The rows do not form the grid as they are.
            filled = np.arange(counts.max()) < counts[:, None]
            spread, collect = np.maximum(filled.cumsum() - 1, 0), np.flatnonzero(filled)
            self._places = torch.from_numpy(spread), torch.from_numpy(collect)

    def add(self, y: Tensor, x: Tensor, down: Tensor, up: Tensor) -> None:
        if not self._rows:
            return
        own = y[: self._rows]
        x, grid = (
            rows.index_select(0, self._places[0]) if self._places else rows
            for rows in (x[: self._rows], own)
        )
        # The same product either way, so that a row's rounding does not depend on the others.
        low = torch.bmm(x.view(len(up), -1, x.shape[1]), down.mT)
        grid.view(len(up), -1, y.shape[1]).baddbmm_(low, up)
        if self._places:
            torch.index_select(grid, 0, self._places[1], out=own)


class Router:
    """Holds the present step's routing, for all layers."""

    routing: Routing | None = None


class RoutedLinear(nn.Module):
    def __init__(self, matrix: Matrix | Int8Matrix, router: Router) -> None:
        super().__init__()
        self.matrix, self._router = matrix, router
        self._pair: tuple[Tensor, Tensor] | None = None

    def stack(self, pairs: Sequence[tuple[Tensor, Tensor] | None], place: Placement) -> None:
        """Hold these adapters' matrices, padding lower ranks, and those with none, with zeros."""
        rank = max((len(pair[0]) for pair in pairs if pair), default=0)
        downs = torch.zeros(len(pairs), rank, self.matrix.inputs, dtype=place.dtype)
        ups = torch.zeros(len(pairs), rank, self.matrix.outputs, dtype=place.dtype)
        for lane, pair in enumerate(pairs):
            if pair:
                down, up = pair
                downs[lane, : len(down)], ups[lane, : len(down)] = down, up.T
        self._pair = (place(downs), place(ups)) if rank else None

    def forward(self, x: Tensor) -> Tensor:
        """[row, in] to [row, out], with or without a time axis of one between."""
        shape, x = x.shape[:-1], x.flatten(0, -2)
        rounded = x.to(self.matrix.dtype)
        y = self.matrix(x if isinstance(self.matrix, Int8Matrix) else rounded)
        if self._pair and self._router.routing:
            self._router.routing.add(y, rounded, *self._pair)
        return y.view(*shape, -1)
