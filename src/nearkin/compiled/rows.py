"""Moving rows towards the processor: into its cache, and into the lanes of a tile."""

from typing import Any, Final

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from nearkin.compiled.decorators import inlined
from nearkin.compiled.processor import TILE
from nearkin.compiled.strips import prefetch
from nearkin.compiled.tiles import CACHE_LINE, Array
from nearkin.compiled.vectors import intrinsic

#: As ids, the first rows in turn.
IN_TURN: Final = np.arange(TILE, dtype=np.int32)

_SIDE = 8  # of a square of values that is turned over in registers


@inlined
def fetch_soon(row: Array) -> None:
    """Start to fetch a row from memory. The processor carries on by itself after the first lines."""
    for offset in range(0, min(row.nbytes, 16 * CACHE_LINE), CACHE_LINE):
        prefetch(row, offset)


def _transposed(builder: Any, lines: list[Any]) -> list[Any]:
    """Swap the corners of each square of side 2, then those of side 4 and of side 8."""
    lines, choice = list(lines), ir.VectorType(cgutils.int32_t, _SIDE)
    for half in (1, 2, 4):
        upper = choice([at + _SIDE - half if at & half else at for at in range(_SIDE)])
        lower = choice([at + _SIDE if at & half else at + half for at in range(_SIDE)])
        for top in (at for at in range(_SIDE) if not at & half):
            pair = lines[top], lines[top + half]
            lines[top], lines[top + half] = (builder.shuffle_vector(*pair, each) for each in (upper, lower))
    return lines


@intrinsic
def _gather_square(typing: Any, rows: Any, ids: Any, tile: Any, lane: Any, column: Any) -> Any:
    """Copy _SIDE adjacent columns of _SIDE rows to a tile, from one lane and one column on."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def address(argument: int, *indices: Any) -> Any:
            kind = signature.args[argument]
            array = context.make_array(kind)(context, builder, args[argument])
            return cgutils.get_item_pointer(context, builder, kind, array, indices)

        def line_at(first: Any) -> Any:
            return builder.bitcast(first, ir.VectorType(first.type.pointee, _SIDE).as_pointer())

        steps, lines = list(map(cgutils.intp_t, range(_SIDE))), []
        for step in steps:
            row = builder.sext(builder.load(address(1, builder.add(args[3], step))), cgutils.intp_t)
            lines.append(builder.load(line_at(address(0, row, args[4])), align=1))
        for step, line in zip(steps, _transposed(builder, lines), strict=True):
            target = line_at(address(2, builder.add(args[4], step), args[3]))
            widened = line if rows.dtype == tile.dtype else builder.fpext(line, target.type.pointee)
            builder.store(widened, target, align=4)

    return types.none(rows, ids, tile, types.intp, types.intp), lower


@inlined
def gather(rows: Array, ids: Array, staged: Array, tile: int) -> None:
    """Lay up to TILE rows side by side in a tile of their type or of float64. Spare lanes are left alone."""
    columns = rows.shape[1]
    in_squares = len(ids) - len(ids) % _SIDE if columns >= _SIDE and rows.strides[1] == rows.itemsize else 0
    for lane in range(0, in_squares, _SIDE):
        for column in range(0, columns, _SIDE):
            _gather_square(rows, ids, staged[tile], lane, min(column, columns - _SIDE))
    for lane in range(in_squares, len(ids)):
        for column in range(columns):
            staged[tile, column, lane] = rows[ids[lane], column]
