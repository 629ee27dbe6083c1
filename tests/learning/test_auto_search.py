"""What makes a self-tuning fit quick, each against a slow and obvious version."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax
from threadpoolctl import threadpool_info, threadpool_limits

import nearkin as nk
from nearkin.compiled.tiles import side_by_side, tiled_zeros
from nearkin.learning.auto import lineups, relevance
from nearkin.learning.auto.basis import Basis
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.spaces import Axis, Space, plain_space
from nearkin.learning.blas import one_blas_thread

pytestmark = pytest.mark.xdist_group("manhattan 8-bit")


def located(table):
    rows = Precedents.fit(table)
    basis = Basis.fit(rows.codes, rows.schema)
    cells = basis.locate(rows.codes)
    return basis, cells, basis.shares(cells)


def mixed(count):
    random = np.random.default_rng(0)
    return {
        "skewed": np.where(random.random(count) < 0.1, np.nan, random.lognormal(0, 3, count)),
        "normal": random.normal(size=count),
        "few": random.choice(["a", "b", "c", None], count).tolist(),
        "many": [f"level {each}" for each in random.integers(20, size=count)],
    }


@pytest.mark.parametrize("columns", [[0, 1, 2, 3], [0], [2], []], ids=["all", "skewed", "tied", "none"])
@pytest.mark.parametrize(("count", "k"), [(701, 1), (701, 150), (73, 3)])
def test_pairing_finds_the_nearest_rows(columns, count, k):
    basis, cells, shares = located(mixed(count))
    space, random = plain_space(basis, shares), np.random.default_rng(1)
    stretches = random.random(4)[space.columns] * np.isin(space.columns, columns)
    held_out, others = np.split(random.permutation(count), [70])
    distances, rows = lineups.PairedLineup(space, basis, cells, held_out, others).nearest(stretches, k)

    points = space.scaled(stretches).chart(basis).place(cells)
    exact = cdist(points[held_out], points, "cityblock")
    assert_allclose(distances, np.sort(exact[:, others])[:, :k], atol=1e-7)
    assert_allclose(distances, np.take_along_axis(exact, rows, axis=1), atol=1e-7)
    assert not distances[np.take_along_axis(exact, rows, axis=1) == 0].any()
    for own_distances, own_rows, line in zip(distances, rows, exact, strict=True):
        # Of the rows at one point, the first come first.
        same = others[(points[others] == points[own_rows[-1]]).all(axis=1)]
        found = own_rows[np.isin(own_rows, same)]
        assert_array_equal(found, same[: len(found)])
        assert own_distances[-1] == pytest.approx(line[found[-1]], abs=1e-7)


def test_pairs_and_an_index_tune_alike(monkeypatch):
    table = {name: cells for name, cells in mixed(300).items() if name != "many"}
    target = np.sin(2 * table["normal"]) * (np.array(table["few"]) == "a")
    paired = nk.AutoKNNRegressor().fit(table, target)
    monkeypatch.setattr(lineups, "MOST_ROWS_TO_PAIR", 0)
    monkeypatch.delattr(lineups, "PairedLineup")
    indexed = nk.AutoKNNRegressor().fit(table, target)
    assert paired.choice_ == indexed.choice_
    losses = [model._models[0].learned.choice.losses for model in (paired, indexed)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


def test_a_spread_is_a_mean_distance_and_a_gap_is_no_nearer_than_a_value():
    basis, cells, shares = located({"label": mixed(200)["few"]})
    space = Space.of([Axis(0, np.array([-1.0, 0.5, 2.0, 0.0, 0.3]))], basis, shares)
    points, is_gap = space.chart(basis).place(cells), cells.slots[:, 0] == 4
    assert space.spreads[0] == pytest.approx(cdist(points[:, :1], points[:, :1]).mean())
    distances = cdist(points, points[~is_gap], "cityblock")
    assert distances[is_gap].mean() == pytest.approx(distances[~is_gap].mean())


def test_a_column_that_is_nearly_all_gaps_has_little_spread():
    basis, cells, shares = located({"pool": ["a", "b", "c"] * 5 + [None] * 485})
    space = Space.of([Axis(0, np.array([0.0, 1.0, 0.5, 0.5, 0.5]))], basis, shares)
    points = space.chart(basis).place(cells)
    assert space.spreads.sum() == pytest.approx(cdist(points, points, "cityblock").mean(), rel=0.02)


def test_a_few_voters_who_agree_give_no_certainty():
    points = np.random.default_rng(0).normal(size=(400, 2))
    points += np.sign(points)  # four clusters, which no additive model tells apart
    model = nk.AutoKNNClassifier().fit(points, points.prod(axis=1) > 0)
    assert 0.9 < model.predict_proba(points + 0.01).max() < 0.999


def test_the_slopes_are_those_of_a_soft_votes_squared_error():
    random = np.random.default_rng(0)
    points = random.normal(size=(74, 3)).clip(min=0).astype(np.float32)
    outcomes = np.column_stack([random.normal(size=(74, 2)), np.ones(74)]).astype(np.float32)
    distances = cdist(points[:10], points[10:], "cityblock")
    sharpness = relevance._SHARPNESS / distances.std()

    def error(weights):
        votes = softmax(-sharpness * cdist(points[:10], points[10:], "cityblock", w=weights), axis=1)
        return np.square(votes @ outcomes[10:] - outcomes[:10]).sum() / (2 * sharpness)

    pulls = relevance._pulls((distances * 1e7).astype(np.int32), outcomes[:10], outcomes[10:])
    by_lane = tiled_zeros(1, 3, np.float32)
    relevance._sum_slopes(points[:10], side_by_side(points[10:]), pulls, pulls.sum(axis=0), by_lane)
    expected = [(error(1 + step) - error(1 - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert_allclose(by_lane[0].sum(axis=1), expected, atol=1e-4)


def test_blas_gets_its_threads_back_when_the_last_of_overlapping_fits_ends():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        if threads() != {2}:
            pytest.skip("This BLAS's threads cannot be set.")
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        with pytest.raises(KeyboardInterrupt), second:  # noqa: PT012
            first.__exit__(None, None, None)
            assert 1 in threads()
            raise KeyboardInterrupt
        assert threads() == {2}
