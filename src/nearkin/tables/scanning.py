"""Scanning a text or Parquet file into columns, with DuckDB.

The plain way fetches every cell of text as a Python string. In a large file, two shortcuts avoid most
of those strings within the same single scan: plain numbers are cast by DuckDB, and values that the
first rows already showed come as codes.
"""

from __future__ import annotations

import glob
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.tables.cells import factorize, from_array, from_distinct, whole_if_possible
from nearkin.tables.columns import GAP, Array, Column, Spelling
from nearkin.tables.layout import Layout
from nearkin.tables.names import quoted
from nearkin.tables.staging import MAX_LINE_BYTES
from nearkin.tables.table import Table
from nearkin.tables.words import GAP_MARKERS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

BULK_BYTES, BULK_COLUMNS = 1_500_000, 500
"""From about this size on, the shortcuts repay their setting up. Wider files need more in proportion."""

_HEAD_ROWS = 8192
_LINE_OPENING = 1000
"""DuckDB cuts a long line short when it quotes it, but only after more characters than this."""


def scan_text(path: Path, layout: Layout, numbers: Mapping[int, str | None] | None) -> list[Column]:
    """The columns of a UTF-8 file that holds only rows, without the empty ones.

    With `numbers` None, every column is text. Otherwise it gives the columns worth trying as
    numbers, each with its decimal mark or None for whole numbers.
    """
    cells = [f"c{at}" for at in range(layout.width)]
    types = ", ".join(f"{cell}: 'VARCHAR'" for cell in cells)
    quote = _literal('"' if layout.quotes else "")
    source = f"""(
        FROM read_csv({_file(path)}, columns = {{{types}}}, auto_detect = false, header = false,
            delim = {_literal(layout.separator)}, quote = {quote}, escape = {quote}, new_line = '\\n',
            strict_mode = true, hive_partitioning = false,
            max_line_size = {MAX_LINE_BYTES}, buffer_size = {2 * MAX_LINE_BYTES})
        WHERE coalesce({", ".join(cells)}) IS NOT NULL)"""
    marks = {cells[at]: mark for at, mark in (numbers or {}).items()}
    with _connect(lambda error: _explain(error, path, layout)) as connection:
        selected = {cell: _as_number(cell, marks[cell]) if cell in marks else cell for cell in cells}
        texts = [] if numbers is None else [cell for cell in cells if cell not in marks]
        columns = _fetch(connection, source, selected, texts)
        unclear = {cell: cell for cell in marks if np.isinf(columns[cell].values).any()}
        for cell, mark in marks.items():
            columns[cell] = replace(whole_if_possible(columns[cell]), spelling=Spelling(mark, unit=""))
        if unclear:
            columns |= _fetch(connection, source, unclear, [])
    return list(columns.values())


def scan_parquet(path: Path) -> Table:
    with _connect(_damage) as connection:
        file = f"read_parquet({_file(path)}, hive_partitioning = false)"
        described = connection.execute(f"DESCRIBE FROM {file}").fetchall()
        types = {f"c{at}": row[1] for at, row in enumerate(described)}
        # DuckDB hands over decimals as float64, which merges long whole numbers, and bytes as unhashable.
        as_text = {cell for cell, kind in types.items() if kind.endswith(",0)") or kind == "BLOB"}
        selected = {cell: f"{cell}::VARCHAR" if cell in as_text else cell for cell in types}
        is_bulk = path.stat().st_size >= BULK_BYTES / 10  # Parquet is compressed.
        texts = [cell for cell, kind in types.items() if is_bulk and kind == "VARCHAR"]
        columns = _fetch(connection, f"{file} AS file({', '.join(types)})", selected, texts)
    return Table([row[0] for row in described], columns.values(), len(columns["c0"]))


@contextmanager
def _connect(explain: Callable[[str], str]) -> Iterator[Connection]:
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
        except RuntimeError as error:
            if "interrupted" in str(error):  # DuckDB's word for Ctrl-C
                raise KeyboardInterrupt from None
            raise
        except duckdb.Error as error:
            raise ValueError(explain(str(error))) from error


