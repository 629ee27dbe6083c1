"""The parts of the learned distance, each against a slow and obvious version."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

import nearkin as nk
from nearkin.learning.auto.additive import AdditiveFit
from nearkin.learning.auto.basis import Basis
from nearkin.learning.auto.comparables import Comparables
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.sums import summed_effects
from nearkin.learning.auto.votes import ADJUSTMENTS, MODEL_SHARES, Poll, Vote
from nearkin.learning.weightings import WEIGHTINGS

pytestmark = pytest.mark.xdist_group("manhattan 8-bit")


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "size": random.integers(30, size=240) / 4,
            "colour": random.choice(["red", "<b>green</b>", "blue\x1b[2J"], 240),
            "day": np.datetime64("2020-01-01") + random.integers(3, size=240),
        }
    )
    return table.mask(random.random(table.shape) < [0.1, 0.1, 0]).assign(customer_id=range(1000, 1240))


def target_of(table, classes):
    scores = (
        table["size"].fillna(0)
        + 3 * (table.colour == "red")
        + np.random.default_rng(1).normal(size=len(table))
    )
    return pd.qcut(scores, classes, labels=False).to_numpy() if classes else scores.to_numpy()


def test_a_table_of_slots_is_read_as_numpy_interpolates():
    rows = Precedents.fit({"x": np.random.default_rng(0).lognormal(size=500), "label": list("abcde") * 100})
    basis = Basis.fit(rows.codes, rows.schema)
    effects = np.random.default_rng(1).normal(size=(len(basis.marks), 1))
    (*on_knots, for_gap), (*on_levels, for_other, _) = (effects[basis.slots_of(at), 0] for at in (0, 1))
    xs = np.r_[-5, 1e9, np.nan, rows.codes[:47, 0]]
    queries = Precedents.read({"x": xs, "label": list("abcdz") * 10}, rows.schema)
    expected = np.where(xs == xs, np.interp(xs, basis.marks[basis.slots_of(0)][:-1], on_knots), for_gap)
    assert_allclose(
        summed_effects(basis.locate(queries.codes), effects)[:, 0],
        expected + [*on_levels[:4], for_other] * 10,
        atol=1e-6,
    )


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_fit_without_a_fold_is_the_penalised_optimum_without_it(table, classes):
    rows, target = Precedents.fit(table, {"customer_id": "ignore"}), target_of(table, classes)
    basis = Basis.fit(rows.codes, rows.schema)
    cells = basis.locate(rows.codes)
    outcomes = np.eye(classes)[target][:, int(classes == 2) :] if classes else target[:, None] / target.std()
    fit = AdditiveFit(basis, basis.shares(cells), cells, outcomes, np.ones(240), bool(classes))
    design = summed_effects(cells, fit._parameters.to_slots.toarray())

    def loss(flat):
        values = flat.reshape(design.shape[1], -1)
        totals, truth = design[60:] @ values, outcomes[60:]
        if classes == 3:
            misfit, slopes = (
                -(truth * log_softmax(totals, axis=1)),
                np.exp(log_softmax(totals, axis=1)) - truth,
            )
        else:
            misfit = np.logaddexp(0, totals) - truth * totals if classes else (totals - truth) ** 2 / 2
            slopes = (expit(totals) if classes else totals) - truth
        return misfit.sum() + (fit._penalties * values**2).sum() / 2, (
            design[60:].T @ slopes + fit._penalties * values
        ).ravel()

    best = minimize(loss, np.zeros(design.shape[1] * outcomes.shape[1]), jac=True, method="BFGS").x
    found, expected = (
        summed_effects(cells, fit.effects(np.arange(60))),
        design @ best.reshape(design.shape[1], -1),
    )
    errors = [totals - expected for totals in (found, summed_effects(cells, fit.effects()))]
    without, with_them = (np.ptp(each, axis=1) if classes == 3 else np.abs(each) for each in errors)
    assert without.max() < 0.1 * with_them.max()


def test_one_search_gives_the_loss_of_every_vote():
    random = np.random.default_rng(0)
    outcomes, modelled = random.normal(size=(2, 50, 3))
    poll = Poll(
        np.sort(random.random((8, 7))),
        random.integers(8, 50, (8, 7)),
        np.arange(8),
        outcomes,
        modelled,
        *random.random((2, 50)),
    )
    expected = []
    for weighting, k, adjustment, share in product(WEIGHTINGS, (1, 3, 7), ADJUSTMENTS, MODEL_SHARES):
        predicted = []
        for row, (distances, ids) in enumerate(zip(poll.distances[:, :k], poll.ids[:, :k], strict=True)):
            votes = poll.weights[ids] / distances ** list(WEIGHTINGS).index(weighting)
            mean = np.average(
                outcomes[ids] + adjustment * (modelled[row] - modelled[ids]), axis=0, weights=votes
            )
            predicted.append((1 - share) * mean + share * modelled[row])
        assert_allclose(poll.predict(Vote(k, weighting, adjustment, share))[0], predicted)
        expected.append(poll.emphasis[:8] @ np.square(predicted - outcomes[:8]).sum(axis=1))
    assert_allclose(poll.losses((1, 3, 7)).ravel(), expected)


def fitted_with(table, classes, vote):
    kind = nk.AutoKNNClassifier if classes else nk.AutoKNNRegressor
    with pytest.warns(nk.IgnoredColumnWarning):
        model = kind().fit(table[:200], target_of(table, classes)[:200], 1 + np.arange(200) % 3)
    [own] = model._models
    learned = own.learned._replace(choice=own.learned.choice._replace(vote=vote))
    model._models = [Comparables(learned, own.rows, own.target, own.weights, 1, "cpu")]
    return model


@pytest.mark.parametrize(
    "vote", [Vote(7, "uniform", 1, 0.25), Vote(20, "distance", 0.5), Vote(2, "distance_squared", 0, 0.75)]
)
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_parts_of_an_explanation_make_the_prediction(table, classes, vote):
    model, queries = fitted_with(table, classes, vote), table[190:]
    estimates = model.predict_proba(queries) if classes else model.predict(queries)
    assert_array_equal([each.prediction for each in model.explain(queries)], model.predict(queries))
    for each, estimate in zip(model.explain(queries), estimates, strict=True):
        parts = (
            each.votes @ (each.values + each.adjustments)
            + each.model_vote * each.model_estimate
            + each.correction
        )
        assert_allclose([parts, each.estimate], [estimate, estimate], rtol=1e-12, atol=1e-14)
        assert_allclose(sum(each.distance_parts.values()), each.distances, atol=1e-15)
        assert each.votes.sum() + each.model_vote == pytest.approx(1)
        assert_array_equal(each.outcomes, target_of(table, classes)[each.ids])
    if classes:
        assert estimates.min() >= 0
        assert_allclose(estimates.sum(axis=1), 1)


def test_neighbours_come_in_the_users_own_values_and_stay_text(table):
    model = fitted_with(table, 2, Vote(9, "uniform", 1, 0.5))
    model.partial_fit(table[200:][table.columns[::-1]], target_of(table, 2)[200:]).remove(range(0, 240, 3))
    explanation = model.explain(table)
    for each in explanation[::20]:
        pd.testing.assert_frame_equal(
            pd.DataFrame(each.neighbors, index=each.ids).fillna(np.nan),
            table.loc[each.ids],
            check_dtype=False,
        )
    green, blue = (
        explanation[int(table.colour.eq(name).idxmax())] for name in ("<b>green</b>", "blue\x1b[2J")
    )
    assert green.query["colour"] == "<b>green</b>"
    assert "&lt;b&gt;green" in green._repr_html_()
    assert "<b>" not in green._repr_html_()
    assert r"blue\x1b[2J" in repr(blue)
    assert repr(explanation).endswith("And 235 more.")


def test_a_tied_vote_goes_to_the_nearer_class():
    for labels in (["b", "a"], ["a", "b"]):
        model = nk.AutoKNNClassifier().fit([[1], [3]], labels)
        [own] = model._models
        own.vote = Vote(2, "uniform")
        assert model.predict([[1.5]]) == labels[0]
