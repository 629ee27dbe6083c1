"""What is built and when changes the speed of a search, and never its answer."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

import nearkin as nk
from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job
from nearkin.search import routes
from nearkin.search.scan import Scan
from nearkin.search.screens.euclidean import EuclideanScreen
from nearkin.search.screens.floats import FloatScreen
from tests import reference
from tests.search.problems import SHAPES, make_problem, scan_of

pytestmark = pytest.mark.xdist_group("euclidean 8-bit")


def built(index):
    return scan_of(index).planner.built


@pytest.fixture(scope="module")
def problem():
    return make_problem("euclidean", "clustered", 20, 0, rows=20_000, queries=700)


def test_cells_are_built_only_once_queries_have_paid_for_them(problem):
    index = nk.Index(problem.rows, algorithm="scan")
    first = index.query(problem.queries[:3])
    assert built(index) is None
    for query in problem.queries[:300]:
        index.query(query[None])
    assert isinstance(built(index).screen, EuclideanScreen)
    assert_array_equal(index.query(problem.queries[:3]), first)


def test_a_few_rows_get_no_screen():
    rows = np.random.default_rng(0).normal(size=(100, 40))
    index = nk.Index(rows, algorithm="scan")
    index.query(rows.repeat(500, axis=0), 1)
    assert built(index) is None


def test_a_narrow_filter_builds_for_all_the_rows_only_once_it_has_come_often(problem):
    index, among = nk.Index(problem.rows, algorithm="scan"), np.arange(len(problem.rows)) % 4 == 0
    distances, places = reference.nearest(nk.pairwise(problem.queries[:300], problem.rows[among]), 3)
    was_built = []
    for _ in range(6):
        assert_array_equal(index.query(problem.queries[:300], 3, among=among), (distances, 4 * places))
        was_built.append(built(index) is not None)
    assert (was_built[0], was_built[-1]) == (False, True)


def test_a_cell_that_threads_share_gets_the_box_of_all_its_rows(problem, monkeypatch):
    monkeypatch.setattr("nearkin.search.cells._TASK_VALUES", 1)
    planner = scan_of(nk.Index(problem.rows, algorithm="scan")).planner
    planner.use_screen(EuclideanScreen, Job(3), by_place=False)
    found = planner.built.cells
    for cell, ids in enumerate(np.split(found.ids, TILE * found.starts[1:-1])):
        own = problem.rows[ids[ids >= 0]]
        assert_array_equal([found.lows[cell], found.highs[cell]], [own.min(axis=0), own.max(axis=0)])


def test_a_large_search_agrees_with_scipy_and_scikit_learn(problem):
    distances, ids = nk.Index(problem.rows, algorithm="scan").query(problem.queries)
    expected = reference.nearest(cdist(problem.queries, problem.rows), 10)
    assert_array_equal(ids, expected[1])
    assert_allclose(distances, expected[0], rtol=1e-14)
    assert_array_equal(ids, NearestNeighbors(n_neighbors=10).fit(problem.rows).kneighbors(problem.queries)[1])


@pytest.mark.parametrize("shape", ["clustered", "a lattice, full of ties"])
@pytest.mark.parametrize("k", [1, 10, 200])
def test_threads_and_batches_never_change_an_answer(shape, k, monkeypatch):
    monkeypatch.setattr(routes, "_LEAST_CYCLES_PER_THREAD", 1)
    rows, queries, _ = make_problem("euclidean", shape, 9, 0, rows=12_000, queries=600)
    distances, ids = reference.nearest(nk.pairwise(queries, rows), k)
    for n_jobs in (1, 2, 5):
        index = nk.Index(rows, algorithm="scan", n_jobs=n_jobs)
        for batch in (slice(1), slice(5, 12), slice(None), slice(1), slice(5, 12), slice(100, 237)):
            assert_array_equal(index.query(queries[batch], k), (distances[batch], ids[batch]))
        assert built(index)
        within = index.query_radius(queries[:2], distances[:2, -1])[1]
        assert_array_equal([found[:k] for found in within], ids[:2])


@pytest.mark.parametrize("k", [47, 48, 1000, 9000, 20_000])
def test_any_k_up_to_the_row_count(problem, k):
    index = nk.Index(problem.rows, algorithm="scan")
    index.query(problem.queries)
    queries = problem.queries[:40]
    assert_array_equal(index.query(queries, k), reference.nearest(nk.pairwise(queries, problem.rows), k))


def test_a_guessed_limit_that_falls_short_is_searched_again(problem, monkeypatch):
    index = nk.Index(problem.rows, algorithm="scan")
    expected = index.query(problem.queries, 100)
    monkeypatch.setattr(Scan, "_guesser", lambda *_: lambda which: expected[0][which, 98])
    assert_array_equal(index.query(problem.queries, 100), expected)


def test_a_screen_that_stops_paying_gives_way_to_a_wider_one():
    # The signs are too many for cells to separate, and 8 bits cannot see the noise beside them.
    random = np.random.default_rng(0)
    signs = random.choice([-1.0, 1.0], (30_000, 12))
    rows = np.hstack([signs, random.normal(size=signs.shape) / 1000])
    queries = rows[:3000] * (np.arange(24) >= 12)
    index = nk.Index(rows, algorithm="scan")
    found = index.query(queries, 3)
    assert isinstance(built(index).screen, FloatScreen)
    for batch in (slice(50), slice(-50, None)):
        assert_array_equal(found[1][batch], reference.nearest(nk.pairwise(queries[batch], rows), 3)[1])


def test_copies_of_a_point_are_measured_once():
    index = nk.Index(np.ones((200_000, 8)), algorithm="scan")
    assert_array_equal(index.query(np.zeros((1000, 8)), k=3)[1], [[0, 1, 2]] * 1000)
    assert built(index).pairs_screened == 1000


def test_sorted_rows_are_not_each_the_nearest_so_far():
    rows = np.arange(20_000.0)[:, None]
    index = nk.Index(rows, algorithm="scan")
    index.query(rows[:1000])
    first_cell = built(index).cells.ids[: built(index).cells.sizes[0]]
    assert 0.4 < np.mean(np.diff(first_cell) > 0) < 0.6


def test_rows_are_grouped_by_place_once_queries_have_paid_for_that(problem):
    index = nk.Index(problem.rows, algorithm="scan")
    first = index.query(problem.queries[:200])
    assert_array_equal(built(index).cells.sizes, [10_000, 10_000])
    queries = np.tile(problem.queries, (3, 1))
    assert_array_equal([found[:200] for found in index.query(queries)], first)
    assert built(index).pairs_screened < 0.3 * len(problem.rows) * len(queries)


def test_rows_are_grouped_in_the_middle_of_a_search_that_their_order_blunts():
    random = np.random.default_rng(0)
    rows = 1e6 * random.normal(size=(4, 20))[random.integers(4, size=40_000)] + random.normal(
        size=(40_000, 20)
    )
    index = nk.Index(rows, algorithm="scan", n_jobs=1)
    queries = rows[:1500] + 0.1
    found = index.query(queries, 3)
    assert len(built(index).cells.sizes) > 3
    assert isinstance(built(index).screen, EuclideanScreen)
    assert_array_equal([part[::20] for part in found], reference.nearest(nk.pairwise(queries[::20], rows), 3))


@pytest.mark.parametrize("shape", SHAPES)
def test_cells_hold_each_distinct_row_once_and_stay_a_useful_size(shape):
    rows, queries, _ = make_problem("euclidean", shape, 5, 0, rows=40_000, queries=200)
    index = nk.Index(rows, algorithm="scan")
    index.query(np.tile(queries, (20, 1)))
    cells = built(index).cells
    assert_array_equal(
        np.sort(cells.ids[cells.ids >= 0]),
        np.sort(np.unique(rows.view(np.int64), axis=0, return_index=True)[1]),
    )
    assert cells.sizes.max() <= 16 * 1024
    assert len(cells.sizes) <= 200


@pytest.mark.parametrize("columns", [3, 4, 5, 16, 100])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "gower"])
def test_an_index_takes_at_most_twice_its_data(metric, columns):
    rows = np.random.default_rng(0).normal(size=(60_000, columns))
    rows[1] = rows[0]  # so that it keeps a chain of copies too
    nk.Index(rows, metric, "scan").query(rows[:300])
    tracemalloc.start()
    index = nk.Index(rows, metric, "scan")
    index.query(rows[:300])
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert built(index)
    assert rows.nbytes < kept <= 2 * rows.nbytes
