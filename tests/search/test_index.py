import pickle
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import nearkin as nk
from nearkin.compiled import memory
from nearkin.search import FixedIndex, driving, neighborhoods
from tests import reference
from tests.search.problems import make_problem

METRICS = ["euclidean", "manhattan", "gower"]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_a_large_offset_does_not_cancel_the_answer(metric):
    distances, ids = nk.Index([[1e8 + 3], [1e8 + 1], [1e8 + 0.25]], metric).query([[1e8]], k=3)
    assert (distances.tolist(), ids.tolist()) == ([[0.25, 1, 3]], [[2, 1, 0]])


def test_a_query_gives_the_same_answer_alone_and_among_70000():
    index = nk.Index([[10003, 0], [10001, 0], [10000.25, 0]])
    for count in (1, 70_000):
        assert_array_equal(index.query(np.tile([10000.0, 0], (count, 1)), k=3)[0], [[0.25, 1, 3]] * count)


def test_a_timestamp_column_does_not_hide_the_others():
    random = np.random.default_rng(0)
    rows = np.c_[1.7e9 + random.integers(3, size=3000), random.normal(size=(3000, 20))]
    expected = [np.argmin([reference.euclidean(query, row) for row in rows[20:]]) for query in rows[:20]]
    assert nk.Index(rows[20:]).query(rows[:20], k=1)[1].ravel().tolist() == expected


@pytest.mark.parametrize("metric", METRICS)
def test_a_copy_of_a_row_is_at_exactly_zero(metric):
    rows = np.random.default_rng(0).uniform(0, 1000, (200, 20))
    distances, ids = nk.Index(rows, metric).query(rows.copy(), k=1)
    assert not distances.any()
    assert_array_equal(ids.ravel(), np.arange(200))


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_extreme_magnitudes_keep_their_order(scale):
    distances, ids = nk.Index(scale * np.array([[6, 8], [3, 4]])).query([[0, 0]], k=2)
    assert ids.tolist() == [[1, 0]]
    assert_allclose(distances, [[5 * scale, 10 * scale]], rtol=1e-15)


@pytest.mark.parametrize("metric", METRICS)
def test_equal_distances_are_ordered_by_id(metric):
    index = nk.Index([[1, 0], [0, 1], [-1, 0], [0, -1]], metric)
    assert index.query([[0, 0]], k=2)[1].tolist() == [[0, 1]]


@pytest.mark.parametrize("metric", METRICS)
def test_without_queries_each_row_passes_over_itself_and_not_its_copies(metric):
    index = nk.Index([[0], [0], [0], [5]], metric)
    assert index.query(k=1)[1].ravel().tolist() == [1, 0, 0, 0]
    assert [ids.tolist() for ids in index.query_radius(None, 0)[1]] == [[1, 2], [0, 2], [0, 1], []]


def test_k_out_of_range_is_an_error_that_gives_both_numbers():
    index = nk.Index([[0], [1]])
    for k in (3, 0):
        with pytest.raises(ValueError, match=f"k is {k},.* 2 rows"):
            index.query([[0]], k=k)
    with pytest.raises(ValueError, match=r"k is 2,.* 1 other rows"):
        index.query(k=2)
    with pytest.raises(TypeError, match="whole number"):
        index.query([[0]], k=1.5)
    assert index.query([[0]], k=np.int8(1))[1].shape == (1, 1)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("nothing", [[], np.empty((0, 2)), pd.DataFrame({"a": [], "b": []})])
def test_no_queries_give_an_empty_result(metric, nothing):
    index = nk.Index({"a": [0, 1, 2], "b": [3, 5, 4]}, metric)
    assert [part.shape for part in index.query(nothing, k=2)] == [(0, 2), (0, 2)]
    assert index.query_radius(nothing, 1) == ([], [])
    assert nk.pairwise(nothing, index.measure.encode([[0, 1]]), metric).shape == (0, 1)


