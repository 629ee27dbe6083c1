"""Every index gives a plain scan's answers, ids and ties included, whatever has been done to it."""

import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import nearkin as nk
from nearkin.search import planner, segments
from nearkin.search.trees import r_tree
from tests import reference

pytestmark = pytest.mark.xdist_group("trees")

ALGORITHMS = ["auto", "scan", "kd_tree", "r_tree", "kdb_tree"]
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)


def lattice(random, count):
    """Full of copies and of ties."""
    return random.integers(12, size=(count, 3)) / 4


def drifting(random, count):
    return np.sort(random.normal(random.normal(scale=5), size=(count, 3)), axis=0)


def with_gaps(random, count):
    rows = np.column_stack([random.random(count), random.integers(4, size=(count, 2))])
    return np.where(random.random(rows.shape) < 0.15, np.nan, rows)


MIXED = nk.measures.Gower(dict(enumerate(["numeric", "nominal", "numeric"])))


class Twin:
    """An index beside a plain list of all the rows that it was ever given. Each step acts on both."""

    def __init__(self, make_rows, metric, algorithm, seed, folder, stored=np.asarray):
        self.random, self.make_rows, self.folder, self.stored = (
            np.random.default_rng(seed),
            make_rows,
            folder,
            stored,
        )
        self.rows = make_rows(self.random, 300)
        self.held = np.ones(300, bool)
        self.index = nk.Index(stored(self.rows), metric, algorithm)

    def some(self, most):
        """A count from 1 on, as likely small as large."""
        return int(np.clip(most ** self.random.uniform(-0.1, 1.1), 1, most))

    def filter(self):
        """What to pass as ``among``, and the ids that may then be found."""
        allowed = self.random.random(len(self.held)) < self.random.choice([0.03, 0.5])
        among = [None, None, allowed, np.flatnonzero(allowed)][self.random.integers(4)]
        return among, np.flatnonzero(self.held if among is None else self.held & allowed)

    def matrix(self, queries, ids):
        return nk.pairwise(self.stored(queries), self.stored(self.rows), self.index.measure)[:, ids]

    def add(self):
        more = self.make_rows(self.random, self.some(1500))
        assert_array_equal(self.index.add(self.stored(more)), len(self.rows) + np.arange(len(more)))
        self.rows, self.held = np.vstack([self.rows, more]), np.append(self.held, np.ones(len(more), bool))

    def remove(self):
        held = np.flatnonzero(self.held)
        in_turn = self.random.permutation(held) if self.random.random() < 0.5 else held
        ids = in_turn[: self.some(max(1, len(held)))]
        self.index.remove(ids)
        self.held[ids] = False

    def query(self):
        queries, (among, ids) = self.make_rows(self.random, self.some(80)), self.filter()
        if not len(ids):
            with pytest.raises(ValueError, match="at most the 0"):
                self.index.query(self.stored(queries), 1, among=among)
            return
        distances, places = reference.nearest(self.matrix(queries, ids), k := self.some(len(ids)))
        assert_array_equal(self.index.query(self.stored(queries), k, among=among), (distances, ids[places]))

    def query_own_rows(self):
        if 3 < len(ids := np.flatnonzero(self.held)) < 1500:
            order = self.matrix(self.rows[ids], ids).argsort(kind="stable")[:, :4]
            expected = [ids[line[line != own][:3]] for own, line in enumerate(order)]
            assert_array_equal(self.index.query(k=3)[1], expected)

    def query_radius(self):
        queries, (among, ids) = self.make_rows(self.random, self.some(40)), self.filter()
        radius = self.random.choice([0, 0.25, 0.5, 2])
        found = self.index.query_radius(self.stored(queries), radius, among=among)
        for distances, found_ids, line in zip(*found, self.matrix(queries, ids), strict=True):
            places = line.argsort(kind="stable")[: np.sum(line <= radius)]
            assert_array_equal((distances, found_ids), (line[places], ids[places]))

    def query_box(self):
        lows, (among, ids) = self.make_rows(self.random, self.some(20)), self.filter()
        highs = lows + self.random.choice([0, 1, 3], lows.shape) * [1, 0, 1]
        if self.make_rows is not with_gaps:
            highs[:, 1] = np.inf
        for found, low, high in zip(self.index.query_box(lows, highs, among=among), lows, highs, strict=True):
            inside = (self.rows[ids] >= low) & (self.rows[ids] <= high) | np.isnan(low)
            assert_array_equal(found, ids[inside.all(axis=1)])

    def save_and_load(self):
        path = self.folder / f"{self.random.integers(10**9)}.nk"
        self.index.save(path)
        before, self.index = repr(self.index), nk.load(path)
        assert repr(self.index).split(",")[:-1] == before.split(",")[:-1]

    def pickle(self):
        self.index = pickle.loads(pickle.dumps(self.index))

    def live(self, steps, boxes=True):
        actions = [self.add, self.add, self.remove, self.query, self.query, self.query_radius]
        actions += [self.query_own_rows, self.save_and_load, self.pickle] + [self.query_box] * boxes
        for _ in range(steps):
            actions[self.random.integers(len(actions))]()
            assert len(self.index) == self.held.sum()
            assert_array_equal(self.index.ids, np.flatnonzero(self.held))
            self.index.check()


