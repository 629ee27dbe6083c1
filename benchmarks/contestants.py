"""nearkin and each peer, called in the fastest way that we know."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import faiss
import gower
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from threadpoolctl import threadpool_limits

import nearkin as nk
from benchmarks.race import Contestant

FAISS_METRICS = {"euclidean": faiss.METRIC_L2, "manhattan": faiss.METRIC_L1}
MATRIX_QUERIES = 16
FAISS_BLAS_THRESHOLD = faiss.cvar.distance_compute_blas_threshold


class Job(NamedTuple):
    """The work that every contestant is given."""

    rows: Any
    queries: Any
    metric: str
    threads: int
    k: int = 10
    one_at_a_time: bool = False

    def answer(self, search: Callable[[Any], Any], queries: Any) -> Any:
        if self.one_at_a_time:
            return stacked([search(query) for query in queries[:, None]])
        return search(queries)


def stacked(answers: list[Any]) -> tuple[np.ndarray, ...]:
    return tuple(np.concatenate(parts) for parts in zip(*answers, strict=True))


def on_first(count: int, job: Job, make: Callable[[Job], Contestant]) -> Contestant:
    """A slow peer that answers only the first queries, with its search time scaled up to all of them."""
    queries = job.queries.shape[0]
    if count >= queries:
        return make(job)
    peer = make(job._replace(queries=job.queries[:count]))
    return Contestant(f"{peer.name}, scaled from {count:,} queries", peer.build, queries / count)


def nearkin(job: Job) -> Contestant:
    def build() -> Callable[[], Any]:
        index = nk.Index(job.rows, metric=job.metric, n_jobs=job.threads)
        return partial(job.answer, partial(index.query, k=job.k), job.queries)

    return Contestant("nearkin", build)


def faiss_flat(job: Job, *, split: bool = False, inner_product: bool = False) -> Contestant:
    """`faiss.knn` runs IndexFlat's search with no copy to build. Conversion to float32 is not timed.

    `split` shares the queries among single-threaded calls, which can beat FAISS's own threading.
    `inner_product` is cheaper than Euclidean and ranks rows of unit length alike.
    """
    rows, queries = (np.ascontiguousarray(part, np.float32) for part in (job.rows, job.queries))
    metric = faiss.METRIC_INNER_PRODUCT if inner_product else FAISS_METRICS[job.metric]
    search = partial(job.answer, partial(faiss.knn, xb=rows, k=job.k, metric=metric))

    def search_split() -> Any:
        # The limit is set in workers only: scikit-learn shares the main thread's OpenMP setting.
        with ThreadPoolExecutor(job.threads, initializer=faiss.omp_set_num_threads, initargs=(1,)) as pool:
            return stacked(list(pool.map(search, np.array_split(queries, job.threads))))

    def build() -> Callable[[], Any]:
        # By default FAISS avoids BLAS for narrow batches, which is up to 3 times slower at 16 columns.
        faiss.cvar.distance_compute_blas_threshold = FAISS_BLAS_THRESHOLD if job.one_at_a_time else 0
        faiss.cvar.distance_compute_blas_query_bs = 1024  # A block of products then stays in the cache.
        return search_split if split else partial(search, queries)

    return Contestant("FAISS" + ", inner product" * inner_product + ", split" * split, build)


def faiss_one_thread(job: Job, *, inner_product: bool = False) -> Contestant:
    """For a single query, FAISS's threaded search can be slower than its plain loop."""
    peer = faiss_flat(job._replace(threads=1), split=True, inner_product=inner_product)
    return peer._replace(name=peer.name.replace("split", "one thread"))


def scikit_learn(job: Job, algorithm: str = "brute") -> Contestant:
    def build() -> Callable[[], Any]:
        model = NearestNeighbors(
            n_neighbors=job.k, algorithm=algorithm, metric=job.metric, n_jobs=job.threads
        )
        return partial(model.fit(job.rows).kneighbors, job.queries)

    return Contestant(f"scikit-learn {algorithm}", build)


