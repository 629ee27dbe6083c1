"""Principal component analysis, right at any offset and magnitude."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_is_fitted

from nearkin.compiled.tiles import Array
from nearkin.learning.decomposition import by_products, by_svd
from nearkin.learning.estimators.contract import TableTransformer
from nearkin.learning.weightings import Floats
from nearkin.measures.formulas import Rows
from nearkin.measures.inputs import (
    Layout,
    all_finite,
    read_like,
    refuse_categories,
    refuse_cells,
    refuse_empty,
    with_origins,
)
from nearkin.measures.statistics import ratio
from nearkin.tables import Schema, as_matrix, as_table
from nearkin.tables.names import listing

_EPSILON = np.finfo(np.float64).eps


class PCA(ClassNamePrefixFeaturesOutMixin, TableTransformer):  # type: ignore[misc]
    """Projects rows of numbers onto the directions in which they vary most.

    Rows are centred before anything is squared, so a large offset costs no accuracy. Columns are not
    scaled: standardise them first if their units differ. Categories, identifiers and gaps are errors.
    As in scikit-learn, the largest entry of each component is positive.

    Parameters
    ----------
    n_components : int or float, optional
        A count, or a share of the variance above 0 and up to 1.0, which keeps the fewest components that
        reach it. By default all are kept: as many as the rows or the columns, whichever is fewer.
    whiten : bool, default=False
        Scale each output to variance 1. One whose variance is only rounding becomes 0.
    random_state : optional
        Accepted for compatibility; nothing is random.

    Attributes
    ----------
    components_ : the directions, of shape (n_components_, columns), by falling variance.
    explained_variance_ : the variance along each, with divisor n - 1. Past float64's range it is inf or 0,
        which affects nothing else.
    explained_variance_ratio_ : each one's share of the whole variance, or 0 if all rows are equal.
    singular_values_, noise_variance_, mean_ : as in scikit-learn.
    n_components_, n_samples_, n_features_in_, feature_names_in_ : as in scikit-learn.

    Examples
    --------
    >>> rows = np.array([[-2, 0], [2, 0], [0, -1], [0, 1]]) + 1e8
    >>> pca = PCA(0.75).fit(rows)
    >>> pca.explained_variance_ratio_
    array([0.8])
    >>> pca.inverse_transform(pca.transform(rows)) - 1e8
    array([[-2.,  0.],
           [ 2.,  0.],
           [ 0.,  0.],
           [ 0.,  0.]])
    """

    def __init__(
        self, n_components: float | None = None, *, whiten: bool = False, random_state: Any = None
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of `X`, which needs two rows or more. `y` is not used."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Find the components of `X`, and return its rows' coordinates along them."""
        return self._project(self._fit(X))

    def transform(self, X: Any) -> Floats:
        """Return each row's coordinates along the components. Named columns are matched by name."""
        self._check_queries(X)
        return self._project(_complete(read_like(self._layout, X), self._layout))

    def _fit(self, X: Any) -> Array:
        """Returns the rows as numbers."""
        rows, layout, epsilons = self._read_numbers(X)
        wanted = self.n_components
        _check_n_components(wanted, min(rows.shape))
        spreads = by_products(rows, int(wanted) if isinstance(wanted, Integral) else min(rows.shape))
        centring, by_column, squares, axes = spreads or by_svd(_complete(rows, layout))
        shares, variances = ratio(squares, squares.sum()), squares / (len(rows) - 1)
        count = _count_components(wanted, shares)
        singular_values, means = np.sqrt(squares[:count]), centring.undo(np.zeros(rows.shape[1]))

        # Cells that are each off by a step give a direction at most this, and the decomposition adds its own.
        steps = epsilons * (by_column > 0)
        errors = np.ldexp(steps * abs(means), -centring.exponent) * len(rows) ** 0.5
        errors += steps * np.sqrt(abs(by_column))
        rounding = abs(axes[:count]) @ errors + singular_values[0] * max(rows.shape) * _EPSILON
        self._layout, self._centring = layout, centring
        self._deviations = np.sqrt(variances[:count] * (singular_values > rounding))
        self.components_ = axes[:count].copy()
        self.explained_variance_ratio_ = shares[:count]
        self.mean_ = with_origins(means, layout)
        with np.errstate(over="ignore", under="ignore"):
            self.singular_values_ = np.ldexp(singular_values, centring.exponent)
            self.explained_variance_ = np.ldexp(variances[:count], 2 * centring.exponent)
            noise = variances[count:].mean() if count < len(variances) else 0.0
            self.noise_variance_ = float(np.ldexp(noise, 2 * centring.exponent))
        self.n_components_ = self._n_features_out = count
        self.n_samples_ = len(rows)
        self._remember_layout(layout)
        return rows

    def _remember_layout(self, layout: Layout) -> None:
        if isinstance(layout, Schema):
            self._remember_columns(layout.names, layout.named)
        else:
            self._remember_columns(range(layout), named=False)

    def _read_numbers(self, X: Any) -> tuple[Array, Layout, Array]:
        """The rows, their layout, and the precision in which each column was given. Integers are exact."""
        if type(X) is np.ndarray and as_matrix(X) is X and min(X.shape) > 1:
            return X, X.shape[1], np.array(_epsilon(X.dtype))
        table = self._read_training_rows(X, copy=False)
        schema = Schema.of_table(table)
        for name, reason in schema.ignored.items():
            raise ValueError(f"Column {name!r} is not for PCA: it is {reason}. Leave the column out.")
        refuse_categories(schema, "PCA", "Leave the column out, or encode it as numbers first.")
        rows = schema.numbers(table)
        refuse_empty(rows)
        if table.block is not None:
            return rows, schema, np.array(_epsilon(table.block.dtype))
        return (
            rows,
            schema,
            np.array([_epsilon(table.column(at).values.dtype) for at in range(rows.shape[1])]),
        )

    def _project(self, rows: Array) -> Floats:
        scores = self._centring.project(rows, self.components_, in_own_units=not self.whiten)
        return ratio(scores, self._deviations) if self.whiten else scores

    def inverse_transform(self, X: Any) -> Floats:
        """Return the rows that have these coordinates, and lie at the mean along every other direction.

        Columns named as by `get_feature_names_out` are matched by name, and any others by position.
        """
        check_is_fitted(self)
        table, names = as_table(X), self.get_feature_names_out().tolist()
        if set(names) & set(table.names):
            if missing := [name for name in names if name not in table.names]:
                raise ValueError(
                    f"X lacks the columns {listing(missing)}. Give a coordinate for each component."
                )
            table = table.select(names)
        if table.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {table.shape[1]} columns, but n_components_ is {self.n_components_}. "
                "Give coordinates as transform returns them."
            )
        scores = _complete(read_like(self.n_components_, table), self.n_components_).astype(np.float64)
        scores = scores * self._deviations if self.whiten else np.ldexp(scores, -self._centring.exponent)
        return with_origins(self._centring.undo(scores @ self.components_), self._layout)


