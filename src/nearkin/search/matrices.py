"""The distance between every pair of rows."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.memory import require_memory
from nearkin.compiled.threads import Job, with_threads
from nearkin.compiled.tiles import Array
from nearkin.measures import FittedMeasure, Metric, fit_metric
from nearkin.measures.formulas import Formula, Rows, as_plain, is_plain
from nearkin.measures.inputs import reading
from nearkin.search.blocks import measure_block
from nearkin.search.devices import check_device, check_measure, gpu_block
from nearkin.search.routes import CYCLES_PER_CALL
from nearkin.tables import as_matrix, is_sparse

_MOST_PAIRS_PER_TASK = 2**19
_CONVERTED_VALUES = 2**17
_GPU_PAIRS = 2**22
_LEAST_COST_TO_MIRROR = 36  # a cheaper distance is quicker to work out again than to copy across


def _allocate(shape: tuple[int, ...]) -> Array:
    remedy = (
        f"Pass out=numpy.lib.format.open_memmap(path, 'w+', shape={shape}), call pairwise on blocks of X "
        "with a fitted measure, or use Index for the nearest rows."
    )
    require_memory(8 * math.prod(shape), "These distances", remedy)
    return np.empty(shape)


def _checked(out: Any, shape: tuple[int, ...], *inputs: Any) -> Array:
    if (
        not isinstance(out, np.ndarray)
        or out.dtype not in (np.float64, np.float32)
        or not out.flags.writeable
    ):
        raise TypeError("out must be a writable NumPy array or memory map of float64 or float32.")
    if out.shape != shape:
        raise ValueError(f"out must have the shape {shape}, not {out.shape}.")
    if any(isinstance(rows, np.ndarray) and np.may_share_memory(out, rows) for rows in inputs):
        raise ValueError("out shares memory with the rows, and would overwrite them. Give it its own array.")
    return np.asarray(out)


@kernel
def _condense(block: Array, top: int, left: int, rows: int, out: Array) -> None:
    """Copy those of a block's pairs that are above the diagonal to their places in a condensed matrix."""
    for row in range(top, top + len(block)):
        first = max(left, row + 1)
        pairs = block[row - top][first - left :]
        places = out[row * rows - (row + 1) * (row + 2) // 2 + first :]
        for at in range(len(pairs)):
            places[at] = pairs[at]


def fill_matrix(
    formula: Formula, queries: Rows, rows: Rows, out: Array, job: Job, halved: bool = False
) -> None:
    """With ``halved``, the queries are the rows, and what is below the diagonal is copied or left out."""
    pairs = min(_MOST_PAIRS_PER_TASK, 1 + int(CYCLES_PER_CALL / 2 / formula.cost(rows.shape[1])))
    measure: Callable[..., None] = partial(measure_block, formula)
    longest = pairs  # of a task's sides
    if job.device == "cuda":
        from nearkin.search.gpu.blocks import CardBlocks  # which loads PyTorch

        measure, pairs = CardBlocks(formula, rows.shape[1]).measure, _GPU_PAIRS
        longest = gpu_block(rows.shape[1])
    # A task's queries share the work of laying its rows out. Half of a block on the diagonal is wasted.
    tallest = max(32, len(rows) // 16) if halved else max(1, len(queries))
    height = min(tallest, longest, max(math.isqrt(pairs) // 2 + 1, pairs // len(rows)))
    width = max(height if halved else 1, min(pairs // height, longest))
    if height < len(queries):
        rows = as_plain(rows)
    elif not is_plain(rows):  # each row is met once, so it is converted while it is in cache
        width = min(width, 1 + _CONVERTED_VALUES // rows.shape[1])
    in_place = out.ndim == 2 and out.dtype == np.float64 and out.flags.carray

    def fill(corner: tuple[int, int]) -> None:
        top, left = corner
        down, across = slice(top, top + height), slice(left, left + width)
        some, others = queries[down], as_plain(rows[across])
        block = out[down] if in_place else np.empty((len(some), len(others)))
        measure(some, others, np.arange(len(others), dtype=np.int32), block, left if in_place else 0)
        if out.ndim == 1:
            _condense(block, top, left, len(rows), out)
            return
        if not in_place:
            out[down, across] = block
        if halved:
            beyond = slice(max(left, top + height), left + width)
            out[beyond, down] = out[down, beyond].T

    tops = range(0, len(queries), height)
    job.run(fill, [(top, left) for top in tops for left in range(top if halved else 0, len(rows), width)])


def encode_both(X: Any, Y: Any, metric: Metric, argument: str = "X") -> tuple[FittedMeasure, Rows, Rows]:
    """The measure as fitted on ``Y``, or on ``X`` alone, the plain queries, and the rows."""
    if is_sparse(X) and not isinstance(metric, FittedMeasure) and (dense := as_matrix(Y)) is not None:
        from scipy.sparse import csr_array

        Y = csr_array(dense)  # so that X need not be made dense
    measure, rows = fit_metric(metric, X if Y is None else Y)
    if Y is None:
        rows = as_plain(rows)
        return measure, rows, rows
    with reading(argument):
        measure, rows, queries = measure.encode_beside(rows, X)
    return measure, as_plain(queries), rows


def pairwise(
    X: Any,
    Y: Any = None,
    metric: Metric = "auto",
    condensed: bool = False,
    *,
    out: Array | None = None,
    n_jobs: int | None = None,
    device: str = "cpu",
) -> Array:
    """The distance between each row of ``X`` and each row of ``Y``, shaped ``(len(X), len(Y))``.

    Column kinds and statistics come from ``Y``, or from ``X`` when it is alone, and each distance is
    the one that ``Index(Y)`` reports. With ``X`` alone the diagonal is 0, and ``condensed`` gives only
    the pairs above it, in the order of SciPy's ``pdist``. ``out`` is a float64 or float32 array to
    fill, such as a memory map. Without it, a matrix too large for the free memory is a MemoryError.
    ``device="cuda"`` works the same numbers out on an NVIDIA GPU.

    >>> import nearkin as nk
    >>> nk.pairwise([[0, 0], [3, 4], [6, 8]], condensed=True)
    array([ 5., 10.,  5.])
    """
    if condensed and Y is not None:
        raise ValueError(
            "condensed=True is for the pairs within one table. Leave out Y, or use condensed=False."
        )
    check_device(device)
    measure, queries, rows = with_threads(n_jobs, encode_both, X, Y, metric)
    check_measure(device, measure)
    shape = (len(rows) * (len(rows) - 1) // 2,) if condensed else (len(queries), len(rows))
    matrix = _allocate(shape) if out is None else _checked(out, shape, X, Y)
    worth_mirroring = (
        "symmetry" in measure.measure.laws and measure.formula.cost(rows.shape[1]) >= _LEAST_COST_TO_MIRROR
    )
    fill_matrix(
        measure.formula,
        queries,
        rows,
        matrix,
        measure.job(n_jobs, device),
        halved=condensed or (Y is None and worth_mirroring),
    )
    if Y is None and not condensed and measure.is_built_in:
        np.fill_diagonal(matrix, 0)
    return matrix if out is None else out
