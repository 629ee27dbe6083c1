"""Vectors whose lanes run along one row, for a single pair's distance.

A strip is eight float64 lanes on every processor, and its lanes are summed in a fixed order. That is
what makes a distance the same, to the last bit, everywhere.
"""

from typing import Any, Final

from llvmlite import ir
from numba import types
from numba.core import cgutils

from nearkin.compiled.vectors import VectorType, broadcast, call_llvm, filled, intrinsic, mangled, shuffle

STRIP: Final = 8
_STRIP_TYPE = VectorType(types.float64, STRIP, 1)
_SINGLE_TYPE = VectorType(types.float64, 1, 1)


def _loader(padded: bool) -> Any:
    def definition(typing: Any, row: Any, start: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            parts = context.make_array(row)(context, builder, args[0])
            stored = _STRIP_TYPE.holding(row.dtype).register_type(context)
            address = builder.bitcast(builder.gep(parts.data, [args[1]]), stored.as_pointer())
            if padded:
                left = builder.sub(builder.extract_value(parts.shape, 0), args[1])
                left = broadcast(builder, builder.trunc(left, cgutils.int32_t), STRIP)
                inside = builder.icmp_signed("<", left.type(list(range(STRIP))), left)
                name = f"llvm.masked.load.{mangled(stored)}.p0"
                values = call_llvm(builder, name, stored, address, cgutils.int32_t(4), inside, stored(None))
            else:
                values = builder.load(address, align=4)
            return cgutils.pack_array(builder, [builder.fpext(values, ir.VectorType(ir.DoubleType(), STRIP))])

        return _STRIP_TYPE(row, types.intp), lower

    return intrinsic(definition)


#: ``strip(row, start)``: the next STRIP values.
strip = _loader(padded=False)

#: ``last_strip(row, start)``: the values that are left, then zeros.
last_strip = _loader(padded=True)


@intrinsic
def lanes(typing: Any, vector: VectorType) -> Any:
    """A strip's lanes, each as a vector of one lane."""
    result = types.UniTuple(_SINGLE_TYPE, STRIP)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = builder.extract_value(args[0], 0)
        parts = [cgutils.pack_array(builder, [shuffle(builder, whole, [lane])]) for lane in range(STRIP)]
        return context.make_tuple(builder, result, parts)

    return result(vector), lower


#: ``single(number)``: a vector of one lane, so that one pair can go through a tile's arithmetic.
single = intrinsic(lambda typing, number: filled(_SINGLE_TYPE, number))

#: ``strip_of(number)``: the number in every lane.
strip_of = intrinsic(lambda typing, number: filled(_STRIP_TYPE, number))


@intrinsic
def number(typing: Any, vector: VectorType) -> Any:
    """The value in a vector of one lane."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(builder.extract_value(args[0], 0), cgutils.int32_t(0))

    return vector.dtype(vector), lower


@intrinsic
def prefetch(typing: Any, row: Any, offset: Any) -> Any:
    """Start fetching the cache line that lies so many bytes into an array."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.bitcast(context.make_array(row)(context, builder, args[0]).data, cgutils.voidptr_t)
        address = builder.gep(first, [args[1]])
        read, keep_in_all_levels, data_cache = map(cgutils.int32_t, (0, 3, 1))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep_in_all_levels, data_cache)

    return types.none(row, types.intp), lower
