"""Whether probabilities put rows in a useful order (lift), and mean what they say (calibration)."""

import math
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.learning.sheets import Sheet

Array = NDArray[Any]
Side = Literal["left", "right"]

_SLACK = 1e-9  # rounding can take a probability this far out of its range
_BINS = 4096


@dataclass(frozen=True, eq=False, repr=False)
class Lift:
    """Rows ranked by probability and cut into equal groups, likeliest first. It prints as a table."""

    rows: Array
    positives: Array
    """In each group. Fractional where a group's edge cuts through rows of equal probability."""

    @property
    def rate(self) -> Array:
        """The share of each group that is positive."""
        rate: Array = self.positives / self.rows
        return rate

    @property
    def base_rate(self) -> float:
        return float(math.fsum(self.positives.tolist()) / sum(self.rows.tolist()))

    @property
    def lift(self) -> Array:
        """Each group's rate, as a multiple of the rate in all rows."""
        return self.rate / self.base_rate

    @property
    def depth(self) -> Array:
        """The share of all rows that lie in each group or above it."""
        depth: Array = self.rows.cumsum() / self.rows.sum()
        return depth

    @property
    def gain(self) -> Array:
        """The share of all positives that lie in each group or above it."""
        gain: Array = self.positives.cumsum() / self.positives.sum()
        return gain

    def sheet(self) -> Sheet:
        groups = zip(self.depth, self.rows, self.rate, self.lift, self.gain, strict=True)
        lines = [
            [f"{depth:.0%}", f"{rows:,}", f"{rate:.1%}", f"{lift:.2f}", f"{gain:.0%}"]
            for depth, rows, rate, lift, gain in groups
        ]
        return Sheet([], [["top", "rows", "rate", "lift", "gain"], *lines])

    def __repr__(self) -> str:
        return repr(self.sheet())


@dataclass(frozen=True, eq=False, repr=False)
class Reliability:
    """Rows in bins of like probability, lowest first, with what happened in each. It prints as a table."""

    rows: Array
    predicted: Array
    """The mean probability in each bin."""
    observed: Array
    """The share of each bin that is positive."""
    brier_score: float

    @property
    def error(self) -> float:
        """The mean gap between what was predicted and what was observed."""
        return float(np.average(np.abs(self.predicted - self.observed), weights=self.rows))

    @property
    def interval(self) -> tuple[Array, Array]:
        """The low and high end of each bin's true rate: Wilson's 95% interval."""
        pull = 1.96**2 / self.rows
        centre = self.observed + pull / 2
        reach = np.sqrt(pull * self.observed * (1 - self.observed) + pull**2 / 4)
        return (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)

    def sheet(self) -> Sheet:
        bins = zip(self.predicted, self.observed, self.rows, strict=True)
        lines = [[f"{predicted:.1%}", f"{observed:.1%}", f"{rows:,}"] for predicted, observed, rows in bins]
        return Sheet([], [["predicted", "observed", "rows"], *lines])

    def __repr__(self) -> str:
        return repr(self.sheet())


def lift_table(positive: ArrayLike, probabilities: ArrayLike, groups: int = 10) -> Lift:
    """Return the lift and the gains in each decile, or in another number of groups.

    `positive` says which rows had the outcome. Rows of equal probability share their positives evenly,
    so the order of the rows never matters. Any score serves as a probability here.

    >>> lift_table([True, False, True, False], [0.9, 0.5, 0.5, 0.1], groups=2)
    top   rows  rate   lift  gain
    50%   2     75.0%  1.50  75%
    100%  2     25.0%  0.50  100%
    """
    flags, chances = _checked(positive, probabilities, groups)
    if not np.count_nonzero(flags):
        raise ValueError("No row is positive, so there is no lift to measure.")
    groups = min(groups, len(flags))
    beneath = np.array([len(flags) - round(edge * (len(flags) / groups)) for edge in range(groups + 1)])
    ranking = _Ranking(flags, chances, beneath)
    # Each edge cuts a run of equal chances, whose positives lie evenly along it.
    (first, lower), (past, up_to) = ranking.counts("left"), ranking.counts("right")
    missed = lower + (up_to - lower) * (beneath - first) / (past - first)
    return Lift(beneath[:-1] - beneath[1:], missed[:-1] - missed[1:])


