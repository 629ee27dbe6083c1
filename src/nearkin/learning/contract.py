"""What scikit-learn expects of any estimator that takes a table, in the words that it expects."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from nearkin.measures import FittedMeasure


class TableEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose fitted measure knows its columns."""

    n_features_in_: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "effective_metric_")

    def _check_rows(self, X: Any) -> None:
        if isinstance(X, np.ndarray) and X.shape[1:] == (0,):
            raise ValueError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")

    def _check_queries(self, X: Any) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def _describe(self, measure: FittedMeasure) -> None:
        self.effective_metric_ = measure.name
        self.n_features_in_ = len(measure.columns)
        self.__dict__.pop("feature_names_in_", None)
        if measure.named and all(isinstance(name, str) for name in measure.columns):
            self.feature_names_in_ = np.array(measure.columns, dtype=object)