@pytest.fixture
def eager(monkeypatch):
    """Small segments, which build at once."""
    monkeypatch.setattr(segments, "_SMALL_VALUES", 20)
    monkeypatch.setattr(planner, "_LEAST_CYCLES_PER_BUILD", 1e5)
    monkeypatch.setattr(planner, "_LEAST_WARM_CYCLES", 1e5)


@pytest.mark.usefixtures("eager")
@each_algorithm
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("make_rows", "metric"), [(lattice, "euclidean"), (drifting, "euclidean"), (with_gaps, MIXED)]
)
def test_any_history_gives_the_answers_of_a_scan(make_rows, metric, algorithm, seed, tmp_path):
    Twin(make_rows, metric, algorithm, seed, tmp_path).live(60)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("stored", [np.asarray, csr_array])
def test_so_does_a_history_of_flags_or_of_sparse_rows(stored, tmp_path):
    def flags(random, count):
        return random.random((count, 20)) < 0.2

    for seed in range(3):
        Twin(flags, "jaccard", "auto", seed, tmp_path, stored).live(50, boxes=False)


@each_algorithm
def test_a_removed_row_never_returns_and_its_id_is_never_reused(algorithm):
    index = nk.Index([[0.0, 0.0]], algorithm=algorithm)
    index.remove(0)
    assert (len(index), index.query_radius([[0, 0]], 9)[1][0].tolist()) == (0, [])
    assert index.add([[3.0, 4.0]]).tolist() == [1]
    assert_array_equal(index.query([[0, 0]], k=1), ([[5]], [[1]]))


@each_algorithm
def test_the_index_shares_no_memory_with_rows_that_it_was_given(algorithm):
    rows, more = np.array([[0.0, 0], [5, 5]]), np.full((4000, 2), 9.0)
    index = nk.Index(rows, algorithm=algorithm)
    index.add(more)
    rows[:] = more[:] = 7
    assert_array_equal(index.query([[0, 0], [9, 9]], k=1), ([[0], [0]], [[0], [2]]))


