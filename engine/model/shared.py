"""One base model that many replicates use at once."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from engine.errors import UserError
from engine.model.adapter import Adapter, first_misfit
from engine.model.attention import POOLED, Pool, PooledNeoAttention, Reads, SparseReads
from engine.model.kernels import Matrix
from engine.model.lora import RoutedLinear, Routing
from engine.model.network import Placement, load_network

_ROWS = 256  # Of one text, fed at once.


class Row(NamedTuple):
    """One token to feed."""

    lane: int  # Its adapter's place in the stack. Past the stack's end, the base alone.
    token: int
    cells: tuple[int, ...]  # The pool cells of the tokens before it, then its own.


def text_rows(lane: int, tokens: Sequence[int], pool: Pool) -> list[Row]:
    """A row for each token of a text, on cells newly taken from the pool."""
    cells = tuple(pool.free.pop() for _ in tokens)
    return [Row(lane, token, cells[: at + 1]) for at, token in enumerate(tokens)]


class SharedModel:
    def __init__(self, folder: Path, place: Placement) -> None:
        self.place = place
        self._routing = Routing()
        self._step: Reads
        self._layers: dict[str, RoutedLinear] = {}
        self.shapes: dict[str, torch.Size] = {}  # Of each linear layer's weight: [out, in].

        def make_linear(name: str, weight: Tensor, bias: Tensor | None) -> nn.Module:
            self._layers[name] = RoutedLinear(weight, bias, self._routing)
            self.shapes[name] = weight.shape
            return self._layers[name]

        network, weight, bias = load_network(folder, place, make_linear, POOLED)
        self._body, self.config, self.tokenizer = network.body, network.config, network.tokenizer
        self.end_token, self.logits = network.end_token, Matrix(weight, bias)
        self.centre = network.centre
        if self.config.model_type == "gpt_neo":
            blocks: Any = self._body.h
            for block in blocks:
                block.attn.attention = PooledNeoAttention(block.attn.attention, lambda: self._step)
        self.reads = SparseReads if place.device.type == "cpu" else Reads

    def stack(self, adapters: Sequence[Adapter]) -> None:
        if misfit := next(filter(None, (first_misfit(a, self.shapes) for a in adapters)), None):
            raise UserError(f"An adapter does not fit its base, at {misfit}. Add or tune it again.")
        for name, layer in self._layers.items():
            layer.stack([adapter.get(name) for adapter in adapters], self.place)
        self._routing.adapters = len(adapters)

    @torch.inference_mode()
    def feed(self, rows: Sequence[Row], pool: Pool) -> Tensor:
        """The final hidden state [row, width] of rows that are sorted by lane.

        Rows may be successive tokens of one text, so a stem needs no path of its own.
        """
        lanes, tokens, cells = zip(*rows, strict=True)
        self._routing.route(lanes, self.place.device)
        reads = self._step = self.reads(pool, cells)
        hidden: Tensor = self._body(
            torch.tensor(tokens, device=self.place.device)[:, None],
            position_ids=reads.positions[:, None],
            use_cache=False,
            reads=reads,
        ).last_hidden_state
        del self._step  # It would keep the pool alive.
        return hidden[:, 0]

    def read(self, lane: int, tokens: Sequence[int]) -> Tensor:
        """The final hidden state after each token of one text."""
        pool = Pool(self.config, self.place, len(tokens))
        return self.feed_text(text_rows(lane, tokens, pool), pool)

    def feed_text(self, rows: Sequence[Row], pool: Pool) -> Tensor:
        """Successive rows of one text, of any number."""
        parts = (rows[at : at + _ROWS] for at in range(0, len(rows), _ROWS))
        return torch.cat([self.feed(part, pool) for part in parts])
