"""The time that the engine spends inside products in int8, by a clock around each call."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from torch import Tensor

from engine.models.kernels import Int8Product


@contextmanager
def timing_products() -> Iterator[Counter[str]]:
    """Count the seconds under "int8". Rounding the inputs and scaling back are not counted."""
    seconds: Counter[str] = Counter()
    multiply = Int8Product.__call__

    def timed(product: Int8Product, whole: Tensor) -> Tensor:
        start = time.perf_counter()
        result = multiply(product, whole)
        seconds["int8"] += time.perf_counter() - start
        return result

    with patch.object(Int8Product, "__call__", timed):
        yield seconds
