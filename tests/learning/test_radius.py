import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin import RadiusNeighborsClassifier, RadiusNeighborsRegressor
from nearkin.learning import radii
from tests.learning import reference
from tests.learning.test_votes import grid_points, peak_megabytes

NAN = float("nan")


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_numeric_data_gives_scikit_learns_answers(weights):
    rng = np.random.default_rng(0)
    rows, queries, values = rng.random((200, 2)), rng.random((50, 2)), rng.normal(size=(200, 2))
    for ours, theirs, y, method in (
        (RadiusNeighborsRegressor, neighbors.RadiusNeighborsRegressor, values, "predict"),
        (RadiusNeighborsClassifier, neighbors.RadiusNeighborsClassifier, values > 0, "predict_proba"),
    ):
        models = [kind(0.3, weights=weights).fit(rows, y) for kind in (ours, theirs)]
        for X in (queries, None):
            assert_allclose(*(getattr(model, method)(X) for model in models))


def test_grid_search_chooses_as_with_scikit_learn():
    rows = np.random.default_rng(1).random((90, 2))
    ours, theirs = (
        GridSearchCV(
            make_pipeline(StandardScaler(), kind()), {"radiusneighborsregressor__radius": [1.5, 3]}, cv=2
        )
        .fit(rows, rows[:, 0])
        .cv_results_["mean_test_score"]
        for kind in (RadiusNeighborsRegressor, neighbors.RadiusNeighborsRegressor)
    )
    assert_allclose(ours, theirs)


@pytest.mark.parametrize("weights", list(reference.POWERS))
@pytest.mark.parametrize("held_out", [False, True])
def test_votes_match_the_reference_on_heavily_tied_data(weights, held_out, monkeypatch):
    monkeypatch.setattr(radii, "BLOCK_SIZE", 40)
    monkeypatch.setattr(radii, "_BATCH_MATCHES", 100)
    rng = np.random.default_rng(2)
    rows, labels = grid_points(rng, 70, side=3), rng.integers(3, size=70)
    queries = None if held_out else grid_points(rng, 30, side=3)
    distances = np.array([reference.manhattan(rows, query) for query in (rows if held_out else queries)])
    if held_out:
        np.fill_diagonal(distances, NAN)
    cases = [(line, labels, (line <= 2).sum(), weights) for line in distances]

    classifier = RadiusNeighborsClassifier(2, weights=weights, p=1).fit(rows, labels)
    assert_array_equal(classifier.predict(queries), [reference.winner(*case) for case in cases])
    regressor = RadiusNeighborsRegressor(2, weights=weights, p=1).fit(rows, labels)
    labels = labels.tolist()
    assert_allclose(
        regressor.predict(queries), [reference.mean(case[0], labels, *case[2:]) for case in cases]
    )


def test_shuffling_rows_and_columns_changes_no_prediction():
    rng = np.random.default_rng(3)
    # Tenths are inexact, so a row on the edge falls either side of it as the columns are summed.
    table = pd.DataFrame(rng.integers(11, size=(400, 4)) / 10, columns=list("abcd"))
    rows, queries, labels, order = table[:300], table[300:], rng.integers(3, size=300), rng.permutation(300)
    model = RadiusNeighborsClassifier(0.15, metric="gower", outlier_label=-1)
    expected = model.fit(rows, labels).predict(queries), model.predict_proba(queries)
    model.fit(rows.iloc[order, ::-1], labels[order])
    assert_array_equal(model.predict(queries), expected[0])
    assert_allclose(model.predict_proba(queries), expected[1], atol=1e-12)


@pytest.mark.parametrize(("near", "far"), [("b", "a"), ("a", "b")])
def test_a_tied_vote_goes_to_the_nearer_class_whatever_its_name(near, far):
    assert RadiusNeighborsClassifier(3).fit([[1], [3]], [near, far]).predict([[0]]) == [near]


def test_exact_matches_alone_vote():
    model = RadiusNeighborsRegressor(weights="distance_squared").fit([[0], [0], [1]], [10, 20, 90])
    assert model.predict([[0]]) == [15]


@pytest.mark.parametrize(
    ("outlier_label", "label", "shares"),
    [("a", "a", [1, 0]), ("most_frequent", "b", [0, 1]), ("far", "far", [0, 0])],
)
def test_an_outlier_gets_the_outlier_label(outlier_label, label, shares):
    model = RadiusNeighborsClassifier(outlier_label=outlier_label).fit([[0], [5], [5]], ["a", "b", "b"])
    assert model.predict([[9], [0]]).tolist() == [label, "a"]
    assert model.predict_proba([[9], [0]]).tolist() == [shares, [1, 0]]
    assert model.outlier_label_ == [label]


def test_each_target_may_have_its_own_outlier_label():
    model = RadiusNeighborsClassifier(outlier_label=[-1, -2]).fit([[0], [5]], [[1, 2], [3, 4]])
    assert model.predict([[9], [5]]).tolist() == [[-1, -2], [3, 4]]


@pytest.mark.parametrize(("outlier_label", "message"), [("far", "In outlier_label"), ([1, 2], "2 entries")])
def test_an_outlier_label_that_does_not_fit_is_refused(outlier_label, message):
    with pytest.raises(ValueError, match=message):
        RadiusNeighborsClassifier(outlier_label=outlier_label).fit([[0], [5]], [0, 1])


def test_an_outlier_is_otherwise_an_error_or_nan():
    classifier = RadiusNeighborsClassifier().fit([[0], [5]], [0, 1])
    for predict in (classifier.predict, classifier.predict_proba):
        with pytest.raises(ValueError, match=r"first of row 1.*outlier_label"):
            predict([[0], [9]])
    with pytest.warns(UserWarning, match="predicted as NaN") as caught:
        assert_array_equal(RadiusNeighborsRegressor().fit([[0], [5]], [3, 4]).predict([[0], [9]]), [3, NAN])
    assert caught[0].filename == __file__


def test_no_queries_give_an_empty_result():
    model = RadiusNeighborsClassifier().fit([[0], [1]], ["a", "b"])
    assert model.predict(np.empty((0, 1))).shape == (0,)
    assert model.predict_proba(np.empty((0, 1))).shape == (0, 2)


def test_heavy_duplicates_all_vote_in_little_memory():
    values = np.arange(20_000.0)
    model = RadiusNeighborsRegressor().fit(np.ones((20_000, 2)), values)
    model.predict(None)
    predicted, peak = peak_megabytes(lambda: model.predict(None))
    assert_allclose(predicted, (values.sum() - values) / 19_999)
    assert peak < 20  # One number for each pair of rows would take 3,200.


def test_a_radius_that_takes_in_every_row_is_searched_in_bounded_batches(monkeypatch):
    batches, search = [], radii.find_within
    monkeypatch.setattr(radii, "_BATCH_MATCHES", 2_000)
    monkeypatch.setattr(
        radii, "find_within", lambda index, Q, r: batches.append(len(Q)) or search(index, Q, r)
    )
    rows = np.random.default_rng(4).random((200, 2))
    model = RadiusNeighborsRegressor(9).fit(rows, rows[:, 0])
    assert_allclose(model.predict(np.tile(rows, (2, 1))), np.full(400, rows[:, 0].mean()))
    assert (sum(batches), max(batches)) == (200, 11)
    with pytest.raises(ValueError, match="Row 200, column 0 is missing"):
        model.predict([*rows, [NAN, 0]])
