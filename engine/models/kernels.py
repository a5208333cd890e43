"""Products with frozen matrices. All use of torch's private oneDNN operators is in this file.

Any release of torch may change those operators. So each is tried once on a small matrix, and if it
fails, torch's public ones do the work.
"""

import warnings
from collections.abc import Callable, Iterable
from functools import cache, reduce
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

PLANS = Path(__file__).parent / "plans"
HEAD = "lm_head"
_ROWS = 256  # So many rows of a weight are rounded at a time, while they are in the cache.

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


class _Int8Product:
    """It multiplies in 8 bits, at about twice the speed of bf16, and returns the bias's type.

    Each row of inputs has its own scale, so nothing is clipped, and no row depends on its batch.
    """

    def __init__(self, blocks: Iterable[Tensor], bias: Tensor, inputs: int) -> None:
        """`blocks` are the weight's rows in fp32, `_ROWS` at a time. They are overwritten."""
        self.outputs, self.inputs, self.dtype, self._bias = len(bias), inputs, bias.dtype, bias
        whole = torch.empty(self.outputs, inputs, dtype=torch.int8)
        self._scales, self._offsets = torch.empty(self.outputs), torch.empty(self.outputs)
        for number, block in enumerate(blocks):
            rows = slice(number * _ROWS, (number + 1) * _ROWS)
            self._scales[rows] = block.abs().amax(1).clamp_min(1e-20) / 127
            whole[rows] = block.div_(self._scales[rows, None]).round_()
            self._offsets[rows] = -128 * self._scales[rows] * block.sum(1)  # Inputs are unsigned.
        self._weight = torch.ops.onednn.qlinear_prepack(whole, [256, inputs])
        self._zeros = torch.zeros(self.outputs, dtype=torch.long)
        # A float this large steps by one, and so holds a rounded sum in its lowest byte.
        self._middle = torch.full([inputs], 2.0**23 + 128)

    def _product(self, z: Tensor) -> Tensor:
        """Multiply by inputs in fp32, which are overwritten."""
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


class Int8Matrix(_Int8Product):
    """This matrix multiplies in 8 bits, for inputs whose usual values are known.

    Each input has its `mean` taken off and is divided by its `spread`, or a few huge ones would
    leave no bits for the rest.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None, mean: Tensor, spread: Tensor, dtype: torch.dtype
    ) -> None:
        bias = (weight @ mean + (0 if bias is None else bias)).to(dtype)
        super().__init__((rows * spread for rows in weight.split(_ROWS)), bias, weight.shape[1])
        self._gain, self._shift = 1 / spread, -mean / spread

    def __call__(self, x: Tensor) -> Tensor:
        z = x.float()
        return self._product(torch.addcmul(self._shift, z, self._gain, out=None if z is x else z))


class RotatedInt8Matrix(_Int8Product):
    """This matrix multiplies in 8 bits, and needs to know nothing of its inputs.

    The inputs and the weight are turned by the same Hadamard matrix, 64 columns at a time. That
    leaves their product as it was, and spreads any huge input over its block.
    """

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        turn = _hadamard()
        blocks = (
            (rows.reshape(-1, len(turn)) @ turn).view_as(rows) for rows in weight.split(_ROWS)
        )
        super().__init__(blocks, bias.to(dtype), weight.shape[1])
        self._turn = Matrix(turn.to(dtype))

    def __call__(self, x: Tensor) -> Tensor:
        return self._product(self._turn(x.reshape(-1, self._turn.inputs)).view_as(x).float())


@cache
def _hadamard() -> Tensor:
    """Return the symmetric, orthogonal matrix [64, 64] whose entries are all 1/8 or -1/8."""
    return reduce(torch.kron, [torch.tensor([[1.0, 1.0], [1.0, -1.0]])] * 6) / 8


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
