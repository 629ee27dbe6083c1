"""The four counts that every binary measure is made of."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearkin.compiled.decorators import kernel, specialised
from nearkin.compiled.memory import require_memory
from nearkin.compiled.tiles import Array
from nearkin.measures.binary import BinaryMeasure
from nearkin.measures.bits import COUNT, CountsFormula, count_flags
from nearkin.measures.sparse import SparseRows
from nearkin.search.matrices import encode_both, fill_matrix
from nearkin.search.pairs import as_plain_pair
from nearkin.tables import as_row


class BinaryCounts(NamedTuple):
    both: Any
    only_x: Any
    only_y: Any
    neither: Any


class _Unshared(BinaryMeasure):
    """The number of columns that are not a shared 1."""

    name = "binary"

    def counts_formula(self, bits: int) -> CountsFormula:
        return CountsFormula(bits, COUNT, zeros_differ=1.0)


@kernel
def _count_pair(x: Array, y: Array) -> tuple[int, int, int, int]:
    """The first count is -1 unless every value is 0 or 1."""
    both, in_x, in_y, are_flags = count_flags(x, y)
    return both if are_flags else -1, in_x - both, in_y - both, len(x) - in_x - in_y + both


@functools.cache
def _counter(dtype: type) -> Callable[[Array, Array], tuple[int, int, int, int]]:
    return specialised(_count_pair, np.empty(2, dtype), np.empty(2, dtype))


def _count_plain_pair(x: Array, y: Array) -> BinaryCounts | None:
    dtype = bool if x.dtype.kind == y.dtype.kind == "b" else float
    counts = _counter(dtype)(np.ascontiguousarray(x, dtype), np.ascontiguousarray(y, dtype))
    return tuple.__new__(BinaryCounts, counts) if counts[0] >= 0 else None


def _is_one_row(data: Any) -> bool:
    if isinstance(data, list | tuple | dict):
        return all(map(np.isscalar, data.values() if isinstance(data, dict) else data)) and len(data) > 0
    return len(getattr(data, "shape", ())) == 1


def binary_counts(X: Any, Y: Any, *, packed: bool | int = False, n_jobs: int | None = None) -> BinaryCounts:
    """How many columns are 1 in both rows, in only the first, in only the second, and in neither.

    Two rows give four numbers. Two tables give four matrices, shaped ``(len(X), len(Y))``. ``packed`` is
    as for the binary measures.

    >>> import nearkin as nk
    >>> nk.binary_counts([1, 1, 1, 0, 0], [1, 0, 0, 0, 0])
    BinaryCounts(both=1, only_x=2, only_y=0, neither=2)
    """
    pair = as_plain_pair(X, Y) if packed is False and n_jobs is None else None
    if pair and (counts := _count_plain_pair(*pair)):
        return counts
    is_pair = _is_one_row(X) and _is_one_row(Y)
    X, Y = (as_row(data) if _is_one_row(data) else data for data in (X, Y))
    measure, queries, rows = encode_both(X, Y, _Unshared(packed=packed))
    formula: Any = measure.formula
    bits = rows.width if isinstance(rows, SparseRows) else formula.bits
    in_x, in_y = (side.lengths if isinstance(side, SparseRows) else side[:, -1] for side in (queries, rows))
    require_memory(40 * len(queries) * len(rows), "These counts", "Count a block of X at a time.")
    unshared = np.empty((len(queries), len(rows)))
    fill_matrix(formula, queries, rows, unshared, measure.job(n_jobs))
    both = bits - unshared.astype(np.int64)
    only_x, only_y = in_x[:, None] - both, in_y - both
    counts = BinaryCounts(both, only_x, only_y, bits - in_y - only_x)
    return BinaryCounts(*(int(count[0, 0]) for count in counts)) if is_pair else counts