@each_algorithm
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda index: index.add([[1, 2], [np.nan, 0]]), ValueError, "Row 1, column 0 is missing"),
        (lambda index: index.add([[1, 2, 3]]), ValueError, "3 columns"),
        (lambda index: index.add_boxes([[1, 2]], [[3, 4]]), ValueError, "from_boxes"),
        (lambda index: index.remove([0, 4]), ValueError, "No row has the id 4"),
        (lambda index: index.remove([0, -1]), ValueError, "No row has the id -1"),
        (lambda index: index.remove([0, 3]), ValueError, "id 3 has been removed"),
        (lambda index: index.remove([True, False, True]), TypeError, r"index.ids\[mask\]"),
        (lambda index: index.remove([0.5]), TypeError, "whole numbers"),
        (lambda index: index.query([[0, 0]], 1, among=[True] * 3), ValueError, "each of the 4 ids"),
        (lambda index: index.query([[0, 0]], 2, among=[1, 3]), ValueError, "the 1 allowed rows"),
        (lambda index: index.query([[0, 0]], 1, among=[]), ValueError, "the 0 allowed rows"),
        (lambda index: index.query([[0, 0]] * 2, 1, among=[[0], [1]]), ValueError, "for all the queries"),
        (lambda index: index.query_box([[1, 1]], [[2, 0]]), ValueError, "column 1 has its low side above"),
        (lambda index: index.query_box([[1, 1]], [[2, 2]] * 2), ValueError, "low has 1 rows but high has 2"),
        (lambda index: index.query_box([[1, 1]], [[2, 2]], "near"), ValueError, "relation must be"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(algorithm, change, error, message):
    index = nk.Index([[0, 0], [1, 1], [2, 2], [3, 3]], algorithm=algorithm)
    index.remove({3})
    with pytest.raises(error, match=message):
        change(index)
    assert index.query([[0, 0]], k=3)[1].tolist() == [[0, 1, 2]]
    assert index.add([[5, 5]]).tolist() == [4]


def test_an_addition_that_runs_out_of_memory_changes_nothing(monkeypatch):
    def refuse(*_):
        raise MemoryError

    index = nk.Index([[0], [1]])
    monkeypatch.setattr(segments, "joined", refuse)
    with pytest.raises(MemoryError):
        index.add([[2]])
    assert index.ids.tolist() == [0, 1]


def test_added_labels_widen_an_index_of_flags():
    index = nk.Index([[0, 1], [1, 1], [0, 0]], "hamming")
    index.remove([1])
    assert index.query([[5, 1]], k=1)[1] == 0
    assert index.add([[5, 1]]).tolist() == [3]
    assert_array_equal(index.query([[5, 1]], k=3), ([[0, 0.5, 1]], [[3, 0, 2]]))


def test_added_rows_keep_the_fitted_ranges_and_may_bring_new_categories():
    index = nk.Index({"age": [20, 60], "plan": ["basic", "plus"], "city": ["a", "a"]})
    index.add({"city": ["b", "c"], "plan": ["basic", "basic"], "age": [100, 100]})
    distances, ids = index.query({"age": [100], "plan": ["basic"], "city": ["c"]}, k=3)
    assert_array_equal((distances, ids), ([[0, 1 / 3, 1]], [[3, 2, 0]]))


def test_boxes_on_a_table_take_its_own_values():
    table = pd.DataFrame(
        {
            "day": pd.to_datetime(["2024-01-05", "2024-03-01", None, "2024-02-01"]),
            "size": ["S", "L", "M", "M"],
            "shop": ["north", "south", "east", "north"],
        }
    )
    index = nk.Index(table, nk.measures.Gower({"size": ["S", "M", "L"]}))
    low = {"day": ["2024-01-20", None, None], "size": [None, "M", None], "shop": [None, None, "north"]}
    high = {"day": [None] * 3, "size": [None] * 3, "shop": [None, None, "north"]}
    assert [ids.tolist() for ids in index.query_box(low, high)] == [[1, 3], [1, 2, 3], [0, 3]]
    with pytest.raises(ValueError, match="'shop' is a category"):
        index.query_box(low, high | {"shop": [None, None, "south"]})


@pytest.mark.parametrize(
    ("metric", "message"), [("cosine", "in a form for cosine"), ("seuclidean", "column 1 is bounded")]
)
def test_a_box_is_refused_where_the_values_are_not_kept(metric, message):
    with pytest.raises(ValueError, match=message):
        nk.Index([[1, 7], [2, 7]], metric).query_box([0, 0], [3, 3])


@each_algorithm
def test_a_query_sees_one_moment_while_another_thread_changes_the_rows(algorithm):
    """Each addition brings one row to every site, and each removal takes one from every site."""
    sites = np.arange(40.0)[:, None] * [100, 1]
    index, is_done = nk.Index(sites, algorithm=algorithm), threading.Event()

    def change():
        try:
            for step in range(1, 150):
                index.add(sites + step / 1000)
                if step % 3 == 0:
                    index.remove(index.ids[:40])
        finally:
            is_done.set()

    def watch():
        while True:
            steps = np.array(index.query_radius(sites, 1)[1]) // 40
            assert (steps == steps[0]).all()
            assert (np.diff(steps[0]) == 1).all()
            assert len(set(index.query(sites + 1, k=1)[1].ravel() // 40)) == 1
            if is_done.is_set():
                return

    with ThreadPoolExecutor(3) as pool:
        for task in [pool.submit(work) for work in (watch, watch, change)]:
            task.result()
    assert len(index) == 40 * 101


@each_algorithm
def test_threads_that_add_at_once_get_distinct_ids(algorithm):
    index = nk.Index([[-1.0]], algorithm=algorithm)
    with ThreadPoolExecutor(4) as pool:
        ids = list(pool.map(lambda value: index.add([[value]]), np.arange(200.0)))
    assert_array_equal(index.query(np.arange(200.0)[:, None], k=1)[1], ids)


@pytest.mark.parametrize("metric", [nk.measures.Euclidean([1, 0]), nk.measures.Gower({"y": "ignore"})])
def test_a_bound_on_a_column_that_is_left_out_is_refused_and_not_passed_over(metric):
    index = nk.Index({"x": [0, 2, 9], "y": [0, 5, 5]}, metric)
    for low, high in ([0, 1], [3, None]), ([0, -np.inf], [3, 1]):
        with pytest.raises(ValueError, match="'y' is bounded, but the index has left it out"):
            index.query_box(low, high)
    for low, high in ([0, None], [3, np.inf]), ([0, -np.inf], [3, np.nan]), ({"x": [0]}, {"x": [3]}):
        assert_array_equal(index.query_box(low, high), [[0, 1]])


def test_a_refusal_gives_the_true_cause():
    with pytest.raises(ValueError, match="Sparse rows take no box queries"):
        nk.Index(csr_array([[1.0, 0]])).query_box([0, 0], [3, 3])
    rows, grouped = [[1, 7], [2, 9]], nk.measures.Gower(measures={(0, 1): "euclidean"})
    with pytest.raises(ValueError, match="its columns' own measures"):
        nk.Index(rows, grouped).query_box([0, 0], [3, 3])
    with pytest.raises(ValueError, match="columns with measures of their own"):
        nk.Index(rows, grouped, "kd_tree")


def test_ids_may_come_from_a_generator_or_the_keys_of_a_dict():
    index = nk.Index([[0], [1], [2], [3]])
    index.remove(id for id in (0, 1))
    assert index.query([[0]], k=1, among={1: "gone", 3: "held"}.keys())[1] == 3


@pytest.mark.parametrize(
    ("values", "split"),
    [
        (np.arange(256).astype("M8[s]") + 86400, "x in seconds from 1970-01-02T00:00:00 = 127"),
        (np.arange(256).astype("m8[s]"), "x in seconds = 127"),
        (np.arange(256) + 2**60, f"x - {2**60} = 127"),
        (np.repeat([f"shop {at:03}" for at in range(256)], 4).tolist(), "code of x = 127"),
    ],
)
def test_a_description_says_what_an_encoded_column_holds(values, split):
    assert nk.Index({"x": values}, algorithm="kd_tree").describe(0).endswith(f"split at {split}")


def test_adding_and_saving_make_no_forecast(monkeypatch, tmp_path):
    forecasts = []
    monkeypatch.setattr(planner, "tree_is_quicker", lambda *given: forecasts.append(given))
    index = nk.Index(np.eye(16))
    index.add(np.ones((1, 16)))
    index.save(tmp_path / "index.nk")
    assert not forecasts
    assert (index.algorithm, len(forecasts)) == ("scan", 1)


@pytest.mark.parametrize("algorithm", ["auto", "r_tree"])
def test_listing_the_ids_takes_no_room_for_those_long_gone(algorithm):
    index = nk.Index([[0.0]], algorithm=algorithm)
    index.remove(index.add(np.ones((100_000, 1)))[:-1])
    tracemalloc.start()
    try:
        assert index.ids.tolist() == [0, 100_000]
        assert tracemalloc.get_traced_memory()[1] < 50_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("algorithm", "store", "build"), [("kd_tree", segments, "_merged"), ("r_tree", r_tree, "_packed")]
)
@pytest.mark.parametrize("is_far", [False, True])
def test_allowed_rows_are_searched_alone_only_if_they_lie_far_off(
    algorithm, store, build, is_far, monkeypatch
):
    random, builds = np.random.default_rng(0), []
    rows, queries = random.random((20_000, 3)), random.random((600, 3)) / 10
    allowed = rows[:, 0] > 0.6 if is_far else random.random(len(rows)) < 0.5
    index, real = nk.Index(rows, algorithm=algorithm), getattr(store, build)
    monkeypatch.setattr(store, build, lambda *given: builds.append(given) or real(*given))
    distances, places = nk.Index(rows[allowed], algorithm="scan").query(queries, k=3)
    assert_array_equal(index.query(queries, k=3, among=allowed), (distances, np.flatnonzero(allowed)[places]))
    assert len(builds) == is_far


def test_a_batch_does_not_pass_over_removed_copies_again_and_again():
    index = nk.Index(np.zeros((20_000, 3)), algorithm="kd_tree")
    index.remove(range(3000))
    queries, (part,) = np.ones((500, 3)), index._core.store.view.parts
    assert len(part.without_detours(queries, 2, index._job()).scan.rows) == 17_000
    assert index.query(queries, k=2)[1].tolist() == [[3000, 3001]] * 500


@each_algorithm
def test_progress_counts_every_query_even_if_no_row_is_allowed(algorithm):
    index, counts = nk.Index([[0, 0], [1, 1]], algorithm=algorithm), []
    index.query_radius([[0, 0]] * 3, 1, among=[], progress=counts.append)
    index.query_box([0, 0], [1, 1], among=[], progress=counts.append)
    assert sum(counts) == 4
