"""The self-tuning estimators, against what a user of scikit-learn would put together."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.neighbors import KNeighborsRegressor

import nearkin as nk
from benchmarks.accuracy import GRID, grid_search
from benchmarks.machine import Settings
from benchmarks.matrix import learning_tasks as tasks
from benchmarks.matrix.cells import Contest, line
from benchmarks.matrix.learning_tasks import Task, require

SECTION = "Matrix: self-tuning estimators"
NOTE = (
    "The first lines are a fit and 1,000 queries. The peer encodes the table, searches a grid of k and "
    "weightings on at most 4,000 rows (as many as nearkin holds out), and then fits all the rows. It learns "
    "no distance. The other lines start from fitted models. For `explain` the peer only fetches the "
    "neighbours' rows, for `is_familiar` it compares distances with those of a sample, and for "
    "`partial_fit` it encodes the new rows and fits again."
)
TUNING_ROWS, FEW_QUERIES = 4000, 100
PEER = "scikit-learn, one-hot"


def tuned_peer(task: Task, X: Any, y: Any, Q: Any, encoder: Any) -> np.ndarray:
    rows, queries, target = encoder.fit_transform(X), encoder.transform(Q), np.asarray(y)
    search = grid_search(task.classifies, refit=False)
    search.param_grid = GRID | {"n_neighbors": [k for k in GRID["n_neighbors"] if k <= len(rows) // 2]}
    chosen = search.fit(rows[:TUNING_ROWS], target[:TUNING_ROWS]).best_params_
    return clone(search.estimator).set_params(**chosen).fit(rows, target).predict(queries)


def check_error(task: Task, ours: np.ndarray, theirs: np.ndarray) -> None:
    """Raise if our error is above the peer's by more than three standard errors and 1% of the spread."""
    truth = task.truth.to_numpy()[: len(ours)]
    errors = [
        each != truth if task.classifies else abs(each - truth) / truth.std() for each in (ours, theirs)
    ]
    excess = np.subtract(*errors, dtype=float)
    require(excess.mean() <= 3 * excess.std() / len(excess) ** 0.5 + 0.01, "the peer predicts better")


def fit(make: Callable[[int], Task], holder: str, count: int, settings: Settings) -> Contest:
    task = make(count)
    X, y, Q = task.held_as(holder)
    model = (nk.AutoKNNClassifier if task.classifies else nk.AutoKNNRegressor)(n_jobs=settings.threads)
    encoder = tasks.encoder(pd.DataFrame(X) if holder == "array" else task.rows)
    return Contest(
        lambda: model.fit(X, y).predict(Q),
        {"scikit-learn's grid search": partial(tuned_peer, task, X, y, Q, encoder)},
        lambda ours, theirs: check_error(task, ours, *theirs.values()),
    )


@lru_cache(3)
def fitted(count: int, threads: int) -> tuple[Task, Any, Any, np.ndarray, Any]:
    """The diamonds and our model; and the peer's encoder, encoded rows and model, with the same k."""
    task = tasks.diamonds(count)
    ours, encoder = nk.AutoKNNRegressor(n_jobs=threads).fit(task.rows, task.target), tasks.encoder(task.rows)
    rows = encoder.fit_transform(task.rows)
    return task, ours, encoder, rows, KNeighborsRegressor(ours.choice_["k"]).fit(rows, task.target)


def explain(count: int, settings: Settings) -> Contest:
    task, model, encoder, _, peer = fitted(count, settings.threads)
    queries = task.queries[:FEW_QUERIES]

    def theirs() -> list[pd.DataFrame]:
        return [task.rows.take(ids) for ids in peer.kneighbors(encoder.transform(queries))[1]]

    def ours() -> list[tuple[Any, Any]]:
        return [(reasons, reasons.neighbors) for reasons in model.explain(queries)]

    def check(found: list[tuple[Any, Any]], _: Any) -> None:
        for (reasons, rows), predicted in zip(found, model.predict(queries), strict=True):
            total = reasons.votes @ (reasons.values + reasons.adjustments) + reasons.correction
            require(
                np.isclose(total + reasons.model_vote * reasons.model_estimate, predicted), "a sum is off"
            )
            require(rows["cut"] == task.rows["cut"].take(reasons.ids).tolist(), "other rows are shown")

    return Contest(ours, {PEER: theirs}, check)


def is_familiar(count: int, settings: Settings) -> Contest:
    task, model, encoder, rows, peer = fitted(count, settings.threads)
    queries = task.queries.assign(carat=task.queries["carat"].where(task.queries.index > 0, 100))
    model.is_familiar(queries)  # Each side learns the usual distances before it is timed.
    limit = np.quantile(peer.kneighbors(rows[:FEW_QUERIES], 6)[0][:, 1:].mean(axis=1), 0.95)

    def check(accepted: np.ndarray, _: Any) -> None:
        require(not accepted[0] and accepted.mean() > 0.8, "strangers are not told from the usual rows")

    return Contest(
        partial(model.is_familiar, queries),
        {PEER: lambda: peer.kneighbors(encoder.transform(queries), 5)[0].mean(axis=1) <= limit},
        check,
    )


def partial_fit(count: int, settings: Settings) -> Contest:
    task, model, encoder, rows, peer = fitted(count, settings.threads)
    added = slice(-min(FEW_QUERIES, count // 10), None)
    X, y, queries = task.queries[added], task.truth[added], task.queries[:FEW_QUERIES]

    def ours() -> tuple[Any, np.ndarray]:
        grown = copy(model).partial_fit(X, y)
        return grown, grown.predict(queries)

    def theirs() -> np.ndarray:
        grown = clone(peer).fit(np.vstack([rows, encoder.transform(X)]), np.append(task.target, y))
        return grown.predict(encoder.transform(queries))

    def check(result: tuple[Any, np.ndarray], others: Mapping[str, Any]) -> None:
        require(result[0].n_samples_fit_ == count + len(X), "the rows were not added")
        check_error(task, result[1], others[PEER])

    return Contest(ours, {PEER: theirs}, check)


CASES = [
    line(SECTION, "`AutoKNNClassifier`, array, readings", partial(fit, tasks.readings, "array")),
    line(SECTION, "`AutoKNNClassifier`, pandas, flights", partial(fit, tasks.flights, "pandas")),
    line(SECTION, "`AutoKNNRegressor`, Polars, diamonds", partial(fit, tasks.diamonds, "Polars")),
    line(SECTION, "`explain`, 100 queries, pandas, diamonds", explain),
    line(SECTION, "`is_familiar`, pandas, diamonds", is_familiar),
    line(SECTION, "`partial_fit` of up to 100 rows, then 100 queries, pandas, diamonds", partial_fit),
]
