"""Values for gaps, from the nearest rows that have one."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.ballots import Flags, Integers, cast_ballots
from nearkin.learning.outcomes import Outcomes, outcomes_of
from nearkin.learning.polls import poll_nearest
from nearkin.learning.positions import spread_runs
from nearkin.learning.targets import Target
from nearkin.learning.weightings import Floats, Weighting
from nearkin.search import FixedIndex, Neighborhoods
from nearkin.tables import Table

# A column that fewer of the rows have is better served by a search among those rows alone.
_LEAST_SHARE_TO_POOL = 0.5


class Donors(NamedTuple):
    """The training rows that have a value in one column, and those values as numbers."""

    rows: Integers
    target: Target

    @classmethod
    def of(cls, values: Floats, is_category: bool) -> "Donors":
        """From a column with NaN for gaps, and at least one value."""
        rows = np.flatnonzero(values == values)
        return cls(rows, Target.of_labels(values[rows]) if is_category else Target(values[rows]))

    def decode(self, predicted: NDArray[Any]) -> Floats:
        return predicted if self.target.classes is None else self.target.classes[predicted]

    def consensus(self) -> float:
        """The mean of all the donors, or their commonest category."""
        values, classes = self.target
        return float(
            (values / len(values)).sum() if classes is None else classes[np.bincount(values).argmax()]
        )


def donate(
    index: FixedIndex, columns: list[Donors], queries: Table, wanted: Flags, k: int, weighting: Weighting
) -> Floats:
    """Return a value for each query and column that is `wanted`, from that column's k nearest donors.

    One search for a few more than k rows serves all of a query's gaps. Only a gap for which it finds too
    few donors is searched for again, among the column's donors alone.
    """
    values = np.full(wanted.shape, np.nan)
    pooled = {
        at: _Pool.of(donors, index)
        for at, donors in enumerate(columns)
        if wanted[:, at].any() and len(donors.rows) >= _LEAST_SHARE_TO_POOL * len(index)
    }
    if pooled:
        # Rows with gaps are near more often than their share suggests, having fewer columns to differ in.
        share = min(len(columns[at].rows) for at in pooled) / len(index)
        width = min(len(index), math.ceil((k + 3 * math.sqrt(k)) / share**2))
        searched = np.flatnonzero(wanted[:, list(pooled)].any(axis=1))
        for batch in index.neighborhoods(queries.take(searched), k=width)[1]:
            batch = batch._replace(queries=searched[batch.queries])
            for at, pool in pooled.items():
                for ballots in cast_ballots(pool.among(batch, wanted[:, at], k), k, pool.outcomes.breadth):
                    values[ballots.numbers, at] = columns[at].decode(
                        pool.outcomes.predict(ballots, weighting).values
                    )

    for at, donors in enumerate(columns):
        if len(rest := np.flatnonzero(wanted[:, at] & np.isnan(values[:, at]))):
            values[rest, at] = _ask_alone(index.take(donors.rows), donors, queries.take(rest), k, weighting)
    return values


class _Pool(NamedTuple):
    """One column's donors within the index of all the rows."""

    outcomes: Outcomes
    counts: Integers
    """How many donors each distinct row stands for."""

    @classmethod
    def of(cls, donors: Donors, index: FixedIndex) -> "_Pool":
        firsts = index.first_copies[donors.rows]
        return cls(outcomes_of(donors.target, firsts), np.bincount(firsts, minlength=len(index)))

    def among(self, batch: Neighborhoods, wanted: Flags, k: int) -> Neighborhoods:
        """Return just the donors, for the queries that want some and have found at least k."""
        chosen = np.flatnonzero(wanted[batch.queries])
        owners, entries = spread_runs(batch.starts[chosen + 1], np.diff(batch.starts)[chosen])
        counts = self.counts[batch.ids[entries]]
        served = np.bincount(owners, counts, len(chosen)) >= k
        kept = (counts > 0) & served[owners]
        starts = np.append(0, np.bincount(owners[kept], minlength=len(chosen))[served].cumsum())
        entries = entries[kept]
        return Neighborhoods(
            batch.queries[chosen[served]], starts, batch.distances[entries], batch.ids[entries], counts[kept]
        )


def _ask_alone(index: FixedIndex, donors: Donors, queries: Table, k: int, weighting: Weighting) -> Floats:
    """From an index of just the donors. A query with no column in common with any gets their consensus."""
    outcomes = outcomes_of(donors.target, index.first_copies)
    poll = poll_nearest(index, queries, min(k, len(index)), [outcomes])
    [predictions] = poll.predict([outcomes], weighting)
    return np.where(predictions.answered, donors.decode(predictions.values), donors.consensus())
