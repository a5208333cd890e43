"""A type for Numba that holds sixteen floats, and the decorators that compile the kernels.

Numba vectorises only the simplest loops by itself. With this type a kernel says what happens to
sixteen numbers at once, and LLVM chooses the instructions. Vectors have the operators + - * /.
"""

import operator
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

WIDE = 16  # The floats in one vector.

Vector = Any  # Inside a kernel, it has the type below.
Function = TypeVar("Function", bound=Callable[..., Any])

# The first parameter of an intrinsic is Numba's own, and its callers leave it out.
intrinsic: Callable[[Callable[..., Any]], Any] = numba.extending.intrinsic

_FLOATS, _HALVES = ir.VectorType(ir.FloatType(), WIDE), ir.VectorType(ir.HalfType(), WIDE)
_INTEGERS, _BYTES = ir.VectorType(ir.IntType(32), WIDE), ir.VectorType(ir.IntType(8), WIDE)
# Numba has no 16-bit floats, so a kernel is given their bits, in an array of int16.
_STORED = {types.float32: _FLOATS, types.int16: _HALVES, types.uint8: _BYTES}

# With OpenMP, the kernels run on the threads that torch has, and not on others beside them.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
_sharing = threading.local()  # Each calling thread tells Numba once how many to use.


def helper(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return cast(Function, numba.jit(forceinline=True, **options)(function))


def kernel(function: Function) -> Function:
    """Compile a function whose `prange` loop runs on torch's threads. Its code is kept on disk."""
    compiled = numba.jit(parallel=True, nogil=True, cache=True, error_model="numpy")(function)

    @wraps(function)
    def run(*arguments: Any) -> Any:
        if getattr(_sharing, "threads", 0) != (threads := torch.get_num_threads()):
            numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
            torch.set_num_threads(threads)  # Starting Numba's threads may have changed it.
            _sharing.threads = threads
        return compiled(*arguments)

    return cast(Function, run)


def bits(halves: torch.Tensor) -> np.ndarray:
    """Return a tensor as a kernel takes 16-bit floats. One that has them already is not copied."""
    return halves.half().contiguous().view(torch.int16).numpy()


class _VectorType(types.Type):  # type: ignore[misc]
    """Numba knows a vector by this type."""


_VECTOR = _VectorType("Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return the address in an array, which is the first argument, of the index that is second."""
    kind, index = signature.args[:2]
    array = context.make_array(kind)(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index, strict=True)
    places = [context.cast(builder, part, given, types.intp) for part, given in parts]
    return cgutils.get_item_pointer(context, builder, kind, array, places)


def _floats(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Return a vector as it is, and a number repeated to fill one."""
    if kind == _VECTOR:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return _shuffled(builder, first, first, [0] * WIDE)


def _shuffled(builder: Any, left: Any, right: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(left, right, _INTEGERS(places))


def _operation(build: Callable[..., Any]) -> Any:
    """Make a function of two vectors or numbers from `build`, which writes its instructions."""

    def typed(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            given = zip(signature.args, arguments, strict=True)
            return build(builder, *(_floats(context, builder, *argument) for argument in given))

        return _VECTOR(left, right), generate

    return intrinsic(typed)


def _define(symbols: tuple[Any, ...], instruction: str) -> None:
    """Give vectors an operator. A product and a sum may be contracted into one instruction."""
    apply = _operation(
        lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])
    )

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures.
        if _VECTOR in (left, right):
            return lambda left, right: apply(left, right)
        return None

    for symbol in symbols:
        overload(symbol)(choose)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv,), "fdiv")

larger = _operation(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _operation(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
# It has 1 where the first is above the second, and 0 elsewhere.
exceeds = _operation(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), _FLOATS))
# Of the 32 floats of two vectors, these have every other one, from the first and from the second.
evens = _operation(lambda builder, a, b: _shuffled(builder, a, b, list(range(0, 2 * WIDE, 2))))
odds = _operation(lambda builder, a, b: _shuffled(builder, a, b, list(range(1, 2 * WIDE, 2))))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the sixteen floats of an array that begin at an index, which is a tuple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _pointer(context, builder, signature, arguments)
        found = builder.load(builder.bitcast(address, _STORED[array.dtype].as_pointer()), align=1)
        return found if found.type == _FLOATS else builder.fpext(found, _FLOATS)

    return _VECTOR(array, index), generate


@intrinsic
def item(_: Any, array: Any, index: Any) -> Any:
    """Return `array[index]`, without the test for a negative index that slows an inner loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments))

    return array.dtype(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector into an array. An array of bytes gets only the whole part of each float."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, stored = arguments[2], _STORED[array.dtype]
        if stored == _HALVES:
            values = builder.fptrunc(values, _HALVES)
        elif stored == _BYTES:
            values = builder.trunc(builder.fptosi(values, _INTEGERS), _BYTES)
        address = _pointer(context, builder, signature, arguments)
        builder.store(values, builder.bitcast(address, stored.as_pointer()), align=1)

    return types.void(array, index, vector), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Have the processor start to fetch what is at an index, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(
            _pointer(context, builder, signature, arguments), cgutils.voidptr_t
        )
        options = [ir.IntType(32)(option) for option in (0, 2, 1)]  # To read data, into L2.
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(option.type for option in options)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *options])

    return types.void(array, index), generate


