"""The store behind the scan and the k-d tree: rows come and go, though nothing that is built ever changes.

The rows lie in a few segments, each many times as long as the next and with a planner of its own. New rows
start a segment, and neighbours of like length merge. A removed row is only masked, until its segment has
lost a good share. So every tree is as balanced as a fresh one, whatever the order of the changes, and each
row is built anew only a few times. A change makes a new state beside the old, so readers need no lock.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Formula, Rows, joined, rows_at
from nearkin.search.collectors import EVERY_ROW, Matches
from nearkin.search.detours import has_long_detours
from nearkin.search.scan import Scan
from nearkin.search.sorting import merge_lists
from nearkin.search.stores import Listing, Relation, Request, require_rule
from nearkin.search.trees.drawing import Drawn

_GROWTH = 8  # each segment is at least this many times as long as the next
_SMALL_VALUES = 2**12  # so few are quicker to copy at each addition than to search apart
_LEAST_SHARE_HELD = 0.8

# A search passes over the rows that a filter forbids, however near they are. So a filter that allows few
# rows, or comes with enough queries to repay a build, has its rows copied and searched alone.
_LEAST_SHARE_ALLOWED = 1 / 16
_ROWS_BUILT_PER_QUERY = 8


@dataclass(frozen=True)
class Segment:
    scan: Scan
    ids: Array | range  # of the scan's rows, in rising order
    held: Array  # a flag for each of them, or EVERY_ROW
    count: int  # those held

    @classmethod
    def of(cls, scan: Scan, ids: Array | range) -> Self:
        is_unbroken = ids[-1] - ids[0] + 1 == len(ids)
        return cls(scan, range(ids[0], ids[-1] + 1) if is_unbroken else ids, EVERY_ROW, len(ids))

    def ids_at(self, positions: Array) -> Array:
        if isinstance(self.ids, range):
            return positions + self.ids.start if self.ids.start else positions
        return self.ids.take(positions)

    def locate(self, ids: Array) -> tuple[Array, Array]:
        """Which of these ids it holds, and their rows' positions."""
        places = np.flatnonzero((ids >= self.ids[0]) & (ids <= self.ids[-1]))
        if isinstance(self.ids, range):
            positions = ids[places] - self.ids.start
            is_held = np.ones(len(places), bool)
        else:
            positions = self.ids.searchsorted(ids[places])
            is_held = self.ids[positions] == ids[places]
        if len(self.held):
            is_held &= self.held[positions]
        return places[is_held], positions[is_held]

    def positions(self) -> Array:
        """Of the rows that it holds."""
        return np.flatnonzero(self.held) if len(self.held) else np.arange(self.count)

    def contents(self) -> tuple[Array, Rows]:
        positions, rows = self.positions(), self.scan.rows
        return self.ids_at(positions), rows_at(rows, positions) if len(self.held) else rows

    def keeping(self, held: Array) -> Self:
        return replace(self, held=held, count=int(np.count_nonzero(held)))

    def without(self, ids: Array) -> Self:
        if not len(positions := self.locate(ids)[1]):
            return self
        held = self.held.copy() if len(self.held) else np.ones(self.count, bool)
        held[positions] = False
        return replace(self, held=held, count=self.count - len(positions))

    def filtered(self, allowed: Array, queries: int) -> "Segment":
        """The segment of only the rows that a mask of all the ids allows."""
        own = allowed[self.ids.start : self.ids.stop] if isinstance(self.ids, range) else allowed[self.ids]
        part = self.keeping(own & self.held if len(self.held) else own)
        enough = max(_LEAST_SHARE_ALLOWED * len(self.ids), _ROWS_BUILT_PER_QUERY * queries)
        if not 0 < part.count < self.count:
            return part
        share = part.count / len(self.ids)
        is_apart = part.count < enough or self.scan.planner.try_lending_rows(share, queries)
        return _merged([part]) if is_apart else part

    def without_detours(self, queries: Rows, k: int, job: Job) -> "Segment":
        """Itself, or a copy of the rows that it holds if these queries would pass over many others."""

        def nearest_ids(probes: Rows, depth: int) -> Array:
            return self.scan.nearest(probes, depth, Request(job))[1]

        # With no bound, or on a GPU, a search measures every row in any case.
        is_at_risk = len(self.held) and self.scan.planner.family.has_box_bound and job.device == "cpu"
        if is_at_risk and has_long_detours(nearest_ids, queries, k, self.held, self.count, len(self.ids)):
            return _merged([self])
        return self


