import pickle
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearkin import FeatureSelector, IgnoredColumnWarning
from nearkin.tables import as_table

DIRECTIONS = ["forward", "backward", "exhaustive"]


@parametrize_with_checks([FeatureSelector(), FeatureSelector("backward", scoring="merit")])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "name",
    [
        "check_set_output_transform",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
    ],
)
def test_scikit_learn_contract_for_names_and_frames(name):
    getattr(estimator_checks, name)("FeatureSelector", FeatureSelector())


def test_set_output_makes_a_frame_of_any_input(shop):
    # scikit-learn's own check for pandas assumes that the default output for a frame is an array.
    frame, price = shop
    selector = FeatureSelector().set_output(transform="pandas")
    pd.testing.assert_frame_equal(selector.fit_transform(frame, price), frame[["colour", "weight"]])
    for rows in (frame.to_numpy(), frame.to_dict("list"), frame.to_dict("records"), pl.from_pandas(frame)):
        kept = selector.transform(rows)
        assert kept.columns.tolist() == ["colour", "weight"]
        assert kept.colour.tolist() == frame.colour.tolist()
    assert selector.fit_transform(frame.to_numpy(), price).columns.tolist() == ["x1", "x3"]


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("k", [1, None])
def test_the_full_set_is_kept_when_every_column_helps(direction, task, k):
    bits = np.array(list(product([0, 1], repeat=3)) * 5)
    selector = FeatureSelector(direction, n_neighbors=k, task=task).fit(bits, bits @ [4, 2, 1])
    assert selector.selected_ == [0, 1, 2]
    assert selector.score_ == pytest.approx(1)
    scores = [step.score for step in sorted(selector.steps_, key=lambda step: len(step.columns))]
    assert len(scores) == (2 if direction == "backward" else 3)
    assert (np.diff(scores) > 0.01).all()


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("scoring", ["knn", "merit"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_columns_that_matter_are_found_in_a_mixed_table(shop, direction, scoring, task):
    frame, price = shop
    y = price if task == "regression" else np.where(price > 8, "dear", "cheap")
    selector = FeatureSelector(direction, scoring=scoring).fit(frame, y)
    assert selector.selected_ == selector.get_feature_names_out().tolist() == ["colour", "weight"]
    assert selector.get_support(indices=True).tolist() == [1, 3]
    assert selector.task_ == task


@pytest.mark.parametrize("direction", ["backward", "exhaustive"])
def test_columns_that_predict_only_together_are_found(direction):
    rows = np.random.default_rng(0).normal(size=(400, 6))
    assert FeatureSelector(direction).fit(rows, rows[:, 1] * rows[:, 4] > 0).selected_ == [1, 4]


def test_a_gain_that_chance_explains_is_refused_unless_tol_is_given():
    rng = np.random.default_rng(0)
    flags = rng.random((200, 30)) < 0.5
    y = flags[:, 0] + rng.normal(size=200)
    selector = FeatureSelector().fit(flags, y)
    assert selector.selected_ == [0]
    assert selector.steps_[1].score > selector.score_ + 0.001
    assert len(FeatureSelector(tol=0.001).fit(flags, y).selected_) > 1


def test_merit_passes_over_a_copy_for_a_weaker_column():
    first, second = np.random.default_rng(0).normal(size=(2, 500))
    rows = {"first": first, "copy": 3 * first + 1, "second": second}
    assert FeatureSelector(scoring="merit").fit(rows, 1.1 * first + second).selected_ == ["first", "second"]


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_a_users_scorer_chooses_as_scikit_learn_does(direction):
    rng = np.random.default_rng(0)
    rows, y = rng.normal(size=(40, 5)), rng.normal(size=40)
    model = LinearRegression()
    ours = FeatureSelector(direction, 3, scoring=lambda X, y: cross_val_score(model, X, y, cv=2).mean())
    theirs = SequentialFeatureSelector(model, n_features_to_select=3, direction=direction, cv=2)
    assert_array_equal(ours.fit_transform(rows, y), theirs.fit_transform(rows, y))


def test_a_users_scorer_gets_the_users_own_frame_and_sets_its_own_scale(shop):
    frame, price = shop

    def score(X, y):
        pd.testing.assert_frame_equal(X, frame[X.columns])
        assert y is price
        return -np.inf if "noise" in X else 1e-9 * len(X.columns)

    assert FeatureSelector(scoring=score).fit(frame, price).selected_ == ["colour", "day", "weight", "gift"]


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame.copy,
        pl.from_pandas,
        lambda frame: pa.table(frame.reset_index(drop=True)),
        lambda frame: pa.record_batch(frame.reset_index(drop=True)),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_records(index=False),
        pd.DataFrame.to_numpy,
        as_table,
    ],
)
def test_what_comes_out_is_of_the_kind_that_went_in(shop, convert):
    frame, price = shop
    kept, expected = (
        FeatureSelector().fit_transform(convert(frame), price),
        convert(frame[["colour", "weight"]]),
    )
    assert type(kept) is type(expected)
    kept, expected = as_table(kept), as_table(expected)
    assert kept.names == expected.names
    assert all(kept.labels(name) == expected.labels(name) for name in kept.names)


