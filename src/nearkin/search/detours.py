"""Whether a mask would send a batch of queries on long detours.

A search passes over each forbidden row that is nearer than a query's k-th allowed one. Under a scattered
mask those are few. Where the queries lie deep among forbidden rows, or among the removed copies of one
point, they can be most of the index, and it is then quicker to build a search of the allowed rows alone.
"""

from collections.abc import Callable
from typing import Final

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Rows, rows_at

#: So many queries can each pass over every row in the time of one build.
FEW_QUERIES: Final = 32

_QUERIES_PER_PROBE = 32  # the detours that the probes miss then cost about one build
_DEEPENING = 8


def has_long_detours(
    nearest_ids: Callable[[Rows, int], Array], queries: Rows, k: int, allowed: Array, count: int, rows: int
) -> bool:
    """``allowed`` flags the ids of ``count`` of the ``rows`` that ``nearest_ids`` finds, with no mask.

    Some queries look ever deeper for their k allowed rows, until that has cost a fair part of a build.
    """
    if (rows - count) * len(queries) <= FEW_QUERIES * rows:
        return False
    chosen = np.random.default_rng(0).integers(len(queries), size=len(queries) // _QUERIES_PER_PROBE)
    depth = (2 * k + 16) * rows // count  # under a scattered mask, nearly always enough
    while len(chosen) and depth * len(chosen) < rows:
        chosen = chosen[allowed[nearest_ids(rows_at(queries, chosen), depth)].sum(axis=1) < k]
        depth *= _DEEPENING
    return bool(len(chosen))
