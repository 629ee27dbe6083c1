"""Prediction and imputation, against scikit-learn's estimators of the same names."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import impute, neighbors

import nearkin as nk
from benchmarks import data
from benchmarks.agreement import Disagreement
from benchmarks.machine import Settings
from benchmarks.race import Contestant, Lap, race
from benchmarks.results import Row, Target

SECTION = "Learning"
LONE_QUERIES, IMPUTED_ROWS = 100, 8000


def agreed(ours: Contestant, peers: list[Contestant]) -> tuple[Lap, Lap]:
    """Our lap and the fastest peer's, once all have given the same answers."""
    our_lap, laps = race(ours, peers)
    for lap in laps:
        if not np.allclose(our_lap.answers[-1], lap.answers[-1], rtol=1e-9):
            raise Disagreement(f"the answers differ from {lap.name}'s")
    return our_lap, min(laps, key=lambda lap: lap.search)


def predictions(
    name: str, rows: np.ndarray, predict: Callable[[Any], Any], settings: Settings, algorithms: list[str]
) -> tuple[Lap, Lap]:
    """Two classes and five voters never tie, so both sides must agree."""
    y = rows[:, 0] > 0 if name == "KNeighborsClassifier" else rows[:, 0]

    def fitted(label: str, model: Any) -> Contestant:
        return Contestant(label, lambda: partial(predict, model.fit(rows, y)))

    # scikit-learn's brute force takes its threads from OpenMP, and n_jobs would only add joblib's overhead.
    peers = [fitted(f"scikit-learn {each}", getattr(neighbors, name)(algorithm=each)) for each in algorithms]
    return agreed(fitted("nearkin", getattr(nk, name)(n_jobs=settings.threads)), peers)


def one_row(name: str, most_rows: int, case: str, settings: Settings) -> Iterator[Row]:
    count = min(most_rows, settings.rows)
    queries, rows = np.split(data.points("normal", LONE_QUERIES + count, 16, "float64"), [LONE_QUERIES])

    def predict(model: Any) -> list[Any]:
        return [model.predict(query[np.newaxis]) for query in queries]

    ours, theirs = predictions(name, rows, predict, settings, ["brute", "kd_tree"])
    each = 1e6 / LONE_QUERIES
    label = f"{case}, {count:,} rows"
    yield Row(SECTION, label, ours.search * each, theirs.name, theirs.search * each, (Target(5),), "µs")


def batch(name: str, case: str, settings: Settings) -> Iterator[Row]:
    points = data.points("normal", settings.queries + settings.rows, 16, "float64")
    queries, rows = np.split(points, [settings.queries])
    # The trees are several times slower than brute force on a batch of these.
    ours, theirs = predictions(name, rows, lambda model: model.predict(queries), settings, ["brute"])
    yield Row(SECTION, case, ours.search, theirs.name, theirs.search, (Target(3),))


def imputation(columns: int, case: str, settings: Settings) -> Iterator[Row]:
    rows = data.points("normal", min(settings.rows, IMPUTED_ROWS), columns, "float64")
    rows[np.random.default_rng(1).random(rows.shape) < 0.1] = np.nan

    def filling(label: str, imputer: Any) -> Contestant:
        return Contestant(label, lambda: partial(imputer.fit_transform, rows))

    ours, theirs = agreed(
        filling("nearkin", nk.KNNImputer(n_jobs=settings.threads)),
        [filling("scikit-learn", impute.KNNImputer())],
    )
    yield Row(SECTION, f"{case}, {len(rows):,} rows", ours.search, theirs.name, theirs.search, (Target(10),))


CASES: list[tuple[str, Callable[[str, Settings], Iterator[Row]]]] = [
    ("One row's class, 16 columns", partial(one_row, "KNeighborsClassifier", 100_000)),
    ("One row's value, 16 columns", partial(one_row, "KNeighborsRegressor", 100_000)),
    ("One row's class, a small table of 16 columns", partial(one_row, "KNeighborsClassifier", 2_000)),
    ("A batch of classes, 16 columns", partial(batch, "KNeighborsClassifier")),
    ("Imputation, 10 columns, 10% gaps", partial(imputation, 10)),
]
