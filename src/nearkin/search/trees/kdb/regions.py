"""How a region page divides its region among its children: by a small k-d tree of cuts.

So regions are disjoint and leave no hole, and when a child goes, its neighbour takes over its region.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nearkin.compiled.decorators import inlined
from nearkin.compiled.tiles import Array
from nearkin.search.trees.kdb.pages import (
    CUT_FIELDS,
    GREATEST_ID,
    LEAST_ID,
    NUMBER,
    SLOTS,
    SPARE,
    Shape,
    keys_of,
)

_LEAST_FILL = 1 / 3  # of a page, on each side of a cut that is taken without a search
_COST_OF_CROSSING = 2  # a child that is cut in two counts on both sides, and leaves two pages half empty


def _is_above(keys: Any, ids: Any, plane_key: float, plane_id: float) -> Any:
    return (keys > plane_key) | ((keys == plane_key) & (ids >= plane_id))


is_above = inlined(_is_above)


class Plane(NamedTuple):
    """The points at or after this key and id, along a column, lie above it. Arrays make many planes."""

    column: Any
    key: Any
    id: Any

    def is_above(self, keys: Array, ids: Array) -> Array:
        above: Array = _is_above(keys, ids, self.key, self.id)
        return above

    def divide(self, points: Array) -> tuple[Array, Array]:
        above = self.is_above(keys_of(points[:, self.column]), points[:, -1])
        return points[~above], points[above]

    def reaches(self, children: Array) -> tuple[Array, Array]:
        """Whether each child's box reaches below the plane, and above it."""
        fields = children.T
        high = (len(fields) + LEAST_ID) // 2 + self.column
        is_all_above = self.is_above(fields[self.column], fields[LEAST_ID])
        return ~is_all_above, self.is_above(fields[high], fields[GREATEST_ID])


class Cut(NamedTuple):
    plane: Plane
    below: "Region"
    above: "Region"
    children: int


#: A cut, or one child. All the children under a cut are at one level.
Region: TypeAlias = Cut | Array


def count_children(region: Region) -> int:
    return region.children if isinstance(region, Cut) else 1


def cut(plane: Plane, below: Region, above: Region) -> Cut:
    return Cut(plane, below, above, count_children(below) + count_children(above))


def joined(plane: Plane, below: Region | None, above: Region | None) -> Region | None:
    """With nothing on one side, no cut is needed."""
    if below is None or above is None:
        return above if below is None else below
    return cut(plane, below, above)


def flattened(region: Region) -> tuple[list[Cut], Array]:
    """The cuts, each before those under it, and the children from below to above."""
    cuts, children, waiting = [], [], [region]
    while waiting:
        if isinstance(part := waiting.pop(), Cut):
            cuts.append(part)
            waiting += part.above, part.below
        else:
            children.append(part)
    return cuts, np.array(children)


def page_of(cuts: list[Cut], children: Array, shape: Shape) -> Array:
    page: Array = shape.blank_page(level=1)
    page[: shape.child_fields, : len(children)] = children.T
    cut_fields = page[shape.child_fields :][:CUT_FIELDS, : len(cuts)]
    cut_fields.T[:] = np.reshape(
        [(*each.plane, count_children(each.below)) for each in cuts], (-1, CUT_FIELDS)
    )
    return page


def region_in(data: bytes, shape: Shape) -> Region:
    places = shape.as_pages(data, level=1)[0].T
    listed = places[:, : shape.child_fields]
    listed = listed[listed[:, NUMBER] != SPARE]
    children: Iterator[Array] = iter(listed)
    cuts = iter(places[: len(listed) - 1, shape.child_fields :][:, :CUT_FIELDS].tolist())

    def next_region(count: int) -> Region:
        if count == 1:
            return next(children)
        column, key, id, below = next(cuts)
        plane = Plane(int(column), key, id)
        return Cut(plane, next_region(int(below)), next_region(count - int(below)), count)

    return next_region(len(listed))


def best_plane(region: Cut, fanout: int) -> Plane:
    """Where to split a region with too many children. Either side gets fewer than it has.

    The first cut crosses no child, but sorted inserts leave nearly all of them on one side of it.
    """
    smaller, larger = sorted(map(count_children, (region.below, region.above)))
    if smaller >= _LEAST_FILL * fanout:
        return region.plane
    cuts, children = flattened(region)
    planes = [each.plane for each in cuts[:: 1 + len(cuts) // (2 * SLOTS)]]
    columns, keys, ids = np.transpose(planes)
    below, above = Plane(columns.astype(int), keys[:, None], ids[:, None]).reaches(children)
    costs = np.maximum(below.sum(axis=1), above.sum(axis=1)) + _COST_OF_CROSSING * (below & above).sum(axis=1)
    return planes[int(costs.argmin())] if costs.min() < larger else region.plane
