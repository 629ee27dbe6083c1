"""An index of points that takes more of them without being built again.

The newest points lie in a small index of their own, and each search joins what the two find. That is what
one index of them all would find, entry for entry, so a vote has the same bits as after a save and a load.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.compiled.tiles import Array
from nearkin.learning.positions import spread_runs
from nearkin.search import TIE_TOLERANCE, FixedIndex, Neighborhoods
from nearkin.search.routes import Progress

_LEAST_SETTLED = 4096  # fewer points are quicker to index again than to search apart
# Each addition builds the small index again, and now and then the large one. Letting the small one reach a
# multiple of the root of the other's length keeps the two costs alike.
_RECENT_PER_ROOT = 16


@dataclass(frozen=True, eq=False)
class GrownIndex:
    """What a vote needs of a `FixedIndex`. Its points hold no -0.0, so those at distance 0 are copies."""

    settled: FixedIndex
    points: Array  # those that came later
    recent: FixedIndex  # of those
    firsts: Array  # the first copy of each of those, among all

    def __len__(self) -> int:
        return len(self.settled) + len(self.points)

    @cached_property
    def first_copies(self) -> Array:
        return np.concatenate([self.settled.first_copies, self.firsts])

    def neighborhoods(
        self, Q: Array, k: int, progress: Progress | None = None
    ) -> tuple[int, Iterator[Neighborhoods]]:
        """Some rows beyond the k-th may be among them."""
        n_queries, batches = self.settled.neighborhoods(Q, min(k, len(self.settled)), progress=progress)
        return n_queries, (joined for batch in batches for joined in self._with_recent(batch, Q, k))

    def _with_recent(self, batch: Neighborhoods, Q: Array, k: int) -> Iterator[Neighborhoods]:
        furthest = batch.distances[batch.starts[1:] - 1] * (1 + TIE_TOLERANCE)
        limits = furthest if k <= len(self.settled) else None
        for more in self.recent.neighborhoods(Q[batch.queries], min(k, len(self.points)), limits=limits)[1]:
            yield _joined(batch, more._replace(ids=self.firsts[more.ids]))


def _joined(batch: Neighborhoods, more: Neighborhoods) -> Neighborhoods:
    """Both sides' entries for the queries of `more`, whose numbers are positions in `batch`."""
    owners, entries = spread_runs(batch.starts[more.queries + 1], np.diff(batch.starts)[more.queries])
    owners = np.append(owners, np.arange(len(more.queries)).repeat(np.diff(more.starts)))
    distances, ids, counts = (np.append(a[entries], b) for a, b in zip(batch[2:], more[2:], strict=True))
    order = np.lexsort((ids, distances, owners))
    owners, ids = owners[order], ids[order]
    # A point that both sides hold has one entry.
    firsts = np.flatnonzero(np.diff(owners, prepend=-1) | np.diff(ids, prepend=-1))
    starts = owners[firsts].searchsorted(np.arange(len(more.queries) + 1))
    counts = np.add.reduceat(counts[order], firsts)
    return Neighborhoods(batch.queries[more.queries], starts, distances[order[firsts]], ids[firsts], counts)


PointIndex: TypeAlias = FixedIndex | GrownIndex


def grown(index: PointIndex, points: Array) -> tuple[PointIndex, Array]:
    """An index with more points, and the first copy of each of those."""
    settled, later, firsts = index, points, np.arange(0)
    if isinstance(index, GrownIndex):
        settled, later, firsts = index.settled, np.concatenate([index.points, points]), index.firsts
    assert isinstance(settled, FixedIndex)
    if len(settled) < _LEAST_SETTLED or len(later) > _RECENT_PER_ROOT * math.sqrt(len(settled)):
        whole = settled.extended(later)
        return whole, whole.first_copies[len(index) :]
    recent = FixedIndex(later, settled.measure, n_jobs=settled.n_jobs, device=settled.device)
    distances, nearest = settled.query(points, 1)
    added = np.where(distances[:, 0] == 0, nearest[:, 0], len(settled) + recent.first_copies[len(firsts) :])
    return GrownIndex(settled, later, recent, np.append(firsts, added)), added
