"""What the estimators that vote share, whoever the voters are: adding and removing rows, and counting."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning

from nearkin.learning.ballots import Flags
from nearkin.learning.estimators.class_weights import weigh_classes
from nearkin.learning.estimators.keeping import Keeper
from nearkin.learning.estimators.lookups import Lookup
from nearkin.learning.outcomes import Predictions, outcomes_of
from nearkin.learning.polls import LonePoll, Poll
from nearkin.learning.roster import Roster
from nearkin.learning.targets import Target, as_cells, require_alike, split_targets
from nearkin.learning.weightings import Floats, Weights, as_weighting
from nearkin.tables import from_tensor
from nearkin.tables.names import Name, listing, match_names


class Voting(Keeper, ABC):
    _target_names: list[Name] | None = None

    def remove(self, ids: Any) -> Self:
        """Forget the rows with these ids, as `kneighbors`, `radius_neighbors` and `explain` report them.

        Ids count up from 0 in order of arrival, and are never reused. An id that is unknown or already
        removed is a ValueError, and nothing is then removed. Statistics and `classes_` stay as they are.
        """
        self._adopt(self._roster_for(None).without(ids))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @abstractmethod
    def _seat(self, roster: Roster, weights: Floats) -> None:
        """Make these rows the voters, or raise and change nothing."""

    @abstractmethod
    def _predict(self, X: Any) -> list[Predictions]:
        """For each target."""

    @abstractmethod
    def _shares(self, X: Any) -> list[Floats]:
        """For each target, each class's share of each query's vote."""

    def _without_voters(self, answered: Flags) -> None:
        """Raise, warn, or let it pass that some queries have no voter."""
        lonely = np.flatnonzero(~answered)
        raise ValueError(
            f"Query row {lonely[0]} has no column in common with any training row, so no row can vote on it "
            f"({len(lonely):,} of {len(answered):,} queries are like this). Fill in a value, or leave it out."
        )

    def _start(self, X: Any, y: Any, targets: tuple[Target, ...], sample_weight: Any) -> None:
        self._adopt(Roster.of(self._index(X), targets, sample_weight))
        self._target_names = _names_of(y)

    def _in_fitted_order(self, y: Any) -> Any:
        """Match several targets by name, if they have names now and had them at fit."""
        fitted, given = self._target_names, _names_of(y)
        if fitted is None or given is None or fitted == given:
            return y
        found = match_names(fitted, given)
        if missing := [name for name, at in zip(fitted, found, strict=True) if at is None]:
            raise ValueError(
                f"y lacks the targets {listing(missing)}. Give its columns the names that they had at fit."
            )
        return as_cells(y)[:, [at for at in found if at is not None]]

    def _extended(self, X: Any, targets: tuple[Target, ...], sample_weight: Any) -> Roster:
        roster = self._roster_for(X)
        if len(targets) != len(roster.targets):
            raise ValueError(
                f"y has {len(targets)} target(s), but the model was fitted on {len(roster.targets)}."
            )
        return roster.extended(X, targets, sample_weight)

    def _row_weights(self, roster: Roster) -> Floats:
        return roster.weights

    def _adopt(self, roster: Roster) -> None:
        weights = self._row_weights(roster)
        if not weights.any():
            raise ValueError("Every row's weight is zero, so none could vote. Give some a weight above 0.")
        if not (can_vote := weights > 0).all():
            roster, weights = roster.keeping(can_vote), weights[can_vote]
        self._seat(roster, weights)
        self._votes = weights
        super()._adopt(roster)


class Polling(Lookup, Voting):
    """Voters are the rows that an index finds, and their outcomes count as they are."""

    weights: Weights

    @abstractmethod
    def _poll(self, X: Any) -> Poll | LonePoll:
        """The voters of each query."""

    def _check_settings(self, n_rows: int) -> None:
        super()._check_settings(n_rows)
        as_weighting(self.weights)

    def _seat(self, roster: Roster, weights: Floats) -> None:
        self._outcomes = [outcomes_of(target, roster.index, weights) for target in roster.targets]

    def _predict(self, X: Any) -> list[Predictions]:
        predictions = self._poll(X).predict(self._outcomes, as_weighting(self.weights))
        if np.count_nonzero(answered := predictions[0].answered) < len(answered):
            self._without_voters(answered)
        return predictions

    def _shares(self, X: Any) -> list[Floats]:
        shares = self._poll(X).probabilities(self._outcomes, as_weighting(self.weights))  # type: ignore[arg-type]
        if not (answered := shares[0].sum(axis=1) > 0).all():
            self._without_voters(answered)
        return shares


class Classifier(ClassifierMixin, Voting):  # type: ignore[misc]
    class_weight: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Index the rows of `X`, whose labels are `y`, or a column of `y` for each of several targets.

        A gap in `y` is an error. A row's weight multiplies its vote, and at 0 it is never a neighbour.
        """
        self._start(X, y, _labels(y), sample_weight)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, under the measure and statistics of the first fit. They take the next ids.

        New labels join `classes_`, which stays sorted. `classes` is never needed: it lists labels, for
        each target if there are several, that should have a column in `predict_proba` before they arrive.
        """
        targets = _labels(self._in_fitted_order(y))
        if classes is not None:
            targets = _with_classes(targets, [classes] if len(targets) == 1 else classes)
        if self.__sklearn_is_fitted__():
            self._adopt(self._extended(X, targets, sample_weight))
        else:
            self._start(X, y, targets, sample_weight)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each query's label, in a column for each target if there are several.

        With `X=None`, each row in `ids_` is predicted from the others.
        """
        columns = self._predict_labels(X)
        if len(columns) == 1:
            return columns[0]
        is_mixed = len({column.dtype.kind for column in columns}) > 1
        return np.stack(columns, axis=1, dtype=object if is_mixed else None)

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of each query's vote, in the order of `classes_`.

        Several targets give a list of such arrays. The winner of a tied vote is ahead by one rounding
        step, so the largest share is the prediction.
        """
        shares = self._shares(X)
        return shares[0] if len(shares) == 1 else shares

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of queries whose label is predicted rightly, in every target."""
        # scikit-learn's accuracy_score refuses some of the labels that fit accepts.
        columns, truths = self._predict_labels(X), _labels(self._in_fitted_order(y))
        if len(truths) != len(columns):
            raise ValueError(f"y has {len(truths)} target(s), but the model was fitted on {len(columns)}.")
        right = np.ones(len(columns[0]), bool)
        for predicted, truth, classes in zip(columns, truths, self._classes, strict=True):
            assert truth.classes is not None
            truth.require_rows(len(predicted))
            require_alike(classes, truth.classes)
            right &= predicted == truth.classes[truth.values]
        return float(np.average(right, weights=from_tensor(sample_weight)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _row_weights(self, roster: Roster) -> Floats:
        return weigh_classes(self.class_weight, roster.targets, roster.weights)

    def _adopt(self, roster: Roster) -> None:
        classes = [target.classes for target in roster.targets if target.classes is not None]
        if any(_looks_continuous(each, len(roster.present)) for each in classes):
            raise ValueError("The target looks continuous. Use a regressor, or pass the labels as strings.")
        super()._adopt(roster)
        self._remember_classes()

    def _remember_classes(self) -> None:
        self._classes = classes = [each.classes for each in self._roster.targets if each.classes is not None]
        self.outputs_2d_ = len(classes) > 1
        self.classes_ = classes if self.outputs_2d_ else classes[0]

    def _predict_labels(self, X: Any) -> list[NDArray[Any]]:
        predictions = self._predict(X)
        return [self._label(at, each) for at, each in enumerate(predictions)]

    def _label(self, target: int, predictions: Predictions) -> NDArray[Any]:
        labels: NDArray[Any] = self._classes[target][predictions.values]
        return labels


class Regressor(RegressorMixin, Voting):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Index the rows of `X`, whose values are `y`, or a column of `y` for each of several targets.

        A gap or infinity in `y` is an error. A row's weight multiplies its vote, and at 0 it is never
        a neighbour.
        """
        columns, is_2d = split_targets(y)
        self._start(X, y, tuple(map(Target.of_numbers, columns)), sample_weight)
        self.outputs_2d_ = is_2d
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows, under the measure and statistics of the first fit. They take the next ids."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        columns, _ = split_targets(self._in_fitted_order(y))
        self._adopt(self._extended(X, tuple(map(Target.of_numbers, columns)), sample_weight))
        return self

    def predict(self, X: Any) -> Floats:
        """Return each query's value, in a column for each target if `y` had two dimensions.

        With `X=None`, each row in `ids_` is predicted from the others.
        """
        columns = [np.where(each.answered, each.values, np.nan) for each in self._predict(X)]
        return np.stack(columns, axis=1) if self.outputs_2d_ else columns[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², or its mean over the targets if there are several."""
        return float(super().score(X, self._in_fitted_order(from_tensor(y)), from_tensor(sample_weight)))


def _names_of(y: Any) -> list[Name] | None:
    """The names of a frame's columns, if it has several and they are more than positions."""
    names = (
        list(getattr(y, "column_names", getattr(y, "columns", ())))
        if len(getattr(y, "shape", ())) == 2
        else []
    )
    return names if len(names) > 1 and names != list(range(len(names))) else None


def _labels(y: Any) -> tuple[Target, ...]:
    columns, is_2d = split_targets(y)
    if is_2d and len(columns) == 1:
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel() or a series."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    return tuple(map(Target.of_labels, columns))


def _with_classes(targets: tuple[Target, ...], classes: Any) -> tuple[Target, ...]:
    if len(classes) != len(targets):
        raise ValueError(
            f"classes has {len(classes)} entries. Give a list for each of the {len(targets)} targets."
        )
    no_rows = np.empty(0, np.int64)
    return tuple(
        target.joined(Target.of_labels(labels).take(no_rows))
        for target, labels in zip(targets, classes, strict=True)
    )


def _looks_continuous(classes: NDArray[Any], n_rows: int) -> bool:
    """Fractions may be labels, as half stars are, but only if they are few and they repeat."""
    fractional = classes.dtype.kind == "f" and bool((classes % 1).any())
    return fractional and len(classes) > min(20, max(2, n_rows // 2))
