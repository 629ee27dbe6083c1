"""The great-circle distance. Places become points in space, so the Euclidean screens serve it."""

import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, record
from nearkin.compiled.strips import number
from nearkin.compiled.tiles import Array
from nearkin.compiled.vectors import Vector, sqrt, where
from nearkin.measures.base import Fit, Measure
from nearkin.measures.formulas import ASK_AGAIN
from nearkin.measures.inputs import Layout, refuse_cells, with_origins
from nearkin.measures.norms import EuclideanFormula, SquaredSums
from nearkin.measures.preparation import Prepare

__all__ = ["Haversine"]

_LONGITUDE = re.compile("lon|lng")
_ROUNDED_UP = 1 + 1e-7  # a pole or the date line, as float32

# These terms give every digit for chords up to a quarter of the radius.
_ARCSINE = tuple(math.comb(2 * n, n) / 4**n / (2 * n + 1) for n in range(9))
_SHORT_SQUARE = 1 / 16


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


@inlined
def _short_arc(apart: Vector, radius: float) -> Vector:
    """The same from the chord alone, by the series of the arcsine. It takes a quarter of the time."""
    square = apart * (0.25 / (radius * radius))
    series = square * _ARCSINE[-1]
    for term in range(len(_ARCSINE) - 2, 0, -1):
        series = (series + _ARCSINE[term]) * square
    return sqrt(apart) * (1 + series)


@record
class ArcFormula(EuclideanFormula):
    """Each factor is the sphere's radius. Boxes and screens measure the chord, which is never the longer."""

    def distance(self, x: Array, y: Array) -> float:
        apart, radius = self.total(x, y, 1.0), self.factors[0]
        if number(apart) < _SHORT_SQUARE * radius * radius:
            return float(number(_short_arc(apart, radius)))
        return float(number(_arc(apart, SquaredSums(*self).total(x, y, 1.0), radius)))

    def from_total(self, total: Vector) -> Vector:
        radius = self.factors[0]
        return where(total < _SHORT_SQUARE * radius * radius, _short_arc(total, radius), ASK_AGAIN)

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        apart, radius = self.tile_total(x, rows, tile), self.factors[0]
        long_arcs = _arc(apart, SquaredSums(*self).tile_total(x, rows, tile), radius)
        return where(apart < _SHORT_SQUARE * radius * radius, _short_arc(apart, radius), long_arcs)

    def reach(self, limit: float, query: Array, high: Array) -> float:
        return limit + 1e-150  # a chord whose square underflowed has lost its size

    def cost(self, columns: int) -> float:
        return 100


@record
class _OnASphere(NamedTuple):
    width: int
    latitude_column: int
    radians: float  # in one unit of the angles

    def prepare(self, row: Array, out: Array) -> bool:
        latitude, longitude = (
            row[self.latitude_column] * self.radians,
            row[1 - self.latitude_column] * self.radians,
        )
        out[0], out[1] = math.cos(latitude) * math.cos(longitude), math.cos(latitude) * math.sin(longitude)
        out[2] = math.sin(latitude)
        return bool(abs(latitude) <= math.pi / 2 and abs(longitude) <= 2 * math.pi)


def _latitude_column(layout: Layout) -> int:
    """The first, unless the columns' names say otherwise."""
    if isinstance(layout, int):
        return 0
    names = [str(column.name).lower() for column in layout.used]
    first, second = (("lat" in name) - bool(_LONGITUDE.search(name)) for name in names)
    return int(first < second)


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
        angles = with_origins(rows, layout)
        is_latitude = np.arange(2) == _latitude_column(layout)
        half_turn = (180 if self.degrees else math.pi) * _ROUNDED_UP
        remedy = "Latitude comes first." if self.degrees else "For degrees, use Haversine(degrees=True)."
        for coordinate, limits in (
            ("latitude", np.where(is_latitude, half_turn / 2, np.inf)),
            ("longitude", np.where(is_latitude, np.inf, 2 * half_turn)),
        ):
            problem = f"holds {{}}, which is no {coordinate}. {remedy}"
            refuse_cells(
                np.where(np.abs(angles) > limits, angles, 0), layout, lambda cells: cells != 0, problem
            )

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        step = _OnASphere(3, _latitude_column(layout), math.pi / 180 if self.degrees else 1.0)
        return ArcFormula(np.full(3, float(self.radius)), 2.0), Prepare(step)
