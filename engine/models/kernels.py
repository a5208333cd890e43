"""Products with frozen matrices. All use of torch's private oneDNN operators is in this file.

Any release of torch may change those operators. So each is tried once on a small matrix, and if it
fails, torch's public ones do the work.
"""

import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

PLANS = Path(__file__).parent / "plans"
HEAD = "lm_head"

# A plan names the matrices of a base that can be in 8 bits. For each, it has the mean and the
# spread [2, in] of its inputs.
Plan = dict[str, Tensor]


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
    return Int8Matrix(weight, None, torch.zeros_like(x[0]), torch.ones_like(x[0]), x.dtype)(x)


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


class Int8Matrix:
    """This matrix multiplies in 8 bits, at about twice the speed of bf16, and returns `dtype`.

    Each input has its usual `mean` taken off and is divided by its `spread`, or a few huge ones
    would leave no bits for the rest. Each row then has its own scale, so nothing is clipped, and no
    row depends on its batch.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None, mean: Tensor, spread: Tensor, dtype: torch.dtype
    ) -> None:
        self.outputs, self.inputs = weight.shape
        self.dtype, self._gain, self._shift = dtype, 1 / spread, -mean / spread
        whole, self._scales = torch.empty(weight.shape, dtype=torch.int8), torch.empty(len(weight))
        self._offsets = torch.empty(len(weight))
        for rows in (slice(at, at + 1024) for at in range(0, len(weight), 1024)):
            scaled = weight[rows] * spread
            self._scales[rows] = scaled.abs().amax(1).clamp_min(1e-20) / 127
            whole[rows] = scaled.div_(self._scales[rows, None]).round_()
            self._offsets[rows] = -128 * self._scales[rows] * scaled.sum(1)  # Inputs are unsigned.
        self._weight = torch.ops.onednn.qlinear_prepack(whole, [256, self.inputs])
        self._bias = (weight @ mean + (0 if bias is None else bias)).to(dtype)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        # A float this large steps by one, and so holds a rounded sum in its lowest byte.
        self._middle = torch.full([self.inputs], 2.0**23 + 128)

    def __call__(self, x: Tensor) -> Tensor:
        z = x.float()
        z = torch.addcmul(self._shift, z, self._gain, out=None if z is x else z)
        peak = torch.maximum(z.amax(1, keepdim=True), z.amin(1, keepdim=True).neg_())
        # Under 127 steps, since the step itself is rounded.
        step = peak.clamp_min_(1e-20).div_(126.4).to(self.dtype)
        whole = torch.addcmul(self._middle, z, step.float().reciprocal(), out=z)
        whole = whole.view(torch.int32).to(torch.uint8)
        weights = (self._weight, self._scales, self._zeros, self._offsets)
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 0, *weights, 1.0, 0, self.dtype, "none", [], ""
        )
        return torch.addcmul(self._bias, y, step, out=y)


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


def plan_path(folder: Path) -> Path:
    """Return where a base's plan would be. A Hub model's folder is named for its revision."""
    return PLANS / f"{folder.name}.safetensors"


def load_plan(folder: Path) -> Plan:
    return {name: inputs.float() for name, inputs in load_file(plan_path(folder)).items()}
