"""Distances between directions. Rows become unit vectors, so the Euclidean screens serve them all."""

import math
import re
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import ClassVar

import numpy as np

from nearkin.compiled.decorators import inlined, record
from nearkin.compiled.strips import number
from nearkin.compiled.tiles import Array, lane_bits
from nearkin.compiled.vectors import Vector, minimum, sqrt, where
from nearkin.measures.base import LAWS, Formula, Measure, Transform
from nearkin.measures.coordinatewise import NormFormula
from nearkin.measures.inputs import Layout, first_cell, origins
from nearkin.measures.norms import EuclideanFormula

__all__ = ["Correlation", "Cosine", "Haversine"]

# Above this cosine, 1 - cosine would cancel digits, and half the squared gap is used instead.
_NEARLY_PARALLEL = 0.75
# Rounding can leave rows of one direction this far apart. They count as exact matches.
_RESIDUE = 1e-30
_LONGITUDE = re.compile("lon|lng")
_BLOCK_VALUES = 2**15


@record
class _Products(NormFormula):
    def gap(self, x: Vector, y: Vector) -> Vector:
        return x * y


@record
class _SquaredSums(EuclideanFormula):
    def gap(self, x: Vector, y: Vector) -> Vector:
        return x + y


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

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        cosines = _Products(*self).tile_total(x, rows, tile)
        distances = minimum(1 - cosines, 2.0)
        if lane_bits(cosines > _NEARLY_PARALLEL)[0]:
            return where(cosines > _NEARLY_PARALLEL, _half(self.tile_total(x, rows, tile)), distances)
        return distances

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        return self.box_total(queries, tile, low, high) / 2 - 2 * _RESIDUE

    def reach(self, limit: float) -> float:
        return math.sqrt(2 * max(limit, _RESIDUE))


@inlined
def _arc(apart: Vector, together: Vector, radius: float) -> Vector:
    """The arc between points on a sphere, from the squared lengths of their difference and of their sum."""
    tangent = sqrt(apart) / (2 * radius + sqrt(together))  # of a quarter of the angle
    for _ in range(2):  # of half as much again, which makes the series short
        tangent = tangent / (1 + sqrt(1 + tangent * tangent))
    series = tangent * 0
    for odd in range(23, 0, -2):
        series = 1 / odd - series * (tangent * tangent)
    return 16 * radius * tangent * series


@record
class ArcFormula(EuclideanFormula):
    """Each factor is the sphere's radius. Boxes and screens measure the chord, which is never the longer."""

    def distance(self, x: Array, y: Array) -> float:
        return float(
            number(_arc(self.total(x, y, 1.0), _SquaredSums(*self).total(x, y, 1.0), self.factors[0]))
        )

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        return _arc(
            self.tile_total(x, rows, tile), _SquaredSums(*self).tile_total(x, rows, tile), self.factors[0]
        )

    def reach(self, limit: float) -> float:
        return limit + 1e-150  # a chord whose square underflowed has lost its size

    def cost(self, columns: int) -> float:
        return 200


def _unit_rows(rows: Array, offsets: Array, centred: bool) -> Array:
    units = np.empty(rows.shape)
    step = 1 + _BLOCK_VALUES // rows.shape[1]
    for start in range(0, len(rows), step):
        block = units[start : start + step]
        np.add(rows[start : start + step], offsets, out=block)
        if centred:
            np.ldexp(block, -np.frexp(np.abs(block).max(axis=1, keepdims=True))[1], out=block)
            block -= block[:, :1].copy()  # exact for a constant row, and for one far from 0
            block -= block.mean(axis=1, keepdims=True)
        peaks = np.abs(block).max(axis=1, keepdims=True)
        block /= np.where(peaks > 0, peaks, 1)
        block /= np.sqrt(np.square(block).sum(axis=1, keepdims=True)).clip(min=1)
    return units


@dataclass(frozen=True)
class Cosine(Measure):
    """One minus the cosine of the angle between two rows, from 0 to 2. The similarity is the cosine.

    The rows' lengths do not matter, however large or small. A row of zeros has similarity 0 to every row.

    >>> import nearkin as nk
    >>> round(nk.similarity([3e200, 4e200], [4e-200, 3e-200], metric=nk.measures.Cosine()), 12)
    0.96
    """

    names: ClassVar[tuple[str, ...]] = ("cosine", "cos")
    centred: ClassVar[bool] = False

    @property
    def laws(self) -> frozenset[str]:
        return LAWS - {"identity", "triangle"}

    def similarity(self, distance: float) -> float:
        return 1 - distance

    def fit_formula(self, rows: Array, layout: Layout) -> tuple[Formula, Transform | None]:
        return CosineFormula(np.ones(rows.shape[1]), 2.0), partial(
            _unit_rows, offsets=origins(layout), centred=self.centred
        )


class Correlation(Cosine):
    """One minus Pearson's correlation between two rows, from 0 to 2. The similarity is the correlation.

    A constant row has similarity 0 to every row.

    >>> import nearkin as nk
    >>> nk.similarity([1, 2, 3, 4], [2, 4, 6, 8], metric=nk.measures.Correlation())
    1.0
    """

    names = ("correlation", "pearson", "co")
    centred = True


def _latitude_first(layout: Layout) -> list[int]:
    """The positions of latitude and longitude: by their names, where those tell."""
    if isinstance(layout, int):
        return [0, 1]
    names = [str(column.name).lower() for column in layout.used]
    first, second = (("lat" in name) - bool(_LONGITUDE.search(name)) for name in names)
    return [1, 0] if first < second else [0, 1]


def _points_on_a_sphere(rows: Array, order: list[int], degrees: bool) -> Array:
    angles = rows[:, order].astype(np.float64)
    latitude, longitude = (np.radians(angles) if degrees else angles).T.copy()
    return np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )


@dataclass(frozen=True)
class Haversine(Measure):
    """The great-circle distance between rows of latitude and longitude, in that order unless named.

    As in scikit-learn, the default is radians on a sphere of radius 1.

    >>> import nearkin as nk
    >>> earth = nk.measures.Haversine(degrees=True, radius=6371)
    >>> round(nk.distance([0, 179.5], [0, -179.5], metric=earth))
    111
    """

    degrees: bool = False
    radius: float = 1.0

    names = ("haversine",)

    def __post_init__(self) -> None:
        if not isinstance(self.radius, Real) or not 1e-30 < self.radius < 1e30:
            raise ValueError(f"radius must be a positive number between 1e-30 and 1e30, not {self.radius!r}.")

    def check(self, rows: Array, layout: Layout) -> None:
        if rows.shape[1] != 2:
            raise ValueError(
                f"Haversine distance takes 2 columns, latitude then longitude, not {rows.shape[1]}."
            )
        super().check(rows, layout)
        order, angles = _latitude_first(layout), rows + origins(layout)
        limits = np.array([0.5, 2])[order] * (180 if self.degrees else math.pi)
        if (outside := np.abs(angles) > limits * (1 + 1e-7)).any():
            cell, place = first_cell(outside, layout)
            coordinate = ("latitude", "longitude")[order[cell[1]]]
            remedy = "Latitude comes first." if self.degrees else "For degrees, use Haversine(degrees=True)."
            raise ValueError(f"{place} holds {angles[cell]}, which is no {coordinate}. {remedy}")

    def fit_formula(self, rows: Array, layout: Layout) -> tuple[Formula, Transform | None]:
        return ArcFormula(np.full(3, float(self.radius)), 2.0), partial(
            _points_on_a_sphere, order=_latitude_first(layout), degrees=self.degrees
        )
