"""Predictions from comparable rows, under a distance and a vote that were learned for one target."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from nearkin.compiled.threads import cached_property, with_threads
from nearkin.compiled.tiles import Array
from nearkin.learning.auto.basis import Basis
from nearkin.learning.auto.choosing import Choice, choose
from nearkin.learning.auto.conformal import Calibration
from nearkin.learning.auto.growing import PointIndex, grown
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.rehearsal import Problem
from nearkin.learning.auto.scale import Scale
from nearkin.learning.auto.sums import summed_effects
from nearkin.learning.auto.texts import Corpus, Points, learned_metric, searchable
from nearkin.learning.auto.votes import from_tallies, tallied
from nearkin.learning.ballots import Ballots, CopyLists, cast_ballots
from nearkin.learning.blas import one_blas_thread
from nearkin.learning.outcomes import Predictions
from nearkin.learning.targets import Target
from nearkin.learning.weightings import WEIGHTINGS
from nearkin.measures.sparse import SparseRows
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
        with one_blas_thread():
            return with_threads(n_jobs, cls._fit, rows, target, weights, step_done)

    @classmethod
    def _fit(cls, rows: Precedents, target: Target, weights: Array, step_done: Callable[[], object]) -> Self:
        codes, scale = rows.codes, Scale.of(target)
        scale.require_room(len(rows))
        basis, corpora = Basis.fit(codes, rows.schema), [Corpus.of(*each) for each in rows.bags.items()]
        problem = Problem.of(basis, scale, codes, target, weights, corpora)
        choice, held_out = choose(problem, step_done)
        predicted, spreads = scale.in_full(held_out.predicted), held_out.spreads * scale.unit
        calibration = Calibration.of(predicted, spreads, problem.target.take(held_out.rows))
        return cls(basis, scale, choice, calibration, len(rows), _count_strays(rows, basis, choice))

    def count_strays(self, rows: Precedents) -> int:
        """The rows that it cannot tell apart: all that lie beyond a knot fall on the same point."""
        return _count_strays(rows, self.basis, self.choice)

    def suits(self, n_rows: int, n_strays: int) -> bool:
        return n_rows < _MOST_GROWTH * self.rows and n_strays - self.strays <= _MOST_NEW_STRAYS * self.rows


def _count_strays(rows: Precedents, basis: Basis, choice: Choice) -> int:
    by_text = (text.are_strays(rows.bags[text.column]) for text in choice.texts)
    return int(np.any([basis.are_strays(rows.codes), *by_text], axis=0).sum())


class Placed(NamedTuple):
    points: Points
    modelled: Array  # the additive model's outcomes


class Estimates(NamedTuple):
    values: Array  # for each query, its number in a column, or a chance for each class
    spreads: Array  # of the neighbours' adjusted outcomes
    corrections: Array  # the part of the values that keeps them in their range


def mean_tallies(blocks: Iterable[Ballots], n_queries: int, tallies: Array, weighting: str) -> Array:
    """Over each query's voters. A tally's last entry is its weight."""
    sums = np.empty((n_queries, tallies.shape[1]))
    for ballots in blocks:
        starts = ballots.queries.searchsorted(np.arange(len(ballots.numbers) + 1))
        votes = ballots.weigh(WEIGHTINGS[weighting]), ballots.ids, starts
        sums[ballots.numbers] = csr_array(votes, (len(starts) - 1, len(tallies))) @ tallies
    means: Array = sums[:, :-1] / sums[:, -1:]
    return means


def _pooled(tallies: Array, firsts: Array) -> Array:
    """Move the last rows' tallies to their first copies, in order, so that heavy ties cost nothing."""
    rows = np.arange(len(tallies) - len(firsts), len(tallies))
    is_later = firsts != rows
    later, firsts = rows[is_later], firsts[is_later]
    for column in tallies.T:
        np.add.at(column, firsts, column[later])
        column[later] = 0
    return tallies


