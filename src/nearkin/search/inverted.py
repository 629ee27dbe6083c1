"""The search of sparse rows. An inverted index gives a query's totals with a chunk of rows at once.

Totals are added up in order of column, so no choice of chunks changes a bit.
"""

import math
from typing import Any, Final, NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import inlined, kernel, record
from nearkin.compiled.processor import TILE
from nearkin.compiled.strips import number, single
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array, count_tiles, first_lane, float64_tile, lane_bits, load, store
from nearkin.measures.sparse import Entries, SparseFormula, SparseRows
from nearkin.search.collectors import Collector, offer_copies
from nearkin.search.copies import NO_COPIES
from nearkin.search.routes import Leg, Route

#: The totals of so many rows stay in the nearest caches.
CHUNK_ROWS: Final = 2**13

_ROWS_PER_POSTING = 8  # with fewer postings than this allows, it pays to note which tiles they touch
_SPARE_COLUMNS = 2**16


class Chunk(NamedTuple):
    """The postings of some rows: for each column, the places of the rows that have it, and their values."""

    ids: Array
    sizes: Array  # padded to whole tiles
    extreme_sizes: tuple[float, float]
    columns: Array  # those that ``starts`` is for, where a start for every column would take too much room
    starts: Array
    places: Array
    values: Array
    longest_row: int

    @classmethod
    def invert(cls, formula: SparseFormula, rows: SparseRows, ids: Array) -> Self:
        from scipy.sparse import csr_array

        chosen = rows[ids]
        values, columns, starts = chosen.gathered()
        if len(formula.factors):
            with np.errstate(over="ignore", under="ignore"):
                values = values * formula.factors[columns]
        known, width = np.empty(0, np.int32), rows.width
        if width > 2 * len(values) + _SPARE_COLUMNS:
            known, columns = np.unique(np.append(columns, np.int32(width)), return_inverse=True)
            columns, width = columns[:-1], len(known)
        inverse = csr_array((values, columns, starts), (len(ids), width)).tocsc()
        sizes = chosen.entries.sizes
        return cls(
            ids,
            np.resize(sizes, count_tiles(len(ids)) * TILE),
            (float(sizes.min()), float(sizes.max())),
            known,
            inverse.indptr.astype(np.int64),
            inverse.indices.astype(np.uint16),
            inverse.data,
            int(chosen.lengths.max()),
        )


@inlined
def _postings(chunk: Chunk, column: int) -> tuple[int, int]:
    if not len(chunk.columns):
        return chunk.starts[column], chunk.starts[column + 1]
    low, span = 0, len(chunk.columns)  # the last is above every column
    while span > 1:
        low += span // 2 if chunk.columns[low + span // 2 - 1] < column else 0
        span -= span // 2
    return chunk.starts[low], chunk.starts[low + (chunk.columns[low] == column)]


