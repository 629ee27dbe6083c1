"""What a screen is, and the rounding allowances that all of them share.

A screen sees *points*: rows and queries moved into a cell's frame, as float32 (see ``frames``). It
keeps a cheap copy of them, and may discard a row only when it can prove that the row is further from
the query than the query's *reach*, which is its limit in the frame's units.
"""

from typing import Any, Final, Protocol, Self

from nearkin.compiled.decorators import inlined
from nearkin.compiled.tiles import Array, Panel
from nearkin.compiled.vectors import Vector

#: Twice the relative error of one rounding to float32.
EPSILON: Final = 2.0**-23

#: Covers whatever underflows. A frame spreads its cell over about a hundred units.
TINY: Final = 1e-15

#: Beyond this many columns a sum of byte products could overflow, and no screen is used.
MOST_COLUMNS: Final = 2**17


class Screen(Protocol):
    """A record of encoded points. The one for a block of queries is called its *probes*.

    Its first field is its largest array, which the search fetches from memory ahead of time.
    """

    @classmethod
    def allocate(cls, tiles: int, columns: int, for_queries: bool) -> Self: ...

    @classmethod
    def cost(cls, columns: int) -> float:
        """Rough processor cycles to screen one pair."""

    def encode(self, formula: Any, points: Array, unit: float, tile: int) -> None:
        """Keep one tile of points, from a frame with this unit."""

    def bar(self, formula: Any, tile: int, reach: Vector) -> Vector:
        """For a tile of probes, the value that ``sift`` compares with."""

    def sift(self, formula: Any, tile: int, probes: Any, panel: Panel, bars: Vector) -> Vector:
        """For each row of a tile and query of a panel, a margin: negative if the row is out of reach."""


@inlined
def drift(columns: int) -> float:
    """Bounds the relative error of a float32 sum of so many terms of one sign, with plenty to spare."""
    return (columns + 64) * EPSILON


@inlined
def widened(reach: Vector, length: Vector, columns: int) -> Vector:
    """How far apart the points of a row and a query can be when the row is within reach.

    Let u and v be the exact points, in any norm, and ``length`` that of the query, u. Rounding
    moves each by at most e = EPSILON / 2 of its length. Since |v| <= |u| + |v - u|, the gap between
    the rounded points is at most (1 + e) |v - u| + 2 e |u|. This allows twice as much, and ``drift``.
    """
    return (reach + length * (2 * EPSILON)) * (1 + drift(columns)) + TINY
