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

from engine.core.errors import UserError

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for these settings.
_FULL = "The GPU is out of memory. Close other programs that use it, or pass --device cpu."


def reuse_freed_memory() -> None:
    """glibc hands each step's large tensors back to the system, and the next step then spends a
    third of its time faulting the same pages in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_TRIM_THRESHOLD, 256 * 2**20)


@contextmanager
def fitting() -> Iterator[None]:
    """For work that cannot be done in smaller batches."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UserError(_FULL) from error


def shrunk(batch: int, least: int = 1) -> int:
    """The batch to try after one that ran out of a device's memory."""
    if batch <= least:
        raise UserError(_FULL)
    gc.collect()
    torch.cuda.empty_cache()
    return max(least, batch // 2)


def release_freed_memory() -> None:
    """A dropped model leaves holes in the heap that the next one does not fill."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


_CPU_TOKENS, _ACCELERATOR_TOKENS = 512, 2**15


class Windows(NamedTuple):
    """Texts cut into parts that a model can read, so that time grows only with their length."""

    ids: list[list[int]]  # The tokens of each window.
    owners: Tensor  # The number of the text that each window is from.

    def mean(self, values: Tensor) -> Tensor:
        """For each text, the mean of its windows' rows. Those windows are of like length."""
        counts = self.owners.bincount()
        sums = values.new_zeros(len(counts), values.shape[1]).index_add_(0, self.owners, values)
        return sums / counts[:, None]

    def greatest(self, values: Tensor) -> Tensor:
        """For each text, the greatest value in each column of its windows' rows."""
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
    run: Callable[[Tensor, Tensor], Tensor],
    pad: int | None,
    device: torch.device,
) -> Tensor:
    """What `run` makes of tokens and their mask [text, time], a row a text, on the CPU.

    Both are given on the CPU. Texts of like length go together, or with no `pad`, one at a time.
    """
    order = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
    budget = _CPU_TOKENS if device.type == "cpu" else _ACCELERATOR_TOKENS
    found, done = [], 0
    while done < len(ids):
        width = len(ids[order[done]])
        size = 1 if pad is None else max(1, budget // max(1, width))
        texts = [ids[row] for row in order[done : done + size]]
        tokens = torch.tensor([text + [pad or 0] * (width - len(text)) for text in texts])
        mask = torch.arange(width) < torch.tensor(list(map(len, texts)))[:, None]
        try:
            found.append(run(tokens, mask))
            done += len(texts)
            continue
        except torch.OutOfMemoryError:
            pass  # Its traceback holds the memory until this block is left.
        budget = width * shrunk(len(texts))
    return torch.cat(found).cpu()[torch.tensor(order).argsort()]
