"""`nearkin neighbors`: the nearest rows, in the user's own columns and values."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.cli.columns import Column, computed, copied
from nearkin.cli.inputs import Queries, read_queries, read_source
from nearkin.cli.measuring import check_k, choose_metric, describe_measure
from nearkin.cli.notes import FirstFew, note, progress_bar
from nearkin.cli.options import Distance, Output, Source
from nearkin.cli.output import rounded, to_terminal, write_blocks
from nearkin.search import Index, chosen_device
from nearkin.tables import Table

DEFAULT_K = 5
TERMINAL_QUERIES = 5


class Found(NamedTuple):
    """The neighbours of a block of queries."""

    queries: Queries
    numbers: NDArray[Any]
    distances: NDArray[Any]
    ids: NDArray[Any]
    table: Table
    """The source, or some of its rows."""
    held: NDArray[Any] | None = None
    """The rising ids of those rows, if they are not all."""

    def places(self, ids: NDArray[Any]) -> NDArray[Any]:
        """In its table."""
        return ids if self.held is None else self.held.searchsorted(ids)

    def without(self, row: int) -> Self:
        """For one query, with one neighbour fewer: the row itself, unless its copies crowded it out."""
        others = np.flatnonzero(self.ids[0] != row)[: self.ids.shape[1] - 1]
        return self._replace(distances=self.distances[:, others], ids=self.ids[:, others])


def list_neighbors(
    source: Source, distance: Distance, row: int | None, query: Path | None, k: int | None, output: Output
) -> None:
    """Write the neighbours of one row of the source, or of each row of a query file."""
    metric, table = choose_metric(distance), read_source(source)
    k = checked_k(k, len(table), row, source.file)
    if query is not None:
        queries = read_queries(query, source, table, table)
        numbers = np.arange(len(queries.rows))
    else:
        own = table.take(numbers := np.array([row]))
        queries = Queries(own, own, {name: name for name in table.names}, list(table.ignored))

    index = Index(table, metric=metric, device=chosen_device())
    with progress_bar("Searching", len(numbers)) as progress:
        distances, ids = index.query(queries.rows, k=k + (row is not None), progress=progress)
    describe_measure(index.measure)
    found = Found(queries, numbers, distances, ids, table)
    write_neighbors([found if row is None else found.without(row)], output)


def checked_k(k: int | None, n_rows: int, row: int | None, file: Path) -> int:
    """The number of neighbours to list, for queries or else for a row."""
    if row is not None and not 0 <= row < n_rows:
        raise ValueError(f"There is no row {row}: the rows of {file} are 0 to {n_rows - 1}.")
    available = n_rows - (row is not None)
    k = max(1, min(DEFAULT_K, available)) if k is None else k
    check_k(k, available)
    return k


def write_neighbors(blocks: Iterable[Found], output: Output) -> None:
    """A terminal gets only the first few queries of the first block."""
    short = FirstFew()

    def noted() -> Iterator[Found]:
        for found in blocks:
            short.add(found.numbers[np.isnan(found.distances[:, -1])])
            yield found

    if to_terminal(output):
        remaining = noted()
        _show(next(remaining), remaining)
    else:
        write_blocks(map(_columns, noted()), output)
    if short.count:
        note(f"Query {short} has fewer neighbours: the other rows have no column in common with it.")


def _columns(found: Found) -> tuple[list[Column], int]:
    asked, ranks = np.nonzero(~np.isnan(found.distances))
    rows = found.ids[asked, ranks]
    return [
        computed("query", found.numbers[asked]),
        *copied(found.queries.table, found.queries.carried, asked, prefix="query_"),
        computed("rank", ranks + 1),
        computed("row", rows),
        computed("distance", found.distances[asked, ranks]),
        *copied(found.table, found.table.names, found.places(rows)),
    ], len(rows)


def _show(found: Found, later: Iterator[Found]) -> None:
    from nearkin.cli.terminal import show_beside_query

    queries, numbers, distances, ids, table, _ = found
    for asked, number in enumerate(numbers[:TERMINAL_QUERIES]):
        known = ~np.isnan(distances[asked])
        rows = ids[asked, known]
        columns = [
            ["row", f"query {number}", *map(str, rows)],
            ["distance", "", *map(rounded, distances[asked, known])],
        ]
        for name in table.names:
            counterpart = queries.counterparts.get(name)
            own = [""] if counterpart is None else queries.table.labels(counterpart, [asked])
            columns.append([str(name), *own, *table.labels(name, found.places(rows))])
        show_beside_query(list(zip(*columns, strict=True)))
    if (has_more := next(later, None) is not None) or len(numbers) > TERMINAL_QUERIES:
        shown, total = min(len(numbers), TERMINAL_QUERIES), "" if has_more else f" of {len(numbers):,}"
        note(f"These are the first {shown}{total} queries. Use -o FILE or a pipe for them all.")
