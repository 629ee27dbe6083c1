"""Distances between given rows: one pair, or every pair."""

from typing import Any

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.threads import Job, count_threads
from nearkin.compiled.tiles import Array, as_plain_float64
from nearkin.measures import FittedMeasure, Metric, fit_metric
from nearkin.measures.base import Formula
from nearkin.measures.gower import GowerFormula
from nearkin.search.direct import CHUNK_VALUES
from nearkin.search.routes import CYCLES_PER_CALL
from nearkin.tables import as_row

_CYCLES_PER_TASK = CYCLES_PER_CALL / 8


@kernel
def _fill(formula: Formula, queries: Array, rows: Array, starts: Array, firsts: Array, out: Array) -> None:
    """Write each query's distances to the rows from its first on. That to row r goes to its start + r."""
    chunk = CHUNK_VALUES // rows.shape[1] + 1
    for begin in range(0, len(rows), chunk):
        for query in range(len(queries)):
            for row in range(max(begin, firsts[query]), min(begin + chunk, len(rows))):
                out[starts[query] + row] = formula.distance(rows[row], queries[query])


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
            "condensed=True is for the pairs within one table; leave out Y, or use condensed=False"
        )
    job = Job(count_threads(n_jobs))
    measure, rows = fit_metric(metric, X if Y is None else Y)
    rows = as_plain_float64(rows)
    queries = rows if Y is None else as_plain_float64(measure.encode(X))
    numbers = np.arange(len(queries))
    firsts = numbers + 1 if Y is None else np.zeros_like(numbers)
    starts = numbers * len(rows) - (firsts * (firsts + 1) // 2 if condensed else 0)
    out = np.zeros(len(rows) * (len(rows) - 1) // 2 if condensed else (len(queries), len(rows)))
    step = 1 + int(_CYCLES_PER_TASK / (len(rows) * measure.formula.cost(rows.shape[1])))
    step = max(step, min(16, int(8 * step)))  # several queries share each pass over the rows

    def fill(block: slice) -> None:
        _fill(measure.formula, queries[block], rows, starts[block], firsts[block], out.reshape(-1))
        if Y is None and not condensed:
            out[block, block] += out[block, block].T
            out[block.stop :, block] = out[block, block.stop :].T

    job.run_slices(fill, len(queries), step)
    return out


def _measure_pair(x: Any, y: Any, metric: Metric) -> tuple[FittedMeasure, float]:
    measure, row = fit_metric(metric, as_row(y))
    query = measure.encode(as_row(x))
    formula = measure.formula
    if measure is not metric and isinstance(formula, GowerFormula):
        raise ValueError(
            "Gower's distance needs a whole table's kinds and ranges, which two rows cannot give; "
            "pass metric=nearkin.measures.Gower().fit(table)"
        )
    zero, out = np.zeros(1, np.int64), np.empty(1)
    _fill(formula, as_plain_float64(query), as_plain_float64(row), zero, zero, out)
    return measure, float(out[0])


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
