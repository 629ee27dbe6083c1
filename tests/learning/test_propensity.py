from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import nearkin as nk
from nearkin.learning.judging import propensity
from nearkin.learning.judging.maps import map_rows


@pytest.fixture
def forecast():
    rng = np.random.default_rng(0)
    chances = rng.beta(1, 3, 1000)
    return rng.random(1000) < chances, chances


def test_lift_is_that_of_the_sorted_rows(forecast):
    positive, chances = forecast
    deciles = positive[np.argsort(-chances)].reshape(10, -1)
    table = nk.lift_table(positive, chances)
    assert_allclose(table.lift, deciles.mean(axis=1) / positive.mean())
    assert_allclose(table.gain, deciles.sum(axis=1).cumsum() / positive.sum())


def test_tied_rows_get_the_mean_of_every_order():
    positive, chances = np.array([1, 0, 1, 1, 0, 0]), np.array([0.9, 0.5, 0.5, 0.5, 0.5, 0.1])
    orders = np.array(list(permutations(range(6))))
    ranked = np.take_along_axis(positive[orders], (-chances[orders]).argsort(axis=1, kind="stable"), axis=1)
    expected = ranked.reshape(-1, 3, 2).sum(axis=2).mean(axis=0)
    for order in orders[::97]:
        assert_allclose(nk.lift_table(positive[order], chances[order], groups=3).positives, expected)


def test_one_probability_for_all_gives_no_lift_even_on_sorted_rows():
    assert_allclose(nk.lift_table(np.arange(7) < 2, np.full(7, 0.3)).lift, np.ones(7))


def test_calibration_is_scikit_learns(forecast):
    table = nk.calibration_table(*forecast)
    assert_allclose(
        [table.observed, table.predicted], calibration_curve(*forecast, n_bins=10, strategy="quantile")
    )
    assert table.brier_score == pytest.approx(metrics.brier_score_loss(*forecast))
    wilson = binomtest(round(100 * table.observed[5]), 100).proportion_ci(method="wilson")
    assert_allclose(np.array(table.interval)[:, 5], wilson, atol=1e-4)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (nk.lift_table, (["Yes", "No"], [0.1, 0.2]), "True or False"),
        (nk.lift_table, ([0, 1], [[0.9, 0.1], [0.8, 0.2]]), "positive class's column"),
        (nk.lift_table, ([0, 0], [0.1, 0.2]), "No row is positive"),
        (nk.lift_table, ([0, 1], [0.1, np.nan]), "Row 1 has no probability"),
        (nk.lift_table, ([0, 1], [0.1, 0.2], 0), "0 parts"),
        (nk.calibration_table, ([0, 1], [10, 90]), "between 0 and 1"),
        (nk.confusion_table, ([0, 1], [0]), "2 labels but 1"),
    ],
)
def test_bad_input_is_explained(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)


def test_confusion_is_scikit_learns():
    rng = np.random.default_rng(0)
    actual, predicted = rng.choice(list("abc"), 200), rng.choice(list("bcd"), 200)
    table = nk.confusion_table(actual, predicted)
    assert_array_equal(table.counts, metrics.confusion_matrix(actual, predicted))
    assert table.classes.tolist() == list("abcd")
    assert nk.confusion_table(list("aabb"), list("aaab")).commonest_mistake() == ("b", "a", 1)
    assert nk.confusion_table(actual, actual).commonest_mistake() is None


def test_a_map_of_flat_rows_keeps_their_distances():
    distances = pdist(np.random.default_rng(0).normal(size=(30, 2)))
    flat = map_rows(squareform(distances))
    assert_allclose(pdist(flat.points), distances)
    assert flat.faithfulness == pytest.approx(1)
    assert map_rows(1 - np.eye(5)).faithfulness == pytest.approx(0.5)


@pytest.mark.parametrize("distances", [np.zeros((3, 3)), np.full((2, 2), np.nan), 1e300 * (1 - np.eye(3))])
def test_a_map_has_a_place_for_every_row(distances):
    assert np.isfinite(map_rows(distances).points).all()


@pytest.mark.parametrize("groups", [1, 10, 5000])
@pytest.mark.parametrize(
    "reshape",
    [np.abs, np.round, np.ones_like, lambda x: np.exp(20 * x), lambda x: np.where(x > 2, np.inf, x)],
)
def test_a_long_tables_lift_is_that_of_its_sorted_rows(reshape, groups):
    rng = np.random.default_rng(0)
    scores, positive = reshape(rng.normal(size=20_000)), rng.random(20_000) < 0.3
    _, ties, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    shared = (np.bincount(ties, positive) / sizes).repeat(sizes)
    found = nk.lift_table(positive, scores, groups).positives
    assert_allclose(found, shared.reshape(groups, -1).sum(axis=1), atol=1e-9)


@pytest.mark.parametrize(
    "reshape", [np.abs, lambda x: x.round(1), lambda x: x**40, lambda x: x.clip(0.3, 0.6)]
)
def test_a_long_tables_calibration_is_that_of_its_sorted_rows(reshape, monkeypatch):
    rng = np.random.default_rng(0)
    chances, positive = reshape(rng.random(20_000)), rng.random(20_000) < 0.3
    found, order = nk.calibration_table(positive, chances), chances.argsort()
    bins = np.split(order, found.rows.cumsum()[:-1])
    assert_allclose(found.predicted, [chances[each].mean() for each in bins], rtol=1e-11)
    assert_allclose(found.observed, [positive[each].mean() for each in bins])
    monkeypatch.setattr(propensity, "_BINS", 20_000)
    assert_array_equal(found.rows, nk.calibration_table(positive, chances).rows)
