"""Users' boxes, as corners among a measure's encoded rows."""

import itertools
from typing import Any

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.tiles import Array, as_plain_float64
from nearkin.measures.base import FittedMeasure
from nearkin.measures.coordinatewise import CoordinatewiseFormula
from nearkin.measures.gower import NOMINAL_KINDS, Gower, GowerFormula
from nearkin.measures.inputs import Layout, SparseWidth, reading, refuse_cells
from nearkin.measures.names import Metric, fit_metric
from nearkin.measures.preparation import Prepare
from nearkin.measures.weights import KeepColumns
from nearkin.tables import Schema, as_matrix, as_table
from nearkin.tables.specs import ColumnSpec

_REMEDY = 'For boxes, make an index of those columns with metric="euclidean" or metric="gower".'


def encoded_names(fitted: FittedMeasure) -> list[str]:
    """What to call the encoded columns. Only one that holds the user's values goes by its bare name."""
    layout, transform = fitted.layout, fitted.transform
    if isinstance(transform, Prepare):
        return [f"axis {at}" for at in range(transform.step.width)]
    if not isinstance(layout, Schema):
        names = [f"column {at}" for at in range(layout)]
    else:
        names = [
            _held_in(spec, f"{spec.name}" if layout.named else f"column {spec.name}") for spec in layout.used
        ]
    return list(itertools.compress(names, transform.kept)) if isinstance(transform, KeepColumns) else names


def _held_in(spec: ColumnSpec, name: str) -> str:
    if spec.scale == "date":
        return f"{name} in seconds from {np.datetime64(spec.origin, 's')}"
    if spec.scale == "duration":
        return f"{name} in seconds"
    if spec.scale is None:
        return f"code of {name}"
    return f"{name} {'-' if spec.origin > 0 else '+'} {abs(spec.origin)}" if spec.origin else name


def _as_rows(corner: Any) -> Any:
    is_one_box = isinstance(corner, list | tuple | np.ndarray) and len(corner) and _is_value(corner[0])
    return [list(corner)] if is_one_box else corner


def _read_corners(fitted: FittedMeasure, low: Any, high: Any) -> tuple[Array, Array]:
    corners = []
    for name, corner in (("low", low), ("high", high)):
        with reading(name):
            corners.append(fitted.measure.read_more(_as_rows(corner), fitted.layout))
    lows, highs = map(as_plain_float64, corners)
    if len(lows) != len(highs):
        raise ValueError(f"low has {len(lows):,} rows but high has {len(highs):,}. Give two corners a box.")
    problem = "has its low side above its high side. Give the lesser value in low."
    refuse_cells(lows > highs, fitted.layout, np.asarray, problem)
    return lows, highs


def _is_value(cell: Any) -> bool:
    return not isinstance(cell, dict) and np.ndim(cell) == 0


def encode_windows(fitted: FittedMeasure, low: Any, high: Any) -> tuple[Array, Array]:
    """The corners of boxes to search in. A gap leaves its side open."""
    transform, layout = fitted.transform, fitted.layout
    is_bounded = isinstance(fitted.formula, CoordinatewiseFormula | GowerFormula)
    if not is_bounded or not (transform is None or isinstance(transform, KeepColumns)):
        raise ValueError(_why_no_boxes(fitted))
    lows, highs = _read_corners(fitted, low, high)
    if isinstance(layout, Schema) and layout.ignored and len(lows):
        _refuse_bounds_on_ignored(layout, low, -np.inf)
        _refuse_bounds_on_ignored(layout, high, np.inf)
    lows, highs = np.fmax(lows, -np.inf), np.fmin(highs, np.inf)
    if transform is None:
        return lows, highs
    is_closed = (lows > -np.inf) | (highs < np.inf)
    if isinstance(fitted.formula, GowerFormula):
        _refuse_ranges_of_labels(is_closed & (lows != highs), layout)
    is_lost = ~transform.kept
    is_lost[transform.kept] = transform.multipliers == 0
    problem = f"is bounded, but the index has dropped that column, which adds no distance. {_REMEDY}"
    refuse_cells(is_closed & is_lost, layout, np.asarray, problem)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.fmax(transform(lows), -np.inf), np.fmin(transform(highs), np.inf)