class Comparables:
    """Some rows and their outcomes, ready to vote."""

    def __init__(
        self,
        learned: Learned,
        rows: Precedents,
        target: Target,
        weights: Array,
        n_jobs: int | None,
        device: str,
    ) -> None:
        rows.check_device(device)
        self.learned, self.n_jobs, self.device = learned, n_jobs, device
        self.chart, self.texts = learned.choice.space.chart(learned.basis), learned.choice.texts
        self._hold(rows, target, weights / weights.max())
        self._range = target.values.min(), target.values.max()
        self._has_rows = (
            np.ones(1, bool)
            if target.classes is None
            else np.bincount(target.values, minlength=len(target.classes)) > 0
        )
        self._usual_outcome = (
            np.average(self.scale.outcomes(target.values), axis=0, weights=self.weights)
            if self.texts
            else 0.0
        )
        self._has_gaps = np.isnan(rows.codes[:, rows.schema.text_columns]).any(axis=0)
        placed = with_threads(n_jobs, self.place, rows)
        self._vectors, self._metric = placed.points.vectors, learned_metric(placed.points, self.texts)
        self.index: PointIndex
        self.index, self._tallies = self.seat(placed, target.values, self.weights, n_jobs)

    def _hold(self, rows: Precedents, target: Target, weights: Array) -> None:
        self.rows, self.target, self.weights = rows, target, weights
        self.scale = self.learned.scale.with_classes(target.classes)
        self.scale.require_room(len(rows))
        self.vote = self.learned.choice.vote._replace(k=min(self.learned.choice.vote.k, len(rows)))

    def seat(
        self, rows: Placed, values: Array, weights: Array, n_jobs: int | None
    ) -> tuple[FixedIndex, Array]:
        """An index of some rows, and what each adds to a vote."""
        index = FixedIndex.taking(searchable(rows.points, self.texts), self._metric, n_jobs, self.device)
        return index, _pooled(self._tallied(rows, values, weights), index.first_copies)

    def _tallied(self, rows: Placed, values: Array, weights: Array) -> Array:
        tallies = tallied(self.scale.outcomes(values), rows.modelled, self.vote)
        return np.column_stack([tallies * weights[:, None], weights])

    def with_rows(
        self, rows: Precedents, target: Target, weights: Array, n_jobs: int | None, device: str
    ) -> Self:
        """The same distance and vote for other rows. If some were only added, only those are placed."""
        known, added, shares = len(self.rows), rows.added_to(self.rows), weights / weights.max()
        if not (added and (n_jobs, device) == (self.n_jobs, self.device) and self._stays(target, shares)):
            return type(self)(self.learned, rows, target, weights, n_jobs, device)
        other, values = copy(self), target.values[known:]
        vars(other).pop("copies", None)
        other._hold(rows, target, shares)
        other._range = min(self._range[0], values.min()), max(self._range[1], values.max())
        other.strays = self.strays + self.learned.count_strays(added)
        placed = self.place(added)
        other.index, firsts = grown(self.index, placed.points.coordinates)
        tallies = np.concatenate([self._tallies, self._tallied(placed, values, shares[known:])])
        other._tallies = _pooled(tallies, firsts)
        return other

    def _stays(self, target: Target, weights: Array) -> bool:
        """Whether its rows would add the same to a vote, if they were the first of these."""
        has_new_class = target.classes is not None and len(target.classes) > np.count_nonzero(self._has_rows)
        are_alike = np.array_equal(weights[: len(self.weights)], self.weights)
        return are_alike and not (has_new_class or self.rows.schema.text_columns)

    @cached_property
    def strays(self) -> int:
        return self.learned.count_strays(self.rows)

    @cached_property
    def copies(self) -> CopyLists:
        return CopyLists.of(self.index.first_copies)

    def with_range(self, low: float, high: float) -> Self:
        """For voters whose numbers reach further than its own rows' do."""
        other = copy(self)
        other._range = low, high
        return other

    def with_k(self, k: int) -> Self:
        """The same rows and distance, with another number of voters, or all if there are fewer."""
        other = copy(self)
        other.vote = self.vote._replace(k=min(k, len(self.rows)))
        return other

    def distances(self, rows: Precedents) -> Array:
        """The learned distance between each two of some rows."""
        distances = pairwise(searchable(self.place(rows).points, self.texts), metric=self._metric)
        np.fill_diagonal(distances, 0)
        return distances

    def place(self, rows: Precedents) -> Placed:
        return self._place(rows.codes, [text.vectors(rows.bags[text.column]) for text in self.texts])

    def place_own(self, positions: Array) -> Placed:
        return self._place(self.rows.codes_at(positions), [vectors[positions] for vectors in self._vectors])

    def _place(self, codes: Array, vectors: list[SparseRows]) -> Placed:
        cells = self.learned.basis.locate(codes)
        sums = [text.effects.summed(own) for text, own in zip(self.texts, vectors, strict=True)]
        modelled = self.scale.modelled(sum(sums, summed_effects(cells, self.learned.choice.effects)))
        if not self._has_rows.all():
            chances = (self.scale.in_full(modelled) + 1e-300) * self._has_rows
            modelled = (chances / chances.sum(axis=1, keepdims=True))[:, -modelled.shape[1] :]
        points = Points.of(self.chart.place(cells), self.texts, vectors, sums)
        if (is_blank := self.are_blank(points)).any():  # the model knows of gaps at most
            modelled[is_blank & ~(np.isnan(codes) & self._has_gaps).all(axis=1)] = self._usual_outcome
        return Placed(points, modelled)

    def ballots(self, points: Points, progress: Progress | None = None) -> Iterator[Ballots]:
        _, batches = self.index.neighborhoods(searchable(points, self.texts), self.vote.k, progress=progress)
        for batch in batches:
            yield from cast_ballots(batch, self.vote.k, 1)

    def are_blank(self, points: Points) -> Array:
        """Whether a query has nothing but texts with no known word. No row is nearer to it than another."""
        schema = self.rows.schema
        if len(schema.text_columns) < len(schema.used):
            return np.zeros(len(points), bool)
        return np.asarray(sum(vectors.lengths for vectors in points.vectors) == 0)

    def estimate(self, queries: Precedents, progress: Progress | None = None) -> Estimates:
        placed = self.place(queries)
        return self.estimate_placed(placed, self.ballots(placed.points, progress))

    def estimate_placed(self, queries: Placed, ballots: Iterable[Ballots]) -> Estimates:
        def tally(which: Array | None, weighting: str) -> Array:
            if which is None:
                return mean_tallies(ballots, len(queries.points), self._tallies, weighting)
            return mean_tallies(self.ballots(queries.points[which]), len(which), self._tallies, weighting)

        return self.estimate_by(tally, queries)

    def estimate_by(self, tally: Callable[[Array | None, str], Array], queries: Placed) -> Estimates:
        """`tally` gives the mean tallies of some of the queries, or of all, under a weighting."""
        tallies = tally(None, self.vote.weights)
        blended, spreads = from_tallies(tallies, queries.modelled, self.vote)
        is_blank = self.are_blank(queries.points)
        blended[is_blank], spreads[is_blank] = queries.modelled[is_blank], 1  # numbers are standardised
        unbounded = self.scale.in_full(blended)
        if self.scale.classes is None:
            values = unbounded.clip(*self._range)
            return Estimates(values, spreads * self.scale.unit, values - unbounded)
        chances = self.scale.in_full(self.vote.as_chances(blended, queries.modelled))
        corrections = chances - unbounded
        leaders = chances >= chances.max(axis=1, keepdims=True) * (1 - TIE_TOLERANCE)
        if len(tied := np.flatnonzero(leaders.sum(axis=1) > 1)):
            # The class with the nearer neighbours goes ahead, by a rounding step.
            nearness = self.scale.in_full(tally(tied, "distance")[:, :-1])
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
