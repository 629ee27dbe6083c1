"""Distances that add up one term for each column's difference, then finish the total."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from nearkin.compiled.decorators import inlined, record
from nearkin.compiled.strips import STRIP, last_strip, strip, strip_sum
from nearkin.compiled.tiles import Array, float64_tile, load
from nearkin.compiled.vectors import Vector, maximum, minimum, sqrt
from nearkin.measures.base import FittedMeasure, Measure, refuse_empty
from nearkin.tables import Schema, as_matrix, as_table

# Outside these totals a term may have overflowed or underflowed. The differences are then scaled,
# exactly, by a power of two that brings any square back into range.
_SMALLEST_TOTAL, _LARGEST_TOTAL = 2.0**-900, 2.0**1000
_RESCALE = 2.0**600


@inlined
def gap_to_box(queries: Array, tile: int, low: Array, high: Array, column: int) -> Vector:
    """How far a tile of queries lies outside a box along one column: 0 inside it, and for a gap."""
    values = load(queries, tile, column)
    return maximum(maximum(low[column] - values, values - high[column]), 0.0)


class NormFormula(NamedTuple):
    """A norm gives ``term`` and ``finish``, which take a number or a vector. The rest follows from them."""

    def term(self, gap: Vector) -> Vector:
        raise NotImplementedError

    def finish(self, total: Vector) -> Vector:
        raise NotImplementedError

    @classmethod
    def cost(cls, columns: int) -> float:
        return 20 + columns / 2

    def total(self, x: Array, y: Array, scale: float) -> float:
        whole = len(x) - len(x) % STRIP
        sums = self.term((last_strip(x, whole) - last_strip(y, whole)) * scale)
        for start in range(0, whole, STRIP):
            sums += self.term((strip(x, start) - strip(y, start)) * scale)
        total: float = strip_sum(sums)
        return total

    def distance(self, x: Array, y: Array) -> float:
        total = self.total(x, y, 1.0)
        distance: float = self.finish(total)
        if not _SMALLEST_TOTAL <= total <= _LARGEST_TOTAL:
            scale = _RESCALE if total < 1 else 1 / _RESCALE
            distance = self.finish(self.total(x, y, scale)) / scale
        return distance

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        total = float64_tile(0.0)
        for column in range(len(low)):
            total += self.term(gap_to_box(queries, tile, low, high, column))
        return self.finish(minimum(total, _LARGEST_TOTAL))


@record
class EuclideanFormula(NormFormula):
    def term(self, gap: Vector) -> Vector:
        return gap * gap

    def finish(self, total: Vector) -> Vector:
        return sqrt(total)


@record
class ManhattanFormula(NormFormula):
    def term(self, gap: Vector) -> Vector:
        return abs(gap)

    def finish(self, total: Vector) -> Vector:
        return total


@dataclass(frozen=True)
class Norm(Measure):
    """Takes numbers and flags as they are, with no gaps. The similarity is 1 / (1 + distance)."""

    formula: ClassVar[NormFormula]

    def fit_encode(self, X: Any) -> tuple[FittedMeasure, Array]:
        rows = as_matrix(X)
        if rows is not None:
            return self.fit_numbers(rows, rows.shape[1])
        table = as_table(X)
        schema = Schema.fit(table)
        return self.fit_numbers(schema.encode(table), schema)

    def fit_numbers(self, rows: Array, layout: Schema | int) -> tuple[FittedMeasure, Array]:
        refuse_empty(*rows.shape)
        for column in layout.used if isinstance(layout, Schema) else ():
            if not column.is_number:
                raise ValueError(
                    f"Column {column.name!r} is {column.kind}, and {self.name} distance takes only numbers. "
                    'Use metric="gower", or leave the column out.'
                )
        fitted = FittedMeasure(self, self.formula, layout)
        return fitted, fitted.prepare(rows)

    def similarity(self, distance: float) -> float:
        return 1 / (1 + distance)


class Euclidean(Norm):
    """Straight-line distance: the square root of the sum of squared differences.

    It is right at any offset and magnitude, and exactly 0 between equal rows.

    >>> import nearkin as nk
    >>> nk.distance([1e8 + 3, 4], [1e8, 0], metric=nk.measures.Euclidean())
    5.0
    """

    name = "euclidean"
    formula = EuclideanFormula()


class Manhattan(Norm):
    """City-block distance: the sum of absolute differences.

    >>> import nearkin as nk
    >>> nk.distance([10, 200], [20, 100], metric=nk.measures.Manhattan())
    110.0
    """

    name = "manhattan"
    formula = ManhattanFormula()
