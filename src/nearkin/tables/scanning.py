"""Scanning a text or Parquet file into columns, with DuckDB."""

from __future__ import annotations

import glob
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.tables.cells import from_array, from_distinct
from nearkin.tables.columns import EXACT_INTEGERS, GAP, Column, Spelling
from nearkin.tables.layout import Layout
from nearkin.tables.names import quoted
from nearkin.tables.table import Table
from nearkin.tables.words import marks_gap

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

MAX_LINE_BYTES = 2_000_000

BULK_BYTES = 3_000_000
"""From this size on, converting cells inside DuckDB repays the extra scan that it needs."""

_PARQUET_SAMPLE = 2048


def scan_text(path: Path, layout: Layout, number_marks: Mapping[int, str | None]) -> list[Column]:
    """The columns of a UTF-8 file that holds only rows, without the empty ones.

    Columns come as text, except that those in `number_marks`, which gives their decimal mark if
    they have one, may come as numbers when every cell is a plain number or a gap.
    """
    cells = [f"c{at}" for at in range(layout.width)]
    quote = _literal('"' if layout.quotes else "")
    source = f"""(
        FROM read_csv({_literal(glob.escape(str(path)))}, columns = {{{", ".join(f"{c}: 'VARCHAR'" for c in cells)}}},
            auto_detect = false, header = false, delim = {_literal(layout.separator)}, quote = {quote},
            escape = {quote}, new_line = '\\n', strict_mode = true, store_rejects = true,
            max_line_size = {MAX_LINE_BYTES}, buffer_size = {2 * MAX_LINE_BYTES}, hive_partitioning = false)
        WHERE coalesce({", ".join(f"nullif(trim({cell}), '')" for cell in cells)}) IS NOT NULL)"""
    with _connect() as connection:
        numbers, repeating = {}, []
        if path.stat().st_size >= BULK_BYTES:
            numbers = _plain_numbers(connection, source, {cells[at]: m for at, m in number_marks.items()})
            repeating = [
                cell
                for cell, *seen in zip(
                    cells, *(row for row in layout.rows if len(row) == len(cells)), strict=True
                )
                if cell not in numbers and _repeats(seen)
            ]
        columns = _fetch(connection, source, {cell: numbers.get(cell, cell) for cell in cells}, repeating)
        _check_rejects(connection, layout)
    for at, cell in enumerate(cells):
        if cell in numbers:
            columns[at] = replace(
                _whole_if_possible(columns[at]), spelling=Spelling(number_marks[at], unit="")
            )
    return columns


def scan_parquet(path: Path) -> Table:
    with _connect() as connection:
        file = f"read_parquet({_literal(glob.escape(str(path.resolve())))}, hive_partitioning = false)"
        described = connection.execute(f"DESCRIBE FROM {file}").fetchall()
        types = {f"c{at}": row[1] for at, row in enumerate(described)}
        source = f"{file} AS file({', '.join(types)})"
        repeating = []
        if texts := [cell for cell, kind in types.items() if kind == "VARCHAR"]:
            head = connection.execute(
                f"SELECT {', '.join(texts)} FROM {source} LIMIT {_PARQUET_SAMPLE}"
            ).fetchall()
            if len(head) == _PARQUET_SAMPLE:
                repeating = [cell for cell, *seen in zip(texts, *head, strict=True) if _repeats(seen)]
        # DuckDB hands over every decimal as float64, which would merge long whole numbers.
        exact = {c: f"{c}::VARCHAR" if t.endswith((",0)", "HUGEINT")) else c for c, t in types.items()}
        columns = _fetch(connection, source, exact, repeating)
    return Table([row[0] for row in described], columns, len(columns[0]))


@contextmanager
def _connect() -> Iterator[Connection]:
    import duckdb

    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": "",
    }
    with duckdb.connect(config=config) as connection:
        connection.execute("SET enable_progress_bar = false")
        try:
            yield connection
        except duckdb.OutOfMemoryException as error:
            raise MemoryError("The table does not fit in memory.") from error
        except duckdb.Error as error:
            raise ValueError(f"It seems to be damaged: {str(error).splitlines()[0]!r}.") from error


