"""Scoring predictions on rows that neither the fit nor the tuning saw, beside a baseline."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.ballots import Flags, Integers
from nearkin.learning.judging.scores import classification_scores, propensity_scores, regression_scores
from nearkin.learning.targets import Target
from nearkin.learning.weightings import Floats

if TYPE_CHECKING:
    from nearkin.learning.models import Answers

N_FOLDS = 5
# With this many rows scored, an accuracy has a standard error of at most half a point.
ENOUGH_ROWS = 10_000


class HeldOut(NamedTuple):
    """Rows, fold after fold, each with what was predicted for it without its fold."""

    rows: Integers
    truth: Target
    values: NDArray[Any]
    """Numbers, or classes' positions."""
    chances: Floats | None
    """For classes: a column for each."""
    answered: Flags
    """False where no neighbour voted. Such a row has the baseline's prediction."""
    guesses: NDArray[Any]
    """The baseline's predictions: the commonest class, or the mean."""

    def chances_of(self, position: int) -> Floats:
        """Return one class's chances, rounded so that equal shares from different sums rank as equal."""
        assert self.chances is not None
        return self.chances[:, position].round(12)

    def can_rank(self, position: int | None) -> bool:
        """Return whether some of the rows have a class, and some do not."""
        return position is not None and 0 < int(np.sum(self.truth.values == position)) < len(self.rows)

    def scores(self, positive: int | None = None) -> dict[str, float]:
        """Return the scores by name, with those for ranking by the class at position `positive`."""
        truth = self.truth.values
        if self.truth.classes is None:
            return regression_scores(truth, self.values)
        scores = classification_scores(truth, self.values)
        if positive is not None and self.can_rank(positive):
            scores |= propensity_scores(truth == positive, self.values == positive, self.chances_of(positive))
        return scores

    def of_baseline(self) -> "HeldOut":
        """Return the same rows with the baseline's predictions. All get the same chances: no ranking."""
        chances = self.chances
        return self._replace(
            values=self.guesses,
            chances=None if chances is None else np.broadcast_to(_shares(self.truth), chances.shape),
        )


def make_folds(target: Target, seed: int = 0, enough: int = ENOUGH_ROWS) -> list[Integers]:
    """Return the rows to hold out in turn, each fold with its share of every class or range of values.

    A small table is split five ways. A large one gets as many folds as score about `enough` rows.
    """
    n_rows = len(target.values)
    if n_rows < N_FOLDS:
        raise ValueError(f"An evaluation needs at least {N_FOLDS} rows with a target, and found {n_rows}.")
    shuffled = np.random.default_rng(seed).permutation(n_rows)
    # Numbers are stratified coarsely, or their order would leave the seed nothing to choose.
    strata = _strata(target.values) if target.classes is None else target.values
    narrow = strata.astype(np.min_scalar_type(strata.max()))  # which NumPy sorts by counting
    dealt = shuffled[np.argsort(narrow[shuffled], kind="stable")]
    stride = max(N_FOLDS, n_rows // enough)
    n_folds = min(N_FOLDS, max(1, round(enough * stride / n_rows)))
    return [np.sort(dealt[fold::stride]) for fold in range(n_folds)]


def _strata(values: Floats) -> Integers:
    """Which of N_FOLDS equal parts each value lies in. Equal values lie where the first of them does."""
    last_of_each = np.sort(values)[(np.arange(1, N_FOLDS) * len(values) - 1) // N_FOLDS]
    return last_of_each.searchsorted(values)


def training_rows(n_rows: int, fold: Integers) -> Integers:
    """Return the rows that are not in a fold."""
    return np.delete(np.arange(n_rows), fold)


def pool_answers(target: Target, folds: Sequence[Integers], answers: Sequence["Answers"]) -> HeldOut:
    """Join the answers for each fold's rows, which came from a model of the other rows."""
    values, chances, guesses = [], [], []
    for fold, given in zip(folds, answers, strict=True):
        training = target.take(training_rows(len(target.values), fold))
        if given.chances is None:
            guess = training.values.mean()
        else:
            guess = _shares(training).argmax()
            chances.append(np.where(given.answered[:, None], given.chances, _shares(training)))
        values.append(np.where(given.answered, given.values, guess))
        guesses.append(np.full(len(fold), guess))
    rows = np.concatenate(folds)
    return HeldOut(
        rows,
        target.take(rows),
        np.concatenate(values),
        np.concatenate(chances) if chances else None,
        np.concatenate([given.answered for given in answers]),
        np.concatenate(guesses),
    )


def _shares(target: Target) -> Floats:
    assert target.classes is not None
    return np.bincount(target.values, minlength=len(target.classes)) / len(target.values)
