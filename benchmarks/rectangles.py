"""The R-tree, against Shapely's STRtree and rtree.

Each peer runs at several node sizes, and its best time counts. Its input is converted beforehand, and its
queries are split over the threads. An rtree index serves one thread, so each thread gets its own.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import nearkin as nk
from benchmarks import data
from benchmarks.agreement import Disagreement, check_exact, sample_of
from benchmarks.machine import Settings
from benchmarks.race import ROUNDS, settle, timed
from benchmarks.results import Row, Target

SECTION = "R-tree"
SHAPELY_CAPACITIES = (4, 10, 16)
RTREE_CAPACITIES = (16, 32)
USUAL_FINDS = 10
SLOW_SHARE = 8  # a search that takes a peer microseconds a query gets one query in so many
MOST_ADDED, BATCH = 50_000, 1000


class Scene(NamedTuple):
    low: np.ndarray
    high: np.ndarray  # for points, the same array

    def part(self, rows: slice) -> "Scene":
        return Scene(low := self.low[rows], low if self.high is self.low else self.high[rows])

    def index(self, threads: int) -> nk.Index:
        if self.high is self.low:
            return nk.Index(self.low, "euclidean", "r_tree", threads)
        return nk.Index.from_boxes(*self, n_jobs=threads)

    def geometries(self) -> np.ndarray:
        import shapely

        return shapely.points(self.low) if self.high is self.low else shapely.box(*self.low.T, *self.high.T)

    def rtree(self, capacity: int, variant: str = "Star", fill: float = 0.9) -> Any:
        from rtree import index

        sizes = {"leaf_capacity": capacity, "index_capacity": capacity, "fill_factor": fill}
        settings = index.Property(near_minimum_overlap_factor=capacity // 2, **sizes)
        settings.variant = getattr(index, f"RT_{variant}")
        return index.Index((np.arange(len(self.low)), *self), properties=settings)


def generated(kind: str, scale: int, settings: Settings) -> Scene:
    """Rectangles with sides of up to the usual gap between neighbours."""
    rng, shape = np.random.default_rng(0), (scale * settings.rows, 2)
    low = 30 * rng.random(shape) if kind == "uniform" else data.clustered(rng, shape)
    return Scene(low, low + rng.random(shape) * 30 / np.sqrt(len(low)))


def zip_codes(settings: Settings) -> Scene:
    table = pd.read_csv(data.real_file("zipcodes.csv"))
    points = np.ascontiguousarray(table[["longitude", "latitude"]].dropna())
    return Scene(points, points)


def fastest(work: Callable[[], Any]) -> tuple[float, Any]:
    settle()
    return min((timed(work) for _ in range(ROUNDS)), key=lambda run: run[0])


def on_threads(searches: Sequence[Callable[..., Any]], *queries: np.ndarray) -> tuple[float, Any]:
    """The time for a search on each thread, each with a share of the queries; and the first's answer."""
    shares = list(zip(*(np.array_split(array, len(searches)) for array in queries), strict=True))
    with ThreadPoolExecutor(len(searches)) as pool:
        seconds, answers = fastest(
            lambda: list(pool.map(lambda search, share: search(*share), searches, shares))
        )
    return seconds, answers[0]


def require(agrees: bool, fault: str) -> None:
    if not agrees:
        raise Disagreement(fault)


def check_windows(scene: Scene, windows: Scene, found: list[np.ndarray]) -> None:
    for box in sample_of(len(found)):
        meets = ((scene.low <= windows.high[box]) & (windows.low[box] <= scene.high)).all(axis=1)
        require(np.array_equal(found[box], np.flatnonzero(meets)), f"window {box} has other rows")


def check_nearest(scene: Scene, points: np.ndarray, answer: tuple[np.ndarray, np.ndarray]) -> None:
    sample = sample_of(len(points))[::4]
    truth = np.array([np.linalg.norm(point.clip(*scene) - point, axis=1) for point in points[sample]])
    check_exact(truth, answer[0][sample], answer[1][sample], answer[1].shape[1])


