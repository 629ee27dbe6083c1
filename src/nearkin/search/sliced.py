"""The search of packed bits, which counts shared ones for hundreds of rows with each instruction.

Rows are sorted by their number of ones and cut into blocks. A block keeps each column as a *slice*, with
one bit for each row. Adding up the slices of the columns where a query has a 1 gives its shared ones
with every row, in binary, one *plane* for each digit. A row can be within the limit only if that count
reaches a number that holds for the whole block, and the formula measures those that do.
"""

from typing import Final, NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.rows import fetch_soon
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import (
    Array,
    count_tiles,
    first_lane,
    float64_tile,
    int32_tile,
    lane_bits,
    load,
    load_at,
    store,
    tiled_zeros,
)
from nearkin.compiled.vectors import Vector, maximum, minimum, where
from nearkin.measures.bits import WORD_BITS, CountsFormula
from nearkin.search.collectors import Collector, offer_copies
from nearkin.search.routes import CYCLES_PER_CALL, Leg, Route, coprime_jump

_LANE_BITS = 32

#: Bit b of lane l of a slice belongs to the row at place b * TILE + l.
BLOCK_ROWS: Final = _LANE_BITS * TILE

_GROUP_DIGITS = 4
_GROUP = 2**_GROUP_DIGITS  # slices that are added at a time
# Limits start infinite and fall fastest at first, so the first block is taken in three growing parts.
_OPENING_LANES = (0b1, 0b1110, ~0b1111)
_OPENING = len(_OPENING_LANES)
_QUERIES_PER_PASS = 3  # reading slices from memory takes as long as adding them up for so many queries
_TASK_WORDS = 2**16
_SLACK = 1 + 1e-12  # rounding need not keep the order of nearly equal distances


class Blocks(NamedTuple):
    ids: Array  # by block and place; -1 in the spare places
    fewest: Array  # ones in any row of each block
    most: Array
    slices: Array  # tiled by block, with a last slice of zeros


class Probes(NamedTuple):
    """A block of queries."""

    words: Array
    ones: Array  # as floats, padded to whole tiles
    starts: Array
    offsets: Array  # where in a block each query's slices start, padded to whole groups with that of zeros


class _Sieve(NamedTuple):
    """One thread's working space."""

    needs: Array  # of a tile of queries
    carries: Array
    hits: Array  # pairs of query and row, which are fetched from memory while the next are found


