"""Distances between given rows: one pair, or every pair."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job, count_threads
from nearkin.compiled.tiles import Array, as_plain_float64, lane_bits, store, tiled_zeros
from nearkin.measures import FittedMeasure, Metric, fit_metric
from nearkin.measures.base import ASK_AGAIN, Formula
from nearkin.measures.conversions import Conversion
from nearkin.search.frames import gather
from nearkin.search.routes import CYCLES_PER_CALL
from nearkin.tables import as_row, as_table

_CYCLES_PER_TASK = CYCLES_PER_CALL / 2
_LEAST_QUERIES_PER_TASK = 256  # which share the work of laying the rows out in tiles
_CHUNK_VALUES = 3 * 2**10  # of rows, that stay in the nearest cache while the queries pass


@kernel
def _fill(
    formula: Formula,
    queries: Array,
    rows: Array,
    starts: Array,
    firsts: Array,
    tiled: Array,
    line: Array,
    out: Array,
) -> None:
    """Write each query's distances to the rows from its first on. That to row r goes to its start + r."""
    for begin in range(0, len(rows), len(line)):
        end = min(begin + len(line), len(rows))
        for row in range(begin, end, TILE):
            gather(rows, range(row, min(row + TILE, end)), range(rows.shape[1]), tiled, (row - begin) // TILE)
        for query in range(len(queries)):
            first = max(begin, firsts[query])
            unsure = 0
            for tile in range((first - begin) // TILE, (end - begin + TILE - 1) // TILE):
                distances = formula.tile_distances(queries[query], tiled, tile)
                store(line, tile, 0, distances)
                unsure |= lane_bits(distances == ASK_AGAIN)[0]
            found, places = line[first - begin : end - begin], out[starts[query] + first :]
            for at in range(len(found)):
                places[at] = found[at]
            for at in range(len(found) if unsure else 0):
                if found[at] == ASK_AGAIN:
                    places[at] = formula.distance(rows[first + at], queries[query])


@kernel
def _distance(formula: Formula, x: Array, y: Array, unchecked: bool) -> float:
    """One pair's distance, or ASK_AGAIN for a gap or infinity that nothing has checked for."""
    unusable = False
    for column in range(len(x) if unchecked else 0):
        unusable |= not (math.isfinite(x[column]) & math.isfinite(y[column]))
    return ASK_AGAIN if unusable else formula.distance(y, x)


@contextlib.contextmanager
def _reading(argument: str) -> Iterator[None]:
    """Say which of two arguments an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {argument}: {error}") from None


def _allocate(shape: tuple[int, ...], zeroed: bool) -> Array:
    try:
        return np.zeros(shape) if zeroed else np.empty(shape)
    except MemoryError:
        raise MemoryError(
            f"These distances would take {8 * math.prod(shape) / 1e9:,.1f} GB. Use Index for the nearest "
            "rows, or call pairwise on blocks of X with a fitted measure."
        ) from None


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
    mirrored = Y is None and not condensed
    out = _allocate((len(rows) * (len(rows) - 1) // 2,) if condensed else (len(queries), len(rows)), mirrored)
    pairs_per_task = 1 + int(_CYCLES_PER_TASK / measure.formula._cost(rows.shape[1]))
    height = max(1, min(len(queries), max(_LEAST_QUERIES_PER_TASK, pairs_per_task // len(rows))))
    width = max(height if Y is None else 1, pairs_per_task // height)

    def fill(corner: tuple[int, int]) -> None:
        top, left = corner
        down, across = slice(top, top + height), slice(left, left + width)
        places = starts[down] + left, firsts[down] - left
        tiled = tiled_zeros(max(1, _CHUNK_VALUES // (TILE * rows.shape[1])), rows.shape[1], np.float64)
        scratch = tiled, np.empty(len(tiled) * TILE)
        _fill(measure.formula, queries[down], rows[across], *places, *scratch, out.ravel())
        if mirrored:
            out[across, down] += out[down, across].T  # what is not filled in is still 0

    tops = range(0, len(queries), height)
    job.run(fill, [(top, left) for top in tops for left in range(top if Y is None else 0, len(rows), width)])
    return out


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
    with _reading("x"):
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
