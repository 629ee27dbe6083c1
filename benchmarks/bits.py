"""Searches of packed bits."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import faiss
import numkong
import numpy as np
from scipy.spatial.distance import cdist
from usearch.index import MetricKind
from usearch.index import search as usearch_search

import nearkin as nk
from benchmarks.contestants import Job, by_matrix, on_first, scikit_learn
from benchmarks.machine import Settings
from benchmarks.race import Contestant
from benchmarks.results import Row, Target
from benchmarks.speed import contest, job_on


def faiss_binary(job: Job, use_heap: bool) -> Contestant:
    def build() -> Callable[[], Any]:
        index = faiss.IndexBinaryFlat(8 * job.rows.shape[1])
        index.use_heap = use_heap
        index.add(job.rows)
        return partial(index.search, job.queries, job.k)

    return Contestant("FAISS binary index" + ", counting" * (not use_heap), build)


def usearch(job: Job) -> Contestant:
    def search() -> Any:
        found = usearch_search(
            job.rows, job.queries, job.k, MetricKind.Tanimoto, exact=True, threads=job.threads
        )
        return found.distances, found.keys.astype(np.int64)

    return Contestant("USearch exact", lambda: search)


def numkong_matrix(job: Job) -> Contestant:
    packed = numkong.hammings_pack(job.rows)
    return by_matrix("NumKong", lambda queries: np.asarray(numkong.jaccards_packed(queries, packed)), job)


def unpacked(job: Job, name: str) -> Job:
    rows, queries = (np.unpackbits(part, axis=1).view(bool) for part in (job.rows, job.queries))
    return job._replace(rows=rows, queries=queries, metric=name)


def search(name: str, bits: int, density: float, case: str, settings: Settings) -> Iterator[Row]:
    flags = np.random.default_rng(0).random((settings.rows + settings.queries, bits), np.float32) < density
    job = job_on(np.packbits(flags, axis=1), nk.measures.by_name(name, packed=True), settings)
    if name == "hamming":
        peers = [faiss_binary(job, use_heap) for use_heap in (True, False)]
    elif name == "jaccard":
        peers = [on_first(256, job, usearch), on_first(1024, job, numkong_matrix)]
    else:
        peers = [on_first(32, unpacked(job, name), scikit_learn)]

    def plain(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        blocks = np.array_split(flags[: len(rows)], 32)  # SciPy makes floats of them
        return np.hstack([cdist(np.unpackbits(queries, axis=1), block, name) for block in blocks])

    yield contest(job, peers, plain).row("Bits", case, Target(3 if name in ("hamming", "jaccard") else 5))