def has_column_measures(fitted: FittedMeasure) -> bool:
    return isinstance(fitted.measure, Gower) and bool(fitted.measure.measures)


def _why_no_boxes(fitted: FittedMeasure) -> str:
    if isinstance(fitted.layout, SparseWidth):
        return "Sparse rows take no box queries. For boxes, make an index of dense rows, from .toarray()."
    if "text" in fitted.kinds.values():
        return "An index with text takes no box queries. For boxes, make an index of the other columns."
    kept_for = "its columns' own measures" if has_column_measures(fitted) else f"{fitted.name} distance"
    return (
        f"This index keeps its rows in a form for {kept_for}, and not as the values that a "
        f"box is drawn on. {_REMEDY}"
    )


def _refuse_bounds_on_ignored(schema: Schema, corner: Any, open_side: float) -> None:
    """Encoding drops these columns, so the box would list rows that lie outside it."""
    table, reasons = as_table(_as_rows(corner)), schema.ignored
    for name, cells in zip(schema.names, schema.values(table, np.arange(len(table))).T, strict=True):
        if name in reasons and any(cell is not None and cell != open_side for cell in cells):
            raise ValueError(
                f"Column {name!r} is bounded, but the index has left it out ({reasons[name]}). Give None "
                "there, or make an index in which it has a declared kind and a weight above 0."
            )


def _refuse_ranges_of_labels(is_range: Array, layout: Layout) -> None:
    if isinstance(layout, Schema):
        is_label = np.array([spec.kind in NOMINAL_KINDS for spec in layout.used])
        problem = "is a category, which has no order. Give one label in both low and high, or None in both."
        refuse_cells(is_range & is_label, layout, np.asarray, problem)


@kernel
def _join_corners(lows: Array, highs: Array, corners: Array) -> bool:
    """Returns whether all are sound. For one rectangle, NumPy's checks take longer than adding it."""
    are_sound, columns = True, lows.shape[1]
    for row in range(len(lows)):
        for column in range(columns):
            low, high = lows[row, column], highs[row, column]
            corners[row, column], corners[row, columns + column] = low, high
            are_sound &= -np.inf < low <= high < np.inf
    return are_sound


def encode_rectangles(fitted: FittedMeasure, low: Any, high: Any) -> Array:
    """Boxes to keep, each as its low corner and then its high one."""
    if fitted.transform is not None or not isinstance(fitted.formula, CoordinatewiseFormula):
        raise ValueError(
            f"A rectangle has no nearest point under {fitted.name} distance as nearkin works it out. "
            "Use euclidean, sqeuclidean, manhattan, chebyshev, minkowski or canberra."
        )
    if type(fitted.layout) is int and (lows := as_matrix(low)) is not None:
        highs = as_matrix(high)
        if highs is not None and lows.shape == highs.shape == (len(lows), fitted.layout):
            corners = np.empty((len(lows), 2 * fitted.layout))
            if _join_corners(as_plain_float64(lows), as_plain_float64(highs), corners):
                return corners
    corners = np.hstack(_read_corners(fitted, low, high))
    for name, corner in zip(("low", "high"), np.hsplit(corners, 2), strict=True):
        _refuse_open_sides(name, corner, fitted.layout)
    return corners


def _refuse_open_sides(name: str, corner: Array, layout: Layout) -> None:
    problem = "holds {}, but a rectangle that is kept needs finite corners."
    with reading(name):
        refuse_cells(corner, layout, lambda cells: ~np.isfinite(cells), problem)


def fit_rectangles(metric: Metric, low: Any, high: Any) -> tuple[FittedMeasure, Array]:
    """The measure as the low corners fit it, and the boxes to keep."""
    low = _as_rows(low)
    if (lows := as_matrix(low)) is not None:  # the measure would offer Gower, which takes no rectangles
        _refuse_open_sides("low", lows, lows.shape[1])
    fitted, _ = fit_metric(metric, low)
    return fitted, encode_rectangles(fitted, low, high)
