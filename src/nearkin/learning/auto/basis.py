"""Each column as a few slots: knots for an amount, levels for a label, and one for gaps.

A cell lies in one slot, or between two neighbouring knots. So any table with a number for each slot is a
function of the column: straight between the knots, and flat beyond them.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.threads import current_job
from nearkin.compiled.tiles import Array, as_plain_float64
from nearkin.learning.positions import run_positions
from nearkin.learning.teams import each_in_threads
from nearkin.tables import Schema

AMOUNT_KINDS = ("numeric", "date", "ordered")

_SLOTS_IN_ALL = 1200  # fitting takes the cube of this
_MOST_KNOTS = 24
_MOST_SAMPLED_ROWS = 100_000
_ROWS_IN_STEP = 128
_BLOCK_CELLS = 2**18


def rows_in_a_block(table: Array) -> int:
    return 1 + _BLOCK_CELLS // max(1, table.shape[1])


def in_blocks(work: Callable[[slice], object], table: Array) -> None:
    """Do some work for each block of a table's rows, on the threads of the current job."""
    current_job().run_slices(work, len(table), rows_in_a_block(table))


class Cells(NamedTuple):
    """Where each cell lies: its slot, and how far it is from there to the next."""

    slots: Array
    fractions: Array

    def take(self, rows: Array | slice) -> "Cells":
        if isinstance(rows, slice):
            return Cells(self.slots[rows], self.fractions[rows])
        return Cells(self.slots.take(rows, axis=0), self.fractions.take(rows, axis=0))  # thrice as fast


@kernel
def _locate(codes: Array, marks: Array, starts: Array, is_amount: Array, cells: Cells, slots: Array) -> None:
    """As many rows as `slots` holds bisect a column's marks in step, so that none waits on a branch."""
    for top in range(0, len(codes), len(slots)):
        rows = slice(top, top + len(slots))
        for column in range(codes.shape[1]):
            values, gap_slot = codes[rows, column], starts[column + 1] - 1
            last = gap_slot - (1 if is_amount[column] else 2)
            for row in range(len(values)):
                slots[row] = starts[column]
            span = last + 1 - starts[column]
            while span > 1:
                half = np.uint64(span // 2)
                for row in range(len(values)):
                    slots[row] += half * np.uint64(marks[slots[row] + half] <= values[row])
                span -= span // 2
            own_slots, fractions = cells.slots[rows, column], cells.fractions[rows, column]
            for row in range(len(values)):
                value, slot, fraction = values[row], np.int64(slots[row]), 0.0
                low, high = marks[slots[row]], marks[slots[row] + np.uint64(1)]
                if value != value:
                    slot = gap_slot
                elif not is_amount[column]:
                    slot = slot if low == value else gap_slot - 1
                elif slot < last and value > low:
                    width = high * 0.5 - low * 0.5  # halves cannot overflow
                    fraction = (value * 0.5 - low * 0.5) / width if width > 0 else 0.0
                own_slots[row], fractions[row] = slot, fraction


def _knots(values: Array, counts: Array, most: int) -> Array:
    """Half are quantiles of the rows and half of the distinct values, so a common value takes few."""
    if len(values) <= most:
        return values
    shares = (counts.cumsum() - counts / 2) / counts.sum() + np.linspace(0, 1, len(values))
    knots: Array = values[np.unique(shares.searchsorted(np.linspace(shares[0], shares[-1], most)))]
    return knots


class Basis(NamedTuple):
    """An amount's slots are its knots, then gaps. A label's are its levels, then all others, then gaps."""

    marks: Array  # for each slot, its knot or its level's code; NaN for the others and for gaps
    starts: Array  # each column's first slot, and the end of the last
    is_amount: Array

    @classmethod
    def fit(cls, codes: Array, schema: Schema, least_count: int = 1) -> Self:
        """A level gets a slot only if so many rows have it."""
        rows = len(codes)
        sample = codes[:: 1 + rows // _MOST_SAMPLED_ROWS]
        is_amount = np.array([column.kind in AMOUNT_KINDS for column in schema.used])
        tallies = each_in_threads(
            lambda cells: np.unique(cells[cells == cells], return_counts=True), sample.T, sample.size
        )
        knots = int(np.clip(min(rows**0.5 / 4, _SLOTS_IN_ALL / 2 / max(1, is_amount.sum())), 2, _MOST_KNOTS))
        # Where the levels are too many, the columns with most give up their rarest.
        level_counts = np.array([len(values) for values, _ in tallies]) * ~is_amount
        levels = max(2, level_counts.max())
        while levels > 2 and np.minimum(level_counts, levels).sum() > _SLOTS_IN_ALL:
            levels = levels * 9 // 10
        marks = []
        for (values, counts), amount in zip(tallies, is_amount, strict=True):
            kept = (
                _knots(values, counts, knots)
                if amount
                else np.sort(
                    values[(-counts).argsort(kind="stable")[: min(levels, np.sum(counts >= least_count))]]
                )
            )
            marks.append(
                np.concatenate(
                    [kept if len(kept) else [0 if amount else np.inf], [np.nan] * (1 if amount else 2)]
                )
            )
        return cls(np.concatenate(marks), np.cumsum([0, *map(len, marks)]), is_amount)

    def slots_of(self, column: int) -> slice:
        return slice(self.starts[column], self.starts[column + 1])

    def locate(self, codes: Array) -> Cells:
        cells = Cells(np.empty(codes.shape, np.int32), np.empty(codes.shape, np.float32))

        def locate_some(rows: slice) -> None:
            scratch = np.empty(_ROWS_IN_STEP, np.uint64)
            _locate(as_plain_float64(codes[rows]), *self, cells.take(rows), scratch)

        in_blocks(locate_some, codes)
        return cells

    def shares(self, cells: Cells) -> Array:
        """The share of the rows in each slot."""
        slots, fractions = cells.slots.ravel(), cells.fractions.ravel()
        onward = np.bincount(slots, fractions, len(self.marks))
        shares: Array = (np.bincount(slots, minlength=len(self.marks)) - onward + np.roll(onward, 1)) / len(
            cells.slots
        )
        return shares.clip(min=0)

    def are_strays(self, codes: Array) -> Array:
        """Whether each row has an amount beyond the knots, or a label without a slot."""
        lows, highs = self.marks[self.starts[:-1]], self.marks[self.starts[1:] - 2]
        labels, is_stray = np.flatnonzero(~self.is_amount), np.empty(len(codes), bool)
        lows[labels], highs[labels] = -np.inf, np.inf
        of_labels = self._of_columns(labels)

        def judge(rows: slice) -> None:
            are_others = of_labels.locate(codes[rows, labels]).slots == of_labels.starts[1:] - 2
            is_stray[rows] = np.hstack([codes[rows] < lows, codes[rows] > highs, are_others]).any(axis=1)

        in_blocks(judge, codes)
        return is_stray

    def _of_columns(self, columns: Array) -> "Basis":
        ends, widths = self.starts[columns + 1], np.diff(self.starts)[columns]
        marks = self.marks[run_positions(ends, widths)]
        return Basis(marks, np.append(0, widths.cumsum()), self.is_amount[columns])

    def lengthwise(self, column: int) -> Array:
        """An amount's knots, from 0 at the first to 1 at the last."""
        knots = self.marks[self.slots_of(column)][:-1] / 2
        lengths: Array = (knots - knots[0]) / (knots[-1] - knots[0] or 1)
        return lengths
