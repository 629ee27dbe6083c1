import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearkin as nk
from nearkin.measures import Chebyshev, Haversine, Mahalanobis, Minkowski, by_name
from tests import reference
from tests.search.problems import SHAPES, WIDTHS, make_problem


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("shape", SHAPES)
def test_distances_match_the_plain_formula(metric, shape):
    formula = getattr(reference, metric)
    for seed, columns in enumerate(WIDTHS):
        rows, queries, _ = make_problem(metric, shape, columns, seed, rows=12, queries=6)
        expected = [[formula(query, row) for row in rows] for query in queries]
        assert_allclose(nk.pairwise(queries, rows, metric), expected, rtol=1e-14, atol=5e-324)


@pytest.mark.parametrize(
    "metric",
    [
        pytest.param(name, marks=pytest.mark.xdist_group(name))
        for name in ("canberra", "braycurtis", "tanimoto", "nan_euclidean", "jensenshannon")
    ],
)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_other_measures_match_exact_arithmetic(metric, shape):
    # Shares are rounded, so Jensen-Shannon's error is absolute.
    least = 1e-15 if metric == "jensenshannon" else 2e-323
    for seed, columns in enumerate((1, 7, 41)):
        rows, queries, _ = make_problem(metric, shape, columns, seed, rows=4, queries=5)
        expected = [[getattr(reference, metric)(query, row) for row in rows] for query in queries]
        assert_allclose(nk.pairwise(queries, rows, metric), expected, rtol=1e-14, atol=least)


@pytest.mark.xdist_group("jensenshannon")
def test_jensen_shannon_keeps_its_digits_at_every_contrast():
    rows = np.c_[1 + np.geomspace(1e-3, 1, 200), 1 - np.geomspace(1e-3, 1, 200)]
    expected = [reference.jensenshannon([1, 1], row) for row in rows]
    assert_allclose(nk.pairwise([[1, 1]], rows, "js")[0], expected, rtol=1e-14, atol=2e-16)
    assert not nk.pairwise([[1, 2, 4], [3, 6, 12], [0.1, 0.2, 0.4]], metric="js").any()


@pytest.mark.parametrize("metric", ["canberra", "braycurtis", "tanimoto"])
def test_two_rows_of_zeros_are_no_distance_apart(metric):
    zeros = np.zeros((5, 3))
    assert nk.distance(*zeros[:2], metric) == 0
    assert not nk.pairwise(zeros, zeros, metric).any()


@pytest.mark.parametrize(
    ("metric", "row", "message"),
    [
        ("braycurtis", [1, -2], r"column 1 holds -2\.0.*0 or more.*canberra"),
        ("jensenshannon", [1, -2], r"column 1 holds -2\.0.*0 or more"),
        ("jensenshannon", [0, 0], "Row 0 is all zeros"),
    ],
)
def test_amounts_outside_the_domain_are_refused(metric, row, message):
    with pytest.raises(ValueError, match=message):
        nk.distance(row, [1, 1], metric)
    with pytest.raises(ValueError, match=message):
        nk.Index([row], metric)


@pytest.mark.xdist_group("nan_euclidean")
def test_rows_with_no_column_in_common_rank_last_and_never_vote():
    rows, query = [[np.nan, 1], [np.nan, 2], [9, 9]], [[1, np.nan]]
    assert_allclose(
        nk.Index(rows, "nan_euclidean").query(query, 3), [[[8 * 2**0.5, np.nan, np.nan]], [[2, 0, 1]]]
    )
    assert nk.KNeighborsRegressor(3, metric="nan_euclidean").fit(rows, [1, 2, 3]).predict(query) == 3


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint64, np.float16])
def test_small_number_types_do_not_wrap(dtype):
    x, y = np.array([[10, 200], [20, 100]], dtype)
    assert nk.distance(x, y, "manhattan") == 110
    assert nk.distance(x, y, "euclidean") == 100.4987562112089


def test_integers_beyond_float64_keep_their_differences():
    assert nk.pairwise(np.array([[2**60], [2**60 + 1], [2**60 + 3]]), condensed=True).tolist() == [1, 3, 2]


def test_a_category_is_refused_with_a_measure_that_would_take_it():
    with pytest.raises(ValueError, match=r"'plan' is nominal.*gower"):
        nk.pairwise({"age": [1, 2, 3], "plan": ["a", "b", "c"]}, metric="euclidean")


def test_an_identifier_is_left_out_and_the_user_is_told():
    table = pd.DataFrame({"customer_id": range(1000, 1100), "x": np.arange(100) % 7})
    with pytest.warns(nk.IgnoredColumnWarning, match="customer_id"):
        index = nk.Index(table)
    assert index.measure.name == "euclidean"
    assert list(index.measure.ignored) == ["customer_id"]
    assert index.query(table[:1], k=2)[1].tolist() == [[0, 7]]


