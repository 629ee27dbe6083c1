"""Estimators that learn their distance and their vote, and give reasons."""

from typing import Any

import numpy as np

from nearkin.learning.auto.comparables import Comparables, Estimates, Learned
from nearkin.learning.auto.explanation import explain
from nearkin.learning.auto.familiarity import Familiarity
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.reasons import Explanation
from nearkin.learning.ballots import Flags
from nearkin.learning.estimators.voting import Classifier, Regressor, Voting
from nearkin.learning.outcomes import Predictions
from nearkin.learning.roster import Roster
from nearkin.learning.sheets import Sheet
from nearkin.learning.weightings import Floats
from nearkin.tables import Kinds


class _Auto(Voting):
    device: str
    kinds: Kinds | None
    n_jobs: int | None

    def explain(self, X: Any, target: int = 0) -> Explanation:
        """Return the reasons for each query's prediction, of one of the targets if there are several.

        Each has the neighbours in your own columns and values, their outcomes, adjustments and votes, and
        each column's part of the distance. They print well in a terminal and a notebook.
        """
        return explain(self._model(target), self._answerable(X), self.ids_)

    def familiarity(self, X: Any) -> Floats:
        """Return for each query the share of the model's rows that are at least as far from their neighbours.

        It is judged on every column, whatever the target. Near 0 means "nothing like this has been seen".
        """
        return self._judge().scores(self._read(X))

    def is_familiar(self, X: Any, false_alarm_rate: float = 0.05) -> Flags:
        """Return whether each query is like some rows of the model's.

        Of queries that come from the same source as those rows, about `false_alarm_rate` are called strange.
        """
        return self._judge().accepts(self._read(X), false_alarm_rate)

    def summary(self, target: int = 0) -> Sheet:
        """Return what tuning chose, and each column's importance, to print or to show in a notebook."""
        model = self._model(target)
        choice, importances, schema = (
            model.learned.choice,
            model.learned.choice.importances,
            model.rows.schema,
        )
        losses = ", ".join(f"{name} {loss:.4g}" for name, loss in choice.losses.items())
        heading = [f"Chosen: {choice}."] + [f"Held-out loss in each space: {losses}."] * bool(losses)
        ranked = (-importances).argsort(kind="stable")
        lines = [[schema.used[at].name, schema.used[at].kind, f"{importances[at]:.1%}"] for at in ranked]
        lines += [[name, schema.kinds[name], "left out"] for name in schema.ignored]
        return Sheet(heading, [["column", "kind", "importance"], *lines], widest_cell=40)

    def _index(self, X: Any) -> Precedents:
        self._check_rows(X)
        rows = Precedents.fit(X, self.kinds)
        rows.check_device(self.device)  # before the learning, which takes far longer
        return rows

    def _seat(self, roster: Roster, weights: Floats) -> None:
        rows: Precedents = roster.index
        is_update = self.__sklearn_is_fitted__() and self._roster.index.schema is rows.schema
        models = [
            model.with_rows(rows, target, weights, self.n_jobs, self.device)
            for model, target in (zip(self._models, roster.targets, strict=True) if is_update else ())
        ]
        if models and models[0].learned.suits(len(rows), models[0].strays):
            self._keep(models)
        else:
            learned = [Learned.fit(rows, target, weights, self.n_jobs) for target in roster.targets]
            self._seat_learned(learned, roster, weights)
            self._models[0].strays = learned[0].strays  # which spares counting them again

    def _seat_learned(self, learned: list[Learned], roster: Roster, weights: Floats) -> None:
        pairs = zip(learned, roster.targets, strict=True)
        self._keep(
            [
                Comparables(each, roster.index, target, weights, self.n_jobs, self.device)
                for each, target in pairs
            ]
        )

    def _keep(self, models: list[Comparables]) -> None:
        schema, learned = models[0].rows.schema, [model.learned for model in models]
        self._models: list[Comparables] = models
        self._learned: list[Learned] = learned
        self._judges: list[Familiarity] = []  # made on first use, since it is an index of its own

        is_used = [name not in schema.ignored for name in schema.names]
        self.feature_importances_ = np.zeros(len(is_used))
        self.feature_importances_[is_used] = np.mean([each.choice.importances for each in learned], axis=0)
        choices = [{"space": each.choice.recipe.name, **each.choice.vote._asdict()} for each in learned]
        self.choice_ = choices if len(choices) > 1 else choices[0]

    def _model(self, target: int) -> Comparables:
        if target not in range(targets := len(self._roster_for(None).targets)):
            raise ValueError(f"target must be a position among the {targets} target(s), not {target!r}.")
        return self._models[target]

    def _judge(self) -> Familiarity:
        rows = self._roster_for(None).index
        if not self._judges:
            self._judges.append(Familiarity(rows, self.n_jobs, self.device))
        return self._judges[0]

    def _read(self, X: Any) -> Precedents:
        return Precedents.read(X, self._roster_for(X).index.schema)

    def _answerable(self, X: Any) -> Precedents:
        queries = self._read(X)
        if not queries.has_a_value.all():
            self._without_voters(queries.has_a_value)
        return queries

    def _estimates(self, X: Any) -> list[Estimates]:
        queries = self._answerable(X)
        return [model.estimate(queries) for model in self._models]

    def _predict(self, X: Any) -> list[Predictions]:
        queries = self._answerable(X)
        return [model.predict(queries) for model in self._models]

    def _shares(self, X: Any) -> list[Floats]:
        return [estimates.values for estimates in self._estimates(X)]


