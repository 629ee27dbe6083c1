"""A result as a list of columns, whose cells become text only as they are written."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from nearkin.cli.notes import note
from nearkin.tables import Table
from nearkin.tables.columns import fits_float


class Column(NamedTuple):
    """A heading, and a function that returns the text of a run of cells."""

    name: str
    cells: Callable[[slice], Sequence[str]]
    from_user: bool = False
    holds_numbers: bool = False
    """Whether every cell is a number or empty."""
    dtype: str = ""
    """NumPy's letter for the cells' type, if it is known."""


#: Some columns, and which of their rows to write next.
Run: TypeAlias = tuple[Sequence[Column], slice]


def computed(name: str, values: NDArray[Any], spell: Callable[[Any], str] = str) -> Column:
    """Make a column of our own results. NaN is an empty cell."""

    def cells(span: slice) -> list[str]:
        return [spell(cell) if cell == cell else "" for cell in values[span].tolist()]

    return Column(name, cells, holds_numbers=values.dtype.kind in "iuf", dtype=values.dtype.kind)


def copied(table: Table, names: Sequence[Any], rows: NDArray[Any], prefix: str = "") -> list[Column]:
    """Make columns of the user's cells, from the given rows of a table."""

    def column(name: Any) -> Column:
        # Long identifiers would lose digits in programs that read every number as a float.
        values = table.column(table.names.index(name)).values
        is_number = values.dtype.kind in "iuf" and fits_float(values)
        return Column(
            f"{prefix}{name}", lambda span: table.labels(name, rows[span]), True, is_number, values.dtype.kind
        )

    return [column(name) for name in names]


def without_clashes(columns: Sequence[Column]) -> list[Column]:
    """Rename any of the user's columns whose name is taken, so that ours are always where scripts look."""
    # Spreadsheets and databases ignore the case of a name.
    claimed = {column.name.casefold() for column in columns if not column.from_user}
    everyones = {column.name.casefold() for column in columns}
    written: set[str] = set()
    renamed = []
    for column in columns:
        name = column.name
        if column.from_user and (name.casefold() in claimed or name in written):
            while name.casefold() in everyones:
                name = f"input_{name}"
            everyones.add(name.casefold())
            note(f"The column {column.name!r} is written as {name!r}, since the result uses that name.")
        written.add(name)
        renamed.append(column._replace(name=name))
    return renamed
