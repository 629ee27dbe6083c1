"""Four byte-sized columns in each 32-bit lane, and sums of their products.

This is the only arithmetic that differs between processors. With VNNI a lane's running sum has 32
bits. Without it the lane holds two 16-bit sums, one for its first two bytes and one for its last
two, which doubles the speed. Callers keep to what is right on both:

- one step's two products for a half must add up to less than 2**15 in size;
- a half may wrap around on the way, but its true sum must fit in 16 bits when it is widened.
"""

from typing import Any, Final

from llvmlite import ir
from numba import types

from nearkin.compiled.processor import PATH
from nearkin.compiled.vectors import call_llvm, converter, lanewise, minimum

WORD: Final = 4

_BITS = 32 * PATH.lanes
_BYTES, _HALVES, _WORDS = (ir.VectorType(ir.IntType(size), _BITS // size) for size in (8, 16, 32))

_PAIR_BYTES = {"avx512": "llvm.x86.avx512.pmaddubs.w.512", "avx2": "llvm.x86.avx2.pmadd.ub.sw"}
_PAIR_HALVES = {"avx512": "llvm.x86.avx512.pmaddw.d.512", "avx2": "llvm.x86.avx2.pmadd.wd"}

as_bytes = converter(types.uint8, ir.IRBuilder.bitcast, keep_bits=True)
as_words = converter(types.int32, ir.IRBuilder.bitcast, keep_bits=True)


def _signed_parts(builder: Any, register: Any) -> tuple[Any, Any]:
    """The low and the high half of each lane, each with its sign."""
    half = register.type(register.type.element.width // 2)
    return builder.ashr(builder.shl(register, half), half), builder.ashr(register, half)


@lanewise
def add_products(builder: Any, dtype: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Add the products of two words' bytes to running sums."""
    operands = builder.bitcast(unsigned, _BYTES), builder.bitcast(signed, _BYTES)
    if PATH.has_vnni:
        return call_llvm(builder, f"llvm.x86.avx512.vpdpbusd.{_BITS}", _WORDS, sums, *operands)
    if PATH.name in _PAIR_BYTES:
        pairs = call_llvm(builder, _PAIR_BYTES[PATH.name], _HALVES, *operands)
    else:
        unsigned = builder.bitcast(unsigned, _HALVES)
        low, high = _signed_parts(builder, builder.bitcast(signed, _HALVES))
        pairs = builder.add(
            builder.mul(builder.and_(unsigned, _HALVES(255)), low),
            builder.mul(builder.lshr(unsigned, _HALVES(8)), high),
        )
    return builder.bitcast(builder.add(builder.bitcast(sums, _HALVES), pairs), _WORDS)


@lanewise
def add_minima(builder: Any, dtype: Any, sums: Any, left: Any, right: Any) -> Any:
    """Add the smaller of each two bytes to running sums.

    It finishes each register before the next. As two steps on whole vectors, it would spill some to memory.
    """
    smaller = minimum(builder, types.uint8, builder.bitcast(left, _BYTES), builder.bitcast(right, _BYTES))
    return add_products(builder, dtype, sums, smaller, _BYTES(1))


@lanewise
def widen(builder: Any, dtype: Any, sums: Any) -> Any:
    """Running sums as plain 32-bit integers."""
    if PATH.has_vnni:
        return sums
    if PATH.name in _PAIR_HALVES:
        return call_llvm(builder, _PAIR_HALVES[PATH.name], _WORDS, builder.bitcast(sums, _HALVES), _HALVES(1))
    return builder.add(*_signed_parts(builder, sums))
