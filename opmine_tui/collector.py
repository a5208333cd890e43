"""The settings of Python's garbage collector, in the processes that are ours to set."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_seldom() -> None:
    """Keep the collector from walking the 600,000 objects of torch and transformers.

    It would otherwise do so again and again, and once more on exit.
    """
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


@contextmanager
def not_collecting() -> Iterator[None]:
    """Pause the collector while modules are imported, and keep it off what they made for good.

    Looking for garbage among them would delay the UI's first frame, and later hold up its keys.
    """
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
