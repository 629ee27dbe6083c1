"""The tools that judge predictions, against scikit-learn, pandas and Polars."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import DecisionTreeClassifier

import nearkin as nk
from benchmarks.machine import Settings
from benchmarks.matrix import tables
from benchmarks.matrix.cells import Contest, line
from benchmarks.matrix.learning_tasks import require
from benchmarks.matrix.tables import HOLDERS

SECTION = "Matrix: scores"
NOTE = (
    "`evaluate` has k = 5. Both sides score five folds, or one fold of 10,000 rows out of a million, under "
    "the same distance. `find_leaks` has no direct peer: it stands beside a shallow tree for each column, "
    "on a sample of the same size. The peers of `lift_table` pay no heed to ties."
)
SCORED_ROWS, SAMPLED_ROWS = 10_000, 4000


def evaluation(holder: str, count: int, settings: Settings) -> Contest:
    frame = tables.readings(count, 5)
    table = HOLDERS[holder](frame)

    def theirs(algorithm: str) -> float:
        X, y = np.asarray(table[[f"x{at}" for at in range(4)]]), np.asarray(table["x4"])
        folds = list(KFold(5).split(X)) if count <= SCORED_ROWS else []
        folds = folds or [(slice(SCORED_ROWS, None), slice(SCORED_ROWS))]
        threads = settings.threads if count > SCORED_ROWS else None
        model = make_pipeline(MinMaxScaler(), KNeighborsRegressor(p=1, algorithm=algorithm, n_jobs=threads))
        predicted = np.concatenate([model.fit(X[known], y[known]).predict(X[held]) for known, held in folds])
        return metrics.root_mean_squared_error(y[: len(predicted)], predicted)

    def check(scores: dict[str, float], others: Mapping[str, float]) -> None:
        slack = 3 / min(count, SCORED_ROWS) ** 0.5  # the folds differ
        require(np.allclose(scores["RMSE"], list(others.values()), rtol=slack), "the errors differ")

    algorithms = ["kd_tree"] + ["brute"] * (count <= SCORED_ROWS)
    peers = {f"scikit-learn, {algorithm}": partial(theirs, algorithm) for algorithm in algorithms}
    return Contest(lambda: nk.evaluate(table, "x4", k=5).scores, peers, check)


def leaks(holder: str, count: int, settings: Settings) -> Contest:
    frame = tables.flights(count)
    frame["refund"] = frame["distance"].where(frame["late"] == "late")
    table = HOLDERS[holder](frame)

    def theirs() -> dict[str, float]:
        sample = table.sample(min(count, SAMPLED_ROWS))
        sample = sample if holder == "pandas" else sample.to_pandas()
        late, scores = (sample.pop("late") == "late").to_numpy(), {}
        for name, cells in sample.items():
            column = (cells.to_numpy() if cells.dtype.kind in "if" else cells.factorize()[0])[:, None]
            tree = DecisionTreeClassifier(max_depth=5).fit(column[::2], late[::2])
            scores[name] = metrics.roc_auc_score(late[1::2], tree.predict_proba(column[1::2])[:, 1])
        return scores

    def check(found: list[Any], _: Any) -> None:
        require([leak.column for leak in found if leak.certain] == ["refund"], f"the leaks are {found}")

    return Contest(partial(nk.find_leaks, table, "late"), {"scikit-learn's trees": theirs}, check)


def confusion(holder: str, count: int, settings: Settings) -> Contest:
    carriers = tables.flights(count)["carrier"]
    if holder == "array":
        carriers = pd.Series(carriers.factorize()[0])
    guesses = carriers.where(np.arange(count) % 4 > 0, carriers.shift(1, fill_value=carriers[0]))
    actual, predicted = (
        each.to_numpy() if holder == "array" else HOLDERS[holder](each) for each in (carriers, guesses)
    )
    pair = {"actual": actual, "predicted": predicted}
    peers = {
        "pandas": lambda: (
            (pl.DataFrame(pair).to_pandas() if holder == "Polars" else pd.DataFrame(pair))
            .value_counts(sort=False)
            .unstack(fill_value=0)
        ),
        "Polars": lambda: pl.DataFrame(pair).group_by(*pair).len().pivot("predicted", index="actual"),
    }
    if holder == "array" or count <= 10_000:  # it sorts text as Python objects
        peers["scikit-learn"] = partial(metrics.confusion_matrix, actual, predicted)

    def check(table: Any, theirs: Mapping[str, Any]) -> None:
        expected = theirs["pandas"].reindex(index=table.classes, columns=table.classes, fill_value=0)
        require(table.counts.sum() == count and np.array_equal(table.counts, expected), "the counts differ")

    return Contest(partial(nk.confusion_table, actual, predicted), peers, check)


def forecasts(count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    chances = rng.beta(2, 5, count)
    return pd.DataFrame({"happened": rng.random(count) < chances, "chance": chances})


def lift(count: int, settings: Settings) -> Contest:
    frame = forecasts(count)
    happened, chances = frame["happened"], frame["chance"]

    def by_numpy() -> np.ndarray:
        ranked = happened.to_numpy()[np.argsort(-chances.to_numpy())]
        return ranked.reshape(10, -1).mean(axis=1) / ranked.mean()

    peers = {
        "pandas": lambda: happened.groupby(pd.qcut(-chances, 10, labels=False)).mean() / happened.mean(),
        "NumPy": by_numpy,
    }
    return Contest(
        lambda: nk.lift_table(happened, chances).lift,
        peers,
        lambda ours, theirs: require(np.allclose(ours, theirs["NumPy"]), "the lifts differ"),
    )


def calibration(count: int, settings: Settings) -> Contest:
    frame = pl.from_pandas(forecasts(count))
    pair = frame["happened"], frame["chance"]

    def check(table: Any, theirs: Mapping[str, Any]) -> None:
        require(np.allclose([table.observed, table.predicted], theirs["scikit-learn"]), "the rates differ")

    peer = partial(calibration_curve, *pair, n_bins=10, strategy="quantile")
    return Contest(partial(nk.calibration_table, *pair), {"scikit-learn": peer}, check)


CASES = [
    line(SECTION, "`evaluate`, Polars, 5 readings", partial(evaluation, "Polars")),
    line(SECTION, "`find_leaks`, pandas, flights", partial(leaks, "pandas")),
    *(
        line(SECTION, f"`confusion_table`, {each}, flights' carriers", partial(confusion, each))
        for each in HOLDERS
    ),
    line(SECTION, "`lift_table`, pandas, forecasts", lift),
    line(SECTION, "`calibration_table`, Polars, forecasts", calibration),
]
