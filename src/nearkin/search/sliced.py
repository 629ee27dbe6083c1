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
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import (
    Array,
    count_tiles,
    first_lane,
    float64_tile,
    int32_tile,
    lane_bits,
    load,
    store,
    tiled_zeros,
)
from nearkin.compiled.vectors import Vector, maximum, where
from nearkin.measures.bits import WORD_BITS, CountsFormula
from nearkin.search.collectors import Collector, offer_copies
from nearkin.search.routes import CYCLES_PER_CALL, Leg, Route, coprime_jump

#: Bit b of lane l of a slice belongs to the row at place b * TILE + l.
BLOCK_ROWS: Final = WORD_BITS * TILE

_GROUP_DIGITS = 4
_GROUP = 2**_GROUP_DIGITS  # slices that are added at a time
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
    columns: Array  # of each query's ones, padded to whole groups with the slice of zeros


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
        by_word = np.ascontiguousarray(rows.take(places[part], axis=0)[:, :, :-1].transpose(0, 2, 1))
        _transpose_bits(by_word.view(np.uint32))
        slices[part, :-1] = by_word.reshape(len(by_word), -1, TILE)

    job.run_slices(lay, count, 1 + _TASK_WORDS // (BLOCK_ROWS * words))
    lasts = np.minimum(np.arange(1, count + 1) * BLOCK_ROWS, len(ids)) - 1
    return Blocks(places, rows[places[:, 0], -1], rows[ids[lasts], -1], slices)


@kernel
def _list_ones(words: Array, starts: Array, columns: Array) -> None:
    for query in range(len(words)):
        place = starts[query]
        for word in range(words.shape[1] - 1):
            bits = np.int64(np.uint32(words[query, word]))
            while bits:
                columns[place] = word * WORD_BITS + first_lane(bits)
                place, bits = place + 1, bits & (bits - 1)


def _probe(queries: Array) -> Probes:
    ones = np.zeros(count_tiles(len(queries)) * TILE)
    ones[: len(queries)] = queries[:, -1]
    starts = np.zeros(len(queries) + 1, np.int64)
    np.cumsum(-(-queries[:, -1] // _GROUP) * _GROUP, out=starts[1:])
    columns = np.full(starts[-1], (queries.shape[1] - 1) * WORD_BITS, np.uint32)
    _list_ones(queries, starts, columns)
    return Probes(queries, ones, starts, columns)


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
def _add_four(
    ones: Vector, twos: Vector, slices: Array, block: int, columns: Array, at: int
) -> tuple[Vector, Vector, Vector]:
    ones, first = _add(
        ones, load(slices, block, columns[np.uint64(at)]), load(slices, block, columns[np.uint64(at + 1)])
    )
    ones, second = _add(
        ones, load(slices, block, columns[np.uint64(at + 2)]), load(slices, block, columns[np.uint64(at + 3)])
    )
    twos, carry = _add(twos, first, second)
    return ones, twos, carry


@inlined
def _digit(number: int, digit: int) -> Vector:
    return int32_tile(-(number >> digit & 1))


@inlined
def _reaching(slices: Array, block: int, columns: Array, needed: int, planes: Array) -> Vector:
    """The rows with at least so many ones among these columns. Counts start where that many overflow them."""
    digits = _GROUP_DIGITS
    while 1 << digits < len(columns):
        digits += 1
    start = (1 << digits) - needed
    ones, twos, fours, eights = _digit(start, 0), _digit(start, 1), _digit(start, 2), _digit(start, 3)
    for digit in range(_GROUP_DIGITS, digits):
        store(planes, digit, 0, _digit(start, digit))
    reached = _digit(start, digits)
    for at in range(0, len(columns), _GROUP):
        ones, twos, first = _add_four(ones, twos, slices, block, columns, at)
        ones, twos, second = _add_four(ones, twos, slices, block, columns, at + 4)
        fours, early = _add(fours, first, second)
        ones, twos, first = _add_four(ones, twos, slices, block, columns, at + 8)
        ones, twos, second = _add_four(ones, twos, slices, block, columns, at + 12)
        fours, late = _add(fours, first, second)
        eights, carry = _add(eights, early, late)
        for digit in range(_GROUP_DIGITS, digits):
            plane = load(planes, digit, 0)
            store(planes, digit, 0, plane ^ carry)
            carry = plane & carry
        reached |= carry
    return reached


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
    scratch: tuple[Array, Array],
) -> None:
    planes, needs = scratch
    for step in range(leg[0], leg[1], leg[2]):
        block = step * jump % len(blocks.ids)
        for query in range(len(probes.words)):
            tile, lane = query // TILE, query % TILE
            if lane == 0:
                limits = load(collector.limits, tile, 0)
                store(
                    needs,
                    0,
                    0,
                    _ones_needed(formula, load(probes.ones, tile, 0), blocks.fewest[block], limits),
                )
            if needs[lane] > min(probes.ones[query], blocks.most[block]):
                continue
            columns = probes.columns[probes.starts[query] : probes.starts[query + 1]]
            reached = _reaching(blocks.slices, block, columns, int(needs[lane]), planes)
            store(planes, 0, 0, reached)
            lanes = lane_bits(reached != 0)[0]
            while lanes:
                bits = np.int64(np.uint32(planes[first_lane(lanes)]))
                while bits:
                    row = blocks.ids[block, first_lane(bits) * TILE + first_lane(lanes)]
                    if row >= 0:
                        offer_copies(
                            collector, query, formula.distance(rows[row], probes.words[query]), row, following
                        )
                    bits &= bits - 1
                lanes &= lanes - 1


class SlicedSearch(NamedTuple):
    formula: CountsFormula
    rows: Array
    blocks: Blocks

    @classmethod
    def build(cls, formula: CountsFormula, rows: Array, ids: Array, job: Job) -> Self:
        return cls(formula, rows, _lay_out(rows, ids, job))

    def cost(self, queries: int) -> float:
        return queries * self.blocks.ids.size * (0.2 + self.formula.bits / 300)

    def homes(self, queries: Array, job: Job) -> Array:
        return np.zeros(len(queries), np.int32)

    def route(self, queries: Array, homes: Array, following: Array) -> Route:
        probes, steps = _probe(queries), len(self.blocks.ids)
        # If every row ties, each is measured.
        steps_per_call = 1 + int(
            4 * CYCLES_PER_CALL / (len(queries) * BLOCK_ROWS * self.formula.cost(queries.shape[1]))
        )
        searched = self.formula, self.rows, following, self.blocks, probes

        def advance(leg: Leg, collector: Collector) -> int:
            start, stop, stride = leg
            stop = min(stop, start + steps_per_call * stride)
            scratch = tiled_zeros(WORD_BITS, 1, np.int32).ravel(), np.empty(TILE)
            _search_blocks(*searched, collector, (start, stop, stride), coprime_jump(steps), scratch)
            return stop

        return Route(0, steps, advance)
