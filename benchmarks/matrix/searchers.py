"""Whole searches by each peer, from a table as the user holds it to distances and ids."""

from collections.abc import Callable
from functools import partial
from typing import Any

import faiss
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from benchmarks import contestants, trees
from benchmarks.contestants import Job

Work = Callable[[], Any]
_MOST_TREE_COLUMNS = 8


def as_numbers(table: Any, dtype: Any = np.float64) -> np.ndarray:
    return np.ascontiguousarray(table if isinstance(table, np.ndarray) else table.to_numpy(), dtype)


def _faiss(job: Job, split: bool) -> Any:
    rows, queries = (as_numbers(table, np.float32) for table in (job.rows, job.queries))
    is_cosine = job.metric == "cosine"
    if is_cosine:
        faiss.normalize_L2(rows)
        faiss.normalize_L2(queries)
    job = job._replace(rows=rows, queries=queries, one_at_a_time=len(queries) == 1)
    return contestants.faiss_flat(job, split=split, inner_product=is_cosine).build()()


def _faiss_on_one_thread(job: Job) -> Any:
    """For a small job, waking its threads takes longer than the search."""
    faiss.omp_set_num_threads(1)
    try:
        return _faiss(job, False)
    finally:
        faiss.omp_set_num_threads(job.threads)


def _scikit_learn(job: Job) -> Any:
    """Its brute force takes threads from OpenMP, and `n_jobs` would only add joblib's overhead."""
    model = NearestNeighbors(n_neighbors=job.k, algorithm="brute", metric=job.metric)
    return model.fit(job.rows).kneighbors(job.queries)


def _tree(name: str, job: Job) -> Any:
    return trees.builders(as_numbers(job.rows), job.threads)[name]()(as_numbers(job.queries), job.k)


def of_numbers(job: Job) -> dict[str, Work]:
    """Only those that can win: trees on a few columns, and otherwise brute force."""
    if job.rows.shape[1] <= _MOST_TREE_COLUMNS:
        names = ("pykdtree", "SciPy, sliding midpoint", "nanoflann")
        alone = {"nanoflann, one thread": partial(_tree, "nanoflann", job._replace(threads=1))}
        return {name: partial(_tree, name, job) for name in names} | (alone if len(job.rows) < 1000 else {})
    peers = {"FAISS": partial(_faiss, job, False)}
    if len(job.queries) * len(job.rows) <= 10**7:
        peers["FAISS, one thread"] = partial(_faiss_on_one_thread, job)
    if len(job.queries) > 1:
        peers["FAISS, split"] = partial(_faiss, job, True)
    if job.metric == "euclidean" or len(job.rows) <= 10_000:
        peers["scikit-learn"] = partial(_scikit_learn, job)
    return peers


def _one_hot(job: Job, numbers: list[str], is_sparse: bool, search: Callable[[Job], Any]) -> Any:
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), MinMaxScaler()), numbers),
        remainder=OneHotEncoder(sparse_output=is_sparse, handle_unknown="ignore"),
        sparse_threshold=float(is_sparse),
    ).set_params(transformer_weights={"remainder": 0.5**0.5})
    rows = encoder.fit_transform(job.rows)
    return search(job._replace(rows=rows, queries=encoder.transform(job.queries), metric="euclidean"))


def of_mixed(job: Job, rows: pd.DataFrame, queries: pd.DataFrame) -> dict[str, Work]:
    """FAISS's Gower, and Euclidean search of scaled numbers and one-hot categories."""
    numbers = list(rows.select_dtypes("number").columns)
    peers: dict[str, Work] = {}
    is_sparse = rows.drop(columns=numbers).nunique().sum() > 1000
    if is_sparse or len(rows) * len(queries) <= 10**7:  # otherwise it is ten times as slow as the rest
        peers["FAISS Gower"] = lambda: contestants.faiss_gower(
            job._replace(rows=rows, queries=queries)
        ).build()()
    peers["scikit-learn, one-hot"] = partial(_one_hot, job, numbers, is_sparse, _scikit_learn)
    if not is_sparse:
        peers["FAISS, one-hot"] = partial(
            _one_hot, job, numbers, False, partial(_faiss, split=len(queries) > 1)
        )
    return peers
