"""Columns' statistics, right at any offset and magnitude, and the scalings that they give."""

import math
from typing import Any, Self

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.measures.inputs import (
    Layout,
    fit_layout,
    read_like,
    refuse_categories,
    refuse_cells,
    refuse_infinity,
    with_origins,
)

_ROWS_ABREAST = 64  # NumPy's loop takes longer to start on a short row than to finish it


def extremes(rows: Array) -> tuple[Array, Array]:
    """Each column's least and greatest value; both are 0 for a column with no values."""
    if rows.flags.c_contiguous and len(rows) > 4 * _ROWS_ABREAST and rows.shape[1] < _ROWS_ABREAST:
        whole = len(rows) - len(rows) % _ROWS_ABREAST
        lines = rows[:whole].reshape(whole // _ROWS_ABREAST, -1)
        ends = (pick.reduce(lines).reshape(_ROWS_ABREAST, -1) for pick in (np.fmin, np.fmax))
        rows = np.concatenate([*ends, rows[whole:]])
    lows, highs = np.nan_to_num(np.array([np.fmin.reduce(rows), np.fmax.reduce(rows)], np.float64))
    return lows, highs


def ratio(top: Array, bottom: Array) -> Array:
    """The quotient, or 0 where the bottom is 0. A gap stays a gap."""
    quotient: Array = top / np.where(bottom > 0, bottom, np.inf)
    return quotient + 0.0  # not -0


class Statistics:
    """The statistics of a table's number columns, fixed once, for scaling that table or any other.

    Gaps are passed over, and stay gaps. Spread uses the divisor n - 1. A constant column scales to
    ``low``, has z-score 0, and has correlation 0 with every other column.

    >>> import nearkin as nk
    >>> statistics = nk.measures.Statistics([[1e15], [1e15 + 1], [1e15 + 2]])
    >>> statistics.z_scores([[1e15], [1e15 + 4]]).ravel()
    array([-1.,  3.])
    >>> statistics.scale_to_range(low=-1, high=1).ravel()
    array([-1.,  0.,  1.])
    """

    def __init__(self, X: Any) -> None:
        rows, layout = fit_layout(X)
        refuse_categories(layout, "Statistics", "Leave the column out.")
        refuse_infinity(rows, layout)
        self._fit(rows, layout)

    @classmethod
    def of_checked(cls, rows: Array, layout: Layout) -> Self:
        statistics = cls.__new__(cls)
        statistics._fit(rows, layout)
        return statistics

    def _fit(self, rows: Array, layout: Layout) -> None:
        self._layout = layout
        lows, highs = extremes(rows)
        # All sums are of columns brought near 1 by a power of two, which is exact.
        self.shrinks: Array = np.ldexp(1.0, -np.frexp(np.maximum(-lows, highs))[1].clip(-1000, 1000))
        self._rows: Array = np.multiply(rows, self.shrinks, order="C")  # The layout sets the order of sums.
        self._lows, self._highs = lows * self.shrinks, highs * self.shrinks
        self.shrunk_sizes: Array = np.maximum(-self._lows, self._highs)
        self._counts = counts = len(rows) - np.isnan(rows).sum(axis=0)
        # The mean is kept in two parts, since one float64 cannot hold it finely enough far from 0.
        self._rough_means: Array = ratio(np.nansum(self._rows, axis=0), counts).clip(self._lows, self._highs)
        centred = self._rows - self._rough_means
        self._residues = ratio(np.nansum(centred, axis=0), counts)
        centred -= self._residues
        self.shrunk_deviations: Array = np.sqrt(
            ratio(np.nansum(np.square(centred, out=centred), axis=0), counts - 1)
        )

    @property
    def minimum(self) -> Array:
        return self._unshrunk(self._lows, shifted=True)

    @property
    def maximum(self) -> Array:
        return self._unshrunk(self._highs, shifted=True)

    @property
    def mean(self) -> Array:
        return self._unshrunk(self._rough_means + self._residues, shifted=True)

    @property
    def deviation(self) -> Array:
        return self._unshrunk(self.shrunk_deviations, shifted=False)

    def scale_to_range(self, X: Any = None, low: float = 0, high: float = 1) -> Array:
        """``X``, or the fitted rows, with each column's fitted range mapped onto ``low`` to ``high``."""
        if not -math.inf < low < high < math.inf:
            raise ValueError(f"low and high must be finite, with low the smaller. Got {low!r} and {high!r}.")
        share = ratio(self._shrunk(X) - self._lows, self._highs - self._lows)
        scaled: Array = (1 - share) * low + share * high  # exact at both ends
        return scaled

    def z_scores(self, X: Any = None) -> Array:
        """``X``, or the fitted rows, in standard deviations from each column's mean."""
        return ratio(self._shrunk(X) - self._rough_means - self._residues, self.shrunk_deviations)

    def correlation(self) -> Array:
        """Pearson's correlation between each two columns."""
        problem = (
            "is missing, and a covariance or correlation needs whole rows. "
            "Fill the gaps, or leave those rows out."
        )
        refuse_cells(self._rows, self._layout, np.isnan, problem)
        scores = self.z_scores()
        matrix: Array = (scores.T @ scores / max(1, len(scores) - 1)).clip(-1, 1)
        np.fill_diagonal(matrix, 1)
        return matrix

    def covariance(self) -> Array:
        """The covariance between each two columns."""
        matrix: Array = self.correlation() * np.outer(self.deviation, self.deviation)
        return matrix

    def _shrunk(self, X: Any) -> Array:
        if X is None:
            return self._rows
        rows = read_like(self._layout, X)
        refuse_infinity(rows, self._layout)
        shrunk: Array = rows * self.shrinks
        return shrunk

    def _unshrunk(self, values: Array, shifted: bool) -> Array:
        """In the user's units, and NaN for a column with no values."""
        values = values / self.shrinks
        return np.where(self._counts > 0, with_origins(values, self._layout) if shifted else values, np.nan)
