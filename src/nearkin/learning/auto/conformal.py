"""Sets and intervals that hold the truth for a stated share of queries, judged from held-out rows' errors."""

import math
from numbers import Real
from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.targets import Target


class Calibration(NamedTuple):
    misses: Array  # of the held-out rows, in order: 1 - the true class's chance, or the error over its scale
    least_scale: float = 0.0

    @classmethod
    def of(cls, predicted: Array, spreads: Array, truth: Target) -> Self:
        if truth.classes is not None:
            return cls(np.sort(1 - predicted[np.arange(len(predicted)), truth.values]))
        errors = np.abs(predicted[:, 0] - truth.values)
        # An interval widens where the neighbours disagree, but a few that agree by chance prove little.
        least_scale = float(np.sum(errors / max(1, len(errors)))) / 2 or np.finfo(float).tiny
        return cls(np.sort(errors / (spreads + least_scale)), least_scale)

    def _bound(self, coverage: float) -> float:
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise ValueError(f"coverage must be a share between 0 and 1, such as 0.9, not {coverage!r}.")
        rank = math.ceil(coverage * (len(self.misses) + 1))
        return float(self.misses[rank - 1]) if rank <= len(self.misses) else math.inf

    def sets(self, chances: Array, coverage: float) -> Array:
        """Whether each class is in each query's set. The likeliest always is."""
        inside: Array = (1 - chances <= self._bound(coverage)) | (
            chances == chances.max(axis=1, keepdims=True)
        )
        return inside

    def intervals(self, values: Array, spreads: Array, coverage: float) -> Array:
        """Each query's low and high end."""
        return values + np.outer((spreads + self.least_scale) * self._bound(coverage), [-1, 1])
