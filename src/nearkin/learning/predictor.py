"""An index together with its rows' outcomes: what the estimators and the command line both predict with."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from nearkin.learning.ballots import Ballots, cast_ballots
from nearkin.learning.outcomes import Classes, Numbers, Predictions
from nearkin.learning.targets import Target
from nearkin.learning.weightings import Floats, Weights, as_weighting
from nearkin.search import Index

Progress: TypeAlias = Callable[[int], None] | None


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
        weighting = as_weighting(weights)
        _, blocks = self._poll(queries, k, progress)
        parts = [self.outcomes.predict(ballots, weighting) for ballots in blocks]
        return parts[0] if len(parts) == 1 else Predictions(*map(np.concatenate, zip(*parts, strict=True)))

    def probabilities(self, queries: Any, k: int, weights: Weights) -> Floats:
        """Return each class's share of each query's vote. The row of a query with no voter is all zeros."""
        if not isinstance(self.outcomes, Classes):
            raise TypeError("Only classes have probabilities.")
        weighting = as_weighting(weights)
        n_queries, blocks = self._poll(queries, k, None)
        shares = np.zeros((n_queries, self.outcomes.n_classes))
        for ballots in blocks:
            self.outcomes.write_probabilities(ballots, weighting, shares[ballots.span])
        return shares

    def _poll(self, queries: Any, k: int, progress: Progress) -> tuple[int, Iterator[Ballots]]:
        neighborhoods = self.index.neighborhoods(queries, k=k, progress=progress)
        held_out = np.arange(len(self.index)) if queries is None else None
        return len(neighborhoods.starts) - 1, cast_ballots(neighborhoods, k, self.outcomes.breadth, held_out)
