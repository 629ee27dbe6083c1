"""Nearest-neighbour estimators with scikit-learn's interface, for any table."""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from nearkin.learning.ballots import Flags
from nearkin.learning.parameters import choose_algorithm, choose_metric
from nearkin.learning.predictor import Predictor
from nearkin.learning.targets import Target, as_cells
from nearkin.learning.weightings import Floats, Weights, as_weighting
from nearkin.search import Index


class _KNeighbors(BaseEstimator):  # type: ignore[misc]
    _predictor: Predictor
    n_features_in_: int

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
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Return the distances and positions of the nearest training rows, each of shape (queries, k).

        Neighbours are ordered by distance, then position. With no `X`, each training row gets its
        nearest other rows.
        """
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        distances, ids = self._fitted_for(X).index.query(X, k=k)
        return (distances, ids) if return_distance else ids

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    def _fit(self, X: Any, target: Target) -> None:
        as_weighting(self.weights)
        if not isinstance(self.n_neighbors, Integral) or int(self.n_neighbors) < 1:
            raise ValueError(
                f"n_neighbors must be a whole number from 1 to the number of rows ({len(target.values):,}), "
                f"not {self.n_neighbors!r}."
            )
        if isinstance(X, np.ndarray) and X.shape[1:] == (0,):  # In the words of scikit-learn's contract.
            raise ValueError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
        metric = choose_metric(self.metric, self.p, self.metric_params)
        index = Index(X, metric=metric, algorithm=choose_algorithm(self.algorithm), n_jobs=self.n_jobs)
        self._predictor = Predictor(index, target)

        measure = index.measure
        self.effective_metric_ = measure.name
        self.n_samples_fit_ = len(index)
        self.n_features_in_ = len(measure.columns)
        vars(self).pop("feature_names_in_", None)
        if measure.named and all(isinstance(name, str) for name in measure.columns):
            self.feature_names_in_ = np.array(measure.columns, dtype=object)

    def _fitted_for(self, X: Any) -> Predictor:
        if not hasattr(self, "_predictor"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(X, y) first.")
        # The index checks this too, but scikit-learn's contract fixes the words.
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self._predictor

    def _predict(self, X: Any) -> NDArray[Any]:
        predictions = self._fitted_for(X).predict(X, self.n_neighbors, self.weights)
        _require_voters(predictions.answered)
        return predictions.values


class KNeighborsClassifier(ClassifierMixin, _KNeighbors):  # type: ignore[misc]
    """Predicts a class from the votes of the nearest rows, on any table.

    Rows tied at the k-th place share the remaining votes equally, and a tied vote goes to the class
    with the nearer neighbours, so the order of rows and columns never changes a prediction.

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

    Attributes
    ----------
    classes_ : the labels, sorted, in the type that they were given.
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

    def fit(self, X: Any, y: Any) -> Self:
        """Index the rows of `X`, whose labels are `y`. A gap in `y` is an error."""
        target = Target.of_labels(_one_column(y))
        assert target.classes is not None
        if _looks_continuous(target.classes, len(target.values)):
            raise ValueError(
                "The target looks continuous. Use KNeighborsRegressor, or pass the labels as strings."
            )
        self._fit(X, target)
        self.classes_ = target.classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each query's label. With `X=None`, each training row is predicted from the others.

        A query that has no column in common with any training row is a ValueError.
        """
        codes = self._predict(X)
        labels: NDArray[Any] = self.classes_[codes]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's share of each query's vote, in the order of `classes_`.

        The winner of a tied vote is ahead by one rounding step, so the largest share is the prediction.
        """
        shares = self._fitted_for(X).probabilities(X, self.n_neighbors, self.weights)
        _require_voters(shares.sum(axis=1) > 0)
        return shares

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of queries whose label is predicted rightly."""
        # scikit-learn's accuracy_score refuses some of the labels that fit accepts.
        predicted, truth = self._predict(X), Target.of_labels(_one_column(y))
        assert truth.classes is not None
        if len(truth.values) != len(predicted):
            raise ValueError(f"X has {len(predicted):,} rows but y has {len(truth.values):,} values.")
        if not set(truth.classes) & set(self.classes_) and truth.classes.dtype != self.classes_.dtype:
            raise ValueError(f"y holds labels like {truth.classes[0]!r}, not like {self.classes_[0]!r}.")
        right = self.classes_[predicted] == truth.classes[truth.values]
        return float(np.average(right, weights=sample_weight))


class KNeighborsRegressor(RegressorMixin, _KNeighbors):  # type: ignore[misc]
    """Predicts a number as the weighted mean of the nearest rows' values, on any table.

    It has the parameters of `KNeighborsClassifier`, and its attributes except `classes_`.
    Rows tied at the k-th place share the remaining votes equally.

    Examples
    --------
    >>> model = KNeighborsRegressor(n_neighbors=2).fit([[0], [2], [-2]], [10, 20, 40])
    >>> model.predict([[0]])  # One vote for 10, and half each for 20 and 40.
    array([20.])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Index the rows of `X`, whose values are `y`. A gap or infinity in `y` is an error."""
        self._fit(X, Target.of_numbers(_one_column(y)))
        return self

    def predict(self, X: Any) -> Floats:
        """Return each query's value. With `X=None`, each training row is predicted from the others.

        A query that has no column in common with any training row is a ValueError.
        """
        return self._predict(X)


def _one_column(y: Any) -> NDArray[Any]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    cells = as_cells(y)
    if cells.ndim != 2 or cells.shape[1] != 1:
        return cells
    message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel() or a series."
    warnings.warn(message, DataConversionWarning, stacklevel=3)
    return cells.ravel()


def _looks_continuous(classes: NDArray[Any], n_rows: int) -> bool:
    """Fractions may be labels, as half stars are, but only if they are few and they repeat."""
    fractional = classes.dtype.kind == "f" and bool((classes % 1).any())
    return fractional and len(classes) > min(20, max(2, n_rows // 2))


def _require_voters(answered: Flags) -> None:
    if not answered.all():
        lonely = np.flatnonzero(~answered)
        raise ValueError(
            f"Query row {lonely[0]} has no column in common with any training row, so no row can vote on it "
            f"({len(lonely):,} of {len(answered):,} queries are like this). Fill in a value, or leave it out."
        )
