"""What scikit-learn expects of any estimator that takes a table, in the words that it expects."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from nearkin.measures import FittedMeasure
from nearkin.saving import Document, FilePath
from nearkin.tables import Table, as_table


class Contract(BaseEstimator):  # type: ignore[misc]
    """Keeps `n_features_in_` and `feature_names_in_`, and refuses bad shapes."""

    n_features_in_: int

    def save(self, path: FilePath) -> None:
        """Write the fitted model to a file that `nearkin.load` opens, in this release and later ones.

        An old file is replaced all at once, and stays whole if the save fails.
        """
        from nearkin.learning.estimators.saving import FORMS  # which lists this class's subclasses

        self._check_queries(None)
        Document.of(self, FORMS).save(path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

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

    def _remember_columns(self, columns: Sequence[Hashable], named: bool) -> None:
        self.n_features_in_ = len(columns)
        self.__dict__.pop("feature_names_in_", None)
        if named and all(isinstance(name, str) for name in columns):
            self.feature_names_in_ = np.array(columns, dtype=object)


class TableEstimator(Contract):
    """One that takes categories and gaps, and whose fitted measure knows its columns."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _describe(self, measure: FittedMeasure) -> None:
        self.effective_metric_ = measure.name
        self._remember_columns(measure.columns, measure.named)


class TableTransformer(TransformerMixin, Contract):  # type: ignore[misc]
    def _read_training_rows(self, X: Any, *, copy: bool = True) -> Table:
        self._check_rows(X)
        table = as_table(X, copy=copy)
        if len(table) < 2:
            raise ValueError(f"X has {len(table)} sample(s), but {type(self).__name__} needs 2 rows or more.")
        return table
