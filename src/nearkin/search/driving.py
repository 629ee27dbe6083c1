"""Each kind of query, answered by any way of searching: in blocks, on threads, into collectors."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from nearkin.compiled.memory import require_room_to_grow
from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Rows, as_plain, rows_at
from nearkin.search.collectors import Matches, Nearest, Within
from nearkin.search.copies import NO_COPIES
from nearkin.search.devices import gpu_block
from nearkin.search.routes import LEAST_CYCLES_TO_SHARE, Search, deal
from nearkin.search.stores import Request

#: Searches for the queries with these numbers into a collector. Returns it, and any branches of it.
_Collect: TypeAlias = Callable[[Array, Any], list[Any]]

_USUAL_BLOCK, _LARGEST_BLOCK = 512, 8192
_BLOCK_CYCLES_PER_ROW = 1.3e5  # keeps a block's codes in cache, and its longest kernel call short
_LEAST_BLOCK_CYCLES = 4e6  # beside which the Python around a block is slight
_CACHED_RESULTS, _BLOCK_RESULTS = 2**15, 2**18
_SMALLER_RADII = "Use a smaller radius, or ask for fewer queries at a time."
_ONLY_QUERY = np.zeros(1, np.int64)


def find_nearest(
    way: Search,
    queries: Rows,
    k: int,
    request: Request,
    following: Array = NO_COPIES,
    limits: Array | None = None,
    guess: Callable[[Array], Array] | None = None,
) -> tuple[Array, Array]:
    """The k nearest rows of each query, as far as they are allowed and within its limit.

    ``guess`` gives limits, for some queries by number, that probably hold k rows. Each is checked.
    """
    distances, ids = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
    if len(queries) == 1 and not guess and way.cost(1) < LEAST_CYCLES_TO_SHARE:
        # Dealing it out as a block would take longer than the search.
        nearest = Nearest.empty(1, k, np.inf if limits is None else limits, request.allowed)
        route = way.route(as_plain(queries), way.homes(queries, request.job), following)
        Nearest.merge(route.collect(nearest, 1, request.job), _ONLY_QUERY, distances, ids)
        if request.progress:
            request.progress(1)
        return distances, ids

    def answer(which: Array, collect: _Collect) -> None:
        def search(which: Array, limits: Array | float) -> None:
            empty = Nearest.empty(len(which), k, limits, request.allowed)
            Nearest.merge(collect(which, empty), which, distances, ids)

        if guess and limits is None:
            search(which, guesses := guess(which))
            which = which[~(distances[which, -1] <= guesses) & (guesses < np.inf)]
        if len(which):
            search(which, np.inf if limits is None else limits[which])

    _in_blocks(way, queries, answer, k, following, request)
    return distances, ids


def find_within(
    way: Search, queries: Rows, radii: Array, request: Request, following: Array = NO_COPIES
) -> list[Matches]:
    """The rows within each query's radius, in parts. All of one query's matches are in one part."""
    parts = []
    usual_count, listed = 0.0, 0  # one query's matches, lately, and those of all the queries so far

    def answer(block: Array, collect: _Collect) -> None:
        nonlocal usual_count, listed
        pending = [block]
        while pending:
            which = pending.pop()
            expected = int(1.5 * usual_count * len(which))
            if expected > _BLOCK_RESULTS and len(which) > 1:
                pending += np.array_split(which, min(len(which), 1 + expected // _BLOCK_RESULTS))
                continue
            room, found = 0, max(expected, _BLOCK_RESULTS) // 2 + 1
            while found > room and (not room or len(which) == 1):
                room = 2 * found
                branches = collect(which, Within.empty(radii[which], room, request.allowed))
                found = sum(int(branch.found[0]) for branch in branches)
            usual_count = found / len(which)
            if found > room:
                pending += np.array_split(which, 2)
            else:
                listed += found
                # A quarter as much again must fit.
                require_room_to_grow(found, listed, 6, "Listing more rows within these radii", _SMALLER_RADII)
                matches = Within.merge(branches)
                parts.append(matches._replace(queries=which[matches.queries]))

    _in_blocks(way, queries, answer, 1, following, request)
    return parts


def _in_blocks(
    way: Search,
    queries: Rows,
    answer: Callable[[Array, _Collect], None],
    results_each: int,
    following: Array,
    request: Request,
) -> None:
    if not len(queries):
        return
    job = request.job
    homes, is_on_gpu = way.homes(queries, job), job.device == "cuda"

    def answer_block(numbers: Array, shares: int) -> None:
        def collect(which: Array, collector: Any) -> list[Any]:
            # A GPU takes queries in their own order and type, since a copy would take as long as its search.
            block = queries[which[0] : which[-1] + 1] if is_on_gpu else as_plain(rows_at(queries, which))
            return way.route(block, homes[which], following).collect(collector, shares, job)

        answer(numbers, collect)

    if is_on_gpu:
        wanted = gpu_block(queries.shape[1])
    else:
        by_width = min(_USUAL_BLOCK, _BLOCK_CYCLES_PER_ROW / way.formula.cost(queries.shape[1]))
        by_cost = min(_LARGEST_BLOCK, _LEAST_BLOCK_CYCLES / way.cost(1), _CACHED_RESULTS / results_each)
        wanted = int(max(by_width, by_cost))
    largest_block = max(1, min(wanted, _BLOCK_RESULTS // results_each))
    deal(
        homes.argsort(kind="stable"),
        largest_block,
        way.cost(len(queries)),
        answer_block,
        job,
        request.progress,
    )
