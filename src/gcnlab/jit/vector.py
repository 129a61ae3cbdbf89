"""A SIMD vector type for Numba, and its arithmetic.

Numba's auto-vectoriser cannot keep an accumulator of run-time width in registers, so kernels
name their vectors. LLVM maps them onto whatever the processor has. A scalar operand is
broadcast and takes the vector's precision.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

INT32 = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(blank, scalar, INT32(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(INT32, lanes), None))


def lane_numbers(lanes: int, start: int = 0) -> Any:
    return ir.Constant(ir.VectorType(INT32, lanes), list(range(start, start + lanes)))


def llvm_suffix(vector_type: Any) -> str:
    return f"v{vector_type.count}{vector_type.element.intrinsic_name}"


def call_llvm(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    signature = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _define(name: Any, emit: Callable[..., Any], arity: int, *, reduces: bool = False) -> None:
    """Make `name(...)` compile to `emit(builder, *vectors)` when any operand is a vector."""

    def result_type(*operands: Any) -> Any:
        vectors = {operand for operand in operands if isinstance(operand, Vector)}
        if len(vectors) != 1:
            return None
        vector = vectors.pop()
        return vector.dtype if reduces else vector

    typers = {
        1: lambda a: result_type(a),
        2: lambda a, b: result_type(a, b),
        3: lambda a, b, c: result_type(a, b, c),
    }
    type_callable(name)(lambda _: typers[arity])

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, Vector))
        operands = [
            value
            if kind == vector
            else broadcast(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)
            for value, kind in zip(args, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    for first_vector in range(arity):
        rest = [types.Any] * (arity - first_vector - 1)
        lower_builtin(name, *[types.Number] * first_vector, Vector, *rest)(lower)


def _operation(arity: int, *, reduces: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Turn a function that emits LLVM code into one that kernels call, without `builder`."""

    def decorate(emit: Callable[..., Any]) -> Any:
        _define(emit, emit, arity, reduces=reduces)
        return emit

    return decorate


for _operators, _emit in [
    ((operator.add, operator.iadd), ir.IRBuilder.fadd),
    ((operator.sub, operator.isub), ir.IRBuilder.fsub),
    ((operator.mul, operator.imul), ir.IRBuilder.fmul),
    ((operator.truediv, operator.itruediv), ir.IRBuilder.fdiv),
]:
    for _operator in _operators:
        _define(_operator, _emit, 2)


def _constant(like: Any, value: float) -> Any:
    return ir.Constant(like.type, [value] * like.type.count)


@_operation(2)
def filled(builder: Any, like: Any, value: Any) -> Any:
    """A vector of `value`, shaped as `like`."""
    return value


@_operation(3)
def if_positive(builder: Any, test: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, _constant(test, 0.0)), then, otherwise)


@_operation(2)
def at_least(builder: Any, value: Any, floor: Any) -> Any:
    """The larger of the two; a NaN in `value` stays."""
    return builder.select(builder.fcmp_ordered(">", floor, value), floor, value)


@_operation(2)
def at_most(builder: Any, value: Any, ceiling: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", ceiling, value), ceiling, value)


@_operation(1)
def sqrt(builder: Any, value: Any) -> Any:
    return call_llvm(builder, f"llvm.sqrt.{llvm_suffix(value.type)}", value.type, value)


@_operation(2)
def flush_below(builder: Any, value: Any, least: Any) -> Any:
    """Zero where the magnitude is under `least`."""
    size = call_llvm(builder, f"llvm.fabs.{llvm_suffix(value.type)}", value.type, value)
    return builder.select(builder.fcmp_ordered("<", size, least), _constant(value, 0.0), value)


@_operation(1, reduces=True)
def total(builder: Any, value: Any) -> Any:
    """The sum of the lanes, folded in halves so that the order is the same on any processor."""
    while (half := value.type.count // 2) >= 1:
        low, high = (builder.shuffle_vector(value, value, lane_numbers(half, i)) for i in (0, half))
        value = builder.fadd(low, high)
    return builder.extract_element(value, INT32(0))


@_operation(1)
def exp(builder: Any, value: Any) -> Any:
    """e to the power of a value below 88."""
    if isinstance(value.type.element, ir.DoubleType):
        return call_llvm(builder, f"llvm.exp.{llvm_suffix(value.type)}", value.type, value)

    def multiply_add(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b), c)

    # LLVM would call libm once a lane. Write value = n ln 2 + rest; adding 1.5 * 2^23 rounds n
    # and leaves it in the low bits, from where it is shifted into an exponent.
    rounder = _constant(value, 1.5 * 2**23)
    rounded = multiply_add(value, _constant(value, 1 / math.log(2)), rounder)
    n = builder.fsub(rounded, rounder)
    coarse_log2 = 355 / 512  # few bits, so that its product with n is exact
    rest = multiply_add(n, _constant(value, -coarse_log2), value)
    rest = multiply_add(n, _constant(value, coarse_log2 - math.log(2)), rest)
    series = _constant(value, 1 / math.factorial(7))
    for power in range(6, -1, -1):
        series = multiply_add(series, rest, _constant(value, 1 / math.factorial(power)))
    bits = builder.bitcast(rounded, ir.VectorType(INT32, value.type.count))
    exponent = builder.shl(builder.add(bits, _constant(bits, 127)), _constant(bits, 23))
    result = builder.fmul(series, builder.bitcast(exponent, value.type))
    underflows = builder.fcmp_ordered("<", value, _constant(value, -80.0))
    return builder.select(underflows, _constant(value, 0.0), result)
