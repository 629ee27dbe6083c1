"""Rows laid out for screening: tiles, grouped into cells that each have a box and a frame."""

import functools
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.ranks import greatest, least
from nearkin.compiled.rows import fetch_soon, gather
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array, count_tiles, load, store, tiled_zeros
from nearkin.compiled.vectors import maximum, minimum, where
from nearkin.measures.formulas import BoundedFormula
from nearkin.search.families import family_of
from nearkin.search.frames import SAMPLE, Frames, middles, place
from nearkin.search.partition import in_turn, partition
from nearkin.search.screens.base import Screen

_TASK_VALUES = 2**19
_LEAST_TASK_TILES = 16  # to repay the scratch, which for wide rows is fresh memory


class Cells(NamedTuple):
    ids: Array  # of the row in each lane; -1 in the spare lanes that end a cell
    starts: Array  # each cell's first tile, and the end of the last cell
    sizes: Array
    lows: Array  # each cell's box, unbounded along a column where a row has a gap
    highs: Array
    centres: Array
    frames: Frames


@functools.cache
def _shuffled(bits: int) -> Array:
    return np.random.default_rng(0).permutation(2**bits)


def _scattered(ids: Array) -> Array:
    """In sorted data, every row on the way to a query would be its nearest so far."""
    order = _shuffled((len(ids) - 1).bit_length())
    return ids.take(order.compress(order < len(ids)))


def lay_out(formula: BoundedFormula, rows: Array, ids: Array, by_place: bool, job: Job) -> Cells:
    """Deal the rows with these ids to cells. ``encode_cells`` fills in the boxes."""
    family = family_of(formula)
    if by_place:
        sample = rows[np.random.default_rng(0).choice(ids, SAMPLE)]
        groups = partition(family.importance(formula, sample), rows, ids, job)
    else:
        groups = in_turn(ids)
    sizes = np.array([len(group) for group in groups])
    starts = np.concatenate([[0], np.cumsum([count_tiles(len(group)) for group in groups])])
    lanes = np.full(starts[-1] * TILE, -1, np.int32)
    for start, group in zip(starts[:-1] * TILE, groups, strict=True):
        lanes[start : start + len(group)] = _scattered(group)

    samples = rows[lanes[starts[:-1] * TILE + np.arange(SAMPLE)[:, None] % sizes]]
    lows, highs = np.empty((2, *samples.shape[1:]))
    return Cells(lanes, starts, sizes, lows, highs, middles(samples), family.frames(formula, samples))


@kernel
def _encode_tiles(
    formula: BoundedFormula,
    rows: Array,
    cells: Cells,
    tiles: tuple[int, int],
    first_cell: int,
    screen: Screen,
    scratch: tuple[Array, Array, Array],
    boxes: Array,
) -> None:
    """``boxes`` has each cell's low corner and its negated high one, from the first cell on."""
    (ids, staged, points), cell = scratch, first_cell
    for tile in range(*tiles):
        cell += tile == cells.starts[cell + 1]
        own = load(cells.ids, tile, 0)
        store(ids, 0, 0, where(own >= 0, own, cells.ids[tile * TILE]))  # spare lanes must be in the box
        gather(rows, ids, staged, 0)
        for row in cells.ids[(tile + 1) * TILE : (tile + 2) * TILE]:
            fetch_soon(rows[row])
        low, high = boxes[cell - first_cell, 0], boxes[cell - first_cell, 1]
        for column in range(rows.shape[1]):
            values = load(staged, 0, column)
            low[column] = min(low[column], least(maximum(values, -np.inf)))  # a gap opens both ends
            high[column] = min(high[column], -greatest(minimum(values, np.inf)))
        place(staged, cells.frames.centres[cell], cells.frames.scales[cell], points)
        screen.encode(formula, points, cells.frames.units[cell], tile)


def encode_cells(formula: BoundedFormula, rows: Array, cells: Cells, kind: type[Screen], job: Job) -> Screen:
    """Encode every row for a screen, and measure the cells' boxes on the way."""
    columns, tiles = rows.shape[1], int(cells.starts[-1])
    screen = kind.allocate(tiles, columns, for_queries=False)
    measured: list[tuple[int, Array]] = []  # a cell may be shared among tasks

    def encode(part: slice) -> None:
        start, stop, _ = part.indices(tiles)
        first, last = cells.starts.searchsorted([start, stop - 1], "right") - 1
        staged, points = tiled_zeros(1, columns, np.float64), tiled_zeros(1, columns, np.float32)
        scratch = np.empty(TILE, np.int32), staged, points
        own = np.full((last - first + 1, 2, columns), np.inf)
        _encode_tiles(formula, rows, cells, (start, stop), first, screen, scratch, own)
        measured.append((first, own))

    job.run_slices(encode, tiles, max(_LEAST_TASK_TILES, _TASK_VALUES // (TILE * columns)))
    boxes = np.full((len(cells.sizes), 2, columns), np.inf)
    for first, own in measured:
        shared = boxes[first : first + len(own)]
        np.minimum(shared, own, out=shared)
    cells.lows[:], cells.highs[:] = boxes[:, 0], -boxes[:, 1]
    return screen
