"""What a store found, in the shapes that users get."""

from itertools import pairwise

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.search.collectors import Matches


def by_query(parts: list[Matches], queries: int, own: Array | None) -> tuple[list[Array], list[Array]]:
    """An array of distances and one of ids for each query, without its ``own`` id."""
    distances, ids = [np.empty(0)] * queries, [np.empty(0, np.int64)] * queries
    for part in parts:
        if own is not None:
            is_other = part.ids != own[part.queries]
            part = Matches(*(field[is_other] for field in part))
        starts, part_distances, part_ids = part.starts(), part.distances, part.ids
        numbers = part.queries[starts[:-1]].tolist()
        for query, (start, end) in zip(numbers, pairwise(starts.tolist()), strict=True):
            distances[query], ids[query] = part_distances[start:end], part_ids[start:end]
    return distances, ids


def without_own_rows(own: Array, distances: Array, ids: Array) -> tuple[Array, Array]:
    """Take each row out of its own neighbours, or else the last one: k + 1 copies may come before it."""
    rows, k = len(ids), ids.shape[1] - 1
    # The results close up within their own memory, a block at a time.
    kept = [found.ravel()[: rows * k].reshape(rows, k) for found in (distances, ids)]
    step = 1 + 2**16 // k
    for start in range(0, rows, step):
        block = slice(start, start + step)
        others = ids[block] != own[block, None]
        others[others.all(axis=1), -1] = False
        kept[0][block], kept[1][block] = (
            distances[block][others].reshape(-1, k),
            ids[block][others].reshape(-1, k),
        )
    return kept[0], kept[1]
