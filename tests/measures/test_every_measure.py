"""Every measure, through every entry point and type of input, against SciPy or scikit-learn."""

import pickle
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, squareform
from sklearn.metrics.pairwise import haversine_distances, nan_euclidean_distances

import nearkin as nk
from nearkin.compiled.threads import Job
from nearkin.measures import LAWS, by_name
from nearkin.measures.binary import BinaryMeasure
from nearkin.measures.names import measures_by_name
from nearkin.search.families import family_of
from tests import reference
from tests.search.problems import inside_domain, make_problem, scan_of, small_cells

COLUMNS = 11
RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(size=(230, COLUMNS)) @ RANDOM.normal(size=(COLUMNS, COLUMNS)) / 4
WEIGHTS = np.r_[RANDOM.uniform(0.1, 5, COLUMNS - 1), 0]
LEVELS = [-2.0, -1.0, 0.0, 1.0, 2.0]


class Case(NamedTuple):
    name: str  # SciPy's, as are the settings, which nearkin takes as they are
    settings: dict
    group: str  # cases with one formula share a worker, so that it is compiled once
    plain: Any = None  # a function of two rows, where SciPy lacks the measure

    @property
    def measure(self):
        return by_name(self.name, **self.settings)

    @property
    def is_sparse(self):
        return self.group.startswith("sparse")

    def prepared(self, values):
        """Values inside the measure's domain."""
        if self.group.endswith(("bits", "yule")):
            return (values > np.median(values, axis=0)).astype(float)
        if self.name == "ordinal":
            return np.rint(values).clip(-2, 2)
        if self.is_sparse:
            return np.where(np.random.default_rng(0).random(values.shape) < 0.4, values, np.eye(1, COLUMNS))
        return inside_domain("hamming" if self.group == "labels" else self.name, values)

    def stored(self, values):
        return sparse.csr_array(values) if self.is_sparse else values

    def outside_reference(self, queries, rows):
        """With any statistics taken from the rows alone."""
        if self.plain:
            return cdist(queries, rows, self.plain)
        if self.name in ("haversine", "nan_euclidean"):
            return (haversine_distances if self.name == "haversine" else nan_euclidean_distances)(
                queries, rows
            )
        if self.name in ("gower", "interval"):
            return cdist(queries, rows, "cityblock", w=1 / np.ptp(rows, axis=0) / COLUMNS)
        if self.name == "jensenshannon" and self.settings:
            return cdist(queries, rows, self.name) / np.log(self.settings["base"]) ** 0.5
        fitted = {
            "seuclidean": lambda: {"V": rows.var(axis=0, ddof=1)},
            "mahalanobis": lambda: {"VI": np.linalg.inv(np.cov(rows.T))},
        }
        return cdist(queries, rows, self.name, **fitted.get(self.name, dict)() | self.settings)


def mismatch_share(x, y):
    return np.mean(x != y)


