"""Searches of sparse rows: the TF-IDF of real texts."""

import functools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import pairwise_distances
from sparse_dot_topn import sp_matmul_topn

from benchmarks import data
from benchmarks.contestants import Job, by_matrix, on_first, scikit_learn
from benchmarks.embeddings import sentences
from benchmarks.machine import Settings
from benchmarks.race import Contestant
from benchmarks.results import Row, Target
from benchmarks.speed import contest

TERMS = {"words": {}, "character 3-grams": {"analyzer": "char_wb", "ngram_range": (3, 3)}}
CORPORA: dict[str, Callable[[], list[str]]] = {
    "SMS": data.text_messages,
    "sentences": sentences,
}


@functools.cache
def tf_idf(corpus: str, terms: str) -> csr_array:
    return csr_array(TfidfVectorizer(**TERMS[terms]).fit_transform(CORPORA[corpus]())).sorted_indices()


def sparse_dot_topn(job: Job, dtype: type) -> Contestant:
    """Its rows have unit length already. Conversion, and putting its answer into arrays, are not timed."""
    rows, queries = csr_matrix(job.rows, dtype=dtype), csr_matrix(job.queries, dtype=dtype)

    def build() -> Callable[[], Any]:
        inverse = rows.T.tocsr()
        return lambda: TopN(sp_matmul_topn(queries, inverse, job.k, sort=True, n_threads=job.threads), job.k)

    return Contestant(f"sparse_dot_topn, {np.dtype(dtype)}", build)


class TopN:
    """Unpacks as distances and ids. A query with fewer than k matches is given row 0 for the rest."""

    def __init__(self, found: csr_array, k: int) -> None:
        self.found, self.k = found, k

    def __iter__(self) -> Iterator[np.ndarray]:
        filled = np.arange(self.k) < np.diff(self.found.indptr)[:, None]
        distances, ids = np.ones(filled.shape), np.zeros(filled.shape, int)
        distances[filled], ids[filled] = 1 - self.found.data, self.found.indices
        return iter((distances, ids))


def by_products(name: str, rows: csr_array) -> Callable[[csr_array], np.ndarray]:
    """Distances from SciPy's sparse product, for the measures that scikit-learn has only on dense rows."""
    inverse, squares, sums = rows.T.tocsr(), (rows * rows).sum(axis=1), rows.sum(axis=1)

    def distances(queries: csr_array) -> np.ndarray:
        products, own_squares = (queries @ inverse).toarray(), (queries * queries).sum(axis=1)[:, None]
        if name == "correlation":
            own_sums, width = queries.sum(axis=1)[:, None], rows.shape[1]
            lengths = np.sqrt(own_squares - own_sums**2 / width) * np.sqrt(squares - sums**2 / width)
            return 1 - (products - own_sums / width * sums) / np.where(lengths > 0, lengths, 1)
        unions = own_squares + squares - products
        return (unions - products) / np.where(unions > 0, unions, 1)

    return distances


def search(name: str, corpus: str, terms: str, case: str, settings: Settings) -> Iterator[Row]:
    matrix = tf_idf(corpus, terms)[: settings.rows + settings.queries]
    matrix = (matrix > 0).astype(float) if name == "jaccard" else matrix
    is_small = matrix.shape[0] < 2 * settings.queries
    rows, queries = (
        (matrix, matrix) if is_small else (matrix[: -settings.queries], matrix[-settings.queries :])
    )
    job = Job(rows, queries, name, settings.threads)
    if name == "cosine":
        peers = [sparse_dot_topn(job, dtype) for dtype in (np.float32, np.float64)]
    elif name in ("euclidean", "manhattan"):
        peers = [on_first(256, job, scikit_learn)]
    else:
        peers = [on_first(256, job, partial(by_matrix, "SciPy's sparse product", by_products(name, rows)))]

    def plain(queries: csr_array, rows: csr_array) -> np.ndarray:
        if name == "euclidean":  # scikit-learn's is inexact
            gaps = (rows - queries[[at] * rows.shape[0]] for at in range(queries.shape[0]))
            return np.sqrt([(gap * gap).sum(axis=1) for gap in gaps])
        return (
            pairwise_distances(queries, rows, metric=name)
            if name in ("cosine", "manhattan")
            else by_products(name, rows)(queries)
        )

    outcome = contest(job, peers, plain, floor=1e-14)
    label = f"{case}, {rows.shape[0]:,} rows"
    yield outcome.row("Sparse rows", label, Target(2 if name == "cosine" else 5))
    if name == "cosine":
        yield outcome.row("Sparse rows", f"{label}, with the build", time="with_build")
