"""Sparse rows, and the form of a formula that looks only at the columns where both rows have an entry."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.compiled.tiles import Array, all_lanes
from nearkin.compiled.vectors import Vector, maximum, where
from nearkin.measures.formulas import LARGEST_TOTAL, SMALLEST_TOTAL

MOST_SPARSE_COLUMNS = 2**31 - 1
_EXACT_INTEGERS = 2**53

# A difference that is below this share of its terms has lost too many digits.
_LEAST_SHARE = 1 / 64


class Entries(NamedTuple):
    """Row r has the entries ``starts[r]:ends[r]``, in order of column."""

    starts: Array
    ends: Array
    sizes: Array  # the one number about each whole row that its formula needs
    columns: Array
    values: Array


@dataclass(frozen=True, eq=False)
class SparseRows:
    """A choice of rows shares the entries of the whole."""

    entries: Entries
    width: int

    @classmethod
    def read(cls, data: Any) -> Self:
        """A copy of a SciPy sparse matrix, or of a dense one."""
        from scipy import sparse

        if len(data.shape) != 2:
            raise ValueError("Expected 2-D rows and columns. For one sparse row, use row.reshape(1, -1).")
        if data.dtype.kind not in "biuf":
            raise ValueError(f"A sparse matrix must hold real numbers, not {data.dtype}.")
        if data.shape[1] > MOST_SPARSE_COLUMNS:
            raise ValueError(
                f"A sparse matrix may have {MOST_SPARSE_COLUMNS:,} columns, not {data.shape[1]:,}. "
                "Leave out the empty ones."
            )
        # Repeated entries add up, and must do so in a type that cannot wrap. True and True are still True.
        matrix = sparse.csr_array(
            data if data.dtype == bool else data.astype(np.float64), copy=data.dtype == bool
        )
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        values = matrix.data.astype(np.float64, copy=False)
        if data.dtype.kind in "iu" and np.abs(values).max(initial=0) >= _EXACT_INTEGERS:
            raise ValueError(
                "Sparse integers of 2**53 or more would be rounded. Convert them to floats first."
            )
        starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
        return cls(
            Entries(starts[:-1], starts[1:], np.zeros(len(starts) - 1), columns, values), data.shape[1]
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def lengths(self) -> Array:
        lengths: Array = self.entries.ends - self.entries.starts
        return lengths

    def __len__(self) -> int:
        return len(self.entries.starts)

    def __getitem__(self, chosen: slice | Array) -> Self:
        starts, ends, sizes, *shared = self.entries
        return replace(self, entries=Entries(starts[chosen], ends[chosen], sizes[chosen], *shared))

    def gathered(self) -> tuple[Array, Array, Array]:
        """These rows' own values, columns and starts, as SciPy's CSR format has them."""
        starts = np.concatenate([[0], self.lengths.cumsum()])
        offsets = self.entries.starts - starts[:-1]
        first = offsets[0] if len(offsets) else 0
        places: Any = slice(first, first + starts[-1])
        if (offsets != first).any():
            places = np.arange(starts[-1]) + offsets.repeat(self.lengths)
        return self.entries.values[places], self.entries.columns[places], starts

    def joined(self, more: Self) -> Self:
        values, columns, _ = map(np.concatenate, zip(self.gathered(), more.gathered(), strict=True))
        lengths = np.concatenate([self.lengths, more.lengths])
        sizes, ends = np.concatenate([self.entries.sizes, more.entries.sizes]), lengths.cumsum()
        return replace(self, entries=Entries(ends - lengths, ends, sizes, columns, values))

    def words(self) -> tuple[Array, Array]:
        values, columns, starts = self.gathered()
        packed = np.empty(len(values), [("value", np.float64), ("column", np.int32)])
        packed["value"], packed["column"] = values, columns
        return packed.view(np.uint32), 3 * starts

    # The rest are for rows as they were read, whose entries are all their own.

    def reduced(self, combine: np.ufunc, numbers: Array) -> Array:
        """One number for each row from one for each entry, and 0 for an empty row."""
        results, has_entries = np.zeros(len(self)), self.lengths > 0
        results[has_entries] = combine.reduceat(numbers, self.entries.starts[has_entries])
        return results

    def holding(self, values: Array, sizes: Array) -> Self:
        return replace(self, entries=self.entries._replace(values=values, sizes=sizes))

    def cell_of(self, entry: int) -> tuple[int, int]:
        return int(self.entries.ends.searchsorted(entry, "right")), int(self.entries.columns[entry])


class SparseFormula(NamedTuple):
    """A distance from two rows' sizes and a total over their shared columns, which an inverted index gives.

    Where that would cancel too many digits, the dense formula decides, on the columns that either row has.
    With a total of 0, the distance must only rise, or only fall, with each size.
    """

    factors: Array  # by column; empty when all are 1
    columns: int
    usual_entries: float  # in a row
    inner: Any = 0  # whatever else the measure needs

    @classmethod
    def fit(cls, rows: SparseRows, factors: Array | None = None, inner: Any = 0) -> Self:
        usual_entries = len(rows.entries.values) / len(rows)
        return cls(np.empty(0) if factors is None else factors, rows.width, usual_entries, inner)

    def cost(self, columns: int) -> float:
        return 6 + self.usual_entries / 4

    def factor(self, column: int) -> float:
        return float(self.factors[column]) if len(self.factors) else 1.0

    def shared(self, x: float, y: float) -> float:
        """What a column adds to the total, from its two values times its factor."""
        return x * y

    def finish(self, difference: Vector, whole: Vector) -> Vector:
        """The distance, from the sum of two sizes and what is left of it without twice the total."""
        return difference

    def from_total(self, total: Vector, size: float, sizes: Vector, error: float) -> Vector:
        """The distances from a query to a tile of rows. One that is unsure is minus a lower bound, or -0.

        ``error`` bounds the relative rounding of the total and the sizes.
        """
        whole = sizes + size
        difference = whole - 2 * total
        if all_lanes(self.is_sure(difference, whole)):
            return self.finish(difference, whole)
        least = where(whole <= LARGEST_TOTAL, maximum(difference - whole * error - SMALLEST_TOTAL, 0.0), 0.0)
        return where(
            self.is_sure(difference, whole), self.finish(difference, whole), self.finish(least, whole) * -1
        )

    def is_sure(self, difference: Vector, whole: Vector) -> Vector:
        return (difference >= maximum(whole * _LEAST_SHARE, SMALLEST_TOTAL)) & (whole <= LARGEST_TOTAL)

    def from_values(self, x: Array, y: Array, factors: Array, sizes: tuple[float, float]) -> float:
        """One distance, from the values of the columns that either row has."""
        return np.nan
