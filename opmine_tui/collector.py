"""The settings of Python's garbage collector, in the processes that are ours to set."""

import atexit
import gc


def collect_seldom() -> None:
    """Keep the collector from walking the 600,000 objects of torch and transformers.

    It would otherwise do so again and again, and once more on exit.
    """
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
