"""Dividing points among equal parts by the k-d tree's median splits, which settle ties by id."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.search.trees.kd_order import balanced_order
from nearkin.search.trees.kdb.pages import GREATEST_ID, LEAST_ID, SIZE, key_of
from nearkin.search.trees.kdb.regions import Plane, Region, is_above, joined

_JUST_BEYOND = 1e-9
_PIECES = 4


class Division(NamedTuple):
    """The plane before part i divides the 2**z parts on each side of it, if i ends in z zero bits."""

    points: Array  # part by part
    length: int  # of every part but the last
    children: Array  # what a parent would know of each part, except its page's number
    planes: Array  # the one before each part

    @classmethod
    def of(cls, points: Array, length: int, importance: Array, job: Job) -> Self:
        columns = np.empty(0, np.uint32)
        if len(points) > length:
            is_in_order = (points[1:, -1] > points[:-1, -1]).all()
            by_id = np.arange(len(points)) if is_in_order else points[:, -1].argsort()
            # A part's quarters are compact too, so that a search can skip some of a page's tiles.
            pieces = _PIECES if length % _PIECES == 0 else 1
            order, splits = balanced_order(
                _without_gaps(points), by_id, np.append(importance, 0), job, leaf=length // pieces
            )
            points, columns = points.take(order, axis=0), splits.columns[: len(splits.columns) // pieces]
        children = np.empty((-(-len(points) // length), 2 * len(importance) - LEAST_ID))
        planes = np.zeros((len(children), len(Plane._fields)))
        _bound_parts(points, length, children)
        _find_planes(points, length, children, columns, planes)
        return cls(points, length, children, planes)

    def region(self, make: Callable[[int], Region | None]) -> Region | None:
        """The cuts, over what is made of each part in turn."""
        planes = [Plane(int(column), key, id) for column, key, id in self.planes.tolist()]
        regions, width = list(map(make, range(len(planes)))), 1
        while width < len(regions):
            for part in range(width, len(regions), 2 * width):
                regions[part - width] = joined(planes[part], regions[part - width], regions[part])
            width *= 2
        return regions[0]

    def parts_of(self, points: Array) -> Array:
        """Where some other points belong, among at most 256 parts."""
        parts = np.zeros(len(points), np.uint8)
        _find_parts(points, self.planes, 2 ** (len(self.planes) - 1).bit_length() // 2, parts)
        return parts


def _without_gaps(points: Array) -> Array:
    """With gaps just beyond their column's values, rows that differ only in having one are split apart."""
    if not np.isnan(points.max()):
        return points
    highs = np.fmax.reduce(points, initial=0)
    return np.where(np.isnan(points), highs + (highs + 1) * _JUST_BEYOND, points)


@kernel
def _bound_parts(points: Array, length: int, children: Array) -> None:
    columns = points.shape[1] - 1
    for part in range(len(children)):
        own, child = points[part * length : (part + 1) * length], children[part]
        for field in range(columns + 1):
            low, high = np.inf, -np.inf
            for at in range(len(own)):
                key = key_of(own[at, field])
                low, high = (key if key < low else low), (key if key > high else high)
            child[field if field < columns else LEAST_ID] = low
            child[columns + field if field < columns else GREATEST_ID] = high
        child[SIZE] = len(own)


@kernel
def _find_planes(points: Array, length: int, children: Array, columns: Array, planes: Array) -> None:
    """A plane lies at the first point above it. Only the parts whose box reaches that far are read."""
    for first in range(1, len(children)):
        width = first & -first
        column, above = columns[(len(columns) + first) // (2 * width)], children[first : first + width]
        key = id = np.inf
        for part in range(len(above)):
            key = min(key, above[part, column])
        for part in range(len(above)):
            if above[part, column] == key and above[part, LEAST_ID] < id:
                for point in points[(first + part) * length : (first + part + 1) * length]:
                    id = min(id, point[-1]) if key_of(point[column]) == key else id
        planes[first, 0], planes[first, 1], planes[first, 2] = column, key, id


@kernel
def _find_parts(points: Array, planes: Array, width: int, parts: Array) -> None:
    while width:  # a level at a time, so that one point's steps do not wait in line
        for at in range(len(points)):
            part = parts[at] + width
            if part < len(planes):
                key = key_of(points[at, int(planes[part, 0])])
                parts[at] += width * is_above(key, points[at, -1], planes[part, 1], planes[part, 2])
        width //= 2
