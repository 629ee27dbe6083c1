"""The search of packed bits finds what the formula on every row finds."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearkin as nk
from nearkin.compiled.threads import Job
from nearkin.measures import Hamming, Jaccard
from nearkin.search import routes, sliced
from tests import reference
from tests.search.problems import scan_of

pytestmark = pytest.mark.xdist_group("bits")

DENSITIES = {
    "half": lambda random, rows: 0.5,
    "rare": lambda random, rows: 0.02,
    "nearly full": lambda random, rows: 0.98,
    "every density": lambda random, rows: random.uniform(-0.1, 1.1, (rows, 1)),
}


def built(rows, metric, n_jobs=1):
    index = nk.Index(rows, metric, n_jobs=n_jobs)
    scan_of(index).planner.build(Job(n_jobs))
    assert isinstance(scan_of(index).planner.built, sliced.SlicedSearch)
    return index


@pytest.mark.parametrize("density", DENSITIES)
@pytest.mark.parametrize(
    "metric", ["jaccard", Hamming(count=True), "russellrao", "yule", Jaccard(1e-3)], ids=str
)
def test_the_nearest_and_those_exactly_at_the_limit(metric, density):
    for seed, bits in enumerate((1, 15, 16, 17, 32, 33, 64, 257, 1030)):
        random, count = np.random.default_rng(seed), 3 * sliced.BLOCK_ROWS + 7
        rows, queries = np.split(
            random.random((count + 21, bits)) < DENSITIES[density](random, count + 21), [count]
        )
        queries[:3] = rows[0], np.zeros(bits), np.ones(bits)
        index, matrix = built(rows, metric), nk.pairwise(queries, rows, metric)
        distances, ids = reference.nearest(matrix, count)
        for k in (1, 10, 100):
            assert_array_equal(index.query(queries, k), (distances[:, :k], ids[:, :k]))
        for radii in distances.T[[0, 30, -1]]:
            found = index.query_radius(queries, radii)[1]
            assert_array_equal(np.concatenate(found), ids[distances <= radii[:, None]])


def test_threads_may_share_the_blocks_of_one_query(monkeypatch):
    monkeypatch.setattr(routes, "_LEAST_CYCLES_PER_THREAD", 1)
    rows = np.random.default_rng(0).random((20_000, 70)) < 0.4
    expected = reference.nearest(nk.pairwise(rows[:2], rows, "jaccard"), 10)
    assert_array_equal(built(rows, "jaccard", n_jobs=3).query(rows[:2]), expected)
