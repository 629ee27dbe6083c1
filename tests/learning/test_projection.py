import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearkin import PCA
from nearkin.learning import decomposition as own
from nearkin.learning.decomposition import by_products, by_svd

CROSS = np.array([[-2, 0], [2, 0], [0, -1], [0, 1]] * 10)
ATTRIBUTES = (
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "noise_variance_",
    "mean_",
    "n_components_",
    "n_samples_",
)


def cloud(count, width):
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, width)) @ rng.normal(size=(width, width)) + rng.normal(size=width)


@parametrize_with_checks([PCA(), PCA(0.9, whiten=True)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [(100, 6), (8, 20)])
@pytest.mark.parametrize("n_components", [1, 5, 0.5, 0.95])
@pytest.mark.parametrize("whiten", [False, True])
def test_ordinary_data_gives_scikit_learns_answers(shape, n_components, whiten):
    rows = cloud(*shape)
    ours = PCA(n_components, whiten=whiten).fit(rows)
    theirs = decomposition.PCA(n_components, whiten=whiten, svd_solver="full").fit(rows)
    for name in ATTRIBUTES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12, err_msg=name)
    scores = theirs.transform(rows * 2)
    assert_allclose(ours.transform(rows * 2), scores)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores))


def test_components_are_the_eigenvectors_of_the_covariance():
    rows = cloud(50, 4)
    pca = PCA().fit(rows)
    assert_allclose(pca.components_.T * pca.explained_variance_ @ pca.components_, np.cov(rows.T))
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(4), atol=1e-14)


@pytest.mark.parametrize("offset", [1e8, 1e15, 2**62])
def test_a_large_offset_costs_no_accuracy(offset):
    pca = PCA().fit(CROSS + offset)
    assert_allclose(pca.explained_variance_, [80 / 39, 20 / 39], rtol=1e-14)
    assert_allclose(pca.components_, np.eye(2), atol=1e-15)
    assert_allclose(pca.transform(CROSS + offset), CROSS, atol=1e-14)
    assert_array_equal(pca.mean_, [offset, offset])
    assert_array_equal(pca.inverse_transform(CROSS), CROSS + np.float64(offset))


def test_a_mean_that_float64_cannot_hold_costs_no_accuracy():
    rows = np.random.default_rng(0).integers(0, 4, (99, 3))
    assert_allclose(PCA().fit_transform(rows + 4e15), PCA().fit_transform(rows), atol=1e-13)


@pytest.mark.parametrize("scale", [1e-310, 1e-200, 1e200, 8e307])
def test_extreme_magnitudes_change_only_the_scale(scale):
    pca = PCA().fit(CROSS * scale)
    assert_allclose(pca.explained_variance_ratio_, [0.8, 0.2])
    assert_allclose(pca.transform(CROSS * scale) / scale, CROSS, atol=1e-12)
    assert_allclose(pca.inverse_transform(CROSS * scale) / scale, CROSS, atol=1e-12)
    assert_allclose(PCA(whiten=True).fit_transform(CROSS * scale).std(axis=0, ddof=1), 1)


def test_a_huge_constant_column_hides_no_small_one():
    rows = np.column_stack([CROSS * 1e-200, np.full(40, 1e300)])
    assert_allclose(PCA().fit(rows).explained_variance_ratio_, [0.8, 0.2, 0])


@pytest.mark.parametrize(("share", "count"), [(1e-20, 1), (0.8, 1), (0.8001, 2), (1.0, 2)])
def test_a_share_keeps_the_fewest_components_that_reach_it(share, count):
    assert PCA(share).fit(np.column_stack([CROSS, np.full(40, 0.1)])).n_components_ == count


def test_directions_without_variance_whiten_to_zero():
    rows = cloud(30, 2)
    assert_array_equal(PCA(whiten=True).fit_transform(np.column_stack([rows, rows.sum(axis=1)]))[:, 2], 0)
    equal = PCA(0.5, whiten=True).fit(np.full((5, 2), 0.1))
    assert equal.explained_variance_ratio_.tolist() == [0]
    assert_array_equal(equal.inverse_transform(equal.transform([[0.1, 0.1]])), [[0.1, 0.1]])


def test_frames_are_matched_by_name_and_survive_pickle():
    frame = pd.DataFrame(cloud(20, 3), columns=list("abc"), index=range(5, 25))
    pca = pickle.loads(pickle.dumps(PCA(2).set_output(transform="pandas").fit(frame)))
    expected = pd.DataFrame(PCA(2).fit_transform(frame.to_numpy()), frame.index, ["pca0", "pca1"])
    pd.testing.assert_frame_equal(pca.transform(frame[list("cab")]), expected)
    assert_allclose(pca.inverse_transform(expected), pca.inverse_transform(expected.to_numpy()))


