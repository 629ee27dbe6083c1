import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearkin import KNeighborsClassifier, KNeighborsRegressor
from nearkin.learning import ballots
from nearkin.learning.predictor import Predictor
from nearkin.learning.targets import Target
from nearkin.search import FixedIndex
from tests.learning import reference

WEIGHTS = list(reference.POWERS)
NAN = float("nan")


def grid_points(rng, n_rows, side=4):
    """Points on a small grid, so that duplicates and ties are everywhere."""
    return rng.integers(side, size=(n_rows, 3)).astype(float)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(("k", "n_classes"), [(1, 2), (2, 3), (4, 2), (9, 60), (70, 3)])
def test_votes_match_the_reference_on_heavily_tied_data(k, n_classes, weights, monkeypatch):
    monkeypatch.setattr(ballots, "BLOCK_SIZE", 200)
    rng = np.random.default_rng(k)
    rows, queries = grid_points(rng, 70), grid_points(rng, 40, side=5)
    labels, values = rng.integers(n_classes, size=70), rng.normal(size=70)
    distances = [reference.manhattan(rows, query) for query in queries]

    classifier = KNeighborsClassifier(k, weights=weights, p=1).fit(rows, labels)
    shares = [reference.shares(row, labels, k, weights) for row in distances]
    expected = [[float(row[label]) for label in classifier.classes_] for row in shares]
    assert_allclose(classifier.predict_proba(queries), expected, atol=1e-14)
    winners = [reference.winner(row, labels, k, weights) for row in distances]
    assert_array_equal(classifier.predict(queries), winners)
    assert_array_equal(classifier.classes_[classifier.predict_proba(queries).argmax(axis=1)], winners)

    regressor = KNeighborsRegressor(k, weights=weights, p=1).fit(rows, values)
    means = [reference.mean(row, values, k, weights) for row in distances]
    assert_allclose(regressor.predict(queries), means, atol=1e-14)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("side", [4, 1000])
def test_a_lone_query_gets_the_same_bits_as_in_a_batch(weights, side):
    rng = np.random.default_rng(5)
    rows, queries = grid_points(rng, 70, side), grid_points(rng, 20, side)
    labels, emphasis = rng.integers(3, size=70), rng.random(70)
    for predict in (
        KNeighborsClassifier(4, weights=weights).fit(rows, labels).predict_proba,
        KNeighborsClassifier(9, weights=weights).fit(rows, labels, emphasis).predict_proba,
        KNeighborsRegressor(4, weights=weights).fit(rows, labels, emphasis).predict,
    ):
        assert_array_equal([predict(query[np.newaxis])[0] for query in queries], predict(queries))


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("k", [2, 25])
def test_a_lone_query_gets_a_batchs_winner_and_confidence(weights, k):
    rng = np.random.default_rng(6)
    rows, queries = rng.normal(size=(70, 2)), rng.normal(size=(30, 2))
    predictor = Predictor(FixedIndex(rows, "manhattan"), Target.of_labels(rng.integers(5, size=70)))
    alone = [predictor.predict(query[np.newaxis], k, weights) for query in queries]
    for found, expected in zip(zip(*alone, strict=True), predictor.predict(queries, k, weights), strict=True):
        assert_array_equal(np.concatenate(found), expected, strict=True)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_with_no_queries_each_row_is_predicted_from_the_others(weights):
    rng = np.random.default_rng(1)
    rows, labels, values = grid_points(rng, 60), rng.integers(3, size=60), rng.normal(size=60)
    distances = np.array([reference.manhattan(rows, row) for row in rows])
    np.fill_diagonal(distances, NAN)

    regressor = KNeighborsRegressor(3, weights=weights, p=1).fit(rows, values)
    means = [reference.mean(row, values, 3, weights) for row in distances]
    assert_allclose(regressor.predict(None), means, atol=1e-14)
    classifier = KNeighborsClassifier(3, weights=weights, p=1).fit(rows, labels)
    winners = [reference.winner(row, labels, 3, weights) for row in distances]
    assert_array_equal(classifier.predict(None), winners)


def by_rank(distances):
    return np.broadcast_to(np.arange(distances.shape[1], 0, -1), distances.shape)


@pytest.mark.parametrize("weights", [*WEIGHTS, by_rank])
def test_shuffling_rows_and_columns_changes_no_prediction(weights):
    rng = np.random.default_rng(2)
    # Tenths are inexact, so sums that tie in one column order differ by rounding in another.
    table = pd.DataFrame(rng.integers(11, size=(500, 4)) / 10, columns=list("abcd"))
    table["colour"] = rng.choice(["red", "green", "blue"], size=500)
    table = table.mask(rng.random(table.shape) < 0.05)
    rows, queries, labels = table[:300], table[300:], rng.integers(3, size=300)
    order = rng.permutation(300)

    model = KNeighborsClassifier(4, weights=weights).fit(rows, labels)
    shuffled = KNeighborsClassifier(4, weights=weights).fit(rows.iloc[order, ::-1], labels[order])
    assert_array_equal(shuffled.predict(queries), model.predict(queries))
    assert_allclose(shuffled.predict_proba(queries), model.predict_proba(queries), atol=1e-12)


def test_rows_tied_at_the_kth_place_share_the_remaining_votes():
    rows = [[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]]
    model = KNeighborsClassifier(3).fit(rows, ["a", "b", "b", "b", "c"])
    assert_allclose(model.predict_proba([[0, 0]]), [[1 / 3, 1 / 2, 1 / 6]])


def test_distances_that_differ_by_rounding_are_tied():
    assert 0.3 - 0.2 != 0.2 - 0.1
    assert KNeighborsRegressor(1).fit([[0.1], [0.3]], [0, 10]).predict([[0.2]]) == [5]


