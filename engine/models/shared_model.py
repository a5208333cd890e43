"""One base model that many replicates use at once."""

from collections.abc import Callable, Iterator, Sequence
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
from engine.models.kernels import HEAD, Int8Matrix, Matrix, Plan, load_plan
from engine.models.network import Placement, load_network

LANE, TOKEN, POSITION, CELLS = 0, 1, 2, 3  # The columns of a step's inputs. The cells come last.
_LEAST, _ROW_BUCKETS, _TIMES = 8, 128, 32

Forward = Callable[[Tensor], Tensor]


def record(forward: Forward, inputs: Tensor, memory: object) -> Callable[[], Tensor]:
    """A way to run `forward` again on whatever `inputs` then holds."""
    with torch.cuda.device(inputs.device):
        aside = torch.cuda.Stream()
        aside.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(aside):  # Libraries set themselves up in a first, unrecorded run.
            forward(inputs)
        torch.cuda.current_stream().wait_stream(aside)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, memory, aside, "thread_local"):  # type: ignore[arg-type]
            output = forward(inputs)

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay


class Graphs:
    """They hold the addresses of one pool and one stack of adapters, and must go with either."""

    def __init__(self, device: torch.device, scratch: int) -> None:
        """Rows that only fill a shape read and write the `scratch` cell."""
        self._device, self._scratch = device, scratch
        self._memory = torch.cuda.graph_pool_handle() if device.type == "cuda" else None
        self._recorded: dict[tuple[int, ...], tuple[Tensor, Callable[[], Tensor]]] = {}

    def run(self, forward: Forward, inputs: np.ndarray) -> Tensor:
        rows, times = len(inputs), inputs.shape[1] - CELLS
        height = min(max(_LEAST, 1 << (rows - 1).bit_length()), rows + -rows % _ROW_BUCKETS)
        padded = np.pad(inputs, ((0, height - rows), (0, -times % _TIMES)), mode="edge")
        padded[rows:, POSITION], padded[rows:, CELLS:] = 0, self._scratch
        if padded.shape not in self._recorded:
            held = torch.tensor(padded, device=self._device)
            self._recorded[padded.shape] = held, record(forward, held, self._memory)
        held, replay = self._recorded[padded.shape]
        held.copy_(torch.from_numpy(padded))
        return replay()[:rows].clone()  # The graphs share their memory.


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


def _inputs(rows: Sequence[Row]) -> np.ndarray:
    """All that a step needs, as one array, so that it reaches a device in one copy."""
    lanes, tokens, cells = zip(*rows, strict=True)
    lengths = np.fromiter(map(len, cells), np.int64, len(rows))
    flat = np.fromiter(chain.from_iterable(cells), np.int64, lengths.sum())
    times = np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
    return np.column_stack(
        [lanes, tokens, lengths - 1, flat[(lengths.cumsum() - lengths)[:, None] + times]]
    )


class SharedModel:
    """Only matrices are in the placement's precision. The running sum of the layers is in fp32."""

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
        self.end_token, self.logits = network.end_token, matrix(HEAD, weight, bias)
        self.centre = network.centre
        for module in self._body.modules():
            is_halved = isinstance(module, nn.Embedding) and place.rounds
            for own in module.parameters(recurse=False):  # Copies, or the file would stay mapped.
                own.data = own.to(torch.float16 if is_halved else own.dtype, copy=True)
            if is_halved:
                module.register_forward_hook(lambda _, __, output: output.float())
        if self.config.model_type == "gpt_neo":
            self.config._attn_implementation = POOLED  # For which transformers makes no mask.
            blocks: Any = self._body.h
            for block in blocks:
                block.attn.attention = PooledNeoAttention(block.attn.attention, lambda: self._step)

    def stack(self, adapters: Sequence[Adapter]) -> None:
        if misfit := next(filter(None, (first_misfit(a, self.shapes) for a in adapters)), None):
            raise UserError(f"An adapter does not fit its base, at {misfit}. Add or tune it again.")
        for name, layer in self.layers.items():
            layer.stack([adapter.get(name) for adapter in adapters], self.place)
        self.adapters = len(adapters)
        self._graphs.clear()

    @contextmanager
    def turn_pool(self, cells: int) -> Iterator[Pool]:
        """The last turn's if it will do, since its pages are mapped and its graphs recorded."""
        pool, self._spare = self._spare, None
        if pool and pool.keys.shape[1] <= cells:
            pool = None  # Its memory is needed first.
        pool = pool or Pool(self.config, self.place, cells + 1)
        pool.free = list(range(cells, 0, -1))
        if self.place.graphs:
            self._graphs.setdefault(pool, Graphs(self.place.device, scratch=0))
        yield pool
        self._spare = pool

    def rest(self) -> None:
        """Give up the memory that is kept between turns."""
        self._spare = None

    @torch.inference_mode()
    def feed(self, rows: Sequence[Row], pool: Pool) -> Tensor:
        """The final hidden state [row, width] of rows that are sorted by lane.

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
        """The final hidden state after each token of one text."""
        pool = Pool(self.config, self.place, len(tokens))
        return self.feed_text(text_rows(lane, tokens, pool), pool)

    def feed_text(self, rows: Sequence[Row], pool: Pool) -> Tensor:
        """Successive rows of one text, of any number."""
        parts = (rows[at : at + _ROWS] for at in range(0, len(rows), _ROWS))
        return torch.cat([self.feed(part, pool) for part in parts])


_CPU_SLOTS, _CPU_BYTES = 384, 700 * 2**20
_ACCELERATOR_SLOTS, _SHARE_OF_FREE = 2048, 0.6
_BYTES_A_LOGIT = 20  # It is held as logit, probability and weight, and copied for a redraw.


def slot_count(model: SharedModel, length: int, lead: int) -> int:
    """For rows that each write `length` cells, after reading a stem's `lead`."""
    cell, device = Pool.cell_bytes(model.config, model.place), model.place.device
    if device.type == "cpu":
        return min(_CPU_SLOTS, _CPU_BYTES // (cell * length))
    gathered = 2 * (lead + length) * cell // model.config.num_hidden_layers
    row = cell * length + gathered + _BYTES_A_LOGIT * model.logits.outputs
    fit = max(1, int(_SHARE_OF_FREE * free_bytes(device) / row))
    # A power of two, so that the batches, and with them the rounding, seldom differ between runs.
    return min(_ACCELERATOR_SLOTS, 1 << fit.bit_length() - 1)


def free_bytes(device: torch.device) -> int:
    """With what torch has reserved and is not using."""
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + idle
