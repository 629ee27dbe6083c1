"""The processor's part: the float64 formula on the pairs that the card lists."""

from typing import Any

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.rows import fetch_soon
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.search.collectors import Collector, offer_copies

_PAIRS_AHEAD = 4  # a pair's row is fetched from memory while the ones before it are measured
_TASK_CYCLES, _FETCH_CYCLES = 2e6, 100


@kernel
def _measure_pairs(formula: Any, rows: Array, queries: Array, numbers: Array, ids: Array, out: Array) -> None:
    for pair in range(len(ids)):
        fetch_soon(rows[ids[min(pair + _PAIRS_AHEAD, len(ids) - 1)]])
        out[pair] = formula.distance(rows[ids[pair]], queries[numbers[pair]])


def measure_pairs(formula: Any, rows: Array, queries: Array, numbers: Array, ids: Array, job: Job) -> Array:
    """The distance from each listed query to the row that is listed with it. Both lists are int32."""
    out = np.empty(len(ids))
    step = 1 + int(_TASK_CYCLES / (_FETCH_CYCLES + formula.cost(rows.shape[1])))
    job.run_slices(
        lambda part: _measure_pairs(formula, rows, queries, numbers[part], ids[part], out[part]),
        len(ids),
        step,
    )
    return out


@kernel
def offer_pairs(collector: Collector, numbers: Array, distances: Array, ids: Array, following: Array) -> None:
    for pair in range(len(ids)):
        offer_copies(collector, numbers[pair], distances[pair], ids[pair], following)