@pytest.mark.parametrize(("near", "far"), [("b", "a"), ("a", "b")])
def test_a_tied_vote_goes_to_the_nearer_class_whatever_its_name(near, far):
    model = KNeighborsClassifier(2).fit([[1], [3]], [near, far])
    assert model.predict([[0]]) == [near]
    assert_allclose(model.predict_proba([[0]]), [[0.5, 0.5]])


@pytest.mark.parametrize(("near", "far"), [("b", "a"), ("a", "b")])
def test_votes_that_differ_by_rounding_are_tied(near, far):
    model = KNeighborsClassifier(3, weights=lambda d: np.array([[0.3, 0.1, 0.2]]))
    assert model.fit([[1], [2], [3]], [near, far, far]).predict([[0]]) == [near]


@pytest.mark.parametrize(("common", "rare"), [("b", "a"), ("a", "b")])
def test_a_symmetric_tie_goes_to_the_commoner_class(common, rare):
    assert KNeighborsClassifier(2).fit([[-1], [1], [9]], [rare, common, common]).predict([[0]]) == [common]


def reciprocal(distances):
    with np.errstate(divide="ignore"):
        return 1 / distances


@pytest.mark.parametrize("weights", ["distance", "distance_squared", reciprocal])
def test_exact_matches_alone_vote(weights):
    model = KNeighborsRegressor(3, weights=weights).fit([[0], [0], [1]], [10, 20, 90])
    assert model.predict([[0]]) == [15]


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize(("weights", "expected"), [("distance", 10), ("distance_squared", 6)])
def test_weights_do_not_depend_on_the_scale_of_distances(scale, weights, expected):
    model = KNeighborsRegressor(2, weights=weights).fit([[scale], [2 * scale]], [0, 30])
    assert_allclose(model.predict([[0.0]]), [expected])


def test_the_mean_of_huge_targets_does_not_overflow():
    assert_allclose(KNeighborsRegressor(2).fit([[0], [0]], [1.5e308, 1.7e308]).predict([[0]]), [1.6e308])


def test_rows_with_no_column_in_common_never_vote():
    rows = [[NAN, 1], [NAN, 2], [1, NAN], [3, NAN]]
    model = KNeighborsRegressor(3).fit(rows, [100, 100, 1, 2])
    assert_allclose(model.predict([[1, NAN], [NAN, 1]]), [1.5, 100])


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (KNeighborsClassifier, "predict"),
        (KNeighborsClassifier, "predict_proba"),
        (KNeighborsRegressor, "predict"),
    ],
)
@pytest.mark.parametrize("queries", [[[1, NAN]], [[1, 1], [1, NAN], [2, 2]]])
def test_a_query_with_no_comparable_row_is_an_error(estimator, method, queries):
    model = estimator(1).fit([[NAN, 1], [NAN, 2]], [0, 1])
    with pytest.raises(ValueError, match=f"row {len(queries) // 2} has no column in common"):
        getattr(model, method)(queries)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (lambda d: d[:, :1], "one weight for each distance"),
        (lambda d: -d, "negative"),
        (lambda d: d * NAN, "NaN"),
        (lambda d: d * 0, "none can vote"),
    ],
)
def test_a_faulty_weights_function_is_named(weights, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsRegressor(2, weights=weights).fit([[1], [2]], [1, 2]).predict([[0]])


def peak_megabytes(action):
    tracemalloc.start()
    try:
        return action(), tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_heavy_duplicates_all_vote_in_little_memory():
    labels = np.arange(100_000) % 500
    labels[0] = 7
    model = KNeighborsClassifier(3).fit(np.ones((100_000, 2)), labels)
    model.predict(np.zeros((4_000, 2)))  # Compiling takes memory too, and a lone query has its own kernel.
    predicted, peak = peak_megabytes(lambda: model.predict(np.zeros((4_000, 2))))
    assert (predicted == 7).all()
    assert peak < 12  # One number for each query and class would take 16.


def test_a_class_for_every_row_takes_little_memory():
    rows = np.random.default_rng(3).normal(size=(10_000, 2))
    model = KNeighborsClassifier(3).fit(rows, np.arange(10_000))
    model.predict(rows)
    predicted, peak = peak_megabytes(lambda: model.predict(rows))
    assert_array_equal(predicted, np.arange(10_000))
    assert peak < 40  # One number for each query and class would take 800.


def test_queries_whose_gaps_tie_them_with_many_rows_take_little_memory():
    rng = np.random.default_rng(4)
    groups, values = rng.integers(2, size=8_000), rng.normal(size=8_000)
    rows = np.column_stack([groups, rng.normal(size=8_000)])
    queries = np.column_stack([groups[:2_000], np.full(2_000, NAN)])
    model = KNeighborsRegressor(metric="gower").fit(rows, values)
    model.predict(queries)
    predicted, peak = peak_megabytes(lambda: model.predict(queries))
    assert_allclose(
        predicted, np.where(groups[:2_000], values[groups == 1].mean(), values[groups == 0].mean())
    )
    assert peak < 20  # One number for each query and tied row would take 64.

    shares = KNeighborsClassifier(metric="gower").fit(rows, groups).predict_proba(queries)
    assert_array_equal(shares[:, 1], groups[:2_000])


def test_a_huge_held_out_row_does_not_erase_its_copies():
    rows, weights = [[0], [0], [1]], [1e17, 1, 1]
    assert KNeighborsRegressor(2).fit(rows, [1e17, 1, 3]).predict(None)[0] == 2
    assert KNeighborsRegressor(1).fit(rows, [5, 1, 3], weights).predict(None).tolist() == [1, 5, 5]
    assert KNeighborsClassifier(2).fit(rows, [0, 0, 1], weights).predict_proba(None)[0] == pytest.approx(0.5)