def _transpose_bits(words: Array) -> None:
    """Along the axis before the last, turn bit b of word w into bit w of word b, by swapping quarters."""
    for span in (16, 8, 4, 2, 1):
        halves = words.reshape(-1, 2, span * TILE)
        first, second = halves[:, 0], halves[:, 1]
        differences = (first >> span ^ second) & (0xFFFFFFFF // (2**span + 1))
        second ^= differences
        first ^= differences << span


def _lay_out(rows: Array, ids: Array, job: Job) -> Blocks:
    ids = ids[rows[ids, -1].argsort(kind="stable")]
    count, words = -(-len(ids) // BLOCK_ROWS), rows.shape[1] - 1
    places = np.full((count, BLOCK_ROWS), -1, np.int32)
    places.ravel()[: len(ids)] = ids
    slices = tiled_zeros(count, words * WORD_BITS + 1, np.int32)

    def lay(part: slice) -> None:
        halves = rows.take(places[part], axis=0).view(np.int32)[:, :, :-2]
        by_word = np.ascontiguousarray(halves.transpose(0, 2, 1))
        _transpose_bits(by_word.view(np.uint32))
        slices[part, :-1] = by_word.reshape(len(by_word), -1, TILE)

    job.run_slices(lay, count, 1 + _TASK_WORDS // (BLOCK_ROWS * words))
    lasts = np.minimum(np.arange(1, count + 1) * BLOCK_ROWS, len(ids)) - 1
    return Blocks(places, rows[places[:, 0], -1], rows[ids[lasts], -1], slices)


@kernel
def _list_ones(words: Array, starts: Array, offsets: Array) -> None:
    for query in range(len(words)):
        place = starts[query]
        for word in range(words.shape[1] - 1):
            bits = words[query, word]
            while bits:
                offsets[place] = (word * WORD_BITS + first_lane(bits)) * TILE
                place, bits = place + 1, bits & (bits - 1)


def _probe(queries: Array) -> Probes:
    ones = np.zeros(count_tiles(len(queries)) * TILE)
    ones[: len(queries)] = queries[:, -1]
    starts = np.zeros(len(queries) + 1, np.int64)
    np.cumsum(-(-queries[:, -1] // _GROUP) * _GROUP, out=starts[1:])
    offsets = np.full(starts[-1], (queries.shape[1] - 1) * WORD_BITS * TILE, np.uint32)
    _list_ones(queries, starts, offsets)
    return Probes(queries, ones, starts, offsets)


@inlined
def _ones_needed(formula: CountsFormula, ones: Vector, fewest: int, limits: Vector) -> Vector:
    """For a tile of queries, the fewest shared ones that could bring a row of a block within the limit.

    With that many shared, no row is nearer than one that has as few other ones as the block allows. More
    shared ones are never further, so a bisection finds the number.
    """
    needed, step = float64_tile(0.0), 1
    while 2 * step <= formula.bits + 1:
        step *= 2
    while step:
        shared = needed + (step - 1)
        too_far = (shared <= ones) & (
            formula.from_ones(shared, maximum(shared, fewest), ones) > limits * _SLACK
        )
        needed, step = where(too_far, shared + 1, needed), step // 2
    return needed


@inlined
def _add(plane: Vector, first: Vector, second: Vector) -> tuple[Vector, Vector]:
    """The sum and the carry of three bits."""
    either = first ^ second
    return plane ^ either, (first & second) | (plane & either)


@inlined
def _slice(slices: Array, offsets: Array, at: int) -> Vector:
    return load_at(slices, offsets[np.uint64(at)])


@inlined
def _add_four(
    ones: Vector, twos: Vector, slices: Array, offsets: Array, at: int
) -> tuple[Vector, Vector, Vector]:
    ones, first = _add(ones, _slice(slices, offsets, at), _slice(slices, offsets, at + 1))
    ones, second = _add(ones, _slice(slices, offsets, at + 2), _slice(slices, offsets, at + 3))
    twos, carry = _add(twos, first, second)
    return ones, twos, carry


@inlined
def _digit(number: int, digit: int) -> Vector:
    return int32_tile(-(number >> digit & 1))


@inlined
def _reaching(slices: Array, offsets: Array, needed: int, carries: Array) -> Vector:
    """The rows with at least so many ones in these slices. Counts start where that many overflow them."""
    start = -needed  # whose high digits are all 1
    ones, twos, fours, eights = _digit(start, 0), _digit(start, 1), _digit(start, 2), _digit(start, 3)
    count = len(offsets) // _GROUP
    for group in range(count):
        at = group * _GROUP
        ones, twos, first = _add_four(ones, twos, slices, offsets, at)
        ones, twos, second = _add_four(ones, twos, slices, offsets, at + 4)
        fours, early = _add(fours, first, second)
        ones, twos, first = _add_four(ones, twos, slices, offsets, at + 8)
        ones, twos, second = _add_four(ones, twos, slices, offsets, at + 12)
        fours, late = _add(fours, first, second)
        eights, carry = _add(eights, early, late)
        store(carries, group, 0, carry)
    digit = _GROUP_DIGITS
    while count > 1:  # each digit halves the carries
        plane = _digit(start, digit)
        store(carries, count, 0, int32_tile(0))
        count, digit = (count + 1) // 2, digit + 1
        for pair in range(count):
            plane, carry = _add(plane, load(carries, 2 * pair, 0), load(carries, 2 * pair + 1, 0))
            store(carries, pair, 0, carry)
    return load(carries, 0, 0) if needed else int32_tile(-1)


@inlined
def _list_hits(
    reached: Vector, due_lanes: int, ids: Array, rows: Array, query: int, sieve: _Sieve, hits: int
) -> int:
    lanes = lane_bits(reached != 0)[0] & due_lanes
    if lanes:
        store(sieve.carries, 0, 0, reached)
    while lanes:
        bits = np.int64(np.uint32(sieve.carries[first_lane(lanes)]))
        while bits:
            row = ids[first_lane(bits) * TILE + first_lane(lanes)]
            fetch_soon(rows[row])
            sieve.hits[hits, 0], sieve.hits[hits, 1] = query, row
            hits, bits = hits + (row >= 0), bits & (bits - 1)
        lanes &= lanes - 1
    return hits


@kernel
def _search_blocks(
    formula: CountsFormula,
    rows: Array,
    following: Array,
    blocks: Blocks,
    probes: Probes,
    collector: Collector,
    leg: Leg,
    jump: int,
    sieve: _Sieve,
) -> None:
    for step in range(leg[0], leg[1], leg[2]):
        block = max(0, step - _OPENING + 1) * jump % len(blocks.ids)
        due_lanes = _OPENING_LANES[step] if step < _OPENING else -1
        for tile in range(len(probes.ones) // TILE):
            ones, limits = load(probes.ones, tile, 0), load(collector.limits, tile, 0)
            needs = _ones_needed(formula, ones, blocks.fewest[block], limits)
            store(sieve.needs, 0, 0, needs)
            possible, hits = lane_bits((needs <= minimum(ones, blocks.most[block])) & (limits >= 0))[0], 0
            while possible:
                query, needed = tile * TILE + first_lane(possible), int(sieve.needs[first_lane(possible)])
                offsets = probes.offsets[probes.starts[query] : probes.starts[query + 1]]
                reached = _reaching(blocks.slices[block], offsets, needed, sieve.carries)
                hits = _list_hits(reached, due_lanes, blocks.ids[block], rows, query, sieve, hits)
                possible &= possible - 1
            for hit in range(hits):
                query, row = sieve.hits[hit, 0], sieve.hits[hit, 1]
                offer_copies(
                    collector, query, formula.distance(rows[row], probes.words[query]), row, following
                )


class SlicedSearch(NamedTuple):
    formula: CountsFormula
    rows: Array
    blocks: Blocks

    @classmethod
    def build(cls, formula: CountsFormula, rows: Array, ids: Array, job: Job) -> Self:
        return cls(formula, rows, _lay_out(rows, ids, job))

    def cost(self, queries: int) -> float:
        return (queries + _QUERIES_PER_PASS) * self.blocks.ids.size * (0.2 + self.formula.bits / 300)

    def homes(self, queries: Array, job: Job) -> Array:
        return np.zeros(len(queries), np.int32)

    def route(self, queries: Array, homes: Array, following: Array) -> Route:
        probes, steps = _probe(queries), len(self.blocks.ids) + _OPENING - 1
        # If every row ties, each is measured.
        steps_per_call = 1 + int(
            4 * CYCLES_PER_CALL / (len(queries) * BLOCK_ROWS * self.formula.cost(queries.shape[1]))
        )
        searched = self.formula, self.rows, following, self.blocks, probes

        def advance(leg: Leg, collector: Collector) -> int:
            start, stop, stride = leg
            stop = min(stop, start + steps_per_call * stride)
            carries = tiled_zeros(2 + self.formula.bits // _GROUP, 1, np.int32).ravel()
            sieve = _Sieve(
                np.empty(TILE), carries, np.empty((min(TILE, len(queries)) * BLOCK_ROWS + 1, 2), np.int32)
            )
            _search_blocks(
                *searched, collector, (start, stop, stride), coprime_jump(len(self.blocks.ids)), sieve
            )
            return stop

        return Route(_OPENING, steps, advance)
