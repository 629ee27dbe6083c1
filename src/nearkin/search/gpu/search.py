"""The search on a card, one shelf of rows at a time.

1. One pass over every pair keeps, for each query and tile, only the least bound.
2. Each query visits its best tiles, whose rows are bounded one by one. The formula measures the k best of
   those, and the furthest sets the query's limit.
3. The formula confirms the other rows that are within the limit, in those tiles and in any more that are.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.search.collectors import Collector
from nearkin.search.copies import Copies
from nearkin.search.gpu.card import card, download, upload, using_card
from nearkin.search.gpu.confirming import measure_pairs, offer_pairs
from nearkin.search.gpu.kernels import TILE, Sides, visit_tiles
from nearkin.search.gpu.screens import Block
from nearkin.search.gpu.shelves import Shelf, shelve
from nearkin.search.routes import Leg, Route

_MOST_VISITS = 2**18  # of a query to a tile, whose rows' bounds are held at once
_SPARE_TILES = 6

Pairs: TypeAlias = tuple[Array, Array, Array]  # query numbers, distances and row ids


class _Visits(NamedTuple):
    """Queries, the tile that each visited, and its rows' bounds. A row that is dealt with has NaN."""

    numbers: Tensor
    tiles: Tensor
    bounds: Tensor


class _Pass:
    """A block of queries at one shelf."""

    def __init__(self, shelf: Shelf, queries: Array, sent: Tensor, alive: Array | None, job: Job) -> None:
        self.rows, self.screen, self.job = shelf.rows, shelf.screen, job
        self.ids, points, summary = shelf.contents(job)
        self.block = Block(queries, self.screen.place(sent))
        lanes = torch.zeros(len(points) * TILE, dtype=torch.bool, device=card())
        lanes[: len(shelf.ids)] = True if alive is None else upload(alive[shelf.ids])
        self.sides = Sides(self.block.points, points, lanes)
        self.program = self.screen.program_for(self.block)
        self.least = self.screen.least(self.block, self.sides, summary, self.program)

    def visit(self, numbers: Tensor, tiles: Tensor) -> _Visits:
        return _Visits(numbers.int(), tiles.int(), visit_tiles(self.program, self.sides, numbers, tiles))

    def measured(self, visits: _Visits, places: Tensor) -> Pairs:
        """For some places among all the visits' bounds."""
        which = places // TILE
        ids = self.ids[visits.tiles[which] * TILE + places % TILE]
        numbers, ids = download(torch.stack([visits.numbers[which], ids]))
        return (
            numbers,
            measure_pairs(self.screen.formula, self.rows, self.block.queries, numbers, ids, self.job),
            ids,
        )

    def within(self, visits: _Visits, bars: Tensor) -> Pairs:
        passes = visits.bounds <= bars.to(visits.bounds.dtype)[visits.numbers, None]
        return self.measured(visits, passes.flatten().nonzero().flatten().int())

    def best_tiles(self, k: int, limits: Array) -> Iterator[Pairs]:
        """Some tiles beyond the k best come almost free now, and would each cost a reading later."""
        tiles = self.least.topk(
            min(k + min(k, _SPARE_TILES), self.least.shape[1]), largest=False, sorted=False
        ).indices
        self.least.scatter_(1, tiles, torch.nan)
        numbers = torch.arange(len(limits), device=card())[:, None]
        visits = self.visit(numbers.expand_as(tiles).flatten(), tiles.flatten())
        by_query = visits.bounds.view(len(limits), -1)
        best, places = by_query.topk(k, largest=False, sorted=False)  # NaN counts as the greatest
        places = (places + numbers * by_query.shape[1])[~best.isnan().any(1)].flatten()
        by_query.view(-1)[places] = torch.nan
        found = asked, distances, _ = self.measured(visits, places)
        limits[asked[::k]] = np.fmin(limits[asked[::k]], distances.reshape(-1, k).max(axis=1))
        yield found
        yield self.within(visits, self.screen.bars(self.block, limits))

    def other_tiles(self, limits: Array) -> Iterator[Pairs]:
        """In parts of bounded size, each under the limits as they are by then."""
        pending = [range(self.least.shape[1])]
        while pending:
            self.job.checkpoint()
            part, bars = pending.pop(), self.screen.bars(self.block, limits)
            tile_bars = self.screen.tile_bars(self.block, bars).to(self.least.dtype)
            is_due = self.least[:, part.start : part.stop] <= tile_bars[:, None]
            if (count := int(is_due.count_nonzero())) > _MOST_VISITS and len(part) > 1:
                step = max(1, len(part) // (1 + count // _MOST_VISITS))
                pending += [part[start : start + step] for start in range(0, len(part), step)]
            elif count:
                numbers, tiles = is_due.nonzero().unbind(1)
                yield self.within(self.visit(numbers, tiles + part.start), bars)


class CardSearch(NamedTuple):
    formula: Any
    shelves: list[Shelf]
    copies: tuple[Array, Array]  # for each later copy of a row: the first one's id, and its own
    job: Job

    @classmethod
    def build(cls, formula: Any, rows: Array, copies: Copies, job: Job) -> "CardSearch":
        laters = copies.following[copies.following >= 0]
        shelves = shelve(formula, rows, copies.distinct_ids(), job)
        return cls(formula, shelves, (copies.firsts()[laters], laters), job)

    def cost(self, queries: int) -> float:
        """Nothing, so that one thread drives it."""
        return 0.0

    def homes(self, queries: Array, job: Job) -> Array:
        return np.zeros(len(queries), np.int32)

    def route(self, queries: Array, homes: Array, following: Array) -> Route:
        queries = np.require(queries, requirements=["C", "W"])
        with using_card():
            sent = upload(queries, self.job)

        def advance(leg: Leg, collector: Collector) -> int:
            step, _, stride = leg
            shelf, limits, k = self.shelves[step], collector.limits[: len(queries)], collector.appetite()
            with using_card():
                at_shelf = _Pass(shelf, queries, sent, self._alive(collector.allowed, following), self.job)
                first = at_shelf.best_tiles(k, limits) if 0 < k <= len(shelf.ids) else ()
                for found in chain(first, at_shelf.other_tiles(limits)):
                    offer_pairs(collector, *found, following)
            return step + stride

        return Route(0, len(self.shelves), advance)

    def _alive(self, allowed: Array, following: Array) -> Array | None:
        """For the first copy of each row, whether any copy is allowed."""
        if not len(allowed) or not len(following):
            return allowed if len(allowed) else None
        firsts, laters = self.copies
        alive = allowed.copy()
        alive[firsts[allowed[laters]]] = True
        return alive
