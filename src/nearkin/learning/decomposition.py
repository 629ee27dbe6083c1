"""The directions in which rows vary most: quickly from their products, or to the last digit from an SVD.

Products square the ratio between the largest spread and a small one, and so lose twice the digits. They
serve only where all that is asked of them stays far above their rounding.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from nearkin.compiled.threads import each_in_threads, with_threads
from nearkin.learning.blas import one_blas_thread
from nearkin.learning.weightings import Floats
from nearkin.measures.statistics import extremes

Result = TypeVar("Result")
Blocks: TypeAlias = Iterator[tuple[slice, Floats]]

_LEAST_SHARE = 1e-6  # of the sum of all squares; a spread above this keeps nine digits
_SAFE_SQUARES = 1e-200, 1e200
_SAMPLED_ROWS = 256
_BLOCK_CELLS, _LEAST_BLOCK_ROWS = 2**15, 1024  # a block stays in the cache, unless that would starve BLAS
_MANY_COLUMNS = 64  # from here, finding only the leading directions repays a slower call
_TASK_CELLS = 2**20
_MOST_COLUMNS_TO_SHARE = 128  # BLAS's own threads gain little on narrower products
_LEAST_SIZE_TO_ITERATE = 500


class Centring(NamedTuple):
    """Rows about their mean, in a unit that keeps their squares in range.

    One float64 cannot hold a mean finely enough far from 0, so it is kept as a midpoint and a remainder.
    """

    midpoints: Floats
    exponent: int  # of the unit, which as a power of two scales exactly
    remainders: Floats

    @classmethod
    def fit(cls, rows: Floats) -> Self:
        lows, highs = extremes(rows)
        radii = highs / 2 - lows / 2
        midpoints, exponent = lows + radii, int(np.frexp(radii.max())[1])
        return cls(midpoints, exponent, np.ldexp(rows - midpoints, -exponent).mean(axis=0))

    def apply(self, rows: Floats) -> Floats:
        centred: Floats = _scaled(rows - self.midpoints, -self.exponent) - self.remainders
        return centred

    def undo(self, centred: Floats) -> Floats:
        rows: Floats = _scaled(centred + self.remainders, self.exponent) + self.midpoints
        return rows

    def project(self, rows: NDArray[Any], axes: Floats, in_own_units: bool) -> Floats:
        """Return the centred rows' coordinates, with no copy of all the rows."""
        scores, across = np.empty((len(rows), len(axes))), np.ascontiguousarray(axes.T)
        offsets = np.tile(self.remainders @ across, (min(len(rows), _block_rows(rows)), 1))

        def project_some(blocks: Blocks) -> None:
            for block, shifted in blocks:
                np.matmul(_scaled(shifted, -self.exponent), across, out=scores[block])
                scores[block] -= offsets[: len(shifted)]

        _in_shifted_blocks(project_some, rows, self.midpoints)
        return _scaled(scores, self.exponent) if in_own_units else scores


class Spreads(NamedTuple):
    """Sums of squares about the mean, in the centring's unit."""

    centring: Centring
    by_column: Floats
    by_axis: Floats
    """In falling order. Past the axes that were asked for, each may be just the mean of the rest."""
    axes: Floats


def by_svd(rows: NDArray[Any]) -> Spreads:
    """With every axis, for finite rows of any magnitude."""
    centring = Centring.fit(rows)
    centred = centring.apply(rows)
    by_column = np.einsum("ij,ij->j", centred, centred)
    if len(centred) > centred.shape[1]:
        # The triangle has the same axes, and spares the left vectors, which are as large as the table.
        centred = linalg.qr(centred, mode="raw", overwrite_a=True, check_finite=False)[1]
    _, singular_values, axes = linalg.svd(centred, full_matrices=False, check_finite=False)
    return Spreads(centring, by_column, singular_values**2, _signed(axes))


