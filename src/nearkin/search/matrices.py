"""The distance between every pair of rows."""

import math
from typing import Any

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job, count_threads
from nearkin.compiled.tiles import Array, as_plain_float64, lane_bits, store, tiled_zeros
from nearkin.measures import Metric, fit_metric
from nearkin.measures.base import ASK_AGAIN, Formula
from nearkin.measures.inputs import reading
from nearkin.search.frames import gather
from nearkin.search.routes import CYCLES_PER_CALL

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
    with reading("X"):
        queries = rows if Y is None else as_plain_float64(measure.encode(X))
    numbers = np.arange(len(queries))
    firsts = numbers + 1 if Y is None else np.zeros_like(numbers)
    starts = numbers * len(rows) - (firsts * (firsts + 1) // 2 if condensed else 0)
    mirrored = Y is None and not condensed
    out = _allocate((len(rows) * (len(rows) - 1) // 2,) if condensed else (len(queries), len(rows)), mirrored)
    pairs_per_task = 1 + int(_CYCLES_PER_TASK / measure.formula.cost(rows.shape[1]))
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
