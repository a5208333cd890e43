"""One base model that many replicates use at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from engine.core.errors import UserError
from engine.models.adapters import Adapter, GridRouting, RoutedLinear, Router, Routing, first_misfit
from engine.models.attention import POOLED, Pool, PooledNeoAttention, Reads, SparseReads
from engine.models.graphs import CELLS, LANE, POSITION, TOKEN, Graphs
from engine.models.kernels import HEAD, Int8Matrix, Matrix, Plan, load_plan
from engine.models.memory import free_bytes
from engine.models.network import Placement, load_network

_ROWS = 256  # The most tokens of one text that are fed at once.
_CPU_SLOTS, _CPU_BYTES = 384, 700 * 2**20
_ACCELERATOR_SLOTS, _SHARE_OF_FREE = 2048, 0.6
_BYTES_A_LOGIT = 20  # It is held as logit, probability and weight, and copied for a redraw.


class Row(NamedTuple):
    """A row is one token to feed to the model."""

    lane: int  # Its adapter's place in the stack. Past the stack's end, the base alone.
    token: int
    cells: tuple[int, ...]  # The pool cells of the tokens before it, then its own.


def text_rows(lane: int, tokens: Sequence[int], free: list[int]) -> list[Row]:
    """Return a row for each token of a text, on cells taken from a pool's free list."""
    cells = tuple(free.pop() for _ in tokens)
    return [Row(lane, token, cells[: at + 1]) for at, token in enumerate(tokens)]


def _inputs(rows: Sequence[Row]) -> np.ndarray:
    """Lay a step's rows out as one array [row, column], which reaches a device in one copy."""
    lanes, tokens, cells = zip(*rows, strict=True)
    lengths = np.fromiter(map(len, cells), np.int64, len(rows))
    flat = np.fromiter(chain.from_iterable(cells), np.int64, lengths.sum())
    times = np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
    return np.column_stack(
        [lanes, tokens, lengths - 1, flat[(lengths.cumsum() - lengths)[:, None] + times]]
    )


