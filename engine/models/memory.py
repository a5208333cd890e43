"""Staying within memory: batches that fit a device, and giving back what is freed."""

import ctypes
import gc
import math
import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from engine.core.errors import Option, Remedy, UserError

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for these settings.
_CPU_TOKENS, _ACCELERATOR_TOKENS = 512, 2**15  # The tokens in one batch of an encoder.


def reuse_freed_memory() -> None:
    """Have glibc keep freed memory for the next step.

    Otherwise it hands each step's large tensors back to the system, and the next step spends a
    third of its time faulting the same pages in again.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_TRIM_THRESHOLD, 256 * 2**20)


def release_freed_memory() -> None:
    """Give freed memory back, since a dropped model leaves holes that the next does not fill."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def free_bytes(device: torch.device) -> int:
    """Return an accelerator's free memory, counting what torch has reserved and is not using."""
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + idle


def is_out_of_memory(error: RuntimeError) -> bool:
    """Whether a device ran out of memory. Only CUDA's allocator has a type of error for it."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


def _out_of_memory() -> UserError:
    remedy = Remedy("Close other programs that use it, or use {}.", Option("device", "cpu"))
    return UserError("The GPU is out of memory.", remedy)


@contextmanager
def fitting() -> Iterator[None]:
    """Turn a lack of memory into a plain error, around work that has no smaller batches."""
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise _out_of_memory() from error
        raise


def shrunk(batch: int, least: int = 1) -> int:
    """Return the size of batch to try after one that ran out of a device's memory."""
    if batch <= least:
        raise _out_of_memory()
    gc.collect()
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
    return max(least, batch // 2)


class Windows(NamedTuple):
    """Windows are texts cut into parts that a model can read, so that time grows only linearly."""

    ids: list[list[int]]  # The tokens of each window.
    owners: Tensor  # The number of the text that each window is from.

    def mean(self, values: Tensor) -> Tensor:
        """Return for each text the mean of its windows' rows. Those windows are of like length."""
        counts = self.owners.bincount()
        sums = values.new_zeros(len(counts), values.shape[1]).index_add_(0, self.owners, values)
        return sums / counts[:, None]

    def greatest(self, values: Tensor) -> Tensor:
        """Return for each text the greatest value in each column of its windows' rows."""
        parts = values.split(self.owners.bincount().tolist())
        return torch.stack([part.amax(0) for part in parts])


def windows(texts: Iterable[tuple[list[int], list[int]]], limit: int) -> Windows:
    """Cut each text that has more than `limit` tokens, and give each part the special tokens.

    A text is given as its tokens and a mask that has 1 for the special ones at either end.
    """
    ids, owners = [], []
    for number, (tokens, special) in enumerate(texts):
        parts = [tokens]
        if len(tokens) > limit:
            start, stop = special.index(0), len(special) - special[::-1].index(0)
            before, body, after = tokens[:start], tokens[start:stop], tokens[stop:]
            count = math.ceil(len(body) / (limit - len(before) - len(after)))
            cuts = [len(body) * part // count for part in range(count + 1)]
            parts = [before + body[left:right] + after for left, right in pairwise(cuts)]
        ids += parts
        owners += [number] * len(parts)
    return Windows(ids, torch.tensor(owners))


def in_batches(
    ids: Sequence[list[int]],
    run: Callable[[list[list[int]]], Tensor],
    device: torch.device,
    cpu_tokens: int = _CPU_TOKENS,
) -> Tensor:
    """Call `run` on batches of texts, and return its rows on the CPU, in the order of `ids`.

    Texts of like length go together. Batches shrink if memory runs out.
    """
    order = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
    budget = cpu_tokens if device.type == "cpu" else _ACCELERATOR_TOKENS
    found, done = [], 0
    while done < len(ids):
        width = len(ids[order[done]])
        texts = [ids[row] for row in order[done : done + max(1, budget // max(1, width))]]
        try:
            found.append(run(texts))
            done += len(texts)
            continue
        except RuntimeError as error:  # Its traceback holds the memory until this block is left.
            if not is_out_of_memory(error):
                raise
        budget = width * shrunk(len(texts))
    return torch.cat(found).cpu()[torch.tensor(order).argsort()]
