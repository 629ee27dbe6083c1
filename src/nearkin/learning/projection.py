"""Principal component analysis, right at any offset and magnitude."""

from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_is_fitted

from nearkin.learning.contract import TableTransformer
from nearkin.learning.weightings import Floats
from nearkin.measures.formulas import Rows
from nearkin.measures.inputs import (
    Layout,
    all_finite,
    fit_layout,
    read_like,
    refuse_categories,
    refuse_cells,
    with_origins,
)
from nearkin.measures.statistics import extremes, ratio
from nearkin.tables import Table, as_table
from nearkin.tables.names import listing

_EPSILON = np.finfo(np.float64).eps


class _Centring(NamedTuple):
    """Rows about their mean, in a unit that brings them near 1, so that their squares stay in range.

    One float64 cannot hold a mean finely enough far from 0, so it is kept as a midpoint and a remainder.
    """

    midpoints: Floats
    exponent: int  # of the unit, which as a power of two scales exactly
    remainders: Floats

    @classmethod
    def fit(cls, rows: Floats) -> Self:
        lows, highs = extremes(rows)
        radii = highs / 2 - lows / 2
        midpoints, exponent = lows + radii, int(np.frexp(radii.max())[1])
        return cls(midpoints, exponent, np.ldexp(rows - midpoints, -exponent).mean(axis=0))

    def apply(self, rows: Floats) -> Floats:
        centred: Floats = np.ldexp(rows - self.midpoints, -self.exponent) - self.remainders
        return centred

    def undo(self, centred: Floats) -> Floats:
        rows: Floats = np.ldexp(centred + self.remainders, self.exponent) + self.midpoints
        return rows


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
        table = self._read_training_rows(X)
        rows, layout = _read_numbers(table)
        _check_n_components(self.n_components, min(rows.shape))
        centring = _Centring.fit(rows)
        singular_values, axes = _decompose(centring.apply(rows))
        squares = singular_values**2
        shares = ratio(squares, squares.sum())
        count = _count_components(self.n_components, shares)

        self._layout, self._centring = layout, centring
        # Cells that are each off by a step give a direction at most this, and the decomposition adds its own.
        rounding = abs(axes) @ np.ldexp(_rounding_steps(table, rows), -centring.exponent) * np.sqrt(len(rows))
        is_real = singular_values > rounding + singular_values[0] * max(rows.shape) * _EPSILON
        variances = squares / (len(rows) - 1)
        self._deviations = np.sqrt(variances * is_real)[:count]
        self.components_ = axes[:count].copy()
        self.explained_variance_ratio_ = shares[:count]
        self.mean_ = with_origins(centring.undo(np.zeros(rows.shape[1])), layout)
        with np.errstate(over="ignore", under="ignore"):
            self.singular_values_ = np.ldexp(singular_values[:count], centring.exponent)
            self.explained_variance_ = np.ldexp(variances[:count], 2 * centring.exponent)
            noise = variances[count:].mean() if count < len(variances) else 0.0
            self.noise_variance_ = float(np.ldexp(noise, 2 * centring.exponent))
        self.n_components_ = self._n_features_out = count
        self.n_samples_ = len(rows)
        self._remember_columns(table.names, table.named)
        return self

    def transform(self, X: Any) -> Floats:
        """Return each row's coordinates along the components. Named columns are matched by name."""
        self._check_queries(X)
        rows = _complete(read_like(self._layout, X), self._layout)
        scores = self._centring.apply(rows) @ self.components_.T
        return ratio(scores, self._deviations) if self.whiten else np.ldexp(scores, self._centring.exponent)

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
        scores = _complete(read_like(self.n_components_, table), self.n_components_)
        scores = scores * self._deviations if self.whiten else np.ldexp(scores, -self._centring.exponent)
        return with_origins(self._centring.undo(scores @ self.components_), self._layout)


def _read_numbers(table: Table) -> tuple[Floats, Layout]:
    for name, reason in table.ignored.items():
        raise ValueError(f"Column {name!r} is not for PCA: it is {reason}. Leave the column out.")
    rows, layout = fit_layout(table)
    refuse_categories(layout, "PCA", "Leave the column out, or encode it as numbers first.")
    return _complete(rows, layout), layout


def _rounding_steps(table: Table, rows: Floats) -> Floats:
    """Return the widest step between floats in each column, as given. Integers and constants are exact."""
    lows, highs = extremes(rows)
    dtypes = (table.column(at).values.dtype for at in range(table.shape[1]))
    epsilons = np.array([np.finfo(dtype).eps if dtype.kind == "f" else 0 for dtype in dtypes], np.float64)
    steps: Floats = np.ldexp(epsilons, np.frexp(np.maximum(-lows, highs))[1] - 1) * (highs > lows)
    return steps


def _complete(rows: Rows, layout: Layout) -> Floats:
    if not all_finite(rows):
        refuse_cells(rows, layout, np.isinf, "is infinite, which PCA cannot take. Replace it with a number.")
        problem = "is missing (NaN), and PCA needs whole rows. Fill the gaps, or leave those rows out."
        refuse_cells(rows, layout, np.isnan, problem)
    return np.asarray(rows, np.float64)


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


def _decompose(centred: Floats) -> tuple[Floats, Floats]:
    """Return the singular values, and the right singular vectors as rows."""
    if len(centred) > centred.shape[1]:
        # The triangle has the same ones, and spares the left vectors, which are as large as the table.
        centred = linalg.qr(centred, mode="raw", check_finite=False)[1]
    _, singular_values, axes = linalg.svd(centred, full_matrices=False, check_finite=False)
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1, keepdims=True), axis=1)
    return singular_values, axes * np.sign(largest) + 0.0
