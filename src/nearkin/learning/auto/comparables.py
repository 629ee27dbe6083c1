"""Predictions from comparable rows, under a distance and a vote that were learned for one target."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from nearkin.compiled.tiles import Array
from nearkin.learning.auto.basis import Basis
from nearkin.learning.auto.blas import one_blas_thread
from nearkin.learning.auto.choosing import Choice, Problem, choose
from nearkin.learning.auto.conformal import Calibration
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.repeats import originals
from nearkin.learning.auto.scale import Scale
from nearkin.learning.auto.spaces import summed_effects
from nearkin.learning.auto.votes import from_tallies, tallied
from nearkin.learning.ballots import Ballots, cast_ballots
from nearkin.learning.outcomes import Predictions
from nearkin.learning.targets import Target
from nearkin.learning.weightings import WEIGHTINGS
from nearkin.search import TIE_TOLERANCE, FixedIndex, pairwise
from nearkin.search.routes import Progress

_MOST_GROWTH, _MOST_NEW_STRAYS = 4, 0.05  # of the fitted rows


class Learned(NamedTuple):
    """What a fit fixes. Rows that are added or removed later do not move it, until they outgrow it."""

    basis: Basis
    scale: Scale
    choice: Choice
    calibration: Calibration
    rows: int
    strays: int

    @classmethod
    def fit(
        cls,
        rows: Precedents,
        target: Target,
        weights: Array,
        n_jobs: int | None,
        step_done: Callable[[], object] = lambda: None,
    ) -> Self:
        basis, scale = Basis.fit(rows.codes, rows.schema), Scale.of(target)
        cells, outcomes = basis.locate(rows.codes), scale.outcomes(target.values)
        firsts = originals(np.column_stack([rows.codes, target.values]))
        problem = Problem(basis, cells, target, outcomes, weights / weights.max(), firsts)
        with one_blas_thread():
            choice, held_out = choose(problem, n_jobs, step_done)
        predicted, spreads = scale.in_full(held_out.predicted), held_out.spreads * scale.unit
        calibration = Calibration.of(predicted, spreads, target.take(held_out.rows))
        return cls(basis, scale, choice, calibration, len(rows), basis.count_strays(rows.codes))

    def suits(self, rows: Precedents) -> bool:
        """Whether it can still tell these rows apart: all that lie beyond a knot fall on the same point."""
        new_strays = self.basis.count_strays(rows.codes) - self.strays
        return len(rows) < _MOST_GROWTH * self.rows and new_strays <= _MOST_NEW_STRAYS * self.rows


class Placed(NamedTuple):
    points: Array
    modelled: Array  # the additive model's outcomes


class Estimates(NamedTuple):
    values: Array  # for each query, its number in a column, or a chance for each class
    spreads: Array  # of the neighbours' adjusted outcomes
    corrections: Array  # the part of the values that keeps them in their range


class Comparables:
    """Some rows and their outcomes, ready to vote."""

    def __init__(
        self, learned: Learned, rows: Precedents, target: Target, weights: Array, n_jobs: int | None
    ) -> None:
        self.learned, self.rows, self.target, self.weights = learned, rows, target, weights / weights.max()
        self.scale = learned.scale.with_classes(target.classes)
        self.vote = learned.choice.vote._replace(k=min(learned.choice.vote.k, len(rows)))
        self.chart = learned.choice.space.chart(learned.basis)
        self._range = target.values.min(), target.values.max()
        self._has_rows = (
            np.ones(1, bool)
            if target.classes is None
            else np.bincount(target.values, minlength=len(target.classes)) > 0
        )
        points, modelled = self.place(rows.codes)
        self.index = FixedIndex(points, "manhattan", n_jobs=n_jobs)
        tallies = np.column_stack(
            [tallied(self.scale.outcomes(target.values), modelled, self.vote), np.ones(len(rows))]
        )
        # Copies of a point vote through the first, so that heavy ties cost nothing.
        self._tallies = csr_array((self.weights, (self.index.first_copies, np.arange(len(rows))))) @ tallies

    def with_k(self, k: int) -> Self:
        """The same rows and distance, with another number of voters, or all if there are fewer."""
        other = copy(self)
        other.vote = self.vote._replace(k=min(k, len(self.rows)))
        return other

    def distances(self, rows: Precedents) -> Array:
        """The learned distance between each two of some rows."""
        return pairwise(self.place(rows.codes).points, metric="manhattan")

    def place(self, codes: Array) -> Placed:
        cells = self.learned.basis.locate(codes)
        modelled = self.scale.modelled(summed_effects(cells, self.learned.choice.effects))
        if not self._has_rows.all():
            chances = (self.scale.in_full(modelled) + 1e-300) * self._has_rows
            modelled = (chances / chances.sum(axis=1, keepdims=True))[:, -modelled.shape[1] :]
        return Placed(self.chart.place(cells), modelled)

    def ballots(self, points: Array, progress: Progress | None = None) -> Iterator[Ballots]:
        for batch in self.index.neighborhoods(points, self.vote.k, progress=progress)[1]:
            yield from cast_ballots(batch, self.vote.k, 1)

    def _mean_tallies(self, points: Array, weighting: str, progress: Progress | None) -> Array:
        sums = np.empty((len(points), self._tallies.shape[1]))
        for ballots in self.ballots(points, progress):
            starts = ballots.queries.searchsorted(np.arange(len(ballots.numbers) + 1))
            votes = ballots.weigh(WEIGHTINGS[weighting]), ballots.ids, starts
            sums[ballots.numbers] = csr_array(votes, (len(starts) - 1, len(self._tallies))) @ self._tallies
        means: Array = sums[:, :-1] / sums[:, -1:]
        return means

    def estimate(self, queries: Precedents, progress: Progress | None = None) -> Estimates:
        return self.estimate_placed(self.place(queries.codes), progress)

    def estimate_placed(self, queries: Placed, progress: Progress | None = None) -> Estimates:
        tallies = self._mean_tallies(queries.points, self.vote.weights, progress)
        blended, spreads = from_tallies(tallies, queries.modelled, self.vote)
        unbounded = self.scale.in_full(blended)
        if self.scale.classes is None:
            values = unbounded.clip(*self._range)
            return Estimates(values, spreads * self.scale.unit, values - unbounded)
        chances = self.scale.in_full(self.vote.as_chances(blended, queries.modelled))
        corrections = chances - unbounded
        leaders = chances >= chances.max(axis=1, keepdims=True) * (1 - TIE_TOLERANCE)
        if len(tied := np.flatnonzero(leaders.sum(axis=1) > 1)):
            # The class with the nearer neighbours goes ahead, by a rounding step.
            nearness = self.scale.in_full(self._mean_tallies(queries.points[tied], "distance", None)[:, :-1])
            winners = np.where(leaders[tied], nearness, -np.inf).argmax(axis=1)
            chances[tied, winners] = np.nextafter(chances[tied].max(axis=1), 1)
        return Estimates(chances, spreads, corrections)

    def intervals(self, estimates: Estimates, coverage: float) -> Array:
        """A target that has never been negative is taken for an amount that cannot be."""
        intervals = self.learned.calibration.intervals(estimates.values, estimates.spreads, coverage)
        return intervals.clip(min=0) if self._range[0] >= 0 else intervals

    def predict(self, queries: Precedents, progress: Progress | None = None) -> Predictions:
        """A query with no value in any column is not answered."""
        values, answered = self.estimate(queries, progress).values, queries.has_a_value
        if self.scale.classes is None:
            return Predictions(
                np.where(answered, values[:, 0], np.nan), answered, np.full(len(values), np.nan)
            )
        return Predictions(values.argmax(axis=1), answered, np.where(answered, values.max(axis=1), np.nan))
