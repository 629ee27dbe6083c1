"""Checking a tree against its rules, and describing it. Both hold only one path of pages at a time."""

from collections.abc import Iterator

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.search.stores import require_rule
from nearkin.search.trees.kdb import ledger
from nearkin.search.trees.kdb.checksums import checksums
from nearkin.search.trees.kdb.pages import LEVELS, NUMBER, SPARE, child_over, keys_of, level_of
from nearkin.search.trees.kdb.regions import Cut, Plane, Region, flattened, region_in
from nearkin.search.trees.kdb.transactions import Snapshot

#: The planes around a region, each with whether the region is above it.
_Sides = tuple[tuple[Plane, bool], ...]

_CHILDREN_SHOWN = 4


def _fingerprint(points: Array) -> int:
    """The same for the same points, in any order and any blocks, once added up."""
    return sum(checksums(np.ascontiguousarray(points), [0] * len(points)))


def _children(region: Region, sides: _Sides) -> Iterator[tuple[Array, _Sides]]:
    if isinstance(region, Cut):
        yield from _children(region.below, (*sides, (region.plane, False)))
        yield from _children(region.above, (*sides, (region.plane, True)))
    else:
        yield region, sides


class _Audit:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.shape = snapshot, snapshot.shape
        self.pages = self.rows = self.fingerprint = 0

    def page(self, number: int, sides: _Sides) -> Array:
        """Check all under a page, and return what its parent should know of it."""
        data = self.snapshot.read("tree", [number])
        self.pages += 1
        require_rule(number // LEVELS < self.snapshot.head.serial, "no page's number can be given out again")
        if not level_of(number):
            return self._point_page(data, number, sides)
        region = region_in(data, self.shape)
        _, children = flattened(region)
        require_rule(len(children) <= self.shape.fanout, "no page overflows")
        for child, child_sides in _children(region, sides):
            require_rule(level_of(child[NUMBER]) == level_of(number) - 1, "all point pages are at one depth")
            found = self.page(int(child[NUMBER]), child_sides)
            require_rule(np.array_equal(child, found), "a parent has each child's tight box and size")
        return child_over(children, number)

    def _point_page(self, data: bytes, number: int, sides: _Sides) -> Array:
        points = self.shape.points_in(data)
        require_rule(0 < len(points) <= self.shape.capacity, "no page is empty, or overflows")
        ids = self.shape.as_pages(data, 0)[0, -1]
        require_rule((ids[: len(points)] != SPARE).all(), "a page's points come before its spare places")
        keys, ids = keys_of(points[:, :-1]), points[:, -1]
        for plane, is_above in sides:
            on_side = plane.is_above(keys[:, plane.column], ids) == is_above
            require_rule(on_side.all(), "each point lies in its page's region, and so in no other")
        self.rows += len(points)
        self.fingerprint += _fingerprint(points)
        return child_over(np.column_stack([keys, keys, ids, ids, ids, ids]), number)


def check(snapshot: Snapshot) -> None:
    """It reads every page, so it finds any damage too."""
    head, audit = snapshot.head, _Audit(snapshot)
    if head.root is not None:
        high = audit.page(head.root, ())[head.columns : 2 * head.columns]
        require_rule(high.tolist() == head.high, "the head has each column's greatest key")
    require_rule(audit.pages == snapshot.count("tree"), "every page has exactly one parent")
    require_rule(audit.rows == head.rows, "the head has the count of rows")
    for points in ledger.blocks(snapshot):
        require_rule((points[:, -1] < head.issued).all(), "no id can be given out again")
        audit.fingerprint -= _fingerprint(points)
    require_rule(audit.fingerprint == 0, "the tree and the ledger hold the same points")


def describe(snapshot: Snapshot, names: list[str], depth: int) -> str:
    head, shape = snapshot.head, snapshot.shape
    if head.root is None:
        return "K-D-B tree with no rows"

    def lines(number: int, sides: _Sides, indent: int) -> Iterator[str]:
        data = snapshot.read("tree", [number])
        children = list(_children(region_in(data, shape), sides)) if level_of(number) else []
        contents = (
            _counted(len(children), "page") if children else _counted(len(shape.points_in(data)), "row")
        )
        yield f"{'  ' * indent}{contents}{_extent(sides, names)}"
        if indent < depth:
            for child, child_sides in children[:_CHILDREN_SHOWN]:
                yield from lines(int(child[NUMBER]), child_sides, indent + 1)
            if len(children) > _CHILDREN_SHOWN:
                yield f"{'  ' * (indent + 1)}and {len(children) - _CHILDREN_SHOWN} more"

    levels = _counted(level_of(head.root) + 1, "level")
    heading = f"K-D-B tree of {_counted(head.rows, 'row')}, in {levels} of {shape.page_bytes:,}-byte pages"
    return "\n".join([heading, *lines(head.root, (), 0)])


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _extent(sides: _Sides, names: list[str]) -> str:
    """Rows on a cut may lie on either side of it."""
    limits = []
    for column in sorted({plane.column for plane, _ in sides}):
        lows = [plane.key for plane, is_above in sides if plane.column == column and is_above]
        highs = [plane.key for plane, is_above in sides if plane.column == column and not is_above]
        low, high = f"{max(lows):.6g} <= " if lows else "", f" <= {min(highs):.6g}" if highs else ""
        limits.append(f"{low}{names[column]}{high}")
    return f" where {', '.join(limits)}" if limits else ""