CASES = [
    Case("euclidean", {}, "euclidean 8-bit"),
    Case("euclidean", {"w": WEIGHTS}, "euclidean 8-bit"),
    Case("seuclidean", {}, "euclidean 8-bit"),
    Case("seuclidean", {"V": WEIGHTS + 1}, "euclidean 8-bit"),
    Case("mahalanobis", {}, "euclidean 8-bit"),
    Case("mahalanobis", {"VI": np.cov(VALUES.T)}, "euclidean 8-bit"),
    Case("cityblock", {"w": WEIGHTS}, "manhattan 8-bit"),
    Case("sqeuclidean", {"w": WEIGHTS}, "squared"),
    Case("chebyshev", {}, "chebyshev"),
    Case("minkowski", {"p": np.inf, "w": WEIGHTS}, "chebyshev"),
    Case("minkowski", {"p": 3, "w": WEIGHTS}, "minkowski 3"),
    Case("minkowski", {"p": 0.5}, "minkowski 0.5"),
    Case("minkowski", {"p": 40.5, "w": WEIGHTS}, "minkowski 0.5"),
    Case("cosine", {}, "cosine"),
    Case("correlation", {}, "cosine"),
    Case("haversine", {}, "haversine"),
    Case("canberra", {}, "canberra"),
    Case("canberra", {"w": WEIGHTS}, "canberra"),
    Case("braycurtis", {}, "braycurtis"),
    Case("braycurtis", {"w": WEIGHTS}, "braycurtis"),
    Case("jensenshannon", {}, "jensenshannon"),
    Case("jensenshannon", {"base": 2}, "jensenshannon"),
    Case("nan_euclidean", {}, "nan_euclidean"),
    Case("tanimoto", {}, "tanimoto", reference.tanimoto),
    Case("gower", {}, "gower 8-bit"),
    Case("interval", {}, "gower 8-bit"),
    Case("ordinal", {"levels": LEVELS}, "gower 8-bit", lambda x, y: np.abs(x - y).mean() / 4),
    Case("hamming", {}, "labels"),
    Case("hamming", {"w": WEIGHTS + 1}, "labels"),
    Case("nominal", {}, "labels", mismatch_share),
    Case("matching", {"match_weight": 3}, "labels", partial(reference.weighted_matching, alpha=1 / 3)),
    *(
        Case(name, {}, "bits")
        for name in ("hamming", "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath")
    ),
    Case("yule", {}, "yule"),
    Case("hamming", {"count": True}, "bits", lambda x, y: np.sum(x != y)),
    Case("matching", {"mismatch_weight": 2.5}, "bits", partial(reference.weighted_matching, alpha=2.5)),
    Case("jaccard", {"mismatch_weight": 0.3}, "bits", partial(reference.weighted_jaccard, alpha=0.3)),
    Case("jaccard", {"match_weight": 0.3}, "bits", partial(reference.weighted_jaccard, alpha=1 / 0.3)),
    Case("euclidean", {}, "sparse euclidean"),
    Case("euclidean", {"w": WEIGHTS}, "sparse euclidean"),
    Case("sqeuclidean", {}, "sparse squared"),
    Case("cityblock", {"w": WEIGHTS}, "sparse manhattan"),
    Case("cosine", {}, "sparse cosine"),
    Case("correlation", {}, "sparse cosine"),
    Case("tanimoto", {}, "sparse tanimoto", reference.tanimoto),
    *(Case(name, {}, "sparse bits") for name in ("jaccard", "hamming", "russellrao")),
]
each_measure = pytest.mark.parametrize(
    "case",
    [
        pytest.param(
            case,
            id=f"{case.group}-{case.name}-{case.settings.get('p', '')}{'-'.join(case.settings)}",
            marks=pytest.mark.xdist_group(case.group),
        )
        for case in CASES
    ],
)


def test_no_measure_is_left_out():
    assert {type(case.measure) for case in CASES} == set(measures_by_name().values())


@each_measure
def test_every_entry_point(case):
    plain_rows, plain_queries = np.split(case.prepared(VALUES), [200])
    measure, rows, queries = case.measure, case.stored(plain_rows), case.stored(plain_queries)
    matrix = nk.pairwise(queries, rows, measure)
    assert_allclose(matrix, case.outside_reference(plain_queries, plain_rows), rtol=1e-9, atol=1e-14)
    square = nk.pairwise(rows, metric=measure)
    assert_array_equal(squareform(nk.pairwise(rows, None, measure, True)), square)
    assert_array_equal(square, np.where(np.eye(200), 0, nk.pairwise(rows, rows, measure)))

    fitted = pickle.loads(pickle.dumps(measure.fit(rows)))
    for metric in [fitted] + [measure] * (measure.fit_width(rows.shape[1]) is not None):
        assert_array_equal([nk.distance(queries[0], rows[at], metric) for at in range(60)], matrix[0, :60])
    assert nk.similarity(queries[0], rows[0], fitted) == measure.similarity(matrix[0, 0])

    distances, ids = reference.nearest(matrix, 5)
    index = pickle.loads(pickle.dumps(nk.Index(rows, measure)))
    assert_array_equal(index.query(queries, k=5), (distances, ids))
    assert_array_equal(index.query(queries[:1], k=5), (distances[:1], ids[:1]))
    for found, line, radius in zip(
        index.query_radius(queries, distances[:, -1])[1], matrix, distances[:, -1], strict=True
    ):
        assert_array_equal(found, line.argsort(kind="stable")[: np.sum(line <= radius)])

    regrown = nk.Index(rows[:120], fitted)
    regrown.add(rows[120:])
    assert_array_equal(regrown.query(queries, k=5), (distances, ids))

    model = nk.KNeighborsRegressor(metric=case.name, metric_params=case.settings).fit(rows, np.arange(200))
    assert_allclose(model.predict(queries), [reference.mean_with_ties(line, 5) for line in matrix])


