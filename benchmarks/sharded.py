"""Two workers of one thread against one index on two threads, and a table that outgrows the workers."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import dask.array as da
import numpy as np
import pyarrow as pa
from distributed import Client, LocalCluster
from pyarrow import parquet

import nearkin as nk
from benchmarks import data
from benchmarks.agreement import Disagreement
from benchmarks.machine import Settings
from benchmarks.race import ROUNDS, settle, timed
from benchmarks.results import Row, Target
from nearkin.distributed import ShardedIndex
from nearkin.distributed.cluster import local_cluster

SECTION = "Dask"
ROWS = 5_000_000
WORKER_BYTES, FILE_ROWS, COLUMNS = 10**9, 500_000, 16

# The client's peak is read from /proc, since a child's ru_maxrss starts at its parent's.
SEARCH = """
import pathlib, sys, time, numpy
from distributed import Client, LocalCluster
from nearkin.distributed import ShardedIndex
with Client(sys.argv[1]):
    start = time.perf_counter()
    index = ShardedIndex(sys.argv[2])
    distances, ids = index.query(numpy.load(sys.argv[3]))
    seconds = time.perf_counter() - start
numpy.save(sys.argv[4], ids)
print(seconds, pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@contextmanager
def cluster_of(**settings: int) -> Iterator[LocalCluster]:
    """Dask sets this process's own OMP_NUM_THREADS to 1, which would slow the cases that follow."""
    with patch.dict(os.environ), local_cluster(**settings) as cluster:
        yield cluster


def against_one_index(
    kind: str, columns: int, n_queries: int, n_parts: int, case: str, settings: Settings
) -> Iterator[Row]:
    rows, queries = np.split(data.points(kind, ROWS + n_queries, columns, "float32"), [ROWS])
    with TemporaryDirectory() as folder, cluster_of(n_workers=2) as cluster, Client(cluster):
        np.save(file := Path(folder, "rows.npy"), rows)
        size = ROWS // n_parts
        array = da.map_blocks(
            partial(_block_of, file, size), chunks=((size,) * n_parts, (columns,)), meta=rows[:0]
        )
        indexes = ShardedIndex(array), nk.Index(rows, n_jobs=2)
        best, answers = [np.inf, np.inf], [None, None]
        for _ in range(ROUNDS):  # The first finishes the builds.
            for at, index in enumerate(indexes):
                settle()
                seconds, answers[at] = timed(partial(index.query, queries))
                best[at] = min(best[at], seconds)
    if not all(map(np.array_equal, *answers)):
        raise Disagreement("the shards and the index found different rows")
    yield Row(SECTION, case, best[0], "`Index` on two threads", best[1], (Target(0.8),))


def _block_of(file: Path, size: int, block_id: tuple[int, int] = (0, 0)) -> np.ndarray:
    return np.array(np.load(file, mmap_mode="r")[block_id[0] * size :][:size])


def past_memory(case: str, settings: Settings) -> Iterator[Row]:
    n_files = -(-4 * 2 * WORKER_BYTES // (8 * COLUMNS * FILE_ROWS))
    rng, names = np.random.default_rng(0), [f"x{column}" for column in range(COLUMNS)]
    with TemporaryDirectory() as name, cluster_of(n_workers=2, memory_limit=WORKER_BYTES) as cluster:
        folder, wanted = Path(name), {}
        for part in ("whole", "tenth"):
            (folder / part).mkdir()
        for number in range(n_files):
            rows = rng.normal(size=(FILE_ROWS, COLUMNS))
            # Each query lies next to one row, so its nearest is known with no search.
            wanted |= {
                number * FILE_ROWS + at: rows[at] + 1e-3 for at in range(0, FILE_ROWS, FILE_ROWS // 10)
            }
            file = folder / "whole" / f"{number}.parquet"
            parquet.write_table(pa.table([*rows.T], names), file, use_dictionary=False, compression="none")
            if number < n_files // 10:
                os.link(file, folder / "tenth" / file.name)
        np.save(folder / "queries.npy", [*wanted.values()])
        workers, runs = {worker.pid for worker in cluster.workers.values()}, []
        for part in ("tenth", "whole"):
            arguments = cluster.scheduler_address, folder / part, folder / "queries.npy", folder / "ids.npy"
            done = subprocess.run(
                [sys.executable, "-c", SEARCH, *arguments], stdout=subprocess.PIPE, check=True
            )
            runs.append([float(word) for word in done.stdout.split()])
        if np.load(folder / "ids.npy")[:, 0].tolist() != list(wanted):
            raise Disagreement("a query's nearest row was not found")
        if workers != {worker.pid for worker in cluster.workers.values()}:
            raise Disagreement("a worker was restarted")
    (few_seconds, few_peak), (seconds, peak) = runs
    label, fewer = (
        f"{n_files * FILE_ROWS:,} rows, {len(wanted):,} queries",
        f"{n_files // 10 * FILE_ROWS:,} rows",
    )
    yield Row(SECTION, f"{case}: {label}", seconds, fewer, few_seconds, is_budget=True)
    yield Row(
        SECTION, f"{case}: the client's peak", peak / 1024, fewer, few_peak / 1024, (Target(1.1),), "MB", True
    )


CASES = [
    *(
        (
            f"{kind}, {columns} columns, {queries:,} queries, {parts} parts",
            partial(against_one_index, kind, columns, queries, parts),
        )
        for kind, columns, queries in (("normal", 64, 8192), ("normal", 16, 16384), ("normal", 3, 1_000_000))
        for parts in (2, 20)
    ),
    ("8 GB on two workers of 1 GB", past_memory),
]
