"""The one form in which sparse matrices reach the recommender's kernels, and how work on them is cut up."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.positions import run_positions

#: Similarities rest on at most so many of one user's items, since their cost grows as the square.
MOST_EVIDENCE = 5000

_BLOCK_STEPS = 2**24  # some tens of milliseconds
_LEAST_STEPS = 2**18  # less is not worth a thread's while


class Lines(NamedTuple):
    """The rows of a sparse matrix. Columns are unsigned, which spares each look-up a test of its sign."""

    starts: Array
    ends: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, rows: Array, columns: Array, values: Array, height: int) -> Self:
        """From entries that are in order of row."""
        edges = np.searchsorted(rows, np.arange(height + 1, dtype=rows.dtype))
        return cls(edges[:-1], edges[1:], _unsigned(columns), values.astype(np.float32))

    @property
    def lengths(self) -> Array:
        return np.subtract(self.ends, self.starts)

    def take(self, rows: Array | slice) -> Self:
        """Some rows, which share the entries of these."""
        return self._replace(starts=self.starts[rows], ends=self.ends[rows])

    def entries(self) -> Array:
        """Where the entries lie, row after row."""
        return run_positions(self.ends, self.lengths)

    def transposed(self, width: int) -> Self:
        """Of lines as `of` makes them."""
        from scipy.sparse import csr_array

        edges = np.append(self.starts, len(self.columns)).astype(
            np.int32 if len(self.columns) < 2**31 else int
        )
        flipped = csr_array(
            (self.values, self.columns.view(np.int32), edges), (len(self.starts), width)
        ).tocsc()
        edges = flipped.indptr.astype(np.int64)
        return type(self)(edges[:-1], edges[1:], _unsigned(flipped.indices), flipped.data)


def _unsigned(columns: Array) -> Array:
    return np.require(columns, np.int32, ["C", "W"]).view(np.uint32)


def evidence(users: Array) -> Array | slice:
    """Of entries in order of user, those that count towards similarity: an even sample of each user's."""
    if not (users[MOST_EVIDENCE:] == users[:-MOST_EVIDENCE]).any():
        return slice(None)
    counts = np.bincount(users)
    places = np.arange(len(users)) - (np.cumsum(counts) - counts)[users]
    return np.flatnonzero(places * MOST_EVIDENCE % counts[users] < MOST_EVIDENCE)


def blocks(steps: Array, threads: int) -> list[slice]:
    """Runs of rows that take about equally long, given the steps that each row takes."""
    if not len(steps):
        return []
    before = np.cumsum(steps) - steps
    share = (before[-1] + steps[-1]) // (8 * threads) if threads > 1 else _BLOCK_STEPS
    cuts = np.flatnonzero(np.diff(before // np.clip(share, _LEAST_STEPS, _BLOCK_STEPS))) + 1
    return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(steps)])]
