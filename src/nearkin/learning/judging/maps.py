"""A flat map of rows, on which distances are kept as well as two dimensions allow."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class RowMap(NamedTuple):
    points: NDArray[Any]
    """Two coordinates for each row."""
    faithfulness: float
    """The share of the rows' spread that the two dimensions hold."""


def map_rows(distances: ArrayLike) -> RowMap:
    """Lay rows out by classical scaling of their square matrix of distances.

    A pair with no distance is taken to be as far apart as any.

    >>> map_rows([[0, 3, 4], [3, 0, 1], [4, 1, 0]]).points[:, 0].round(2)
    array([ 2.33, -0.67, -1.67])
    """
    given = np.asarray(distances, np.float64)
    if given.ndim != 2 or given.shape[0] != given.shape[1] or len(given) < 2:
        raise ValueError(f"A map needs the square matrix of two or more rows, not shape {given.shape}.")
    known = np.isfinite(given)
    unit = given.max(where=known, initial=0) or 1
    squares = np.where(known, given / unit, 1) ** 2
    np.fill_diagonal(squares, 0)
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh(squares / -2)
    spreads = spreads.clip(min=0)
    points = (axes * np.sqrt(spreads))[:, :-3:-1] * unit
    # An axis may come out either way round, so its longer arm is made the positive one.
    points *= np.where(points.max(axis=0) < -points.min(axis=0), -1, 1)
    return RowMap(points, float(spreads[-2:].sum() / spreads.sum()) if spreads.any() else 1.0)
