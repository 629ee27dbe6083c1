"""Users' own measures: for whole rows, term by term, and for one of a table's columns."""

import math
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist

import nearkin as nk
from nearkin.measures import Coordinatewise, Function, Gower, Haversine, Interval, Nominal, Ordinal
from tests import reference

pytestmark = pytest.mark.xdist_group("gower 8-bit")

ROWS, QUERIES = np.split(np.random.default_rng(0).normal(size=(620, 5)), [600])


def squared_gap(x, y):
    return (x - y) ** 2


def shortfall(x, y):
    if y < x:
        return x - y
    return 0


def sum_of_shortfalls(x, y, scale=1):
    return scale * np.maximum(x - y, 0).sum()


@pytest.mark.parametrize(
    ("measure", "plain"),
    [
        (
            Coordinatewise(squared_gap, finish=math.sqrt, weights=[1, 2, 0, 4, 5]),
            lambda x, y: np.sqrt((x - y) ** 2 @ [1, 2, 0, 4, 5]),
        ),
        (Coordinatewise(squared_gap, max), lambda x, y: np.max((x - y) ** 2)),
        (Coordinatewise(squared_gap, min), lambda x, y: np.min((x - y) ** 2)),
        (Coordinatewise(shortfall), sum_of_shortfalls),
        (sum_of_shortfalls, sum_of_shortfalls),
    ],
)
def test_every_entry_point(measure, plain):
    matrix = nk.pairwise(QUERIES, ROWS, measure)
    assert_allclose(matrix, cdist(QUERIES, ROWS, plain), rtol=1e-14)
    assert_allclose(nk.pairwise(QUERIES, metric=measure), cdist(QUERIES, QUERIES, plain), rtol=1e-14)
    assert_allclose(nk.pairwise(QUERIES, None, measure, True), pdist(QUERIES, plain), rtol=1e-14)
    assert nk.distance(QUERIES[3], ROWS[7], measure) == matrix[3, 7]
    index = nk.Index(pd.DataFrame(ROWS), measure)
    assert_array_equal(index.query(QUERIES, 5), reference.nearest(matrix, 5))
    assert_array_equal(np.sort(index.query_radius(QUERIES[:1], 1)[1][0]), np.flatnonzero(matrix[0] <= 1))
    model = nk.KNeighborsRegressor(metric=measure).fit(ROWS, np.arange(600))
    assert_allclose(model.predict(QUERIES), [reference.mean_with_ties(line, 5) for line in matrix])


def test_a_compiled_measure_can_be_pickled():
    index = nk.Index(ROWS, Coordinatewise(shortfall))
    assert_array_equal(pickle.loads(pickle.dumps(index)).query(QUERIES), index.query(QUERIES))


def test_two_functions_of_one_name_do_not_share_their_code():
    def constant(value):
        return Coordinatewise(lambda x, y: value)

    assert [nk.distance([0], [0], constant(value)) for value in (1, 5)] == [1, 5]


def test_a_term_that_cannot_be_compiled_points_to_the_alternative():
    with pytest.raises(TypeError, match="function of two whole rows"):
        nk.Index(ROWS, Coordinatewise(lambda x, y: open(x)))  # noqa: PTH123, SIM115


def test_metric_params_reach_a_function():
    model = nk.KNeighborsRegressor(1, metric=sum_of_shortfalls, metric_params={"scale": 3}).fit([[1]], [0])
    assert model.kneighbors([[5]])[0] == 12


def test_a_function_gets_a_tables_own_values():
    table = {
        "name": [f"name {at}" for at in range(200)],
        "code": [2**60 + at for at in range(200)],
        "day": np.datetime64("2020-01-01") + np.arange(200),
        "size": [1.5] * 200,
    }
    seen = []
    nk.Index(table, lambda x, y: seen.append((*x, *y)) or 0).query(
        [{"size": None, "day": "2021-01-01", "code": 3, "name": "7"}], 1
    )
    assert (
        "7",
        3,
        np.datetime64("2021-01-01"),
        None,
        "name 1",
        2**60 + 1,
        np.datetime64("2020-01-02"),
        1.5,
    ) in seen


def test_a_function_cannot_change_the_rows_and_runs_on_the_callers_thread():
    with pytest.raises(ValueError, match="read-only"):
        nk.pairwise(QUERIES, metric=lambda x, y: x.fill(0))
    threads = set()
    nk.Index(ROWS, lambda x, y: threads.add(threading.get_ident()) or 0).query(ROWS[:64])
    assert threads == {threading.get_ident()}


def test_what_a_function_may_return():
    answers = {0: -math.nan, 1: 2, 2: -1e-16, 3: np.float32(1)}
    found = nk.Index([[0], [1], [2], [3]], lambda x, y: answers[y[0]]).query([[0]], 4)
    assert_array_equal(found, [[[0, 1, 2, np.nan]], [[2, 3, 1, 0]]])
    with pytest.raises(ValueError, match="gave -1 for row 0"):
        nk.Index(ROWS[:9], lambda x, y: -1).query(QUERIES, 1)
    for wrong in (None, "1", np.ones(2)):
        with pytest.raises(TypeError, match="one number for two rows"):
            nk.distance([0], [1], lambda x, y, wrong=wrong: wrong)


