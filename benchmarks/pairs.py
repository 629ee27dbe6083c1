"""Full matrices, and single pairs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import distance as scipy
from sklearn.metrics import pairwise_distances
from threadpoolctl import threadpool_limits

import nearkin as nk
from benchmarks.agreement import Disagreement
from benchmarks.machine import Settings
from benchmarks.race import Contestant, race
from benchmarks.results import Row, Target
from benchmarks.specs import Spec

MATRIX_ROWS, PAIRS, PAIR_COLUMNS = 1500, 10_000, 16


def calling(name: str, function: Callable[..., Any], *args: Any, **settings: Any) -> Contestant:
    return Contestant(name, lambda: partial(function, *args, **settings))


def on_one_thread(
    section: str, case: str, spec: Spec, columns: int, ours: Contestant, peers: dict[Contestant, float]
) -> Iterator[Row]:
    """Each peer has its target. The first gives the plain distances."""
    with threadpool_limits(1):
        our_lap, laps = race(ours, list(peers))
    if not np.allclose(our_lap.answers[0], spec.in_our_units(laps[0].answers[0], columns), rtol=1e-9, atol=0):
        raise Disagreement(f"the distances differ from {laps[0].name}'s")
    for lap, target in zip(laps, peers.values(), strict=True):
        yield Row(section, case, our_lap.search, lap.name, lap.search, (Target(target),))


def matrix(spec: Spec, columns: int, case: str, settings: Settings) -> Iterator[Row]:
    count = min(settings.rows, MATRIX_ROWS // 4 if spec.is_slow else MATRIX_ROWS)
    queries, rows = np.split(spec.points(2 * count, columns), 2)
    is_product = spec.name in ("nan_euclidean", "tanimoto")
    peers = {
        calling(spec.plain_source + "'s matrix product" * is_product, spec.plain, queries, rows): 1
        if is_product
        else 4
    }
    if spec.label in ("euclidean", "cosine"):
        peers[
            calling("scikit-learn's matrix product", pairwise_distances, queries, rows, metric=spec.name)
        ] = 1
    ours = calling("nearkin", nk.pairwise, queries, rows, spec.measure, n_jobs=1)
    yield from on_one_thread("Full matrices", f"{case}, {count:,} rows", spec, columns, ours, peers)


def condensed(spec: Spec, columns: int, case: str, settings: Settings) -> Iterator[Row]:
    rows = spec.points(min(settings.rows, 2 * MATRIX_ROWS), columns)
    ours = calling("nearkin", nk.pairwise, rows, None, spec.measure, condensed=True, n_jobs=1)
    peers = {calling("SciPy", scipy.pdist, rows, spec.name): 4.0}
    yield from on_one_thread("Condensed matrices", f"{case}, {len(rows):,} rows", spec, columns, ours, peers)


def one_pair(spec: Spec, case: str, settings: Settings) -> Iterator[Row]:
    def repeated(function: Callable[..., float], *args: Any) -> float:
        return [function(*args) for _ in range(PAIRS)][-1]

    rows = spec.points(100, PAIR_COLUMNS)
    metric = (
        nk.measures.by_name(spec.name).fit(rows)
        if spec.name in ("seuclidean", "mahalanobis")
        else spec.measure
    )
    ours = calling("nearkin", repeated, nk.distance, *rows[:2], metric)
    theirs = calling(
        "SciPy", repeated, getattr(scipy, spec.name), *rows[:2], *spec.fitted_settings(rows).values()
    )
    for row in on_one_thread("One pair", case, spec, PAIR_COLUMNS, ours, {theirs: 1}):
        yield row._replace(ours=row.ours * 1e6 / PAIRS, theirs=row.theirs * 1e6 / PAIRS, unit="µs")
