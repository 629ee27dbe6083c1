"""Fitted estimators as models, so that the commands can predict with what a program saved."""

from dataclasses import replace
from typing import Any

from nearkin.learning.auto.estimators import AutoKNNClassifier, AutoKNNRegressor
from nearkin.learning.estimators.nearest import KNeighborsClassifier, KNeighborsRegressor
from nearkin.learning.models.base import Model
from nearkin.learning.models.learned import LearnedModel
from nearkin.learning.models.plain import PlainModel
from nearkin.learning.tuning import Vote


def model_of(estimator: Any) -> Model | None:
    """Return the model that answers as an estimator does, if it has k neighbours vote on one target."""
    is_learned = isinstance(estimator, AutoKNNClassifier | AutoKNNRegressor)
    if not (is_learned or isinstance(estimator, KNeighborsClassifier | KNeighborsRegressor)):
        return None
    roster = replace(estimator._roster, weights=estimator._votes)
    if len(roster.targets) > 1:
        return None
    if is_learned:
        return LearnedModel(roster, None, estimator._learned[0])
    return PlainModel(roster, None, Vote(estimator.n_neighbors, estimator.weights), ())
