"""An additive model: one effect for each slot and output, whose sum predicts the target.

An amount's effect is a line in its value, a line in its rank and a random walk along its knots. A label's is
one number for each level. Each of these parts is shrunk towards 0 by a penalty of its own, which the
evidence sets. So a column that tells nothing fades out, and a curve bends only where the rows insist.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, sparse, special

from nearkin.compiled.tiles import Array
from nearkin.learning.auto.basis import Basis, Cells
from nearkin.learning.auto.descent import Objective, predictions
from nearkin.learning.auto.sums import summed_by_slot, summed_effects, summed_products

_ROUNDS = 7
_STEPS_PER_ROUND, _STEPS_PER_FOLD = 3, 8
_MOST_SLOTS = 3000  # beyond this, the curvature is taken to be diagonal
_FIRST_VARIANCE, _LEAST_VARIANCE, _MOST_VARIANCE = 0.1, 1e-7, 10.0
_POOLING = 0.25  # each part's variance is drawn towards its kind's, as if by so many more parameters
_FURTHEST_SCORE = 3.0  # a line ends here, in standard deviations, so that an outlier cannot ride it
_LINE, _WALK, _LEVELS = range(3)


def _amount_shapes(shares: Array, lengths: Array) -> Iterator[tuple[Array, int]]:
    """Each shape is centred, and 0 for a gap, whose effect is so the mean unless rows show otherwise."""
    mass = shares[:-1] / shares[:-1].sum()
    ranks = mass.cumsum() - mass / 2
    for line in (lengths, ranks)[: 1 + (len(mass) > 2)]:
        scores = (line - mass @ line) / (np.sqrt(mass @ (line - mass @ line) ** 2) or 1)
        scores = scores.clip(-_FURTHEST_SCORE, _FURTHEST_SCORE)
        yield np.append(scores - mass @ scores, 0)[:, None], _LINE
    if len(mass) > 2:
        walk = np.tri(len(mass), len(mass) - 1, -1) / np.sqrt(len(mass))
        yield np.vstack([walk - mass @ walk, np.zeros(len(mass) - 1)]), _WALK
    if shares[-1]:
        yield np.eye(len(shares))[:, -1:], _LEVELS


def _label_shapes(shares: Array) -> Iterator[tuple[Array, int]]:
    each_slot, seen = np.eye(len(shares)), np.flatnonzero(shares)
    if len(seen) == 2:
        yield (each_slot[:, seen[1:]] - each_slot[:, seen[:1]]) / 2, _LEVELS
    else:
        yield each_slot[:, seen], _LEVELS


class _Parameters(NamedTuple):
    """The first is the intercept, which adds to every slot of the first column."""

    to_slots: sparse.csr_array
    parts: Array  # of each parameter; the intercept's is 0
    kinds: Array  # of each part

    @classmethod
    def of(cls, basis: Basis, shares: Array) -> Self:
        blocks, widths, kinds = [], [], []
        for column, is_amount in enumerate(basis.is_amount):
            own = shares[basis.slots_of(column)]
            shapes = [(np.ones((len(own), 1)), _LINE)] * (column == 0)
            shapes += (
                _amount_shapes(own, basis.lengthwise(column))
                if is_amount and own[:-1].any()
                else _label_shapes(own)
            )
            blocks.append(np.hstack([shape for shape, _ in shapes]))
            widths += [shape.shape[1] for shape, _ in shapes]
            kinds += [kind for _, kind in shapes]
        blocks[0] = sparse.coo_array(blocks[0])  # SciPy 1.18 warns unless one block is sparse.
        to_slots = sparse.csr_array(sparse.block_diag(blocks))
        to_slots.eliminate_zeros()
        return cls(to_slots, np.arange(len(kinds)).repeat(widths), np.array(kinds))


class AdditiveFit:
    """Fits the effects on some rows, and again without each fold of them."""

    def __init__(
        self, basis: Basis, shares: Array, cells: Cells, outcomes: Array, weights: Array, classifies: bool
    ) -> None:
        self._parameters = _Parameters.of(basis, shares)
        self._to_parameters = sparse.csr_array(self._parameters.to_slots.T)
        self._cells, self._slots = cells, len(basis.marks)
        self._outcomes, self._weights, self._classifies = outcomes, weights / weights.mean(), classifies
        self._values = np.zeros((len(self._parameters.parts), outcomes.shape[1]))
        if classifies:
            means = np.average(outcomes, axis=0, weights=weights).clip(1e-6, 1 - 1e-6)
            self._values[0] = special.logit(means) if len(means) == 1 else np.log(means)
        self._fit()

    def objective(self, without: Sequence[int] | Array = ()) -> Objective:
        """With the penalties of the whole fit, on all its rows or all but some."""
        weights = self._weights.copy()
        weights[np.asarray(without, int)] = 0
        return Objective(
            self._totals,
            lambda errors: self._to_parameters @ summed_by_slot(self._cells, errors, self._slots),
            lambda slopes: self._root.T @ (self._root @ slopes),
            self._penalties,
            self._outcomes,
            weights,
            self._classifies,
        )

    def values(self, without: Sequence[int] | Array = ()) -> Array:
        """Of the parameters. Leaving rows out moves on from the whole fit."""
        return (
            self.objective(without).descend(self._values, _STEPS_PER_FOLD) if len(without) else self._values
        )

    def effects(self, without: Sequence[int] | Array = ()) -> Array:
        """For each slot and output."""
        return self.by_slot(self.values(without))

    def by_slot(self, values: Array) -> Array:
        """The effects that some values of the parameters give."""
        effects: Array = self._parameters.to_slots @ values
        return effects

    def _totals(self, values: Array) -> Array:
        return summed_effects(self._cells, self.by_slot(values))

    def _fit(self) -> None:
        parts, kinds = self._parameters.parts, self._parameters.kinds
        variances, noise, curvature = (
            np.full(len(kinds), _FIRST_VARIANCE),
            1.0 if self._classifies else 0.3,
            None,
        )
        for round_number in range(_ROUNDS):
            if self._classifies:
                chances = predictions(self._totals(self._values), True)
                curvature = self._curvature(self._weights * (chances * (1 - chances)).mean(axis=1))
            elif curvature is None:
                curvature = self._curvature(self._weights)
            self._penalties: Array = np.where(parts > 0, noise / variances[parts], 1e-3)[:, None]
            self._factor(curvature)
            is_exact = self._values.shape[1] == 1 and curvature.ndim == 2 and round_number < _ROUNDS - 1
            self._values = self.objective().descend(self._values, 1 if is_exact else _STEPS_PER_ROUND)

            # MacKay's update: a variance is the sum of squares over the parameters that the rows determine.
            determined = np.bincount(parts, (1 - self._penalties[:, 0] * self._uncertainties).clip(min=0))
            squares = np.bincount(parts, np.square(self._values).mean(axis=1))
            pooled = np.bincount(kinds[1:], squares[1:], 3) / (
                np.bincount(kinds[1:], determined[1:], 3) + 1e-9
            )
            variances = ((squares + _POOLING * pooled[kinds]) / (determined + _POOLING)).clip(
                _LEAST_VARIANCE, _MOST_VARIANCE
            )
            if not self._classifies:
                errors = self._weights @ np.square(self._totals(self._values) - self._outcomes)[:, 0]
                noise = max(errors / max(len(self._weights) - determined.sum(), 1), 1e-6)

    def _curvature(self, weights: Array) -> Array:
        """The loss's second derivatives, or for very many slots roughly their diagonal."""
        cells, to_parameters = self._cells, self._to_parameters
        if self._slots > _MOST_SLOTS:
            masses = summed_by_slot(cells, weights[:, None], self._slots)[:, 0]
            return np.asarray((to_parameters * to_parameters) @ masses)
        return np.asarray(to_parameters @ (to_parameters @ summed_products(cells, weights, self._slots)).T)

    def _factor(self, curvature: Array) -> None:
        """Keep a root of the penalised curvature's inverse, and that inverse's diagonal."""
        if curvature.ndim == 1:
            self._uncertainties = 1 / (curvature + self._penalties[:, 0])
            self._root = sparse.diags_array(np.sqrt(self._uncertainties))
            return
        penalised = curvature.T.copy(order="F")  # it is symmetric, and so this moves nothing
        np.fill_diagonal(penalised, curvature.diagonal() * (1 + 1e-10) + self._penalties[:, 0])
        factor = linalg.cholesky(penalised, lower=True, overwrite_a=True, check_finite=False)
        self._root = linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        self._uncertainties = np.einsum("ij,ij->j", self._root, self._root)
