import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import zscore

from nearkin import pairwise
from nearkin.measures import Statistics

ROWS = np.random.default_rng(0).integers(1000, size=(50, 4)).astype(float)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e15), (2.0**500, 0), (2.0**-500, 0)])
def test_they_match_numpy_at_any_offset_and_magnitude(scale, offset):
    statistics = Statistics(ROWS * scale + offset)
    assert_allclose(statistics.z_scores(), zscore(ROWS, ddof=1), rtol=1e-12)
    assert_allclose(statistics.correlation(), np.corrcoef(ROWS.T), rtol=1e-12)
    assert_allclose(statistics.covariance(), np.cov(ROWS.T) * scale**2, rtol=1e-12)
    assert_allclose(statistics.mean, ROWS.mean(axis=0) * scale + offset, rtol=1e-15)
    assert_allclose(statistics.deviation, ROWS.std(axis=0, ddof=1) * scale, rtol=1e-14)
    assert_array_equal(
        [statistics.minimum, statistics.maximum], np.sort(ROWS * scale + offset, axis=0)[[0, -1]]
    )


@pytest.mark.parametrize(
    ("values", "middle"),
    [
        ([1e-19, 2e-19, 3e-19], 0.5),
        ([1e15, 1e15 + 1, 1e15 + 3], 1 / 3),
        ([-1.7e308, 0, 1.7e308], 0.5),
        ([2**62, 2**62 + 1, 2**62 + 4], 0.25),
    ],
)
def test_range_scaling(values, middle):
    statistics = Statistics({"x": values})
    assert_allclose(statistics.scale_to_range().ravel(), [0, middle, 1], rtol=1e-15)
    assert statistics.scale_to_range(low=0.1, high=0.7).ravel()[[0, 2]].tolist() == [0.1, 0.7]
    assert statistics.minimum == float(values[0])


def test_other_tables_are_matched_by_name_and_never_move_the_statistics():
    statistics = Statistics({"a": [0, 10], "b": [1, 3]})
    assert statistics.scale_to_range({"b": [2], "a": [30]}).tolist() == [[3, 0.5]]


def test_constant_columns_and_gaps():
    statistics = Statistics([[0.1, 1, None], [0.1, 2, 4], [0.1, 3, 6]])
    assert_allclose(statistics.z_scores(), [[0, -1, np.nan], [0, 0, -(0.5**0.5)], [0, 1, 0.5**0.5]])
    assert statistics.scale_to_range(low=2, high=3)[:, 0].tolist() == [2, 2, 2]
    assert Statistics([[0.1, 1], [0.1, 2], [0.1, 4]]).correlation().tolist() == [[1, 0], [0, 1]]
    with pytest.raises(ValueError, match="Row 0, column 2 is missing"):
        statistics.covariance()


def test_a_column_with_no_values_has_no_statistics():
    assert_array_equal(Statistics([[1, np.nan], [2, np.nan]]).mean, [1.5, np.nan])


def test_bad_input():
    with pytest.raises(ValueError, match="'c' is nominal"):
        Statistics({"c": ["a", "b", "c"]})
    with pytest.raises(ValueError, match="low the smaller"):
        Statistics(ROWS).scale_to_range(low=1, high=0)


def test_the_extremes_of_many_narrow_rows_pass_over_gaps():
    rows = np.random.default_rng(0).normal(size=(1000, 4))
    rows[::3, 1], rows[:-1, 2], rows[-1, 3] = np.nan, np.nan, 99
    statistics = Statistics(rows)
    assert statistics.minimum.tolist() == np.nanmin(rows, axis=0).tolist()
    assert statistics.maximum.tolist() == np.nanmax(rows, axis=0).tolist()


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
@pytest.mark.parametrize("holder", [pd.DataFrame, np.asfortranarray])
def test_fitted_distances_have_the_same_bits_whatever_holds_the_rows(metric, holder):
    rows = np.random.default_rng(0).integers(0, 5, (2000, 6)) * 0.1
    assert_array_equal(pairwise(rows[:20], holder(rows), metric), pairwise(rows[:20], rows, metric))
