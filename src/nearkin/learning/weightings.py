"""How much a neighbour's vote counts, given its distance.

A weighting maps distances of shape (queries, k), nearest first, to weights of the same shape.
Only the ratios within a row matter.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Weighting: TypeAlias = Callable[[Floats], Floats]
Weights: TypeAlias = str | Callable[[Floats], ArrayLike] | None


def _uniform(distances: Floats) -> Floats:
    return np.ones(distances.shape)


def _inverse(distances: Floats) -> Floats:
    # nearest / d is 1 / d on a scale that cannot overflow, and leaves exact matches to vote alone.
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios: Floats = distances[:, :1] / distances
    return np.fmin(ratios, 1, out=ratios)


def _inverse_square(distances: Floats) -> Floats:
    return np.square(_inverse(distances))


WEIGHTINGS: dict[str, Weighting] = {
    "uniform": _uniform,
    "distance": _inverse,
    "distance_squared": _inverse_square,
}


def as_weighting(weights: Weights) -> Weighting:
    """Return the weighting that a `weights` parameter stands for. None means uniform."""
    if weights is None:
        return _uniform
    if callable(weights):
        return partial(_checked, weights)
    if isinstance(weights, str) and weights in WEIGHTINGS:
        return WEIGHTINGS[weights]
    names = ", ".join(map(repr, WEIGHTINGS))
    raise ValueError(f"weights must be one of {names} or a function of the distances, not {weights!r}.")


def _checked(function: Callable[[Floats], ArrayLike], distances: Floats) -> Floats:
    weights = np.asarray(function(distances), dtype=np.float64)
    if weights.shape != distances.shape:
        raise ValueError(
            f"The weights function was given distances of shape {distances.shape} and returned shape "
            f"{weights.shape}. Return one weight for each distance."
        )
    if not (weights >= 0).all():
        raise ValueError("The weights function returned a negative weight or NaN. Return 0 or more.")
    heaviest = weights.max(axis=1, keepdims=True)
    if not heaviest.all():
        raise ValueError(
            "The weights function gave 0 to every neighbour of a query, so none can vote. "
            "Let it fall off more slowly with distance."
        )
    # On this scale sums cannot overflow, and infinite weights are left to vote alone.
    scaled: Floats = np.divide(weights, heaviest, out=np.ones(weights.shape), where=weights < heaviest)
    return scaled
