"""The search of sparse rows. An inverted index gives a query's totals with a chunk of rows at once.

Totals are added up in order of column, so no choice of chunks changes a bit.
"""

import math
from typing import Final, NamedTuple, Self, TypeAlias

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.strips import number, single
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array, count_tiles, first_lane, float64_tile, lane_bits, load, store
from nearkin.compiled.vectors import minimum
from nearkin.measures.sparse import Entries, SparseFormula, SparseRows
from nearkin.search.collectors import Collector, offer_copies
from nearkin.search.routes import Leg, Route

#: The totals of so many rows stay in the nearest caches.
CHUNK_ROWS: Final = 2**13

_ROWS_PER_POSTING = 8  # with fewer postings than this allows, it pays to note which tiles they touch
_SPARE_COLUMNS = 2**16

Scratch: TypeAlias = tuple[Array, Array, Array, Array]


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
def _error(chunk: Chunk, queries: Entries, query: int) -> float:
    return float((chunk.longest_row + queries.ends[query] - queries.starts[query] + 16) * 2.0**-50)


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
    scratch: Scratch,
) -> None:
    totals, touched, distances, lines = scratch
    for query in range(len(queries.starts)):
        all_marked = _add_totals(formula, chunk, queries, query, totals, touched)
        size, least_untouched = queries.sizes[query], math.inf
        error = _error(chunk, queries, query)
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


@kernel
def _measure_chunk(
    formula: SparseFormula,
    chunk: Chunk,
    rows: Entries,
    queries: Entries,
    out: Array,
    left: int,
    scratch: Scratch,
) -> None:
    totals, touched, distances, lines = scratch
    whole = len(chunk.ids) // TILE
    for query in range(len(queries.starts)):
        _add_totals(formula, chunk, queries, query, totals, touched)
        size, error, line = queries.sizes[query], _error(chunk, queries, query), out[query][left:]
        least = float64_tile(1.0)
        for tile in range(len(touched)):
            found = formula.from_total(load(totals, tile, 0), size, load(chunk.sizes, tile, 0), error)
            store(totals, tile, 0, float64_tile(0.0))
            store(line if tile < whole else distances, tile if tile < whole else 0, 0, found)
            least = minimum(found, least)
        for place in range(whole * TILE, len(chunk.ids)):
            line[place] = distances[place - whole * TILE]
        for place in range(len(chunk.ids) if lane_bits(least <= 0)[0] else 0):
            if math.copysign(1, line[place]) < 0:
                line[place] = _measure_pair(formula, rows, chunk.ids[place], queries, query, lines)


def _scratch(chunk: Chunk, queries: SparseRows) -> Scratch:
    lines = np.empty((3, chunk.longest_row + int(queries.lengths.max())))
    return np.zeros(len(chunk.sizes)), np.zeros(len(chunk.sizes) // TILE, bool), np.empty(TILE), lines


def measure_sparse(
    formula: SparseFormula, queries: SparseRows, rows: SparseRows, out: Array, left: int
) -> None:
    for start in range(0, len(rows), CHUNK_ROWS):
        chunk = Chunk.invert(
            formula, rows, np.arange(start, min(start + CHUNK_ROWS, len(rows)), dtype=np.int32)
        )
        _measure_chunk(
            formula, chunk, rows.entries, queries.entries, out, left + start, _scratch(chunk, queries)
        )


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
            chunk, rows = self.chunks[step], self.rows.entries
            _search_chunk(
                self.formula, chunk, rows, following, queries.entries, collector, _scratch(chunk, queries)
            )
            return step + stride

        return Route(0, len(self.chunks), advance)
