"""The K-D-B tree against rtree's index on disk, and its memory on more rows than that memory could hold."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import nearkin as nk
from benchmarks import data, huge
from benchmarks.agreement import Disagreement
from benchmarks.machine import Settings
from benchmarks.race import ROUNDS, settle, timed
from benchmarks.results import Row, Skipped, Target

SECTION = "K-D-B tree"
K = 10
FAN_OUTS = (16, 32, 100)  # rtree is raced with each, and its best time for each task counts
WINDOW_ROWS = 50  # in the median window
CHECKED = 8  # queries of the largest tree, each against every row
MB = 1e6


class Ours:
    def __init__(self, folder: Path, threads: int) -> None:
        self.path, self.threads = folder / "points.kdb", threads

    def build(self, rows: np.ndarray) -> None:
        nk.Index(rows, algorithm="kdb_tree", n_jobs=self.threads, path=self.path).close()

    def nearest(self, queries: np.ndarray) -> np.ndarray:
        with nk.load(self.path) as index:
            return index.query(queries, K)[0]

    def windows(self, lows: np.ndarray, highs: np.ndarray) -> list[np.ndarray]:
        with nk.load(self.path) as index:
            return index.query_box(lows, highs)


class Rtree:
    """Packed from arrays into full pages, with a buffer for them all, and a handle for each thread."""

    def __init__(self, folder: Path, threads: int, columns: int, fan_out: int) -> None:
        self.path, self.threads = str(folder / f"rtree{fan_out}"), threads
        self.handles: list[Any] = []
        self.options = {
            "dimension": columns,
            "leaf_capacity": fan_out,
            "index_capacity": fan_out,
            "near_minimum_overlap_factor": fan_out // 4,
            "fill_factor": 0.99,
            "pagesize": (fan_out + 2) * (16 * columns + 12),
            "buffering_capacity": 10**6,
        }

    def open(self, *rows: Any) -> Any:
        from rtree import index

        return index.Index(self.path, *rows, properties=index.Property(**self.options))

    def build(self, rows: np.ndarray) -> None:
        self.open((np.arange(len(rows)), rows, rows)).close()

    def on_threads(self, search: Callable[..., Any], *arrays: np.ndarray) -> list[Any]:
        def share(*parts: np.ndarray) -> Any:
            self.handles.append(tree := self.open())
            return search(tree, *parts)

        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(share, *(np.array_split(array, self.threads) for array in arrays)))

    def close(self) -> None:
        """This is not timed, since it writes to the file even after a search."""
        while self.handles:
            self.handles.pop().close()

    def nearest(self, queries: np.ndarray) -> list[Any]:
        return self.on_threads(
            lambda tree, part: tree.nearest_v(part, part, num_results=K, strict=True), queries
        )

    def windows(self, lows: np.ndarray, highs: np.ndarray) -> list[Any]:
        return self.on_threads(lambda tree, *corners: tree.intersection_v(*corners), lows, highs)


def rows_and_queries(kind: str, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    if kind == "zip codes":
        rows = pd.read_csv(data.real_file("zipcodes.csv"))[["latitude", "longitude"]].to_numpy()
        return np.ascontiguousarray(rows), rng.choice(rows, settings.queries) + rng.normal(
            0, 0.01, (settings.queries, 2)
        )
    shape = (10 * settings.rows + settings.queries, 3)
    points = rng.random(shape) if kind == "uniform" else data.clustered(rng, shape)
    return points[settings.queries :], points[: settings.queries]


def against_rtree(kind: str, case: str, settings: Settings) -> Iterator[Row]:
    """Each search opens the file, and so starts with an empty cache. The system's own cache is warm."""
    rows, queries = rows_and_queries(kind, settings)
    reach = np.median(nk.Index(rows, "chebyshev").query(queries[:100], WINDOW_ROWS)[0][:, -1])
    tasks = {"build": (rows,), "nearest": (queries,), "windows": (queries - reach, queries + reach)}
    ours, theirs = dict.fromkeys(tasks, np.inf), dict.fromkeys(tasks, np.inf)

    def run(side: Ours | Rtree, best: dict[str, float]) -> dict[str, Any]:
        answers = {}
        for task, arguments in tasks.items():
            settle()
            seconds, answers[task] = timed(partial(getattr(side, task), *arguments))
            best[task] = min(best[task], seconds)
        return answers

    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            our_answers = run(Ours(Path(folder), settings.threads), ours)
            for fan_out in FAN_OUTS:
                with closing(Rtree(Path(folder), settings.threads, rows.shape[1], fan_out)) as peer:
                    answers = run(peer, theirs)
    check_answers(rows, queries, our_answers, answers)
    labels = {"nearest": f"{len(queries):,} queries, k = {K}", "windows": f"{len(queries):,} windows"}
    for task in tasks:
        label = f"{case}, {len(rows):,} rows: {labels.get(task, task)}"
        yield Row(SECTION, label, ours[task], "rtree on disk", theirs[task], (Target(5),))


