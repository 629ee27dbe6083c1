"""Frames: where rows are moved to, so that float32 and 8-bit numbers can tell them apart.

A point is ``(row - centre) * scales``, worked out in float64, clamped, then rounded to float32. A
cell of nearby rows has a frame of its own, so no offset, outlier or distant cluster blunts it.
Clamping never widens the gap between two points, so a lower bound between points holds between rows.
"""

from collections.abc import Iterable
from typing import Final, NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined
from nearkin.compiled.tiles import Array, load, store
from nearkin.compiled.vectors import float64_to_float32, maximum, minimum
from nearkin.measures.base import Formula
from nearkin.measures.gower import GowerFormula

#: Nearly all coordinates of a cell's points lie within this of 0.
WINDOW: Final = 127

#: The rows that a frame is fitted on: four rounds of a median of three.
SAMPLE: Final = 81

# A share p of coordinates outside the window loses as much to clipping as the rest lose to rounding
# when p is about 1/500.
_SHARE_INSIDE = 0.998

#: No coordinate of a point is larger, so that sums of squares stay far from overflow in float32.
CLAMP: Final = 1e12

_LEAST_UNIT, _GREATEST_UNIT = (
    1e-290,
    1e290,
)  # a difference that overflows is beyond the clamp even at the least


class Frames(NamedTuple):
    centres: Array
    scales: Array
    units: Array  # what a distance of 1 measures in each frame


def column_importance(formula: Formula) -> Array | None:
    """What a step along each column adds to the distance, or None where all count alike."""
    return formula.slopes if isinstance(formula, GowerFormula) else None


def grouping_frames(importance: Array | None, samples: Array) -> Frames:
    """Frames in which nearby rows are nearby points, from samples shaped (SAMPLE, frames, columns)."""
    centres = samples
    while len(centres) > 1:
        first, second, third = np.split(centres, 3)
        centres = np.fmax(np.fmin(first, second), np.fmin(np.fmax(first, second), third))
    centres = np.nan_to_num(centres[0].astype(np.float64))
    if importance is not None:
        units = np.full(len(centres), float(WINDOW))
        return Frames(centres, np.outer(units, importance), units)
    with np.errstate(over="ignore", divide="ignore"):
        gaps = np.abs(samples - centres).transpose(1, 0, 2).reshape(len(centres), -1)
        rank = int(_SHARE_INSIDE * gaps.shape[1])
        gaps.partition(rank)
        spreads = np.where(gaps[:, rank] > 0, gaps[:, rank], gaps[:, rank:].max(axis=1))
        units = np.clip(WINDOW / np.where(spreads > 0, spreads, 1), _LEAST_UNIT, _GREATEST_UNIT)
    return Frames(centres, np.repeat(units[:, None], centres.shape[1], axis=1), units)


def screening_frames(formula: Formula, grouping: Frames) -> Frames:
    """The frames that screens work in. Gower's ranges already put every cell on one scale."""
    if not isinstance(formula, GowerFormula):
        return grouping
    origin = np.where(formula.nominal, 0.0, formula.lows)
    centres = np.tile(origin, (len(grouping.units), 1))
    return Frames(centres, np.where(formula.nominal, 1.0, grouping.scales), grouping.units)


@inlined
def gather(rows: Array, ids: Iterable[int], staged: Array, tile: int) -> None:
    """Lay up to TILE rows side by side in a float64 tile. Spare lanes keep what they held."""
    for lane, row in enumerate(ids):
        for column in range(rows.shape[1]):
            staged[tile, column, lane] = rows[row, column]


@inlined
def place(staged: Array, centre: Array, scales: Array, points: Array) -> None:
    """Move a tile of rows into a frame. Gaps stay NaN."""
    for column in range(len(centre)):
        moved = float64_to_float32((load(staged, 0, column) - centre[column]) * scales[column])
        store(points, 0, column, maximum(-CLAMP, minimum(CLAMP, moved)))
