"""The search with no screen and nothing to build: the formula on every row, a block at a time."""

import math
import threading
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.ranks import NO_BAR, bar_for, upper_bits
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array, count_tiles, first_lane, lane_bits, load
from nearkin.measures.formulas import Formula, Rows, is_compiled
from nearkin.search.blocks import measure_block
from nearkin.search.collectors import Collector, offer_copies
from nearkin.search.routes import CYCLES_PER_CALL, Leg, Route, coprime_jump

_BLOCK_PAIRS = 2**16  # their distances stay in the second cache until they are offered
_PYTHON_BLOCK_PAIRS = 2**18  # a formula that Python calls has more to set up for each block
_SAMPLED_PER_NEIGHBOR = 64
_LEAST_STEPS = 8  # so that threads can share the rows for a lone query
_LEAST_CYCLES_PER_STEP = 3e5


@kernel
def _offer_block(distances: Array, ids: Array, following: Array, collector: Collector, jump: int) -> None:
    """Each query's line of distances is padded to whole tiles."""
    tiles, wanted = (len(ids) + TILE - 1) // TILE, collector.appetite()
    sampled = min(tiles, 1 + _SAMPLED_PER_NEIGHBOR * wanted // TILE)
    for query in range(len(distances)):
        line, tile = distances[query], 0
        # With no limit yet it would keep each row that it meets. So the nearest go first, and set one.
        is_opening = 0 < 2 * wanted <= len(ids) and collector.limits[query] == np.inf
        for at in range(len(ids), tiles * TILE if is_opening else 0):
            line[at] = np.inf
        bar = bar_for(wanted, line, sampled) if is_opening else NO_BAR
        for step in range(2 * tiles if is_opening else tiles):
            if step == tiles:
                collector.tighten(query)
            found = load(line, tile, 0)
            nearer = lane_bits(upper_bits(found) <= bar)[0]
            lanes = lane_bits((found <= collector.limits[query]) | (found != found))[0]
            lanes &= nearer if step < tiles else ~nearer
            while lanes:
                at = tile * TILE + first_lane(lanes)
                if at < len(ids):
                    # A NaN or a zero with its sign bit set would rank before everything.
                    offer_copies(collector, query, abs(line[at]), ids[at], following)
                lanes &= lanes - 1
            tile += jump - (tiles if tile + jump >= tiles else 0)


def _refuse_negatives(distances: Array, ids: Array) -> None:
    if np.fmin.reduce(distances, None) < 0:
        query, at = np.argwhere(distances < 0)[0]
        raise ValueError(
            f"The metric gave {distances[query, at]:g} for row {ids[at]}, but a search needs distances of "
            "0 or more. Turn a similarity into a distance, for example with nearkin.conversions."
        )


class DirectSearch(NamedTuple):
    formula: Formula
    rows: Rows
    ids: Array  # the rows to measure

    def cost(self, queries: int) -> float:
        return queries * len(self.ids) * self.formula.cost(self.rows.shape[1])

    def homes(self, queries: Rows, job: Job) -> Array:
        return np.zeros(len(queries), np.int32)

    def route(self, queries: Rows, homes: Array, following: Array) -> Route:
        cycles = self.cost(len(queries))
        parts = max(
            1,
            min(_LEAST_STEPS, cycles / _LEAST_CYCLES_PER_STEP),
            cycles / CYCLES_PER_CALL,
            len(queries)
            * len(self.ids)
            / (_BLOCK_PAIRS if is_compiled(self.formula) else _PYTHON_BLOCK_PAIRS),
        )
        chunk = max(TILE, 2 ** math.ceil(math.log2(len(self.ids) / parts)))
        steps = -(-len(self.ids) // chunk)
        jump = coprime_jump(steps)
        # One for each thread, since fresh pages would cost as much as the distances.
        blocks: dict[int, Array] = {}

        def advance(leg: Leg, collector: Collector) -> int:
            step, _, stride = leg
            ids = self.ids[step * jump % steps * chunk :][:chunk]
            if (distances := blocks.get(threading.get_ident())) is None:
                distances = blocks[threading.get_ident()] = np.empty((len(queries), chunk))
            measure_block(self.formula, queries, self.rows, ids, distances)
            if not is_compiled(self.formula):
                _refuse_negatives(distances[:, : len(ids)], ids)
            _offer_block(distances, ids, following, collector, coprime_jump(count_tiles(len(ids))))
            return step + stride

        return Route(0, steps, advance)
