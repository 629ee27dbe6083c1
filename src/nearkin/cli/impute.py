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
from nearkin.learning.ballots import Integers
from nearkin.learning.fillers import Filler, fill, index_donors
from nearkin.learning.weightings import as_weighting
from nearkin.search import FixedIndex, chosen_device
from nearkin.tables import Schema, Table, label
from nearkin.tables.cells import plain_value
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

    index, schema = index_donors(donors, "gower" if metric == "auto" else metric, device=chosen_device())
    fills = _fills(index, schema, donors, asked, k, votes)
    describe_measure(index.measure)

    columns = dict(zip(table.names, copied(shown, shown.names, np.arange(len(table))), strict=True))
    for at, (rows, values) in fills.items():
        name, known = asked.names[at], np.delete(np.arange(len(table)), rows)
        written = dict(zip(table.labels(name, known), shown.labels(name, known), strict=True))
        mark = asked.column(at).spelling.or_else(donors.column(at).spelling).decimal
        spell = _speller(written, _decimal_places(donors, at), mark if shown is not table else None)
        columns[name] = _filled(columns[name], rows, values, spell)
    counts = {asked.names[at]: len(rows) for at, (rows, _) in fills.items()}
    unfilled = [
        name for at, name in enumerate(asked.names) if at not in fills and asked.column(at).gaps().any()
    ]
    _describe_filling(counts, unfilled)
    write_result(list(columns.values()), len(table), output)


def _fills(
    index: FixedIndex, schema: Schema, donors: Table, asked: Table, k: int, votes: Votes
) -> dict[int, tuple[Integers, NDArray[Any]]]:
    """The rows and their new cells, by the position of each column that has both gaps and donors."""
    codes, fillers, places = schema.encode(asked), {}, []
    gaps = np.isnan(codes)
    for place in np.flatnonzero(gaps.any(axis=0)):
        spec = schema.used[place]
        at = donors.names.index(spec.name)
        if spec.kind != "text" and not np.isnan(values := spec.encode(donors.column(at))).all():
            fillers[at] = Filler.of(donors, donors, at, spec, values.astype(np.float64), index)
            places.append(place)
    filled = fill(index, list(fillers.values()), asked, codes, gaps[:, places], k, as_weighting(votes))
    return dict(zip(fillers, filled, strict=True))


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


def _filled(column: Column, rows: Integers, values: NDArray[Any], spell: Callable[[Any], str]) -> Column:
    def cells(span: slice) -> list[str]:
        texts, own = list(column.cells(span)), slice(*rows.searchsorted([span.start, span.stop]))
        for row, value in zip(rows[own].tolist(), values[own], strict=True):
            texts[row - span.start] = spell(plain_value(value))
        return texts

    return column._replace(cells=cells)
