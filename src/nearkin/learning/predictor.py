"""An index together with its rows' outcomes: what the command line predicts with and tunes."""

from typing import Any

from nearkin.learning.outcomes import Predictions, outcomes_of
from nearkin.learning.polls import Progress as Progress
from nearkin.learning.polls import poll_nearest
from nearkin.learning.targets import Target
from nearkin.learning.weightings import Weights, as_weighting
from nearkin.search import FixedIndex


class Predictor:
    """Predicts a target from the votes of the nearest rows.

    With no queries, each training row is predicted from the other rows.

    >>> predictor = Predictor(FixedIndex([[0.0], [0.0], [1.0]]), Target.of_numbers([10, 20, 90]))
    >>> predictor.predict([[0.0]], k=3, weights="distance").values
    array([15.])
    """

    def __init__(self, index: FixedIndex, target: Target) -> None:
        target.require_rows(len(index))
        self.index = index
        self.outcomes = outcomes_of(target, index.first_copies)

    def predict(self, queries: Any, k: int, weights: Weights, progress: Progress = None) -> Predictions:
        """Return a prediction for each query."""
        poll = poll_nearest(self.index, queries, k, [self.outcomes], progress)
        return poll.predict([self.outcomes], as_weighting(weights))[0]
