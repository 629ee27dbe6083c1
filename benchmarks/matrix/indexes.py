"""The matrix's cells for the rest of `Index`, and for distances with no index."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import faiss
import gower
import numpy as np
import shapely
from scipy.spatial import cKDTree
from scipy.spatial import distance as scipy
from sklearn.metrics import confusion_matrix, pairwise_distances
from sklearn.neighbors import NearestNeighbors

import nearkin as nk
from benchmarks.agreement import Disagreement, plain_gower
from benchmarks.contestants import Job
from benchmarks.machine import Settings
from benchmarks.matrix import searchers, tables
from benchmarks.matrix.cells import Contest, line
from benchmarks.matrix.search import CHECKED, checker, split

INDEX, DISTANCES = "Matrix: the rest of an index", "Matrix: distances"
PAIRS = 10**7
NOTES = {
    INDEX: """\
On 24 columns unless stated, with the build where it is not "built". A radius or box holds about 20 rows.
nearkin's `save` also writes a checksum and waits for the disk, which FAISS does not.""",
    DISTANCES: """\
A matrix has the stated rows on one side, and on the other as many as give ten million pairs at most.
scikit-learn's Euclidean matrix comes from a matrix product, and loses digits. For one pair, the size is the
number of values in each row. `check_laws` and the conversions have no peer.""",
}


def arrays(size: int, columns: int = 24, queries: int = 1000) -> list[np.ndarray]:
    return [*map(searchers.as_numbers, split(partial(tables.readings, columns=columns), size, queries))]


def same_sets(peer: str, ours: list[np.ndarray], theirs: Mapping[str, Any]) -> None:
    if any(sorted(one) != sorted(other) for one, other in zip(ours, theirs[peer], strict=True)):
        raise Disagreement(f"the rows differ from {peer}'s")


def close_to(plain: Callable[[], Any]) -> Callable[[Any, Any], None]:
    def check(ours: Any, _: Any) -> None:
        if not np.allclose(ours[:CHECKED] if np.ndim(ours) == 2 else ours, plain(), rtol=1e-9, atol=1e-14):
            raise Disagreement("the values are not the plain formula's")

    return check


def built_faiss(rows: np.ndarray) -> Any:
    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows)
    return index


def lone_query(size: int, settings: Settings) -> Contest:
    rows, queries = arrays(size)
    index, flat = nk.Index(rows, n_jobs=settings.threads), built_faiss(rows)
    index.query(queries)
    job = Job(searchers.as_numbers(rows, np.float32), queries[:1], "euclidean", settings.threads)
    peers = {"FAISS, built": partial(flat.search, queries[:1], 10), **searchers.of_numbers(job)}
    return Contest(
        partial(index.query, queries[:1]), peers, checker(partial(scipy.cdist, queries[:1], rows), 10)
    )


def filtered(size: int, settings: Settings) -> Contest:
    rows, queries = arrays(size)
    among = np.random.default_rng(0).random(size) < 0.25

    names = searchers.of_numbers(Job(rows[among], queries, "euclidean", settings.threads))

    def on_subset(name: str) -> Any:
        return searchers.of_numbers(Job(rows[among], queries, "euclidean", settings.threads))[name]()

    return Contest(
        lambda: nk.Index(rows, n_jobs=settings.threads).query(queries, among=among),
        {name: partial(on_subset, name) for name in names if name.startswith("FAISS")},
        checker(lambda: np.where(among, scipy.cdist(queries[:CHECKED], rows), np.inf), 10),
    )


def radius(size: int, settings: Settings) -> Contest:
    rows, queries = arrays(size)
    r = np.median(nk.Index(rows).query(queries[:50], 20)[0][:, -1])
    model = NearestNeighbors(radius=r, algorithm="brute")

    def by_faiss() -> Any:
        faiss.cvar.distance_compute_blas_threshold = 0
        return built_faiss(rows).range_search(queries, r * r)

    return Contest(
        lambda: nk.Index(rows, n_jobs=settings.threads).query_radius(queries, r)[1],
        {"scikit-learn": lambda: model.fit(rows).radius_neighbors(queries)[1], "FAISS": by_faiss},
        partial(same_sets, "scikit-learn"),
    )


def boxes(size: int, settings: Settings) -> Contest:
    rows, centres = arrays(size, 2)
    half = np.median(cKDTree(rows).query(centres[:50], 20, p=np.inf)[0][:, -1])
    low, high = centres - half, centres + half

    def by_scipy() -> Any:
        tree = cKDTree(rows, balanced_tree=False, compact_nodes=False)
        return tree.query_ball_point(centres, half, p=np.inf, workers=settings.threads)

    peers = {
        "SciPy": by_scipy,
        "Shapely": lambda: shapely.STRtree(shapely.points(rows)).query(shapely.box(*low.T, *high.T)),
    }
    return Contest(
        lambda: nk.Index(rows, n_jobs=settings.threads).query_box(low, high),
        peers,
        partial(same_sets, "SciPy"),
    )