@intrinsic
def filled(_: Any, number: Any) -> Any:
    """Return a vector that has one number sixteen times."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _floats(context, builder, number, arguments[0])

    return _VECTOR(number), generate


@intrinsic
def _first(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(arguments[0], ir.IntType(32)(0))

    return types.float32(vector), generate


@intrinsic
def _as_exponent(_: Any, vector: Any) -> Any:
    """Move the lowest bits of each float to where a float has its exponent."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        moved = builder.shl(builder.bitcast(arguments[0], _INTEGERS), _INTEGERS([23] * WIDE))
        return builder.bitcast(moved, _FLOATS)

    return _VECTOR(vector), generate


@helper
def pair_sums(left: Vector, right: Vector) -> Vector:
    """Add each pair of neighbours, so that two vectors become one."""
    return evens(left, right) + odds(left, right)


@helper
def total(vector: Vector) -> float:
    """Return the sum of a vector's floats."""
    for _ in range(4):
        vector = pair_sums(vector, vector)
    return _first(vector)


@helper
def greatest(vector: Vector) -> float:
    """Return the greatest of a vector's floats."""
    for _ in range(4):
        vector = larger(evens(vector, vector), odds(vector, vector))
    return _first(vector)


@helper
def exp(vector: Vector) -> Vector:
    """Return e to the power of each float, within 4 parts in a million. Below -88 it is 0."""
    twos = smaller(larger(vector * 1.4426950409, -127.0), 126.0)
    # A float this large steps by one, so the sum has the rounded power in its lowest bits.
    rounded = twos + (2.0**23 + 127)
    rest = twos - (rounded - (2.0**23 + 127))
    series = (rest * 0.00134004 + 0.00967604) * rest + 0.05550327
    series = ((series * rest + 0.24022107) * rest + 0.69314719) * rest + 1.0
    return series * _as_exponent(rounded)


@helper
def softmax_weights(scores: np.ndarray, row: int, count: int) -> float:
    """Turn the first `count` scores of a row into weights, and return what they are divided by.

    The row must have room up to the next multiple of sixteen.
    """
    for at in range(count, count + -count % WIDE):
        scores[row, at] = -np.inf
    peaks, sums = filled(-np.inf), filled(0)
    for at in range(0, count, WIDE):
        peaks = larger(peaks, load(scores, (row, at)))
    peak = greatest(peaks)
    for at in range(0, count, WIDE):
        weights = exp(load(scores, (row, at)) - peak)
        store(scores, (row, at), weights)
        sums += weights
    return total(sums)
