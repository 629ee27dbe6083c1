"""Whether probabilities put rows in a useful order (lift), and mean what they say (calibration)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.learning.sheets import Sheet

Array = NDArray[Any]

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
        return float(self.positives.sum() / self.rows.sum())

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
    if not flags.any():
        raise ValueError("No row is positive, so there is no lift to measure.")
    groups = min(groups, len(flags))
    edges = (np.arange(groups + 1) * (len(flags) / groups)).round().astype(np.int64)
    beneath = len(flags) - edges
    flags, chances, beneath, passed = _near_cuts(flags, chances, beneath)
    in_order, of_positives = np.sort(chances), np.sort(chances.compress(flags))
    # Each edge cuts a run of equal chances, whose positives lie evenly along it.
    cuts = in_order.take(beneath, mode="clip")
    first, past = in_order.searchsorted(cuts), in_order.searchsorted(cuts, "right")
    lower, up_to = of_positives.searchsorted(cuts), of_positives.searchsorted(cuts, "right")
    missed = passed + lower + (up_to - lower) * (beneath - first) / (past - first)
    return Lift(edges[1:] - edges[:-1], missed[:-1] - missed[1:])


def _near_cuts(flags: Array, chances: Array, beneath: Array) -> tuple[Array, Array, Array, Array | int]:
    """Drop the rows that need no sorting, since no cut falls in their bin of a histogram.

    Also returns how many of the remaining rows, and of the dropped positives, lie beneath each cut.
    """
    if len(flags) < _BINS * 2:
        return flags, chances, beneath, 0
    low = float(chances.min())
    span = float(chances.max()) - low
    if not 0 < span < np.inf:
        return flags, chances, beneath, 0
    bins = ((chances - low) / span * _BINS).astype(np.intp)
    rows, positives = np.bincount(bins), np.bincount(bins.compress(flags), minlength=_BINS + 1)
    cut_bins = rows.cumsum().searchsorted(beneath, "right").clip(max=_BINS)
    rows[cut_bins] = positives[cut_bins] = 0
    kept = np.flatnonzero((rows == 0).take(bins))
    return flags[kept], chances[kept], beneath - rows.cumsum()[cut_bins], positives.cumsum()[cut_bins]


def calibration_table(positive: ArrayLike, probabilities: ArrayLike, bins: int = 10) -> Reliability:
    """Return the predicted and the observed rate, in bins of about equal size.

    Rows of equal probability stay together, so there may be fewer bins than were asked for.

    >>> calibration_table([0, 0, 0, 1, 1, 1], [0.2, 0.2, 0.2, 0.2, 0.9, 0.9])
    predicted  observed  rows
    20.0%      25.0%     4
    90.0%      100.0%    2
    """
    flags, chances = _checked(positive, probabilities, bins)
    in_order = np.sort(chances)
    starts = [0]
    for ideal in np.arange(1, bins) * len(flags) // bins:
        first, past = in_order.searchsorted(in_order[ideal]), in_order.searchsorted(in_order[ideal], "right")
        start = int(first if ideal - first <= past - ideal else past)
        # The sliver beside a large tie would show only chance.
        if min(start - starts[-1], len(flags) - start) >= len(flags) / bins / 2:
            starts.append(start)
    rows = np.diff([*starts, len(flags)])
    of_positives = np.sort(chances.compress(flags))
    positives = np.diff(of_positives.searchsorted(in_order[starts]), append=len(of_positives))
    predicted = np.add.reduceat(in_order, starts) / rows
    return Reliability(rows, predicted, positives / rows, brier_score(flags, chances))


def brier_score(positive: ArrayLike, probabilities: ArrayLike) -> float:
    """Return the mean squared gap between each probability and what happened, 1 or 0."""
    flags, chances = _checked(positive, probabilities)
    if chances.min() < -_SLACK or chances.max() > 1 + _SLACK:
        row = ((chances < -_SLACK) | (chances > 1 + _SLACK)).argmax()
        raise ValueError(f"A probability lies between 0 and 1, but row {row} has {chances[row]}.")
    misses = chances - flags
    return float(np.square(misses, out=misses).mean())


def _checked(positive: ArrayLike, probabilities: ArrayLike, parts: int = 1) -> tuple[Array, Array]:
    flags, chances = np.asarray(positive), np.asarray(probabilities, np.float64)
    if flags.ndim != 1 or flags.shape != chances.shape or not len(flags):
        raise ValueError(
            f"Give one outcome and one probability for each row, not shapes {flags.shape} and "
            f"{chances.shape}. Of predict_proba's result, take the positive class's column."
        )
    if flags.dtype != bool and not set(flags.tolist()) <= {0, 1}:
        raise ValueError("The outcomes must be True or False. Compare labels first, as in y == 'Yes'.")
    if np.isnan(chances).any():
        raise ValueError(f"Row {np.isnan(chances).argmax()} has no probability. Leave it out.")
    if parts < 1:
        raise ValueError(f"The rows cannot be cut into {parts} parts. Ask for 1 or more.")
    return flags.astype(bool, copy=False), chances
