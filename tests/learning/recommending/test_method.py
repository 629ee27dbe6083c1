"""The recommender's answers, against the dense formulas."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics.pairwise import cosine_similarity

import nearkin as nk
from nearkin.learning.recommending import lines
from tests.learning.recommending import reference

# In the first, rows are swept whole. In the second, most are so sparse that they are retraced.
SHAPES = [(80, 300, 60), (200, 900, 3)]


def as_matrix(lists, key, shape):
    matrix = np.zeros(shape)
    matrix[lists[key], lists["item"]] = lists["score"]
    return matrix


def assert_are_the_best(lists, key, truth, n):
    """Up to rounding, which may order near ties either way."""
    found = as_matrix(lists, key, truth.shape)
    np.testing.assert_allclose(found[found > 0], truth[found > 0], rtol=1e-5)
    best = np.sort(truth)[:, -n:]
    np.testing.assert_allclose(np.sort(found)[:, -n:], best, rtol=1e-5)
    frame = lists.to_frame().query("score > 0 and score < 1")
    in_order = frame.sort_values([key, "score", "item"], ascending=[True, False, True])
    assert_frame_equal(frame, in_order)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [1, 7, 290])
def test_similar_items_are_those_of_the_highest_cosine(shape, n):
    frame = reference.random_ratings(*shape)
    truth = reference.cosines(reference.dense(frame, "rating") >= 4)
    assert_are_the_best(nk.Recommender().fit(frame).similar(n=n), "similar_to", truth, n)


def test_users_with_equally_many_likes_give_the_plain_cosine():
    likes = np.random.default_rng(0).random((40, 30)).argsort() < 8
    lists = nk.Recommender().fit(np.argwhere(likes)).similar(n=30)
    found = as_matrix(lists, "similar_to", (30, 30)) + np.eye(30)
    np.testing.assert_allclose(found, cosine_similarity(likes.T), rtol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("feedback", ["ratings", "counts"])
def test_each_like_votes_for_its_neighbours_and_the_largest_votes_are_the_reasons(shape, feedback):
    frame = reference.random_ratings(*shape)
    stars, times = reference.dense(frame, "rating"), reference.dense(frame, "time")
    strengths = stars >= 4 if feedback == "ratings" else np.log2(1 + np.nan_to_num(stars))
    model = nk.Recommender(12, feedback=feedback).fit(frame)
    assert_are_the_best(model.similar(n=12), "similar_to", reference.cosines(strengths), 12)
    neighbors = as_matrix(model.similar(n=12), "similar_to", (shape[1], shape[1]))
    votes = reference.faded(strengths, times)

    lists = model.recommend(n=5)
    assert_are_the_best(lists, "user", votes @ neighbors * np.isnan(stars), 5)
    assert np.isnan(stars[lists["user"], lists["item"]]).all()
    assert len(lists.to_frame().drop_duplicates(["user", "item"])) == 5 * shape[0]
    for row in lists:
        terms = votes[row["user"]] * neighbors[:, row["item"]]
        largest = np.sort(terms[terms > 0])[::-1][:3]
        np.testing.assert_allclose(terms[list(row["because"])], largest, rtol=1e-5)
        assert row["source"] == ("similar" if len(largest) else "popular")


@pytest.mark.parametrize("shape", SHAPES)
def test_predicted_ratings(shape):
    frame = reference.random_ratings(*shape)
    truth = reference.predictions(reference.dense(frame, "rating"), reference.dense(frame, "time"))
    pairs = np.random.default_rng(0).integers(0, truth.shape, (3000, 2))
    np.testing.assert_allclose(nk.Recommender().fit(frame).predict(pairs), truth[*pairs.T], atol=1e-5)


def test_any_scale_gives_the_same_lists_and_the_same_predictions_on_that_scale():
    frame = reference.random_ratings(*SHAPES[0])
    stars = nk.Recommender().fit(frame)
    points = nk.Recommender().fit(frame.assign(rating=5 * frame["rating"] - 15))
    assert (stars.min_like_, points.min_like_) == (3.8, 4)
    assert_frame_equal(points.recommend().to_frame(), stars.recommend().to_frame())
    np.testing.assert_allclose(points.predict(frame), 5 * stars.predict(frame) - 15, atol=1e-5)


def test_an_unknown_user_or_item_is_predicted_as_an_average_one():
    model = nk.Recommender().fit([("a", "x", 5), ("b", "y", 1), ("a", "z", 3), ("b", "z", 3)])
    generous, good, neither = model.predict([("a", "?"), ("?", "x"), ("?", "?")])
    assert min(generous, good) > neither == 3
    assert model.predict([]).shape == (0,)


def test_only_a_sample_of_a_users_very_many_likes_makes_items_alike(monkeypatch):
    monkeypatch.setattr(lines, "MOST_EVIDENCE", 50)
    frame = pd.concat([reference.random_ratings(30, 200, 3), pd.DataFrame({"user": 30, "item": range(200)})])
    likes = reference.dense(frame.assign(like=1), "like") == 1
    counted = np.ones(likes.shape)
    counted[30] = np.arange(200) % 4 == 0
    model = nk.Recommender().fit(frame[["user", "item"]])
    assert_are_the_best(model.similar(n=9), "similar_to", reference.cosines(likes, counted), 9)
    assert len(model.recommend(30)) == 0


def test_ties_go_to_the_lower_id_and_popular_items_fill_the_list():
    rows = [("a", item) for item in (9, 3, 7, 5)] + [("b", 7), ("c", 2), ("d", 2), ("e", 1), ("f", 0)]
    lists = nk.Recommender(2).fit(rows).recommend("b")
    assert lists["item"].tolist() == [3, 5, 2, 0, 1, 9]
    assert lists["source"].tolist() == ["similar"] * 2 + ["popular"] * 4


def answers(model, pairs):
    return model.recommend().to_frame(), model.similar().to_frame(), pd.DataFrame(model.predict(pairs))


def assert_same_answers(one, other, pairs):
    for found, expected in zip(answers(one, pairs), answers(other, pairs), strict=True):
        assert_frame_equal(found, expected, check_exact=True)


def test_no_bit_depends_on_row_order_threads_blocks_or_earlier_queries(monkeypatch):
    frame = reference.random_ratings(*SHAPES[0])
    frame = pd.concat([frame, frame[:300].assign(rating=3)])
    plain = nk.Recommender(n_jobs=1).fit(frame.sort_values(["user", "item"]))
    everyone = plain.recommend()
    monkeypatch.setattr(lines, "_LEAST_STEPS", 100)
    other = nk.Recommender(n_jobs=3).fit(frame[::-1])
    with ThreadPoolExecutor(4) as pool:
        singly = [row for rows in pool.map(other.recommend, range(20)) for row in rows]
    assert singly == list(everyone)[:200]
    assert_same_answers(other, plain, frame)


def test_adding_ratings_gives_the_answers_of_a_fit_on_them_all():
    frame = reference.random_ratings(*SHAPES[0])
    is_early = (frame["user"] % 3 > 0) & (frame["item"] % 4 > 0) & (frame["time"] < 20)
    changed = frame[is_early][:99].assign(rating=1, time=40)
    grown = nk.Recommender().partial_fit(frame[is_early])
    answers(grown, frame)
    grown.partial_fit(frame[~is_early][["time", "rating", "item", "user"]]).partial_fit(changed)
    assert_same_answers(grown, nk.Recommender().fit(pd.concat([changed, frame])), frame)


def test_a_new_user_gets_what_a_known_one_with_those_likes_does():
    frame = reference.random_ratings(*SHAPES[0]).drop(columns="time")
    model, own = nk.Recommender().fit(frame), frame[frame["user"] == 4]
    likes = own["item"][own["rating"] >= 4].tolist()
    new = model.recommend_for(likes * 2, seen=own["item"]).to_frame()
    assert_frame_equal(new, model.recommend(4).to_frame().drop(columns="user"))


def test_scores_on_the_last_fifth():
    frame = reference.random_ratings(*SHAPES[0]).sort_values(["user", "time", "item"])
    by_user = frame.groupby("user")
    is_held = by_user.cumcount(ascending=False) < by_user["item"].transform("size") // 5
    model, held = nk.Recommender().fit(frame[~is_held]), frame[is_held]
    likes = held[held["rating"] >= 4].groupby("user")["item"].agg(set)
    counts = frame[~is_held].query("rating >= 4")["item"].value_counts().sort_index()
    most_liked = counts.sort_values(ascending=False, kind="stable").index

    def recall(top):
        return np.mean([len(items & set(top(user))) / len(items) for user, items in likes.items()])

    def popular(user):
        return most_liked[~most_liked.isin(frame[~is_held].query(f"user == {user}")["item"])][:20]

    scores = model.evaluate(held, n=20)
    assert scores.recall == pytest.approx(recall(lambda user: model.recommend(user, 20)["item"]))
    assert scores.popular_recall == pytest.approx(recall(popular))
    assert scores.rmse == pytest.approx(np.sqrt(np.mean((model.predict(held) - held["rating"]) ** 2)))
    assert (scores.users, scores.ratings) == (len(likes), len(held))
    assert nk.Recommender().fit(frame).evaluate(n=20) == pytest.approx(scores)


def test_movielens(data_folder):
    ratings, films = (nk.read_table(data_folder / f"ml-latest-small/{n}.csv") for n in ("ratings", "movies"))
    model = nk.Recommender().fit(ratings, films)
    scores = model.evaluate()
    assert scores.popular_recall == pytest.approx(0.051, abs=0.001)
    assert scores.recall >= 0.080
    assert scores.rmse <= 0.885
    with pytest.raises(ValueError, match=r"any of the items 838 .*, 26958"):
        model.similar("Emma (1996)")


def test_held_out_ratings_that_the_model_holds_are_not_scored():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"user": np.arange(600) // 20, "item": np.arange(600) * 7 % 45})
    frame["rating"] = rng.integers(1, 6, 600)
    held, model = frame[::4], nk.Recommender().fit(frame.drop(frame.index[::4]))
    with pytest.warns(UserWarning, match="Left out 450 of 600"):
        assert model.evaluate(frame) == model.evaluate(held)
    with pytest.raises(ValueError, match="holds every one"):
        model.partial_fit(held).evaluate(held)
