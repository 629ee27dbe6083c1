"""Fitting a penalised linear model, of numbers or of classes, by conjugate gradients."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from nearkin.compiled.tiles import Array

_LONGEST_STEP = 8.0


def predictions(totals: Array, classifies: bool) -> Array:
    """From summed effects to numbers, to the second of two classes' chance, or to each class's."""
    if not classifies:
        return totals
    chances: Array = special.expit(totals) if totals.shape[1] == 1 else special.softmax(totals, axis=1)
    return chances


class Objective(NamedTuple):
    """Squared error or log loss, plus half of each parameter's square times its penalty."""

    totals: Callable[[Array], Array]  # each row's, from the parameters
    slopes: Callable[[Array], Array]  # its transpose
    steer: Callable[[Array], Array]  # roughly the inverse of the curvature
    penalties: Array
    outcomes: Array
    weights: Array
    classifies: bool

    def descend(self, values: Array, steps: int) -> Array:
        """Move on from some values of the parameters, with Newton's step lengths."""
        totals, weights = self.totals(values), self.weights[:, None]
        direction = last_gradient = np.zeros(values.shape)
        last_size: Any = np.inf
        for _ in range(steps):
            predicted = predictions(totals, self.classifies)
            gradient = self.slopes(weights * (predicted - self.outcomes))
            gradient += self.penalties * values
            steered = self.steer(gradient)
            size = np.vdot(gradient, steered)
            if size < 1e-9:
                break
            direction = max(0, (size - np.vdot(last_gradient, steered)) / last_size) * direction - steered
            change, bends = self.totals(direction), np.ones(1)
            if self.classifies and change.shape[1] == 1:
                bends = predicted * (1 - predicted)
            elif self.classifies:
                change, bends = change - (predicted * change).sum(axis=1, keepdims=True), predicted
            length = -np.vdot(gradient, direction) / (
                np.vdot(weights * bends * change, change) + np.vdot(self.penalties * direction, direction)
            )
            if self.classifies:  # chances are far from quadratic over a long step
                length /= max(1, abs(length) * np.abs(change).max() / _LONGEST_STEP)
            values, totals, last_gradient, last_size = (
                values + length * direction,
                totals + length * change,
                gradient,
                size,
            )
        return values
