"""A self-tuning fit, against scikit-learn's grid search over k and the weighting."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import nearkin as nk
from benchmarks import data
from benchmarks.accuracy import TUNED_ON, Task, encoder, grid_search
from benchmarks.machine import Settings
from benchmarks.race import Contestant, race, timed
from benchmarks.results import Row, Target


def self_tuning(task: Task, case: str, settings: Settings) -> Iterator[Row]:
    """The peer's encoding is not timed."""
    rows, target = task.load()
    encoded = encoder(rows).fit_transform(rows)
    model = (nk.AutoKNNClassifier if task.classifies else nk.AutoKNNRegressor)(n_jobs=settings.threads)
    peers = [
        Contestant(
            name, lambda jobs=jobs: partial(grid_search(task.classifies, n_jobs=jobs).fit, encoded, target)
        )
        for name, jobs in (
            ("scikit-learn's grid search", None),
            ("scikit-learn's grid search, in processes", settings.threads),
        )
    ]
    ours, laps = race(Contestant("nearkin", lambda: partial(model.fit, rows, target)), peers)
    best = min(laps, key=lambda lap: lap.search)
    yield Row("Learning", f"{case}, {len(rows):,} rows", ours.search, best.name, best.search, (Target(5),))


def growth(case: str, settings: Settings) -> Iterator[Row]:
    rows = data.mixed_frame(10 * settings.rows, 0.05)
    chances = rows["number0"].fillna(0) * (0.5 + 0.5 * (rows["category0"] == "red"))
    # The table's own seed would draw its first column again, and leave one class.
    labels = np.random.default_rng(1).random(len(rows)) < chances.to_numpy()
    model = nk.AutoKNNClassifier(n_jobs=settings.threads)
    _, few, many = (
        timed(partial(model.fit, rows[:count], labels[:count]))[0]
        for count in (settings.rows, settings.rows, None)
    )
    yield Row(
        "Learning",
        f"{case}, {len(rows):,} rows",
        many,
        "a tenth of the rows",
        few,
        (Target(12),),
        is_budget=True,
    )


CASES: list[tuple[str, Callable[[str, Settings], Iterator[Row]]]] = [
    *(
        (f"A self-tuning fit, {task.name}", partial(self_tuning, task))
        for task in TUNED_ON
        if task.name in ("Telco", "Titanic", "Ames")
    ),
    ("A self-tuning fit, 10 numbers and 10 categories", growth),
]
