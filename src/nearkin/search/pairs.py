"""The distance, and the similarity, between one pair of rows."""

import functools
from collections.abc import Callable
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from nearkin.compiled.decorators import kernel, specialised
from nearkin.compiled.tiles import Array
from nearkin.measures import Euclidean, FittedMeasure, Measure, Metric
from nearkin.measures.conversions import Conversion
from nearkin.measures.formulas import ASK_AGAIN, MatrixFormula, is_compiled
from nearkin.measures.names import as_measure
from nearkin.measures.preparation import Step
from nearkin.search.blocks import measure_all
from nearkin.search.matrices import encode_both
from nearkin.tables import as_matrix, as_row, as_table, is_sparse

_EXACT_INTEGERS = 2.0**53
_PLAIN_ROWS = (np.ndarray, list, tuple)


@kernel
def _plain_distance(formula: MatrixFormula, step: Step | None, x: Array, y: Array, lines: Array) -> float:
    """One pair's distance, or ASK_AGAIN for values that need checking, or that may have been rounded."""
    usable = True
    for side in range(2):
        row, inexact = y if side else x, 0
        for column in range(len(row)):
            inexact += not abs(row[column]) < _EXACT_INTEGERS
        usable &= not inexact
        if step is not None:
            usable = usable and step.prepare(row, lines[side])
    if step is not None:
        x, y = lines[0], lines[1]
    return formula.distance(y, x) if usable else ASK_AGAIN


class _Shortcut(NamedTuple):
    measure: Measure
    distance: Callable[[Array, Array, Array], float]
    scratch: tuple[int, int]


@functools.lru_cache(maxsize=64)
def _shortcut(metric: Metric, columns: int) -> _Shortcut | None:
    """One call for two plain rows of this width. Reading them as tables takes fifty times as long."""
    fitted = (
        metric
        if isinstance(metric, FittedMeasure)
        else (as_measure(metric) or Euclidean()).fit_width(columns)
    )
    if (
        not fitted
        or type(fitted.layout) is not int
        or fitted.layout != columns
        or not is_compiled(fitted.formula)
    ):
        return None
    parts = fitted.measure.for_pairs(fitted)
    if not parts:
        return None
    call: Any = specialised(_plain_distance, *parts, np.empty(2), np.empty(2), np.empty((2, 2)))
    return _Shortcut(fitted.measure, functools.partial(call, *parts), (2, parts[1].width if parts[1] else 0))


def as_plain_pair(x: Any, y: Any) -> tuple[Array, Array] | None:
    """Two bare rows of numbers, of one length, as arrays. The long way names any mistake in others."""
    if type(x) not in _PLAIN_ROWS or type(y) not in _PLAIN_ROWS:
        return None
    try:
        x, y = np.asarray(x), np.asarray(y)
    except (TypeError, ValueError):
        return None
    are_numbers = x.dtype.kind in "biuf" and y.dtype.kind in "biuf"
    return (x, y) if are_numbers and x.ndim == y.ndim == 1 and len(x) == len(y) > 0 else None


def _measure_plain_pair(x: Array, y: Array, metric: Metric) -> tuple[Measure, float] | None:
    try:
        shortcut = _shortcut(metric, len(x))
    except (TypeError, ValueError):  # a mistake, or settings that cannot be a key
        return None
    if shortcut is None:
        return None
    apart = shortcut.distance(
        np.ascontiguousarray(x, np.float64), np.ascontiguousarray(y, np.float64), np.empty(shortcut.scratch)
    )
    return (shortcut.measure, apart) if 0 <= apart < np.inf else None


def _measure_pair(x: Any, y: Any, metric: Metric) -> tuple[Measure, float]:
    if (pair := as_plain_pair(x, y)) and (found := _measure_plain_pair(*pair, metric)):
        return found
    chosen = as_measure(metric)
    if chosen and chosen.takes_single_values:
        x, y = (
            [value] if np.isscalar(value) or isinstance(value, date | None) else value for value in (x, y)
        )
    x, y = as_row(x), as_row(y)
    if (
        chosen
        and chosen.takes_labels
        and as_matrix(x) is None
        and as_matrix(y) is not None
        and not is_sparse(x)
    ):
        y = as_table(y)  # its numbers are labels like those of x
    measure, query, row = encode_both(x, y, metric, "x")
    if not isinstance(metric, FittedMeasure):
        _check_fit_on_y(measure, x)
    return measure.measure, float(measure_all(measure.formula, query, row)[0, 0])


def _check_fit_on_y(measure: FittedMeasure, x: Any) -> None:
    """Fitting on y alone is right only for a measure with no statistics, and if y has all x's columns."""
    if measure.measure.needs_a_table:
        raise ValueError(
            f"The {measure.name} distance needs a whole table's statistics, which two rows cannot give. "
            f"Pass metric=nearkin.measures.{type(measure.measure).__name__}().fit(table)."
        )
    if measure.named and len(names := as_table(x).names) > len(measure.columns):
        extra = [name for name in names if name not in measure.columns]
        raise ValueError(f"x has columns that y lacks: {extra}. Give both rows the same columns.")


def distance(x: Any, y: Any, metric: Metric = "euclidean") -> float:
    """The distance between two rows: sequences, arrays, dicts, pandas rows, sparse rows or one-row tables.

    A measure that needs a table's statistics must be fitted first.

    >>> import nearkin as nk
    >>> nk.distance([0, 0], [3, 4])
    5.0
    >>> gower = nk.measures.Gower().fit({"age": [20, 30, 60], "plan": ["basic", "plus", "basic"]})
    >>> nk.distance({"age": 20, "plan": "basic"}, {"age": 30, "plan": "plus"}, metric=gower)
    0.625
    """
    return _measure_pair(x, y, metric)[1]


def similarity(
    x: Any, y: Any, metric: Metric = "cosine", conversion: Conversion | Callable[[Any], Any] | None = None
) -> float:
    """How alike two rows are: the measure's own similarity, or a conversion of its distance.

    That is ``1 - distance`` for a measure that comes from a similarity, such as cosine, Jaccard or Gower,
    and otherwise ``1 / (1 + distance)``.

    >>> import nearkin as nk
    >>> nk.similarity([1, 0], [0, 5]), nk.similarity([0, 0], [1, 2], metric="manhattan")
    (0.0, 0.25)
    >>> nk.similarity([0, 0], [1, 2], "manhattan", nk.conversions.negation())
    -3.0
    """
    measure, apart = _measure_pair(x, y, metric)
    if conversion is None:
        return measure.similarity(apart)
    return float((Conversion(conversion) if callable(conversion) else conversion).to_similarity(apart))
