"""What scikit-learn's contract asks of a transformer that reads its rows as a table."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from nearkin.tables import Table, as_table


class TableTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps `n_features_in_` and `feature_names_in_`, and refuses bad shapes in the contract's words."""

    n_features_in_: int

    def _read_training_rows(self, X: Any) -> Table:
        table = as_table(X)
        if len(table) and not table.names:
            raise ValueError(f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required.")
        if len(table) < 2:
            raise ValueError(f"X has {len(table)} sample(s), but {type(self).__name__} needs 2 rows or more.")
        return table

    def _remember_columns(self, table: Table) -> None:
        self.n_features_in_ = len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if table.named and all(isinstance(name, str) for name in table.names):
            self.feature_names_in_ = np.array(table.names, dtype=object)

    def _check_fitted_for(self, X: Any) -> None:
        check_is_fitted(self)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
