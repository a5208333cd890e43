"""Keeping freed memory at hand between steps, and giving it back between models."""

import ctypes
import gc
import platform

import torch

from engine.errors import UserError

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for these settings.


def reuse_freed_memory() -> None:
    """glibc hands each step's large tensors back to the system, and the next step then spends a
    third of its time faulting the same pages in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_TRIM_THRESHOLD, 256 * 2**20)


def shrunk(batch: int, least: int = 1) -> int:
    """The batch to try after one that ran out of a device's memory."""
    if batch <= least:
        raise UserError(
            "The GPU is out of memory, even for the smallest batch. Close other programs that use "
            "it, or pass --device cpu."
        )
    gc.collect()
    torch.cuda.empty_cache()
    return max(least, batch // 2)


def release_freed_memory() -> None:
    """A dropped model leaves holes in the heap that the next one does not fill."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
