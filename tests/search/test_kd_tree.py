"""The k-d tree finds what a scan finds, skips what it should, and stays balanced."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import cKDTree

import nearkin as nk
from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job
from nearkin.search import routes
from nearkin.search.trees import kd_order
from nearkin.search.trees.drawing import _visited_leaves
from tests import reference
from tests.search.problems import SCREENS, SHAPES, make_problem, scan_of

pytestmark = pytest.mark.xdist_group("trees")

BOUNDED = ["euclidean", "manhattan", "minkowski 0.5", "labels", "gower"]
METRICS = {name.removesuffix(" float32"): metric for name, (metric, _) in SCREENS.items()}


def kd_tree(rows, metric="auto", **settings):
    return nk.Index(rows, metric, "kd_tree", **settings)


def rows_measured(index, queries, k):
    """On average, for one query."""
    trees, measure = index._core.store.view.trees(Job(1)), index.measure
    visits = [_visited_leaves(measure.formula, trees, query[None], k) for query in measure.encode(queries)]
    return TILE * np.mean([sum(map(np.sum, flags)) for flags in visits])


def depth(index):
    return max(len(line) - len(line.lstrip()) for line in index.describe(depth=99).splitlines()) // 2 - 1


@pytest.mark.parametrize("name", BOUNDED)
@pytest.mark.parametrize("shape", SHAPES)
def test_no_neighbour_is_lost_even_one_exactly_at_the_limit(name, shape):
    for seed, columns in enumerate((1, 2, 3, 7, 40)):
        rows, queries, metric = make_problem(METRICS[name], shape, columns, seed, rows=700)
        matrix, index = nk.pairwise(queries, rows, metric), kd_tree(rows, metric)
        index.check()
        for k in (1, 10, 700):
            assert_array_equal(index.query(queries, k), reference.nearest(matrix, k))
        for radii in np.nan_to_num(np.sort(matrix), posinf=np.inf).T[[0, 5, 200]]:
            for found, line, radius in zip(index.query_radius(queries, radii)[1], matrix, radii, strict=True):
                assert_array_equal(found, line.argsort(kind="stable")[: np.sum(line <= radius)])


@pytest.mark.parametrize("k", [1, 2, 7, 40, 300, 3000])
def test_a_deep_tree_agrees_with_scipy_on_any_threads(k, monkeypatch):
    monkeypatch.setattr(routes, "_LEAST_CYCLES_PER_THREAD", 1)
    rows, queries, _ = make_problem("euclidean", "clustered", 3, 0, rows=70_000, queries=300)
    distances, ids = cKDTree(rows).query(queries, [*range(1, k + 1)])
    for n_jobs in (1, 3):
        index = kd_tree(rows, n_jobs=n_jobs)
        for batch in (slice(None), slice(7, 8), slice(3, 9)):
            found = index.query(queries[batch], k)
            assert_array_equal(found[1], ids[batch])
            assert_allclose(found[0], distances[batch], rtol=1e-14)


@pytest.mark.parametrize("count", [1, TILE - 1, TILE, TILE + 1, 2 * TILE + 1, 5 * TILE, TILE**2 + 1, 9000])
def test_any_number_of_rows_makes_a_sound_tree(count, monkeypatch):
    monkeypatch.setattr(kd_order, "_LEAST_TASK_ROWS", 2 * TILE)
    for shape in ("normal", "rows of every scale", "a lattice, full of ties"):
        rows, queries, _ = make_problem("euclidean", shape, 9, 0, rows=count)
        index = kd_tree(rows, n_jobs=5)
        index.check()
        assert_array_equal(index.query(queries, 1), reference.nearest(nk.pairwise(queries, rows), 1))


def test_copies_of_a_point_are_one_row_of_the_tree():
    index = kd_tree(np.ones((200_000, 2)))
    assert_array_equal(index.query(np.zeros((1000, 2)), k=3)[1], [[0, 1, 2]] * 1000)
    assert index.describe().endswith("\n  1 distinct row")
    index.remove([0, 2])
    assert index.query([[1, 1]], k=3)[1].tolist() == [[1, 3, 4]]


def test_sorted_additions_and_removals_leave_it_as_shallow_as_shuffled_ones():
    line = np.arange(20_000.0).repeat(2).reshape(-1, 2)
    shapes = []
    for rows in (line, np.random.default_rng(0).permutation(line)):
        index = kd_tree(rows[:1])
        for block in np.array_split(rows[1:], 2000):
            index.add(block)
        index.check()
        shapes.append((depth(index), index.describe(0).count("kd_tree")))
        assert rows_measured(index, line[::500], 1) <= 6 * TILE
    assert shapes[0] == shapes[1]
    assert shapes[0][0] <= np.ceil(np.log2(20_000 / TILE))

    index = kd_tree(line)
    for ids in np.array_split(np.arange(19_000), 500):
        index.remove(ids)
    index.check()
    assert depth(index) <= np.ceil(np.log2(1250 / TILE))
    assert index.query([[0, 0]], k=1)[1] == 19_000


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "mahalanobis", "gower"])
def test_a_query_measures_few_rows(metric):
    rows = np.random.default_rng(0).normal(size=(50_000, 3))
    assert rows_measured(kd_tree(rows, metric), rows[:30] + 0.01, 5) < 600


def test_a_mixed_table_is_pruned_by_its_numbers_and_its_categories():
    random = np.random.default_rng(0)
    table = pd.DataFrame({name: random.choice(list("abcd"), 50_000) for name in "pqr"})
    table[["x", "y"]] = random.random((50_000, 2))
    index = kd_tree(table)
    assert rows_measured(index, table[:30], 5) < 2000
    assert_array_equal(index.query(table[:30], 5), reference.nearest(nk.pairwise(table[:30], table), 5))


def test_weights_decide_the_splits():
    rows = pd.DataFrame(np.random.default_rng(0).random((4 * TILE, 2)), columns=["light", "heavy"])
    text = kd_tree(rows, nk.measures.Euclidean(weights={"heavy": 1e4})).describe()
    assert text.count("split at heavy") == 3
    assert f"{4 * TILE} distinct rows, split at heavy = {np.sort(rows['heavy'])[2 * TILE - 1]:.6g}" in text


def test_cosine_is_served_through_unit_rows():
    assert kd_tree([[100, 1], [1, 1]], "cosine").query([[1, 0]], k=1)[1] == 0


@pytest.mark.parametrize("algorithm", ["kd_tree", "r_tree", "kdb_tree"])
@pytest.mark.parametrize(
    ("rows", "metric", "reason"),
    [
        (np.eye(3), "jaccard", "packed bits"),
        (sparse.eye_array(3).tocsr(), "cosine", "sparse rows"),
        (np.eye(3), lambda x, y: 1.0, "your own measure"),
    ],
)
def test_a_measure_with_no_box_bound_is_refused_with_the_reason(algorithm, rows, metric, reason):
    with pytest.raises(ValueError, match=f'{reason}.*algorithm="auto"'):
        nk.Index(rows, metric, algorithm)


@pytest.mark.parametrize(
    ("part", "place", "value", "rule"),
    [
        (lambda kd: kd.tree.rows, (0, 0), -1, "each row once"),
        (lambda kd: kd.tree.leaves, (1, 0, 3), 0.5, "rows' values"),
        (lambda kd: kd.splits.cuts, 3, 0.01, "its side of every split"),
        (lambda kd: kd.tree.boxes, (0, 1, 1), -7, "fits its rows"),
    ],
)
def test_the_check_notices_damage(part, place, value, rule):
    index = kd_tree(np.random.default_rng(0).random((8 * TILE, 2)))
    part(scan_of(index).planner.kd_tree(Job(1)))[place] = value
    with pytest.raises(AssertionError, match=rule):
        index.check()


def test_a_plot_shows_the_splits_and_the_leaves_that_a_query_visits():
    rows = np.random.default_rng(0).random((32 * TILE, 2))
    index = kd_tree({"cost in $, or $": rows[:, 0], "y": rows[:, 1]})
    ax = index.plot([[0.5, 0.5]], k=5, ax=Figure().subplots())
    assert sum(line.get_gid() == "split" for line in ax.lines) == 31
    assert 1 <= len(ax.collections) <= 6
    for neighbor in rows[index.query([[0.5, 0.5]], k=5)[1][0]]:
        assert any(leaf.get_paths()[0].get_extents().contains(*neighbor) for leaf in ax.collections)
    assert not ax.xaxis.label.get_parse_math()
    with pytest.raises(ValueError, match="2 columns"):
        kd_tree(np.eye(3)).plot()
    with pytest.raises(ValueError, match="one query, not 2"):
        index.plot(rows[:2])


def test_auto_chooses_by_measure_size_and_dimension_and_shows_its_choice():
    random = np.random.default_rng(0)
    wide = random.normal(size=(20_000, 16))
    mixed = pd.DataFrame({name: random.choice(list("abcd"), 20_000) for name in "pqrstu"}).assign(
        x=wide[:, 0]
    )
    for rows, metric, choice in [
        (wide[:, :3], "euclidean", "kd_tree"),
        (wide[:, :12], "euclidean", "scan"),
        (wide[:, :7], "euclidean", "kd_tree"),
        (wide[:500, :7], "euclidean", "scan"),
        (wide[:, :12], "chebyshev", "kd_tree"),
        (wide[:, :3] @ wide[:3], "euclidean", "kd_tree"),  # 16 columns that spread in 3 dimensions
        (mixed, "gower", "kd_tree"),
        (wide[:, :3] > 0, "jaccard", "scan"),
        (np.ones((30, 40)), "euclidean", "scan"),
    ]:
        assert repr(nk.Index(rows, metric)).endswith(f"distance, {choice}>")
