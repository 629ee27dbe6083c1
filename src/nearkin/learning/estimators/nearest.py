"""Estimators in which the k nearest rows vote, with scikit-learn's interface, for any table."""

from collections.abc import Mapping
from typing import Any

from nearkin.learning.estimators.lookups import NearestLookup
from nearkin.learning.estimators.voting import Classifier, Polling, Regressor
from nearkin.learning.polls import LonePoll, Poll, poll_nearest
from nearkin.learning.weightings import Weights


class _NearestVoting(NearestLookup, Polling):
    def _poll(self, X: Any) -> Poll | LonePoll:
        return poll_nearest(self._roster_for(X).index, X, self.n_neighbors, self._outcomes)


class KNeighborsClassifier(Classifier, _NearestVoting):
    """Predicts a class from the votes of the nearest rows, on any table.

    Rows tied at the k-th place share the remaining votes equally, and a tied vote goes to the class
    with the nearer neighbours, so the order of rows and columns never changes a prediction. A query
    that has no column in common with any training row is a ValueError.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows vote. More than there are training rows is an error at prediction.
    weights : {"uniform", "distance", "distance_squared"} or callable, default="uniform"
        A vote counts 1, 1/d or 1/d². Under the last two, exact matches alone vote. A callable maps
        distances of shape (queries, n_neighbors) to weights of that shape.
    algorithm : {"auto", "scan", "brute", "kd_tree", "ball_tree"}, default="auto"
        Never changes an answer.
    leaf_size : int, default=30
        Accepted for compatibility; it has no effect.
    p : float, default=2
        The power of "minkowski". Under "auto", any other than 2 means "minkowski".
    metric : str or measure, default="auto"
        "auto" is Euclidean for numbers without gaps, and Gower for any other table.
    metric_params : dict, optional
        The measure's settings, such as `kinds` and `weights` for Gower.
    n_jobs : int, optional
        Threads for the search. None uses the cores that the process is allowed.
    device : {"cpu", "cuda"}, default="cpu"
        "cuda" searches with an NVIDIA GPU, and gives the same answers.
    class_weight : "balanced", dict, or a list of these for several targets, optional
        Multiplies the vote of each row of a class. "balanced" gives every class the same total.

    Attributes
    ----------
    classes_ : the labels, sorted, in the type that they were given.
    ids_ : the ids of the rows that can be neighbours, in rising order.
    effective_metric_ : the name of the measure in use.
    n_features_in_, feature_names_in_, n_samples_fit_ : as in scikit-learn.

    Examples
    --------
    >>> animals = {"legs": [2, 2, 4, 4], "coat": ["feathers", "feathers", "fur", None]}
    >>> model = KNeighborsClassifier(n_neighbors=1).fit(animals, ["bird", "bird", "cat", "cat"])
    >>> model.predict({"legs": [None], "coat": ["feathers"]}).tolist()
    ['bird']
    >>> model.effective_metric_
    'gower'
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "auto",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Any = None,
        device: str = "cpu",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device
        self.class_weight = class_weight


class KNeighborsRegressor(Regressor, _NearestVoting):
    """Predicts a number as the weighted mean of the nearest rows' values, on any table.

    It has the parameters and attributes of `KNeighborsClassifier`, except `class_weight` and `classes_`.
    Rows tied at the k-th place share the remaining votes equally.

    Examples
    --------
    >>> model = KNeighborsRegressor(n_neighbors=2).fit([[0], [2], [-2]], [10, 20, 40])
    >>> model.predict([[0]])  # One vote for 10, and half each for 20 and 40.
    array([20.])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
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
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device
