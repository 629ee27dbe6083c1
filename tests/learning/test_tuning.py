import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearkin import KNeighborsClassifier, KNeighborsRegressor
from nearkin.learning import tuning
from nearkin.learning.predictor import Predictor
from nearkin.learning.targets import Target
from nearkin.learning.tuning import Vote, choose_vote, leave_one_out_losses
from nearkin.learning.weightings import WEIGHTINGS
from nearkin.measures import Gower
from nearkin.search import FixedIndex

KS = [1, 2, 5, 23]


@pytest.fixture(scope="module")
def rows():
    """Duplicates, ties and gaps."""
    rng = np.random.default_rng(0)
    rows = rng.integers(3, size=(24, 3)) / 10
    rows[rng.random(24) < 0.2, 0] = np.nan
    return rows


def losses_by_refitting(estimator, rows, target, loss):
    measure = Gower().fit(rows)
    losses = np.zeros((len(KS), len(WEIGHTINGS)))
    for row in range(len(rows)):
        model = estimator(metric=measure).fit(np.delete(rows, row, axis=0), np.delete(target, row))
        for i, k in enumerate(KS):
            for j, weights in enumerate(WEIGHTINGS):
                losses[i, j] += loss(
                    model.set_params(n_neighbors=k, weights=weights), rows[[row]], target[row]
                )
    return losses


def losses_from_one_search(rows, target):
    predictor = Predictor(FixedIndex(rows, metric="gower"), target)
    return leave_one_out_losses(predictor, np.arange(len(rows)), KS, list(WEIGHTINGS))


def test_brier_scores_agree_with_refitting_without_each_row(rows):
    def brier(model, query, label):
        return np.square(model.predict_proba(query)[0] - (model.classes_ == label)).sum()

    labels = np.random.default_rng(1).integers(3, size=len(rows))
    expected = losses_by_refitting(KNeighborsClassifier, rows, labels, brier)
    assert_allclose(losses_from_one_search(rows, Target.of_labels(labels)), expected, rtol=1e-13)


def test_squared_errors_agree_with_refitting_without_each_row(rows):
    def squared_error(model, query, value):
        return (model.predict(query)[0] - value) ** 2

    values = np.random.default_rng(2).uniform(1, 2, size=len(rows))
    expected = losses_by_refitting(KNeighborsRegressor, rows, values, squared_error)
    assert_allclose(losses_from_one_search(rows, Target.of_numbers(values)), expected, rtol=1e-13)


def choose(rows, values, **options):
    return choose_vote(Predictor(FixedIndex(rows), Target.of_numbers(values)), **options)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_noise_asks_for_more_neighbours(scale):
    rng = np.random.default_rng(3)
    rows = rng.uniform(size=(400, 1))
    signal = np.sin(6 * rows[:, 0])
    assert choose(rows, signal * scale, weightings=["uniform"]).k <= 3
    assert choose(rows, (signal + rng.normal(size=400)) * scale).k >= 15


def test_equal_losses_choose_the_simplest_vote():
    assert choose(np.arange(30.0)[:, None], np.zeros(30)) == Vote(1, "uniform")
    assert choose(np.zeros((1, 1)), [5]) == Vote(1, "uniform")


def test_a_large_table_is_tuned_on_one_search_of_a_seeded_sample(monkeypatch):
    monkeypatch.setattr(tuning, "MAX_HELD_OUT", 50)
    rng = np.random.default_rng(4)
    rows, values, searched = rng.normal(size=(500, 2)), rng.normal(size=500), []
    assert choose(rows, values, progress=searched.append) == choose(rows, values)
    assert sum(searched) == 50


def test_a_row_of_gaps_adds_no_loss(rows):
    values = np.random.default_rng(5).uniform(1, 2, size=len(rows))
    padded = losses_from_one_search(np.vstack([rows, [np.nan] * 3]), Target.of_numbers([*values, 1.5]))
    assert_allclose(padded, losses_from_one_search(rows, Target.of_numbers(values)))


def test_the_rows_with_the_most_ties_give_way_when_ties_are_too_many(monkeypatch):
    rng = np.random.default_rng(6)
    rows = np.column_stack([np.zeros(200), rng.normal(size=200)])
    rows[:50, 1] = np.nan
    predictor = Predictor(FixedIndex(rows), Target.of_numbers(rng.normal(size=200)))

    def losses(held_out):
        return leave_one_out_losses(predictor, held_out, [1], ["uniform"])

    complete, everything = losses(np.arange(50, 200)), losses(np.arange(200))
    monkeypatch.setattr(tuning, "MAX_ENTRIES", 100)
    assert losses(np.arange(200)) == pytest.approx(complete) != everything
