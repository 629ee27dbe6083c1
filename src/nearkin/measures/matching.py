"""Distances that count the columns whose labels differ. Rows of only 0 and 1 are packed into bits."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.tiles import Array
from nearkin.compiled.vectors import Vector, indicator, maximum
from nearkin.measures.base import Fit, FittedMeasure, Measure, TooNarrowError
from nearkin.measures.binary import BinaryMeasure, weighted_odds
from nearkin.measures.bits import CountsFormula, Odds, ShareFormula, pack, share, unpack
from nearkin.measures.coordinatewise import CoordinatewiseFormula
from nearkin.measures.formulas import Formula, Rows
from nearkin.measures.inputs import Layout, first_cell
from nearkin.measures.preparation import AsGiven, Step
from nearkin.measures.sparse import SparseRows
from nearkin.measures.weights import Weights, column_weights, weightless
from nearkin.tables import Table, as_table

__all__ = ["Hamming", "SimpleMatching"]


@record
class MismatchFormula(CoordinatewiseFormula):
    """The total is the weight of the columns that differ, ``power`` that of all, and the constants Odds."""

    def gap(self, x: Vector, y: Vector) -> Vector:
        return indicator(x != y)

    def finish(self, total: Vector) -> Vector:
        return share(maximum(self.power - total, 0.0), total, self.constants)

    def reach(self, limit: float, query: Array, high: Array) -> float:
        agreement, difference, counts_only = self.constants
        if counts_only:
            return limit
        limit = min(limit * (1 + 1e-12), 1.0)  # 1 - limit would magnify its rounding
        return self.power * (limit * agreement / (limit * agreement + (1 - limit) * difference))


def _are_flags(rows: Array) -> bool:
    return rows.dtype.kind != "f" or first_cell(rows, lambda cells: (cells != 0) & (cells != 1)) is None


def _pack_flags(rows: Array) -> Array:
    if not _are_flags(rows):
        raise TooNarrowError
    return pack(rows)


def _as_labels(rows: Array) -> Array:
    return rows.astype(np.float64, copy=False)


class MatchingMeasure(BinaryMeasure):
    """Takes any labels. A fit on only 0 and 1 gives way to the general formula when another label comes."""

    takes_labels = True

    @property
    @abstractmethod
    def odds(self) -> Odds: ...

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.packed and self.weights is not None:
            raise ValueError("Packed bits cannot take weights. Unpack them with numpy.unpackbits.")

    def counts_formula(self, bits: int) -> CountsFormula:
        return ShareFormula(bits, self.odds, zeros_agree=1.0)

    def labels_formula(self, layout: Layout) -> MismatchFormula:
        weights = column_weights(self.weights, layout)
        agreement, difference, counts_only = self.odds
        constants = agreement, difference, counts_only
        return MismatchFormula(weights, float(weights.sum()), self.weights is not None, constants)

    def read(self, X: Any) -> tuple[Array, Layout]:
        dropped = dict.fromkeys(weightless(self.weights), "ignore")
        return super().read(as_table(X).with_kinds(dropped) if dropped else X)

    def kinds_for(self, table: Table) -> dict[Any, str]:
        """Every value is a label, except that flags stay the numbers 0 and 1."""
        ignored = table.ignored
        return {
            name: "nominal" for name, kind in table.kinds.items() if kind != "binary" and name not in ignored
        }

    def check(self, rows: Rows, layout: Layout) -> None:
        if isinstance(rows, SparseRows):
            super().check(rows, layout)
        elif rows.dtype.kind == "f":
            Measure.check(self, rows, layout)

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        if self.packed:
            return super().fit_formula(rows, layout)
        if self.weights is None and _are_flags(rows):
            return self.counts_formula(rows.shape[1]), _pack_flags
        return self.labels_formula(layout), _as_labels

    def fit_sparse(self, rows: SparseRows) -> Fit:
        if self.weights is not None:
            raise TypeError(
                f"On sparse rows, {self.name} distance takes no weights. Use manhattan with them."
            )
        return super().fit_sparse(rows)

    def widen(self, fitted: FittedMeasure) -> FittedMeasure:
        if fitted.transform is not _pack_flags:
            return fitted
        return replace(fitted, formula=self.labels_formula(fitted.layout), transform=_as_labels)

    def widen_rows(self, fitted: FittedMeasure, rows: Rows) -> Rows:
        return _as_labels(unpack(rows, fitted.width))

    def for_pairs(self, fitted: FittedMeasure) -> tuple[Formula, Step] | None:
        return None if self.packed else (self.labels_formula(fitted.layout), AsGiven(len(fitted.columns)))


@dataclass(frozen=True)
class Hamming(MatchingMeasure):
    """The share of columns whose labels differ, as in SciPy, or with ``count`` their number.

    >>> import nearkin as nk
    >>> nk.distance([1, 5, "red"], [1, 2, "blue"], metric=nk.measures.Hamming(count=True))
    2.0
    """

    weights: Weights = None
    count: bool = False

    names = ("hamming", "hamm", "ha", "h")

    @property
    def odds(self) -> Odds:
        return Odds(counts_only=float(bool(self.count)))

    def similarity(self, distance: float) -> float:
        return 1 / (1 + distance) if self.count else 1 - distance


@dataclass(frozen=True)
class SimpleMatching(MatchingMeasure):
    """The share of columns whose labels differ, with a weight for mismatches and one for matches.

    If a mismatch weighs less than a match, it breaks the triangle law.

    >>> import nearkin as nk
    >>> nk.distance([1, 1, 0, 0], [1, 0, 1, 0], metric=nk.measures.SimpleMatching(mismatch_weight=3))
    0.75
    """

    mismatch_weight: float = 1
    match_weight: float = 1
    weights: Weights = None

    names: ClassVar[tuple[str, ...]] = ("matching", "simple_matching")

    def __post_init__(self) -> None:
        super().__post_init__()
        weighted_odds(self.match_weight, self.mismatch_weight)

    @property
    def odds(self) -> Odds:
        return weighted_odds(self.match_weight, self.mismatch_weight)

    @property
    def laws(self) -> frozenset[str]:
        return super().laws - ({"triangle"} if self.mismatch_weight < self.match_weight else set())
