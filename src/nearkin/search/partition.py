"""Group rows into cells of nearby rows, by k-means applied again within each group.

Only speed depends on the grouping, so it is rough: a small sample, two rounds, and a fixed seed.
"""

import math

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import PANEL, TILE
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
from nearkin.search.frames import CLAMP, SAMPLE, Frames, gather, middles, place, spreads

# Each query is encoded afresh for each cell, which costs about as much as screening 100 rows. So rows
# go into small cells only when that takes a fair share off their spread.
_CELL_ROWS = 1024
_LARGEST_CELL = 16 * _CELL_ROWS
_LEAST_GAIN = 0.11

_GROUPING_COLUMNS = 48
_MOST_GROUPS = 16
_SAMPLE_PER_GROUP = 32
_TASK_STEPS = 2**22  # a row's column against one centre is a step


@kernel
def _label_rows(
    rows: Array,
    ids: Array,
    frame: Frames,
    centres: Array,
    count: int,
    staged: Array,
    points: Array,
    labels: Array,
) -> None:
    for start in range(0, len(ids), TILE):
        gather(rows, ids[start : start + TILE], staged, 0)
        place(staged, frame.centres[0], frame.scales[0], points)
        for column in range(rows.shape[1]):
            value = load(points, 0, column)
            store(points, 0, column, where(value == value, value, 0))
        least, nearest = float32_tile(math.inf), int32_tile(0)
        for first in range(0, count, PANEL):
            panel = (first, first + 1, first + 2, first + 3)
            totals = float32_panel(panel, 0.0)
            for column in range(rows.shape[1]):
                gap = load(points, 0, column) - spread(centres, panel, column)
                totals += gap * gap
            for member, total in enumerate(split(totals)):
                if panel[member] < count:
                    nearest = where(total < least, panel[member], nearest)
                    least = minimum(total, least)
        store(labels, start // TILE, 0, nearest)


def _frame(importance: Array, sample: Array) -> Frames:
    """A frame in which nearby rows are nearby points. The codes of levels pass for numbers here."""
    centre = middles(sample[:, None])
    with np.errstate(over="ignore", invalid="ignore"):
        units = 1 / spreads(np.nan_to_num((sample - centre) * importance)[:, None])
        return Frames(centre, np.nan_to_num(units[:, None] * importance), units)


def _as_points(rows: Array, frame: Frames) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        points: Array = np.clip((rows - frame.centres) * frame.scales, -CLAMP, CLAMP).astype(np.float32)
    points[np.isnan(points)] = 0
    return points


def _nearest_centres(rows: Array, ids: Array, frame: Frames, centres: Array, count: int, job: Job) -> Array:
    """For the rows with these ids, which of ``count`` tiled points in a frame is nearest."""
    columns = rows.shape[1]
    labels = np.empty(count_tiles(len(ids)) * TILE, np.int32)
    step = TILE * max(1, _TASK_STEPS // (TILE * (columns + 4) * (count + 16)))

    def label(part: slice) -> None:
        scratch = tiled_zeros(1, columns, np.float64), tiled_zeros(1, columns, np.float32)
        _label_rows(rows, ids[part], frame, centres, count, *scratch, labels[part.start :])

    job.run_slices(label, len(ids), step)
    return labels[: len(ids)]


def _grouped(values: Array, labels: Array) -> tuple[Array, Array]:
    """Values in order of label, and the size of each group that has any."""
    sizes = np.bincount(labels)
    return values[labels.astype(np.uint8).argsort(kind="stable")], sizes[sizes > 0]


def _divide(importance: Array, rows: Array, ids: Array, random: np.random.Generator, job: Job) -> list[Array]:
    """Smaller groups of these ids, or only the one if they should stay together."""
    cells = len(ids) / _CELL_ROWS
    if cells <= 2.5:
        return [ids]
    levels = math.ceil(math.log(cells, _MOST_GROUPS))
    count = round(cells ** (1 / levels))
    sample = ids[random.integers(len(ids), size=max(SAMPLE, count * _SAMPLE_PER_GROUP))]
    frame = _frame(importance, rows[sample[:SAMPLE]])
    points = _as_points(rows[sample], frame)
    centres = points[:count]
    for _ in range(2):
        labels = _nearest_centres(rows, sample, frame, side_by_side(centres), len(centres), job)
        members, sizes = _grouped(points, labels)
        means = np.array([group.mean(axis=0) for group in np.split(members, sizes.cumsum()[:-1])])
        centres = means[sizes >= _SAMPLE_PER_GROUP // 4]  # a few strays would not repay a cell's visits
    spread_within = np.linalg.norm(members - means.repeat(sizes, axis=0), axis=1).sum()
    spread_before = np.linalg.norm(points - points.mean(axis=0), axis=1).sum()
    if len(ids) <= _LARGEST_CELL and spread_within > (1 - _LEAST_GAIN) * spread_before:
        return [ids]
    ordered, sizes = _grouped(
        ids, _nearest_centres(rows, ids, frame, side_by_side(centres), len(centres), job)
    )
    if sizes.max() <= 0.9 * len(ids):
        return np.split(ordered, sizes.cumsum()[:-1])
    # Heavy tails leave k-means with one huge group. Even slices of the widest column always make progress.
    widest = np.abs(points).mean(axis=0).argmax()
    return np.array_split(ids[rows[ids, widest].argsort()], count)


def _widest_columns(importance: Array, rows: Array, sample: Array, job: Job) -> tuple[Array, Array]:
    """The columns that vary most, which are enough to show the clusters of wide rows."""
    points = _as_points(sample, _frame(importance, sample))
    chosen = np.sort(np.abs(points).mean(axis=0).argsort()[-_GROUPING_COLUMNS:])
    narrow = np.empty((len(rows), len(chosen)), rows.dtype)
    job.run_slices(lambda part: rows[part].take(chosen, 1, narrow[part], "clip"), len(rows), 2**12)
    return importance[chosen], narrow


def partition(importance: Array, rows: Array, ids: Array, job: Job) -> list[Array]:
    """The ids of each cell. Cells that are close in the list tend to be close in space."""
    random = np.random.default_rng(0)
    if rows.shape[1] > 2 * _GROUPING_COLUMNS:
        importance, rows = _widest_columns(importance, rows, rows[random.choice(ids, SAMPLE)], job)
    cells, pending = [], [ids]
    while pending:
        groups = _divide(importance, rows, pending.pop(), random, job)
        if len(groups) == 1:
            cells += groups
        else:
            pending += groups
    return cells
