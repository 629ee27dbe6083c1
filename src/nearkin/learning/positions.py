"""Arithmetic on positions in arrays, which NumPy has no single call for."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]

_SPARE_MARKS = 2**18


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


def distinct_integers(keys: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    """Return the distinct keys in order, and each key's position among them.

    >>> distinct_integers(np.array([7, 2, 7]))
    (array([2, 7]), array([1, 0, 1]))
    """
    # Marking is several times as fast as sorting, until most of the marks would go unused.
    if not len(keys) or keys.min() < 0 or (high := int(keys.max())) > 8 * len(keys) + _SPARE_MARKS:
        return np.unique(keys, return_inverse=True)
    is_held, positions = np.zeros(high + 1, bool), np.empty(high + 1, np.int64)
    is_held[keys] = True
    distinct = is_held.nonzero()[0]
    positions[distinct] = np.arange(len(distinct))
    return distinct.astype(keys.dtype, copy=False), positions.take(keys)
