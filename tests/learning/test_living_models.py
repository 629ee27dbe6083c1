"""Rows that come and go, weights, and several targets at once."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neighbors
from sklearn.base import clone

from nearkin import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
)

MODELS = [
    KNeighborsClassifier(3, class_weight="balanced"),
    KNeighborsRegressor(3),
    RadiusNeighborsClassifier(0.6),
    RadiusNeighborsRegressor(0.6),
]


@pytest.fixture(scope="module")
def cloud():
    rng = np.random.default_rng(0)
    return rng.random((90, 3)), rng.integers(3, size=(90, 2)), rng.random(90), rng.random((20, 3))


def answers(model, queries):
    return getattr(model, "predict_proba", model.predict)(queries)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_adding_and_removing_rows_equals_a_fit_on_those_left(cloud, model, form):
    rows, targets, weights, queries = cloud
    living = clone(model)
    for part in np.split(np.arange(90), [30, 31]):
        living.partial_fit(form(rows[part]), targets[part], sample_weight=weights[part])
        living.remove(part[part % 4 == 1])
    left = np.flatnonzero(np.arange(90) % 4 != 1)
    fresh = clone(model).fit(form(rows[left]), targets[left], weights[left])
    assert_array_equal(living.ids_, left)
    for X in (queries, None):
        assert_allclose(answers(pickle.loads(pickle.dumps(living)), X), answers(fresh, X))


def test_ids_are_never_reused():
    model = KNeighborsRegressor(1).fit([[0], [1], [2]], [0, 1, 2]).remove([0, 2]).partial_fit([[2]], [7])
    assert model.kneighbors([[2], [0]], return_distance=False).tolist() == [[3], [1]]
    assert model.kneighbors_graph([[2]]).toarray().tolist() == [[0, 0, 0, 1]]
    assert (model.predict([[2]]), model.n_samples_fit_) == ([7], 2)
    assert RadiusNeighborsRegressor().fit([[0], [1]], [0, 1]).remove(0).radius_neighbors([[0]])[1][0] == [1]


def test_added_rows_move_no_statistic_and_may_bring_levels_and_classes():
    model = KNeighborsClassifier(1).fit({"size": [0, 10], "colour": ["red", "blue"]}, ["m", "z"])
    model.partial_fit({"colour": ["green"], "size": [100]}, pd.Series(["a new one"]))
    query = {"size": [95], "colour": ["green"]}
    assert model.kneighbors(query)[0] == 0.25
    assert model.classes_.tolist() == ["a new one", "m", "z"]
    assert model.predict(query) == ["a new one"]
    assert model.remove(2).predict_proba(query).tolist() == [[0, 0, 1]]


def test_classes_may_be_announced():
    model = KNeighborsClassifier(1).partial_fit([[0]], [5], classes=[7, 3, 5])
    assert (model.classes_.tolist(), model.predict_proba([[0]]).tolist()) == ([3, 5, 7], [[0, 1, 0]])


def test_an_empty_batch_changes_nothing():
    model = KNeighborsClassifier(1).fit([[0], [1]], ["a", "b"]).partial_fit(np.empty((0, 1)), []).remove([])
    assert (model.classes_.tolist(), model.ids_.tolist()) == (["a", "b"], [0, 1])


@pytest.mark.parametrize("estimator", [KNeighborsClassifier, RadiusNeighborsClassifier])
@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("partial_fit", ([[np.inf]], ["c"]), "infinite"),
        ("partial_fit", ([[3]], ["c", "d"]), "1 rows but y has 2"),
        ("partial_fit", ([[3]], [["c", "d"]]), "fitted on 1"),
        ("partial_fit", ([[3]], [7]), "in one type"),
        ("partial_fit", ([[3]], ["c"], None, [-1]), "-1.0 in row 0"),
        ("fit", ([[3, 4]], ["c"], [0]), "weight is zero"),
        ("fit", ([[3, 4]], ["c"], [1, 2]), r"shape \(2,\)"),
        ("remove", ([0, 3],), "No row has the id 3"),
        ("remove", ([0, -1],), "No row has the id -1"),
        ("remove", ([0, 2],), "2 has been removed already"),
        ("remove", ([0, 1],), "every row"),
        ("remove", ([True, False],), "whole numbers"),
    ],
)
def test_a_failed_call_leaves_the_model_as_it_was(estimator, method, arguments, message):
    model = estimator(1).fit([[0], [5], [9]], ["a", "b", "b"]).remove(2)
    before = dict(vars(model))
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(model, method)(*arguments)
    assert all(value is before[name] for name, value in vars(model).items())
    assert model.partial_fit([[20]], ["c"]).ids_.tolist() == [0, 1, 3]


def test_weights_multiply_votes():
    rows, weights = [[0], [0], [1], [9]], [1, 2, 5, 100]
    assert_allclose(KNeighborsRegressor(3).fit(rows, [8, 16, 0, 0], weights).predict([[0]]), [5])
    assert_allclose(KNeighborsRegressor(2).fit(rows, [7, 14, 0, 0], weights).predict(None)[:2], [4, 7 / 6])
    classifier = KNeighborsClassifier(3, class_weight={"a": 5}).fit(rows, list("aabb"), weights)
    assert_allclose(classifier.predict_proba([[0]]), [[0.75, 0.25]])
    assert_allclose(classifier.set_params(n_neighbors=2).predict_proba(None)[0], [2 / 3, 1 / 3])


@pytest.mark.parametrize("scale", [1e-320, 1e308])
def test_only_the_ratios_of_weights_matter(scale):
    model = KNeighborsRegressor(3).fit([[0], [0], [1]], [3, 6, 9], np.full(3, scale))
    assert model.predict([[0]]) == [6]


def test_balanced_classes_have_equal_totals():
    model = KNeighborsClassifier(4, class_weight="balanced").fit(
        [[0], [1], [2], [3]], list("abbb"), [1, 2, 3, 4]
    )
    assert_allclose(model.predict_proba([[0]]), [[0.5, 0.5]])


def test_a_row_of_weight_zero_is_never_a_neighbour():
    rows, labels = [[0], [1], [2]], ["a", "b", "c"]
    for model in (
        KNeighborsClassifier(1).fit(rows, labels, [0, 1, 1]),
        KNeighborsClassifier(1, class_weight={"a": 0}).fit(rows, labels),
    ):
        assert model.kneighbors([[0]], return_distance=False) == [[1]]
        assert model.predict_proba([[0]]).tolist() == [[0, 1, 0]]
        assert model.remove([0, 1]).ids_.tolist() == [2]


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [
        ("even", "'balanced' or a dict"),
        ({"A": 2}, "names 'A'"),
        ({"a": -1}, "0 or more"),
        ([{}, {}], "2 entries"),
    ],
)
def test_class_weights_that_make_no_sense_are_refused(class_weight, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(1, class_weight=class_weight).fit([[0], [1]], ["a", "b"])


def test_several_targets_give_scikit_learns_answers(cloud):
    rows, targets, _, queries = cloud
    for y in (targets, targets[:, :1]):
        ours, theirs = (kind().fit(rows, y) for kind in (KNeighborsRegressor, neighbors.KNeighborsRegressor))
        assert_allclose(ours.predict(queries), theirs.predict(queries), strict=True)
    ours, theirs = (
        kind().fit(rows, targets > 0) for kind in (KNeighborsClassifier, neighbors.KNeighborsClassifier)
    )
    assert_array_equal(ours.predict(queries), theirs.predict(queries), strict=True)
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    assert ours.score(rows, targets > 0) == theirs.score(rows, targets > 0)


def test_several_targets_keep_their_own_types():
    y = pd.DataFrame({"kind": ["cat", "dog"], "legs": [3, 4]})
    assert KNeighborsClassifier(1).fit([[0], [1]], y).predict([[1]]).tolist() == [["dog", 4]]


def test_rows_that_vary_where_a_tiny_first_batch_did_not_are_refused():
    first, more = {"mass": [3.5], "isle": ["Dream"]}, {"mass": [5.1], "isle": ["Biscoe"]}
    model = KNeighborsClassifier(1).partial_fit(first, ["a"]).partial_fit(more | {"mass": [3.5]}, ["b"])
    with pytest.raises(ValueError, match="vary in 'mass'"):
        model.partial_fit(more, ["b"])
    assert model.n_samples_fit_ == 2
    model.fit({name: cells * 10 for name, cells in first.items()}, ["a"] * 10)
    assert model.partial_fit(more, ["b"]).n_samples_fit_ == 11


@pytest.mark.parametrize(
    ("metric", "first"),
    [("seuclidean", [[1]]), ("seuclidean", [[0, 1], [2, 1]]), ("mahalanobis", [[0, 1], [2, 3]])],
)
def test_a_tiny_first_batch_with_no_spread_takes_no_more_rows(metric, first):
    model = KNeighborsRegressor(1, metric=metric).fit(first, range(len(first)))
    with pytest.raises(ValueError, match="did not vary in every direction"):
        model.partial_fit(np.add(first, 5), range(len(first)))