def _epsilon(dtype: np.dtype[Any]) -> float:
    return float(np.finfo(dtype).eps) if dtype.kind == "f" else 0.0


def _complete(rows: Rows, layout: Layout) -> Array:
    if not all_finite(rows):
        refuse_cells(rows, layout, np.isinf, "is infinite, which PCA cannot take. Replace it with a number.")
        problem = "is missing (NaN), and PCA needs whole rows. Fill the gaps, or leave those rows out."
        refuse_cells(rows, layout, np.isnan, problem)
    return np.asarray(rows)


def _check_n_components(wanted: Any, most: int) -> None:
    is_count = isinstance(wanted, Integral) and 1 <= int(wanted) <= most
    is_share = isinstance(wanted, Real) and not isinstance(wanted, Integral) and 0 < float(wanted) <= 1
    if not (wanted is None or is_count or is_share):
        raise ValueError(
            f"n_components must be a count from 1 to {most:,} (the fewer of the rows and the columns), "
            f"a share of the variance above 0 and up to 1.0, or None, not {wanted!r}."
        )


def _count_components(wanted: float | None, shares: Floats) -> int:
    if wanted is None or isinstance(wanted, Integral):
        return int(wanted or len(shares))
    # Summed from the small end, what is left out is accurate even where the share kept rounds to 1.
    left_out = shares[::-1].cumsum()[::-1]
    return max(1, int(np.count_nonzero(left_out > 1 - wanted + len(shares) * _EPSILON)))
