"""What the search layer asks of a measure: a formula, and rows in the form that the formula takes."""

import functools
from collections.abc import Callable
from typing import Any, Final, Protocol, Self, TypeAlias, cast

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.compiled.vectors import Vector

#: In a tile of distances, asks for that pair's to be worked out singly.
ASK_AGAIN: Final = -1.0

#: Outside these totals, a term may have underflowed or overflowed.
SMALLEST_TOTAL: Final = 2.0**-900
LARGEST_TOTAL: Final = 2.0**1000

#: A bound and a distance round differently: by 2**-53 for each column, and by underflow.
BOUND_SLACK: Final = 1e-9
BOUND_UNDERFLOW: Final = 1e-300

#: A matrix, or OtherRows. Which it is follows from the formula, in a way that annotations cannot say.
Rows: TypeAlias = Any

MeasureAll: TypeAlias = Callable[["Formula", Rows, Rows], Array]


class Formula(Protocol):
    """Decides the distances between encoded rows."""

    def cost(self, columns: int) -> float:
        """Rough processor cycles for one distance."""


class MatrixFormula(Formula, Protocol):
    """A record, for rows that are a matrix of floats or of packed bits."""

    def distance(self, x: Array, y: Array) -> float:
        """The float64 distance that is reported and ranked."""

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        """The same, bit for bit, from one row to a tile of them; or ASK_AGAIN."""


class BoundedFormula(MatrixFormula, Protocol):
    """One that cells, screens and trees can serve. Trees compare totals, which spares finishing them."""

    def tile_total(self, x: Array, rows: Array, tile: int) -> Vector:
        """The totals from one row to a tile of them."""

    def boxes_total(self, x: Array, boxes: Array, tile: int) -> Vector:
        """For a tile of boxes, each its low corner then its high one: the total to its nearest point."""

    def ceiling(self, limit: float, query: Array, high: Array) -> float:
        """The most that the total can be, rounding included, for a row within a limit and below ``high``."""

    def from_total(self, total: Vector) -> Vector:
        """The distance, bit for bit, where the total alone settles it. Otherwise ASK_AGAIN."""

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        """For a tile of queries, at most the distance to any row in a box, apart from rounding."""

    def reach(self, limit: float, query: Array, high: Array) -> float:
        """The most that the screens' own measure can be, for a row within a limit and below ``high``."""


class BlockFormula(Formula, Protocol):
    """One that Python calls, for users' own functions and for mixtures."""

    def fill(self, queries: Rows, rows: Rows, out: Array, left: int, measure_all: MeasureAll) -> None:
        """Write the distance from query q to row r in ``out[q, left + r]``.

        ``measure_all`` gives the matrix of any other formula.
        """


class OtherRows(Protocol):
    """Encoded rows that are no matrix. They own their memory, and never change."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, chosen: slice | Array) -> Self: ...

    def joined(self, more: Self) -> Self:
        """These rows, then some more."""

    def words(self) -> tuple[Array, Array]:
        """uint32 words, and where each row's start and the last row's end. Equal words mean equal rows."""


def is_compiled(formula: Formula) -> bool:
    """Whether it is a record of nearkin's own. Otherwise it is a BlockFormula, with a user's part in it."""
    return isinstance(formula, tuple)


def words_of(rows: Rows) -> tuple[Array, Array]:
    """What ``OtherRows.words`` gives, for any rows."""
    if not isinstance(rows, np.ndarray):
        return cast(OtherRows, rows).words()
    words = np.ascontiguousarray(rows).view(np.uint32)
    return words.ravel(), np.arange(0, words.size + 1, words.shape[1])


def joined(*parts: Rows) -> Rows:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return functools.reduce(lambda rows, more: cast(OtherRows, rows).joined(more), parts)


def rows_at(rows: Rows, positions: Array) -> Rows:
    """``rows[positions]``. For narrow rows, ``take`` is several times as quick."""
    in_order = isinstance(rows, np.ndarray) and rows.flags.c_contiguous  # or it would copy them all first
    return rows.take(positions, axis=0) if in_order else rows[positions]


def is_plain(rows: Rows) -> bool:
    """Whether they have the one type that kernels take for their formula's queries."""
    if not isinstance(rows, np.ndarray):
        return True
    return rows.flags.carray and (rows.dtype.kind != "f" or rows.dtype == np.float64)


def as_plain(rows: Rows) -> Rows:
    if is_plain(rows):
        return rows
    return np.array(rows, np.float64 if rows.dtype.kind == "f" else None, order="C")