@each_measure
def test_every_type_of_input(case):
    values = case.prepared(VALUES[:40]).astype(np.float32)
    measure, expected = case.measure, nk.pairwise(values.astype(float), metric=case.measure)
    columns = {f"x{at}": column for at, column in enumerate(values.T.astype(float))}
    tables = [
        values,
        values.tolist(),
        columns,
        pd.DataFrame(columns),
        pl.DataFrame(columns),
        pa.table(columns),
    ]
    if case.is_sparse:
        tables = [
            getattr(sparse, f"{form}_{kind}")(values)
            for form in ("csr", "csc", "coo", "lil")
            for kind in ("array", "matrix")
        ]
    if case.group.endswith(("bits", "yule")):
        tables += [case.stored(values.astype(dtype)) for dtype in (bool, np.uint8, np.int64)]
    for table in tables:
        assert_allclose(nk.pairwise(table, metric=measure), expected, rtol=1e-12, atol=1e-15)


@each_measure
def test_no_screen_or_tree_loses_a_neighbour(case):
    shapes = [
        "normal",
        "far from the origin",
        "one step apart",
        "tiny",
        "huge",
        "heavy tails",
        "mostly zeros",
    ]
    shapes += ["one line", "rows of every scale", "a lattice, full of ties", "squares that underflow"]
    for seed, shape in enumerate(shapes):
        values = case.prepared(np.vstack(make_problem("numbers", shape, COLUMNS, seed)[:2]))
        rows, queries = map(case.stored, np.split(values, [400]))
        matrix = nk.pairwise(queries, rows, case.measure)
        index = nk.Index(rows, case.measure, "scan")
        with small_cells():
            scan_of(index).planner.build(Job(1))
        assert scan_of(index).planner.built
        for k in (1, 10):
            assert_array_equal(index.query(queries, k), reference.nearest(matrix, k), shape)
        if family_of(index.measure.formula).has_box_bound:
            tree = nk.Index(rows, case.measure, "kd_tree")
            for k in (1, 10, 400):
                assert_array_equal(tree.query(queries, k), reference.nearest(matrix, k), shape)


@each_measure
def test_the_laws_that_it_declares_hold_and_no_others(case):
    measure = case.measure
    lattice = np.random.default_rng(1).integers(3, size=(120, COLUMNS)).astype(float)
    lattice[1:4] = np.outer([1, 2, 3], lattice[0])
    lattice[1, -1] += 1
    if measure.takes_gaps:
        lattice[4, 1:] = np.nan
    every_pattern = np.pad(np.unpackbits(np.arange(1, 64, dtype=np.uint8)[:, None], axis=1), ((0, 0), (3, 0)))
    tables = [
        case.prepared(VALUES),
        case.prepared(lattice) if isinstance(measure, BinaryMeasure | nk.measures.Ordinal) else lattice,
    ]
    tables = (
        [case.prepared(table) for table in tables[1:]] + tables[:1]
        if case.name == "haversine"
        else [*tables, every_pattern[:, ::-1]]
    )
    broken = {example.law for rows in tables for example in nk.check_laws(case.stored(rows), measure)}
    assert broken == LAWS - measure.laws - ({"identity"} if "VI" in case.settings else set())


@each_measure
def test_unusable_cells_and_unequal_lengths_are_named(case):
    rows = case.prepared(VALUES)
    index = nk.Index(case.stored(rows), case.measure)
    for value in [np.inf] if case.measure.takes_gaps else [np.inf, np.nan]:
        queries = rows[:3].copy()
        queries[2, 1] = value
        with pytest.raises(ValueError, match=r"Row 2(, | of .*)column 1 "):
            index.query(case.stored(queries))
    with pytest.raises(ValueError, match="1 column"):
        index.query(case.stored(rows[:, :1]))
    assert index.query(case.stored(rows[:0]))[0].shape == (0, 10)


@each_measure
def test_named_columns_are_matched_by_name(case):
    table = pd.DataFrame(case.prepared(VALUES[:30])).add_prefix("x")
    shuffled = table[table.columns[::-1]]
    assert_array_equal(nk.pairwise(shuffled, table, case.measure), nk.pairwise(table, table, case.measure))