def test_grid_search_tunes_it_in_a_pipeline():
    rows = cloud(60, 3)
    search = GridSearchCV(make_pipeline(PCA(), LinearRegression()), {"pca__n_components": [1, 3]}, cv=2)
    assert search.fit(rows, rows[:, 0]).best_params_ == {"pca__n_components": 3}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"x": [1, 2, 4], "colour": list("rgb")}, "'colour' is nominal, and PCA takes only numbers"),
        ({"x": [1, 2, 4], "id": [7, 8, 9]}, "'id' .* an identifier"),
        ({"x": [1, None, 4]}, "Row 1, column 'x' is missing .* Fill the gaps"),
        ([[1, 2], [3, np.inf]], "Row 1, column 1 is infinite"),
        ([[1, 2]], "2 rows or more"),
    ],
)
def test_bad_data_is_explained(rows, message):
    with pytest.raises(ValueError, match=message):
        PCA().fit(rows)


@pytest.mark.parametrize("n_components", [0, 3, 0.0, 1.5, np.nan, "mle"])
def test_a_bad_number_of_components_is_explained(n_components):
    with pytest.raises(ValueError, match="a count from 1 to 2"):
        PCA(n_components).fit(CROSS)


def test_no_rows_give_no_rows():
    pca = PCA(1).fit(CROSS)
    assert pca.inverse_transform(pca.transform(CROSS[:0])).shape == (0, 2)


def test_coordinates_of_the_wrong_width_are_explained():
    with pytest.raises(ValueError, match="2 columns, but n_components_ is 1"):
        PCA(1).fit(CROSS).inverse_transform(CROSS)


@pytest.mark.parametrize(("offset", "dtype"), [(1e4, np.float64), (0, np.float32), (100, np.float32)])
def test_the_rounding_of_the_input_whitens_to_zero(offset, dtype):
    free = np.random.default_rng(0).normal(size=(200, 2))
    rows = (np.c_[free, free.sum(axis=1)] + offset).astype(dtype)
    scores = PCA(whiten=True, random_state=0).fit_transform(rows)
    assert scores.std(axis=0, ddof=1) == pytest.approx([1, 1, 0])


def test_coordinates_are_matched_by_name():
    pca = PCA().fit([[-2, 0], [2, 0], [0, -1], [0, 1]])
    assert pca.inverse_transform({"pca1": [1], "pca0": [2]})[0] == pytest.approx([2, 1])
    with pytest.raises(ValueError, match="lacks the columns 'pca0'"):
        pca.inverse_transform({"pca1": [1], "other": [2]})


@pytest.mark.parametrize("shape", [(3000, 24), (300, 80), (30, 200), (70, 200)])
@pytest.mark.parametrize("order", "CF")
def test_products_agree_with_the_svd_far_from_zero(shape, order):
    rows = np.asarray(cloud(*shape) + 1e9, order=order)
    quick, plain = by_products(rows, 4), by_svd(rows)
    assert_allclose(quick.by_axis[:4], np.ldexp(plain.by_axis[:4], 2 * plain.centring.exponent), rtol=1e-12)
    assert_allclose(quick.axes, plain.axes[:4], atol=1e-11)
    theirs = decomposition.PCA(4, svd_solver="full")
    assert_allclose(PCA(4).fit_transform(rows), theirs.fit_transform(rows - 1e9), atol=1e-9)
    assert PCA(4).fit(rows).noise_variance_ == pytest.approx(theirs.noise_variance_, rel=1e-12)


@pytest.mark.parametrize("count", [1, 2])
def test_a_tiny_direction_keeps_its_digits_as_a_component_and_as_noise(count):
    pca = PCA(count).fit(CROSS * [1, 1e-7] @ [[0.6, 0.8], [-0.8, 0.6]])
    tiny = pca.noise_variance_ if count == 1 else pca.explained_variance_[1]
    assert tiny == pytest.approx(20e-14 / 39, rel=1e-7, abs=0)


def test_a_huge_row_outside_the_sample_is_allowed_for():
    rows = cloud(2000, 2)
    rows[1] = [3e200, 4e200]
    assert_allclose(PCA(1).fit(rows).components_, [[0.6, 0.8]])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("setting", "value"), [("_TASK_CELLS", 2**15), ("_MOST_COLUMNS_TO_SHARE", 1)])
def test_shared_and_wide_products_give_the_same_coordinates(setting, value, order, monkeypatch):
    rows = np.asarray(cloud(5000, 20) + 1e6, order=order)
    expected = decomposition.PCA(3, svd_solver="full").fit_transform(rows - 1e6)
    monkeypatch.setattr(own, setting, value)
    assert_allclose(PCA(3).fit_transform(rows), expected, atol=1e-9)


def test_iteration_finds_the_leading_directions_or_owns_up(monkeypatch):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(500, 500)))[0]
    spreads = 0.8 ** np.arange(500)
    lower = np.tril(basis * spreads @ basis.T)
    values, vectors = own._by_iteration(lower, 3)
    assert_allclose(values[::-1], spreads[:3])
    assert_allclose(abs(vectors[:, ::-1]), abs(basis[:, :3]), atol=1e-12)
    monkeypatch.setattr(own, "eigsh", lambda *_, **__: (spreads[[3, 1, 0]], basis[:, [3, 1, 0]]))
    assert own._by_iteration(lower, 3) is None
    assert_allclose(own._leading(lower, 3)[0], spreads[:3])
