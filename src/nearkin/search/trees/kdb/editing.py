"""Inserting and removing points. Each page on their way is written anew, once for the whole batch."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.search.trees.kdb.medians import Division
from nearkin.search.trees.kdb.pages import NUMBER, SIZE, child_over, level_of
from nearkin.search.trees.kdb.regions import (
    Cut,
    Plane,
    Region,
    best_plane,
    cut,
    flattened,
    joined,
    page_of,
    region_in,
)
from nearkin.search.trees.kdb.transactions import Change

#: From the points in a page and those sent to it, the ones that it keeps.
_Revise: TypeAlias = Callable[[Array, Array], Array]

_MOST_EVEN_PAGES = 16  # more than these are filled to the brim, with what is left over in the last
_LEAST_FILL = 1 / 4  # a point page that a removal leaves emptier gives up its points
_MOST_FILL_TO_MERGE = 3 / 4  # so that the merged page does not split again at once


class Editor:
    """A method that is given a region takes its pages, and writes those of the region that it returns."""

    def __init__(self, change: Change, job: Job) -> None:
        self.change, self.job, self.shape = change, job, change.shape
        self.importance = np.array(change.head.importance)

    def insert(self, points: Array) -> None:
        if self.change.head.root is None:
            self.set_root(self.point_pages(points))
        else:
            self._revise_tree(points, lambda held, added: np.concatenate([held, added]))

    def remove(self, points: Array) -> None:
        orphans = []

        def without(held: Array, removed: Array) -> Array:
            kept: Array = held[~np.isin(held[:, -1], removed[:, -1], kind="sort")]
            if len(kept) >= _LEAST_FILL * self.shape.capacity:
                return kept
            orphans.append(kept)
            return kept[:0]

        self._revise_tree(points, without)
        if sum(map(len, orphans)):
            self.insert(np.concatenate(orphans))

    def _revise_tree(self, points: Array, revise: _Revise) -> None:
        assert self.change.head.root is not None
        self.set_root(self._revise_page(self.change.head.root, points, revise))

    def set_root(self, region: Region | None) -> None:
        """Add levels until one page is at the top, and take off any that has a single child."""
        while isinstance(region, Cut):
            region = self.region_pages(region)
        while not isinstance(region, Cut | None) and level_of(region[NUMBER]) and region[SIZE] == 1:
            region = self._take_region(region[NUMBER])
        assert not isinstance(region, Cut)
        head = self.change.head
        head.root = None if region is None else int(region[NUMBER])
        head.high = [] if region is None else region[head.columns : 2 * head.columns].tolist()

    def _revise_page(self, number: float, points: Array, revise: _Revise) -> Region | None:
        """What takes a page's place: one page, several of the same level, or none."""
        if not level_of(number):
            return self.point_pages(revise(self._take_points(number), points))
        return self.region_pages(self._revise_region(self._take_region(number), points, revise))

    def _revise_region(self, region: Region, points: Array, revise: _Revise) -> Region | None:
        if not len(points):
            return region
        if not isinstance(region, Cut):
            return self._revise_page(region[NUMBER], points, revise)
        points_below, points_above = region.plane.divide(points)
        below = self._revise_region(region.below, points_below, revise)
        above = self._revise_region(region.above, points_above, revise)
        if isinstance(below, np.ndarray) and isinstance(above, np.ndarray) and self._can_merge(below, above):
            sides = self._take_region(below[NUMBER]), self._take_region(above[NUMBER])
            return self.region_pages(cut(region.plane, *sides))
        return joined(region.plane, below, above)

    def _can_merge(self, below: Array, above: Array) -> bool:
        has_room = below[SIZE] + above[SIZE] <= _MOST_FILL_TO_MERGE * self.shape.fanout
        return bool(level_of(below[NUMBER]) and has_room)

    def point_pages(self, points: Array) -> Region | None:
        """Divide points among the fewest pages that hold them."""
        if not len(points):
            return None
        shape, count = self.shape, -(-len(points) // self.shape.capacity)
        length = shape.capacity if count > _MOST_EVEN_PAGES else -(-len(points) // count)
        division = Division.of(points, length, self.importance, self.job)
        points, children = division.points, division.children
        for start in range(0, len(children), shape.batch_pages):
            stop = start + shape.batch_pages
            pages = shape.point_pages(points[start * length : stop * length], length)
            children[start:stop, NUMBER] = self.change.append(pages, 0)
        return division.region(children.__getitem__)

    def region_pages(self, region: Region | None) -> Region | None:
        """Put a region in a page of the next level, or split it among several."""
        if region is None:
            return None
        if isinstance(region, Cut) and region.children > self.shape.fanout:
            plane = best_plane(region, self.shape.fanout)
            return joined(plane, *map(self.region_pages, self._split(region, plane)))
        cuts, children = flattened(region)
        level = level_of(children[0, NUMBER]) + 1
        (number,) = self.change.append(page_of(cuts, children, self.shape)[None], level)
        return child_over(children, number)

    def _split(self, region: Region, plane: Plane) -> tuple[Region | None, Region | None]:
        """The parts below and above a plane. It cascades down through every page that it crosses."""
        if isinstance(region, Cut):
            if region.plane == plane:
                return region.below, region.above
            first, second = self._split(region.below, plane), self._split(region.above, plane)
            return joined(region.plane, first[0], second[0]), joined(region.plane, first[1], second[1])
        reaches_below, reaches_above = plane.reaches(region)
        if not (reaches_below and reaches_above):
            return (region, None) if reaches_below else (None, region)
        if level_of(region[NUMBER]):
            below, above = map(self.region_pages, self._split(self._take_region(region[NUMBER]), plane))
        else:
            below, above = map(self.point_pages, plane.divide(self._take_points(region[NUMBER])))
        return below, above

    def _take_points(self, number: float) -> Array:
        return self.shape.points_in(self.change.take(int(number)))

    def _take_region(self, number: float) -> Region:
        return region_in(self.change.take(int(number)), self.shape)