class _Ranking:
    """What lies beneath the chances that have some ranks, counted from the lowest.

    Of many rows, only those are sorted that share a bin of a histogram with one of those chances.
    """

    def __init__(self, flags: Array, chances: Array, ranks: Array) -> None:
        self._all_chances, self._bins = chances, _binned(chances)
        if self._bins is not None:
            rows = np.bincount(self._bins)
            self._cut_bins = rows.cumsum().searchsorted(ranks, "right").clip(max=_BINS)
            self._is_cut = np.bincount(self._cut_bins, minlength=_BINS + 1) > 0
            positives = np.bincount(self._bins.compress(flags), minlength=_BINS + 1)
            self._rows, self._positives = self._unsorted(rows), self._unsorted(positives)
            kept = np.flatnonzero(self._is_cut.take(self._bins))
            flags, chances, ranks = flags[kept], chances[kept], ranks - self._rows
        self._in_order, self._of_positives = chances.copy(), chances.compress(flags)
        self._in_order.sort()
        self._of_positives.sort()
        self._cuts = self._in_order.take(ranks, mode="clip")

    def _unsorted(self, by_bin: Array) -> Array:
        """The total beneath each cut, in the bins that are not sorted."""
        return np.asarray((by_bin * ~self._is_cut).cumsum()[self._cut_bins])

    def counts(self, side: Side) -> tuple[Array, Array]:
        """The rows and the positives beneath each cut. On its right, those at the cut count too."""
        rows, positives = (
            self._in_order.searchsorted(self._cuts, side),
            self._of_positives.searchsorted(self._cuts, side),
        )
        return (rows, positives) if self._bins is None else (rows + self._rows, positives + self._positives)

    def sums(self, side: Side) -> Array:
        """Of those rows' chances."""
        sums = np.append(0, self._in_order.cumsum())[self._in_order.searchsorted(self._cuts, side)]
        return (
            sums if self._bins is None else sums + self._unsorted(np.bincount(self._bins, self._all_chances))
        )


def _binned(chances: Array) -> Array | None:
    """Each row's bin, from 0 to _BINS, if they are so many that a histogram pays."""
    if len(chances) < 2 * _BINS:
        return None
    low = float(chances.min())
    if not 0 < (span := float(chances.max()) - low) < np.inf:
        return None
    return ((chances - low) / span * _BINS).astype(np.intp)


def calibration_table(positive: ArrayLike, probabilities: ArrayLike, bins: int = 10) -> Reliability:
    """Return the predicted and the observed rate, in bins of about equal size.

    Rows of equal probability stay together, so there may be fewer bins than were asked for.

    >>> calibration_table([0, 0, 0, 1, 1, 1], [0.2, 0.2, 0.2, 0.2, 0.9, 0.9])
    predicted  observed  rows
    20.0%      25.0%     4
    90.0%      100.0%    2
    """
    flags, chances = _checked(positive, probabilities, bins)
    brier, ideals = brier_score(flags, chances), np.arange(1, bins) * len(flags) // bins
    ranking = _Ranking(flags, chances, np.append(ideals, len(flags)))
    # Each is the rows, the positives and the sum of chances beneath a place where a bin could start.
    firsts, pasts = (np.column_stack([*ranking.counts(side), ranking.sums(side)]) for side in get_args(Side))
    starts = [np.zeros(3)]
    for ideal, first, past in zip(ideals, firsts, pasts, strict=False):
        start = first if ideal - first[0] <= past[0] - ideal else past
        # The sliver beside a large tie would show only chance.
        if min(start[0] - starts[-1][0], len(flags) - start[0]) >= len(flags) / bins / 2:
            starts.append(start)
    rows, positives, sums = np.diff([*starts, pasts[-1]], axis=0).T
    return Reliability(rows.astype(np.int64), sums / rows, positives / rows, brier)


def brier_score(positive: ArrayLike, probabilities: ArrayLike) -> float:
    """Return the mean squared gap between each probability and what happened, 1 or 0."""
    flags, chances = _checked(positive, probabilities)
    if chances.min() < -_SLACK or chances.max() > 1 + _SLACK:
        row = ((chances < -_SLACK) | (chances > 1 + _SLACK)).argmax()
        raise ValueError(f"A probability lies between 0 and 1, but row {row} has {chances[row]}.")
    misses = chances - flags
    return float(np.square(misses, out=misses).mean())


def _checked(positive: ArrayLike, probabilities: ArrayLike, parts: int = 1) -> tuple[Array, Array]:
    flags, chances = _as_array(positive), _as_array(probabilities).astype(np.float64, copy=False)
    if flags.ndim != 1 or flags.shape != chances.shape or not len(flags):
        raise ValueError(
            f"Give one outcome and one probability for each row, not shapes {flags.shape} and "
            f"{chances.shape}. Of predict_proba's result, take the positive class's column."
        )
    if flags.dtype != bool and not set(flags.tolist()) <= {0, 1}:
        raise ValueError("The outcomes must be True or False. Compare labels first, as in y == 'Yes'.")
    if np.count_nonzero(np.isnan(chances)):
        raise ValueError(f"Row {np.isnan(chances).argmax()} has no probability. Leave it out.")
    if parts < 1:
        raise ValueError(f"The rows cannot be cut into {parts} parts. Ask for 1 or more.")
    return flags.astype(bool, copy=False), chances


def _as_array(cells: Any) -> Array:
    """NumPy takes several times as long over a series, which it first asks for much that it lacks."""
    return np.asarray(cells.__array__() if hasattr(cells, "__array__") else cells)
