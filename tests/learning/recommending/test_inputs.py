"""What the recommender makes of rows, ids and titles, and what it refuses."""

import datetime as dt
import pickle
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import coo_array

import nearkin as nk

ROWS = [(1, 10, 5), (1, 20, 4), (1, 30, 1), (2, 10, 5), (3, 30, 5), (3, 40, 2)]
USERS, ITEMS, STARS = map(list, zip(*ROWS, strict=True))
TIMES = [10**9 + day * 86400 for day in range(6)]
COLUMNS = {"userId": USERS, "movieId": ITEMS, "rating": STARS}
TITLES = {10: "Matrix, The (1999)", 20: "Emma (1996)", 30: "Emma (1996)", 40: "10", 50: "Heat (1995)"}


def fit(rows=ROWS, items=None, **settings):
    return nk.Recommender(**settings).fit(rows, items)


def held(model):
    ratings = model._tastes.ratings
    return ratings.values.tolist()


@pytest.mark.parametrize(
    "rows",
    [
        COLUMNS,
        np.array(ROWS, float),
        pd.DataFrame(COLUMNS).iloc[:, ::-1],
        pd.DataFrame(COLUMNS).astype({"userId": "category", "movieId": "uint8", "rating": str}),
        pl.DataFrame(COLUMNS),
        pa.table(COLUMNS),
        pd.DataFrame(COLUMNS).to_dict("records"),
        coo_array(([*STARS, 0], ([*USERS, 2], [*ITEMS, 20]))),
    ],
    ids=lambda rows: type(rows).__name__,
)
def test_every_form_of_rows_gives_the_same(rows):
    assert repr(fit(rows).recommend(2)).splitlines() == [
        "user  rank  item  score  reason",
        "2     1     20    0.699  because you liked 10",
        "2     2     30    0.000  popular",
    ]


@pytest.mark.parametrize(
    "spell",
    [
        "{:03}".format,
        lambda n: 2**70 + n,
        lambda n: 2**53 + n,
        lambda n: -n,
        lambda n: n + 0.5,
        lambda n: bytes([200, n]),
        lambda n: uuid.UUID(int=n),
        lambda n: dt.date(2000 + n, 1, 1),
        lambda n: dt.datetime(2000 + n, 1, 1, 12),
        lambda n: Decimal(n) / 7,
        lambda n: ("shop", n),
        lambda n: n if n in (1, 10) else f"#{n}",
    ],
)
@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_ids_come_back_as_they_went_in_even_from_a_file(spell, form, tmp_path):
    model = fit(form([(spell(user), spell(item), stars) for user, item, stars in ROWS]))
    model.save(tmp_path / "model.nk")
    for each in (model, nk.load(tmp_path / "model.nk")):
        [row] = each.recommend(spell(2), n=1)
        found, expected = (row["user"], row["item"], *row["because"]), (spell(2), spell(20), spell(10))
        assert found == expected
        assert all(map(isinstance, found, map(type, expected)))


def test_a_number_and_its_digits_are_one_id_but_a_padded_code_is_another():
    model = fit().partial_fit([("2", "20", 5), ("02", "x", 5)])
    assert model.users_.tolist() == [1, 2, 3, "02"]
    assert model.recommend(["2", 9], n=1)["user"].tolist() == [2, 9]
    assert ("3" in model, 9 in model) == (True, False)