def _merged(segments: list[Segment]) -> Segment:
    ids, rows = zip(*(segment.contents() for segment in segments), strict=True)
    scan = segments[0].scan.like(joined(*rows) if len(rows) > 1 else rows[0])
    return Segment.of(scan, np.concatenate(ids))


def _settled(segments: list[Segment]) -> tuple[Segment, ...]:
    """The same rows, in segments that keep the rules of length and of share held."""
    groups: list[list[Segment]] = []
    for segment in segments:
        groups += [[segment]] if segment.count else []
        while len(groups) > 1:
            before, last = (sum(each.count for each in group) for group in groups[-2:])
            if before >= _GROWTH * last and before * segment.scan.rows.shape[1] > _SMALL_VALUES:
                break
            groups[-2:] = [groups[-2] + groups[-1]]
    return tuple(
        first
        if not others and first.count >= _LEAST_SHARE_HELD * len(first.ids)
        else _merged([first, *others])
        for first, *others in groups
    )


@dataclass(frozen=True)
class Segments:
    """The view: all the rows at one moment."""

    parts: tuple[Segment, ...]
    issued: int
    blank: Scan  # of no rows, to make others like

    def __len__(self) -> int:
        return sum(part.count for part in self.parts)

    def holds(self, ids: Array) -> Array:
        is_held = np.zeros(len(ids), bool)
        for part in self.parts:
            is_held[part.locate(ids)[0]] = True
        return is_held

    def held_ids(self) -> Array:
        return np.concatenate(
            [np.empty(0, np.int64), *(part.ids_at(part.positions()) for part in self.parts)]
        )

    def contents(self) -> tuple[Array, Rows]:
        if not self.parts:
            return np.empty(0, np.int64), self.blank.rows
        return self.parts[0].contents() if len(self.parts) == 1 else _merged(list(self.parts)).contents()

    def converted(self, formula: Formula, convert: Callable[[Rows], Rows]) -> Self:
        """The same rows in the form that another formula takes."""
        blank = Scan(formula, convert(self.blank.rows), self.blank.planner.algorithm)
        parts = tuple(replace(part, scan=blank.like(convert(part.scan.rows))) for part in self.parts)
        return type(self)(parts, self.issued, blank)

    def _searched(self, queries: Rows, request: Request, k: int = 0) -> list[tuple[Segment, Request]]:
        """The segments that hold any allowed row, each with its own request. The first reports progress."""
        job, progress, allowed = request
        filtered = (part.filtered(allowed, len(queries)) if len(allowed) else part for part in self.parts)
        parts = [part.without_detours(queries, k, job) if k else part for part in filtered if part.count]
        if progress and len(queries) and not parts:
            progress(len(queries))
        return [(part, Request(job, None if at else progress, part.held)) for at, part in enumerate(parts)]

    def nearest(
        self, queries: Rows, k: int, request: Request, limits: Array | None = None
    ) -> tuple[Array, Array]:
        """Rows beyond a query's limit may be left out. Their places then rank last."""
        (first, own), *others = self._searched(queries, request, k)
        distances, ids = first.scan.nearest(queries, k, own, limits)
        ids = first.ids_at(ids)
        for part, own in others:
            limits = np.fmin(distances[:, -1], np.inf)
            more, positions = part.scan.nearest(queries, min(k, part.count), own, limits)
            merge_lists(distances.view(np.int64), ids, more.view(np.int64), part.ids_at(positions))
        return distances, ids

    def within(self, queries: Rows, radii: Array, request: Request) -> list[Matches]:
        searched = self._searched(queries, request)
        found = [
            matches._replace(ids=part.ids_at(matches.ids))
            for part, own in searched
            for matches in part.scan.within(queries, radii, own)
        ]
        return [Matches.joined(found)] if len(searched) > 1 and found else found

    def in_boxes(self, lows: Array, highs: Array, relation: Relation, request: Request) -> Listing:
        found = []
        for part, own in self._searched(lows, request):
            starts, positions = part.scan.in_boxes(lows, highs, relation, own)
            found.append(Listing(starts, part.ids_at(positions)))
        return Listing.joined(found, len(lows))

    def check(self) -> None:
        for part, after in zip(self.parts, [*self.parts[1:], None], strict=False):
            planner, job = part.scan.planner, Job(1)
            held = np.count_nonzero(part.held) if len(part.held) else len(planner.rows)
            require_rule(part.count == held, "a segment counts the rows that it holds")
            next_id, next_count = (after.ids[0], after.count) if after else (self.issued, 0)
            require_rule((np.diff(part.ids, append=next_id) > 0).all(), "ids rise, and each was issued")
            least = max(1, _LEAST_SHARE_HELD * len(part.ids), _GROWTH * next_count)
            require_rule(part.count >= least, "each segment is nearly whole, and far longer than the next")
            if planner.choice == "kd_tree":
                planner.kd_tree(job).check(planner.rows, planner.copies(job).distinct_ids())

    def trees(self, job: Job) -> list[Drawn]:
        planners = [(part.scan.planner, part.held) for part in self.parts]
        return [Drawn(each.kd_tree(job), each.copies(job).following, held) for each, held in planners]

    def describe(self, names: list[str], depth: int) -> str:
        lines = []
        for part in self.parts:
            planner, removed = part.scan.planner, len(part.ids) - part.count
            lines.append(
                f"{planner.choice} of ids {part.ids[0]:,} to {part.ids[-1]:,}"
                + f", of which {removed:,} removed and masked" * bool(removed)
            )
            if planner.choice == "kd_tree":
                lines += [f"  {line}" for line in planner.kd_tree(Job(1)).describe(names, depth)]
        return "\n".join(lines) or "no rows"


