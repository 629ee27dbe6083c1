"""Frames: where rows are moved to, so that float32 and 8-bit numbers can tell them apart.

A point is ``(row - centre) * scales``, worked out in float64, clamped, then rounded to float32. A
cell of nearby rows has a frame of its own, so no offset, outlier or distant cluster blunts it.
Clamping never widens the gap between two points, so a lower bound between points holds between rows.
"""

from typing import Final, NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined
from nearkin.compiled.tiles import Array, load, store
from nearkin.compiled.vectors import float64_to_float32, maximum, minimum
from nearkin.measures.coordinatewise import CoordinatewiseFormula
from nearkin.measures.gower import GowerFormula

#: Nearly all coordinates of a cell's points lie within this of 0.
WINDOW: Final = 127

#: The rows that a frame is fitted on: four rounds of a median of three.
SAMPLE: Final = 81

# A share p of coordinates outside the window loses as much to clipping as the rest lose to rounding
# when p is about 1/500.
_SHARE_INSIDE = 0.998
_ENOUGH_DEVIATIONS = 2**14  # to find that share

#: No coordinate of a point is larger, so that sums of squares stay far from overflow in float32.
CLAMP: Final = 1e12

# Scales stay well inside float64. A smaller scale only lowers a bound.
_LEAST_SCALE = 1e-290
_GREATEST_SCALE = 1e290


class Frames(NamedTuple):
    centres: Array
    scales: Array
    units: Array  # what a distance of 1 measures in each frame


def middles(samples: Array) -> Array:
    """Near each column's median, from samples shaped (SAMPLE, frames, columns)."""
    while len(samples) > 1:
        first, second, third = samples.reshape(3, -1, *samples.shape[1:])
        samples = np.fmax(np.fmin(first, second), np.fmin(np.fmax(first, second), third))
    return np.where(np.isnan(samples[0]), 0, samples[0]).astype(np.float64)


def spreads(deviations: Array) -> Array:
    """For each frame, a size that nearly all its samples' deviations are within, or 1 if all are 0."""
    deviations = deviations[: max(SAMPLE // 9, _ENOUGH_DEVIATIONS // deviations.shape[2])]
    sizes = np.abs(deviations).transpose(1, 0, 2).reshape(deviations.shape[1], -1)
    rank = int(_SHARE_INSIDE * sizes.shape[1])
    sizes.partition(rank)
    usual = np.where(sizes[:, rank] > 0, sizes[:, rank], sizes[:, rank:].max(axis=1))
    return np.where(usual > 0, usual, 1)


def norm_frames(formula: CoordinatewiseFormula, samples: Array) -> Frames:
    """One unit for all the weighted columns, with the window about the middle."""
    centres = middles(samples)
    with np.errstate(over="ignore"):
        deviations = (samples - centres) * formula.factors
        deviations[np.isnan(deviations)] = 0
        units = np.clip(WINDOW / spreads(deviations), _LEAST_SCALE, _GREATEST_SCALE)
        scales = np.minimum(np.outer(units, formula.factors), _GREATEST_SCALE)
    return Frames(centres, np.where(scales < _LEAST_SCALE, 0, scales), units)


def sized_frames(formula: CoordinatewiseFormula, samples: Array) -> Frames:
    """A norm's frames, in which the last column is always 0."""
    centres, scales, units = norm_frames(formula, samples[:, :, :-1])
    return Frames(np.pad(centres, ((0, 0), (0, 1))), np.pad(scales, ((0, 0), (0, 1))), units)


def unmoved_frames(formula: CoordinatewiseFormula, samples: Array) -> Frames:
    """Values stay as they are, and the largest weight is WINDOW."""
    unit = WINDOW / max(formula.factors.max(), _LEAST_SCALE)
    return Frames(np.zeros(samples.shape[1:]), np.ones(samples.shape[1:]), np.full(samples.shape[1], unit))


def label_frames(formula: CoordinatewiseFormula, samples: Array) -> Frames:
    """Large numbers that serve as labels stay apart in float32 once they are near 0."""
    return unmoved_frames(formula, samples)._replace(centres=middles(samples))


def scale_free_frames(formula: CoordinatewiseFormula, samples: Array) -> Frames:
    """For a measure that no column's unit changes: the largest sample of each becomes 1."""
    peaks = np.abs(samples).max(axis=0).astype(np.float64)
    scales = 1 / np.where(peaks > 0, peaks, 1).clip(_LEAST_SCALE, _GREATEST_SCALE)
    return unmoved_frames(formula, samples)._replace(scales=scales)


def gower_frames(formula: GowerFormula, samples: Array) -> Frames:
    """Numbers are weighted and placed from 0 to WINDOW, and levels keep their codes.

    The window covers each column's whole range. Where a cell's numbers are much closer than that, it
    narrows to them, but never so far that a mismatch of levels would not fit.
    """
    slopes = np.where(formula.nominal, 0, formula.slopes)
    centres = middles(samples)
    with np.errstate(over="ignore", divide="ignore"):
        widths = 2 * spreads(np.nan_to_num((samples - centres) * slopes))
        widths = widths.clip(formula.weights.max(where=formula.nominal, initial=1 / CLAMP), 1)
        spans = np.minimum(widths[:, None] / slopes, formula.ranges)  # in each column's own units
        scales = np.minimum(np.outer(WINDOW / widths, slopes), _GREATEST_SCALE)
    spans[:, slopes == 0] = 0
    highs = formula.lows + np.where(slopes > 0, formula.ranges, 0)
    origins = np.maximum(np.minimum(centres - spans / 2, highs - spans), formula.lows)
    return Frames(
        np.where(formula.nominal, 0, origins), np.where(formula.nominal, 1, scales), WINDOW / widths
    )


@inlined
def place(staged: Array, centre: Array, scales: Array, points: Array) -> None:
    """Move a tile of rows into a frame. Gaps stay NaN."""
    for column in range(len(centre)):
        half_gap = load(staged, 0, column) * 0.5 - centre[column] * 0.5  # a whole one could overflow
        moved = float64_to_float32(half_gap * (2 * scales[column]))
        store(points, 0, column, maximum(-CLAMP, minimum(CLAMP, moved)))