def test_named_columns_are_matched_by_name_and_only_the_kept_are_needed(shop):
    frame, price = shop
    selector = pickle.loads(pickle.dumps(FeatureSelector().fit(frame, price)))
    pd.testing.assert_frame_equal(
        selector.transform(frame[["weight", "gift", "colour"]]), frame.iloc[:, [1, 3]]
    )
    assert "+ weight  <- chosen" in str(selector.steps_)
    with pytest.raises(ValueError, match="lack the training column 'weight'"):
        selector.transform(frame.drop(columns="weight"))


def test_identifiers_are_never_kept_and_kinds_are_obeyed(shop):
    frame, price = shop
    frame = pd.concat([price.rank().astype(int).rename("order_id"), frame], axis=1)
    with pytest.warns(IgnoredColumnWarning, match="order_id"):
        assert FeatureSelector().fit(frame, price).get_support(indices=True).tolist() == [2, 4]
    assert FeatureSelector(kinds={"order_id": "numeric"}).fit(frame, price).selected_ == ["order_id"]


def test_grid_search_tunes_it_in_a_pipeline():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 4)), columns=list("abcd"))
    pipeline = make_pipeline(FeatureSelector(), LinearRegression())
    search = GridSearchCV(pipeline, {"featureselector__n_features": [1, 2]}, cv=2).fit(
        frame, frame.b + frame.d
    )
    assert search.best_estimator_[-1].feature_names_in_.tolist() == ["b", "d"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"direction": "sideways"}, "'forward', 'backward' or 'exhaustive', not 'sideways'"),
        ({"n_features": 6}, "from 1 to the 5 .* not 6"),
        ({"n_features": 0.5}, "whole number"),
        ({"tol": -1}, "0 or more"),
        ({"scoring": "accuracy"}, "cross_val_score"),
        ({"scoring": lambda X, y: np.nan}, r"returned nan for the columns \['noise'\]"),
        ({"scoring": lambda X, y: np.ones(5)}, "one finite number"),
        ({"n_neighbors": 300}, r"other rows \(299\), not 300"),
        ({"sample_size": 0}, "sample_size"),
        ({"task": "ranking"}, "'classification' or 'regression'"),
    ],
)
def test_bad_settings_are_explained(shop, settings, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelector(**settings).fit(*shop)


@pytest.mark.parametrize(
    ("rows", "y", "message"),
    [
        ([[1], [2], [3]], [1, 2], "3 rows but y has 2"),
        ([[1], [2], [3]], ["a", "a", "a"], "only one class or value"),
        (np.eye(12), np.arange(12).astype(str), "label of its own.*task='regression'"),
        ([[1], [2], [3]], [1, None, 2], "gap .* row 1"),
        ([[1], [np.inf], [3]], [1, 2, 1], "Row 1, column 0 is infinite"),
    ],
)
def test_bad_data_is_explained(rows, y, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelector().fit(rows, y)


def test_the_sample_does_not_depend_on_column_order():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = X[:, 0] + rng.normal(size=400) > 0
    selector = FeatureSelector(n_features=2, sample_size=30)
    assert selector.fit(X, y).score_ == pytest.approx(selector.fit(X[:, ::-1], y).score_)


@pytest.mark.parametrize("sentinel", [999999999, -1e300])
def test_one_far_value_does_not_erase_a_column(sentinel):
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = X[:, 0] > 0
    X[0, 0] = sentinel
    selector = FeatureSelector().fit(X, y)
    assert selector.selected_ == [0]
    assert selector.score_ > 0.9


def test_a_scorer_of_models_is_refused_with_advice():
    with pytest.raises(ValueError, match="To score by a model"):
        FeatureSelector(scoring=make_scorer(r2_score)).fit([[0], [1], [5]], [0.5, 1, 2])
