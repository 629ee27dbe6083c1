"""Distances between directions. Rows become unit vectors, so the Euclidean screens serve them all."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, record
from nearkin.compiled.strips import number, single
from nearkin.compiled.tiles import Array, all_lanes, lane_bits
from nearkin.compiled.vectors import Vector, maximum, minimum, where
from nearkin.measures.base import Fit, Measure
from nearkin.measures.coordinatewise import CoordinatewiseFormula
from nearkin.measures.formulas import ASK_AGAIN
from nearkin.measures.inputs import Layout, origins
from nearkin.measures.norms import EuclideanFormula
from nearkin.measures.preparation import Prepare, divide, peak_of
from nearkin.measures.sparse import SparseFormula, SparseRows

__all__ = ["Correlation", "Cosine"]

# Above this cosine, 1 - cosine would cancel too many digits, and half the squared gap is used instead.
_NEARLY_PARALLEL = 63 / 64
# Rounding can leave rows of one direction this far apart. They count as exact matches.
_RESIDUE = 1e-30
# A larger product of two sparse rows' means would cancel too many digits of their dot product.
_LARGEST_SHIFT = 4.0


@record
class _Products(CoordinatewiseFormula):
    def gap(self, x: Vector, y: Vector) -> Vector:
        return x * y


@inlined
def _half(squared_gap: Vector) -> Vector:
    return where(squared_gap > 2 * _RESIDUE, squared_gap / 2, 0.0)


@record
class CosineFormula(EuclideanFormula):
    """For unit vectors, 1 - cosine is half the squared gap. A zero vector is 1 from all, which is more."""

    def distance(self, x: Array, y: Array) -> float:
        cosine = number(_Products(*self).total(x, y, 1.0))
        return float(
            number(_half(self.total(x, y, 1.0))) if cosine > _NEARLY_PARALLEL else min(1 - cosine, 2.0)
        )

    def from_total(self, total: Vector) -> Vector:
        # Two zero vectors have the total 0 too.
        return where((total > 0) & (total < 1.9 * (1 - _NEARLY_PARALLEL)), _half(total), ASK_AGAIN)

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        cosines = _Products(*self).tile_total(x, rows, tile)
        distances = minimum(1 - cosines, 2.0)
        if lane_bits(cosines > _NEARLY_PARALLEL)[0]:
            return where(cosines > _NEARLY_PARALLEL, _half(self.tile_total(x, rows, tile)), distances)
        return distances

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        return self.box_total(queries, tile, low, high) / 2 - 2 * _RESIDUE

    def reach(self, limit: float, query: Array, high: Array) -> float:
        return math.sqrt(2 * max(limit, _RESIDUE))


@record
class _UnitRows(NamedTuple):
    width: int
    centred: bool
    products: _Products

    def prepare(self, row: Array, out: Array) -> bool:
        if self.centred:
            shrink = math.ldexp(1.0, min(-math.frexp(peak_of(row))[1], 1000))
            for column in range(self.width):  # exact for a constant row, and for one far from 0
                out[column] = row[column] * shrink - row[0] * shrink
            mean = number(self.products.total(out, self.products.factors, 1.0)) / self.width
            for column in range(self.width):
                out[column] -= mean
            row = out
        divide(row, peak_of(row), out)
        divide(out, math.sqrt(number(self.products.total(out, out, 1.0))), out)
        return True


@record
class SparseCosine(SparseFormula):
    """Rows would have length 1 if they were centred. A size is the length that centring would take off."""

    def from_total(self, total: Vector, size: float, sizes: Vector, error: float) -> Vector:
        if size == 0 and all_lanes(total <= _NEARLY_PARALLEL):  # most of a search's work under cosine
            return minimum(1 - total, 2.0)
        cosine, shift = total - sizes * size, abs(sizes * size)
        least = maximum((1 - cosine) - (abs(sizes) + 1) * ((abs(size) + 1) * error), 0.0)
        return where(
            (cosine <= _NEARLY_PARALLEL) & (shift <= _LARGEST_SHIFT), minimum(1 - cosine, 2.0), least * -1
        )

    def from_values(self, x: Array, y: Array, factors: Array, sizes: tuple[float, float]) -> float:
        shift = (sizes[0] - sizes[1]) / math.sqrt(self.columns)
        total = (self.columns - len(x)) * (shift * shift)
        for at in range(len(x)):
            gap = (x[at] - y[at]) - shift
            total += gap * gap
        return float(min(number(_half(single(total))), 2.0))


def _sparse_unit_rows(rows: SparseRows, centred: bool) -> SparseRows:
    def each(by_row: Array) -> Array:
        return by_row.repeat(rows.lengths)

    def scaled(values: Array, sizes: Array) -> Array:
        quotients: Array = values / each(np.where(sizes > 0, sizes, 1))
        return quotients

    values = rows.entries.values
    if centred:
        # Only a row with no zero can lie far from 0 for its spread, and moving that one fills nothing in.
        values = np.ldexp(values, each(-np.frexp(rows.reduced(np.maximum, np.abs(values)))[1]))
        values -= each(np.where(rows.lengths == rows.width, rows.reduced(np.minimum, values), 0))
    values = scaled(values, rows.reduced(np.maximum, np.abs(values)))
    means = rows.reduced(np.add, values) / rows.width if centred else np.zeros(len(rows))
    squares = rows.reduced(np.add, np.square(values - each(means) if centred else values))
    lengths = np.sqrt(squares + (rows.width - rows.lengths) * means * means)
    return rows.holding(
        scaled(values, lengths), means * math.sqrt(rows.width) / np.where(lengths > 0, lengths, 1)
    )


@dataclass(frozen=True)
class Cosine(Measure):
    """One minus the cosine of the angle between two rows, from 0 to 2. The similarity is the cosine.

    The rows' lengths do not matter, however large or small. A row of zeros has similarity 0 to every row.

    >>> import nearkin as nk
    >>> round(nk.similarity([3e200, 4e200], [4e-200, 3e-200], metric=nk.measures.Cosine()), 12)
    0.96
    """

    names: ClassVar[tuple[str, ...]] = ("cosine", "cos")
    breaks = frozenset({"identity", "triangle"})
    is_complement = True
    centred: ClassVar[bool] = False

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        formula = CosineFormula(np.ones(rows.shape[1]), 2.0, weighted=False)
        return formula, Prepare(_UnitRows(rows.shape[1], self.centred, _Products(*formula)), origins(layout))

    def fit_sparse(self, rows: SparseRows) -> Fit:
        return SparseCosine.fit(rows), partial(_sparse_unit_rows, centred=self.centred)


class Correlation(Cosine):
    """One minus Pearson's correlation between two rows, from 0 to 2. The similarity is the correlation.

    A constant row has similarity 0 to every row.

    >>> import nearkin as nk
    >>> nk.similarity([1, 2, 3, 4], [2, 4, 6, 8], metric=nk.measures.Correlation())
    1.0
    """

    names = ("correlation", "pearson", "co")
    centred = True