def changing(size: int, settings: Settings) -> Contest:
    """Ten times over: 10 rows come, 10 go, and 100 queries are answered."""
    rows, more = arrays(size, queries=100)
    steps = np.arange(100).reshape(10, 10)

    def ours() -> Any:
        index = nk.Index(rows, n_jobs=settings.threads)
        for step in steps:
            index.add(more[step])
            index.remove(step)
            found = index.query(more + 1)
        return found

    def by_faiss() -> Any:
        faiss.cvar.distance_compute_blas_threshold = 0
        index = faiss.IndexIDMap(faiss.IndexFlatL2(rows.shape[1]))
        index.add_with_ids(rows, np.arange(size))
        for step in steps:
            index.add_with_ids(more[step], size + step)
            index.remove_ids(step)
            found = index.search(more + 1, 10)
        return found

    def plain() -> np.ndarray:
        distances = scipy.cdist(more[:CHECKED] + 1, np.concatenate([rows, more]))
        distances[:, :100] = np.inf
        return distances

    return Contest(ours, {"FAISS": by_faiss}, checker(plain, 10))


def saving(size: int, settings: Settings) -> Contest:
    rows, queries = (part.astype(np.float32) for part in arrays(size))
    index, flat, folder = nk.Index(rows, n_jobs=settings.threads), built_faiss(rows), TemporaryDirectory()

    def ours() -> Any:
        index.save(Path(folder.name, "ours"))
        return nk.load(Path(folder.name, "ours"))

    def by_faiss() -> Any:
        faiss.write_index(flat, f"{folder.name}/theirs")
        return faiss.read_index(f"{folder.name}/theirs")

    check = checker(partial(scipy.cdist, queries[:CHECKED], rows), 10)
    return Contest(ours, {"FAISS": by_faiss}, lambda loaded, _: check(loaded.query(queries[:CHECKED]), None))


def matrix(holder: str, metric: str, size: int, settings: Settings) -> Contest:
    frames = split(tables.readings, size, PAIRS // size)
    rows, queries = map(tables.HOLDERS[holder], frames)
    peers = {
        "SciPy": lambda: scipy.cdist(searchers.as_numbers(queries), searchers.as_numbers(rows), metric),
        "scikit-learn": partial(pairwise_distances, queries, rows, metric),
        "scikit-learn, n_jobs": partial(pairwise_distances, queries, rows, metric, n_jobs=settings.threads),
    }
    ours = partial(nk.pairwise, queries, rows, metric, n_jobs=settings.threads)
    return Contest(ours, peers, close_to(partial(scipy.cdist, frames[1][:CHECKED], frames[0], metric)))


def gower_matrix(size: int, settings: Settings) -> Contest:
    rows, queries = split(tables.diamonds, size, PAIRS // size)
    is_category = ~rows.columns.isin(rows.select_dtypes("number").columns)

    def coded(frame: Any) -> np.ndarray:
        names = rows.columns[is_category]
        codes = {name: frame[name].astype("category").cat.codes for name in names}
        return frame.assign(**codes).to_numpy(float)

    return Contest(
        partial(nk.pairwise, queries, rows, n_jobs=settings.threads),
        {
            "gower, number codes": lambda: gower.gower_matrix(
                coded(queries), coded(rows), cat_features=is_category
            )
        },
        close_to(partial(plain_gower, queries[:CHECKED], rows)),
    )


def one_pair(ours: Callable[..., Any], theirs: Callable[..., Any], size: int, settings: Settings) -> Contest:
    x, y = np.random.default_rng(0).lognormal(size=(2, size))
    return Contest(partial(ours, x, y), {"SciPy": partial(theirs, x, y)}, close_to(partial(theirs, x, y)))


def counts(size: int, settings: Settings) -> Contest:
    x, y = np.random.default_rng(0).random((2, size)) < 0.3

    def by_numpy() -> list[int]:
        both, in_x, in_y = (np.count_nonzero(flags) for flags in (x & y, x, y))
        return [both, in_x - both, in_y - both, size - in_x - in_y + both]

    peers = {"NumPy": by_numpy, "scikit-learn": partial(confusion_matrix, x, y)}
    return Contest(partial(nk.binary_counts, x, y), peers, close_to(by_numpy))


CASES = [
    line(INDEX, "One query, built", lone_query),
    line(INDEX, "`query` among a quarter of the rows", filtered),
    line(INDEX, "`query_radius`", radius),
    line(INDEX, "`query_box`, 2 columns", boxes),
    line(INDEX, "Ten rounds of `add`, `remove` and 100 queries", changing),
    line(INDEX, "`save` and `load`, float32, built", saving),
    *(line(DISTANCES, f"`pairwise`, {each}", partial(matrix, each, "euclidean")) for each in tables.HOLDERS),
    line(DISTANCES, "`pairwise`, array, Manhattan", partial(matrix, "array", "cityblock")),
    line(DISTANCES, "`pairwise`, array, cosine", partial(matrix, "array", "cosine")),
    line(DISTANCES, "`pairwise`, pandas, Gower, diamonds", gower_matrix),
    line(DISTANCES, "`distance`", partial(one_pair, nk.distance, scipy.euclidean)),
    line(DISTANCES, "`similarity`", partial(one_pair, nk.similarity, lambda x, y: 1 - scipy.cosine(x, y))),
    line(DISTANCES, "`binary_counts`", counts),
]
