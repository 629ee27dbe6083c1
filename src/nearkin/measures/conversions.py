"""Decreasing functions that turn distances into similarities, and back. Each takes a number or an array."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.compiled.tiles import Array


@dataclass(frozen=True)
class Conversion:
    """A decreasing function from distance to similarity, which takes arrays, and perhaps its inverse.

    Without an inverse, ``to_distance`` searches for the distance. NaN stays NaN.

    >>> halving = Conversion(lambda distance: 0.5**distance)
    >>> halving.to_similarity([0, 1, 3])
    array([1.   , 0.5  , 0.125])
    >>> round(halving.to_distance(0.25), 12)
    2.0
    """

    function: Callable[[Array], Any]
    inverse: Callable[[Array], Any] | None = None

    def to_similarity(self, distances: Any) -> Any:
        given = np.asarray(distances, np.float64)
        if (given < 0).any():
            raise ValueError(f"A distance cannot be negative, but one is {np.nanmin(given)}.")
        similarities = _apply(self.function, given)
        if self.inverse is None:
            order = given.argsort(axis=None)
            with np.errstate(invalid="ignore"):
                rises = np.flatnonzero(np.diff(similarities.ravel()[order]) > 0)
            if len(rises):
                near, far = given.ravel()[order[rises[0] : rises[0] + 2]]
                raise ValueError(
                    f"A conversion must decrease, but this one is larger at {far} than at {near}."
                )
        return _plain(similarities)

    def to_distance(self, similarities: Any) -> Any:
        given = np.asarray(similarities, np.float64)
        most, *far = self.to_similarity([0, np.finfo(np.float64).max, np.inf])
        least = np.fmin(*far)
        if (outside := (given > most) | (given < least)).any():
            raise ValueError(
                f"This conversion's similarities run from {least} to {most}, but one is {given[outside][0]}."
            )
        return _plain(self._search(given) if self.inverse is None else _apply(self.inverse, given))

    def _search(self, similarities: Array) -> Array:
        """Bisect for the least distance that is no more similar. Floats' bits order as the floats do."""
        low = np.zeros(similarities.shape, np.int64)
        high = np.full(similarities.shape, np.inf).view(np.int64)
        for _ in range(64):
            middle = np.asarray(low + (high - low) // 2)
            too_near = _apply(self.function, middle.view(np.float64)) > similarities
            low, high = np.where(too_near, middle + 1, low), np.where(too_near, high, middle)
        return np.where(np.isnan(similarities), np.nan, high.view(np.float64))


def _apply(function: Callable[[Array], Any], values: Array) -> Array:
    with np.errstate(divide="ignore", over="ignore", under="ignore", invalid="ignore"):
        return np.asarray(function(values + 0.0), np.float64) + 0.0  # adding 0 turns -0 into 0


def _plain(values: Array) -> Any:
    return values if values.ndim else float(values)


def reciprocal(c: float = 0) -> Conversion:
    """s = 1 / (d + c). With c = 0, a distance of 0 has infinite similarity.

    >>> reciprocal(1).to_similarity([0, 3])
    array([1.  , 0.25])
    """
    if not 0 <= c < np.inf:
        raise ValueError(f"c must be a finite number, 0 or more, not {c!r}.")
    return Conversion(lambda d: 1 / (d + c), lambda s: np.maximum(1 / s - c, 0))


def complement() -> Conversion:
    """d = 1 - s."""
    return Conversion(lambda d: 1 - d, lambda s: 1 - s)


def root_complement() -> Conversion:
    """d = sqrt(1 - s), which makes a metric of many similarities."""
    return Conversion(lambda d: 1 - d * d, lambda s: np.sqrt(1 - s))


def negation() -> Conversion:
    """s = -d."""
    return Conversion(np.negative, np.negative)


def min_max(distances: Any) -> Conversion:
    """s = 1 - (d - least) / (greatest - least), for the least and greatest of some distances.

    >>> min_max([2, 4, 10]).to_similarity([2, 4, 10])
    array([1.  , 0.75, 0.  ])
    """
    known = np.asarray(distances, np.float64).ravel()
    least, greatest = np.fmin.reduce(known, initial=np.inf), np.fmax.reduce(known, initial=-np.inf)
    if not 0 <= least < greatest < np.inf:
        raise ValueError("min_max needs finite distances of 0 or more, and at least two that differ.")
    return Conversion(
        lambda d: (greatest - d) / (greatest - least), lambda s: np.maximum(s * least + (1 - s) * greatest, 0)
    )
