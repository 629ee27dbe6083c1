"""An index together with its rows' outcomes: what the estimators and the command line both predict with."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nearkin.learning.ballots import Ballots, Integers, cast_ballots
from nearkin.learning.outcomes import Classes, Numbers, Predictions
from nearkin.learning.targets import Target
from nearkin.learning.weightings import Floats, Weights, as_weighting
from nearkin.search import Index
from nearkin.tables import as_table

Progress: TypeAlias = Callable[[int], None] | None

# Up to this many pairs of query and row, it would not matter if they all tied.
_FEW_PAIRS = 1_000_000


class _Poll(NamedTuple):
    blocks: Iterator[Ballots]
    n_searched: int
    positions: Integers | slice


class Predictor:
    """Predicts a target from the votes of the nearest rows.

    With no queries, each training row is predicted from the other rows.

    >>> predictor = Predictor(Index([[0.0], [0.0], [1.0]]), Target.of_numbers([10, 20, 90]))
    >>> predictor.predict([[0.0]], k=3, weights="distance").values
    array([15.])
    """

    def __init__(self, index: Index, target: Target) -> None:
        if len(target.values) != len(index):
            raise ValueError(
                f"X has {len(index):,} rows but y has {len(target.values):,} values. Give one for each row."
            )
        self.index = index
        self.outcomes: Numbers | Classes
        if target.classes is None:
            self.outcomes = Numbers(target.values, index.first_copies)
        else:
            self.outcomes = Classes(target.values, len(target.classes), index.first_copies)

    def predict(self, queries: Any, k: int, weights: Weights, progress: Progress = None) -> Predictions:
        """Return a prediction for each query."""
        weighting, poll = as_weighting(weights), self._poll(queries, k, progress)
        predictions = Predictions(
            np.zeros(poll.n_searched, self.outcomes.dtype),
            np.zeros(poll.n_searched, bool),
            np.zeros(poll.n_searched),
        )
        for ballots in poll.blocks:
            for column, part in zip(predictions, self.outcomes.predict(ballots, weighting), strict=True):
                column[ballots.numbers] = part
        return Predictions._make(column[poll.positions] for column in predictions)

    def probabilities(self, queries: Any, k: int, weights: Weights) -> Floats:
        """Return each class's share of each query's vote. The row of a query with no voter is all zeros."""
        if not isinstance(self.outcomes, Classes):
            raise TypeError("Only classes have probabilities.")
        weighting, poll = as_weighting(weights), self._poll(queries, k, None)
        shares = np.zeros((poll.n_searched, self.outcomes.n_classes))
        for ballots in poll.blocks:
            self.outcomes.write_probabilities(ballots, weighting, shares)
        return shares[poll.positions]

    def _poll(self, queries: Any, k: int, progress: Progress) -> _Poll:
        held_out = np.arange(len(self.index)) if queries is None else None
        searched, positions = self._without_repeats(queries, progress)
        n_searched, batches = self.index.neighborhoods(searched, k=k, progress=progress)
        blocks = (cast_ballots(batch, k, self.outcomes.breadth, held_out) for batch in batches)
        return _Poll(chain.from_iterable(blocks), n_searched, positions)

    def _without_repeats(self, queries: Any, progress: Progress) -> tuple[Any, Integers | slice]:
        """Return the queries to search for, and the position of each given query among them.

        A query that lacks its one continuous value ties with every row of its categories. Such queries
        come in few patterns, so searching once for each keeps time and memory linear.
        """
        measure, every = self.index.measure, slice(None)
        if queries is None or not measure.measure.takes_gaps:
            return queries, every
        table = as_table(queries)
        if len(table) * len(self.index) <= _FEW_PAIRS:
            return table, every
        firsts, positions = np.unique(self.index.first_copies_among(table), return_inverse=True)
        if len(firsts) == len(table):
            return table, every
        if progress:
            progress(len(table) - len(firsts))
        return table.take(firsts), positions
