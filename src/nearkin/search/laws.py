"""Trying the four laws of a metric on a user's own rows."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures import FittedMeasure, Metric, fit_metric
from nearkin.measures.sparse import SparseFormula
from nearkin.search.copies import find_copies
from nearkin.search.matrices import pairwise
from nearkin.tables import as_table, is_sparse

_TOLERANCE = 1e-9


class CounterExample(NamedTuple):
    law: str
    rows: tuple[int, ...]
    reason: str


def _equal_rows(sample: Any, measure: FittedMeasure) -> Array:
    """Whether each two rows are the same, in the columns that the measure uses."""
    if isinstance(measure.formula, SparseFormula) and len(measure.formula.factors):
        sample = sample.multiply(measure.formula.factors > 0)
    cells = measure.measure.read_more(sample, measure.layout)
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "f":
        cells = np.where(np.isnan(cells), np.nan, cells + 0.0)  # one NaN, and one zero
    elif isinstance(cells, np.ndarray):
        cells = cells.astype(np.int64)
    firsts = find_copies(cells, Job(1)).firsts()
    equal: Array = firsts[:, None] == firsts
    return equal


def check_laws(X: Any, metric: Metric = "auto", max_rows: int = 400) -> list[CounterExample]:
    """A counter-example for each law of a metric that the measure breaks on these rows.

    The laws are "non-negativity", "identity" (only equal rows are 0 apart), "symmetry" and "triangle".
    Every triple of rows is tried, in a seeded sample if there are more than ``max_rows``. An empty list
    proves nothing about other rows: ``measure.laws`` says what always holds.

    >>> import nearkin as nk
    >>> nk.check_laws([[0], [1], [2]], "sqeuclidean")
    [CounterExample(law='triangle', rows=(0, 1, 2), reason='d(0, 2) = 4 > d(0, 1) + d(1, 2) = 1 + 1')]
    """
    if max_rows < 3:
        raise ValueError(f"max_rows must be at least 3, for a triangle, not {max_rows!r}.")
    measure, rows = fit_metric(metric, X)
    ids = np.sort(np.random.default_rng(0).choice(len(rows), min(len(rows), max_rows), replace=False))
    sample = X.tocsr()[ids] if is_sparse(X) else X[ids] if type(X) is np.ndarray else as_table(X).take(ids)
    distances = pairwise(sample, sample, measure)
    equal = _equal_rows(sample, measure)

    lowered = distances * np.where(distances > 0, 1 - _TOLERANCE, 1 + _TOLERANCE)

    def d(first: int, second: int) -> str:
        return f"d({ids[first]}, {ids[second]})"

    found: list[CounterExample] = []
    for law, broken, remark in (
        ("non-negativity", distances < 0, ""),
        ("identity", (distances == 0) & ~equal, ", though the rows differ"),
        ("identity", (distances > 0) & equal, ", though the rows are equal"),
        ("symmetry", lowered > distances.T, ", more than the other way round"),
    ):
        if broken.any() and all(example.law != law for example in found):
            a, b = np.argwhere(broken)[0]
            found.append(
                CounterExample(law, (int(ids[a]), int(ids[b])), f"{d(a, b)} = {distances[a, b]:g}{remark}")
            )
    for via in range(len(ids)):
        with np.errstate(over="ignore"):
            broken = lowered > distances[:, via, None] + distances[via]
        if broken.any():
            a, b = np.argwhere(broken)[0]
            detour = f"{d(a, via)} + {d(via, b)} = {distances[a, via]:g} + {distances[via, b]:g}"
            triple = (int(ids[a]), int(ids[via]), int(ids[b]))
            return [*found, CounterExample("triangle", triple, f"{d(a, b)} = {distances[a, b]:g} > {detour}")]
    return found