@pytest.mark.parametrize("p", [0.3, 1.5, 3, 7.25, 400])
@pytest.mark.parametrize(
    "shape", ["normal", "huge", "tiny", "subnormal", "rows of every scale", "mostly zeros"]
)
def test_minkowski_matches_high_precision(p, shape):
    rows, queries, _ = make_problem("minkowski", shape, 11, 0, rows=8, queries=5)
    expected = [[reference.minkowski(query, row, p) for row in rows] for query in queries]
    assert_allclose(nk.pairwise(queries, rows, Minkowski(p)), expected, rtol=3e-13, atol=1e-323)


def test_a_high_power_neither_overflows_nor_underflows():
    assert nk.distance([0, 0], [30, 40], Minkowski(400)) == pytest.approx(40, rel=1e-15)
    assert nk.distance([0, 0], [0.03, 0.04], Minkowski(400)) == pytest.approx(0.04, rel=1e-15)
    assert nk.distance([0, 0], [3, 4], Minkowski(1e6)) == 4


def test_a_weight_multiplies_the_powered_term():
    assert nk.distance([3, 4], [0, 0], Minkowski(2, [4, 1])) == 52**0.5
    assert nk.distance([3, 4], [0, 0], Chebyshev([4, 1])) == 12
    assert nk.distance([3, 4], [0, 0], Minkowski(np.inf, [4, 1])) == 4


