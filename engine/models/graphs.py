"""CUDA graphs, which replay a recorded step without the cost of launching each kernel.

A graph has fixed shapes, so a step's inputs are padded to one of a few sizes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

LANE, TOKEN, POSITION, CELLS = 0, 1, 2, 3  # The columns of a step's inputs. The cells come last.
_LEAST, _ROW_BUCKETS = 8, 128  # Rows are padded to a power of two, or a multiple of the latter.
_TIMES = 32  # A row's cells are padded to a multiple of this.

Forward = Callable[[Tensor], Tensor]


def record(forward: Forward, inputs: Tensor, memory: Any, aside: Any) -> Callable[[], Tensor]:
    """Record `forward`, and return a function that runs it on whatever `inputs` then holds."""
    with torch.cuda.device(inputs.device):
        aside.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(aside):  # Libraries set themselves up in a first, unrecorded run.
            forward(inputs)
        torch.cuda.current_stream().wait_stream(aside)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, memory, aside, "thread_local"):
            output = forward(inputs)

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay


class Graphs:
    """These are the recorded steps, one for each shape.

    They hold the addresses of one pool and one stack of adapters, and must be dropped with either.
    """

    def __init__(self, device: torch.device, scratch: int) -> None:
        """Rows that only fill a shape read and write the `scratch` cell."""
        self._device, self._scratch = device, scratch
        self._memory = self._stream = None
        if device.type == "cuda":  # Graphs share memory only if one stream records them all.
            self._memory, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(device)
        self._recorded: dict[tuple[int, ...], tuple[Tensor, Callable[[], Tensor]]] = {}

    def run(self, forward: Forward, inputs: np.ndarray) -> Tensor:
        """Return what `forward` makes of a step's inputs. A new shape is recorded first."""
        rows, times = len(inputs), inputs.shape[1] - CELLS
        height = min(max(_LEAST, 1 << (rows - 1).bit_length()), rows + -rows % _ROW_BUCKETS)
        padded = np.pad(inputs, ((0, height - rows), (0, -times % _TIMES)), mode="edge")
        padded[rows:, POSITION], padded[rows:, CELLS:] = 0, self._scratch
        if padded.shape not in self._recorded:
            held = torch.tensor(padded, device=self._device)
            self._recorded[padded.shape] = held, record(forward, held, self._memory, self._stream)
        held, replay = self._recorded[padded.shape]
        held.copy_(torch.from_numpy(padded))
        return replay()[:rows].clone()  # The graphs share their memory.
