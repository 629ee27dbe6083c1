"""Single figures for how good some predictions are. They need NumPy alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.judging.propensity import brier_score, lift_table

Array = NDArray[Any]

LOWER_IS_BETTER = frozenset({"Brier score", "RMSE", "MAE"})


def classification_scores(truth: Array, predicted: Array) -> dict[str, float]:
    """Return the accuracy, and the balanced accuracy: the mean over classes of the share found."""
    sizes = np.bincount(truth)
    found = np.bincount(truth, predicted == truth)
    return {
        "accuracy": float(found.sum() / len(truth)),
        "balanced accuracy": float(np.mean(found[sizes > 0] / sizes[sizes > 0])),
    }


def propensity_scores(positive: Array, flagged: Array, chances: Array) -> dict[str, float]:
    """Return the scores for one class of two. With no row flagged, the precision is 0."""
    found = np.count_nonzero(positive & flagged)
    return {
        "ROC AUC": roc_auc(positive, chances),
        "precision": float(found / max(1, flagged.sum())),
        "recall": float(found / positive.sum()),
        "Brier score": brier_score(positive, chances),
        "top-decile lift": float(lift_table(positive, chances).lift[0]),
    }


def roc_auc(positive: Array, chances: Array) -> float:
    """Return how often a positive row has a higher chance than a negative one. A tie counts half."""
    negatives, positives = np.sort(chances[~positive]), chances[positive]
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def regression_scores(truth: Array, predicted: Array) -> dict[str, float]:
    """Return the root mean squared error, the mean absolute error and, unless the truth is constant, R²."""
    errors = predicted - truth
    # hypot squares nothing, so it cannot overflow.
    error, spread = np.hypot.reduce(errors), np.hypot.reduce(truth - truth.mean())
    scores = {"RMSE": float(error / np.sqrt(len(errors))), "MAE": float(np.abs(errors).mean())}
    if truth.min() < truth.max():
        scores["R2"] = float(1 - (error / spread) ** 2)
    return scores
