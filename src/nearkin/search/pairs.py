"""The distance, and the similarity, between one pair of rows."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.tiles import Array, as_plain_float64
from nearkin.measures import FittedMeasure, Metric, fit_metric
from nearkin.measures.base import ASK_AGAIN, Formula
from nearkin.measures.conversions import Conversion
from nearkin.measures.inputs import reading
from nearkin.tables import as_row, as_table


@kernel
def _distance(formula: Formula, x: Array, y: Array, unchecked: bool) -> float:
    """One pair's distance, or ASK_AGAIN for a gap or infinity that nothing has checked for."""
    unusable = False
    for column in range(len(x) if unchecked else 0):
        unusable |= not (math.isfinite(x[column]) & math.isfinite(y[column]))
    return ASK_AGAIN if unusable else formula.distance(y, x)


@functools.lru_cache(maxsize=64)
def _ready_made(name: str, columns: int) -> FittedMeasure | None:
    """The named measure, if it takes any finite rows of this width just as they are."""
    with contextlib.suppress(ValueError):
        fitted, _ = fit_metric(name, np.zeros((1, columns)))
        return None if fitted.transform or fitted.measure.needs_a_table else fitted
    return None


def _measure_pair(x: Any, y: Any, metric: Metric) -> tuple[FittedMeasure, float]:
    # For two arrays, reading them as tables would take ten times as long as all the rest.
    if type(x) is type(y) is np.ndarray and type(metric) is str and x.shape == y.shape == (x.size,):
        ready = _ready_made(metric, len(x)) if x.dtype == y.dtype == np.float64 else None
        if ready and (apart := _distance(ready.formula, as_plain_float64(x), as_plain_float64(y), True)) >= 0:
            return ready, apart
    x, y = as_row(x), as_row(y)
    measure, row = fit_metric(metric, y)
    with reading("x"):
        query = measure.encode(x)
    if measure is not metric:
        _check_fit_on_y(measure, x)
    return measure, _distance(measure.formula, as_plain_float64(query)[0], as_plain_float64(row)[0], False)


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
    """The distance between two rows: sequences, arrays, dicts, pandas rows or one-row tables.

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

    That is the cosine or the correlation for those measures, ``1 - distance`` for Gower, and otherwise
    ``1 / (1 + distance)``.

    >>> import nearkin as nk
    >>> nk.similarity([1, 0], [0, 5]), nk.similarity([0, 0], [1, 2], metric="manhattan")
    (0.0, 0.25)
    >>> nk.similarity([0, 0], [1, 2], "manhattan", nk.conversions.negation())
    -3.0
    """
    measure, apart = _measure_pair(x, y, metric)
    if conversion is None:
        return measure.measure.similarity(apart)
    return float((Conversion(conversion) if callable(conversion) else conversion).to_similarity(apart))
