import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics, model_selection, neighbors

import nearkin as nk
from nearkin.report.cases import explained_cases
from nearkin.report.verdict import verdict_on


@pytest.fixture(scope="module")
def table(customers):
    """With gaps in the target, so that a row's number differs from its place among the examples."""
    return customers[["months", "calls"]].assign(churn=customers["churn"].mask(customers.index % 9 == 0))


@pytest.fixture(scope="module")
def result(table):
    return nk.evaluate(table, "churn", metric="euclidean", k=7)


def outside_chances(table, result, k):
    known = table.dropna()
    splits = [(np.delete(np.arange(len(known)), fold), fold) for fold in result.folds]
    model = neighbors.KNeighborsClassifier(k)
    chances = model_selection.cross_val_predict(
        model, known[["months", "calls"]], known["churn"], cv=splits, method="predict_proba"
    )
    return chances[known.index.get_indexer(result.rows), 1]


def test_held_out_predictions_are_scikit_learns(table, result):
    assert result.positive == "Yes"
    assert_array_equal(result.actual, table["churn"][result.rows])
    assert_allclose(result.probabilities, outside_chances(table, result, 7))
    assert_array_equal(result.confusion.counts, metrics.confusion_matrix(result.actual, result.predicted))
    assert result.lift.lift[0] == result.scores["top-decile lift"]
    assert result.calibration.brier_score == result.scores["Brier score"]


def test_each_k_is_scored_on_the_same_held_out_rows(table, result):
    assert result.scores_by_k[7] == result.scores["ROC AUC"]
    expected = metrics.roc_auc_score(result.actual == "Yes", outside_chances(table, result, 20))
    assert result.scores_by_k[20] == pytest.approx(expected)


def test_a_case_shows_the_nearest_rows_outside_its_fold(table, result):
    cases = explained_cases(result)
    assert len(cases) == 3
    for case in cases:
        own, *nearest = case.rows
        (fold,) = (rows for fold in result.folds if own in (rows := result.examples.rows[fold]))
        others = table.dropna().drop(fold)[["months", "calls"]]
        distances = ((others - table.loc[own, ["months", "calls"]]) ** 2).sum(axis=1)
        assert nearest == distances.nsmallest(3).index.tolist()
        assert case.outcomes == table["churn"][case.rows].tolist()


def test_one_class_of_many_can_be_ranked(customers):
    assert nk.evaluate(customers, "plan", k=9).lift is None
    assert nk.evaluate(customers, "plan", k=9, positive="top").lift.lift[0] > 1.5


def test_a_learned_distance_names_the_columns_that_matter(customers):
    result = nk.evaluate(customers[["region", "calls", "months", "spend"]], "spend")
    assert list(result.importances) == ["months", "calls", "region"]
    assert abs(np.corrcoef(result.map.points[:, 0], result.map.outcomes)[0, 1]) > 0.6


@pytest.mark.parametrize("target", ["churn", "plan", "spend"])
def test_the_verdict_tells_signal_from_noise_and_from_a_leak(customers, target):
    def headline(**columns):
        return verdict_on(nk.evaluate(customers.assign(**columns), target, k=9)).headline

    assert headline().startswith(f"The data predicts {target}")
    assert "no clear sign" in headline(**{target: np.roll(customers[target], 1)})
    assert "too good to be true" in headline(copy=customers[target])


def test_a_large_table_scores_each_k_on_some_held_out_rows(table, monkeypatch):
    monkeypatch.setattr("nearkin.report.evaluation._LARGE_ROWS", 100)
    result = nk.evaluate(table, "churn", metric="euclidean", k=7)
    some = np.isin(result.held_out.rows, np.concatenate(result.folds_for_k))
    assert some.mean() == pytest.approx(0.2, abs=0.02)
    expected = metrics.roc_auc_score(result.actual[some] == "Yes", result.probabilities[some])
    assert result.scores_by_k[7] == pytest.approx(expected)


def test_repeated_rows_are_warned_of_unless_chance_explains_them():
    rng = np.random.default_rng(0)
    table = {"a": rng.random(300), "b": rng.random(300), "y": rng.integers(2, size=300)}
    doubled = nk.evaluate({name: np.tile(cells, 2) for name, cells in table.items()}, "y", k=1)
    assert doubled.repeats == sum(np.sum(~np.isin((fold + 300) % 600, fold)) for fold in doubled.folds)
    assert "have a copy" in repr(doubled)
    named = {name: np.tile(cells, 2) for name, cells in table.items()} | {"id": np.arange(600)}
    with pytest.warns(nk.IgnoredColumnWarning):
        assert nk.evaluate(named, "y", k=1).repeats == 0
    coarse = nk.evaluate({name: cells.round() for name, cells in table.items()}, "y", k=1)
    assert (coarse.repeats, coarse.repeats_warning) == (0, "")