class AutoKNNClassifier(Classifier, _Auto):
    """Predicts a class from comparable rows, under a distance that it learns. It needs no settings.

    It takes any table, and chooses the distance, k and the vote on held-out rows. Rows can be added with
    `partial_fit` and removed with `remove`, and it learns again only if they outgrow the fit. A query
    with no value in any column is a ValueError.

    Parameters
    ----------
    kinds : dict, optional
        Kinds that override the inferred ones, by column, as for Gower.
    class_weight : "balanced", dict, or a list of these for several targets, optional
        Multiplies the weight of each row of a class, in the fit and in the vote.
    n_jobs : int, optional
        Threads for the fit and the searches. None uses the cores that the process is allowed.
    device : {"cpu", "cuda"}, default="cpu"
        "cuda" searches with an NVIDIA GPU, and gives the same answers.

    Attributes
    ----------
    choice_ : the space, `k`, `weights`, `adjustment` and `model_share` that tuning chose.
    feature_importances_ : each column's share of what the model explains.
    classes_, ids_, n_features_in_, feature_names_in_, n_samples_fit_ : as for `KNeighborsClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> wines, growers = load_wine(return_X_y=True)
    >>> model = AutoKNNClassifier().fit(wines[::2], growers[::2])
    >>> model.score(wines[1::2], growers[1::2]) > 0.93
    True
    >>> model.is_familiar([wines[1], 10 * wines[1]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        *,
        kinds: Kinds | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.kinds = kinds
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.device = device

    def predict_set(self, X: Any, coverage: float = 0.9) -> Any:
        """Return which of `classes_` are plausible for each query, as booleans; a list for several targets.

        The true class is among them for at least about `coverage` of the queries that are like the fitted
        rows. The predicted class always is. With too few rows to tell, all are.
        """
        pairs = zip(self._estimates(X), self._models, strict=True)
        sets = [model.learned.calibration.sets(each.values, coverage) for each, model in pairs]
        return sets[0] if len(sets) == 1 else sets


class AutoKNNRegressor(Regressor, _Auto):
    """Predicts a number from comparable rows, each adjusted for how it differs from the query.

    It has the parameters and attributes of `AutoKNNClassifier`, except `class_weight` and `classes_`.

    Examples
    --------
    >>> houses = {"area": range(50, 150), "garden": ["yes", "no"] * 50}
    >>> prices = [3 * area + 40 * (area % 2 == 0) for area in houses["area"]]
    >>> AutoKNNRegressor().fit(houses, prices).predict({"area": [100.5], "garden": ["yes"]}).round(1)
    array([341.5])
    """

    def __init__(self, *, kinds: Kinds | None = None, n_jobs: int | None = None, device: str = "cpu") -> None:
        self.kinds = kinds
        self.n_jobs = n_jobs
        self.device = device

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """Return each query's low and high end, shaped (queries, 2); a list for several targets.

        The truth is inside for about `coverage` of the queries that are like the fitted rows. An interval
        is wider where the neighbours disagree, and infinite with too few rows to tell.
        """
        pairs = zip(self._estimates(X), self._models, strict=True)
        intervals = [model.intervals(each, coverage) for each, model in pairs]
        return intervals[0] if len(intervals) == 1 else intervals
