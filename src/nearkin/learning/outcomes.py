"""Counting the votes: from ballots and the training rows' outcomes to predictions.

Outcomes are summed over identical rows, so a row with a million copies votes as fast as any other. That
waits for the first batch of queries: a lone one with no ties never needs the copies found.
A row's own weight, if it has one, multiplies its vote.
"""

import math
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.compiled.threads import cached_property
from nearkin.learning.ballots import Flags, Integers, Voters, clearly_less
from nearkin.learning.positions import spread_runs
from nearkin.learning.targets import Target
from nearkin.learning.weightings import Floats, Weighting
from nearkin.search import FixedIndex
from nearkin.tables.columns import ranked


class Predictions(NamedTuple):
    """One prediction for each query. Where `answered` is false no row voted, and the rest means nothing."""

    values: NDArray[Any]
    """A number, or a class's position."""
    answered: Flags
    confidence: Floats
    """The winning class's share of the vote. NaN in regression."""


Copies: TypeAlias = Integers | FixedIndex
"""Each row's first copy, or an index that can find those."""


class _Rows:
    def __init__(self, n_rows: int, copies: Copies, row_weights: Floats | None) -> None:
        self._copies = copies
        self._row_weights = np.ones(n_rows) if row_weights is None else _in_range(row_weights)[0]

    @property
    def _first_copies(self) -> Integers:
        return self._copies.first_copies if isinstance(self._copies, FixedIndex) else self._copies


