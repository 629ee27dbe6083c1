"""What every estimator that keeps its rows shares: a roster, which is replaced whole or not at all."""

from typing import Any

from nearkin.learning.estimators.contract import TableEstimator
from nearkin.learning.roster import Roster


class Keeper(TableEstimator):
    """All that can fail is done before `_adopt` changes the model."""

    def _index(self, X: Any) -> Any:
        """What holds the rows of a new roster."""
        raise NotImplementedError

    def _adopt(self, roster: Roster) -> None:
        self._roster = roster
        self._describe(roster.index.measure)
        self.ids_ = roster.ids.copy()
        self.n_samples_fit_ = len(roster.index)

    def _roster_for(self, X: Any) -> Roster:
        self._check_queries(X)
        return self._roster
