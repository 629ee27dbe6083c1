"""Distances between given rows: one pair, or every pair."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.threads import Job, count_threads
from nearkin.compiled.tiles import Array, as_plain_float64
from nearkin.measures import FittedMeasure, Metric, fit_metric
from nearkin.measures.base import Formula
from nearkin.search.direct import chunk_rows
from nearkin.search.routes import CYCLES_PER_CALL
from nearkin.tables import as_row, as_table

_CYCLES_PER_TASK = CYCLES_PER_CALL / 8
_LEAST_QUERIES_PER_TASK = 32  # which share each pass over the rows


@kernel
def _fill(
    formula: Formula, queries: Array, rows: Array, starts: Array, firsts: Array, chunk: int, out: Array
) -> None:
    """Write each query's distances to the rows from its first on. That to row r goes to its start + r."""
    for begin in range(0, len(rows), chunk):
        for query in range(len(queries)):
            for row in range(max(begin, firsts[query]), min(begin + chunk, len(rows))):
                out[starts[query] + row] = formula.distance(rows[row], queries[query])


@contextlib.contextmanager
def _reading(argument: str) -> Iterator[None]:
    """Say which of two arguments an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {argument}: {error}") from None


def pairwise(
    X: Any, Y: Any = None, metric: Metric = "auto", condensed: bool = False, *, n_jobs: int | None = None
) -> Array:
    """The distance between each row of ``X`` and each row of ``Y``, shaped ``(len(X), len(Y))``.

    Column kinds and statistics come from ``Y``, or from ``X`` when it is alone, and each distance is
    the one that ``Index(Y)`` reports. With ``X`` alone the diagonal is 0, and ``condensed`` gives only
    the pairs above it, in the order of SciPy's ``pdist``.

    >>> import nearkin as nk
    >>> nk.pairwise([[0, 0], [3, 4], [6, 8]], condensed=True)
    array([ 5., 10.,  5.])
    """
    if condensed and Y is not None:
        raise ValueError(
            "condensed=True is for the pairs within one table. Leave out Y, or use condensed=False."
        )
    job = Job(count_threads(n_jobs))
    measure, rows = fit_metric(metric, X if Y is None else Y)
    rows = as_plain_float64(rows)
    with _reading("X"):
        queries = rows if Y is None else as_plain_float64(measure.encode(X))
    numbers = np.arange(len(queries))
    firsts = numbers + 1 if Y is None else np.zeros_like(numbers)
    starts = numbers * len(rows) - (firsts * (firsts + 1) // 2 if condensed else 0)
    out = np.zeros(len(rows) * (len(rows) - 1) // 2 if condensed else (len(queries), len(rows)))
    pairs_per_task = 1 + int(_CYCLES_PER_TASK / measure.formula.cost(rows.shape[1]))
    height = max(1, min(len(queries), max(_LEAST_QUERIES_PER_TASK, pairs_per_task // len(rows))))
    width = max(height if Y is None else 1, pairs_per_task // height)

    def fill(corner: tuple[int, int]) -> None:
        top, left = corner
        down, across = slice(top, top + height), slice(left, left + width)
        places = starts[down] + left, firsts[down] - left
        _fill(measure.formula, queries[down], rows[across], *places, chunk_rows(rows.shape[1]), out.ravel())
        if Y is None and not condensed:
            out[across, down] += out[down, across].T  # what is not filled in is still 0

    tops = range(0, len(queries), height)
    job.run(fill, [(top, left) for top in tops for left in range(top if Y is None else 0, len(rows), width)])
    return out


def _measure_pair(x: Any, y: Any, metric: Metric) -> tuple[FittedMeasure, float]:
    x, y = as_row(x), as_row(y)
    measure, row = fit_metric(metric, y)
    with _reading("x"):
        query = measure.encode(x)
    if measure is not metric:
        _check_fit_on_y(measure, x)
    zero, out = np.zeros(1, np.int64), np.empty(1)
    _fill(measure.formula, as_plain_float64(query), as_plain_float64(row), zero, zero, 1, out)
    return measure, float(out[0])


def _check_fit_on_y(measure: FittedMeasure, x: Any) -> None:
    """Fitting on y alone is right only for a measure with no statistics, and if y has all x's columns."""
    if measure.measure.needs_a_table:
        raise ValueError(
            f"The {measure.name} distance needs a table's kinds and ranges, which two rows cannot give. "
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


def similarity(x: Any, y: Any, metric: Metric) -> float:
    """How alike two rows are, from 0 to 1: ``1 - distance`` for Gower, else ``1 / (1 + distance)``.

    >>> import nearkin as nk
    >>> nk.similarity([0, 0], [1, 2], metric="manhattan")
    0.25
    """
    measure, apart = _measure_pair(x, y, metric)
    return measure.measure.similarity(apart)
