"""One base model that many replicates use at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from engine.core.errors import UserError
from engine.models.adapters import Adapter, first_misfit
from engine.models.attention import Pool
from engine.models.graphs import Graphs
from engine.models.int8.layout import layout_of
from engine.models.memory import free_bytes, reuse_freed_memory
from engine.models.network import Placement, end_tokens
from engine.models.tokens import load_tokenizer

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


class Decoder(Protocol):
    """A decoder does a base model's arithmetic, in 8 bits or with torch's own operators."""

    @property
    def config(self) -> Any:
        """The model's sizes, under the names that transformers gives them."""

    shapes: dict[str, torch.Size]  # Of each linear layer's weight: [out, in].
    centre: Tensor  # What was taken from every row of the output layer.
    vocabulary: int  # The length of a row of logits, with its padding.

    def stack(self, adapters: Sequence[Adapter]) -> None: ...

    def forward(self, pool: Pool, inputs: Tensor) -> Tensor: ...

    def logits(self, hidden: Tensor, /) -> Tensor: ...


class SharedModel:
    """This is a base model on which each row of a batch can use a different adapter."""

    def __init__(self, folder: Path, place: Placement) -> None:
        layout = layout_of(folder) if place.int8 else None
        self.place = replace(place, int8=layout is not None)
        self.tokenizer, self.end_tokens = load_tokenizer(folder), end_tokens(folder)
        self.decoder: Decoder
        if layout:
            from engine.models.int8.decoder import Int8Decoder

            self.decoder = Int8Decoder(folder, layout, self.place, self.tokenizer)
        else:
            from engine.models.plain_decoder import PlainDecoder

            self.decoder = PlainDecoder(folder, self.place)
        self.config, self.shapes = self.decoder.config, self.decoder.shapes
        self.logits, self.centre = self.decoder.logits, self.decoder.centre
        self._spare: Pool | None = None
        self._graphs: WeakKeyDictionary[Pool, Graphs] = WeakKeyDictionary()
        reuse_freed_memory()

    def stack(self, adapters: Sequence[Adapter]) -> None:
        """Hold these adapters and no others. An adapter's place in the list is its lane."""
        if misfit := next(filter(None, (first_misfit(a, self.shapes) for a in adapters)), None):
            raise UserError(f"An adapter does not fit its base, at {misfit}. Add or tune it again.")
        self.decoder.stack(adapters)
        self._graphs.clear()

    def slot_count(self, length: int, lead: int) -> int:
        """Count the rows that fit, if each fills `length` cells after a stem of `lead`."""
        cell, device = Pool.cell_bytes(self.config, self.place), self.place.device
        if device.type == "cpu":
            return min(_CPU_SLOTS, _CPU_BYTES // (cell * length))
        gathered = 2 * (lead + length) * cell // self.config.num_hidden_layers
        row = cell * length + gathered + _BYTES_A_LOGIT * self.decoder.vocabulary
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
            return graphs.run(partial(self.decoder.forward, pool), _inputs(rows))
        return self.decoder.forward(pool, torch.from_numpy(_inputs(rows)).to(self.place.device))

    def read(self, lane: int, tokens: Sequence[int]) -> Tensor:
        """Return the final hidden state [token, width] after each token of one text."""
        pool = Pool(self.config, self.place, len(tokens))
        return self.feed_text(text_rows(lane, tokens, pool.free), pool)

    def feed_text(self, rows: Sequence[Row], pool: Pool) -> Tensor:
        """Feed any number of successive rows of one text."""
        parts = (rows[at : at + _ROWS] for at in range(0, len(rows), _ROWS))
        return torch.cat([self.feed(part, pool) for part in parts])