def _as_number(cell: str, mark: str | None) -> str:
    """SQL for a cell's number: NULL for a gap, and infinity for all that `read_numbers` must judge."""
    fraction = f"([{mark}][0-9]*)?" if mark else ""
    plain = f" *-?(0|[1-9][0-9]{{0,14}}){fraction}([eE][+-]?[0-9][0-9]?)? *"
    text = f"replace({cell}, ',', '.')" if mark == "," else cell
    gaps = ", ".join(map(_literal, ["", *sorted(GAP_MARKERS)]))
    return (
        f"CASE WHEN regexp_full_match({cell}, '{plain}') THEN {text}::DOUBLE "
        f"WHEN trim({cell}) NOT IN ({gaps}) THEN 'infinity'::DOUBLE END"
    )


def _fetch(
    connection: Connection, source: str, selected: Mapping[str, str], texts: Sequence[str]
) -> dict[str, Column]:
    """The selected expressions as columns, with the shortcut for repeated values tried on `texts`."""
    known = _repeated_values(connection, source, texts) if texts else {}
    expressions = []
    for cell, expression in selected.items():
        if cell in known:
            code = f"enum_code(try_cast({cell} AS known_{cell}))"
            expressions.append(f"coalesce({code}::INTEGER, {GAP}) AS codes_{cell}")
            expression = f"CASE WHEN {code} IS NULL THEN {cell} END"
        expressions.append(f"{expression} AS cells_{cell}")
    arrays: dict[str, Any] = connection.execute(f"SELECT {', '.join(expressions)} FROM {source}").fetchnumpy()
    columns = {}
    for cell in selected:
        cells = arrays.pop(f"cells_{cell}")
        columns[cell] = (
            _join(known[cell], arrays.pop(f"codes_{cell}"), cells) if cell in known else from_array(cells)
        )
    return columns


def _repeated_values(connection: Connection, source: str, texts: Sequence[str]) -> dict[str, list[str]]:
    """The first rows' values in each column where they repeat. Each list is also declared as an enum."""
    connection.execute(f"CREATE TABLE head AS SELECT {', '.join(texts)} FROM {source} LIMIT {_HEAD_ROWS}")
    known = {}
    for cell in texts:
        distinct = f"SELECT DISTINCT {cell} FROM head WHERE {cell} IS NOT NULL ORDER BY 1"
        values = [value for (value,) in connection.execute(distinct).fetchall()]
        if 0 < len(values) <= _HEAD_ROWS / 2:
            connection.execute(f"CREATE TYPE known_{cell} AS ENUM ({distinct})")
            known[cell] = values
    return known


def _join(known: list[str], codes: Array, others: Array) -> Column:
    """One column from the codes of the known values and the text of all other cells."""
    rows = np.flatnonzero(~np.ma.getmaskarray(others))
    further, positions = factorize(np.ma.getdata(others)[rows].tolist())
    codes = np.array(codes)
    codes[rows] = len(known) + positions
    return from_distinct(known + further, codes)


def _explain(error: str, path: Path, layout: Layout) -> str:
    """DuckDB's complaint in the user's terms, without its advice on options that we do not offer."""
    if cells := re.search(r"^Expected Number of Columns: \d+ Found: (\d+)", error, re.MULTILINE):
        fault = (
            f"has more than {layout.width} cells. Put quotes round values that hold {layout.separator!r}"
            if int(cells[1]) > layout.width
            else f"has fewer than the table's {layout.width} cells. Complete or remove it"
        )
    elif "Maximum line size" in error:
        fault = f"starts a row longer than the limit of {MAX_LINE_BYTES:,} bytes, or leaves a quotation open"
    elif re.search("unterminated quote|invalid state", error):
        fault = "has a quotation mark out of place. Correct it or, if they are plain text, pass quotes=False"
    else:
        return _damage(error)
    place = re.search(r"CSV Error on Line: (\d+)\nOriginal Line: \s*(.*)", error)
    if not place:
        return f"A line {fault}."
    return f"Line {layout.start + _line_number(path, int(place[1]), place[2])} ({quoted(place[2])}) {fault}."


def _line_number(path: Path, earliest: int, text: str) -> int:
    """The number of the line that DuckDB quotes. Its own count takes a row of several lines for one."""
    with path.open(encoding="utf-8") as lines:
        later = islice(enumerate(lines, 1), earliest - 1, None)
        opening = text.strip()[:_LINE_OPENING]
        return next((number for number, line in later if line.strip()[:_LINE_OPENING] == opening), earliest)


def _damage(error: str) -> str:
    return f"It seems to be damaged: {error.splitlines()[0]!r}."


def _file(path: Path) -> str:
    """SQL for one local file. DuckDB would take a relative path for a URL, and any path for a pattern."""
    return _literal(glob.escape(str(path.resolve())))


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
