import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import metrics

from nearkin.learning.evaluation import ENOUGH_ROWS, cross_validate, make_folds
from nearkin.learning.outcomes import Predictions
from nearkin.learning.targets import Target


def replay(values, answered, confidence):
    def fit_predict(training, held_out):
        assert_array_equal(np.sort(np.r_[training, held_out]), np.arange(len(values)))
        return Predictions(values[held_out], answered[held_out], confidence[held_out])

    return fit_predict


def test_folds_are_seeded_stratified_and_cover_a_small_table():
    target = Target.of_labels(np.arange(200) < 10)
    folds = make_folds(target)
    assert_array_equal(np.sort(np.concatenate(folds)), np.arange(200))
    assert [target.values[fold].sum() for fold in folds] == [2] * 5
    assert_array_equal(folds, make_folds(target))
    assert not np.array_equal(folds, make_folds(target, seed=1))


def test_folds_of_numbers_span_the_range_and_follow_the_seed():
    target = Target.of_numbers(np.arange(100))
    assert all(np.bincount(fold // 20).tolist() == [4] * 5 for fold in make_folds(target))
    assert not np.array_equal(make_folds(target), make_folds(target, seed=1))


@pytest.mark.parametrize("n_rows", [12_000, 30_000, 400_000])
def test_a_large_table_scores_a_bounded_number_of_rows(n_rows):
    scored = np.concatenate(make_folds(Target.of_labels(np.arange(n_rows) % 2)))
    assert len(np.unique(scored)) == len(scored) == pytest.approx(ENOUGH_ROWS, rel=0.25)


def test_classification_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    truth = rng.random(300) < 0.3
    chances = (truth + rng.integers(5, size=300)) / 5
    predicted = (chances > 0.5).astype(int)
    target = Target.of_labels(truth)
    model = replay(predicted, np.ones(300, bool), np.maximum(chances, 1 - chances))
    result = cross_validate(target, make_folds(target), model)
    assert result.scores == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "ROC AUC": metrics.roc_auc_score(truth, chances),
        }
    )
    assert result.baseline == pytest.approx(
        {"accuracy": 1 - truth.mean(), "balanced accuracy": 0.5, "ROC AUC": 0.5}
    )


def test_regression_scores_are_scikit_learns():
    truth, noise = np.random.default_rng(1).normal(size=(2, 100))
    target = Target.of_numbers(truth)
    result = cross_validate(target, make_folds(target), replay(truth + noise, np.ones(100, bool), noise))
    assert result.scores == pytest.approx(
        {
            "RMSE": metrics.root_mean_squared_error(truth, truth + noise),
            "MAE": metrics.mean_absolute_error(truth, truth + noise),
            "R2": metrics.r2_score(truth, truth + noise),
        }
    )
    assert -0.05 < result.baseline["R2"] < 0


def test_rows_without_voters_are_scored_as_the_baseline():
    target, nothing = Target.of_numbers(np.arange(20)), np.full(20, np.nan)
    result = cross_validate(target, make_folds(target), replay(nothing, np.zeros(20, bool), nothing))
    assert result.scores == result.baseline
    assert result.n_unanswered == result.n_scored == 20
