"""`nearkin impute`: the table again, with each gap filled from the nearest rows."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.cli.columns import Column, copied
from nearkin.cli.inputs import as_written, read_queries, read_source, reopener
from nearkin.cli.measuring import check_k, choose_metric, describe_measure
from nearkin.cli.notes import counted, listed, note
from nearkin.cli.options import Distance, Output, Source, Votes
from nearkin.cli.output import check_output, format_of, write_result
from nearkin.learning.ballots import Flags
from nearkin.learning.estimators.imputer import KNNImputer
from nearkin.measures import fit_metric
from nearkin.tables import Table, label
from nearkin.tables.cells import plain_value
from nearkin.tables.filling import empty_cells
from nearkin.tables.numerals import affixes

DEFAULT_K = 5
_CELLS_FOR_A_UNIT = 100


def impute_file(
    source: Source, distance: Distance, query: Path | None, k: int | None, votes: Votes, output: Output
) -> None:
    """Write every row and column of the source, or of the query file, with the source's rows as donors."""
    check_output(output, [source.file, query])
    metric, reopen = choose_metric(distance), reopener(source.file)
    donors = read_source(source, reopen())
    k = min(DEFAULT_K, len(donors)) if k is None else k
    check_k(k, len(donors))
    queries = read_queries(query, source, donors, donors) if query else None
    table = queries.table if queries else donors
    # JSON has its own way to write numbers and gaps.
    shown = table
    if format_of(output) == "csv":
        stream = queries.reopen() if queries and queries.reopen else reopen()
        shown = as_written(table, stream, source.reading, donors if queries else None)
    counterparts = queries.counterparts if queries else {name: name for name in donors.names}
    # A query file need not have the columns that the distance leaves out.
    donors = donors.drop([name for name in donors.ignored if name not in counterparts])
    asked = table.select([counterparts[name] for name in donors.names])

    measure, _ = fit_metric("gower" if metric == "auto" else metric, donors)
    imputer = KNNImputer(n_neighbors=k, weights=votes, metric=measure, keep_empty_features=True)
    filled = imputer.fit(donors).transform(asked)
    describe_measure(measure)

    columns = dict(zip(table.names, copied(shown, shown.names, np.arange(len(table))), strict=True))
    counts, unfilled = {}, []
    for at, values in enumerate(filled.values() if asked.named else filled.T):
        name, gaps = asked.names[at], empty_cells(asked, at)
        is_never_filled = donors.names[at] in measure.ignored or measure.kinds[donors.names[at]] == "text"
        if gaps.any() and (is_never_filled or empty_cells(donors, at).all()):
            unfilled.append(name)
        elif gaps.any():
            known = np.flatnonzero(~gaps)
            written = dict(zip(table.labels(name, known), shown.labels(name, known), strict=True))
            mark = asked.column(at).spelling.or_else(donors.column(at).spelling).decimal
            spell = _speller(written, _decimal_places(donors, at), mark if shown is not table else None)
            columns[name] = _filled(columns[name], gaps, values, spell)
            counts[name] = int(gaps.sum())
    _describe_filling(counts, unfilled)
    write_result(list(columns.values()), len(table), output)


def _describe_filling(counts: dict[Any, int], unfilled: list[Any]) -> None:
    by_column = listed([f"{name} {count:,}" for name, count in counts.items()], limit=20)
    note(f"Filled {counted(sum(counts.values()), 'gap')}: {by_column}." if counts else "No gap was filled.")
    if unfilled:
        note(f"Gaps stay in the columns that are empty, text or not in the distance: {listed(unfilled)}.")


def _decimal_places(table: Table, at: int) -> int | None:
    """Of a column of numbers, so that a count is not filled with 2.4."""
    values = table.column(at).values
    if values.dtype.kind not in "iuf":
        return None
    known = values[values == values]
    return next((places for places in range(10) if (known.round(places) == known).all()), None)


def _speller(written: dict[str, str], places: int | None, mark: str | None) -> Callable[[Any], str]:
    """How to write a value like those of its column. `written` has the file's text for each one's label."""
    before, after = affixes(islice(written.values(), _CELLS_FOR_A_UNIT))

    def spell(value: Any) -> str:
        text = label(value if places is None else round(value, places) + 0)  # 0, and never -0
        if text in written or type(value) not in (int, float):
            return written.get(text, text)
        sign, digits = "-" * text.startswith("-"), text.removeprefix("-")
        return sign + before + digits.replace(".", mark or ".") + after

    return spell


def _filled(column: Column, gaps: Flags, values: NDArray[Any], spell: Callable[[Any], str]) -> Column:
    def cells(span: slice) -> list[str]:
        texts = list(column.cells(span))
        for at in np.flatnonzero(gaps[span]).tolist():
            texts[at] = spell(plain_value(values[span][at]))
        return texts

    return column._replace(cells=cells)