def test_the_checker_finds_what_a_users_measure_breaks():
    assert {example.law for example in nk.check_laws([[0], [1]], sum_of_shortfalls)} == {
        "identity",
        "symmetry",
    }
    assert nk.check_laws([[1], [2]], lambda x, y: -x @ y)[0].law == "non-negativity"
    assert Function(max).laws == set()
    assert Function(max, obeys=["symmetry"]).laws == {"symmetry"}


def test_single_attributes():
    sizes = Ordinal(["low", "mid", "high"])
    assert [nk.similarity("low", other, sizes) for other in sizes.levels] == [1, 0.5, 0]
    assert [nk.similarity("a", other, Nominal()) for other in ("a", "b", 3)] == [1, 0, 0]
    assert nk.distance(-10, -5, Interval().fit([[-10], [0]])) == 0.5
    assert (nk.distance(0, 30, Interval(0, 10)), nk.similarity(0, 30, Interval(0, 10))) == (3, 0)
    with pytest.raises(ValueError, match="not among its levels"):
        nk.distance("low", "huge", sizes)


def hours_apart(a, b):
    return min(abs(a - b), 24 - abs(a - b)) / 12


@pytest.fixture(scope="module")
def visits():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "hour": random.integers(24, size=90),
            "spent": random.gamma(2, size=90),
            "plan": random.choice(["a", "b", "c"], 90),
            "smoker": random.integers(2, size=90),
            "lat": random.uniform(-80, 80, 90),
            "lon": random.uniform(-180, 180, 90),
        }
    )
    return table.mask(random.random(table.shape) < 0.25)


def test_a_column_with_the_measure_of_its_kind_changes_nothing(visits):
    settings = {"kinds": {"smoker": "asymmetric"}, "weights": {"plan": 3, "spent": 0.5, "lat": 0, "hour": 7}}
    own = Gower(**settings, measures={"plan": "nominal", "spent": Interval(), "lat": Interval()})
    assert_allclose(
        nk.pairwise(visits[:20], visits[20:], own),
        nk.pairwise(visits[:20], visits[20:], Gower(**settings)),
        rtol=1e-14,
    )


def test_columns_with_their_own_measures(visits):
    table = visits[["hour", "lat", "lon", "plan"]]
    globe = Haversine(degrees=True, radius=1 / np.pi)
    measure = Gower(weights={"hour": 2}, measures={"hour": hours_apart, ("lat", "lon"): globe})

    def plain(x, y):
        terms = [hours_apart(x.hour, y.hour)] * 2 if x.hour + y.hour >= 0 else []
        if not np.isnan(x.lat + x.lon + y.lat + y.lon):
            terms.append(nk.distance([x.lat, x.lon], [y.lat, y.lon], globe))
        terms += [x.plan != y.plan] * (isinstance(x.plan, str) and isinstance(y.plan, str))
        return np.mean(terms) if terms else np.nan

    queries = table[:20][table.columns[::-1]]
    matrix = nk.pairwise(queries, table, measure)
    assert_allclose(
        matrix, [[plain(x, y) for y in table.itertuples()] for x in queries.itertuples()], rtol=1e-14
    )
    index = pickle.loads(pickle.dumps(nk.Index(table, measure)))
    assert_array_equal(index.query(queries, 90), reference.nearest(matrix, 90))
    assert_array_equal(
        [nk.distance(table.loc[at], table.loc[5], index.measure) for at in range(20)], matrix[:, 5]
    )
    regrown = nk.Index(table[:30], index.measure)
    regrown.add(table[30:31])
    regrown.add(table[31:])
    assert_array_equal(regrown.query(queries, 90), reference.nearest(matrix, 90))
    assert index.query(table[:0])[0].shape == (0, 10)


def test_free_text_and_unseen_values_reach_a_columns_function():
    table = {"name": [f"name {at}" for at in range(300)], "x": [0] * 300}
    measure = Gower(measures={"name": lambda a, b: len(set(a) ^ set(b))})
    assert nk.Index(table, measure).query({"name": ["mane 7!"], "x": [0]}, 1) == (0.5, 7)


@pytest.mark.parametrize(
    ("measures", "message"),
    [
        ({"huor": hours_apart}, "Did you mean 'hour'"),
        ({"lat": "interval", ("lat", "lon"): "euclidean"}, "'lat' has a measure, and"),
        ({"plan": "euclidean"}, "takes only numbers"),
        ({("lat", "lon"): "haversine"}, "no latitude"),
    ],
)
def test_mistakes_in_a_columns_measure(visits, measures, message):
    with pytest.raises(ValueError, match=message):
        Gower(measures=measures).fit(visits)


def test_strings_that_look_like_numbers_reach_a_function_as_strings():
    table = {"zip": ["90210", "90211", "10001"]}
    expected = [[0, 0, 1], [0, 0, 1], [1, 1, 0]]
    assert nk.pairwise(table, metric=lambda x, y: x[0][:3] != y[0][:3]).tolist() == expected
    assert (
        nk.pairwise(table, metric=Gower(measures={"zip": lambda a, b: a[:3] != b[:3]})).tolist() == expected
    )
    assert nk.distance(["1.10"], ["1.1"], lambda x, y: x[0] != y[0]) == 1


def test_an_interval_of_huge_integers():
    assert nk.distance(2**60, 2**60 + 1, Interval(2**60, 2**60 + 10)) == 0.1


def test_a_weight_of_0_cannot_take_a_column_out_of_a_tuple(visits):
    with pytest.raises(ValueError, match="out of the tuple"):
        Gower(weights={"lat": 0}, measures={("lat", "lon"): "euclidean"}).fit(visits)
