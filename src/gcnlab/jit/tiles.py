"""Moving vectors to and from C-contiguous arrays, a tile of columns at a time.

    for column in range(0, width, LANES):
        span = tile(column, width, LANES)
        store(out, row, span, 2 * load(x, row, span))

A tile that overhangs its end is masked, so any width works. For a one-dimensional array,
`row` is an offset. Nothing here checks bounds: callers validate shapes and indices first.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import models, register_model

from gcnlab.jit.vector import INT32, Vector, broadcast, call_llvm, lane_numbers, llvm_suffix

CACHE_LINE = 64
# Wellons' "lowbias32" integer hash, as (shift, multiplier) rounds. ops.reference repeats it.
HASH_ROUNDS = ((16, 0x7FEB352D), (15, 0x846CA68B))


def intrinsic(definition: Callable[..., Any]) -> Any:
    return numba_intrinsic(prefer_literal=definition.__name__ == "tile")(definition)


class Tile(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"Tile({lanes})")


@register_model(Tile)
class _TileModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Tile) -> None:
        super().__init__(manager, kind, [("column", types.intp), ("left", types.intp)])


@intrinsic
def tile(_: Any, column: Any, stop: Any, lanes: Any) -> Any:
    """Up to `lanes` columns from `column`, ending before `stop`."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, [args[0], builder.sub(args[1], args[0])])

    return Tile(lanes.literal_value)(types.intp, types.intp, lanes), emit


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Where (array, row, tile) starts."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    offset = args[1]
    if signature.args[0].ndim == 2:
        offset = builder.mul(offset, builder.extract_value(array.shape, 1))
    return builder.gep(array.data, [builder.add(offset, builder.extract_value(args[2], 0))])


def _coverage(builder: Any, span: Any, lanes: int) -> tuple[Any, Any]:
    """Whether the tile is whole, and which of its lanes lie before its end."""
    left = builder.extract_value(span, 1)
    limit = broadcast(builder, builder.trunc(left, INT32), lanes)
    whole = builder.icmp_signed(">=", left, left.type(lanes))
    return whole, builder.icmp_signed("<", lane_numbers(lanes), limit)


@intrinsic
def load(_: Any, array: Any, row: Any, span: Any) -> Any:
    """Lanes past the tile's end read as zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        pointer = builder.bitcast(_address(context, builder, signature, args), kind.as_pointer())
        whole, mask = _coverage(builder, args[2], span.lanes)
        result = cgutils.alloca_once(builder, kind)
        with builder.if_else(whole) as (plain, masked):
            with plain:
                builder.store(builder.load(pointer, align=4), result)
            with masked:
                name = f"llvm.masked.load.{llvm_suffix(kind)}.p0"
                value = call_llvm(builder, name, kind, pointer, INT32(4), mask, kind(None))
                builder.store(value, result)
        return builder.load(result)

    return Vector(array.dtype, span.lanes)(array, types.intp, span), emit


@intrinsic
def store(_: Any, array: Any, row: Any, span: Any, value: Any) -> Any:
    if value != Vector(array.dtype, span.lanes):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = args[3].type
        pointer = builder.bitcast(_address(context, builder, signature, args), kind.as_pointer())
        whole, mask = _coverage(builder, args[2], span.lanes)
        with builder.if_else(whole) as (plain, masked):
            with plain:
                builder.store(args[3], pointer, align=4)
            with masked:
                name = f"llvm.masked.store.{llvm_suffix(kind)}.p0"
                call_llvm(builder, name, ir.VoidType(), args[3], pointer, INT32(4), mask)

    return types.void(array, types.intp, span, value), emit


@intrinsic
def zeros(_: Any, array: Any, span: Any) -> Any:
    """A vector of zeros, as precise as `array` and as wide as the tile."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return Vector(array.dtype, span.lanes)(array, span), emit


@intrinsic
def prefetch(_: Any, array: Any, row: Any, span: Any) -> Any:
    """Ask for the cache lines that `load` would read. It never faults."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        for offset in range(0, span.lanes * array.dtype.bitwidth // 8, CACHE_LINE):
            line = builder.gep(start, [INT32(offset)])
            read, keep_close, data = INT32(0), INT32(3), INT32(1)
            call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), line, read, keep_close, data)

    return types.void(array, types.intp, span), emit


@intrinsic
def at(_: Any, array: Any, index: Any) -> Any:
    """`array[index]`, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.load(builder.gep(data, [args[1]]))

    return array.dtype(array, types.intp), emit


@intrinsic
def drop(_: Any, value: Any, seed: Any, position: Any, threshold: Any) -> Any:
    """Zero lane i where the hash of (seed, position + i) is under `threshold`, of 2^32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def spread(number: Any) -> Any:
            low = number if number.type == INT32 else builder.trunc(number, INT32)
            return broadcast(builder, low, value.lanes)

        vector, seed, position, threshold = args
        high_seed = spread(builder.lshr(seed, seed.type(32)))
        bits = builder.add(spread(builder.add(position, seed)), lane_numbers(value.lanes))
        for shift, multiplier in HASH_ROUNDS:
            bits = builder.xor(bits, builder.lshr(bits, spread(INT32(shift))))
            bits = builder.xor(builder.mul(bits, spread(INT32(multiplier))), high_seed)
        bits = builder.xor(bits, builder.lshr(bits, spread(INT32(16))))
        kept = builder.icmp_unsigned(">=", bits, spread(threshold))
        return builder.select(kept, vector, vector.type(None))

    return value(value, types.int64, types.int64, types.int64), emit
