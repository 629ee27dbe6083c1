import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors

import nearkin as nk
from nearkin.search import inverted, routes
from tests import reference
from tests.search.problems import SHAPES, make_problem

GROUPS = {
    "euclidean": "euclidean",
    "manhattan": "manhattan",
    "cosine": "cosine",
    "correlation": "cosine",
    "tanimoto": "tanimoto",
}
each_metric = pytest.mark.parametrize(
    "metric",
    [pytest.param(name, marks=pytest.mark.xdist_group(f"sparse {group}")) for name, group in GROUPS.items()],
)
with_cosine = pytest.mark.xdist_group("sparse cosine")


def scattered(rows, columns, entries, seed=0):
    """Common and rare columns, empty rows and copies, like words in short texts."""
    random = np.random.default_rng(seed)
    by_row = random.integers(rows, size=rows * entries)
    by_column = (columns ** random.random(len(by_row))).astype(int) - 1
    matrix = sparse.csr_array((random.integers(1, 4, len(by_row)), (by_row, by_column)), (rows, columns))
    return matrix[random.integers(rows, size=rows)]


@each_metric
@pytest.mark.parametrize("shape", SHAPES)
def test_sparse_rows_are_as_far_apart_as_dense_ones(metric, shape):
    for seed, (columns, density) in enumerate([(1, 0.6), (9, 1), (9, 0.8), (70, 0.2), (70, 0.99)]):
        values = np.vstack(make_problem("tanimoto", shape, columns, seed, rows=25, queries=5)[:2])
        values *= np.random.default_rng(seed).random(values.shape) < density
        found = nk.pairwise(sparse.csr_array(values), sparse.csr_array(values), metric)
        expected = nk.pairwise(values, values, metric)
        assert_allclose(found, expected, rtol=2e-13, atol=1e-15 if metric in ("cosine", "correlation") else 0)
        assert_array_equal(found.diagonal(), expected.diagonal())
        assert_array_equal(found, found.T)


@each_metric
@pytest.mark.parametrize(("columns", "entries"), [(50, 8), (5000, 3), (10**9, 2)])
def test_chunks_and_threads_never_change_an_answer(metric, columns, entries, monkeypatch):
    rows = scattered(1500, columns, entries)
    queries = sparse.vstack([rows[:20], scattered(20, columns, entries, seed=1)])
    matrix = nk.pairwise(queries, rows, metric)
    monkeypatch.setattr(inverted, "CHUNK_ROWS", 300)
    monkeypatch.setattr(routes, "_LEAST_CYCLES_PER_THREAD", 1)
    assert_array_equal(nk.pairwise(queries, rows, metric), matrix)
    index = nk.Index(rows, metric, n_jobs=3)
    for k in (1, 10, 100):
        assert_array_equal(index.query(queries, k), reference.nearest(matrix, k))
        assert_array_equal(index.query(queries[:2], k), reference.nearest(matrix[:2], k))


@each_metric
def test_a_large_shared_column_loses_no_neighbour(metric):
    """It makes every pair cancel, so the search relies on its lower bounds."""
    for offset in (2000, 1e9):
        years = offset + np.random.default_rng(0).integers(3, size=(600, 1))
        rows = sparse.hstack([scattered(600, 300, 5), years], format="csr")
        expected = reference.nearest(nk.pairwise(rows[:30], rows, metric), 10)
        assert_array_equal(nk.Index(rows, metric).query(rows[:30]), expected)


@with_cosine
def test_real_texts_agree_with_scikit_learn(data_folder):
    texts = (data_folder / "SMSSpamCollection").read_text(encoding="utf-8").splitlines()
    rows = TfidfVectorizer().fit_transform(texts)
    expected, _ = NearestNeighbors(n_neighbors=10, metric="cosine").fit(rows).kneighbors(rows[:500])
    assert_allclose(nk.Index(rows, "cosine").query(rows[:500])[0], expected, atol=1e-14)


@with_cosine
def test_nothing_is_made_dense():
    rows, labels = scattered(2000, 2**30, 5), np.arange(2000) % 3
    for traced in (False, True):  # the first turn compiles
        if traced:
            tracemalloc.start()
        model = nk.KNeighborsClassifier(metric="correlation").fit(rows, labels)
        model.predict(rows[:50])
        nk.pairwise(rows[:50], rows, "cosine")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert model.n_features_in_ == 2**30
    assert peak < 20e6


@pytest.mark.xdist_group("sparse euclidean")
def test_dense_and_sparse_rows_may_meet():
    dense = np.array([[0.0, 3], [4, 0]])
    for queries, rows in ((dense, sparse.csr_array(dense)), (sparse.csr_array(dense), dense)):
        assert nk.pairwise(queries, rows).tolist() == [[0, 5], [5, 0]]
        assert nk.Index(rows).query(queries, 2)[0].tolist() == [[0, 5], [0, 5]]
        assert nk.distance(queries[0], rows[1]) == 5
    wide, centres = scattered(100, 10**6, 3), np.ones((2, 10**6))
    assert nk.pairwise(wide, centres).shape == (100, 2)
    with pytest.raises(ValueError, match=r"Fit on scipy\.sparse\.csr_array"):
        nk.Index(centres).query(wide, 1)


@pytest.mark.xdist_group("sparse euclidean")
def test_the_callers_matrix_is_neither_changed_nor_shared():
    # Unsorted columns, a stored zero, and a repeated entry whose sum would wrap in its own type.
    parts = np.array([200, 0, 3, 100], np.uint8), np.array([2, 1, 0, 2]), np.array([0, 4, 4])
    for matrix in (
        sparse.csr_array(parts, (2, 3), copy=True),
        sparse.csr_array(parts, (2, 3), float, copy=True),
    ):
        index = nk.Index(matrix)
        assert_array_equal((matrix.data, matrix.indices), parts[:2])
        matrix.data[:] = 7
        assert index.query([[3, 4, 300]], 1)[0] == 4


@pytest.mark.parametrize(
    ("matrix", "metric", "message"),
    [
        (sparse.eye_array(2), "chebyshev", "cannot take chebyshev.*toarray"),
        (sparse.eye_array(2), "gower", "cannot take gower"),
        (sparse.eye_array(2), lambda x, y: 0, "Sparse rows cannot take"),
        (sparse.eye_array(2) * 1j, "cosine", "real numbers"),
        (sparse.csr_array([[2**60]]), "cosine", "would be rounded"),
        (sparse.csr_array((0, 3)), "cosine", "no rows"),
        (sparse.csr_array((1, 2**31)), "cosine", "2,147,483,647 columns"),
        (sparse.coo_array([1, 2]), "cosine", "2-D"),
    ],
)
def test_mistakes(matrix, metric, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nk.Index(matrix, metric)
