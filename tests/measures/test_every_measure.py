"""Every measure, through every entry point and type of input, against SciPy or scikit-learn."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, squareform
from sklearn.metrics.pairwise import haversine_distances

import nearkin as nk
from nearkin.measures import LAWS, by_name
from nearkin.measures.names import measures_by_name
from nearkin.search.families import family_of
from tests import reference
from tests.search.problems import Problem, make_problem, screened_index

COLUMNS = 11
RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(size=(230, COLUMNS)) @ RANDOM.normal(size=(COLUMNS, COLUMNS)) / 4
WEIGHTS = np.r_[RANDOM.uniform(0.1, 5, COLUMNS - 1), 0]

# SciPy's name and settings, which nearkin takes as they are. Cases with one formula share a worker.
CASES = [
    ("euclidean", {}, "euclidean 8-bit"),
    ("euclidean", {"w": WEIGHTS}, "euclidean 8-bit"),
    ("seuclidean", {}, "euclidean 8-bit"),
    ("seuclidean", {"V": WEIGHTS + 1}, "euclidean 8-bit"),
    ("mahalanobis", {}, "euclidean 8-bit"),
    ("mahalanobis", {"VI": np.cov(VALUES.T)}, "euclidean 8-bit"),
    ("cityblock", {"w": WEIGHTS}, "manhattan 8-bit"),
    ("sqeuclidean", {"w": WEIGHTS}, "squared"),
    ("chebyshev", {}, "chebyshev"),
    ("minkowski", {"p": np.inf, "w": WEIGHTS}, "chebyshev"),
    ("minkowski", {"p": 3, "w": WEIGHTS}, "minkowski 3"),
    ("minkowski", {"p": 0.5}, "minkowski 0.5"),
    ("minkowski", {"p": 40.5, "w": WEIGHTS}, "minkowski 0.5"),
    ("cosine", {}, "cosine"),
    ("correlation", {}, "cosine"),
    ("haversine", {}, "haversine"),
    ("gower", {}, "gower 8-bit"),
]
each_measure = pytest.mark.parametrize(
    ("name", "settings"),
    [
        pytest.param(
            name,
            settings,
            id=f"{name}-{settings.get('p', '')}{'-'.join(settings)}",
            marks=pytest.mark.xdist_group(group),
        )
        for name, settings, group in CASES
    ],
)


def inside_domain(name, values):
    return np.sin(values[:, :2]) * [np.pi / 2, np.pi] if name == "haversine" else values


def outside_reference(name, settings, rows):
    """A function of the queries, with any statistics taken from the rows alone."""
    if name == "haversine":
        return partial(haversine_distances, Y=rows)
    if name == "gower":
        return partial(cdist, XB=rows, metric="cityblock", w=1 / np.ptp(rows, axis=0) / COLUMNS)
    fitted = {
        "seuclidean": {"V": rows.var(axis=0, ddof=1)},
        "mahalanobis": {"VI": np.linalg.inv(np.cov(rows.T))},
    }
    return partial(cdist, XB=rows, metric=name, **fitted.get(name, {}) | settings)


def test_no_measure_is_left_out():
    assert {type(by_name(name)) for name, _, _ in CASES} == set(measures_by_name().values())


@each_measure
def test_every_entry_point(name, settings):
    rows, queries = np.split(inside_domain(name, VALUES), [200])
    measure, expected = by_name(name, **settings), outside_reference(name, settings, rows)
    matrix = nk.pairwise(queries, rows, measure)
    assert_allclose(matrix, expected(queries), rtol=1e-9)
    assert_allclose(nk.pairwise(rows, metric=measure), expected(rows), rtol=1e-9, atol=1e-14)
    assert_array_equal(squareform(nk.pairwise(rows, None, measure, True)), nk.pairwise(rows, metric=measure))

    fitted = pickle.loads(pickle.dumps(measure.fit(rows)))
    assert [nk.distance(queries[0], row, fitted) for row in rows] == matrix[0].tolist()
    assert nk.similarity(queries[0], rows[0], fitted) == measure.similarity(matrix[0, 0])

    distances, ids = reference.nearest(matrix, 5)
    index = nk.Index(rows, measure)
    assert_array_equal(index.query(queries, k=5), (distances, ids))
    assert_array_equal(index.query_radius(queries, distances[:, -1]), (distances, ids))
    model = nk.KNeighborsRegressor(metric=name, metric_params=settings).fit(rows, np.arange(200))
    assert_allclose(model.predict(queries), ids.mean(axis=1))


@each_measure
def test_every_type_of_input(name, settings):
    values = inside_domain(name, VALUES[:40]).astype(np.float32)
    columns = {f"x{at}": column for at, column in enumerate(values.T.astype(float))}
    measure = by_name(name, **settings)
    expected = nk.pairwise(values.astype(float), metric=measure)
    for table in (
        values,
        values.tolist(),
        columns,
        pd.DataFrame(columns),
        pl.DataFrame(columns),
        pa.table(columns),
    ):
        assert_allclose(nk.pairwise(table, metric=measure), expected, rtol=1e-12)


@each_measure
def test_the_screen_loses_no_neighbour(name, settings):
    measure = by_name(name, **settings)
    shapes = [
        "normal",
        "far from the origin",
        "one step apart",
        "tiny",
        "huge",
        "heavy tails",
        "mostly zeros",
        "one line",
    ]
    for seed, shape in enumerate(
        [*shapes, "rows of every scale", "a lattice, full of ties", "squares that underflow"]
    ):
        rows, queries, _ = make_problem("numbers", shape, COLUMNS, seed)
        problem = Problem(inside_domain(name, rows), inside_domain(name, queries), measure)
        matrix = nk.pairwise(problem.queries, problem.rows, measure)
        formula = measure.fit(problem.rows).formula
        index = screened_index(
            problem, family_of(formula).screens_for(3 if name == "haversine" else COLUMNS)[0]
        )
        for k in (1, 10):
            assert_array_equal(index.query(problem.queries, k), reference.nearest(matrix, k), shape)


@each_measure
def test_the_laws_that_it_declares_hold_and_no_others(name, settings):
    measure = by_name(name, **settings)
    lattice = np.random.default_rng(1).integers(3, size=(120, COLUMNS)).astype(float)
    lattice[1:4] = np.outer([1, 2, 3], lattice[0])
    lattice[1, -1] += 1
    if measure.takes_gaps:
        lattice[4, 1:] = np.nan
    broken = {
        example.law
        for rows in (VALUES, lattice)
        for example in nk.check_laws(inside_domain(name, rows), measure)
    }
    assert broken == LAWS - measure.laws - ({"identity"} if "VI" in settings else set())


@each_measure
def test_unusable_cells_and_unequal_lengths_are_named(name, settings):
    rows = inside_domain(name, VALUES)
    index = nk.Index(rows, by_name(name, **settings))
    for value in [np.inf] if name == "gower" else [np.inf, np.nan]:
        queries = rows[:3].copy()
        queries[2, 1] = value
        with pytest.raises(ValueError, match="Row 2, column 1 is"):
            index.query(queries)
    with pytest.raises(ValueError, match="1 column"):
        index.query(rows[:, :1])
    assert index.query(rows[:0])[0].shape == (0, 10)
