"""Arithmetic on positions in arrays, which NumPy has no single call for."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]


def run_positions(ends: Integers, lengths: Integers) -> Integers:
    """List every position in some runs of positions.

    >>> run_positions(ends=np.array([9, 3]), lengths=np.array([2, 3]))
    array([7, 8, 0, 1, 2])
    """
    positions: Integers = (ends - lengths.cumsum()).repeat(lengths)
    positions += np.arange(len(positions))
    return positions


def spread_runs(ends: Integers, lengths: Integers) -> tuple[Integers, Integers]:
    """The number of each such position's run, and the positions."""
    return np.arange(len(lengths)).repeat(lengths), run_positions(ends, lengths)
