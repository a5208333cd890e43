"""Python's garbage collector, in the processes that are ours to set."""

import atexit
import gc


def collect_seldom() -> None:
    """torch and transformers make 600,000 objects, which it would otherwise walk again and again,
    and once more on exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
