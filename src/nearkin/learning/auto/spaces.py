"""Spaces for Manhattan search. Each axis is a function of one column, so a distance splits by column."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.tiles import Array
from nearkin.learning.auto.basis import Basis, Cells

_MOST_AXES_OF_EFFECTS = 2  # for each column
_MOST_AXES_OF_LEVELS = 16
_NEGLIGIBLE = 0.02  # the least axes are dropped, up to this share of the mean distance


class Axis(NamedTuple):
    column: int
    positions: Array  # of the column's slots


@kernel
def _place(cells: Cells, columns: Array, offsets: Array, positions: Array, points: Array) -> None:
    for row in range(len(points)):
        for axis in range(len(columns)):
            at = np.uint64(offsets[axis] + cells.slots[row, columns[axis]])
            step = positions[at + np.uint64(1)] - positions[at]
            points[row, axis] = positions[at] + cells.fractions[row, columns[axis]] * step


def mean_gap(positions: Array, shares: Array) -> float:
    """The mean distance along an axis between two rows."""
    order = positions.argsort()
    below = shares[order].cumsum()[:-1] / (shares.sum() or 1)
    return float(2 * (below * (1 - below)) @ np.diff(positions[order]))


class Space(NamedTuple):
    columns: Array  # of each axis
    spreads: Array  # the mean distance along each axis
    positions: list[Array]

    @classmethod
    def of(cls, axes: Sequence[Axis], basis: Basis, shares: Array) -> Self:
        """Adds an axis for each column with gaps, which puts a gap no nearer to a value than values are.

        Otherwise a gap would lie amid the values, and a row of gaps would be near to every row.
        """
        axes, shortfalls = list(axes), np.zeros(len(basis.is_amount))
        spreads = [mean_gap(axis.positions, shares[basis.slots_of(axis.column)]) for axis in axes]
        for column, positions in axes:
            *known, missing = own = shares[basis.slots_of(column)]
            if missing and sum(known):
                to_gap = np.abs(positions - positions[-1]) @ own / sum(known)
                shortfalls[column] += mean_gap(positions[:-1], own[:-1]) - to_gap
        for column in np.flatnonzero(shortfalls > 0).tolist():
            own = shares[basis.slots_of(column)]
            axes.append(Axis(column, np.eye(1, len(own), len(own) - 1)[0] * shortfalls[column]))
            spreads.append(shortfalls[column] * own[-1] * 2 + _NEGLIGIBLE * shortfalls[column])
        return cls(
            np.array([axis.column for axis in axes]), np.array(spreads), [axis.positions for axis in axes]
        )

    def scaled(self, weights: Array | float) -> "Space":
        """With each axis stretched by its weight."""
        each = np.broadcast_to(weights, len(self.columns))
        return Space(
            self.columns,
            self.spreads * each,
            [own * weight for own, weight in zip(self.positions, each, strict=True)],
        )

    def normalised(self) -> "Space":
        """With a mean distance of 1."""
        return self.scaled(1 / (self.spreads.sum() or 1))

    def beside(self, other: "Space") -> "Space":
        return Space(
            np.append(self.columns, other.columns),
            np.append(self.spreads, other.spreads),
            self.positions + other.positions,
        )

    def pruned(self) -> "Space":
        """Without the columns that hardly count."""
        by_column = np.bincount(self.columns, self.spreads)
        order = by_column.argsort()
        dropped = order[:-1][by_column[order].cumsum()[:-1] <= _NEGLIGIBLE * by_column.sum()]
        kept = np.flatnonzero(~np.isin(self.columns, dropped) & (self.spreads > 0))
        kept = kept if len(kept) else np.arange(1)
        return Space(self.columns[kept], self.spreads[kept], [self.positions[axis] for axis in kept])

    def chart(self, basis: Basis) -> "Chart":
        starts = np.cumsum([0, *map(len, self.positions)])[:-1]
        return Chart(
            self.columns, starts - basis.starts[self.columns], np.concatenate([*self.positions, [0]])
        )


class Chart(NamedTuple):
    """A space, laid out for placing rows."""

    columns: Array
    offsets: Array
    positions: Array

    def place(self, cells: Cells) -> Array:
        points = np.empty((len(cells.slots), len(self.columns)))
        _place(cells, *self, points)
        return points


@kernel
def _add_effects(cells: Cells, effects: Array, totals: Array) -> None:
    for row in range(len(totals)):
        for column in range(cells.slots.shape[1]):
            slot, fraction = cells.slots[row, column], cells.fractions[row, column]
            here, onward = effects[slot], effects[slot + (fraction > 0)]
            for output in range(totals.shape[1]):
                totals[row, output] += here[output] + fraction * (onward[output] - here[output])


def summed_effects(cells: Cells, effects: Array) -> Array:
    totals = np.zeros((len(cells.slots), effects.shape[1]))
    _add_effects(cells, np.ascontiguousarray(effects), totals)
    return totals


def effect_space(basis: Basis, shares: Array, effects: Array) -> Space:
    """Each cell is its fitted effect. Many classes' effects are cut down to their main directions."""
    axes = []
    for column in range(len(basis.is_amount)):
        own, mass = effects[basis.slots_of(column)], shares[basis.slots_of(column)]
        if own.shape[1] > 1:
            centred = (own - mass @ own) * np.sqrt(mass)[:, None]
            own = own @ np.linalg.svd(centred, full_matrices=False)[2][:_MOST_AXES_OF_EFFECTS].T
        axes += [Axis(column, positions) for positions in own.T]
    return Space.of(axes, basis, shares).normalised()


def level_points(shares: Array, p: int) -> Array:
    """A point for each slot of a label, such that the levels in use are about 1 apart in the p-norm.

    A few levels get an axis each. More share some axes, on which each has random signs.
    """
    seen = np.flatnonzero(shares)
    points = np.zeros((len(shares), min(len(seen), _MOST_AXES_OF_LEVELS)))
    if len(seen) <= _MOST_AXES_OF_LEVELS:
        points[seen, np.arange(len(seen))] = 0.5 ** (1 / p)
    else:
        signs = np.random.default_rng(0).choice([-0.5, 0.5], points[seen].shape)
        points[seen] = signs * (2 / _MOST_AXES_OF_LEVELS) ** (1 / p)
    return points


def _plain_axes(basis: Basis, shares: Array) -> Iterator[Axis]:
    for column, is_amount in enumerate(basis.is_amount):
        mass = shares[basis.slots_of(column)]
        if is_amount:
            known = mass[:-1] / (mass[:-1].sum() or 1)
            ranks = known.cumsum() - known / 2
            # Ranks keep an outlier from squeezing the other values together, and lengths keep it far.
            positions = (basis.lengthwise(column) + ranks) / 2
            yield Axis(column, np.append(positions, np.interp(0.5, ranks, positions)))
        elif len(seen := np.flatnonzero(mass)) == 2:
            yield Axis(column, (np.eye(len(mass))[seen[1]] - np.eye(len(mass))[seen[0]]) / 2)
        else:
            yield from (Axis(column, positions) for positions in level_points(mass, p=1).T)


def plain_space(basis: Basis, shares: Array) -> Space:
    """Every column on one scale, with no regard to the target: an amount spans 1, as a mismatch does."""
    return Space.of(list(_plain_axes(basis, shares)), basis, shares).normalised()
