"""What a vote needs: the k nearest rows and all that tie with the k-th, with copies counted, not listed."""

from typing import Final, NamedTuple

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.search.collectors import Matches
from nearkin.search.scan import Progress, Scan

#: Distances that differ by no more than this share are tied. It covers summing columns in another order.
TIE_TOLERANCE: Final = 1e-12


class Neighborhoods(NamedTuple):
    """Query i owns the entries ``starts[i]:starts[i + 1]``, in order of distance and then id."""

    starts: Array
    distances: Array
    ids: Array  # the first copy of each distinct row
    counts: Array  # the identical rows that each entry stands for


def find_neighborhoods(
    scan: Scan,
    queries: Array,
    k: int,
    firsts: Array,
    counts: Array,
    own: bool,
    job: Job,
    progress: Progress | None,
) -> Neighborhoods:
    """``firsts`` and ``counts`` describe each row's copies. With ``own``, query i passes over row i."""

    def count_others(which: Array, ids: Array) -> Array:
        others: Array = counts[ids] - (ids == firsts[which]) if own else counts[ids]
        return others

    # A few rows beyond the k-th hold most ties, so few queries need a second search.
    distinct = len(scan.copies(job).distinct)
    width = min(distinct, k + own + 2 + k // 8)
    distances, ids = scan.nearest(queries, width, job, progress, distinct=True)
    every = np.arange(len(queries))
    kth = (count_others(every[:, None], ids).cumsum(axis=1) >= k).argmax(axis=1)
    cutoffs = np.nan_to_num(distances[every, kth] * (1 + TIE_TOLERANCE), nan=np.inf, posinf=np.inf)
    inside = distances <= cutoffs[:, None]

    unsure = np.flatnonzero(inside[:, -1] & (width < distinct))
    inside[unsure] = False
    matches = Matches(np.nonzero(inside)[0], distances[inside], ids[inside])
    if len(unsure):
        parts = scan.within(queries[unsure], cutoffs[unsure], job, distinct=True)
        matches = join([matches, *(part._replace(queries=unsure[part.queries]) for part in parts)])

    others = count_others(matches.queries, matches.ids)
    kept = others > 0
    starts = np.searchsorted(matches.queries[kept], np.arange(len(queries) + 1))
    return Neighborhoods(starts, matches.distances[kept], matches.ids[kept], others[kept])


def join(parts: list[Matches]) -> Matches:
    queries, distances, ids = (np.concatenate(field) for field in zip(*parts, strict=True))
    order = queries.argsort(kind="stable")
    return Matches(queries[order], distances[order], ids[order])