def by_products(rows: NDArray[Any], count: int) -> Spreads | None:
    """With `count` axes, or None if a cell is not finite or the result would be short of digits."""
    is_tall = len(rows) > rows.shape[1]
    with np.errstate(all="ignore"):
        sample = rows[:: 1 + len(rows) // _SAMPLED_ROWS]
        midpoints = sample[0] + np.subtract(sample, sample[0], dtype=np.float64).mean(axis=0)
        if is_tall:
            remainders, products = _column_products(rows, midpoints)
            by_column = products.diagonal().copy()
        else:
            centred = rows - midpoints
            centred -= (remainders := centred.mean(axis=0))
            products, by_column = centred @ centred.T, np.einsum("ij,ij->j", centred, centred)
        whole = by_column.sum() + len(rows) * remainders @ remainders
    if not _SAFE_SQUARES[0] < whole < _SAFE_SQUARES[1]:
        return None
    leading, vectors = _leading(products, count)
    rest, n_rest = by_column.sum() - leading.sum(), len(products) - count
    if min(leading[-1], rest if n_rest else np.inf) < _LEAST_SHARE * whole:
        return None
    axes = vectors if is_tall else vectors @ centred / np.sqrt(leading)[:, None]
    by_axis = np.append(leading, np.full(n_rest, rest / max(1, n_rest)))
    return Spreads(Centring(midpoints, 0, remainders), by_column, by_axis, _signed(axes))


def _column_products(rows: NDArray[Any], midpoints: Floats) -> tuple[Floats, Floats]:
    """How far the means lie from the midpoints, and the lower triangle of products about the means."""
    ones = np.ones(_block_rows(rows))

    def sum_some(blocks: Blocks) -> tuple[Floats, Floats]:
        sums, products = np.zeros(len(midpoints)), np.zeros((len(midpoints),) * 2, order="F")
        with np.errstate(all="ignore"):  # which each thread sets for itself
            for _, shifted in blocks:
                sums += ones[: len(shifted)] @ shifted
                if len(products) <= _MOST_COLUMNS_TO_SHARE:
                    products += shifted.T @ shifted
                else:  # this holds the GIL, but adds in place
                    _add_lower_products(shifted, products)
        return sums, products

    sums, products = (
        reduce(np.add, each) for each in zip(*_in_shifted_blocks(sum_some, rows, midpoints), strict=True)
    )
    return sums / len(rows), linalg.blas.dsyr(-1 / len(rows), sums, lower=True, a=products, overwrite_a=True)


def _add_lower_products(rows: Floats, products: Floats) -> None:
    is_by_column = rows.flags.f_contiguous
    laid = rows if is_by_column else rows.T
    linalg.blas.dsyrk(1.0, laid, 1.0, products, trans=is_by_column, lower=True, overwrite_c=True)


def _block_rows(rows: NDArray[Any]) -> int:
    return int(max(_LEAST_BLOCK_ROWS, _BLOCK_CELLS // rows.shape[1]))


def _in_shifted_blocks(
    work: Callable[[Blocks], Result], rows: NDArray[Any], midpoints: Floats
) -> list[Result]:
    """Do some work on each run of blocks of the rows, less the midpoints. Blocks share their memory."""
    step = _block_rows(rows)
    # NumPy subtracts a whole block of midpoints in one loop, where one row of them takes a loop for each row.
    repeated = np.empty_like(rows[:step], np.float64)
    repeated[:] = midpoints

    def blocks(starts: range) -> Blocks:
        shifted = np.empty_like(repeated)
        for start in starts:
            own = rows[start : start + step]
            yield slice(start, start + step), np.subtract(own, repeated[: len(own)], out=shifted[: len(own)])

    starts = range(0, len(rows), step)
    if rows.size <= _TASK_CELLS or rows.shape[1] > _MOST_COLUMNS_TO_SHARE:
        return [work(blocks(starts))]
    each = _TASK_CELLS // repeated.size
    runs = [blocks(starts[at : at + each]) for at in range(0, len(starts), each)]
    with one_blas_thread():
        return with_threads(None, each_in_threads, work, runs)


def _leading(products: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues in falling order, and their vectors as rows. It reads the lower triangle."""
    size = len(products)
    if size >= max(_LEAST_SIZE_TO_ITERATE, 50 * count) and (found := _by_iteration(products, count)):
        values, vectors = found
    elif size >= max(_MANY_COLUMNS, 4 * count):
        values, vectors = linalg.eigh(products, subset_by_index=(size - count, size - 1), check_finite=False)
    else:
        values, vectors = np.linalg.eigh(products)
    return values[::-1][:count], vectors.T[::-1][:count]


def _by_iteration(products: Floats, count: int) -> tuple[Floats, Floats] | None:
    """As `eigh`, by Lanczos's method; or None if that is slow to settle, or may have passed one over."""
    size, products = len(products), np.asfortranarray(products)
    operator = LinearOperator(
        (size, size), partial(linalg.blas.dsymv, 1.0, products, lower=True), dtype=np.float64
    )
    start, width = np.random.default_rng(0).normal(size=size), 2 * count + 30
    try:
        # After so many restarts it has done about the work of `eigh`.
        values, vectors = eigsh(operator, count, which="LA", v0=start, ncv=width, maxiter=size // 3 // width)
        # If this is positive definite, every other eigenvalue lies below those that were found.
        margins = linalg.blas.dsyrk(1.0, vectors * np.sqrt(values.clip(min=0)), -1.0, products, lower=True)
        margins[np.diag_indices(size)] += values[0]
        linalg.cholesky(margins, lower=True, overwrite_a=True, check_finite=False)
    except (ArpackError, linalg.LinAlgError):
        return None
    return values, vectors


def _signed(axes: Floats) -> Floats:
    """With the largest entry of each made positive."""
    signed: Floats = axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1), None]) + 0.0
    return signed


def _scaled(numbers: Floats, exponent: int) -> Floats:
    return np.ldexp(numbers, exponent) if exponent else numbers