class SegmentStore:
    def __init__(self, view: Segments) -> None:
        self.view = view

    @classmethod
    def build(
        cls,
        formula: Formula,
        rows: Rows,
        ids: Array | range,
        issued: int,
        algorithm: str,
        job: Job,
        *,
        copy: bool = True,
    ) -> Self:
        rows = _own_copy(rows, job) if copy or not _is_in_order(rows) else rows
        blank = Scan(formula, rows[np.empty(0, np.int64)], algorithm)
        parts = (Segment.of(blank.like(rows), ids),) if len(rows) else ()
        if parts and algorithm == "kd_tree":
            parts[0].scan.planner.build(job)
        return cls(Segments(parts, issued, blank))

    @property
    def algorithm(self) -> str:
        view = self.view
        return (view.parts[0].scan if view.parts else view.blank).planner.choice

    def tally(self) -> tuple[int, int]:
        view = self.view
        return view.issued, len(view)

    def reading(self) -> AbstractContextManager[Segments]:
        return nullcontext(self.view)

    def add(self, rows: Rows, job: Job) -> None:
        view = self.view
        scan = view.blank.like(_own_copy(rows, job))
        ids = range(view.issued, view.issued + len(rows))
        self.view = Segments(_settled([*view.parts, Segment.of(scan, ids)]), ids.stop, view.blank)

    def remove(self, ids: Array, job: Job) -> None:
        self.view = replace(self.view, parts=_settled([part.without(ids) for part in self.view.parts]))

    def close(self) -> None:
        pass


def _is_in_order(rows: Rows) -> bool:
    return not isinstance(rows, np.ndarray) or rows.flags.carray


def _own_copy(rows: Rows, job: Job) -> Rows:
    """A copy that the caller cannot overwrite. Most of its cost is page faults, which threads share."""
    if not isinstance(rows, np.ndarray):
        return rows
    copy = np.empty(rows.shape, rows.dtype)
    step = 1 + 2**20 // rows.shape[1]
    job.run_slices(lambda part: np.copyto(copy[part], rows[part]), len(rows), step)
    return copy
