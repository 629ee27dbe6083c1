"""The rows that a model holds, each under an id that outlasts additions and removals."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearkin.learning.ballots import Flags, Integers
from nearkin.learning.targets import Target
from nearkin.learning.weightings import Floats
from nearkin.measures import FittedMeasure
from nearkin.measures.gower import Gower, GowerFormula
from nearkin.measures.inputs import as_schema
from nearkin.measures.standardized import Mahalanobis, StandardizedEuclidean
from nearkin.measures.weights import column_weights
from nearkin.search import FixedIndex
from nearkin.search.arguments import checked_ids
from nearkin.tables import from_tensor
from nearkin.tables.names import listing

_ADVICE = "Call fit on all the rows so far, or start with a larger batch."
# Among fewer rows than this, a column is more likely constant by chance than by nature.
_FEW_ROWS = 10


@dataclass(frozen=True, eq=False)
class Roster:
    """An index with its rows' ids, targets and weights. A change gives a new roster, so none is half done.

    >>> from nearkin.search import FixedIndex
    >>> roster = Roster.of(FixedIndex([[0], [1], [2]])).without([1]).extended([[3]])
    >>> roster.ids
    array([0, 2, 3])
    """

    index: Any
    """A `FixedIndex`, or other rows with its `measure`, `extended` and `take`."""
    ids: Integers
    """Each row's id, in rising order."""
    targets: tuple[Target, ...]
    weights: Floats
    present: Flags
    """For each id ever issued, whether it can be removed. A row of weight 0 can, though no index holds it."""
    is_hasty: bool = False
    """Whether the measure's statistics come from very few rows."""

    @classmethod
    def of(cls, index: Any, targets: tuple[Target, ...] = (), sample_weight: Any = None) -> Self:
        """Make the roster of a new index."""
        for target in targets:
            target.require_rows(len(index))
        weights = _checked_weights(sample_weight, len(index))
        return cls(
            index, np.arange(len(index)), targets, weights, np.ones(len(index), bool), len(index) < _FEW_ROWS
        )

    def extended(self, X: Any, targets: tuple[Target, ...] = (), sample_weight: Any = None) -> Self:
        """Return the roster with more rows, which take the next ids."""
        index = self.index.extended(X)
        if self.is_hasty and isinstance(index, FixedIndex):
            _refuse_unscaled(self.index.measure, X)
            _refuse_flattened(self.index, X)
        n_added = len(index) - len(self.index)
        for target in targets:
            target.require_rows(n_added)
        return type(self)(
            index,
            np.concatenate([self.ids, len(self.present) + np.arange(n_added)]),
            tuple(map(Target.joined, self.targets, targets)),
            np.concatenate([self.weights, _checked_weights(sample_weight, n_added)]),
            np.concatenate([self.present, np.ones(n_added, bool)]),
            self.is_hasty,
        )

    def without(self, ids: Any) -> Self:
        """Return the roster without the rows that have these ids."""
        remedy = "For a mask of the rows, pass model.ids_[mask]."
        ids, present = checked_ids(ids, len(self.present), remedy), self.present.copy()
        if len(gone := ids[~present[ids]]):
            raise ValueError(f"The row with id {gone[0]} has been removed already. ids_ lists those left.")
        present[ids] = False
        if not present[self.ids].any():
            raise ValueError("That would remove every row. Add the new rows first, or call fit.")
        return replace(self.keeping(present[self.ids]), present=present)

    def keeping(self, kept: Flags) -> Self:
        """Return the roster with only some rows in its index."""
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        targets = tuple(target.take(rows) for target in self.targets)
        return replace(
            self, index=self.index.take(rows), ids=self.ids[rows], targets=targets, weights=self.weights[rows]
        )

    def ids_of(self, positions: Integers) -> Integers:
        """Return the ids of rows that the index found."""
        return positions if len(self.ids) == len(self.present) else self.ids[positions]


def _refuse_unscaled(measure: FittedMeasure, X: Any) -> None:
    """Refuse rows that vary in a column for which Gower has no range, and so would never count."""
    gower, formula = measure.measure, measure.formula
    if not (isinstance(gower, Gower) and isinstance(formula, GowerFormula)):
        return
    unscaled = np.isinf(formula.ranges) & ~formula.nominal
    if unscaled.any() and (lost := unscaled & (abs(measure.encode(X) - formula.lows) > 0).any(axis=0)).any():
        schema = as_schema(measure.layout)
        weighted = np.flatnonzero(column_weights(gower.weights, schema))
        raise ValueError(
            f"The added rows vary in {listing([schema.used[at].name for at in weighted[lost]])}, which the "
            "few rows of the first fit did not. Ranges are fixed at the first fit, so that would add no "
            f"distance. {_ADVICE}"
        )


def _refuse_flattened(index: FixedIndex, X: Any) -> None:
    """Refuse rows if a measure that divides by the fitted spread has dropped directions that showed none."""
    fitted, measure = index.measure, index.measure.measure
    if not (isinstance(measure, StandardizedEuclidean | Mahalanobis) and measure.needs_a_table):
        return
    wanted = np.count_nonzero(column_weights(getattr(measure, "weights", None), fitted.layout))
    rows = fitted.encode(X)
    # With no direction left, every row is encoded as a single 0.
    if rows.shape[0] and (rows.shape[1] < wanted or not (rows.any() or index.first_copies.any())):
        raise ValueError(
            f"The few rows of the first fit did not vary in every direction, and {fitted.name} distance "
            f"would pass over the others for good, since its statistics are fixed at that fit. {_ADVICE}"
        )


def _checked_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(from_tensor(sample_weight), dtype=np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"X has {n_rows:,} rows but sample_weight has shape {weights.shape}. Give one for each row."
        )
    weights = np.full(n_rows, weights)
    if len(refused := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise ValueError(
            f"sample_weight is {weights[refused[0]]} in row {refused[0]}. Give a finite number, 0 or more."
        )
    return weights