@inlined
def _add_totals(
    formula: SparseFormula, chunk: Chunk, queries: Entries, query: int, totals: Array, touched: Array
) -> bool:
    """Returns whether the postings were so few that the tiles they touch are all marked."""
    budget = len(chunk.ids) // _ROWS_PER_POSTING
    for entry in range(queries.starts[query], queries.ends[query]):
        column = queries.columns[entry]
        value = queries.values[entry] * formula.factor(column)
        start, end = _postings(chunk, column)
        places, values = chunk.places[start:end], chunk.values[start:end]
        for at in range(len(places)):
            totals[places[at]] += formula.shared(values[at], value)
        budget -= len(places)
        for at in range(len(places) if budget >= 0 else 0):
            touched[places[at] // TILE] = True
    return budget >= 0


@inlined
def _measure_pair(
    formula: SparseFormula, rows: Entries, row: int, queries: Entries, query: int, lines: Array
) -> float:
    """Line up the values of the columns that either has, for the dense formula."""
    x, y, factors = lines[0], lines[1], lines[2]
    in_row, in_query, count = rows.starts[row], queries.starts[query], 0
    while in_row < rows.ends[row] or in_query < queries.ends[query]:
        row_column = rows.columns[in_row] if in_row < rows.ends[row] else formula.columns
        query_column = queries.columns[in_query] if in_query < queries.ends[query] else formula.columns
        column = min(row_column, query_column)
        x[count] = rows.values[in_row] if row_column == column else 0.0
        y[count] = queries.values[in_query] if query_column == column else 0.0
        factors[count] = formula.factor(column)
        in_row, in_query, count = (
            in_row + (row_column == column),
            in_query + (query_column == column),
            count + 1,
        )
    return formula.from_values(x[:count], y[:count], factors[:count], (rows.sizes[row], queries.sizes[query]))


@inlined
def _just_below(distance: float) -> float:
    return float(np.int64(np.float64(distance).view(np.int64) - 1).view(np.float64)) if distance else -1.0


@kernel
def _search_chunk(
    formula: SparseFormula,
    chunk: Chunk,
    rows: Entries,
    following: Array,
    queries: Entries,
    collector: Collector,
    scratch: tuple[Array, Array, Array, Array],
) -> None:
    totals, touched, distances, lines = scratch
    for query in range(len(queries.starts)):
        all_marked = _add_totals(formula, chunk, queries, query, totals, touched)
        size, least_untouched = queries.sizes[query], math.inf
        error = (chunk.longest_row + queries.ends[query] - queries.starts[query] + 16) * 2.0**-50
        for extreme in chunk.extreme_sizes:
            least_untouched = min(
                least_untouched, abs(number(formula.from_total(single(0.0), size, single(extreme), error)))
            )
        bar = collector.limits[query]
        for tile in range(len(touched)):
            if all_marked and not touched[tile] and least_untouched > bar:
                continue
            found = formula.from_total(load(totals, tile, 0), size, load(chunk.sizes, tile, 0), error)
            store(totals, tile, 0, float64_tile(0.0))
            touched[tile] = False
            lanes = lane_bits(abs(found) <= bar)[0]
            if lanes:
                store(distances, 0, 0, found)
            while lanes:
                place, distance = tile * TILE + first_lane(lanes), distances[first_lane(lanes)]
                lanes &= lanes - 1
                if place >= len(chunk.ids):
                    break
                row = chunk.ids[place]
                if math.copysign(1, distance) < 0 and -distance <= bar:
                    distance = _measure_pair(formula, rows, row, queries, query, lines)
                if abs(distance) > bar:
                    continue
                if collector.offer(query, distance, row):
                    offer_copies(
                        collector, query, distance, following[row] if len(following) else -1, following
                    )
                    bar = min(bar, collector.limits[query])
                elif distance == collector.limits[query]:
                    # Ids rise through a chunk, so later ties would lose too. Most rows tie at no overlap.
                    bar = _just_below(distance)


def _search(
    formula: SparseFormula,
    chunk: Chunk,
    rows: SparseRows,
    following: Array,
    queries: SparseRows,
    collector: Collector,
) -> None:
    lines = np.empty((3, chunk.longest_row + int(queries.lengths.max())))
    scratch = np.zeros(len(chunk.sizes)), np.zeros(len(chunk.sizes) // TILE, bool), np.empty(TILE), lines
    _search_chunk(formula, chunk, rows.entries, following, queries.entries, collector, scratch)


@record
class _Matrix(NamedTuple):
    """Keeps every distance, for ``measure_sparse`` alone: a row's id is its place in the matrix."""

    limits: Array
    out: Array
    left: int

    def offer(self, query: int, distance: float, row: int) -> bool:
        self.out[query, self.left + row] = distance
        return True


def measure_sparse(
    formula: SparseFormula, queries: SparseRows, rows: SparseRows, out: Array, left: int
) -> None:
    matrix: Any = _Matrix(np.full(len(queries), np.inf), out, left)
    for start in range(0, len(rows), CHUNK_ROWS):
        ids = np.arange(start, min(start + CHUNK_ROWS, len(rows)), dtype=np.int32)
        _search(formula, Chunk.invert(formula, rows, ids), rows, NO_COPIES, queries, matrix)


class InvertedSearch(NamedTuple):
    formula: SparseFormula
    rows: SparseRows
    chunks: list[Chunk]

    @classmethod
    def build(cls, formula: SparseFormula, rows: SparseRows, ids: Array, job: Job) -> Self:
        parts = np.array_split(ids, -(-len(ids) // CHUNK_ROWS))
        chunks: dict[int, Chunk] = {}
        job.run(lambda at: chunks.update({at: Chunk.invert(formula, rows, parts[at])}), range(len(parts)))
        return cls(formula, rows, [chunks[at] for at in range(len(parts))])

    def cost(self, queries: int) -> float:
        return queries * len(self.rows) * self.formula.cost(self.rows.width)

    def homes(self, queries: SparseRows, job: Job) -> Array:
        return np.zeros(len(queries), np.int32)

    def route(self, queries: SparseRows, homes: Array, following: Array) -> Route:
        def advance(leg: Leg, collector: Collector) -> int:
            step, _, stride = leg
            _search(self.formula, self.chunks[step], self.rows, following, queries, collector)
            return step + stride

        return Route(0, len(self.chunks), advance)
