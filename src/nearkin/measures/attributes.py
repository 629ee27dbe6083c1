"""The measures of one attribute, by its scale. On rows of several such columns, each gives their mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.measures.base import Fit, Measure
from nearkin.measures.gower import Gower
from nearkin.measures.inputs import Layout, as_schema, fit_layout
from nearkin.measures.matching import SimpleMatching
from nearkin.tables import as_table

__all__ = ["Interval", "Nominal", "Ordinal"]


class Nominal(SimpleMatching):
    """0 between equal labels, and otherwise 1.

    >>> import nearkin as nk
    >>> nk.similarity("red", "blue", metric=nk.measures.Nominal())
    0.0
    """

    names = ("nominal",)
    takes_single_values = True


class _Scale(Measure):
    takes_single_values = True

    def similarity(self, distance: float) -> float:
        return Gower().similarity(distance)


@dataclass(frozen=True)
class Ordinal(_Scale):
    """The difference in position among the levels, over their number less one.

    >>> import nearkin as nk
    >>> nk.similarity("poor", "fair", metric=nk.measures.Ordinal(["poor", "fair", "good", "fine", "superb"]))
    0.75
    """

    levels: Sequence[Any] = ()

    names = ("ordinal",)

    def __post_init__(self) -> None:
        if isinstance(self.levels, str) or not len(self.levels):
            raise ValueError(
                "Ordinal needs its levels from lowest to highest, as in Ordinal(['S', 'M', 'L'])."
            )

    def read(self, X: Any) -> tuple[Array, Layout]:
        table = as_table(X)
        return fit_layout(table, dict.fromkeys(table.names, self.levels))

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        return Gower().fit_formula(rows, layout)


@dataclass(frozen=True)
class Interval(_Scale):
    """The absolute difference over the range, which is fitted unless both ``low`` and ``high`` are given.

    >>> import nearkin as nk
    >>> nk.similarity(20, 45, metric=nk.measures.Interval(0, 100))
    0.75
    """

    low: float | None = None
    high: float | None = None

    names = ("interval",)

    def __post_init__(self) -> None:
        low, high = self.low, self.high
        is_range = isinstance(low, Real) and isinstance(high, Real) and -math.inf < low < high < math.inf
        if not is_range and (low, high) != (None, None):
            raise ValueError(f"low and high must be finite, with low the smaller. Got {low!r} and {high!r}.")

    @property
    def needs_a_table(self) -> bool:
        return self.low is None

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        columns = rows.shape[1]
        if self.low is None or self.high is None:
            return Gower().fit_formula(rows, columns)
        taken = [column.origin for column in as_schema(layout).used]
        return Gower().fit_formula(
            np.array([[end - each for each in taken] for end in (self.low, self.high)], float), columns
        )