@pytest.mark.parametrize("metric", ["auto", *METRICS])
def test_bad_input_is_an_error_that_names_the_problem(metric):
    with pytest.raises(ValueError, match="no rows"):
        nk.Index(np.empty((0, 3)), metric)
    with pytest.raises(ValueError, match="Row 1, column 'b' is infinite"):
        nk.Index({"a": [0, 1], "b": [2, np.inf]}, metric)
    index = nk.Index(np.eye(3), metric)
    with pytest.raises(ValueError, match=r"1 column.*3"):
        index.query([[1]], k=1)
    with pytest.raises(ValueError, match="Row 0, column 2 is infinite"):
        index.query([[0, 0, -np.inf]], k=1)


def test_a_gap_is_refused_with_a_measure_that_would_take_it():
    with pytest.raises(ValueError, match=r'Row 1, column 0 is missing.*metric="gower"'):
        nk.Index([[0, 1], [np.nan, 2]], "euclidean")
    with pytest.raises(ValueError, match=r'Row 0, column 1 is missing.*metric="gower"'):
        nk.Index(np.eye(2)).query([[0, np.nan]], k=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nk.Index([[0]], algorithm="ball"), "Unknown algorithm 'ball'"),
        (lambda: nk.Index([[0]], n_jobs=0), "n_jobs"),
        (lambda: nk.Index([[0]]).query_radius([[0]], -1), "0 or more"),
        (lambda: nk.Index([[0]]).query_radius([[0]], np.nan), "0 or more"),
        (lambda: nk.Index([[0]]).query_radius([[0]], [1, 2]), "one for each query"),
    ],
)
def test_bad_settings(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_row_at_the_distance_just_reported_is_within_that_radius():
    index = nk.Index([[1, 1, 1]])
    distances, _ = index.query([[0, 0, 0]], k=1)
    assert index.query_radius([[0, 0, 0]], distances[0, 0])[1][0].tolist() == [0]
    assert index.query_radius([[0, 0, 0]], np.nextafter(distances[0, 0], 0))[1][0].tolist() == []


def test_more_matches_than_the_working_space_holds(monkeypatch):
    monkeypatch.setattr(driving, "_BLOCK_RESULTS", 600)
    rows, queries, _ = make_problem("euclidean", "copies", 3, 0)
    distances, ids = nk.Index(rows).query_radius(queries, np.inf)
    assert_array_equal((distances, ids), reference.nearest(nk.pairwise(queries, rows), len(rows)))


def test_rows_with_no_column_in_common_come_last_and_are_in_no_radius():
    index = nk.Index([[np.nan, 1], [9, 2], [0, np.nan]])
    assert_array_equal(index.query([[0, np.nan]], k=3), ([[0, 1, np.nan]], [[2, 1, 0]]))
    assert index.query_radius([[0, np.nan]], np.inf)[1][0].tolist() == [2, 1]


class Lender:
    def __init__(self, rows):
        self.rows = rows

    def __array__(self, dtype=None, copy=None):
        return self.rows


HOLDERS = {
    "array": lambda rows: rows,
    "view": lambda rows: rows[:],
    "masked": np.ma.asarray,
    "pandas": lambda rows: pd.DataFrame(rows, copy=False),
    "Polars": lambda rows: pl.from_numpy(rows, orient="row"),
    "another library's": Lender,
}


@pytest.mark.parametrize("metric", ["auto", *METRICS])
@pytest.mark.parametrize("holder", HOLDERS)
def test_the_index_keeps_its_own_copy(metric, holder):
    for order in "CF":
        rows = np.array([[0.0, 0], [5, 5]], order=order)
        index = nk.Index(HOLDERS[holder](rows), metric)
        rows[:] = 3
        index.add(HOLDERS[holder](rows))
        rows[:] = 7
        distances, ids = index.query([[0, 0]], k=4)
        assert (distances[0, 0], ids.tolist()) == (0, [[0, 2, 3, 1]])


def test_a_frame_of_floats_is_copied_once_for_an_index_and_never_for_a_matrix():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 20))).add_prefix("x")
    assert_allclose(nk.pairwise(frame[:2], frame), cdist(frame[:2], frame), rtol=1e-14)
    for work, copies in ((lambda: nk.Index(frame), 1), (lambda: nk.pairwise(frame[:2], frame, n_jobs=1), 0)):
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < (copies + 0.3) * frame.memory_usage().sum()


