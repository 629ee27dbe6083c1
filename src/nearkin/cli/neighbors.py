"""`nearkin neighbors`: the nearest rows, in the user's own columns and values."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.cli.columns import computed, copied
from nearkin.cli.inputs import Queries, read_queries, read_source
from nearkin.cli.measuring import check_k, choose_metric, describe_measure
from nearkin.cli.notes import counted, listed, note, progress_bar
from nearkin.cli.options import Distance, Output, Source
from nearkin.cli.output import check_output, rounded, to_terminal, write_result
from nearkin.search import Index
from nearkin.tables import Table

DEFAULT_K = 5
TERMINAL_QUERIES = 5


def list_neighbors(
    source: Source, distance: Distance, row: int | None, query: Path | None, k: int | None, output: Output
) -> None:
    """Write the neighbours of one row of the source, or of each row of a query file."""
    check_output(output, [source.file, query])
    metric, table = choose_metric(distance), read_source(source)
    if query is not None:
        queries = read_queries(query, source, table, table)
        numbers, available = np.arange(len(queries.rows)), len(table)
    elif row is not None and 0 <= row < len(table):
        numbers, available = np.array([row]), len(table) - 1
        own = table.take(numbers)
        queries = Queries(own, own, {name: name for name in table.names}, list(table.ignored))
    else:
        raise ValueError(f"There is no row {row}: the rows of {source.file} are 0 to {len(table) - 1}.")
    k = max(1, min(DEFAULT_K, available)) if k is None else k
    check_k(k, available)

    index = Index(table, metric=metric)
    if query is None:
        distances, ids = index.query(queries.rows, k=k + 1)
        others = np.flatnonzero(ids[0] != row)[:k]
        distances, ids = distances[:, others], ids[:, others]
    else:
        with progress_bar("Searching", len(numbers)) as progress:
            distances, ids = index.query(queries.rows, k=k, progress=progress)

    describe_measure(index.measure)
    short = numbers[np.isnan(distances[:, -1])].tolist()
    if short:
        note(
            f"Fewer than {counted(k, 'row')} can be compared with query {listed(short)}: "
            "the others have no column in common with it."
        )
    if to_terminal(output):
        _show(table, queries, numbers, distances, ids)
    else:
        _write(table, queries, numbers, distances, ids, output)


def _write(
    table: Table,
    queries: Queries,
    numbers: NDArray[Any],
    distances: NDArray[Any],
    ids: NDArray[Any],
    output: Output,
) -> None:
    asked, ranks = np.nonzero(~np.isnan(distances))
    rows = ids[asked, ranks]
    columns = [
        computed("query", numbers[asked]),
        *copied(queries.table, queries.carried, asked, prefix="query_"),
        computed("rank", ranks + 1),
        computed("row", rows),
        computed("distance", distances[asked, ranks]),
        *copied(table, table.names, rows),
    ]
    write_result(columns, len(rows), output)


def _show(
    table: Table, queries: Queries, numbers: NDArray[Any], distances: NDArray[Any], ids: NDArray[Any]
) -> None:
    from nearkin.cli.terminal import show_beside_query

    for asked, number in enumerate(numbers[:TERMINAL_QUERIES]):
        found = ~np.isnan(distances[asked])
        rows = ids[asked, found]
        columns = [
            ["row", f"query {number}", *map(str, rows)],
            ["distance", "", *map(rounded, distances[asked, found])],
        ]
        for name in table.names:
            counterpart = queries.counterparts.get(name)
            own = [""] if counterpart is None else queries.table.labels(counterpart, [asked])
            columns.append([str(name), *own, *table.labels(name, rows)])
        show_beside_query(list(zip(*columns, strict=True)))
    if len(numbers) > TERMINAL_QUERIES:
        note(
            f"These are the first {TERMINAL_QUERIES} of {len(numbers):,} queries. "
            "Use -o FILE or a pipe for them all."
        )