def by_matrix(name: str, distances: Callable[[Any], np.ndarray], job: Job) -> Contestant:
    """For a library that gives only matrices: each thread selects from those of a few queries at a time."""

    def nearest(start: int) -> tuple[np.ndarray, np.ndarray]:
        matrix = distances(job.queries[start : start + MATRIX_QUERIES])
        # The least of each part bound the k-th, which leaves little to sort. argpartition is slower.
        parts = np.linspace(0, matrix.shape[1], 4 * job.k, endpoint=False).astype(int)
        bars = np.sort(np.minimum.reduceat(matrix, parts, axis=1))[:, job.k - 1]
        near = [np.flatnonzero(line <= bar) for line, bar in zip(matrix, bars, strict=True)]
        ids = np.array([ids[line[ids].argsort()[: job.k]] for line, ids in zip(matrix, near, strict=True)])
        return np.take_along_axis(matrix, ids, axis=1), ids

    def search() -> Any:
        with threadpool_limits(1), ThreadPoolExecutor(job.threads) as pool:
            return stacked(list(pool.map(nearest, range(0, job.queries.shape[0], MATRIX_QUERIES))))

    return Contestant(name, lambda: search)


def one_hot(job: Job) -> Contestant:
    """The usual stand-in for Gower: Euclidean on scaled numbers and one-hot categories.

    Encoding, of the queries too, is part of the build.
    """

    def build() -> Callable[[], Any]:
        encoder = make_column_transformer(
            (make_pipeline(SimpleImputer(), MinMaxScaler()), job.rows.select_dtypes("number").columns),
            remainder=OneHotEncoder(sparse_output=False, handle_unknown="ignore"),
        )
        # A mismatch changes two columns, and should cost as much as a number's whole range.
        encoder.set_params(transformer_weights={"remainder": 0.5**0.5})
        rows = np.ascontiguousarray(encoder.fit_transform(job.rows))
        queries = np.ascontiguousarray(encoder.transform(job.queries))
        return scikit_learn(job._replace(rows=rows, queries=queries, metric="euclidean")).build()

    return Contestant("scikit-learn one-hot", build)


def faiss_gower(job: Job) -> Contestant:
    """FAISS takes numbers from 0 to 1, categories as negative codes, and gaps. Encoding is the build."""

    def build() -> Callable[[], Any]:
        both = pd.concat([job.rows, job.queries], ignore_index=True)
        coded = np.empty(both.shape, np.float32)
        for column, (_, values) in zip(coded.T, both.items(), strict=True):
            if pd.api.types.is_numeric_dtype(values):
                column[:] = (values - values.min()) / ((values.max() - values.min()) or 1)
            else:
                codes = values.factorize()[0]
                column[:] = np.where(codes < 0, np.nan, -1 - codes)
        rows, queries = np.split(coded, [len(job.rows)])
        return partial(faiss.knn, queries, rows, job.k, faiss.METRIC_GOWER)

    return Contestant("FAISS Gower", build)


def gower_package(job: Job, *, coded: bool = False) -> Contestant:
    """The package rejects pandas 3 strings, so it gets objects, or with `coded` an array of number codes."""
    is_category = ~job.rows.columns.isin(job.rows.select_dtypes("number").columns)
    both = pd.concat([job.rows, job.queries])
    for name in both.columns[is_category]:
        both[name] = both[name].factorize()[0] if coded else both[name].astype(object)
    rows, queries = np.split(both.to_numpy(float if coded else object), [len(job.rows)])

    def search() -> Any:
        matrix = gower.gower_matrix(queries, rows, cat_features=is_category)
        ids = np.argpartition(matrix, job.k - 1)[:, : job.k]
        return np.take_along_axis(matrix, ids, axis=1), ids

    return Contestant("gower, number codes" if coded else "gower, object columns", lambda: search)
