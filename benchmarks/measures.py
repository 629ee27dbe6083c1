"""The measures beyond Euclidean, Manhattan and Gower in a search, and all number measures pair by pair."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import faiss
import numpy as np
from scipy.spatial import distance as scipy
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import nearkin as nk
from benchmarks import data
from benchmarks.agreement import Disagreement
from benchmarks.contestants import Job, faiss_flat, on_first
from benchmarks.machine import Settings
from benchmarks.race import Contestant, race
from benchmarks.results import Row, Target
from benchmarks.speed import contest, job_on

SEARCH_COLUMNS, MATRIX_ROWS, PAIRS = 64, 1500, 10_000


def unit_length(values: np.ndarray) -> np.ndarray:
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def whitened(values: np.ndarray) -> np.ndarray:
    return values @ np.linalg.cholesky(np.linalg.inv(np.cov(values.T)))


class Spec(NamedTuple):
    name: str
    p: float | None = None
    # What makes it a Euclidean search for FAISS. Without this, FAISS has the measure itself.
    as_euclidean: Callable[[np.ndarray], np.ndarray] | None = None
    target: float = 5

    @property
    def label(self) -> str:
        return self.name + f", p = {self.p}" * bool(self.p)

    @property
    def measure(self) -> Any:
        return nk.measures.Minkowski(self.p) if self.p else self.name

    def points(self, count: int, columns: int) -> np.ndarray:
        if self.name == "haversine":
            height, turn = np.random.default_rng(0).uniform(-1, 1, (2, count))
            return np.column_stack([np.arcsin(height), np.pi * turn])
        return data.points("normal", count, columns, "float64")

    def plain(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """By SciPy or scikit-learn, with statistics from the rows alone."""
        if self.name == "haversine":
            return pairwise_distances(queries, rows, metric="haversine")
        settings: dict[str, Any] = {"p": self.p} if self.p else {}
        if self.name == "seuclidean":
            settings["V"] = rows.var(axis=0, ddof=1)
        if self.name == "mahalanobis":
            settings["VI"] = np.linalg.inv(np.cov(rows.T))
        return scipy.cdist(queries, rows, self.name, **settings)


SEARCHED = [
    Spec("cosine", as_euclidean=unit_length, target=3),
    Spec("mahalanobis", as_euclidean=whitened, target=3),
    Spec("correlation", as_euclidean=lambda values: unit_length(values - values.mean(axis=1, keepdims=True))),
    Spec("sqeuclidean", as_euclidean=np.asarray),
    Spec("seuclidean", as_euclidean=lambda values: values / values.std(axis=0)),
    Spec("chebyshev"),
    Spec("minkowski", 3),
    Spec("minkowski", 1.5),
    Spec("haversine"),
]
ALL = [Spec("euclidean"), Spec("cityblock"), *SEARCHED]


def faiss_with_measure(spec: Spec, job: Job) -> Contestant:
    metric = faiss.METRIC_Lp if spec.p else faiss.METRIC_Linf
    rows, queries = job.rows.astype(np.float32), job.queries.astype(np.float32)
    return Contestant("FAISS", lambda: partial(faiss.knn, queries, rows, job.k, metric, spec.p or 0))


def search(spec: Spec, case: str, settings: Settings) -> Iterator[Row]:
    count = settings.queries // 8 if spec.p else settings.queries
    settings = settings._replace(queries=count)
    values = spec.points(settings.rows + count, SEARCH_COLUMNS)
    job = job_on(values, spec.measure, settings)
    if spec.as_euclidean:
        prepared = job_on(spec.as_euclidean(values), "euclidean", settings)
        on_sphere = spec.name in ("cosine", "correlation")
        peers = [faiss_flat(prepared, split=split, inner_product=on_sphere) for split in (False, True)]
    elif spec.name == "haversine":
        tree = NearestNeighbors(
            n_neighbors=job.k, algorithm="ball_tree", metric="haversine", n_jobs=job.threads
        )
        peers = [
            Contestant("scikit-learn ball_tree", lambda: partial(tree.fit(job.rows).kneighbors, job.queries))
        ]
    else:
        peers = [on_first(32 if spec.p else 128, job, partial(faiss_with_measure, spec))]
    yield contest(job, peers, spec.plain).row(
        "Other measures", f"{case}, {count:,} queries", Target(spec.target)
    )


def matrix(spec: Spec, columns: int, case: str, settings: Settings) -> Iterator[Row]:
    # SciPy takes seconds for a few hundred rows under these.
    count = min(settings.rows, MATRIX_ROWS // 4 if spec.p or spec.name == "mahalanobis" else MATRIX_ROWS)
    queries, rows = np.split(spec.points(2 * count, columns), 2)
    peers = [
        Contestant(
            "scikit-learn" if spec.name == "haversine" else "SciPy",
            lambda: partial(spec.plain, queries, rows),
        )
    ]
    if spec.name in ("euclidean", "cosine"):
        product = partial(pairwise_distances, queries, rows, metric=spec.name)
        peers.append(Contestant("scikit-learn's matrix product", lambda: product))
    with threadpool_limits(1):
        ours, laps = race(
            Contestant("nearkin", lambda: partial(nk.pairwise, queries, rows, spec.measure, n_jobs=1)), peers
        )
    if not np.allclose(ours.answers[0], laps[0].answers[0], rtol=1e-9, atol=0):
        raise Disagreement(f"the matrix differs from {laps[0].name}'s")
    for lap, target in zip(laps, (4, 1), strict=False):
        yield Row(
            "Full matrices", f"{case}, {count:,} rows", ours.search, lap.name, lap.search, (Target(target),)
        )


def one_pair(name: str, case: str, settings: Settings) -> Iterator[Row]:
    x, y = data.points("normal", 2, 16, "float64")

    def repeated(function: Callable[..., float], *more: str) -> Callable[[], Any]:
        return lambda: lambda: [function(x, y, *more) for _ in range(PAIRS)][-1]

    ours, (theirs,) = race(
        Contestant("nearkin", repeated(nk.distance, name)),
        [Contestant("SciPy", repeated(getattr(scipy, name)))],
    )
    if not np.isclose(ours.answers[0], theirs.answers[0], rtol=1e-12):
        raise Disagreement("the distance differs from SciPy's")
    yield Row(
        "One pair", case, ours.search * 1e6 / PAIRS, "SciPy", theirs.search * 1e6 / PAIRS, (Target(1),), "µs"
    )