class Numbers(_Rows):
    """Outcomes that are numbers. The prediction is the voters' weighted mean."""

    breadth = 1
    dtype = np.float64

    def __init__(self, values: Floats, copies: Copies, row_weights: Floats | None = None) -> None:
        super().__init__(len(values), copies, row_weights)
        self._values, self._unit = _in_range(values)

    @cached_property
    def _all_copies(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """For each first copy, the total and the mass of all."""
        groups, weights = self._first_copies, self._row_weights
        return np.bincount(groups, weights * self._values), np.bincount(groups, weights)

    def predict(self, ballots: Voters, weighting: Weighting) -> Predictions:
        means = self._means(ballots, weighting)
        return Predictions(means * self._unit, ballots.answered, np.full(len(means), np.nan))

    def predict_lone(self, ids: Integers, weights: Floats) -> Predictions:
        """The same bits for one query whose voters have no copies, in far fewer calls to NumPy."""
        total = turnout = 0.0
        for row, weight in zip(ids.tolist(), weights.tolist(), strict=True):
            mass = self._row_weights.item(row)
            total += weight * (mass * self._values.item(row))
            turnout += weight * mass
        return _answer(np.float64(total) / turnout * self._unit, np.nan)

    def losses(self, ballots: Voters, weightings: Sequence[Weighting]) -> list[float]:
        """Return, for each weighting, the sum of scaled squared errors over the held-out rows."""
        errors = (
            self._means(ballots, weighting) - self._values[ballots.held_out] for weighting in weightings
        )
        return [float(np.square(each[ballots.answered]).sum()) for each in errors]

    @cached_property
    def _other_copies(self) -> tuple[Floats, Floats]:
        """For each row, the total and the mass of its other copies."""
        groups, weights = self._first_copies, self._row_weights
        return _sums_of_others(groups, weights * self._values), _sums_of_others(groups, weights)

    def _means(self, ballots: Voters, weighting: Weighting) -> Floats:
        totals, masses = (sums[ballots.ids] for sums in self._all_copies)
        if ballots.held_out is not None:
            own = ballots.held_out[ballots.queries]
            is_own = ballots.ids == self._first_copies[own]
            totals[is_own], masses[is_own] = (sums[own[is_own]] for sums in self._other_copies)
        weights, n_queries = ballots.weigh(weighting), len(ballots.answered)
        sums = np.bincount(ballots.queries, weights * totals, n_queries)
        turnout = np.bincount(ballots.queries, weights * masses, n_queries)
        means: Floats = np.divide(sums, turnout, out=np.full(n_queries, np.nan), where=ballots.answered)
        return means


class _Candidates(NamedTuple):
    """The classes that voters nominate, ordered by query and then class."""

    queries: Integers
    classes: Integers


class _Votes(NamedTuple):
    """Each class among a voter's copies is one vote: its voter, its candidate, and those copies' weight."""

    voters: Integers
    candidates: Integers
    masses: Floats


class _Mixes(NamedTuple):
    """For each distinct row, the classes among its copies and their weights, as a sparse matrix."""

    ends: Integers
    widths: Integers
    classes: Integers
    masses: NDArray[Any]


class Classes(_Rows):
    """Outcomes that are classes. The prediction is the class with the largest share of the vote."""

    dtype = np.int64

    def __init__(
        self,
        codes: Integers,
        n_classes: int,
        copies: Copies,
        row_weights: Floats | None = None,
        sizes: Floats | None = None,
    ) -> None:
        """`sizes` are the classes' weights in all, where these rows are only some of the voters."""
        super().__init__(len(codes), copies, row_weights)
        self._codes, self.n_classes, self._sizes = codes, n_classes, sizes

    @cached_property
    def breadth(self) -> int:
        return int(self._mixes.widths.max())

    @cached_property
    def _mixes(self) -> _Mixes:
        pairs, cells = self._ranked_pairs()
        rows, classes = np.divmod(pairs, self.n_classes)
        widths = np.bincount(rows)
        return _Mixes(widths.cumsum(), widths, classes, np.bincount(cells, self._row_weights))

    def _ranked_pairs(self) -> tuple[Integers, Integers]:
        """Of first copy and class."""
        return ranked(self._first_copies.astype(np.int64, copy=False) * self.n_classes + self._codes)

    @cached_property
    def _rarities(self) -> Floats:
        sizes = (
            np.bincount(self._codes, self._row_weights, self.n_classes)
            if self._sizes is None
            else self._sizes
        )
        return np.asarray(sizes.sum() - sizes)

    def predict(self, ballots: Voters, weighting: Weighting) -> Predictions:
        candidates, shares, winners, _ = self._elect(ballots, weighting)
        codes = np.zeros(len(ballots.answered), dtype=np.int64)
        confidence = np.full(len(codes), np.nan)
        codes[ballots.answered] = candidates.classes[winners]
        confidence[ballots.answered] = shares[winners]
        return Predictions(codes, ballots.answered, confidence)

    def predict_lone(self, ids: Integers, weights: Floats) -> Predictions | None:
        """The same bits for one query whose voters have no copies, or None if the vote is tied."""
        shares = self.lone_shares(ids, weights)
        if shares is None:
            return None
        winner = max(shares, key=shares.__getitem__)
        return _answer(winner, shares[winner])

    def lone_shares(self, ids: Integers, weights: Floats) -> dict[int, float] | None:
        """Return the share of each class that such voters nominate, or None if no class leads."""
        totals: dict[int, float] = {}
        for row, weight in zip(ids.tolist(), weights.tolist(), strict=True):
            code = self._codes.item(row)
            totals[code] = totals.get(code, 0.0) + weight * self._row_weights.item(row)
        # In a batch's order, and not by sum(), which compensates for rounding.
        turnout = reduce(add, map(totals.__getitem__, sorted(totals)))
        if not turnout:
            return None
        shares = {code: total / turnout for code, total in totals.items()}
        *_, second, first = sorted([0.0, *shares.values()])
        return shares if clearly_less(second, first) else None

    def write_probabilities(self, ballots: Voters, weighting: Weighting, zeros: Floats) -> None:
        """Write each class's share of the vote into an array of shape (all queries, classes)."""
        candidates, shares, winners, tied = self._elect(ballots, weighting)
        queries = ballots.numbers[candidates.queries]
        zeros[queries, candidates.classes] = shares
        # The winner of a tie is raised by the least step, so that argmax agrees with the prediction.
        queries, classes = queries[winners[tied]], candidates.classes[winners[tied]]
        zeros[queries, classes] = np.nextafter(zeros[queries].max(axis=1), 1)

    def losses(self, ballots: Voters, weightings: Sequence[Weighting]) -> list[float]:
        """Return, for each weighting, the sum of Brier scores over the held-out rows."""
        candidates, votes = self._nominate(ballots)
        right = candidates.classes == self._codes[ballots.held_out][candidates.queries]
        unnominated = np.count_nonzero(ballots.answered) - np.count_nonzero(right)
        shares = (_shares(candidates, votes, ballots.weigh(weighting)) for weighting in weightings)
        return [float(np.square(each - right).sum() + unnominated) for each in shares]

    @cached_property
    def _other_copies(self) -> Floats:
        """For each row, the mass of its other copies in its class."""
        return _sums_of_others(self._ranked_pairs()[1], self._row_weights)

    def _nominate(self, ballots: Voters) -> tuple[_Candidates, _Votes]:
        mixes = self._mixes
        voters, cells = spread_runs(mixes.ends[ballots.ids], mixes.widths[ballots.ids])
        queries, classes, masses = ballots.queries[voters], mixes.classes[cells], mixes.masses[cells]
        if ballots.held_out is not None:
            own = ballots.held_out[queries]
            is_own = (ballots.ids[voters] == self._first_copies[own]) & (classes == self._codes[own])
            masses[is_own] = self._other_copies[own[is_own]]
        keys, positions = ranked(queries * self.n_classes + classes)
        return _Candidates(*np.divmod(keys, self.n_classes)), _Votes(voters, positions, masses)

    def _elect(self, ballots: Voters, weighting: Weighting) -> tuple[_Candidates, Floats, Integers, Flags]:
        """Return the candidates and their shares; and each answered query's winner, and whether it tied."""
        candidates, votes = self._nominate(ballots)
        weights = ballots.weigh(weighting)
        shares = _shares(candidates, votes, weights)
        top = np.zeros(len(ballots.answered))
        np.maximum.at(top, candidates.queries, shares)
        leaders = (~clearly_less(shares, top[candidates.queries])).nonzero()[0]
        tied = np.bincount(candidates.queries[leaders], minlength=len(top))[ballots.answered] > 1

        if tied.any():
            for handicaps in self._tie_breaks(candidates, votes, weights, ballots.distances):
                queries = candidates.queries[leaders]
                least = np.full(len(top), np.inf)
                np.minimum.at(least, queries, handicaps[leaders])
                leaders = leaders[~clearly_less(least[queries], handicaps[leaders])]
        return candidates, shares, leaders, tied

    def _tie_breaks(
        self, candidates: _Candidates, votes: _Votes, weights: Floats, distances: Floats
    ) -> Floats:
        """Return what settles a tied vote, in order. The candidate with less of each goes through."""
        weights = weights[votes.voters] * votes.masses
        cast = weights > 0
        chosen, weights, distances = votes.candidates[cast], weights[cast], distances[votes.voters[cast]]
        parts = weights / np.bincount(chosen, weights)[chosen]
        mean_distance = np.bincount(chosen, parts * distances, len(candidates.classes))
        least_distance = np.full(len(candidates.classes), np.inf)
        np.minimum.at(least_distance, chosen, distances)
        rarity = self._rarities[candidates.classes].clip(min=0)
        return np.array([mean_distance, least_distance, rarity, candidates.classes])


Outcomes: TypeAlias = Numbers | Classes


def outcomes_of(target: Target, copies: Copies, row_weights: Floats | None = None) -> Outcomes:
    """Return what counts the votes on a target."""
    if target.classes is None:
        return Numbers(target.values, copies, row_weights)
    return Classes(target.values, len(target.classes), copies, row_weights)


def _answer(value: float, confidence: float) -> Predictions:
    return Predictions(np.array([value]), np.array([True]), np.array([confidence]))


def _sums_of_others(groups: Integers, amounts: Floats) -> Floats:
    """Return, for each amount, the sum of the others in its group.

    Taking a group's largest amount from its total could cancel every digit of the rest, so it is never added.

    >>> _sums_of_others(np.array([0, 0, 1]), np.array([1e17, 1, 5])).tolist()
    [1.0, 1e+17, 0.0]
    """
    peaks = np.zeros(groups.max() + 1)
    np.maximum.at(peaks, groups, abs(amounts))
    is_peak = abs(amounts) == peaks[groups]
    large, small = amounts * is_peak, amounts * ~is_peak
    sums: Floats = (np.bincount(groups, large)[groups] - large) + (np.bincount(groups, small)[groups] - small)
    return sums


def _in_range(values: Floats) -> tuple[Floats, float]:
    """Values in a unit that keeps sums and squares in range, and that unit: an exact power of two."""
    unit = math.ldexp(1.0, math.frexp(max(values.max(), -values.min()))[1] - 1)
    return values if unit == 1 else values / unit, unit


def _shares(candidates: _Candidates, votes: _Votes, weights: Floats) -> Floats:
    totals = np.bincount(votes.candidates, weights[votes.voters] * votes.masses)
    shares: Floats = totals / np.bincount(candidates.queries, totals)[candidates.queries]
    return shares