@pytest.mark.parametrize(
    ("rows", "settings", "expected"),
    [
        ({"Timestamp": TIMES, "Book-Rating": STARS, "ISBN": ITEMS, "User-ID": USERS}, {}, (3, 2, 1, 0)),
        ({"user": USERS, "item": ITEMS, "timestamp": TIMES}, {}, (0, 1, None, 2)),
        ({"who": USERS, "what": ITEMS, "stars": STARS}, {}, (0, 1, 2, None)),
        ({"who": USERS, "what": ITEMS, "stamp": TIMES}, {}, (0, 1, None, None)),
        ({"Unnamed: 0": range(6), "who": USERS, "what": ITEMS}, {}, (1, 2, None, None)),
        ({"user": USERS, "genre": ["a"] * 6, "title": list("abcacd")}, {}, (0, 2, None, None)),
        ({"user_name": ["a"] * 6, "user_id": USERS, "sku": ITEMS}, {}, (1, 2, None, None)),
        ({"a": ITEMS, "b": USERS, "c": STARS}, {"user": "B", "item": 0, "rating": "c"}, (1, 0, 2, None)),
        ({**COLUMNS, "date": TIMES}, {"rating": False, "time": False}, (0, 1, None, None)),
        (list(zip(USERS, ITEMS, TIMES, strict=True)), {}, (0, 1, None, 2)),
        (list(zip(USERS, ITEMS, TIMES, STARS, strict=True)), {}, (0, 1, 3, 2)),
        (list(zip(USERS, ITEMS, STARS, ["2024-01-31"] * 6, strict=True)), {}, (0, 1, 2, 3)),
    ],
)
def test_columns_are_found_by_name_or_order(rows, settings, expected):
    names = list(rows) if isinstance(rows, dict) else range(4)
    assert list(fit(rows, **settings).columns_.values()) == [
        at if at is None else names[at] for at in expected
    ]


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([], {}, "no ratings"),
        (np.ones((9, 9)), {}, "must be a sparse matrix"),
        ([[1], [2]], {}, "which column holds the item"),
        (dict.fromkeys("abcde", USERS), {}, "which column holds the user"),
        ({"user": USERS, "customer": USERS, "item": ITEMS}, {}, "user could be any"),
        ({"user": USERS, "item": ITEMS, "price": STARS}, {}, "'price' may or may not hold ratings"),
        ({**COLUMNS, "plays": STARS}, {}, "rating could be any"),
        ({**COLUMNS, "rating": TIMES}, {}, "unlike ratings"),
        ({**COLUMNS, "rating": pd.to_datetime(TIMES, unit="s")}, {}, "holds times, not ratings"),
        ([(1, 2, 20240131)], {}, "unlike ratings"),
        ([(1, 2, 1), (1, 3, 1), (2, 2, 30)], {}, "mostly low"),
        ([(1, 2, "good")], {}, "good"),
        ([(1, 2, np.inf)], {}, "Row 0 .* inf"),
        ([(1, 2, 3), (None, 2, 3)], {}, "Row 1 has nothing in column 0"),
        ({**COLUMNS, "rating": [None] * 6}, {}, "is empty"),
        ({**COLUMNS, "date": list("abcdef")}, {}, "no date or number"),
        ({"user": [1], "item": [1], "quantity": [-2]}, {}, "cannot be negative"),
        (COLUMNS, {"user": "usrId"}, "Did you mean 'userId'"),
        (COLUMNS, {"user": 0, "item": "userId"}, "two roles"),
        (COLUMNS, {"feedback": "stars"}, "feedback must be"),
        (COLUMNS, {"n_neighbors": 0}, "n_neighbors must be"),
        (COLUMNS, {"min_like": "4"}, "min_like must be"),
    ],
)
def test_what_is_wrong_or_in_doubt_is_refused(rows, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(rows, **settings)


@pytest.mark.parametrize(
    ("scale", "likes"),
    [
        (np.arange(1, 11) / 2, [4, 4.5, 5]),
        (range(1, 11), [8, 9, 10]),
        (range(11), [7, 8, 9, 10]),
        ([-1, 1], [1]),
        ([False, True], [1]),
        (["no", "yes"], ["yes"]),
        ([4, 5], [4, 5]),
    ],
)
def test_the_top_of_any_scale_is_a_like(scale, likes):
    model = fit({"user": [1] * len(scale), "item": range(len(scale)), "rating": list(scale)})
    assert [scale[item] for item in model.recommend("new")["item"]] == likes


def test_a_stray_rating_that_leaves_few_likes_is_pointed_out():
    with pytest.warns(UserWarning, match="Only 1 of 31 ratings are likes"):
        fit({"user": range(31), "item": range(31), "rating": [5] * 30 + [55]})


def test_repeats():
    assert held(fit([(1, 1, 5), (1, 1, 2), (1, 1, None)], min_like=4)) == [2]
    timed = fit([(1, 1, 2, TIMES[0]), (1, 1, 5, TIMES[2]), (1, 1, 1, None), (1, 1, None, TIMES[3])])
    assert held(timed) == held(timed.partial_fit([(1, 1, 1, TIMES[1])])) == [5]
    assert held(timed.partial_fit([(1, 1, 3)])) == [3]
    assert held(fit([(1, 1, 4)]).partial_fit([(1, 1, 5)])) == [5]
    assert held(fit([(1, 1), (1, 1)])) == [1]
    assert held(fit([(1, 1), (1, 1)], feedback="counts")) == [2]
    plays = fit({"user": [1, 1, 1], "song": [1, 2, 1], "plays": [200, 1, 3]})
    assert held(plays.partial_fit([(1, 2, 4)])) == [203, 5]


def test_an_item_without_a_rating_is_seen_but_not_liked():
    model = fit([*ROWS, (2, 20, None)])
    assert "Gaps: 1, taken as seen" in repr(model)
    assert model.recommend(2)["item"].tolist() == [30]
    assert model.similar(10)["score"] == fit().similar(10)["score"]


def test_ratings_without_a_like_give_empty_lists():
    model = fit(min_like=9)
    assert [len(lists) for lists in (model.recommend(), model.similar(), model.recommend([]))] == [0, 0, 0]
    assert model.recommend().to_frame().shape == (0, 7)


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        (ROWS, [(1, 2)], "these rows have none"),
        (ROWS, [(1, 2, TIMES[0])], "holds times"),
        (ROWS, [(1, 2, 55)], "run from 1 to 5"),
        ([(1, 2)], [(1, 2, 3)], "holds plain likes"),
    ],
)
def test_later_rows_of_another_kind_are_refused_and_change_nothing(first, later, message):
    model = fit(first)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(later)
    assert held(model) == held(fit(first))


