"""Estimators in which every row within a radius votes, with scikit-learn's interface, for any table."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.ballots import Flags
from nearkin.learning.estimators.lookups import RadiusLookup
from nearkin.learning.estimators.voting import Classifier, Polling, Regressor
from nearkin.learning.outcomes import Predictions
from nearkin.learning.parameters import checked_radius
from nearkin.learning.polls import Poll, breadth_of
from nearkin.learning.radii import Districts
from nearkin.learning.roster import Roster
from nearkin.learning.targets import Target, as_cells, joined_labels
from nearkin.learning.weightings import Floats, Weights


class _RadiusVoting(RadiusLookup, Polling):
    def _seat(self, roster: Roster, weights: Floats) -> None:
        districts = Districts(roster.index)
        super()._seat(roster, weights)
        self._districts = districts

    def _poll(self, X: Any) -> Poll:
        self._check_queries(X)
        return self._districts.poll(X, checked_radius(self.radius), breadth_of(self._outcomes))

    def _describe_outliers(self, answered: Flags) -> str:
        outliers = np.flatnonzero(~answered)
        return (
            f"No neighbors found within radius {self.radius:g} of {len(outliers):,} of {len(answered):,} "
            f"queries, first of row {outliers[0]}."
        )


class RadiusNeighborsClassifier(Classifier, _RadiusVoting):
    """Predicts a class from the votes of all the rows within a radius, on any table.

    A tied vote goes to the class with the nearer neighbours. Its other parameters, and its attributes, are
    those of `KNeighborsClassifier`.

    Parameters
    ----------
    radius : float, default=1.0
        Rows at this distance, up to rounding, still vote. Under Gower, 1 takes in nearly every row.
    outlier_label : a label, "most_frequent", or a list with one for each target, optional
        What a query with no row within the radius is given. Without it, such a query is a ValueError.
        If it is not one of `classes_`, all that query's probabilities are 0.

    Examples
    --------
    >>> model = RadiusNeighborsClassifier(2, outlier_label="unknown").fit([[0], [1], [5]], ["a", "a", "b"])
    >>> model.predict([[2], [4], [50]]).tolist()
    ['a', 'b', 'unknown']
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "auto",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        outlier_label: Any = None,
        class_weight: Any = None,
        device: str = "cpu",
    ) -> None:
        self.radius = radius
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device
        self.outlier_label = outlier_label
        self.class_weight = class_weight

    def _adopt(self, roster: Roster) -> None:
        choices = None if self.outlier_label is None else _with_outliers(self.outlier_label, roster)
        super()._adopt(roster)
        self._choices = choices
        self.outlier_label_ = choices and [labels[-1] for labels in choices]

    def _without_voters(self, answered: Flags) -> None:
        if self._choices is None:
            raise ValueError(
                f"{self._describe_outliers(answered)} Use a larger radius, or set outlier_label."
            )

    def _label(self, target: int, predictions: Predictions) -> NDArray[Any]:
        if self._choices is None:
            return super()._label(target, predictions)
        return self._choices[target][np.where(predictions.answered, predictions.values, -1)]

    def _shares(self, X: Any) -> list[Floats]:
        results = super()._shares(X)
        for shares, labels in zip(results, self._choices or (), strict=False):
            shares[~shares.any(axis=1)] = labels[:-1] == labels[-1:]
        return results


class RadiusNeighborsRegressor(Regressor, _RadiusVoting):
    """Predicts a number as the weighted mean of all the rows within a radius, on any table.

    Rows at exactly `radius`, up to rounding, still vote. A query with no row within it gets NaN and a
    warning. The other parameters, and the attributes, are those of `KNeighborsRegressor`.

    Examples
    --------
    >>> RadiusNeighborsRegressor(2).fit([[0], [1], [5]], [10, 20, 90]).predict([[2]])
    array([15.])
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "auto",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.radius = radius
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device

    def _without_voters(self, answered: Flags) -> None:
        message = f"{self._describe_outliers(answered)} They are predicted as NaN. Use a larger radius."
        warnings.warn(message, UserWarning, stacklevel=4)


def _with_outliers(outlier_label: Any, roster: Roster) -> list[NDArray[Any]]:
    """For each target, its classes and then its label for outliers."""
    targets = roster.targets
    labels = outlier_label if isinstance(outlier_label, list | np.ndarray) else [outlier_label] * len(targets)
    if len(labels) != len(targets):
        raise ValueError(
            f"outlier_label has {len(labels)} entries. Give one for each of the {len(targets)} targets."
        )
    return [
        _with_outlier(label, target, roster.weights) for label, target in zip(labels, targets, strict=True)
    ]


def _with_outlier(label: Any, target: Target, weights: Floats) -> NDArray[Any]:
    assert target.classes is not None
    if isinstance(label, str) and label == "most_frequent":
        return np.append(target.classes, target.classes[[np.bincount(target.values, weights).argmax()]])
    try:
        return joined_labels(target.classes, as_cells([label]))
    except ValueError as error:
        raise ValueError(f"In outlier_label: {error}") from None
