"""Products with frozen matrices. All use of torch's private oneDNN operators is in this file."""

import warnings

import torch
from torch import Tensor


def cpu_has_bf16() -> bool:
    """Whether the processor multiplies bf16 itself. Emulating it is slower than fp32."""
    features = torch.cpu.get_capabilities()
    return _can_pack() and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def _can_pack() -> bool:
    return (
        torch.backends.mkldnn.is_available()
        and bool(torch.cpu.get_capabilities().get("avx2"))
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )


class Matrix:
    """x ↦ x·weightᵀ + bias, with the weight laid out once for the processor where that helps."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.outputs, self.inputs = weight.shape
        self._packed = (
            weight.is_cpu and _can_pack() and (weight.dtype == torch.float32 or cpu_has_bf16())
        )
        weight = weight.detach().contiguous()
        if self._packed:
            weight = torch.ops.mkldnn._reorder_linear_weight(weight, 256)
        self._weight = weight
        self._bias = None if bias is None else bias.detach()

    def __call__(self, x: Tensor) -> Tensor:
        if not self._packed:
            return torch.nn.functional.linear(x, self._weight, self._bias)
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, "none", [], "")
        return y


def sampled_dots(queries: Tensor, keys: Tensor, offsets: Tensor, picks: Tensor) -> Tensor:
    """Each query's dot product with its own few keys, in one pass and with no copy of them.

    Query i meets the keys `picks[offsets[i] : offsets[i + 1]]`. For the CPU, in fp32.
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
