"""`nearkin impute`: the table again, with each gap filled from the nearest rows."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.cli.columns import Column, copied
from nearkin.cli.inputs import read_queries, read_source
from nearkin.cli.measuring import check_k, choose_metric, describe_measure
from nearkin.cli.notes import counted, listed, note
from nearkin.cli.options import Distance, Output, Source, Votes
from nearkin.cli.output import check_output, write_result
from nearkin.learning.ballots import Flags
from nearkin.learning.imputer import KNNImputer
from nearkin.measures import fit_metric
from nearkin.tables import Table, label
from nearkin.tables.cells import plain_value
from nearkin.tables.filling import empty_cells

DEFAULT_K = 5


def impute_file(
    source: Source, distance: Distance, query: Path | None, k: int | None, votes: Votes, output: Output
) -> None:
    """Write every row and column of the source, or of the query file, with the source's rows as donors."""
    check_output(output, [source.file, query])
    metric, donors = choose_metric(distance), read_source(source)
    k = min(DEFAULT_K, len(donors)) if k is None else k
    check_k(k, len(donors))
    queries = read_queries(query, source, donors, donors) if query else None
    table = queries.table if queries else donors
    counterparts = queries.counterparts if queries else {name: name for name in donors.names}
    # A query file need not have the columns that the distance leaves out.
    donors = donors.drop([name for name in donors.ignored if name not in counterparts])
    asked = table.select([counterparts[name] for name in donors.names])

    measure, _ = fit_metric("gower" if metric == "auto" else metric, donors)
    imputer = KNNImputer(n_neighbors=k, weights=votes, metric=measure, keep_empty_features=True)
    filled = imputer.fit(donors).transform(asked)
    describe_measure(measure)

    columns = dict(zip(table.names, copied(table, table.names, np.arange(len(table))), strict=True))
    counts, unfilled = {}, []
    for at, values in enumerate(filled.values() if asked.named else filled.T):
        name, gaps = asked.names[at], empty_cells(asked, at)
        is_never_filled = donors.names[at] in measure.ignored or measure.kinds[donors.names[at]] == "text"
        if gaps.any() and (is_never_filled or empty_cells(donors, at).all()):
            unfilled.append(name)
        elif gaps.any():
            columns[name] = _filled(columns[name], gaps, values, _decimal_places(donors, at))
            counts[name] = int(gaps.sum())
    by_column = listed([f"{name} {count:,}" for name, count in counts.items()], limit=20)
    note(f"Filled {counted(sum(counts.values()), 'gap')}: {by_column}." if counts else "No gap was filled.")
    if unfilled:
        note(f"Gaps stay in the columns that are empty, text or not in the distance: {listed(unfilled)}.")
    write_result(list(columns.values()), len(table), output)


def _decimal_places(table: Table, at: int) -> int | None:
    """Of a column of numbers, so that a count is not filled with 2.4."""
    values = table.column(at).values
    if values.dtype.kind not in "iuf":
        return None
    known = values[values == values]
    return next((places for places in range(10) if (known.round(places) == known).all()), None)


def _filled(column: Column, gaps: Flags, values: NDArray[Any], places: int | None) -> Column:
    def cells(span: slice) -> list[str]:
        texts = list(column.cells(span))
        for at in np.flatnonzero(gaps[span]).tolist():
            value = plain_value(values[span][at])
            texts[at] = label(value if places is None else round(value, places) + 0)  # 0, and never -0
        return texts

    return column._replace(cells=cells)
