"""Rows laid out for screening: tiles, grouped into cells that each have a box and a frame."""

import math
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array, count_tiles, load, side_by_side, store, tiled_zeros
from nearkin.compiled.vectors import maximum, minimum, where
from nearkin.measures.base import Formula
from nearkin.search.frames import SAMPLE, Frames, gather, grouping_frames, place, screening_frames
from nearkin.search.partition import as_points, nearest_centres, partition
from nearkin.search.screens.base import Screen

_TASK_VALUES = 2**19


class Cells(NamedTuple):
    ids: Array  # of the row in each lane; -1 in the spare lanes that end a cell
    starts: Array  # each cell's first tile, and the end of the last cell
    sizes: Array
    lows: Array  # each cell's box, unbounded along a column where a row has a gap
    highs: Array
    frames: Frames


class Landmarks(NamedTuple):
    """The cells' centres in one frame, to find the cell where a query's search should begin."""

    frame: Frames
    centres: Array
    count: int  # type: ignore[assignment]

    def nearest(self, queries: Array, job: Job) -> Array:
        return nearest_centres(queries, np.arange(len(queries), dtype=np.int32), *self, job)


def lay_out(formula: Formula, rows: Array, ids: Array, job: Job) -> tuple[Cells, Landmarks]:
    """Group the rows with these ids into cells. ``encode_cells`` fills in the boxes."""
    groups = partition(formula, rows, ids, job)
    sizes = np.array([len(group) for group in groups])
    starts = np.concatenate([[0], np.cumsum([count_tiles(len(group)) for group in groups])])
    lanes = np.full(starts[-1] * TILE, -1, np.int32)
    for start, group in zip(starts[:-1] * TILE, groups, strict=True):
        lanes[start : start + len(group)] = group

    random = np.random.default_rng(0)
    samples = lanes[starts[:-1] * TILE + random.integers(sizes, size=(SAMPLE, len(groups)))]
    frames = grouping_frames(formula, rows[samples])
    whole = grouping_frames(formula, rows[random.choice(ids, (SAMPLE, 1))])
    landmarks = Landmarks(whole, side_by_side(as_points(frames.centres, whole)), len(groups))
    lows, highs = np.empty((2, *frames.centres.shape))
    return Cells(lanes, starts, sizes, lows, highs, screening_frames(formula, frames)), landmarks


@kernel
def _encode_cell(
    formula: Formula,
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
        gather(rows, ids[start : start + TILE], staged)
        for column in range(rows.shape[1]):
            value = load(staged, 0, column)
            present = value == value
            store(box, 0, column, minimum(where(present, value, -math.inf), load(box, 0, column)))
            store(box, 1, column, maximum(where(present, value, math.inf), load(box, 1, column)))
        place(staged, 0, cells.frames.centres[cell], cells.frames.scales[cell], points)
        screen.encode(formula, points, cells.starts[cell] + start // TILE)


def encode_cells(formula: Formula, rows: Array, cells: Cells, kind: type[Screen], job: Job) -> Screen:
    """Encode every row for a screen, and measure the cells' boxes on the way."""
    columns = rows.shape[1]
    screen = kind.allocate(cells.starts[-1], columns, for_queries=False)
    count = len(cells.sizes)
    step = 1 + _TASK_VALUES * count // (len(cells.ids) * columns)

    def encode(first: int) -> None:
        staged, points = tiled_zeros(1, columns, np.float64), tiled_zeros(1, columns, np.float32)
        box = tiled_zeros(2, columns, np.float64)
        for cell in range(first, min(first + step, count)):
            box[0], box[1] = np.inf, -np.inf
            _encode_cell(formula, rows, cells, cell, screen, staged, points, box)
            cells.lows[cell], cells.highs[cell] = box[0].min(axis=1), box[1].max(axis=1)

    job.run(encode, range(0, count, step))
    return screen
