import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import nearkin as nk
from nearkin.learning.judging import screening
from nearkin.learning.judging.screening import draw_sample, strength
from nearkin.tables import as_table

N = 1200
DATES = pd.Series(pd.date_range("2020", periods=N))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def customers(rng):
    numbers = pd.DataFrame(rng.normal(size=(N, 5)), columns=list("abcde"))
    churn = numbers.sum(axis=1) + rng.normal(size=N) > 1.5
    return numbers.assign(churn=np.where(churn, "Yes", "No"))


@pytest.fixture
def houses(rng):
    area, age = rng.integers(50, 300, N), rng.integers(100, size=N)
    price = (area * (2000 - 10 * age) * rng.lognormal(0, 0.3, N)).round(-2)
    return pd.DataFrame({"area": area, "age": age, "price": price, **dict(enumerate(rng.random((4, N))))})


LEFT_BY_CHURN = {
    "is a copy or a recoding of churn": lambda left, rng: np.where(left, "gone", "active"),
    "is above 0 only where churn is Yes": lambda left, rng: left * rng.poisson(0.7, N) * 9.5,
    "is filled only where churn is Yes": lambda left, rng: DATES.where(left),
    "is empty only where churn is Yes": lambda left, rng: DATES.mask(left & (rng.random(N) < 0.6)),
    "alone tells churn almost without error": lambda left, rng: 1 + left + rng.random(N),
}


@pytest.mark.parametrize("reason", LEFT_BY_CHURN)
def test_a_column_left_behind_by_a_class_is_named(customers, rng, reason):
    table = customers.assign(leak=LEFT_BY_CHURN[reason](customers["churn"] == "Yes", rng))
    assert nk.find_leaks(table, "Churn") == [("leak", reason, True)]


@pytest.mark.parametrize(
    ("reason", "derive"),
    [
        ("is a copy of price", lambda t: t["price"]),
        ("moves in step with price", lambda t: (t["price"] * 0.012).round(-1)),
        ("moves in step with price", lambda t: -np.log(t["price"]).where(t["age"] > 30)),
        ("is price cut into bands", lambda t: pd.qcut(t["price"], 3, ["low", "mid", "high"]).astype(str)),
        ("is filled only for one range of price", lambda t: t["age"].where(t["price"] > 400_000)),
        ("gives price exactly, together with 'area'", lambda t: (t["price"] / t["area"]).round(1)),
        ("gives price exactly, together with 'age'", lambda t: t["price"] - 5001 * t["age"]),
    ],
)
def test_a_column_derived_from_a_number_is_named(houses, reason, derive):
    (leak,) = nk.find_leaks(houses.assign(leak=derive(houses)), "price")
    assert str(leak).startswith(f"Column 'leak' {reason}")


def test_a_runaway_column_is_only_suspected_and_an_equal_clears_it(customers, houses, rng):
    calls = 2 * (customers["churn"] == "Yes").to_numpy() + rng.normal(size=(2, N))
    (leak,) = nk.find_leaks(customers.assign(calls=calls[0]), "churn")
    assert (leak.column, leak.certain) == ("calls", False)
    assert nk.find_leaks(customers.assign(calls=calls[0], visits=calls[1]), "churn") == []
    (leak,) = nk.find_leaks(houses.assign(offer=houses["price"] * rng.lognormal(0, 0.1, N)), "price")
    assert (leak.column, leak.certain) == ("offer", False)


@pytest.mark.parametrize(("step", "expected"), [(1.6, []), (3.0, ["size"])])
def test_among_many_classes_a_leader_must_be_stronger(customers, rng, step, expected):
    grades = rng.integers(3, size=N)
    table = customers.assign(grade=grades, size=step * grades + rng.normal(size=N))
    assert [leak.column for leak in nk.find_leaks(table, "grade")] == expected


def test_a_recoding_of_many_classes_is_found(rng):
    codes = rng.integers(40, size=N)
    table = {"label": [f"c{code}" for code in codes], "code": [f"k{code * 7 % 40}" for code in codes]}
    assert [leak.column for leak in nk.find_leaks(table, "label")] == ["code"]


def test_a_rare_outcome_in_a_large_table_is_judged(rng):
    fraud = rng.random(200_000) < 0.001
    table = {"fraud": fraud, "refund": np.where(fraud, 5.0, np.nan), "amount": rng.random(len(fraud))}
    assert [leak.column for leak in nk.find_leaks(table, "fraud")] == ["refund"]


@pytest.mark.parametrize(("name", "target"), [("customers", "churn"), ("houses", "price")])
def test_identifiers_rare_levels_and_odd_columns_raise_no_alarm(request, rng, name, target):
    table = request.getfixturevalue(name).sort_values(target).reset_index(drop=True)
    table = table.assign(
        id=np.arange(N),
        street=[f"s{street}" for street in rng.integers(N, size=N)],
        note=np.where(np.arange(N) >= N - 3, "seen", None),
        constant=1.0,
        empty=np.nan,
        extreme=np.r_[np.inf, rng.random(N - 1) * 1e300],
    )
    table.loc[::50, target] = None
    assert nk.find_leaks(table, target) == []
    assert nk.find_leaks(as_table(table).with_kinds({"id": "nominal"}), target) == []


@pytest.mark.parametrize("outcomes", [[0, 1] * 4, ["a"] * 50, [None] * 50, [f"u{n}" for n in range(50)]])
def test_too_little_evidence_raises_no_alarm(outcomes):
    assert nk.find_leaks({"x": outcomes, "y": outcomes}, "y") == []


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.from_pandas])
def test_a_long_frame_gives_the_sample_that_its_whole_table_does(customers, hold, monkeypatch):
    monkeypatch.setattr(screening, "_POOL_ROWS", 500)
    frame = hold(customers.set_axis(customers.index[::-1]))
    found, expected = draw_sample(frame, "Churn"), draw_sample(as_table(frame), "Churn")
    assert len(found.outcomes) == 500
    np.testing.assert_equal(found, expected)


def test_strength_is_near_scikit_learns_auc(customers):
    table = as_table(customers.assign(band=customers["a"].round().astype(str) + "x"))
    sample, left = draw_sample(table, "churn"), customers["churn"] == "Yes"
    assert strength(sample.columns["a"], sample) == pytest.approx(roc_auc_score(left, customers["a"]))
    assert strength(sample.columns["band"], sample) == pytest.approx(
        roc_auc_score(left, customers["a"].round()), abs=0.02
    )


@pytest.mark.parametrize(
    ("file", "target", "expected"),
    [
        ("bank-additional.csv", "y", ["duration"]),
        ("Telco-Customer-Churn.csv", "Churn", []),
        ("adult.data", 14, []),
        ("titanic.csv", "Survived", []),
        ("AmesHousing.txt", "SalePrice", []),
        ("penguins.csv", "species", []),
        ("SMSSpamCollection", 0, []),
    ],
)
def test_real_files(data_folder, file, target, expected):
    options = {"quotes": False, "header": False} if file.startswith("SMS") else {}
    leaks = nk.find_leaks(nk.read_table(data_folder / file, **options), target)
    assert [leak.column for leak in leaks] == expected


def test_a_bad_cell_of_a_long_frame_is_named_by_its_own_row():
    cells = (np.arange(60_000) % 5000).astype(str).astype(object)
    cells[55_000:55_010] = "oops"
    with pytest.raises(ValueError, match="Row 55000 of column 'v'"):
        nk.find_leaks(pd.DataFrame({"y": np.arange(60_000) % 2 == 0, "v": cells}), "y")
