"""The R-tree behind `Index`, against plain NumPy, the scan and Shapely."""

import pickle

import numpy as np
import pytest
import shapely

import nearkin as nk
from tests.search.boxes import grid_boxes, listed


@pytest.fixture(scope="module")
def changed():
    """An index that was packed, added to in every way and thinned out, with the corners of every id."""
    rng = np.random.default_rng(0)
    lows, highs = grid_boxes(rng, 5000, 2, 3)
    index = nk.Index.from_boxes(lows[:4000], highs[:4000])
    for start in range(4000, 4400, 50):
        index.add_boxes(lows[start : start + 50], highs[start : start + 50])
    index.remove(rng.choice(4400, 300, replace=False))
    for row in range(4400, 5000):
        assert index.add_boxes(lows[row], highs[row]).tolist() == [row]
    assert len(index) == 4700
    return index, lows, highs


def test_nearest_and_radius_measure_to_each_rectangles_nearest_point(changed):
    index, lows, highs = changed
    ids, points = index.ids, np.random.default_rng(1).integers(-20, 120, (300, 1, 2)) / 2
    truth = np.linalg.norm(points.clip(lows[ids], highs[ids]) - points, axis=2)
    order = truth.argsort(kind="stable")
    distances, found = index.query(points[:, 0], k=30)
    np.testing.assert_array_equal(found, ids[order[:, :30]])
    np.testing.assert_array_equal(distances, np.sort(truth)[:, :30])
    within = [ids[nearest[: (own <= 1.5).sum()]].tolist() for own, nearest in zip(truth, order, strict=True)]
    assert [found.tolist() for found in index.query_radius(points[:, 0], 1.5)[1]] == within


@pytest.mark.parametrize(
    ("relation", "predicate"),
    [("intersects", "intersects"), ("within", "covers"), ("contains", "covered_by")],
)
def test_windows_agree_with_shapely(relation, predicate):
    rng = np.random.default_rng(0)
    (lows, highs), (low, high) = grid_boxes(rng, 3000, 2, 5), grid_boxes(rng, 200, 2, 5)
    highs, high = highs + 1, high + 1  # a flat box is no valid polygon
    tree = shapely.STRtree(shapely.box(*lows.T, *highs.T))
    expected = [sorted(tree.query(window, predicate)) for window in shapely.box(*low.T, *high.T)]
    index = nk.Index.from_boxes(lows, highs)
    assert [ids.tolist() for ids in index.query_box(low, high, relation)] == expected
    assert listed(index.query_box(low, high, relation, flat=True)) == expected
    distances = tree.query_nearest(shapely.points(3 * low), return_distance=True, all_matches=False)[1]
    np.testing.assert_allclose(index.query(3 * low, k=1)[0][:, 0], distances, rtol=1e-14)


def test_a_pickled_index_keeps_its_ids(changed):
    index, lows, highs = changed
    copy = pickle.loads(pickle.dumps(index))
    copy.check()
    assert listed(copy.query_box(lows[:50], highs[:50], flat=True)) == listed(
        index.query_box(lows[:50], highs[:50], flat=True)
    )
    assert copy.add([[1, 1]]).tolist() == [5000]


def test_a_table_with_gaps_gives_the_scans_answers():
    rng = np.random.default_rng(0)
    rows = np.where(rng.random((2100, 3)) < 0.15, np.nan, rng.normal(size=(2100, 3)))
    tree, scan = (nk.Index(rows[:1000], "gower", algorithm) for algorithm in ("r_tree", "scan"))
    for index in tree, scan:
        for start in range(1000, 2000, 50):
            index.add(rows[start : start + 50])
            index.remove(np.arange(start - 700, start - 670))
    tree.check()
    np.testing.assert_array_equal(tree.query(rows[2000:], k=7), scan.query(rows[2000:], k=7))


def test_a_queued_row_is_its_own_copy_and_shows_at_once():
    index, row = nk.Index([[0.0, 0]], algorithm="r_tree"), np.array([[5, 5]], np.float32)
    index.add(row)
    row[:] = 9
    assert index.query_box([4, 4], [6, 6])[0].tolist() == [1]


def test_an_emptied_index_answers_and_fills_again():
    index = nk.Index.from_boxes([[0, 0]], [[1, 1]])
    index.remove([0])
    assert not len(index.query_radius([[0, 0]], np.inf)[1][0])
    assert not len(index.query_box([None, None], [None, None])[0])
    assert index.describe().startswith("R-tree of 0 rows")
    index.add_boxes([2, 2], [3, 3])
    assert index.query([[0, 2]], k=1) == ([[2]], [[1]])


@pytest.mark.parametrize(
    ("high", "problem"),
    [
        ([[1, -1]], "above its high side"),
        ([[1, np.inf]], "finite"),
        ([[1, np.nan]], "finite"),
        ([[1]], "columns"),
    ],
)
def test_an_unsound_rectangle_is_refused_and_nothing_is_added(high, problem):
    index = nk.Index.from_boxes([[0, 0]], [[1, 1]])
    with pytest.raises(ValueError, match=problem):
        index.add_boxes(np.zeros((1, 2)), np.array(high, float))
    assert len(index) == 1


def test_the_outline_goes_as_deep_as_asked(changed):
    shallow, deep = (changed[0].describe(depth).splitlines() for depth in (1, 2))
    assert shallow[0] == "R-tree of 4,700 rows"
    assert shallow == [line for line in deep if not line.startswith(" ")] != deep


def test_the_first_rectangles_are_read_like_later_ones():
    assert nk.Index.from_boxes([0, 0], [1, 1]).query([[4, 5]], k=1) == ([[5]], [[0]])
    with pytest.raises(ValueError, match=r"In low: Row 0, column 1 holds -inf, .* finite corners"):
        nk.Index.from_boxes([[0, -np.inf]], [[1, 1]])
