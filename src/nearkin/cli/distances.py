"""`nearkin distances`: the distance between each two rows, as a matrix."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.cli.columns import Column, computed, copied
from nearkin.cli.destinations import check_destination
from nearkin.cli.inputs import read_queries, read_source
from nearkin.cli.measuring import choose_metric, describe_measure
from nearkin.cli.notes import note
from nearkin.cli.options import Distance, Output, Source
from nearkin.cli.output import check_output, number_format, to_terminal, write_result
from nearkin.saving import replacing
from nearkin.search.devices import check_measure, chosen_device
from nearkin.search.matrices import encode_both, fill_matrix
from nearkin.tables import Table

# About 2 GB of text, and 32 GB of float64.
MOST_AS_TEXT, MOST_AS_ARRAY = 10**8, 4 * 10**9
TERMINAL_SIDE = 12
_DISTANCES_AT_A_TIME, _FEWEST_LINES = 2**21, 8


def write_distances(
    source: Source, distance: Distance, query: Path | None, label: str | None, output: Output
) -> None:
    """Write a line for each query, or each row, with a column for each row of the source."""
    as_array = output.path is not None and output.path.suffix.lower() == ".npy" and not output.format
    if as_array:
        check_destination(output.path, [source.file, query])
    else:
        check_output(output, [source.file, query])
    metric, table = choose_metric(distance), read_source(source)
    label = None if label is None else table.resolve(label)
    if label is not None:
        table = table.with_kinds({label: "ignore"})
    queries = read_queries(query, source, table, table) if query else None
    asked = queries.rows if queries else table
    if not to_terminal(output):
        _check_size(len(asked) * len(table), as_array)
    measure, down, across = encode_both(asked, table if queries else None, metric, "the query file")
    check_measure(chosen_device(), measure)
    describe_measure(measure)

    def fill(distances: NDArray[Any], start: int) -> NDArray[Any]:
        """From the lines that begin at `start`, to as many rows as there is room for."""
        n_lines, n_rows = distances.shape
        fill_matrix(
            measure.formula,
            down[start : start + n_lines],
            across[:n_rows],
            distances,
            measure.job(None, chosen_device()),
        )
        if not queries and measure.is_built_in:
            np.fill_diagonal(distances[:, start:], 0)
        return distances

    if as_array and output.path:
        _write_array(fill, (len(asked), len(table)), output.path)
        return

    height, width = len(asked), len(table)
    if to_terminal(output) and max(height, width) > TERMINAL_SIDE:
        note(f"This is a corner of {height:,} by {width:,} distances. Use -o FILE or a pipe for them all.")
        height, width = min(height, TERMINAL_SIDE), min(width, TERMINAL_SIDE)
    spell = number_format(output)

    @lru_cache(maxsize=1)  # Every column asks for the same run of rows in turn.
    def block(start: int, stop: int) -> NDArray[Any]:
        return fill(np.empty((stop - start, width)), start)

    def cells(at: int, span: slice) -> Sequence[str]:
        return computed("", block(span.start, span.stop)[:, at], spell).cells(slice(None))

    rows = np.arange(height)
    own_label = queries.counterparts.get(label) if queries else label
    first = (
        [computed("row", rows)]
        if own_label is None
        else copied(queries.table if queries else table, [own_label], rows)
    )
    headings = _headings(table, label)[:width]
    columns = [Column(name, partial(cells, at), True, holds_numbers=True) for at, name in enumerate(headings)]
    write_result(first + columns, height, output)


def _check_size(n_distances: int, as_array: bool) -> None:
    if n_distances > (limit := MOST_AS_ARRAY if as_array else MOST_AS_TEXT):
        remedy = "" if n_distances > MOST_AS_ARRAY else "End the name after -o in .npy, for a NumPy array. "
        raise ValueError(
            f"That would be {n_distances:,} distances, and at most {limit:,} are written. "
            f"{remedy}For only the nearest rows, use `nearkin neighbors`."
        )


def _headings(table: Table, label: Any) -> list[str]:
    if label is None:
        return [str(row) for row in range(len(table))]
    headings = table.labels(label)
    if "" in headings or len(set(headings)) < len(headings):
        raise ValueError(f"--label needs a different value in every row, and {label!r} has repeats or gaps.")
    return headings


def _write_array(
    fill: Callable[[NDArray[Any], int], NDArray[Any]], shape: tuple[int, int], path: Path
) -> None:
    """A block at a time, so that memory does not grow with the matrix."""
    height, width = shape
    block = np.empty((max(_FEWEST_LINES, _DISTANCES_AT_A_TIME // width), width))
    with replacing(path) as draft, draft.open("wb") as file:
        header = {"descr": block.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, height, len(block)):
            file.write(fill(block[: height - start], start).data)
