"""The time that the engine spends inside matrix products on a CPU."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch

# The operators alone: rounding to 8 bits and scaling back are not counted.
KINDS = {
    "base": [(torch.ops.mkldnn, "_linear_pointwise"), (torch.ops.onednn, "qlinear_pointwise")],
    "adapters": [(torch, "bmm"), (torch.Tensor, "baddbmm_")],
    "attention": [
        (torch.sparse, "sampled_addmm"),
        (torch.nn.functional, "embedding_bag"),
        (torch.nn.functional, "scaled_dot_product_attention"),  # The scorers'.
    ],
}


@contextmanager
def timing_products() -> Iterator[Counter[str]]:
    """Seconds by kind. A clock around each call costs far less than a profiler does."""
    seconds: Counter[str] = Counter()

    def timed(kind: str, operator: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = operator(*arguments, **options)
            seconds[kind] += time.perf_counter() - start
            return result

        return call

    with ExitStack() as patches:
        for kind, operators in KINDS.items():
            for owner, name in operators:
                patches.enter_context(patch.object(owner, name, timed(kind, getattr(owner, name))))
        yield seconds
