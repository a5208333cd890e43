"""Keeping freed memory at hand between steps, giving it back between models, and running out."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from engine.errors import UserError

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
