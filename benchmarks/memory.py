"""What an index keeps and what a search borrows, by tracemalloc, which sees NumPy's and Numba's arrays."""

import gc
import tracemalloc
from collections.abc import Iterator
from typing import Any

import nearkin as nk
from benchmarks import data
from benchmarks.machine import Settings
from benchmarks.results import Row, Target

MB = 1e6


def search_memory(index: Any, queries: Any) -> tuple[int, int]:
    """The bytes of a search's results, and its peak beyond them."""
    before, _ = tracemalloc.get_traced_memory()
    tracemalloc.reset_peak()
    results = sum(part.nbytes for part in index.query(queries, k=10))
    return results, tracemalloc.get_traced_memory()[1] - before - results


def memory(metric: str, columns: int, dtype: str, case: str, settings: Settings) -> Iterator[Row]:
    count = settings.rows + 10 * settings.queries
    if metric == "gower":
        table = data.mixed_frame(count, 0.05)
        # Strings as objects, since tracemalloc cannot see Arrow's buffers.
        table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), object))
    else:
        table = data.points("normal", count, columns, dtype)
    rows, many = table[: settings.rows], table[settings.rows :]
    few = many[: settings.queries]
    nk.Index(rows, metric=metric).query(few, k=10)  # Imports and compiled code are not the index's.

    tracemalloc.start()
    try:
        # From a copy, so that the rows count if the index holds on to them.
        index = nk.Index(rows.copy(), metric=metric, n_jobs=settings.threads)
        index.query(few, k=10)
        gc.collect()
        kept, _ = tracemalloc.get_traced_memory()
        _, few_peak = search_memory(index, few)
        many_results, many_peak = search_memory(index, many)
    finally:
        tracemalloc.stop()

    def row(what: str, ours: int, against: str, budget: int, *targets: Target) -> Row:
        return Row(
            "Memory", f"{case}: {what}", ours / MB, against, budget / MB, targets, "MB", is_budget=True
        )

    yield row("index", kept, "the data as float64", 8 * rows.size, Target(2))
    yield row(f"{len(few):,} queries", few_peak, "a full matrix", 8 * len(few) * len(rows))
    allowance = few_peak + many_results
    yield row(f"{len(many):,} queries", many_peak, "the peak above, plus queries x k", allowance, Target(1))