@pytest.mark.parametrize("name", ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski"])
def test_a_column_of_weight_zero_never_reaches_the_sum(name):
    assert nk.distance([0, -1.7e308], [1, 1.7e308], by_name(name, w=[1, 0])) == 1


def test_cosine_ignores_scale_and_stays_in_range():
    assert nk.distance([1, 1], [1, 1], "cosine") == nk.distance([3e-17, 4e-17], [3e-17, 4e-17], "cosine") == 0
    assert nk.distance([3e200, 4e200], [4e200, 3e200], "cosine") == pytest.approx(0.04, rel=1e-14)
    assert nk.distance([1, 1e-9], [1, 0], "cosine") == pytest.approx(5e-19, rel=1e-14)
    assert nk.distance([1, 1, 0], [0, 0, 3], "cosine") == 1
    rows = np.random.default_rng(0).normal(size=(200, 3))
    assert nk.pairwise(rows, -rows, "cosine").max() <= 2


def test_a_textbook_cosine():
    documents = [3, 2, 0, 5, 0, 0, 0, 2, 0, 0], [1, 0, 0, 0, 0, 0, 0, 1, 0, 2]
    assert nk.similarity(*documents) == pytest.approx(5 / 252**0.5, rel=1e-15)


@pytest.mark.parametrize(
    ("metric", "flat"), [("cosine", [0, 0, 0]), ("correlation", [0.1] * 3), ("correlation", [5] * 3)]
)
def test_a_row_with_no_direction_has_similarity_zero(metric, flat):
    rows = [[1, 2, 4], flat, [-1, -2, -4]]
    assert nk.similarity(flat, rows[0], metric) == nk.similarity(flat, flat, metric) == 0
    assert nk.pairwise([flat], rows, metric).tolist() == [[1, 1, 1]]
    assert nk.Index(rows, metric).query(rows[:1], k=3)[1].tolist() == [[0, 1, 2]]


def test_correlation_far_from_zero():
    assert nk.similarity(1e15 + np.array([0, 1, 3]), [0, 2e-300, 6e-300], "correlation") == 1


def test_standardised_statistics_come_from_the_fitted_rows_alone():
    rows = [[0, 0], [2, 1], [1, 3]]
    for queries in ([[1, 1]], [[1, 1], [100, 1]]):
        assert_allclose(nk.pairwise(queries, rows, "seuclidean")[0] ** 2, [10 / 7, 1, 12 / 7], rtol=1e-15)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
@pytest.mark.parametrize(
    ("scale", "offset"), [(1e300, 0), (2.0**-1060, 0), (1, 1e15), ([1e-200, 1e200, 1], 0)]
)
def test_standardised_distances_do_not_depend_on_units(metric, scale, offset):
    rows = np.random.default_rng(0).integers(100, size=(30, 3)).astype(float)
    assert_allclose(
        nk.pairwise(rows * scale + offset, metric=metric), nk.pairwise(rows, metric=metric), rtol=1e-12
    )


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_constant_columns_add_no_distance(metric):
    assert_allclose(nk.pairwise([[1, 99]], [[1, 0.1], [2, 0.1], [3, 0.1]], metric), [[0, 1, 2]], rtol=1e-15)
    assert nk.pairwise([[5, 6]], [[1, 2]], metric).tolist() == [[0]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("units", "offset"), [(1, 0), ([1e-9, 1, 1e9], 0), (1, 100)])
def test_a_redundant_column_changes_no_mahalanobis_distance(units, offset, dtype):
    rows = offset + np.array([[0.1, 0.2], [0.4, 0.1], [0.3, 0.7], [0.9, 0.6], [0.5, 0.3]])
    rows = (np.c_[rows, rows.sum(axis=1)] * units).astype(dtype)
    tolerance = 1e-4 if dtype == np.float32 else 1e-12
    assert nk.pairwise(rows, metric="mahalanobis")[0, 3] == pytest.approx(2.7425869505556, rel=tolerance)
    if dtype == np.float64:
        assert nk.distance(rows[0], rows[3], Mahalanobis(np.cov(rows.T))) == pytest.approx(2.7425869505556)


def test_haversine_across_the_date_line_and_at_both_extremes():
    sphere = Haversine(degrees=True, radius=180 / np.pi)
    assert nk.distance([0, 179.5], [0, -179.5], sphere) == pytest.approx(1, rel=1e-12)
    assert nk.distance([0, 0], [1e-9, 0], sphere) == pytest.approx(1e-9, rel=1e-12)
    assert nk.distance([0, 0], [0, 180 - 1e-9], sphere) == pytest.approx(180 - 1e-9, rel=1e-15)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Minkowski(0), "p must be a number above 0"),
        (lambda: Minkowski(np.nan), "p must be a number above 0"),
        (lambda: Minkowski(0.001, [1000, 1]), "beyond float64"),
        (lambda: Minkowski(3, [1, -1]), "weight of column 1 is -1"),
        (lambda: "haversine", r"Row 0, column 0 holds 48\.0, which is no latitude.*degrees=True"),
        (lambda: Haversine(radius=-1), "positive"),
        (lambda: "seuclidean", r"StandardizedEuclidean\(\)\.fit\(table\)"),
        (lambda: by_name("seuclidean", V=[1]), r"shape \(2,\)"),
        (lambda: by_name("seuclidean", V=[1, -1]), "0 or more"),
        (lambda: Mahalanobis([[1, 2], [2, 1]]), "no negative eigenvalue"),
        (lambda: Mahalanobis([[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: Mahalanobis(np.eye(2), np.eye(2)), "not both"),
        (lambda: by_name("cosine", p=3), r"cannot take \['p'\]"),
    ],
)
def test_bad_settings_and_values(make, message):
    with pytest.raises(ValueError, match=message):
        nk.distance([0, 0], [48, 2], make())


def test_whole_roots_come_out_whole():
    assert nk.pairwise([[0]], [[5], [10], [100]], Minkowski(3)).tolist() == [[5, 10, 100]]


def test_a_column_of_weight_zero_may_hold_anything():
    table = {"x": [0, 3], "note": ["a", "b"], "gappy": [1, None]}
    assert nk.pairwise(table, metric=by_name("euclidean", w={"note": 0, "gappy": 0}))[0, 1] == 3


@pytest.mark.parametrize("metric", ["cosine", "correlation", "tanimoto"])
def test_directions_of_very_large_integers_are_not_those_of_their_offsets(metric):
    rows = [[2**60, 2**59, 5], [2**60 + 4, 2**59 + 1, 9], [2**60 + 9, 2**59 + 7, 1]]
    assert nk.pairwise(rows, metric=metric).max() < 1e-20


def test_perfectly_correlated_rows_are_exact_matches():
    rows = [[1, 2, 4], [3, 6, 12], [8, 15, 29], [10, 11, 13], [5, 10, 20]]
    assert not nk.pairwise(rows, metric="correlation").any()
    assert not nk.Index(rows, "correlation").query(k=4)[0].any()


def test_a_column_that_varies_only_by_rounding_removes_only_itself():
    rows = np.array([[0.3, 1], [0.1 + 0.2, 2], [0.3, 5], [0.3, 9]])
    assert_allclose(nk.pairwise(rows, metric="mahalanobis"), nk.pairwise(rows[:, 1:], metric="mahalanobis"))


def test_whole_numbers_have_no_rounding_to_allow_for():
    rows = np.c_[1e7 + np.arange(50) % 2, np.arange(50) ** 2]
    assert_allclose(
        nk.pairwise(rows.astype(np.float32), metric="mahalanobis"), nk.pairwise(rows, metric="mahalanobis")
    )


def test_an_outlier_does_not_merge_the_other_whitened_rows():
    assert nk.pairwise([[0.0], [1.0], [1e20]], metric=Mahalanobis([[1]]))[0, 1] == 1


def test_labelled_statistics_are_matched_by_name():
    table = pd.DataFrame({"a": [0.0, 1, 5, 3], "b": [10.0, 300, 200, 700]})
    swapped = table[["b", "a"]]
    for name, given in (
        ("seuclidean", swapped.var()),
        ("seuclidean", dict(swapped.var())),
        ("mahalanobis", swapped.cov()),
    ):
        assert_allclose(nk.pairwise(table, metric=by_name(name, V=given)), nk.pairwise(table, metric=name))


@pytest.mark.parametrize("names", [("longitude", "latitude"), ("lng", "y"), ("x", "Lat")])
def test_haversine_finds_latitude_by_name(names):
    london_and_paris = dict(zip(names, ([-0.13, 2.35], [51.5, 48.86]), strict=True))
    assert nk.pairwise(london_and_paris, metric=Haversine(True, 6371))[0, 1] == pytest.approx(342.5, abs=0.5)
