"""Products with frozen matrices. All use of torch's private oneDNN operators is in this file.

Any release of torch may change those operators. So each is tried once on a small matrix, and if it
fails, torch's public ones do the work.
"""

import warnings
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor


def cpu_has_bf16() -> bool:
    """Whether the processor multiplies bf16 itself. Emulating it is slower than fp32."""
    return _cpu_has("avx512_bf16", "amx_bf16") and _can_pack()


def cpu_has_int8() -> bool:
    """Whether the processor has VNNI. Without it, sums of 8-bit products can saturate."""
    return _cpu_has("avx512_vnni", "avx_vnni") and _can_pack() and _works(_try_int8)


def _can_pack() -> bool:
    return torch.backends.mkldnn.is_available() and _cpu_has("avx2") and _works(_try_packed)


def _cpu_has(*features: str) -> bool:
    """Whether the processor has any of these. A torch that cannot tell is taken to say no."""
    found = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return any(found.get(feature) for feature in features)


@cache
def _works(product: Callable[[Tensor, Tensor], Tensor]) -> bool:
    """Whether private operators are still there, and still give x·weightᵀ."""
    weight = torch.arange(16 * 64, dtype=torch.float32, device="cpu").sin().view(16, 64)
    x = weight[:4].clone()
    try:
        return torch.allclose(product(x, weight), x @ weight.T, atol=0.5)
    except (AttributeError, RuntimeError, TypeError):
        return False


def _try_packed(x: Tensor, weight: Tensor) -> Tensor:
    return _packed_product(x, _pack(weight), None)


def _try_int8(x: Tensor, weight: Tensor) -> Tensor:
    steps = torch.full([len(weight)], 127.0**-2)
    product = Int8Product((127 * weight).round().to(torch.int8), steps)
    return product((127 * x + 128).round().to(torch.uint8))


def _pack(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, 256)


def _packed_product(x: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")


class Matrix:
    """A matrix computes x·weightᵀ + bias, with the weight laid out to suit the processor."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.outputs, self.inputs = weight.shape
        self.dtype = weight.dtype
        native = self.dtype == torch.float32 or (self.dtype == torch.bfloat16 and cpu_has_bf16())
        self._packed = weight.is_cpu and _can_pack() and native
        weight = weight.detach().contiguous()
        if self._packed:
            weight = _pack(weight)
        self._weight = weight
        self._bias = None if bias is None else bias.detach().clone()

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self.dtype)
        if not self._packed:
            return torch.nn.functional.linear(x, self._weight, self._bias)
        return _packed_product(x, self._weight, self._bias)


class Int8Product:
    """This multiplies bytes by 8-bit integers, and gives fp32. A byte of 128 stands for zero."""

    def __init__(self, weight: Tensor, steps: Tensor) -> None:
        """`weight` is [out, in], and each of its rows counts in its own one of `steps`."""
        packed = torch.ops.onednn.qlinear_prepack(weight, [256, weight.shape[1]])
        offsets = -128 * steps * weight.sum(1, dtype=torch.int32)
        self._weight = (packed, steps, torch.zeros(len(weight), dtype=torch.long), offsets)

    def __call__(self, whole: Tensor) -> Tensor:
        return torch.ops.onednn.qlinear_pointwise.default(
            whole, 1.0, 0, *self._weight, 1.0, 0, torch.float32, "none", [], ""
        )


def sampled_dots(queries: Tensor, keys: Tensor, offsets: Tensor, picks: Tensor) -> Tensor:
    """Return each query's dot products with a few of the keys, without copying those keys.

    Query i meets the keys `picks[offsets[i] : offsets[i + 1]]`. It works on a CPU, in fp32.
    """
    with warnings.catch_warnings(action="ignore"):  # torch calls its CSR tensors a beta.
        pattern = torch.sparse_csr_tensor(
            offsets,
            picks,
            torch.zeros(len(picks)),
            (len(queries), len(keys)),
            check_invariants=False,
        )
    return torch.sparse.sampled_addmm(pattern, queries, keys.T, beta=0, out=pattern).values()
