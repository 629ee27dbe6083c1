"""The k-d tree against pykdtree, SciPy and nanoflann, and the planner against its own choices."""

from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import pynanoflann
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree

import nearkin as nk
from benchmarks import data
from benchmarks.agreement import ROUNDING, Disagreement
from benchmarks.machine import Settings
from benchmarks.race import Contestant, race
from benchmarks.results import Row, Target

KS = (1, 10, 100)
STEPS, STEP_ROWS = 2000, 100

Search = Callable[[np.ndarray, int], Any]


def rows_and_queries(kind: str, count: int, columns: int, queries: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(1)
    if kind == "zip codes":
        rows = np.ascontiguousarray(pd.read_csv(data.real_file("zipcodes.csv"))[["latitude", "longitude"]])
        return rows, random.choice(rows, queries) + random.normal(scale=0.05, size=(queries, 2))
    points = data.points(kind, count + queries, columns, "float64")
    return points[:count], points[count:]


def nanoflann(rows: np.ndarray, threads: int) -> Search:
    tree = pynanoflann.KDTree()
    tree.fit(rows)
    return partial(tree.kneighbors, n_jobs=threads)


def builders(rows: np.ndarray, threads: int) -> dict[str, Callable[[], Search]]:
    """What builds each tree and returns its search. pykdtree takes its threads from OpenMP."""
    return {
        "nearkin": lambda: nk.Index(rows, algorithm="kd_tree", n_jobs=threads).query,
        "pykdtree": lambda: KDTree(rows).query,
        "SciPy": lambda: partial(cKDTree(rows).query, workers=threads),
        "SciPy, sliding midpoint": lambda: partial(
            cKDTree(rows, balanced_tree=False, compact_nodes=False).query, workers=threads
        ),
        "nanoflann": partial(nanoflann, rows, threads),
    }


def fastest(section: str, case: str, works: dict[str, Callable[[], Any]], target: float) -> tuple[Row, Any]:
    """The row of the first work against the fastest of the others, and the last answer of each."""
    our_work, *others = (Contestant(name, lambda work=work: work) for name, work in works.items())
    ours, laps = race(our_work, others)
    best = min(laps, key=lambda lap: lap.search)
    row = Row(section, case, ours.search, best.name, best.search, (Target(target),))
    return row, [lap.answers[-1] for lap in (ours, *laps)]


def nearest(kind: str, scale: float, columns: int, case: str, settings: Settings) -> Iterator[Row]:
    """``scale`` is the rows as a multiple of the usual number."""
    count = settings.queries * (32 if columns <= 3 else 4 if columns <= 8 else 1) // 2
    rows, queries = rows_and_queries(kind, int(scale * settings.rows), columns, count)
    case, builds = f"{kind}, {len(rows):,} x {columns}", builders(rows, settings.threads)
    row, searches = fastest("k-d tree, build", case, builds, 1.5)
    yield row
    for k in KS:
        some = queries[: count // 4] if k > 10 else queries
        works = {name: partial(search, some, k) for name, search in zip(builds, searches, strict=True)}
        row, (ours, _, scipy, *_) = fastest("k-d tree, nearest", f"{case}, k = {k}", works, 3)
        if not np.allclose(ours[0], scipy[0].reshape(-1, k), rtol=ROUNDING, atol=0):
            raise Disagreement("the distances differ from SciPy's")
        yield row


def radius(kind: str, scale: float, columns: int, case: str, settings: Settings) -> Iterator[Row]:
    rows, queries = rows_and_queries(kind, int(scale * settings.rows), columns, 4 * settings.queries)
    index, tree = nk.Index(rows, algorithm="kd_tree", n_jobs=settings.threads), cKDTree(rows)
    for usual in (10, 100):
        r = np.median(index.query(queries[:500], usual)[0][:, -1])
        works = {
            "nearkin": partial(index.query_radius, queries, r),
            "SciPy": partial(
                tree.query_ball_point, queries, r, workers=settings.threads, return_sorted=False
            ),
        }
        case = f"{kind}, {len(rows):,} x {columns}, a median of {usual} found"
        row, ((_, ours), theirs) = fastest("k-d tree, radius", case, works, 3)
        if any(sorted(one) != sorted(other) for one, other in zip(ours[:300], theirs, strict=False)):
            raise Disagreement("the rows differ from SciPy's")
        yield row


def living(is_sorted: bool, case: str, settings: Settings) -> Iterator[Row]:
    count, steps = 10 * settings.rows, STEPS * settings.rows // 100_000
    points, queries = rows_and_queries("uniform", count + steps * STEP_ROWS, 3, steps * STEP_ROWS)
    points = points[points[:, 0].argsort()] if is_sorted else points
    index = nk.Index(points[:count], algorithm="kd_tree", n_jobs=settings.threads)
    index.query(queries[:STEP_ROWS])
    start = perf_counter()
    for added, asked in zip(np.split(points[count:], steps), np.split(queries, steps), strict=True):
        index.add(added)
        found = index.query(asked)
    ours = (perf_counter() - start) / steps
    works = {"nearkin": lambda: None} | {
        f"{name}, rebuilt": lambda build=build: build()(asked, 10)
        for name, build in builders(points, settings.threads).items()
        if name.startswith("SciPy")
    }
    row, (_, theirs, _) = fastest("Adding between queries", f"{case}, {count:,} x 3", works, 100)
    if not np.array_equal(found[1], theirs[1]):
        raise Disagreement("the neighbours differ from SciPy's")
    yield row._replace(ours=ours)


def flat(count: int, columns: int, dimensions: int) -> np.ndarray:
    """Rows that lie near a subspace."""
    random = np.random.default_rng(2)
    mixing = random.normal(size=(dimensions, columns))
    return random.normal(size=(count, dimensions)) @ mixing + random.normal(scale=0.01, size=(count, columns))


def mixed(count: int, numbers: int, categories: int) -> pd.DataFrame:
    return (
        data.mixed_frame(count, 0)
        .iloc[:, 10 - numbers : 10 + categories]
        .astype({f"category{at}": "category" for at in range(categories)})
    )


def planner(make: Callable[[int], Any], metric: str, case: str, settings: Settings) -> Iterator[Row]:
    for count in (settings.rows // 20, settings.rows // 2, 5 * settings.rows):
        table = make(count + settings.queries)
        rows, queries = table[:count], table[count:]
        works = {
            algorithm: partial(nk.Index(rows, metric, algorithm, settings.threads).query, queries)
            for algorithm in ("kd_tree", "scan")
        }
        row, _ = fastest("The planner", "", works, 1)
        times, choice = {"kd_tree": row.ours, "scan": row.theirs}, nk.Index(rows, metric).algorithm
        best, label = min(times, key=times.get), f"{case}, {count:,} rows: {choice}"
        yield Row("The planner", label, times[choice], best, times[best], (Target(1.3),), is_budget=True)


def of_kind(kind: str, columns: int) -> Callable[[int], np.ndarray]:
    return lambda count: data.points(kind, count, columns, "float64")


NEAREST = [
    *(("uniform", scale, columns) for scale in (0.1, 10) for columns in (2, 3, 5, 8, 12)),
    ("uniform", 100, 3),
    *(("clustered", scale, columns) for scale in (0.1, 10) for columns in (3, 8)),
    ("zip codes", 0.42, 2),
]
RADIUS = [("uniform", 0.1, 2), ("uniform", 10, 3), ("clustered", 1, 8), ("zip codes", 0.42, 2)]
SHAPES = {
    **{f"normal, {width} columns": (of_kind("normal", width), "euclidean") for width in (3, 7, 9, 11, 24)},
    "log-normal, 8 columns": (of_kind("log-normal", 8), "euclidean"),
    "clustered, 10 columns": (of_kind("clustered", 10), "euclidean"),
    "4 dimensions in 24 columns": (partial(flat, columns=24, dimensions=4), "euclidean"),
    **{f"Manhattan, {width} columns": (of_kind("normal", width), "manhattan") for width in (6, 9)},
    **{f"cosine, {width} columns": (of_kind("normal", width), "cosine") for width in (6, 12)},
    **{
        f"Gower, {numbers} numbers and {categories} categories": (
            partial(mixed, numbers=numbers, categories=categories),
            "gower",
        )
        for numbers, categories in ((2, 4), (3, 7), (8, 8))
    },
}

CASES = [
    *(("nearest, {}, {}x rows, {} columns".format(*spec), partial(nearest, *spec)) for spec in NEAREST),
    *(("radius, {}, {}x rows, {} columns".format(*spec), partial(radius, *spec)) for spec in RADIUS),
    ("adding shuffled rows", partial(living, False)),
    ("adding sorted rows", partial(living, True)),
]
PLANNER_CASES = [(label, partial(planner, *shape)) for label, shape in SHAPES.items()]
