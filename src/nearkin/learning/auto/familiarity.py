"""Whether a query is like any row that the model holds, judged on all the columns and not on the target.

The learned distance cannot tell: it drops columns that do not predict, and its effects are flat beyond the
training range.
"""

from numbers import Real

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.auto.basis import Basis
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.repeats import originals
from nearkin.learning.auto.spaces import Axis, Space, level_points
from nearkin.measures.statistics import Statistics
from nearkin.search import FixedIndex

_MOST_NEIGHBORS, _ROWS_PER_NEIGHBOR = 5, 20
_CALIBRATION_ROWS = 4000
_SCALING_ROWS = 100_000
_OUTLYING_SHARE = 0.005
_FURTHEST = 1e9  # standard deviations


def _surprise(chance: float) -> float:
    """How many standard deviations out a normal number is about as unlikely."""
    return float(np.sqrt(max(1, -2 * np.log(chance))))


def _without_outliers(amounts: Array) -> Array:
    """With each column's extremes drawn in, so that one wild value cannot hide the rest in its deviation."""
    ordered, counts = np.sort(amounts, axis=0), (amounts == amounts).sum(axis=0)
    cut, columns = (
        np.ceil(counts * _OUTLYING_SHARE).astype(int) * (counts >= _ROWS_PER_NEIGHBOR),
        np.arange(len(counts)),
    )
    return amounts.clip(ordered[cut, columns], ordered[counts - 1 - cut, columns])


class Familiarity:
    """Euclidean distance to the nearest rows, in standard deviations, set against the rows' own distances."""

    def __init__(self, rows: Precedents, n_jobs: int | None) -> None:
        codes = rows.codes[originals(rows.codes) == np.arange(len(rows))]
        # A level that only one row has was as new to the others as a query's can be.
        self._basis, self._rows = Basis.fit(codes, rows.schema, least_count=2), len(codes)
        amounts = _without_outliers(codes[:: 1 + len(codes) // _SCALING_ROWS, self._basis.is_amount])
        self._statistics = Statistics.of_checked(amounts, amounts.shape[1])
        self._has_gaps = np.isnan(codes).any(axis=0)
        self._levels = self._level_space(self._basis.shares(self._basis.locate(codes))).chart(self._basis)
        self._index = FixedIndex(self._place(codes), "euclidean", n_jobs=n_jobs)
        self._k = max(1, min(_MOST_NEIGHBORS, len(codes) // _ROWS_PER_NEIGHBOR))
        sample = np.random.default_rng(0).permutation(len(codes))[: _CALIBRATION_ROWS * (len(codes) > 1)]
        # A row's nearest is itself, or a copy.
        own = self._index.query(self._place(codes[sample]), min(self._k + 1, len(codes)))[0][:, 1:]
        self._usual = np.sort(own.sum(axis=1) / self._k)

    def _level_space(self, shares: Array) -> Space:
        """A mismatch is as far as two random z-scores are, and a new level as far as it is surprising."""
        axes = []
        for column in np.flatnonzero(~self._basis.is_amount).tolist():
            *known, other, _ = own = shares[self._basis.slots_of(column)]
            axes += [
                Axis(column, positions) for positions in np.sqrt(2) * level_points(np.r_[known, 0, 0], p=2).T
            ]
            axes.append(
                Axis(column, np.eye(1, len(own), len(known))[0] * _surprise(other + 1 / (self._rows + 1)))
            )
        columns = np.array([axis.column for axis in axes], int)
        return Space(columns, np.ones(len(axes)), [axis.positions for axis in axes])

    def _place(self, codes: Array) -> Array:
        amounts, gaps = codes[:, self._basis.is_amount], np.isnan(codes)
        with np.errstate(over="ignore", invalid="ignore"):
            scores = np.nan_to_num(self._statistics.z_scores(amounts)).clip(-_FURTHEST, _FURTHEST)
        # A constant column has no z-scores, and one that never had a gap needs no axis for them.
        is_constant = ~(self._statistics.shrunk_deviations > 0)
        departures = (np.abs(amounts - self._statistics.minimum)[:, is_constant] > 0).sum(axis=1)
        novelties = departures * _surprise(1 / (self._rows + 1)) ** 2 + gaps[:, ~self._has_gaps].sum(axis=1)
        levels = self._levels.place(self._basis.locate(codes))
        return np.column_stack([scores, levels, gaps[:, self._has_gaps], np.sqrt(novelties)])

    def scores(self, queries: Precedents) -> Array:
        """For each query, the share of rows that are at least as far from their own neighbours.

        Beyond the furthest row it keeps falling, with the square of the distance.
        """
        apart = self._index.query(self._place(queries.codes), self._k)[0].mean(axis=1)
        shares = (1 + len(self._usual) - self._usual.searchsorted(apart * (1 - 1e-12))) / (
            len(self._usual) + 1
        )
        furthest = self._usual.max(initial=0)
        scores: Array = (
            shares * np.divide(furthest, apart, out=np.ones(len(apart)), where=apart > furthest) ** 2
        )
        return scores

    def accepts(self, queries: Precedents, false_alarm_rate: float) -> Array:
        if not isinstance(false_alarm_rate, Real) or not 0 < false_alarm_rate < 1:
            raise ValueError(
                f"false_alarm_rate must be a share between 0 and 1, such as 0.05, not {false_alarm_rate!r}."
            )
        return self.scores(queries) > false_alarm_rate
