"""Scoring predictions on rows that neither the fit nor the tuning saw, beside a baseline."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nearkin.learning.ballots import Flags, Integers
from nearkin.learning.outcomes import Predictions
from nearkin.learning.targets import Target
from nearkin.learning.weightings import Floats

N_FOLDS = 5
# With this many rows scored, an accuracy has a standard error of at most half a point.
ENOUGH_ROWS = 10_000


class Evaluation(NamedTuple):
    """Scores by name, for the model and for always predicting the commonest class or the mean."""

    scores: dict[str, float]
    baseline: dict[str, float]
    n_scored: int
    n_unanswered: int
    """Rows that no neighbour voted on. They are scored with the baseline's prediction."""


def make_folds(target: Target, seed: int = 0, enough: int = ENOUGH_ROWS) -> list[Integers]:
    """Return the rows to hold out in turn, each fold with its share of every class or range of values.

    A small table is split five ways. A large one gets as many folds as score about `enough` rows.
    """
    n_rows = len(target.values)
    if n_rows < N_FOLDS:
        raise ValueError(f"An evaluation needs at least {N_FOLDS} rows with a target, and found {n_rows}.")
    shuffled = np.random.default_rng(seed).permutation(n_rows)
    # Numbers are stratified coarsely, or their order would leave the seed nothing to choose.
    ranks = np.sort(target.values).searchsorted(target.values)
    strata = ranks * N_FOLDS // n_rows if target.classes is None else target.values
    dealt = shuffled[np.argsort(strata[shuffled], kind="stable")]
    stride = max(N_FOLDS, n_rows // enough)
    n_folds = min(N_FOLDS, max(1, round(enough * stride / n_rows)))
    return [np.sort(dealt[fold::stride]) for fold in range(n_folds)]


def cross_validate(
    target: Target, folds: Sequence[Integers], fit_predict: Callable[[Integers, Integers], Predictions]
) -> Evaluation:
    """Score `fit_predict(training rows, held-out rows)` on the rows of all the folds together."""
    model, baseline = [], []
    for held_out in folds:
        training = np.delete(np.arange(len(target.values)), held_out)
        model.append(fit_predict(training, held_out))
        baseline.append(np.full(len(held_out), _typical(target.take(training))))

    truth, guesses = target.take(np.concatenate(folds)), np.concatenate(baseline)
    values, answered, confidence = map(np.concatenate, zip(*model, strict=True))
    values, confidence = np.where(answered, values, guesses), np.where(answered, confidence, 0.5)
    return Evaluation(
        _scores(truth, values, confidence),
        _scores(truth, guesses, np.full(len(guesses), 0.5)),
        len(values),
        int(np.count_nonzero(~answered)),
    )


def _typical(target: Target) -> np.generic:
    typical: np.generic = (
        target.values.mean() if target.classes is None else np.bincount(target.values).argmax()
    )
    return typical


def _scores(truth: Target, values: Floats, confidence: Floats) -> dict[str, float]:
    if truth.classes is None:
        return regression_scores(truth.values, values)
    scores = classification_scores(truth.values, values.astype(np.int64))
    if len(truth.classes) == 2 and truth.values.min() < truth.values.max():
        # Rounded, so that equal shares reached by different sums rank as equal.
        chances = np.where(values == 1, confidence, 1 - confidence).round(12)
        scores["ROC AUC"] = roc_auc(truth.values == 1, chances)
    return scores


def classification_scores(truth: Integers, predicted: Integers) -> dict[str, float]:
    """Return the accuracy, and the balanced accuracy: the mean over classes of the share found."""
    sizes = np.bincount(truth)
    found = np.bincount(truth, predicted == truth)
    return {
        "accuracy": float(found.sum() / len(truth)),
        "balanced accuracy": float(np.mean(found[sizes > 0] / sizes[sizes > 0])),
    }


def roc_auc(positive: Flags, chances: Floats) -> float:
    """Return how often a positive row has a higher chance than a negative one. A tie counts half."""
    negatives, positives = np.sort(chances[~positive]), chances[positive]
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def regression_scores(truth: Floats, predicted: Floats) -> dict[str, float]:
    """Return the root mean squared error, the mean absolute error and, unless the truth is constant, R²."""
    errors = predicted - truth
    # hypot squares nothing, so it cannot overflow.
    error, spread = np.hypot.reduce(errors), np.hypot.reduce(truth - truth.mean())
    scores = {"RMSE": float(error / np.sqrt(len(errors))), "MAE": float(np.abs(errors).mean())}
    if truth.min() < truth.max():
        scores["R2"] = float(1 - (error / spread) ** 2)
    return scores