class SharedModel:
    """This is a base model on which each row of a batch can use a different adapter.

    Only the matrices are in the placement's precision. The running sum of the layers is in fp32.
    """

    def __init__(self, folder: Path, place: Placement) -> None:
        self.place, self.adapters = place, 0
        self.sparse = place.device.type == "cpu" and not place.graphs
        self.layers: dict[str, RoutedLinear] = {}
        self.shapes: dict[str, torch.Size] = {}  # Of each linear layer's weight: [out, in].
        self._router = Router()
        self._step: Reads
        self._spare: Pool | None = None
        self._graphs: WeakKeyDictionary[Pool, Graphs] = WeakKeyDictionary()
        plan: Plan = load_plan(folder) if place.int8 else {}

        def matrix(name: str, weight: Tensor, bias: Tensor | None) -> Matrix | Int8Matrix:
            if name not in plan:
                return place.matrix(weight, bias)
            mean, spread = plan[name]
            dtype = torch.float32 if name == HEAD else place.dtype
            return Int8Matrix(weight, bias, mean, spread, dtype)

        def make_linear(name: str, weight: Tensor, bias: Tensor | None) -> nn.Module:
            self.layers[name] = RoutedLinear(matrix(name, weight, bias), self._router)
            self.shapes[name] = weight.shape
            return self.layers[name]

        network, weight, bias = load_network(folder, place, make_linear, POOLED)
        self._body, self.config, self.tokenizer = network.body, network.config, network.tokenizer
        self.end_tokens, self.logits = network.end_tokens, matrix(HEAD, weight, bias)
        self.centre = network.centre
        self._copy_parameters()
        if self.config.model_type == "gpt_neo":
            self._pool_neo_attention()

    def _copy_parameters(self) -> None:
        """Copy what is left of the weights' file, with embeddings in 16 bits if the rest rounds."""
        for module in self._body.modules():
            is_halved = isinstance(module, nn.Embedding) and self.place.rounds
            for parameter in module.parameters(recurse=False):
                dtype = torch.float16 if is_halved else parameter.dtype
                parameter.data = parameter.to(dtype, copy=True)  # Or the file would stay mapped.
            if is_halved:
                module.register_forward_hook(lambda _, __, output: output.float())

    def _pool_neo_attention(self) -> None:
        self.config._attn_implementation = POOLED  # For which transformers makes no mask.
        blocks: Any = self._body.h
        for block in blocks:
            block.attn.attention = PooledNeoAttention(block.attn.attention, lambda: self._step)

    def stack(self, adapters: Sequence[Adapter]) -> None:
        """Hold these adapters and no others. An adapter's place in the list is its lane."""
        if misfit := next(filter(None, (first_misfit(a, self.shapes) for a in adapters)), None):
            raise UserError(f"An adapter does not fit its base, at {misfit}. Add or tune it again.")
        for name, layer in self.layers.items():
            layer.stack([adapter.get(name) for adapter in adapters], self.place)
        self.adapters = len(adapters)
        self._graphs.clear()

    def slot_count(self, length: int, lead: int) -> int:
        """Count the rows that fit, if each fills `length` cells after a stem of `lead`."""
        cell, device = Pool.cell_bytes(self.config, self.place), self.place.device
        if device.type == "cpu":
            return min(_CPU_SLOTS, _CPU_BYTES // (cell * length))
        gathered = 2 * (lead + length) * cell // self.config.num_hidden_layers
        row = cell * length + gathered + _BYTES_A_LOGIT * self.logits.outputs
        # The last turn's pool is about to be used again or freed.
        kept = cell * self._spare.keys.shape[1] if self._spare else 0
        fit = max(1, int(_SHARE_OF_FREE * (free_bytes(device) + kept) / row))
        # A power of two, so that batches, and with them the rounding, seldom differ between runs.
        return min(_ACCELERATOR_SLOTS, 1 << fit.bit_length() - 1)

    @contextmanager
    def turn_pool(self, cells: int) -> Iterator[Pool]:
        """Lend a pool with the cells 1 to `cells`. Cell 0 is for rows that only pad a graph's
        shape.

        It is the last turn's if that is large enough, since its pages are mapped and its graphs
        recorded.
        """
        pool, self._spare = self._spare, None
        if pool and pool.keys.shape[1] <= cells:
            pool = None  # Its memory is needed first.
        pool = pool or Pool(self.config, self.place, cells + 1)
        pool.free = list(range(cells, 0, -1))
        if self.place.graphs and pool not in self._graphs:
            self._graphs[pool] = Graphs(self.place.device, scratch=0)
        yield pool
        self._spare = pool

    def rest(self) -> None:
        """Give up the memory that is kept between turns."""
        self._spare = None

    @torch.inference_mode()
    def feed(self, rows: Sequence[Row], pool: Pool) -> Tensor:
        """Return the final hidden states [row, width] of rows that are sorted by lane.

        Rows may be successive tokens of one text, so a stem needs no path of its own.
        """
        if graphs := self._graphs.get(pool):
            return graphs.run(partial(self._forward, pool), _inputs(rows))
        return self._forward(pool, torch.from_numpy(_inputs(rows)).to(self.place.device))

    def _forward(self, pool: Pool, inputs: Tensor) -> Tensor:
        reads, routing = (SparseReads, GridRouting) if self.sparse else (Reads, Routing)
        self._step = reads(pool, inputs[:, POSITION], inputs[:, CELLS:])
        self._router.routing = routing(inputs[:, LANE], self.adapters) if self.adapters else None
        try:
            hidden: Tensor = self._body(
                inputs[:, TOKEN, None],
                position_ids=inputs[:, POSITION, None],
                use_cache=False,
                reads=self._step,
            ).last_hidden_state
        finally:
            del self._step  # It would keep the pool alive.
        return hidden[:, 0]

    def read(self, lane: int, tokens: Sequence[int]) -> Tensor:
        """Return the final hidden state [token, width] after each token of one text."""
        pool = Pool(self.config, self.place, len(tokens))
        return self.feed_text(text_rows(lane, tokens, pool.free), pool)

    def feed_text(self, rows: Sequence[Row], pool: Pool) -> Tensor:
        """Feed any number of successive rows of one text."""
        parts = (rows[at : at + _ROWS] for at in range(0, len(rows), _ROWS))
        return torch.cat([self.feed(part, pool) for part in parts])