def check_answers(
    rows: np.ndarray, queries: np.ndarray, ours: dict[str, Any], theirs: dict[str, Any]
) -> None:
    ids = np.concatenate([ids for ids, _ in theirs["nearest"]]).reshape(len(queries), K)
    distances = np.sort(np.linalg.norm(rows[ids] - queries[:, None], axis=2))
    if not np.allclose(ours["nearest"], distances, rtol=1e-12, atol=0):
        raise Disagreement("the distances are not those of rtree's neighbours")
    ids, counts = (np.concatenate(field).astype(np.int64) for field in zip(*theirs["windows"], strict=True))
    if not all(map(np.array_equal, ours["windows"], map(np.sort, np.split(ids, counts.cumsum()[:-1])))):
        raise Disagreement("a window's ids are not rtree's")


def resident_memory(case: str, settings: Settings) -> Iterator[Row]:
    """The process starts with no compiled code, so its peak counts Numba's compiler too."""
    if not huge.STATUS.exists():
        raise Skipped("the peak of resident memory is read from Linux's /proc")
    rows, queries = 500 * settings.rows, 25 * settings.queries
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", huge.__name__, folder, *map(str, (rows, queries, settings.threads))]
        subprocess.run(command, env=os.environ | {"NEARKIN_CACHE_DIR": folder}, check=True)
        with np.load(Path(folder, "report.npz")) as saved:
            report = dict(saved)
    check_huge_answers(rows, report)
    label = f"{case}, {rows:,} rows built in {report['built']:.0f} s, then {queries:,} queries and windows"
    yield Row(SECTION, label, report["peak"] / MB, "the budget", 500, (Target(1),), "MB", is_budget=True)


def check_huge_answers(rows: int, report: dict[str, np.ndarray]) -> None:
    queries, distances, ids, counts = (
        report[name][:CHECKED] for name in ("queries", "distances", "ids", "counts")
    )
    near, inside = [[] for _ in queries], 0
    for number, block in enumerate(huge.blocks(rows)):
        inside += (cdist(queries, block, "chebyshev") <= huge.REACH).sum(axis=1)
        for query, row in np.argwhere(cdist(queries, block) <= distances[:, -1:] * (1 + 1e-12)):
            near[query].append(number * huge.BLOCK + row)
    if near != np.sort(ids).tolist() or (inside != counts).any():
        raise Disagreement("the rows found are not those that a scan finds")


CASES: list[tuple[str, Callable[[str, Settings], Iterator[Row]]]] = [
    ("uniform, 3 columns", partial(against_rtree, "uniform")),
    ("clustered, 3 columns", partial(against_rtree, "clustered")),
    ("zip codes", partial(against_rtree, "zip codes")),
    ("Peak resident memory, 3 columns", resident_memory),
]
