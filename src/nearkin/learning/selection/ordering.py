"""An order of rows that depends only on their content."""

import numpy as np

from nearkin.compiled.threads import current_job
from nearkin.compiled.tiles import Array
from nearkin.learning.ballots import Integers
from nearkin.learning.weightings import Floats

_BLOCK_ROWS = 2**15


def order_by_content(columns: Floats, outcomes: Array, names: list[str]) -> Integers:
    """Return an order of the rows that depends on neither their given order nor that of the columns.

    Each column gets a key: a hash of its cells, each mixed with a hash of its row. Sums ignore order,
    and the second round tells apart columns that have the same values for each outcome. Rows are then
    sorted by a hash of their cells, each mixed with its column's rank by that key.
    """
    outcome_keys = _scramble(_bits(outcomes))
    row_keys = _row_keys(columns, _column_keys(columns, outcome_keys), outcome_keys)
    ranked = np.lexsort((np.array(names), _column_keys(columns, row_keys)))
    return _sorting(_row_keys(columns, _scramble(_bits(ranked.argsort() + 1)), outcome_keys))


def _column_keys(columns: Floats, row_keys: Array) -> Array:
    sums = np.empty((-(-len(row_keys) // _BLOCK_ROWS), len(columns)), np.uint64)

    def add_up(rows: slice) -> None:
        sums[rows.start // _BLOCK_ROWS] = [_mixed(cells, row_keys[rows]).sum() for cells in columns[:, rows]]

    current_job().run_slices(add_up, len(row_keys), _BLOCK_ROWS)
    return np.asarray(sums.sum(axis=0))


def _row_keys(columns: Floats, column_keys: Array, outcome_keys: Array) -> Array:
    keys = outcome_keys.copy()

    def add_up(rows: slice) -> None:
        for cells, key in zip(columns[:, rows], column_keys, strict=True):
            keys[rows] += _mixed(cells, key)

    current_job().run_slices(add_up, len(keys), _BLOCK_ROWS)
    return keys


def _sorting(keys: Array) -> Integers:
    """As `argsort`, in half the time. With places for their last bits, keys sort into nearly that order."""
    places = np.uint64(2 ** len(keys).bit_length() - 1)
    order: Integers = (np.sort(keys & ~places | np.arange(len(keys), dtype=np.uint64)) & places).view(
        np.int64
    )
    return order.take(keys.take(order).argsort(kind="stable"))


def _mixed(cells: Floats, keys: Array) -> Array:
    bits = _bits(cells)
    bits ^= keys
    return _scramble(bits)


def _bits(numbers: Array) -> Array:
    """A copy, with -0.0 as 0.0. Which of them a column's least value is can hang on the order of its rows."""
    return np.asarray(numbers + 0.0, np.float64).view(np.uint64)


def _scramble(bits: Array) -> Array:
    """In place."""
    for _ in range(3):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0x9E3779B97F4A7C15)
    return bits
