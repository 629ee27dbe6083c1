import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import metrics

from nearkin.learning.judging.folds import ENOUGH_ROWS, make_folds, pool_answers
from nearkin.learning.judging.scores import roc_auc
from nearkin.learning.models import Answers
from nearkin.learning.targets import Target


def replay(target, values, answered, chances=None):
    folds = make_folds(target)
    answers = [Answers(values[f], answered[f], None if chances is None else chances[f]) for f in folds]
    return pool_answers(target, folds, answers)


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


@pytest.mark.parametrize("positive", [0, 1])
def test_classification_scores_are_scikit_learns(positive):
    rng = np.random.default_rng(0)
    truth = rng.random(300) < 0.3
    chances = (truth + 4 * rng.random(300)) / 5
    chances, predicted = np.column_stack([1 - chances, chances]), (chances > 0.5).astype(int)
    result = replay(Target.of_labels(truth), predicted, np.ones(300, bool), chances)
    wanted, rate = truth == positive, np.mean(truth == positive)
    assert result.scores(positive) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "ROC AUC": metrics.roc_auc_score(wanted, chances[:, positive]),
            "precision": metrics.precision_score(truth, predicted, pos_label=positive),
            "recall": metrics.recall_score(truth, predicted, pos_label=positive),
            "Brier score": metrics.brier_score_loss(wanted, chances[:, positive]),
            "top-decile lift": wanted[chances[:, positive].argsort()[-30:]].mean() / rate,
        }
    )
    assert result.of_baseline().scores(positive) == pytest.approx(
        {
            "accuracy": 1 - truth.mean(),
            "balanced accuracy": 0.5,
            "ROC AUC": 0.5,
            "precision": 0 if positive else rate,
            "recall": 1 - positive,
            "Brier score": rate * (1 - rate),
            "top-decile lift": 1,
        }
    )


def test_tied_chances_count_half():
    truth, chances = np.random.default_rng(0).integers([2, 4], size=(100, 2)).T
    assert roc_auc(truth == 1, chances) == pytest.approx(metrics.roc_auc_score(truth, chances))


def test_regression_scores_are_scikit_learns():
    truth, noise = np.random.default_rng(1).normal(size=(2, 100))
    result = replay(Target.of_numbers(truth), truth + noise, np.ones(100, bool))
    assert result.scores() == pytest.approx(
        {
            "RMSE": metrics.root_mean_squared_error(truth, truth + noise),
            "MAE": metrics.mean_absolute_error(truth, truth + noise),
            "R2": metrics.r2_score(truth, truth + noise),
        }
    )
    assert -0.05 < result.of_baseline().scores()["R2"] < 0


def test_rows_without_voters_are_scored_as_the_baseline():
    nothing, unanswered = np.full((20, 2), np.nan), np.zeros(20, bool)
    result = replay(Target.of_numbers(np.arange(20)), nothing[:, 0], unanswered)
    assert result.scores() == result.of_baseline().scores()
    result = replay(Target.of_labels(np.arange(20) < 5), np.ones(20, int), unanswered, nothing)
    assert result.scores(1) == result.of_baseline().scores(1)
