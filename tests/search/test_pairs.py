import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist, squareform

import nearkin as nk
from nearkin.search import matrices
from tests.search.problems import make_problem


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_every_shape_of_matrix_agrees_with_scipy(metric, n_jobs, monkeypatch):
    monkeypatch.setattr(matrices, "_MOST_PAIRS_PER_TASK", 300)  # many blocks, both ways
    rows, queries, _ = make_problem(metric, "normal", 70, 0, rows=150)
    assert_allclose(
        nk.pairwise(queries, rows, metric, n_jobs=n_jobs), cdist(queries, rows, metric), rtol=1e-14
    )
    condensed = nk.pairwise(rows, metric=metric, condensed=True, n_jobs=n_jobs)
    assert_allclose(condensed, pdist(rows, metric), rtol=1e-14)
    assert_array_equal(nk.pairwise(rows, metric=metric, n_jobs=n_jobs), squareform(condensed))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "gower"])
def test_one_pair_gives_the_bits_of_the_matrix(metric):
    rows, queries, measure = make_problem(metric, "heavy tails", 11, 1, rows=30)
    fitted = nk.Index(rows, measure).measure
    one_by_one = [[nk.distance(query, row, fitted) for row in rows[:5]] for query in queries[:5]]
    assert_array_equal(one_by_one, nk.pairwise(queries, rows, measure)[:5, :5])


def test_one_row():
    assert nk.pairwise([[1, 2]]).tolist() == [[0]]
    assert nk.pairwise([[1, 2]], condensed=True).shape == (0,)


def test_named_columns_are_matched_by_name():
    table = pd.DataFrame({"a": [0, 3], "b": [10, 14]})
    assert nk.pairwise(table[["b", "a"]], table).tolist() == [[0, 5], [5, 0]]
    assert nk.distance(table.loc[0, ["b", "a"]], table.loc[1]) == 5
    with pytest.raises(ValueError, match="'b'"):
        nk.pairwise(table[["a"]], table)


def test_one_pair_uses_every_number_it_is_given():
    assert nk.distance({"id": 1, "x": 0}, {"id": 4, "x": 4}) == 5


def test_rows_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match=r"3 columns.*1"):
        nk.distance([1, 2, 3], [1])


def test_condensed_needs_one_table():
    with pytest.raises(ValueError, match="Leave out Y"):
        nk.pairwise([[0]], [[1]], condensed=True)


def test_gower_for_one_pair_must_be_fitted_first():
    with pytest.raises(ValueError, match=r"Gower\(\).fit\(table\)"):
        nk.distance([1, "a"], [2, "b"], "gower")


def test_similarities():
    assert nk.similarity([0, 0], [3, 4], "euclidean") == 1 / 6
    assert nk.similarity([1, 2], [1, 2], "manhattan") == 1
    gower = nk.measures.Gower().fit([[0.0, 0.0], [5.0, 5.0], [10.0, 10.0]])
    assert nk.similarity([0, 0], [2, 3], gower) == 0.75
    assert nk.similarity([0, 0], [30, 30], gower) == 0
    assert np.isnan(nk.similarity([0, None], [None, 0], gower))


def test_two_named_rows_need_the_same_columns_in_either_order():
    more, fewer = {"a": 1, "b": 2, "c": 9}, {"a": 1, "b": 2}
    for x, y in ((more, fewer), (fewer, more)):
        with pytest.raises(ValueError, match="'c'"):
            nk.distance(x, y)


def test_an_error_says_which_table_it_is_about():
    with pytest.raises(ValueError, match=r"In X: .*missing"):
        nk.pairwise([[np.nan]], [[1], [2]])


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "cosine"])
def test_two_arrays_get_the_answers_and_errors_of_two_tables(metric):
    x, y = np.random.default_rng(0).normal(size=(20, 2)).T
    assert nk.distance(x, y, metric) == nk.distance(dict(enumerate(x)), dict(enumerate(y)), metric)
    x[7] = np.nan
    with pytest.raises(ValueError, match="column 7 is missing"):
        nk.distance(x, y, metric)


def test_a_matrix_too_large_for_memory_is_refused_with_the_alternatives():
    with pytest.raises(MemoryError, match=r"200,000\.0 GB.*memmap.*blocks.*Index"):
        nk.pairwise(np.zeros((5_000_000, 1)))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("form", ["rectangle", "square", "condensed"])
def test_out_may_be_a_memory_map(form, dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(matrices, "_MOST_PAIRS_PER_TASK", 900)
    rows, queries, _ = make_problem("euclidean", "normal", 70, 0, rows=150)
    arguments = (queries, rows) if form == "rectangle" else (rows, None, "auto", form == "condensed")
    expected = nk.pairwise(*arguments)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", dtype, expected.shape)
    out[...] = np.nan
    assert nk.pairwise(*arguments, out=out) is out
    assert_array_equal(np.load(tmp_path / "out.npy"), expected.astype(dtype))


def test_out_may_be_strided():
    rows, out = np.arange(40.0).reshape(20, 2), np.zeros((20, 40))
    nk.pairwise(rows, out=out[:, ::2])
    assert_array_equal(out[:, ::2], nk.pairwise(rows))
    assert not out[:, 1::2].any()


def test_an_unusable_out_is_refused_before_anything_is_written():
    rows = np.eye(3)
    for out, message in (
        (np.empty((3, 2)), r"shape \(3, 3\)"),
        (np.empty((3, 3), int), "float64"),
        (rows, "shares"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            nk.pairwise(rows, out=out)
    assert_array_equal(rows, np.eye(3))


def test_one_pair_may_be_strided_read_only_or_of_any_number_type():
    x = np.arange(12.0)
    x.flags.writeable = False
    assert nk.distance(x[::4], np.array([3, 8, 8], ">i2")) == nk.distance((True, 4, 8), [4, 0, 8]) == 5
    assert nk.distance([2**60, 0.5], [2**60 + 1, 0.5]) == 1
