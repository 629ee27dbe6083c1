"""Distances that count the columns whose labels differ. Rows of only 0 and 1 are packed into bits."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.memory import require_memory
from nearkin.compiled.strips import number
from nearkin.compiled.tiles import Array
from nearkin.compiled.vectors import Vector, indicator
from nearkin.measures.base import Fit, FittedMeasure, Measure, TooNarrowError
from nearkin.measures.binary import BinaryMeasure, weighted_odds
from nearkin.measures.bits import COUNT, CountsFormula, Odds, pack, share, unpack
from nearkin.measures.coordinatewise import CoordinatewiseFormula, ask_again
from nearkin.measures.formulas import Formula, Rows
from nearkin.measures.inputs import Layout, as_labels, first_cell, refuse_cells
from nearkin.measures.sparse import SparseRows
from nearkin.measures.weights import Weights, column_weights, weightless
from nearkin.tables import Table, as_table

__all__ = ["Hamming", "SimpleMatching"]

_ROUNDING = 1e-9  # of a sum of weights, which subtracting it from another would magnify


@record
class _Agreements(CoordinatewiseFormula):
    def gap(self, x: Vector, y: Vector) -> Vector:
        return indicator(x == y)


@record
class MismatchFormula(CoordinatewiseFormula):
    """The total is the weight of the columns that differ. The constants are the Odds, and the weight of all.

    Unequal weights round as they add up, so the agreeing ones are then added up too, and not subtracted.
    """

    from_total = ask_again

    def gap(self, x: Vector, y: Vector) -> Vector:
        return indicator(x != y)

    def distance(self, x: Array, y: Array) -> float:
        agreement, difference, everything = self.constants
        differences = self.total(x, y, 1.0)
        agreements = _Agreements(*self).total(x, y, 1.0) if self.weighted else everything - differences
        return float(number(share(agreements, differences, agreement, difference)))

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        agreement, difference, everything = self.constants
        differences = self.tile_total(x, rows, tile)
        agreements = (
            _Agreements(*self).tile_total(x, rows, tile) if self.weighted else everything - differences
        )
        return share(agreements, differences, agreement, difference)

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        agreement, difference, everything = self.constants
        differences = self.box_total(queries, tile, low, high) * (1 - _ROUNDING)
        return share(everything - differences, differences, agreement, difference)

    def reach(self, limit: float, query: Array, high: Array) -> float:
        agreement, difference, everything = self.constants
        if not agreement:
            return limit
        limit = min(limit * (1 + _ROUNDING) + 1e-200, 1.0)
        return everything * (limit * agreement / (limit * agreement + (1 - limit) * difference))


def _are_flags(rows: Array) -> bool:
    return rows.dtype.kind != "f" or first_cell(rows, lambda cells: (cells != 0) & (cells != 1)) is None


def _pack_flags(rows: Array) -> Array:
    if not _are_flags(rows):
        raise TooNarrowError
    return pack(rows)


def _as_floats(rows: Array) -> Array:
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
        return CountsFormula(bits, self.odds, zeros_agree=1.0)

    def labels_formula(self, layout: Layout) -> MismatchFormula:
        weights = column_weights(self.weights, layout)
        if (
            self.weights is not None and self.odds != COUNT
        ):  # a power of two changes no share, and no sum overflows
            weights = np.ldexp(weights, -np.frexp(weights.max())[1])
        with np.errstate(over="ignore"):
            return MismatchFormula(weights, 1.0, self.weights is not None, (*self.odds, float(weights.sum())))

    def read(self, X: Any) -> tuple[Array, Layout]:
        dropped = dict.fromkeys(weightless(self.weights), "ignore")
        return super().read(as_table(X).with_kinds(dropped) if dropped else X)

    def kinds_for(self, table: Table) -> dict[Any, str]:
        """Every value is a label. Numbers that are flags stay 0 and 1, so that they can be packed."""
        strings = as_labels(table, table.names)
        table = table.with_kinds(strings)
        ignored = table.ignored
        return strings | {
            name: "nominal" for name, kind in table.kinds.items() if name not in ignored and kind != "binary"
        }

    def check(self, rows: Rows, layout: Layout) -> None:
        if isinstance(rows, SparseRows):
            Measure.check(self, rows, layout)
            problem = (
                f"holds {{}}, but on sparse rows {self.name} distance takes only 0 and 1. Make them dense."
            )
            refuse_cells(rows, layout, lambda cells: cells != 1, problem)
        elif rows.dtype.kind == "f":
            Measure.check(self, rows, layout)

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        if self.packed:
            return super().fit_formula(rows, layout)
        if self.weights is None and _are_flags(rows):
            return self.counts_formula(rows.shape[1]), _pack_flags
        return self.labels_formula(layout), _as_floats

    def fit_sparse(self, rows: SparseRows) -> Fit:
        if self.weights is not None:
            raise TypeError(
                f"On sparse rows, {self.name} distance takes no weights. Use manhattan with them."
            )
        return super().fit_sparse(rows)

    def widen(self, fitted: FittedMeasure) -> FittedMeasure:
        if fitted.transform is not _pack_flags:
            return fitted
        return replace(fitted, formula=self.labels_formula(fitted.layout), transform=_as_floats)

    def widen_rows(self, fitted: FittedMeasure, rows: Rows) -> Rows:
        remedy = "Keep the queries to 0 and 1, like the fitted rows."
        require_memory(9 * len(rows) * fitted.width, "Comparing these flags with other labels", remedy)
        return unpack(rows, fitted.width).astype(np.float32)

    def for_pairs(self, fitted: FittedMeasure) -> tuple[Formula, None] | None:
        return None if self.packed else (self.labels_formula(fitted.layout), None)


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
        return COUNT if self.count else Odds()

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