def searches(make: Callable[[Settings], Scene], case: str, settings: Settings) -> Iterator[Row]:
    """Queries lie near rows. The windows are squares, of which half hold more than USUAL_FINDS rows."""
    import shapely

    scene, threads, rng = make(settings), settings.threads, np.random.default_rng(1)
    building, index = fastest(partial(scene.index, threads))
    points = rng.choice(scene.low, 16 * settings.queries)
    reach = np.median(index.query(points[:1000], USUAL_FINDS)[0][:, -1])
    points += rng.normal(size=points.shape) * reach / 4
    windows, few = Scene(points - 0.9 * reach, points + 0.9 * reach), slice(len(points) // SLOW_SHARE)

    flat, (starts, ids) = fastest(partial(index.query_box, *windows, flat=True))
    listed, found = fastest(partial(index.query_box, *windows))
    check_windows(scene, windows, found)
    ours = {"windows, flat": flat, "windows, as a list": listed}
    for k in (1, 10):
        ours[f"{k} nearest"], answer = fastest(partial(index.query, points, k))
        check_nearest(scene, points, answer)

    runs: list[tuple[str, str, float]] = []
    rows, shapes, spots = scene.geometries(), windows.geometries(), shapely.points(points[few])
    for capacity in SHAPELY_CAPACITIES:
        seconds, tree = fastest(partial(shapely.STRtree, rows, capacity))
        runs.append(("build", "Shapely", seconds))
        seconds, (boxes, theirs) = on_threads([tree.query] * threads, shapes)
        require(np.array_equal(theirs[np.lexsort([theirs, boxes])], ids[: len(boxes)]), "Shapely differs")
        runs += [(job, "Shapely", seconds) for job in ours if job.startswith("windows")]
        runs.append(("1 nearest", "Shapely", SLOW_SHARE * on_threads([tree.nearest] * threads, spots)[0]))
    for capacity in RTREE_CAPACITIES:
        builds, trees = zip(*(timed(partial(scene.rtree, capacity)) for _ in range(threads)), strict=True)
        runs.append(("build", "rtree", min(builds)))
        seconds, (_, counts) = on_threads([tree.intersection_v for tree in trees], *windows.part(few))
        require(np.array_equal(counts, np.diff(starts)[: len(counts)]), "rtree differs")
        runs += [(job, "rtree", SLOW_SHARE * seconds) for job in ours if job.startswith("windows")]
        for k in (1, 10):
            nearest = [partial(tree.nearest_v, num_results=k, strict=True) for tree in trees]
            runs.append(
                (f"{k} nearest", "rtree", SLOW_SHARE * on_threads(nearest, points[few], points[few])[0])
            )

    for job, seconds in (ours | {"build": building}).items():
        for peer, ratio in (("Shapely", 2), ("rtree", 10)):
            if times := [run[2] for run in runs if run[:2] == (job, peer)]:
                targets = (Target(ratio),) * (job != "build")
                yield Row(
                    SECTION, f"{case}, {len(scene.low):,} rows: {job}", seconds, peer, min(times), targets
                )


def inserts(make: Callable[[Settings], Scene], case: str, settings: Settings) -> Iterator[Row]:
    """The last rows join a tree packed from the others. rtree has no batch insert.

    nearkin's time includes a query, which places any rows that are still queued.
    """
    scene = make(settings)
    first = len(scene.low) - min(len(scene.low) // 2, MOST_ADDED)
    packed, added = scene.part(slice(first)), scene.part(slice(first, None))

    def ours(size: int) -> float:
        index = packed.index(settings.threads)
        add, arguments = (index.add, 1) if scene.high is scene.low else (index.add_boxes, 2)
        batches = [added.part(slice(at, at + size))[:arguments] for at in range(0, len(added.low), size)]
        settle()
        seconds, _ = timed(
            lambda: ([add(*batch) for batch in batches], index.query_box(*added.part(slice(1))))
        )
        index.check()
        windows = added.part(slice(BATCH))
        check_windows(scene, windows, index.query_box(*windows))
        return seconds

    def theirs(*options: Any) -> float:
        tree, rows = packed.rtree(*options), list(enumerate(np.hstack(added).tolist(), first))
        settle()
        return timed(lambda: [tree.insert(*row) for row in rows])[0]

    # Its default is R*, like nearkin. The other variants insert faster, and refuse a fill of a half or more.
    peers = {
        "rtree, R*": min(theirs(capacity, "Star", 0.7) for capacity in RTREE_CAPACITIES),
        "rtree, linear or quadratic": min(theirs(32, variant, 0.49) for variant in ("Linear", "Quadratic")),
    }
    for job, size, ratio in ((f"in batches of {BATCH:,}", BATCH, 10), ("one at a time", 1, 2)):
        label = f"{case}, {first:,} rows: {len(added.low):,} inserts, {job}"
        seconds = min(ours(size) for _ in range(2))
        yield from (Row(SECTION, label, seconds, *peer, (Target(ratio),)) for peer in peers.items())


def searches_and_inserts(make: Callable[[Settings], Scene], case: str, settings: Settings) -> Iterator[Row]:
    yield from searches(make, case, settings)
    yield from inserts(make, case, settings)


CASES: list[tuple[str, Callable[[str, Settings], Iterator[Row]]]] = [
    (label, partial(searches_and_inserts, make))
    for label, make in (
        ("Uniform rectangles", partial(generated, "uniform", 10)),
        ("Clustered rectangles", partial(generated, "clustered", 1)),
        ("ZIP codes", zip_codes),
    )
]