def _repeats(cells: Sequence[Any]) -> bool:
    return len(set(cells)) <= len(cells) / 2


def _plain_numbers(connection: Connection, source: str, marks: Mapping[str, str | None]) -> dict[str, str]:
    """The cast of each candidate column in which DuckDB reads every cell as `read_numbers` would."""
    casts, oddities = {}, []
    for cell, mark in marks.items():
        text = f"replace({cell}, ',', '.')" if mark == "," else cell
        casts[cell] = f"try_cast({text} AS DOUBLE)"
        odd = [
            f"coalesce(abs({casts[cell]}) >= {EXACT_INTEGERS}, true)",  # NaN counts as the largest number
            f"contains({cell}, '_')",
            f"(ltrim({cell}) >= '00' AND ltrim({cell}) < '0:')",  # a zero, then a digit
            *([] if mark == "." else [f"contains({cell}, '.')"]),
        ]
        oddities.append(f"min(DISTINCT {cell}, 16) FILTER ({' OR '.join(odd)})")
    if not casts:
        return {}
    [found] = connection.execute(f"SELECT {', '.join(oddities)} FROM {source}").fetchall()
    return {
        cell: cast
        for (cell, cast), odd in zip(casts.items(), found, strict=True)
        if not odd or (len(odd) < 16 and all(map(marks_gap, odd)))
    }


def _fetch(
    connection: Connection, source: str, selected: Mapping[str, str], coded: Sequence[str]
) -> list[Column]:
    """The selected expressions as columns. Those in `coded` never become a Python string per cell."""
    selected, distinct = dict(selected), {}
    if coded:
        lists = ", ".join(f"list(DISTINCT {cell}) AS {cell}" for cell in coded)
        connection.execute(f"CREATE TABLE seen AS SELECT {lists} FROM {source}")
    for cell in coded:
        values = f"SELECT v FROM (SELECT unnest({cell}) AS v FROM seen) WHERE v IS NOT NULL ORDER BY v"
        connection.execute(f"CREATE TYPE levels_{cell} AS ENUM ({values})")
        [(distinct[cell],)] = connection.execute(f"SELECT enum_range(NULL::levels_{cell})").fetchall()
        selected[cell] = f"coalesce(enum_code({cell}::levels_{cell})::INTEGER, {GAP})"
    expressions = ", ".join(f"{expression} AS out_{cell}" for cell, expression in selected.items())
    arrays: dict[str, Any] = connection.execute(f"SELECT {expressions} FROM {source}").fetchnumpy()
    return [
        from_distinct(distinct[cell], arrays.pop(f"out_{cell}"))
        if cell in distinct
        else from_array(arrays.pop(f"out_{cell}"))
        for cell in selected
    ]


def _whole_if_possible(column: Column) -> Column:
    values = column.values
    return Column(values.astype(np.int64)) if (np.floor(values) == values).all() else column


def _check_rejects(connection: Connection, layout: Layout) -> None:
    """Refuse the file if DuckDB set aside any line that is not empty."""
    blank = _literal(f" \t\n{layout.separator}")
    rejects = connection.execute(
        f"SELECT line, error_type::VARCHAR, csv_line FROM reject_errors WHERE trim(csv_line, {blank}) <> '' "
        "ORDER BY line, error_type::VARCHAR NOT LIKE '%QUOTE%' LIMIT 1"
    ).fetchall()
    for line, error, text in rejects:
        if "QUOTE" in error or "STATE" in error:
            problem = "has a quotation mark out of place. Correct it or, if quotes are ordinary text, pass quotes=False"
        elif "LINE SIZE" in error:
            problem = f"is longer than the limit of {MAX_LINE_BYTES:,} bytes"
        elif "TOO MANY" in error:
            problem = f"has more than the table's {layout.width} cells. Quote values that contain {layout.separator!r}"
        else:
            problem = f"has fewer than the table's {layout.width} cells. Complete or remove it"
        raise ValueError(f"Line {layout.start + line} ({quoted(text.strip())}) {problem}.")


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
