"""Votes over shards come out as on one machine."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from nearkin.distributed import ShardedModel, predict, predict_proba
from tests.distributed.conftest import divided, people

pytestmark = [
    pytest.mark.xdist_group("cluster"),
    pytest.mark.usefixtures("client"),
    pytest.mark.filterwarnings("ignore::nearkin.IgnoredColumnWarning"),
]

PEOPLE, VISITORS = people(300), people(60, seed=1)
_NOISE = np.random.default_rng(2).normal(size=300)
SPEND = pd.Series(np.arange(300) / 30 + 3 * (PEOPLE["size"] == "L") + _NOISE).mask(np.arange(300) % 29 == 1)
# The last class is in the last shards alone.
BAND = pd.cut(SPEND, [-np.inf, 4, 11, np.inf], labels=["low", "mid", "high"]).astype(object)
KNOWN, CUTS = SPEND.notna(), [0, 1, 2, 4, 150, 298]


@pytest.mark.parametrize("persist", [True, False])
@pytest.mark.parametrize(("k", "votes"), [(2, "uniform"), (9, "distance"), (40, "distance_squared")])
def test_a_given_distance_votes_as_the_estimators_do(k, votes, persist):
    # Few columns and many gaps, so that rows tie in every shard and votes tie too.
    rows, queries = (frame[["town", "size", "children"]] for frame in (PEOPLE, VISITORS))
    settings = {"k": k, "votes": votes, "persist": persist, "sample_size": 50}
    classifier = ShardedModel(divided(rows.assign(y=BAND), CUTS), "y", **settings)
    expected = nk.KNeighborsClassifier(k, weights=votes).fit(rows[KNOWN], BAND[KNOWN])
    assert classifier.classes_.tolist() == expected.classes_.tolist()
    assert classifier.predict(queries).tolist() == expected.predict(queries).tolist()
    np.testing.assert_allclose(classifier.predict_proba(queries), expected.predict_proba(queries), atol=1e-12)

    regressor = ShardedModel(divided(rows.assign(y=SPEND), CUTS), "y", **settings)
    expected = nk.KNeighborsRegressor(k, weights=votes).fit(rows[KNOWN], SPEND[KNOWN])
    lazily = regressor.predict(divided(queries, [0, 30]))
    np.testing.assert_allclose(lazily.compute(), expected.predict(queries), rtol=1e-12)


def test_a_tied_vote_goes_to_the_class_that_is_commoner_in_the_whole_table():
    frame = pd.DataFrame({"x": [0.5, 2.5, 9, 9, 9], "y": [1, 2, 2, 2, 1]})
    model = ShardedModel(divided(frame, [1, 2]), "y", k=2)
    assert model.predict({"x": [1.5, None]}).tolist() == [2, None]


@pytest.mark.parametrize(("kind", "target"), [(nk.AutoKNNClassifier, BAND), (nk.AutoKNNRegressor, SPEND)])
def test_a_distance_learned_from_every_row_is_the_estimators(kind, target):
    model = ShardedModel(divided(PEOPLE.assign(y=target), CUTS), "y")
    expected = kind().fit(PEOPLE[KNOWN], target[KNOWN])
    method = "predict" if target is SPEND else "predict_proba"
    np.testing.assert_allclose(
        getattr(model, method)(VISITORS), getattr(expected, method)(VISITORS), atol=1e-9
    )


def test_rows_outside_the_sample_vote_under_a_learned_distance():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((6000, 2)), columns=["a", "b"])
    frame["y"] = np.where((frame * 4).astype(int).sum(axis=1) % 2, "black", "white")
    model = ShardedModel(divided(frame[:5000], [2000]), "y", sample_size=600)
    alone = nk.AutoKNNClassifier().fit(frame[["a", "b"]][:600], frame["y"][:600])
    right = [np.mean(each.predict(frame[5000:]) == frame["y"][5000:]) for each in (model, alone)]
    assert right[0] > 0.95 > right[1]


def test_a_small_model_scores_a_lazy_table():
    rows = PEOPLE[KNOWN]
    model, lazy = nk.KNeighborsClassifier(3, n_jobs=8).fit(rows, BAND[KNOWN]), divided(VISITORS, [0, 7])
    labels = predict(model, lazy)
    assert isinstance(labels, da.Array)
    assert labels.compute().tolist() == model.predict(VISITORS).tolist()
    np.testing.assert_array_equal(predict_proba(model, lazy).compute(), model.predict_proba(VISITORS))
    with pytest.raises(ValueError, match="lack the training column 'age'"):
        predict(model, lazy.drop(columns="age"))


@pytest.mark.parametrize(
    ("target", "settings", "words"),
    [
        ("twon", {}, "Did you mean 'town'"),
        ("same", {}, "nothing to learn"),
        ("town", {"k": 1000}, "k is 1000"),
        ("town", {"task": "regression"}, "where a number is expected"),
    ],
)
def test_a_bad_target_or_k_is_refused(target, settings, words):
    with pytest.raises(ValueError, match=words):
        ShardedModel(divided(PEOPLE.assign(same="x"), [100]), target, **settings)