def test_the_first_bad_cell_is_named_whichever_thread_meets_it():
    rows = np.zeros((400_000, 3))
    rows[[90_000, 200_000, 399_999], [2, 0, 1]] = np.nan
    with pytest.raises(ValueError, match="Row 90000, column 2 is missing"):
        nk.Index(rows, "euclidean", n_jobs=4)


def test_arrays_of_any_layout():
    rows, queries, _ = make_problem("euclidean", "normal", 6, 0)
    expected = nk.Index(rows).query(queries)
    frozen = queries.copy()
    frozen.flags.writeable = False
    for index_rows in (np.asfortranarray(rows), rows.repeat(2, axis=1)[:, ::2], rows.astype(">f8")):
        for given in (frozen, np.asfortranarray(queries), queries.tolist(), pd.DataFrame(queries)):
            assert_array_equal(nk.Index(index_rows).query(given), expected)


@pytest.mark.parametrize("metric", METRICS)
def test_a_pickled_index_gives_the_same_answers(metric):
    problem = make_problem(metric, "normal", 7, 1)
    index = nk.Index(problem.rows, problem.metric, n_jobs=2)
    loaded = pickle.loads(pickle.dumps(index))
    assert (len(loaded), loaded.n_jobs, loaded.measure.kinds) == (400, 2, index.measure.kinds)
    assert_array_equal(loaded.query(problem.queries), index.query(problem.queries))


def test_progress_counts_every_query_once():
    counts = []
    nk.Index(np.arange(3000.0)[:, None] % 50).query(np.zeros((20_000, 1)), progress=counts.append)
    assert len(counts) > 1
    assert sum(counts) == 20_000


@pytest.mark.xdist_group("gower 8-bit")
def test_memory_grows_with_rows_times_k_and_not_with_pairs():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.random(40_000), "c": random.choice(list("abcdef"), 40_000)})
    index = nk.Index(table)
    index.query(table[:200], k=5)
    tracemalloc.start()
    index.query(k=5)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30e6


@pytest.mark.parametrize("own_rows", [False, True])
@pytest.mark.parametrize("shape", ["a lattice, full of ties", "copies", "normal"])
@pytest.mark.parametrize("metric", ["manhattan", "gower"])
def test_neighborhoods_hold_the_k_nearest_and_every_tie(metric, shape, own_rows, monkeypatch):
    monkeypatch.setattr(neighborhoods, "_BATCH_ENTRIES", 500)
    rows, queries, measure = make_problem(metric, shape, 5, 3, rows=300)
    index = FixedIndex(rows, measure)
    matrix = nk.pairwise(rows if own_rows else queries, rows, measure)
    if own_rows:
        np.fill_diagonal(matrix, np.nan)
    count, batches = index.neighborhoods(None if own_rows else queries, k=7)
    seen = []
    for batch in batches:
        for query, start, end in zip(batch.queries, batch.starts, batch.starts[1:], strict=False):
            cutoff = np.fmin(np.sort(matrix[query])[6] * (1 + nk.search.TIE_TOLERANCE), np.inf)
            ids, counts = np.unique(index.first_copies[matrix[query] <= cutoff], return_counts=True)
            order = batch.ids[start:end].argsort()
            assert_array_equal((batch.ids[start:end][order], batch.counts[start:end][order]), (ids, counts))
            assert (np.diff(batch.distances[start:end]) >= 0).all()
            seen.append(query)
    assert sorted(seen) == list(range(count)) == list(range(len(matrix)))


def test_matches_that_would_exhaust_memory_are_refused(monkeypatch):
    monkeypatch.setattr(memory, "_SURE_TO_FIT", 0)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**6))
    index = nk.Index(np.arange(2000.0)[:, None], algorithm="kd_tree")
    with pytest.raises(MemoryError, match="smaller radius"):
        index.query_radius(None, np.inf)
    assert len(index.query_radius(None, 1)[1]) == 2000
