"""Counting the votes: from ballots and the training rows' outcomes to predictions.

Outcomes are summed over identical rows at fit, so a row with a million copies votes as fast as any other.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.ballots import Ballots, Flags, Integers, clearly_less
from nearkin.learning.weightings import Floats, Weighting


class Predictions(NamedTuple):
    """One prediction for each query. Where `answered` is false no row voted, and the rest means nothing."""

    values: NDArray[Any]
    """A number, or a class's position."""
    answered: Flags
    confidence: Floats
    """The winning class's share of the vote. NaN in regression."""


class Numbers:
    """Outcomes that are numbers. The prediction is the voters' weighted mean."""

    breadth = 1

    def __init__(self, values: Floats, first_copies: Integers) -> None:
        # Dividing by a power of two is exact, and keeps sums and squares in range.
        self._unit = np.ldexp(1.0, np.frexp(np.abs(values).max())[1] - 1)
        self._values = values / self._unit
        self._first_copies = first_copies
        self._totals = np.bincount(first_copies, self._values)

    def predict(self, ballots: Ballots, weighting: Weighting) -> Predictions:
        means = self._means(ballots, weighting)
        return Predictions(means * self._unit, ballots.answered, np.full(len(means), np.nan))

    def loss(self, ballots: Ballots, weighting: Weighting) -> float:
        """Return the sum of squared errors, in a unit of its own, over the held-out rows."""
        errors = (self._means(ballots, weighting) - self._values[ballots.held_out])[ballots.answered]
        return float(np.square(errors).sum())

    def _means(self, ballots: Ballots, weighting: Weighting) -> Floats:
        totals = self._totals[ballots.ids]
        if ballots.held_out is not None:
            own = ballots.held_out[ballots.queries]
            totals -= self._values[own] * (ballots.ids == self._first_copies[own])
        weights, n_queries = ballots.weigh(weighting), len(ballots.answered)
        sums = np.bincount(ballots.queries, weights * totals, n_queries)
        turnout = np.bincount(ballots.queries, weights * ballots.counts, n_queries)
        means: Floats = np.divide(sums, turnout, out=np.full(n_queries, np.nan), where=ballots.answered)
        return means


class _Tally(NamedTuple):
    """The candidates, each a query and a class, in that order; and the votes that they received."""

    queries: Integers
    classes: Integers
    shares: Floats
    vote_candidates: Integers
    vote_weights: Floats
    vote_voters: Integers


class Classes:
    """Outcomes that are classes. The prediction is the class with the largest share of the vote."""

    def __init__(self, codes: Integers, n_classes: int, first_copies: Integers) -> None:
        self._codes = codes
        self.n_classes = n_classes
        self._first_copies = first_copies
        self._class_sizes = np.bincount(codes, minlength=n_classes)
        # For each distinct row, the classes among its copies and their counts, as a sparse matrix.
        pairs, self._counts = np.unique(first_copies.astype(np.int64) * n_classes + codes, return_counts=True)
        rows, self._classes = np.divmod(pairs, n_classes)
        self._widths = np.bincount(rows)
        self._ends = self._widths.cumsum()
        self.breadth = int(self._widths.max())

    def predict(self, ballots: Ballots, weighting: Weighting) -> Predictions:
        tally = self._tally(ballots, weighting)
        winners, _ = self._elect(tally, ballots)
        codes = np.zeros(len(ballots.answered), dtype=np.int64)
        confidence = np.full(len(codes), np.nan)
        codes[ballots.answered] = tally.classes[winners]
        confidence[ballots.answered] = tally.shares[winners]
        return Predictions(codes, ballots.answered, confidence)

    def write_probabilities(self, ballots: Ballots, weighting: Weighting, zeros: Floats) -> None:
        """Write each class's share of the vote into an array of shape (queries, classes)."""
        tally = self._tally(ballots, weighting)
        winners, tied = self._elect(tally, ballots)
        zeros[tally.queries, tally.classes] = tally.shares
        # The winner of a tie is raised by the least step, so that argmax agrees with the prediction.
        queries, classes = tally.queries[winners[tied]], tally.classes[winners[tied]]
        zeros[queries, classes] = np.nextafter(zeros[queries].max(axis=1), 1)

    def loss(self, ballots: Ballots, weighting: Weighting) -> float:
        """Return the sum of Brier scores over the held-out rows."""
        tally = self._tally(ballots, weighting)
        right = tally.classes == self._codes[ballots.held_out][tally.queries]
        unnominated = np.count_nonzero(ballots.answered) - np.count_nonzero(right)
        return float(np.square(tally.shares - right).sum() + unnominated)

    def _tally(self, ballots: Ballots, weighting: Weighting) -> _Tally:
        widths = self._widths[ballots.ids]
        voters = np.arange(len(widths)).repeat(widths)
        cells = np.arange(len(voters)) + (self._ends[ballots.ids] - widths.cumsum())[voters]
        queries, classes, counts = ballots.queries[voters], self._classes[cells], self._counts[cells]
        if ballots.held_out is not None:
            own = ballots.held_out[queries]
            counts -= (ballots.ids[voters] == self._first_copies[own]) & (classes == self._codes[own])
        weights = ballots.weigh(weighting)[voters] * counts

        candidates, positions = _distinct(
            queries * self.n_classes + classes, len(ballots.answered) * self.n_classes
        )
        candidate_queries, candidate_classes = np.divmod(candidates, self.n_classes)
        shares = np.bincount(positions, weights) / np.bincount(queries, weights)[candidate_queries]
        return _Tally(candidate_queries, candidate_classes, shares, positions, weights, voters)

    def _elect(self, tally: _Tally, ballots: Ballots) -> tuple[Integers, Flags]:
        """Return the winning candidate of each answered query, and whether its vote was tied."""
        top = np.zeros(len(ballots.answered))
        np.maximum.at(top, tally.queries, tally.shares)
        leaders = np.flatnonzero(~clearly_less(tally.shares, top[tally.queries]))
        tied = np.bincount(tally.queries[leaders], minlength=len(top))[ballots.answered] > 1
        if not tied.any():
            return leaders, tied

        for handicaps in self._tie_breaks(tally, ballots):
            queries = tally.queries[leaders]
            least = np.full(len(top), np.inf)
            np.minimum.at(least, queries, handicaps[leaders])
            leaders = leaders[~clearly_less(least[queries], handicaps[leaders])]
        return leaders, tied

    def _tie_breaks(self, tally: _Tally, ballots: Ballots) -> list[Floats]:
        """Return what settles a tied vote, in order. The candidate with less of each goes through."""
        cast = tally.vote_weights > 0
        candidates, weights = tally.vote_candidates[cast], tally.vote_weights[cast]
        distances = ballots.distances[tally.vote_voters[cast]]
        parts = weights / np.bincount(candidates, weights)[candidates]
        mean_distance = np.bincount(candidates, parts * distances, len(tally.shares)).astype(np.float64)
        least_distance = np.full(len(tally.shares), np.inf)
        np.minimum.at(least_distance, candidates, distances)
        rarity = (len(self._codes) - self._class_sizes[tally.classes]).astype(np.float64)
        return [mean_distance, least_distance, rarity, tally.classes.astype(np.float64)]


def _distinct(keys: Integers, limit: int) -> tuple[Integers, Integers]:
    """Return the distinct keys in order, and each key's position among them. All keys are below `limit`."""
    # Marking is several times as fast as sorting, until most of the marks would go unused.
    if limit > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.zeros(limit, dtype=bool)
    present[keys] = True
    return np.flatnonzero(present), present.cumsum()[keys] - 1
