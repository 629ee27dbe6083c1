"""Searches under the measures of dense numbers and labels beyond Euclidean, Manhattan and Gower."""

from collections.abc import Iterator
from functools import partial

import faiss
import numpy as np
from sklearn.neighbors import NearestNeighbors

from benchmarks.contestants import Job, by_matrix, faiss_flat, on_first
from benchmarks.machine import Settings
from benchmarks.race import Contestant
from benchmarks.results import Row, Target
from benchmarks.specs import Spec, tanimoto_by_products
from benchmarks.speed import contest, job_on

COLUMNS = 64


def faiss_with_measure(spec: Spec, job: Job) -> Contestant:
    rows, queries = job.rows.astype(np.float32), job.queries.astype(np.float32)
    return Contestant(
        "FAISS", lambda: partial(faiss.knn, queries, rows, job.k, spec.in_faiss, spec.settings.get("p", 0))
    )


def scikit_learn_with_measure(spec: Spec, algorithm: str, job: Job) -> Contestant:
    model = NearestNeighbors(
        n_neighbors=job.k, algorithm=algorithm, metric=spec.name, n_jobs=job.threads, **spec.settings
    )
    return Contestant(
        f"scikit-learn {algorithm}", lambda: partial(model.fit(job.rows).kneighbors, job.queries)
    )


def peers_of(spec: Spec, job: Job, values: np.ndarray, settings: Settings) -> list[Contestant]:
    if spec.as_euclidean:
        prepared = job_on(spec.as_euclidean(values), "euclidean", settings)
        on_sphere = spec.name in ("cosine", "correlation")
        return [faiss_flat(prepared, split=split, inner_product=on_sphere) for split in (False, True)]
    if spec.name == "haversine":
        return [scikit_learn_with_measure(spec, "ball_tree", job)]
    if spec.name == "tanimoto":
        narrow = job._replace(rows=job.rows.astype(np.float32), queries=job.queries.astype(np.float32))
        return [by_matrix("NumPy float32 matrix product", tanimoto_by_products(narrow.rows), narrow)]
    makers = [partial(faiss_with_measure, spec)] * (spec.in_faiss is not None)
    makers += [partial(scikit_learn_with_measure, spec, "brute")] * (spec.name != "jensenshannon")
    return [on_first(32 if spec.is_slow else 128, job, make) for make in makers]


def search(spec: Spec, case: str, settings: Settings) -> Iterator[Row]:
    if spec.is_slow and not spec.as_euclidean:
        settings = settings._replace(queries=settings.queries // 8)
    values = spec.points(settings.rows + settings.queries, COLUMNS)
    job = job_on(values, spec.measure, settings)
    outcome = contest(
        job,
        peers_of(spec, job, values, settings),
        lambda *both: spec.in_our_units(spec.plain(*both), COLUMNS),
    )
    yield outcome.row("Other measures", f"{case}, {settings.queries:,} queries", Target(spec.target))
