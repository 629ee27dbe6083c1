"""Rows laid out for screening: tiles, grouped into cells that each have a box and a frame."""

import math
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import TILE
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


class Cells(NamedTuple):
    ids: Array  # of the row in each lane; -1 in the spare lanes that end a cell
    starts: Array  # each cell's first tile, and the end of the last cell
    sizes: Array
    lows: Array  # each cell's box, unbounded along a column where a row has a gap
    highs: Array
    centres: Array
    frames: Frames


def lay_out(formula: BoundedFormula, rows: Array, ids: Array, by_place: bool, job: Job) -> Cells:
    """Deal the rows with these ids to cells. ``encode_cells`` fills in the boxes."""
    family, random = family_of(formula), np.random.default_rng(0)
    if by_place:
        groups = partition(family.importance(formula, rows[random.choice(ids, SAMPLE)]), rows, ids, job)
    else:
        groups = in_turn(ids)
    sizes = np.array([len(group) for group in groups])
    starts = np.concatenate([[0], np.cumsum([count_tiles(len(group)) for group in groups])])
    lanes = np.full(starts[-1] * TILE, -1, np.int32)
    for start, group in zip(starts[:-1] * TILE, groups, strict=True):
        # In sorted data, every row on the way to a query would be its nearest so far.
        lanes[start : start + len(group)] = random.permutation(group)

    samples = rows[lanes[starts[:-1] * TILE + np.arange(SAMPLE)[:, None] % sizes]]
    lows, highs = np.empty((2, *samples.shape[1:]))
    return Cells(lanes, starts, sizes, lows, highs, middles(samples), family.frames(formula, samples))


@kernel
def _encode_cell(
    formula: BoundedFormula,
    rows: Array,
    cells: Cells,
    cell: int,
    screen: Screen,
    staged: Array,
    points: Array,
    box: Array,
) -> None:
    ids = cells.ids[cells.starts[cell] * TILE :][: cells.sizes[cell]]
    for start in range(0, len(ids), TILE):
        gather(rows, ids[start : start + TILE], range(rows.shape[1]), staged, 0)
        for row in ids[start + TILE : start + 2 * TILE]:
            fetch_soon(rows[row])
        for column in range(rows.shape[1]):
            value = load(staged, 0, column)
            present = value == value
            store(box, 0, column, minimum(where(present, value, -math.inf), load(box, 0, column)))
            store(box, 1, column, maximum(where(present, value, math.inf), load(box, 1, column)))
        place(staged, cells.frames.centres[cell], cells.frames.scales[cell], points)
        screen.encode(formula, points, cells.frames.units[cell], cells.starts[cell] + start // TILE)


def encode_cells(formula: BoundedFormula, rows: Array, cells: Cells, kind: type[Screen], job: Job) -> Screen:
    """Encode every row for a screen, and measure the cells' boxes on the way."""
    columns = rows.shape[1]
    screen = kind.allocate(cells.starts[-1], columns, for_queries=False)
    count = len(cells.sizes)
    step = 1 + _TASK_VALUES * count // (len(cells.ids) * columns)

    def encode(part: slice) -> None:
        staged, points = tiled_zeros(1, columns, np.float64), tiled_zeros(1, columns, np.float32)
        box = tiled_zeros(2, columns, np.float64)
        for cell in range(count)[part]:
            box[0], box[1] = np.inf, -np.inf
            staged[0] = rows[cells.ids[cells.starts[cell] * TILE], :, None]  # spare lanes must be in the box
            _encode_cell(formula, rows, cells, cell, screen, staged, points, box)
            cells.lows[cell], cells.highs[cell] = box[0].min(axis=1), box[1].max(axis=1)

    job.run_slices(encode, count, step)
    return screen
