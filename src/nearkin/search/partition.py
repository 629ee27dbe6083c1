"""Group rows into cells of nearby rows, by k-means applied again within each group.

Only speed depends on the grouping, so it is rough: a small sample, two rounds, and a fixed seed.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import PANEL, TILE
from nearkin.compiled.rows import fetch_soon, gather
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import (
    Array,
    count_tiles,
    float32_panel,
    float32_tile,
    int32_tile,
    load,
    side_by_side,
    split,
    spread,
    store,
    tiled_zeros,
)
from nearkin.compiled.vectors import minimum, where
from nearkin.search.frames import CLAMP, SAMPLE, Frames, middles, place, spreads

# Each query is encoded afresh for each cell, which costs about as much as screening 100 rows. So rows
# go into small cells only when that takes a fair share off their spread.
_CELL_ROWS = 1024
_LARGEST_CELL = 16 * _CELL_ROWS
_LEAST_GAIN = 0.14

_GROUPING_COLUMNS = 48
_MOST_GROUPS = 16
_SAMPLE_PER_GROUP = 32
_TASK_VALUES = 2**17


@kernel
def _label_rows(
    rows: Array,
    ids: Array,
    columns: Array,
    frame: Frames,
    centres: Array,
    count: int,
    staged: Array,
    points: Array,
    labels: Array,
) -> None:
    for start in range(0, len(ids), TILE):
        if len(columns) == rows.shape[1]:
            gather(rows, ids[start : start + TILE], staged, 0)
        else:
            for lane, row in enumerate(ids[start : start + TILE]):
                for field, column in enumerate(columns):
                    staged[0, field, lane] = rows[row, column]
        for row in ids[start + TILE : start + 2 * TILE]:
            fetch_soon(rows[row, columns[0] : columns[-1] + 1])
        place(staged, frame.centres[0], frame.scales[0], points)
        for field in range(len(columns)):
            value = load(points, 0, field)
            store(points, 0, field, where(value == value, value, 0))
        least, nearest = float32_tile(math.inf), int32_tile(0)
        for first in range(0, count, PANEL):
            panel = (first, first + 1, first + 2, first + 3)
            totals = float32_panel(panel, 0.0)
            for field in range(len(columns)):
                gap = load(points, 0, field) - spread(centres, panel, field)
                totals += gap * gap
            for member, total in enumerate(split(totals)):
                if panel[member] < count:
                    nearest = where(total < least, panel[member], nearest)
                    least = minimum(total, least)
        store(labels, start // TILE, 0, nearest)


def _grouped(values: Array, labels: Array) -> tuple[Array, Array]:
    """Values in order of label, and the size of each group that has any."""
    sizes = np.bincount(labels)
    return values[labels.astype(np.uint8).argsort(kind="stable")], sizes[sizes > 0]


def _is_divisible(ids: Array) -> bool:
    return len(ids) > 2.5 * _CELL_ROWS


class _Grouper(NamedTuple):
    rows: Array
    columns: Array  # those to group by
    importance: Array  # what a step along each of all the columns adds to the distance
    random: np.random.Generator
    job: Job

    def points(self, ids: Array) -> tuple[Frames, Array]:
        """A frame in which nearby rows are nearby points, and these rows in it. Levels pass for numbers."""
        sample, importance = self.rows[ids].take(self.columns, axis=1), self.importance[self.columns]
        centre = middles(sample[:SAMPLE, None])
        with np.errstate(over="ignore", invalid="ignore"):
            moved = (sample - centre) * importance
            moved[np.isnan(moved)] = 0
            unit = 1 / spreads(moved[:SAMPLE, None]).clip(1e-290, 1e290)
            frame = Frames(centre, unit[:, None] * importance, unit)
            return frame, (moved * unit).clip(-CLAMP, CLAMP).astype(np.float32)

    def nearest(self, ids: Array, frame: Frames, centres: Array) -> Array:
        """For the rows with these ids, which of some points in a frame is nearest."""
        width, targets = len(self.columns), (self.columns, frame, side_by_side(centres), len(centres))
        labels = np.empty(count_tiles(len(ids)) * TILE, np.int32)

        def label(part: slice) -> None:
            scratch = tiled_zeros(1, width, np.float64), tiled_zeros(1, width, np.float32)
            _label_rows(self.rows, ids[part], *targets, *scratch, labels[part.start :])

        self.job.run_slices(label, len(ids), TILE * (1 + _TASK_VALUES // (TILE * (width + 4))))
        return labels[: len(ids)]

    def divide(self, ids: Array) -> list[Array]:
        """Smaller groups of these ids, or only the one if they should stay together."""
        if not _is_divisible(ids):
            return [ids]
        cells = len(ids) / _CELL_ROWS
        levels = math.ceil(math.log(cells, _MOST_GROUPS))
        count = round(cells ** (1 / levels))
        sample = ids[self.random.integers(len(ids), size=max(SAMPLE, count * _SAMPLE_PER_GROUP))]
        frame, points = self.points(sample)
        centres = points[:count]
        for _ in range(2):
            members, sizes = _grouped(points, self.nearest(sample, frame, centres))
            means = np.add.reduceat(members, sizes.cumsum() - sizes) / sizes[:, None].astype(np.float32)
            centres = means[sizes >= _SAMPLE_PER_GROUP // 4]  # a few strays would not repay a cell's visits
        spread_within = np.linalg.norm(members - means.repeat(sizes, axis=0), axis=1).sum()
        spread_before = np.linalg.norm(points - points.mean(axis=0), axis=1).sum()
        if len(ids) <= _LARGEST_CELL and spread_within > (1 - _LEAST_GAIN) * spread_before:
            return [ids]
        ordered, sizes = _grouped(ids, self.nearest(ids, frame, centres))
        if sizes.max() <= 0.9 * len(ids):
            return np.split(ordered, sizes.cumsum()[:-1])
        # Heavy tails leave k-means with one huge group. Slices of the widest column always make progress.
        widest = self.columns[np.abs(points).mean(axis=0).argmax()]
        return np.array_split(ids[self.rows[ids, widest].argsort()], count)


def in_turn(ids: Array) -> list[Array]:
    """The ids of each cell, with the rows as they come. It is free, but few such cells are ever skipped."""
    return np.array_split(ids, -(-len(ids) // _LARGEST_CELL))


def partition(importance: Array, rows: Array, ids: Array, job: Job) -> list[Array]:
    """The ids of each cell. Cells that are close in the list tend to be close in space."""
    random = np.random.default_rng(0)
    grouper = _Grouper(rows, np.arange(rows.shape[1]), importance, random, job)
    if rows.shape[1] > _GROUPING_COLUMNS and _is_divisible(ids):
        # The columns that vary most are enough to show the clusters of wide rows.
        _, points = grouper.points(random.choice(ids, SAMPLE))
        grouper = grouper._replace(
            columns=np.sort(np.abs(points).mean(axis=0).argsort()[-_GROUPING_COLUMNS:])
        )
    cells, pending = [], [ids]
    while pending:
        groups = grouper.divide(pending.pop())
        if len(groups) == 1:
            cells += groups
        else:
            pending += groups
    return cells
