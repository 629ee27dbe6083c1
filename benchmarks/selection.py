"""Feature selection and PCA, against scikit-learn."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import decomposition
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OrdinalEncoder, minmax_scale
from threadpoolctl import threadpool_limits

import nearkin as nk
from benchmarks import data
from benchmarks.agreement import Disagreement
from benchmarks.machine import Settings
from benchmarks.pairs import calling
from benchmarks.race import Contestant, race
from benchmarks.results import Row, Target

SECTION = "Learning"
# Of 20 columns, these decide the class. In the mixed frame, the last two are categories.
USEFUL = [2, 7, 11, 16]


def forward(rows: Any, numbers: np.ndarray, labels: np.ndarray, case: str) -> Iterator[Row]:
    """Both sides choose as many columns as are useful, on one thread. We must find those.

    Each has its default k and validation: up to 20 and leave-one-out for us, 5 and five folds for the peer,
    which is quicker so. The peer is given `numbers`, already encoded and scaled. It uses its k-d tree.
    """

    def choosing(name: str, selector: Any, X: Any) -> Contestant:
        return calling(name, lambda: selector.fit(X, labels).get_support(indices=True).tolist())

    ours = nk.FeatureSelector(n_features=len(USEFUL), n_jobs=1)
    theirs = SequentialFeatureSelector(KNeighborsClassifier(), n_features_to_select=len(USEFUL))
    with threadpool_limits(1):
        our_lap, [lap] = race(
            choosing("nearkin", ours, rows), [choosing("SequentialFeatureSelector", theirs, numbers)]
        )
    if our_lap.answers[0] != USEFUL:
        raise Disagreement(f"the chosen columns are {our_lap.answers[0]}, not {USEFUL}")
    case = f"{case}, {len(labels):,} rows" + ", the peer chose wrongly" * (lap.answers[0] != USEFUL)
    yield Row(SECTION, case, our_lap.search, lap.name, lap.search, (Target(10),))


def on_numbers(count: int, case: str, settings: Settings) -> Iterator[Row]:
    rows = data.points("normal", min(count, settings.rows), 20, "float64")
    yield from forward(rows, minmax_scale(rows), rows[:, USEFUL].sum(axis=1) > 0, case)


def on_mixed(count: int, case: str, settings: Settings) -> Iterator[Row]:
    frame = data.mixed_frame(min(count, settings.rows), gaps=0)
    numbers = np.hstack(
        [frame.iloc[:, :10], minmax_scale(OrdinalEncoder().fit_transform(frame.iloc[:, 10:]))]
    )
    yield from forward(frame, numbers, numbers[:, USEFUL].sum(axis=1) > len(USEFUL) / 2, case)


def projection(case: str, settings: Settings) -> Iterator[Row]:
    """The peer's default for tall tables is quicker, but its answer is wrong at this offset."""
    rows = data.points("clustered", settings.rows, 50, "float64") + 1e8
    ours = calling("nearkin", nk.PCA(10).fit, rows)
    theirs = calling("scikit-learn, full SVD", decomposition.PCA(10, svd_solver="full").fit, rows)
    with threadpool_limits(settings.threads):
        our_lap, [lap] = race(ours, [theirs])
    if not np.allclose(our_lap.answers[0].components_, lap.answers[0].components_, rtol=0, atol=1e-6):
        raise Disagreement(f"the components differ from those of {lap.name}")
    yield Row(SECTION, f"{case}, {len(rows):,} rows", our_lap.search, lap.name, lap.search)


CASES: list[tuple[str, Callable[[str, Settings], Iterator[Row]]]] = [
    ("forward selection of 4 from 20 numbers", partial(on_numbers, 2000)),
    ("forward selection of 4 from 20 numbers, with a sample held out", partial(on_numbers, 6000)),
    ("forward selection of 4 from 10 numbers and 10 categories", partial(on_mixed, 2000)),
    ("PCA of 50 columns offset by 1e8", projection),
]
