"""Builds and searches a large K-D-B tree, in a process that imports no more than a user's would."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import numpy as np

import nearkin as nk

K, REACH, BLOCK = 10, 0.005, 250_000
STATUS = Path("/proc/self/status")


def blocks(rows: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    for start in range(0, rows, BLOCK):
        yield rng.random((min(BLOCK, rows - start), 3))


def main(folder: Path, rows: int, count: int, threads: int) -> None:
    start, queries = perf_counter(), np.random.default_rng(1).random((count, 3))
    with nk.Index(blocks(rows), algorithm="kdb_tree", n_jobs=threads, path=folder / "huge.kdb") as index:
        built = perf_counter() - start
        distances, ids = index.query(queries, K)
        windows = index.query_box(queries - REACH, queries + REACH)
    # The peak that getrusage reports may be the parent's, from before the exec.
    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", STATUS.read_text())[1])
    answers = {"queries": queries, "distances": distances, "ids": ids, "counts": list(map(len, windows))}
    np.savez(folder / "report.npz", peak=peak, built=built, **answers)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
