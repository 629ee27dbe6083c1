"""Cells for gaps, like the caller's own. The imputer and the command share this, which needs no estimator."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.ballots import Flags, Integers
from nearkin.learning.donors import Donors, donate
from nearkin.learning.weightings import Floats, Weighting
from nearkin.measures import Gower, Metric
from nearkin.measures.inputs import as_schema
from nearkin.search import TIE_TOLERANCE, FixedIndex
from nearkin.tables import ColumnSpec, Schema, Table
from nearkin.tables.filling import given_cells, snap_to_middle


class Filler(NamedTuple):
    """A column's donors, and the way back from their numbers to cells like the caller's."""

    donors: Donors
    levels: Floats | None = None
    """Its distinct values in rising order, unless any number can stand in it."""
    cells: NDArray[Any] | None = None

    @classmethod
    def of(
        cls, X: Any, table: Table, at: int, spec: ColumnSpec, values: Floats, index: FixedIndex
    ) -> "Filler":
        has_categories = isinstance(index.measure.measure, Gower)
        is_quantity = spec.kind in ("numeric", "date") or (spec.is_number and not has_categories)
        donors = Donors.of(values, is_category=not is_quantity)
        example = given_cells(X, table, at, donors.rows[:1])
        if (
            is_quantity
            and spec.keeps_numbers
            and example.dtype.kind in "iuf"
            and table.column(at).holds_numbers
        ):
            return cls(donors)
        levels, firsts = np.unique(values[donors.rows], return_index=True)
        return cls(donors, levels, given_cells(X, table, at, donors.rows[firsts]))

    def as_given(self, values: Floats) -> NDArray[Any]:
        if self.levels is None or self.cells is None:
            return values
        above = self.levels[:-1].searchsorted(values)
        below = np.maximum(above - 1, 0)
        lows, highs = self.levels[below], self.levels[above]
        is_low = snap_to_middle(values, lows, highs, TIE_TOLERANCE) <= lows / 2 + highs / 2
        return self.cells[np.where(is_low & (values < highs), below, above)]


def index_donors(
    table: Table, metric: Metric, n_jobs: int | None = None, device: str = "cpu"
) -> tuple[FixedIndex, Schema]:
    """Raise unless the measure takes gaps and some column could be filled."""
    index = FixedIndex(table, metric=metric, n_jobs=n_jobs, device=device)
    if not index.measure.measure.takes_gaps:
        raise ValueError(f'{index.measure.name} distance cannot take gaps. Use "nan_euclidean" or "gower".')
    schema = as_schema(index.measure.layout)
    if len(schema.text_columns) == len(schema.used):
        raise ValueError("Text is never filled in, and these rows have no other column. Add one to fill.")
    return index, schema


def fill(
    index: FixedIndex,
    fillers: Sequence[Filler],
    table: Table,
    codes: Floats,
    gaps: Flags,
    k: int,
    weighting: Weighting,
) -> list[tuple[Integers, NDArray[Any]]]:
    """The rows and their new cells, for each filler's column of `gaps`. `codes` is the table as encoded."""
    # Rows with many gaps come in few patterns, and each ties with many rows, so each is searched once.
    needy = np.flatnonzero(gaps.any(axis=1))
    firsts, positions = _distinct_rows(codes[needy])
    searched, donors = needy[firsts], [filler.donors for filler in fillers]
    values = donate(index, donors, table.take(searched), gaps[searched], k, weighting)
    return [
        (needy[lacking], filler.as_given(found[positions[lacking]]))
        for filler, lacking, found in zip(fillers, gaps[needy].T, values.T, strict=True)
    ]


def _distinct_rows(codes: Floats) -> tuple[Integers, Integers]:
    """The first of each set of identical rows, and each row's position among those."""
    keys = np.ascontiguousarray(codes).view(f"V{codes.itemsize * codes.shape[1]}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