def test_what_a_model_cannot_answer():
    with pytest.raises(ValueError, match="Call fit first"):
        nk.Recommender().recommend()
    with pytest.raises(ValueError, match="no ratings to predict from, only likes"):
        fit(rating=False).predict([(1, 10)])
    with pytest.raises(ValueError, match="n must be"):
        fit().recommend(n=0)
    with pytest.raises(ValueError, match="no fifth"):
        fit().evaluate()


@pytest.mark.parametrize(
    "items",
    [
        TITLES,
        pd.Series(TITLES),
        list(TITLES.items()),
        {"genres": ["x"] * 5, "title": list(TITLES.values()), "Movie_ID": list(map(str, TITLES))},
        pl.DataFrame({"id": list(TITLES), "label": list(TITLES.values())}),
    ],
    ids=lambda items: type(items).__name__,
)
def test_titles_stay_with_their_items(items):
    model = fit(COLUMNS, items).partial_fit([(2, 5, 5), (4, 5, 5), (4, 15, 5)], {15: "New"})
    assert [(row["title"], row["reason"]) for row in model.recommend(2, n=2)] == [
        ("New", "because you liked 5"),
        ("Emma (1996)", "because you liked Matrix, The (1999)"),
    ]


@pytest.mark.parametrize(
    ("typed", "found"),
    [(10, 10), ("20", 20), ("10", 40), ("the matrix", 10), ("The Matrix (1999)", 10), (" HEAT", 50)],
)
def test_items_are_found_by_id_or_title(typed, found):
    catalogue = fit(items=TITLES)._tastes.catalogue
    assert catalogue.ids.values[catalogue.find(typed)] == found


@pytest.mark.parametrize(
    ("typed", "message"),
    [("Matirx", "Did you mean 'Matrix, The"), ("emma", "any of the items 20 .*, 30"), (7, "no item 7")],
)
def test_an_unclear_item_is_refused(typed, message):
    with pytest.raises(ValueError, match=message):
        fit(items=TITLES).recommend_for(typed)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ({7: "a"}, "No item with a title has a rating"),
        ([(10, "a"), (10, "b")], "two titles"),
        ({"id": [10], "a": ["a"], "b": ["b"]}, "title could be any"),
    ],
)
def test_unclear_titles_are_refused(items, message):
    with pytest.raises(ValueError, match=message):
        fit(items=items)


def test_results_print_control_codes_as_text_and_only_their_first_rows():
    text = repr(fit(items={20: "red\x1b[31m"}).recommend([2] * 20))
    assert "red\\x1b[31m" in text
    assert text.endswith("and 10 more rows")


def test_the_model_shares_no_memory_with_its_input():
    rows = np.array(ROWS, float)
    model = fit(rows)
    rows[:] = 0
    assert list(model.recommend()) == list(fit().recommend())


@pytest.mark.parametrize("by_pickle", [False, True])
def test_a_saved_model_carries_on_as_it_was(by_pickle, tmp_path):
    model = fit({**COLUMNS, "date": TIMES}, TITLES, n_neighbors=3, min_like=2, n_jobs=2)
    model.recommend()
    model.save(tmp_path / "model.nk")
    loaded = pickle.loads(pickle.dumps(model)) if by_pickle else nk.load(tmp_path / "model.nk")
    assert vars(loaded) | {"_tastes": None} == vars(model) | {"_tastes": None}
    assert "likes" not in vars(loaded._tastes)
    for each in (model, loaded):
        each.partial_fit([(4, 20, 3), (4, 50, 5)])
    assert (repr(loaded), list(loaded.recommend())) == (repr(model), list(model.recommend()))
    assert loaded.predict(ROWS).tolist() == model.predict(ROWS).tolist()


def test_one_of_each_is_described_in_the_singular():
    model = nk.Recommender().fit({"user": ["Ann"], "item": ["Emma"], "rating": [5]})
    assert repr(model).startswith("Recommender of 1 item, from 1 rating by 1 user\n")
