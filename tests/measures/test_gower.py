import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin as nk
from nearkin.measures import Gower
from tests import reference
from tests.search.problems import WIDTHS, make_problem

FLOWER = dict.fromkeys(["V1", "V2", "V3", "V4"], "nominal") | {"V5": [1, 2, 3], "V6": list(range(1, 19))}
ASYMMETRIC = FLOWER | {"V1": "asymmetric", "V2": "binary", "V3": "asymmetric"}
MEASUREMENTS = dict.fromkeys(["species", "island", "year"], "ignore")


def pairs(table, **settings):
    return nk.pairwise(table, metric=Gower(**settings), condensed=True).tolist()


@pytest.mark.parametrize("read", [nk.read_table, pd.read_csv])
@pytest.mark.parametrize(
    ("name", "measure"),
    [
        ("flower_gower_default", Gower(FLOWER)),
        ("flower_gower_asymm", Gower(ASYMMETRIC)),
        ("flower_gower_asymm_weighted", Gower(ASYMMETRIC, [1, 2, 3, 0.5, 4, 1, 2.5, 0])),
        ("penguins40_gower", Gower()),
        ("penguins40_gower_weighted", Gower(weights=[1, 2, 3, 0.5, 4, 1, 2.5, 1])),
        ("penguins40_gower_measurements", Gower(MEASUREMENTS)),
    ],
)
def test_matches_r(reference_folder, read, name, measure):
    table = read(reference_folder / f"{name.split('_')[0]}_input.csv")
    expected = np.genfromtxt(reference_folder / f"{name}.csv", delimiter=",")
    assert_allclose(nk.pairwise(table, metric=measure), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "shape", ["normal", "far from the origin", "heavy tails", "huge", "subnormal", "copies"]
)
def test_matches_the_plain_formula(shape):
    for seed, columns in enumerate(WIDTHS):
        rows, queries, measure = make_problem("gower", shape, columns, seed, rows=60)
        expected = reference.gower_matrix(queries, rows, measure.kinds.values(), measure.weights)
        assert_allclose(nk.pairwise(queries, rows, measure), expected, rtol=1e-13)


def test_a_gap_leaves_both_the_sum_and_the_weights():
    assert nk.pairwise([[0, "x"], [None, "y"], [10, "x"]]).tolist() == [[0, 1, 0.5], [1, 0, 1], [0.5, 1, 0]]
    table = [[None, 1, "a"], [0, 5, "b"], [9, 3, "a"]]
    assert nk.similarity(table[0], table[0], Gower(weights=[0.5, 0.3, 0.2]).fit(table)) == 1
    assert pairs([[0, 0], [1, 4], [2, None]], weights=[3, 1]) == [0.625, 1, 0.5]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([-10, -5, 0], 0.5),
        ([1.7e9, 1.7e9 + 10, 1.7e9 + 40], 0.25),
        ([1e-19, 2e-19, 3e-19], 0.5),
        ([1e15, 1e15 + 1, 1e15 + 3], 1 / 3),
        ([-1.6e308, 0, 1.6e308], 0.5),
        ([0, 5e-324, 2e-323], 0.25),
        (np.array(["2020-01-01", "2020-01-02", "2020-01-05"], "datetime64[ns]"), 0.25),
    ],
)
def test_ranges_at_any_offset_and_magnitude(values, expected):
    assert pairs({"x": values})[0] == pytest.approx(expected, rel=1e-15)


def test_ranges_are_fixed_at_fit_and_values_beyond_them_are_not_capped():
    rows = [[0], [10]]
    assert nk.pairwise([[2]], rows, "gower").tolist() == [[0.2, 0.8]]
    assert nk.pairwise([[2], [100], [30]], rows, "gower").tolist() == [[0.2, 0.8], [10, 9], [3, 2]]
    assert nk.pairwise([[0], [2]], metric=Gower().fit(rows))[0, 1] == 0.2


def test_an_unseen_category_matches_nothing():
    assert nk.pairwise([[0, "z"]], [[0, "x"], [10, "y"]]).tolist() == [[0.5, 1]]


def test_two_unseen_categories_match_only_each_other():
    fitted = Gower().fit([["x"], ["y"], ["w"]])
    assert nk.distance(["p"], ["q"], fitted) == 1
    assert nk.distance(["p"], ["p"], fitted) == 0
    assert nk.pairwise([["q"], ["p"], ["r"]], [["p"], ["q"]], fitted).tolist() == [[1, 0], [0, 1], [1, 1]]
    assert nk.Index([["p"], ["q"]], fitted).query([["q"]], k=1)[1].tolist() == [[1]]


def test_large_integer_codes_differ():
    assert pairs({"code": [2**53, 2**53 + 1]}, kinds={"code": "nominal"}) == [1]


def test_ordered_levels_are_spaced_by_the_declared_list():
    assert pairs({"v": ["low", "mid", "high"]}, kinds={"v": ["low", "mid", "high"]}) == [0.5, 1, 0.5]
    assert pairs({"v": list("bcd")}, kinds={"v": list("abcde")}) == [0.25, 0.5, 0.25]


def test_a_constant_column_adds_no_distance():
    assert pairs([[0, 7], [1, 7], [2, 7]]) == [0.25, 0.5, 0.25]
    assert nk.pairwise([[0, 99]], [[0, 7], [2, 7]], "gower").tolist() == [[0, 0.5]]


def test_a_shared_absence_is_passed_over():
    assert pairs({"x": [0, 1, 2], "a": [0, 0, 1]}, kinds={"a": "asymmetric"}) == [0.5, 1, 0.75]
    assert pairs({"x": [0, 1, 2], "a": [1, 1, 1]}, kinds={"a": "asymmetric"}) == [0.25, 0.5, 0.25]
    assert pairs({"a": [0, 0, 1]}, kinds={"a": "asymmetric"}) == [0, 1, 1]


def test_rows_with_no_column_in_common_are_nan_apart():
    assert_array_equal(pairs([[0, None], [None, 1], [2, 3]]), [np.nan, 1, 1])


def test_a_column_of_weight_zero_never_reaches_the_sum():
    assert pairs([[0, 0], [1, 1e200]], weights=[1, 0]) == [1]
    assert_array_equal(pairs([[0, 0], [1, 4], [2, None]], weights=[0, 1]), [1, np.nan, np.nan])


@pytest.mark.parametrize(
    "weights", [{"a": 3}, pd.Series({"b": 1e300, "a": 3e300}), np.array([3e-320, 1e-320])]
)
def test_only_the_ratio_of_weights_matters(weights):
    assert pairs({"a": [0, 1], "b": [0, 0]}, weights=weights) == pytest.approx([0.75], rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights": {"age": -1}}, "weight of column 'age' is -1"),
        ({"weights": [1, np.nan]}, "weight of column 'plan' is nan"),
        ({"weights": [1]}, "1 weights for 2 columns"),
        ({"weights": 2}, "one for each column"),
        ({"weights": [0, 0]}, "weight 0"),
        ({"weights": {"aeg": 1}}, "'age'"),
        ({"weights": {"age": 2}, "kinds": {"age": "ignore"}}, "'age' has a weight but is left out"),
    ],
)
def test_bad_weights(settings, message):
    with pytest.raises(ValueError, match=message):
        pairs({"age": [1, 2], "plan": ["a", "b"]}, **settings)


def test_a_value_whose_difference_could_overflow_is_refused():
    with pytest.raises(ValueError, match="Row 0 is too far"):
        nk.Index([[1.7e308, 0], [0, 0.0]], Gower().fit([[1.5, 0], [1.5, 2.5]]))
