"""The Triton kernels, and the calls that launch them.

Rows lie in tiles, shaped (tiles, width, TILE). A block of pairs has the shape (depth, 8, 16, 16), whose first
and third axes run over queries, and the others over a tile. Triton deals the last two to 256 threads, so each
keeps depth x 8 totals in registers, and reuses what it loads.
"""

from typing import TYPE_CHECKING, Any, Final, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

if TYPE_CHECKING:
    from nearkin.search.gpu.programs import Program

#: The rows whose least bound is kept as one number.
TILE: Final = 128

_TILE, _SIDE = tl.constexpr(TILE), tl.constexpr(16)
_WARPS = 8
_VISITING_DEPTH = tl.constexpr(2)  # so 32 queries share one reading of a tile
_VISIT_UNROLL = tl.constexpr(4)
_PRODUCT_BLOCK = 128  # queries


class Sides(NamedTuple):
    queries: Tensor  # (count, width)
    points: Tensor
    alive: Tensor  # a flag for each lane. The others' results are NaN, or are left out of a least one


@triton.jit
def add_shared_ones(
    first: tl.tensor,
    second: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    one: tl.tensor,
    other: tl.tensor,
    kind: tl.tensor,
) -> Any:
    """The compiler knows this idiom as one instruction."""
    word = (x & y).to(tl.uint64)
    word -= (word >> 1) & 0x5555555555555555
    word = (word & 0x3333333333333333) + ((word >> 2) & 0x3333333333333333)
    word = ((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101
    return first + (word >> 56).to(tl.int32), second


@triton.jit
def _slots(DEPTH: tl.constexpr) -> Any:
    return tl.arange(0, DEPTH)[:, None, None, None] * _SIDE + tl.arange(0, _SIDE)[None, None, :, None]


@triton.jit
def _lanes() -> Any:
    return (
        tl.arange(0, _TILE // _SIDE)[None, :, None, None] * _SIDE + tl.arange(0, _SIDE)[None, None, None, :]
    )


@triton.jit
def _measure(
    xs: tl.tensor,
    spacing: tl.tensor,
    ys: tl.tensor,
    width: tl.tensor,
    settings: tl.tensor,
    columns: tl.tensor,
    STEP: tl.constexpr,
    JOIN: tl.constexpr,
    FINISH: tl.constexpr,
    TOTALS: tl.constexpr,
    STRIDE: tl.constexpr,
    UNROLL: tl.constexpr,
) -> Any:
    """A program's results for a block, given where its rows and queries start."""
    nothing = tl.zeros((xs.shape[0], _TILE // _SIDE, _SIDE, _SIDE), TOTALS)
    first, second = nothing, nothing
    for start in range(STRIDE):
        one, other = nothing, nothing
        for column in tl.range(start, columns, STRIDE, loop_unroll_factor=UNROLL):
            x, y, own = tl.load(xs + column * spacing), tl.load(ys + column * _TILE), settings + 3 * column
            one, other = STEP(one, other, x, y, tl.load(own), tl.load(own + 1), tl.load(own + 2))
        if STRIDE == 1:
            first, second = one, other
        else:
            first, second = JOIN(first, second, one, other)
    return FINISH(first, second, tl.load(xs + (width - 1) * spacing), tl.load(ys + (width - 1) * _TILE))


@triton.jit(do_not_specialize=["count", "width", "columns", "tiles"])
def _least_by_terms(
    queries: tl.tensor,
    points: tl.tensor,
    width: tl.tensor,
    alive: tl.tensor,
    settings: tl.tensor,
    columns: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    tiles: tl.tensor,
    DEPTH: tl.constexpr,
    STEP: tl.constexpr,
    JOIN: tl.constexpr,
    FINISH: tl.constexpr,
    TOTALS: tl.constexpr,
    STRIDE: tl.constexpr,
) -> None:
    # Neighbouring programs take the same tile, which so stays in the cache.
    blocks = tl.cdiv(count, DEPTH * _SIDE)
    tile, numbers = tl.program_id(0) // blocks, tl.program_id(0) % blocks * DEPTH * _SIDE + _slots(DEPTH)
    xs, ys = queries + tl.minimum(numbers, count - 1), points + tile.to(tl.int64) * width * _TILE + _lanes()
    bounds = _measure(xs, count, ys, width, settings, columns, STEP, JOIN, FINISH, TOTALS, STRIDE, 2)
    bounds = tl.where(tl.load(alive + tile * _TILE + _lanes()), bounds, float("inf"))
    least = tl.min(tl.min(bounds, 1, keep_dims=True), 3, keep_dims=True)
    tl.store(out + numbers * tiles + tile, least, numbers < count)


@triton.jit(do_not_specialize=["width", "columns", "visits"])
def _visit_tiles(
    queries: tl.tensor,
    points: tl.tensor,
    width: tl.tensor,
    alive: tl.tensor,
    settings: tl.tensor,
    columns: tl.tensor,
    out: tl.tensor,
    numbers: tl.tensor,
    tiles: tl.tensor,
    order: tl.tensor,
    visits: tl.tensor,
    leaders: tl.tensor,
    STEP: tl.constexpr,
    JOIN: tl.constexpr,
    FINISH: tl.constexpr,
    TOTALS: tl.constexpr,
    STRIDE: tl.constexpr,
) -> None:
    leader = tl.load(leaders + tl.program_id(0))
    tile, slots = tl.load(tiles + leader), leader + _slots(_VISITING_DEPTH)
    is_own = tl.load(tiles + slots, slots < visits, -1) == tile
    places = tl.load(order + slots, is_own, 0)
    xs, ys = (
        queries + tl.load(numbers + places) * width,
        points + tile.to(tl.int64) * width * _TILE + _lanes(),
    )
    results = _measure(xs, 1, ys, width, settings, columns, STEP, JOIN, FINISH, TOTALS, STRIDE, _VISIT_UNROLL)
    results = tl.where(tl.load(alive + tile * _TILE + _lanes()), results, float("nan"))
    tl.store(out + places * _TILE + _lanes(), results, is_own)


@triton.jit(do_not_specialize=["count", "tiles"])
def _least_by_products(
    queries: tl.tensor,
    count: tl.tensor,
    rows: tl.tensor,
    offsets: tl.tensor,
    out: tl.tensor,
    tiles: tl.tensor,
    WIDTH: tl.constexpr,
    STEP: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    blocks = tl.cdiv(count, BLOCK)
    tile, numbers = tl.program_id(0) // blocks, tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)
    lanes, columns = tl.arange(0, _TILE), tl.arange(0, STEP)
    xs = queries + tl.minimum(numbers, count - 1)[:, None] * WIDTH + columns[None, :]
    ys = rows + tile.to(tl.int64) * _TILE * WIDTH + (lanes[None, :] * WIDTH + columns[:, None])
    products = tl.zeros((BLOCK, _TILE), tl.float32)
    for start in range(0, WIDTH, STEP):
        products = tl.dot(tl.load(xs + start), tl.load(ys + start), products)
    least = tl.min(tl.load(offsets + tile * _TILE + lanes)[None, :] - products, 1)
    tl.store(out + numbers * tiles + tile, least, numbers < count)


def in_tiles(rows: Tensor) -> Tensor:
    """Rows side by side, with zeros in the spare lanes."""
    padded = torch.nn.functional.pad(rows, (0, 0, 0, -len(rows) % TILE))
    return padded.view(-1, TILE, rows.shape[1]).transpose(1, 2).contiguous()


def _launch(kernel: Any, programs: int, program: "Program", sides: Sides, *others: Any) -> None:
    queries, points, alive = sides
    operands = queries.contiguous(), points, points.shape[1], alive, program.settings, len(program.settings)
    code = program.step, program.join, program.finish, getattr(tl, program.totals), program.stride
    # A fused multiplication and addition would round differently from the processor's float64.
    may_fuse = program.totals == "float32"
    kernel[programs,](*operands, *others, *code, num_warps=_WARPS, enable_fp_fusion=may_fuse)


def least_by_terms(program: "Program", sides: Sides) -> Tensor:
    """For each query and tile, the least result."""
    count, tiles, depth = len(sides.queries), len(sides.points), program.depth
    out, blocks = program.settings.new_empty((count, tiles)), triton.cdiv(count, depth * _SIDE.value)
    by_column = sides._replace(queries=sides.queries.T)
    _launch(_least_by_terms, blocks * tiles, program, by_column, out, count, tiles, depth)
    return out


def visit_tiles(program: "Program", sides: Sides, numbers: Tensor, tiles: Tensor) -> Tensor:
    """For each listed query, the results of all the rows in the tile that is listed with it."""
    out = program.settings.new_empty((len(tiles), TILE))
    if len(tiles):
        # The visits to a tile go in groups, which read it once.
        numbers, (tiles, order) = numbers.contiguous(), tiles.int().sort()
        places = torch.arange(len(tiles), device=tiles.device) - torch.searchsorted(tiles, tiles)
        leaders = (places % (_VISITING_DEPTH * _SIDE).value == 0).nonzero()
        _launch(_visit_tiles, len(leaders), program, sides, out, numbers, tiles, order, len(tiles), leaders)
    return out


def padded_width(columns: int) -> int:
    """The matrix units take 16, 32 or 64 columns at a time."""
    return triton.cdiv(columns, 64) * 64 if columns > 32 else 32 if columns > 16 else 16


def least_by_products(queries: Tensor, rows: Tensor, offsets: Tensor) -> Tensor:
    """For each query and tile, the least of a row's offset less their dot product. Both sides are float16."""
    (count, width), tiles = queries.shape, len(rows)
    out = offsets.new_empty((count, tiles))
    programs, sizes = triton.cdiv(count, _PRODUCT_BLOCK) * tiles, (width, min(width, 64), _PRODUCT_BLOCK)
    _least_by_products[programs,](queries.contiguous(), count, rows, offsets, out, tiles, *sizes)
    return out
