"""Vectors whose lanes run across rows.

A tiled array has the shape (tiles, fields, TILE). Field f of row r lies at [r // TILE, f, r % TILE],
so one load gives that field for a whole tile. A flat array, padded to whole tiles, counts as having
one field. A panel is a tuple of consecutive queries of one tile:
PANEL of them, or one. A vector for a panel holds a tile of values for each of its queries.
"""

import functools
import math
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import DTypeLike, NDArray

from nearkin.compiled.processor import PATH, TILE
from nearkin.compiled.vectors import VectorType, broadcast, call_llvm, filled, intrinsic, mangled

Array: TypeAlias = NDArray[Any]
Panel: TypeAlias = tuple[int, ...]

CACHE_LINE = 64
_UNALIGNED_LINES = 64  # aligning so small an array takes longer than it saves
_intp = cgutils.intp_t


def count_tiles(rows: int) -> int:
    return -(-rows // TILE)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line, so that no load straddles two."""
    memory = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


def tiled_zeros(tiles: int, fields: int, dtype: DTypeLike) -> Array:
    return (np.zeros if tiles * fields <= _UNALIGNED_LINES else aligned_zeros)((tiles, fields, TILE), dtype)


def side_by_side(rows: Array) -> Array:
    """Rows as a tiled array, with zeros in the spare lanes."""
    count, columns = rows.shape
    tiled = tiled_zeros(count_tiles(count), columns, rows.dtype)
    whole, spare = divmod(count, TILE)
    by_row = tiled.transpose(0, 2, 1)
    if whole:
        by_row[:whole] = rows[: whole * TILE].reshape(whole, TILE, columns)
    if spare:
        by_row[whole, :spare] = rows[whole * TILE :]
    return tiled


def as_plain_float64(rows: Array) -> Array:
    """The one type of array that queries reach a kernel as, since each other type would compile it again."""
    plain = np.ascontiguousarray(rows, np.float64)
    return plain if plain.flags.carray else plain.copy()


def _tile_type(dtype: Any, tiles: int = 1) -> VectorType:
    return VectorType(dtype, PATH.lanes, PATH.tile_registers * tiles)


def _field_address(context: Any, builder: Any, array_type: Any, array: Any, tile: Any, field: Any) -> Any:
    parts = context.make_array(array_type)(context, builder, array)
    fields = builder.extract_value(parts.shape, 1) if array_type.ndim == 3 else _intp(1)
    line = builder.add(builder.mul(tile, fields), field)
    return builder.gep(parts.data, [builder.mul(line, _intp(TILE))], inbounds=True)


def _register_addresses(context: Any, builder: Any, array_type: Any, first: Any) -> list[Any]:
    pointer = _tile_type(array_type.dtype).register_type(context).as_pointer()
    return [
        builder.bitcast(builder.gep(first, [_intp(lane)]), pointer) for lane in range(0, TILE, PATH.lanes)
    ]


def _load(context: Any, builder: Any, array_type: Any, first: Any) -> Any:
    addresses = _register_addresses(context, builder, array_type, first)
    return cgutils.pack_array(builder, [builder.load(address, align=4) for address in addresses])


@intrinsic
def load(typing: Any, tiled: Any, tile: Any, field: Any) -> Any:
    """One field of one tile."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _load(context, builder, tiled, _field_address(context, builder, tiled, *args))

    return _tile_type(tiled.dtype)(tiled, types.intp, types.intp), lower


@intrinsic
def load_at(typing: Any, array: Any, start: Any) -> Any:
    """A tile of values from any place in an array's memory, which takes no arithmetic on the address."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        return _load(context, builder, array, first)

    return _tile_type(array.dtype)(array, types.intp), lower


@intrinsic
def store(typing: Any, tiled: Any, tile: Any, field: Any, vector: Any) -> Any:
    """Write one field of one tile."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _field_address(context, builder, tiled, *args[:3])
        for index, address in enumerate(_register_addresses(context, builder, tiled, first)):
            value = builder.extract_value(args[3], index)
            if isinstance(tiled.dtype, types.Float):
                # Else LLVM turns a stored choice into a masked store, which is ten times slower on AMD.
                value = call_llvm(builder, f"llvm.arithmetic.fence.{mangled(value.type)}", value.type, value)
            builder.store(value, address, align=4)

    return types.none(tiled, types.intp, types.intp, _tile_type(tiled.dtype)), lower


@intrinsic
def spread(typing: Any, tiled: Any, panel: Any, field: Any) -> Any:
    """One field of a panel's queries, each repeated across a tile."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.extract_value(args[1], 0)
        tile, lane = builder.udiv(first, _intp(TILE)), builder.urem(first, _intp(TILE))
        address = builder.gep(_field_address(context, builder, tiled, args[0], tile, args[2]), [lane])
        values = [builder.load(builder.gep(address, [_intp(member)])) for member in range(len(panel))]
        registers = [broadcast(builder, value, PATH.lanes) for value in values]
        return cgutils.pack_array(builder, [r for r in registers for _ in range(PATH.tile_registers)])

    return _tile_type(tiled.dtype, len(panel))(tiled, panel, types.intp), lower


int32_tile = intrinsic(lambda typing, number: filled(_tile_type(types.int32), number))
int64_tile = intrinsic(lambda typing, number: filled(_tile_type(types.int64), number))
float32_tile = intrinsic(lambda typing, number: filled(_tile_type(types.float32), number))
float64_tile = intrinsic(lambda typing, number: filled(_tile_type(types.float64), number))
int32_panel = intrinsic(
    lambda typing, panel, number: filled(_tile_type(types.int32, len(panel)), panel, number)
)
float32_panel = intrinsic(
    lambda typing, panel, number: filled(_tile_type(types.float32, len(panel)), panel, number)
)


@intrinsic
def split(typing: Any, panel: VectorType) -> Any:
    """A panel's tiles, as a tuple."""
    result = types.UniTuple(_tile_type(panel.dtype), panel.registers // PATH.tile_registers)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        registers, step = cgutils.unpack_tuple(builder, args[0]), PATH.tile_registers
        tiles = [
            cgutils.pack_array(builder, registers[at : at + step]) for at in range(0, len(registers), step)
        ]
        return context.make_tuple(builder, result, tiles)

    return result(panel), lower


def _all(builder: Any, flags: Any) -> Any:
    return call_llvm(builder, f"llvm.vector.reduce.and.v{flags.type.count}i1", cgutils.bool_t, flags)


@intrinsic
def all_negative(typing: Any, vector: VectorType) -> Any:
    """Whether every float32 lane has its sign bit set."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = vector.holding(types.int32).register_type(context)
        registers = [builder.bitcast(register, words) for register in cgutils.unpack_tuple(builder, args[0])]
        return _all(builder, builder.icmp_signed("<", functools.reduce(builder.and_, registers), words(0)))

    return types.boolean(vector), lower


@intrinsic
def all_lanes(typing: Any, mask: VectorType) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _all(builder, functools.reduce(builder.and_, cgutils.unpack_tuple(builder, args[0])))

    return types.boolean(mask), lower


@intrinsic
def lane_bits(typing: Any, mask: VectorType) -> Any:
    """For each tile of a mask, an integer with one bit for each true lane."""
    tiles = mask.registers // PATH.tile_registers
    result = types.UniTuple(types.int64, tiles)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        words = [word(0)] * tiles
        for index, register in enumerate(cgutils.unpack_tuple(builder, args[0])):
            tile, place = divmod(index, PATH.tile_registers)
            bits = builder.zext(builder.bitcast(register, ir.IntType(mask.lanes)), word)
            words[tile] = builder.or_(words[tile], builder.shl(bits, word(place * mask.lanes)))
        return context.make_tuple(builder, result, words)

    return result(mask), lower


@intrinsic
def first_lane(typing: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), lower
