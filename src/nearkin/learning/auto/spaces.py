"""Spaces for Manhattan search. Each axis is a function of one column, so a distance splits by column."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.tiles import Array, count_tiles, tiled_zeros
from nearkin.learning.auto.basis import Basis, Cells, in_blocks

_MOST_AXES_OF_EFFECTS = 2  # for each column
_MOST_AXES_OF_LEVELS = 16
_NEGLIGIBLE = 0.02  # the least axes are dropped, up to this share of the mean distance


class Axis(NamedTuple):
    column: int
    positions: Array  # of the column's slots


@inlined
def _position(cells: Cells, row: int, chart: "Chart", axis: int) -> float:
    cell = np.uint64(row), np.uint64(chart.columns[axis])  # unsigned, so not tested for wrapping
    at = np.uint64(chart.offsets[axis] + cells.slots[cell])
    step = chart.positions[at + np.uint64(1)] - chart.positions[at]
    return chart.positions[at] + cells.fractions[cell] * step  # type: ignore[no-any-return]


@kernel
def _place(cells: Cells, chart: "Chart", points: Array) -> None:
    for row in range(len(points)):
        for axis in range(points.shape[1]):
            points[row, axis] = _position(cells, row, chart, axis) + 0.0  # so that none is -0.0


@kernel
def _place_in_tiles(cells: Cells, rows: Array, chart: "Chart", tiles: Array) -> None:
    for tile in range(len(tiles)):
        own = rows[tile * TILE : (tile + 1) * TILE]
        for axis in range(tiles.shape[1]):
            for lane in range(len(own)):
                tiles[tile, axis, lane] = _position(cells, own[lane], chart, axis)


@kernel
def _sum_distances(chart: "Chart", starts: Array, shares: Array, among: Array, to_gap: Array) -> None:
    """Along each axis, over the pairs of values and the pairs of a value and a gap, each by its shares."""
    for axis, column in enumerate(chart.columns):
        positions, gap = chart.positions[chart.offsets[axis] + starts[column] :], starts[column + 1] - 1
        known = shares[starts[column] : gap]
        for slot in range(len(known)):
            to_earlier = 0.0
            for earlier in range(slot):
                to_earlier += known[earlier] * abs(positions[slot] - positions[earlier])
            among[axis] += 2 * known[slot] * to_earlier
            to_gap[axis] += known[slot] * abs(positions[slot] - positions[len(known)])


class Space(NamedTuple):
    columns: Array  # of each axis
    spreads: Array  # the mean distance along each axis
    positions: list[Array]

    @classmethod
    def of(cls, axes: Sequence[Axis], basis: Basis, shares: Array) -> Self:
        """Adds an axis for each column with gaps, which puts a gap no nearer to a value than values are.

        Otherwise a gap would lie amid the values, and a row of gaps would be near to every row.
        """
        columns, positions = np.array([axis.column for axis in axes]), [axis.positions for axis in axes]
        among, to_gap = np.zeros((2, len(axes)))
        _sum_distances(Chart.of(columns, positions, basis), basis.starts, shares, among, to_gap)
        missing = shares[basis.starts[1:] - 1]
        # A column with no values has nothing to divide.
        known = np.maximum(1 - missing, 1e-9)[columns]
        shortfalls = np.bincount(columns, among / known**2 - to_gap / known, len(missing))
        gapped = np.flatnonzero((shortfalls > 0) & (missing > 0))
        for column, slots in zip(gapped, np.diff(basis.starts)[gapped], strict=True):
            positions.append(np.eye(1, slots, slots - 1)[0] * shortfalls[column])
        spreads = among + 2 * missing[columns] * to_gap
        gap_spreads = (shortfalls * (2 * missing + _NEGLIGIBLE) * (1 - missing))[gapped]  # two gaps coincide
        return cls(np.append(columns, gapped), np.append(spreads, gap_spreads), positions)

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

    def without_flat_axes(self) -> "Space":
        kept = np.flatnonzero(self.spreads) if self.spreads.any() else np.arange(1)
        return Space(self.columns[kept], self.spreads[kept], [self.positions[axis] for axis in kept])

    def trimmed(self, stretches: Array) -> Array:
        """Stretches that give a mean distance of 1, and then 0 for the columns that hardly count."""
        spreads = self.spreads * stretches
        by_column = np.bincount(self.columns, spreads)
        order = by_column.argsort()
        counts = np.ones(len(by_column), bool)
        counts[order[:-1]] = by_column[order].cumsum()[:-1] > _NEGLIGIBLE * by_column.sum()
        kept = counts[self.columns] & (spreads > 0)
        kept[0] |= not kept.any()
        return np.where(kept, stretches / (spreads.sum() or 1), 0)

    def chart(self, basis: Basis) -> "Chart":
        return Chart.of(self.columns, self.positions, basis)


class Chart(NamedTuple):
    """A space, laid out for placing rows."""

    columns: Array
    offsets: Array
    positions: Array

    @classmethod
    def of(cls, columns: Array, positions: Sequence[Array], basis: Basis) -> Self:
        starts = np.cumsum([0, *map(len, positions)])[:-1]
        return cls(columns, starts - basis.starts[columns], np.concatenate([*positions, [0.0]]))

    def from_zero(self, basis: Basis) -> tuple["Chart", Array]:
        """With each axis moved to start at 0, and the axes' lengths."""
        starts, positions = self.offsets + basis.starts[self.columns], self.positions[:-1]
        lows, highs = (end.reduceat(positions, starts) for end in (np.minimum, np.maximum))
        moved = positions - lows.repeat(np.diff(basis.starts)[self.columns])
        return self._replace(positions=np.append(moved, 0)), highs - lows

    def place(self, cells: Cells) -> Array:
        points = np.empty((len(cells.slots), len(self.columns)))
        in_blocks(lambda rows: _place(cells.take(rows), self, points[rows]), points)
        return points

    def place_in_tiles(self, cells: Cells, rows: Array) -> Array:
        """Some of the rows, side by side in float32."""
        tiles = tiled_zeros(count_tiles(len(rows)), len(self.columns), np.float32)
        _place_in_tiles(cells, rows, self, tiles)
        return tiles


def effect_axes(basis: Basis, shares: Array, effects: Array) -> Space:
    """Each cell is its fitted effect. Many classes' effects are cut down to their main directions."""
    axes = []
    for column in range(len(basis.is_amount)):
        own, mass = effects[basis.slots_of(column)], shares[basis.slots_of(column)]
        if own.shape[1] > 1:
            centred = (own - mass @ own) * np.sqrt(mass)[:, None]
            own = own @ np.linalg.svd(centred, full_matrices=False)[2][:_MOST_AXES_OF_EFFECTS].T
        axes += [Axis(column, positions) for positions in own.T]
    return Space.of(axes, basis, shares)


def effect_space(basis: Basis, shares: Array, effects: Array) -> Space:
    return effect_axes(basis, shares, effects).normalised()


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
