"""The estimators that have scikit-learn's names, against scikit-learn's."""

import pickle
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn import neighbors
from sklearn.pipeline import make_pipeline

import nearkin as nk
from benchmarks.agreement import check_exact
from benchmarks.machine import Settings
from benchmarks.matrix import learning_tasks as tasks
from benchmarks.matrix.cells import SIZES, Contest, line
from benchmarks.matrix.learning_tasks import CHECKED, Task, check_votes, plain_votes, require
from benchmarks.matrix.tables import HOLDERS

SECTION = "Matrix: estimators"
NOTE = (
    "Unless it says otherwise, a job is a fit and 1,000 queries (100 for 100 rows, and 50 for the shops), "
    "with k = 5. A graph is that of all the rows. scikit-learn tries brute force and, on up to six columns "
    "or 10,000 rows of 24, its k-d tree. It one-hot encodes a mixed table, where nearkin uses Gower "
    "distance. A million rows of 2,000 columns would take 16 GB, and are left out. "
    "nearkin's files are checksummed and synced to the disk, and the peer's pickles are neither."
)
FEW_COLUMNS, VOTERS_IN_REACH = 6, 20

Make = Callable[[int], Task]


def peer_models(name: str, task: Task, settings: Settings, **options: Any) -> dict[str, Any]:
    """Brute force takes its threads from OpenMP. A tree takes joblib's, which a short job cannot repay."""
    kind, (count, columns) = getattr(neighbors, name), task.rows.shape
    models = {"brute": kind(algorithm="brute", **options)}
    if task.is_mixed:
        return {"scikit-learn, one-hot": make_pipeline(tasks.encoder(task.rows), models["brute"])}
    if columns <= FEW_COLUMNS or (columns <= 24 and count <= 10_000):
        threads = settings.threads if count >= 10_000 and len(task.queries) > 1 else None
        models["kd_tree"] = kind(algorithm="kd_tree", n_jobs=threads, **options)
    return {f"scikit-learn, {algorithm}": model for algorithm, model in models.items()}


def contest(
    name: str,
    task: Task,
    job: Callable[[Any], Callable[[], Any]],
    check: Callable[[Any, Mapping[str, Any]], None],
    settings: Settings,
    **options: Any,
) -> Contest:
    """`job` gives the work to time for an estimator of either side."""
    peers = peer_models(name, task, settings, **options)
    ours = getattr(nk, name)(n_jobs=settings.threads, **options)
    return Contest(job(ours), {peer: job(model) for peer, model in peers.items()}, check)


def voting_check(task: Task, k: int = 5) -> Callable[[Any, Any], None]:
    return lambda predicted, _: check_votes(task, plain_votes(task.plain_distances(), k), predicted)


def nearest_vote(make: Make, holder: str, count: int, settings: Settings, k: int = 5) -> Contest:
    task, k = make(count), min(k, count)
    X, y, Q = task.held_as(holder)
    name = "KNeighborsClassifier" if task.classifies else "KNeighborsRegressor"

    def job(model: Any) -> Callable[[], Any]:
        return lambda: model.fit(X, y).predict(Q)

    return contest(name, task, job, voting_check(task, k), settings, n_neighbors=k)


def one_query(holder: str, count: int, settings: Settings) -> Contest:
    task = tasks.readings(count, queries=1)
    X, y, Q = task.held_as(holder)

    def job(model: Any) -> Callable[[], Any]:
        return partial(model.fit(X, y).predict, Q)

    return contest("KNeighborsClassifier", task, job, voting_check(task), settings)


def usual_radius(task: Task) -> float:
    """One that takes in a few rows around a typical query, and that no distance is likely to equal."""
    return 1.001 * float(np.median(np.sort(task.plain_distances())[:, VOTERS_IN_REACH])) + 1e-6


def radius_vote(make: Make, holder: str, count: int, settings: Settings) -> Contest:
    task = make(count)
    radius, search = usual_radius(task), nk.Index(task.rows.to_numpy())
    # The two sides treat a query with no voter differently.
    has_voters = search.query(task.queries.to_numpy(), 1)[0][:, 0] < radius
    task = task._replace(queries=task.queries[has_voters])
    X, y, Q = task.held_as(holder)

    def job(model: Any) -> Callable[[], Any]:
        return lambda: model.fit(X, y).predict(Q)

    def check(predicted: Any, _: Any) -> None:
        check_votes(task, task.plain_distances() <= radius, predicted)

    name = "RadiusNeighborsClassifier" if task.classifies else "RadiusNeighborsRegressor"
    return contest(name, task, job, check, settings, radius=radius)


def lookup(holder: str, k: int, count: int, settings: Settings) -> Contest:
    task, k = tasks.readings(count, FEW_COLUMNS), min(k, count)
    X, _, Q = task.held_as(holder)

    def job(model: Any) -> Callable[[], Any]:
        return lambda: model.fit(X).kneighbors(Q)

    def check(found: Any, _: Any) -> None:
        check_exact(task.plain_distances(), found[0][:CHECKED], found[1][:CHECKED], k)

    return contest("NearestNeighbors", task, job, check, settings, n_neighbors=k)


def graph(name: str, holder: str, count: int, settings: Settings) -> Contest:
    task = tasks.readings(count, 2)
    X = HOLDERS[holder](task.rows)
    options = {"radius": usual_radius(task) / 2} if name.startswith("Radius") else {}

    def check(ours: Any, theirs: Mapping[str, Any]) -> None:
        other = theirs["scikit-learn, kd_tree"]
        require(ours.nnz == other.nnz and abs(ours - other).max() < 1e-9, "the graphs differ")

    whole = contest(name, task, lambda model: partial(model.fit_transform, X), check, settings, **options)
    # Brute force would measure 10^12 pairs.
    peers = {peer: work for peer, work in whole.peers.items() if count <= 10_000 or "tree" in peer}
    return whole._replace(peers=peers)


def saving(make: Make, count: int, settings: Settings) -> Contest:
    task = make(count)
    X, y, Q = task.held_as("pandas")

    def job(model: Any) -> Callable[[], Any]:
        model.fit(X, y)

        def round_trip() -> Any:
            with TemporaryDirectory() as folder:
                path = Path(folder, "model")
                if isinstance(model, nk.KNeighborsClassifier):
                    model.save(path)
                    return nk.load(path)
                with path.open("wb") as file:
                    pickle.dump(model, file, protocol=5)
                with path.open("rb") as file:
                    return pickle.load(file)

        return round_trip

    def check(loaded: Any, theirs: Any) -> None:
        voting_check(task)(loaded.predict(Q[:CHECKED]), theirs)

    return contest("KNeighborsClassifier", task, job, check, settings)


def _line(job: str, *parts: Any, sizes: tuple[int, ...] = SIZES, **options: Any) -> Any:
    return line(SECTION, job, partial(*parts, **options), sizes)


CASES = [
    *(
        _line(f"`KNeighborsClassifier`, {each}, readings", nearest_vote, tasks.readings, each)
        for each in HOLDERS
    ),
    _line("`KNeighborsClassifier`, pandas, flights", nearest_vote, tasks.flights, "pandas"),
    _line(
        "`KNeighborsClassifier`, array, 2,000 columns",
        nearest_vote,
        partial(tasks.readings, columns=2000),
        "array",
        sizes=tasks.TOO_WIDE_FOR_A_MILLION,
    ),
    _line(
        "`KNeighborsClassifier`, array, readings, a fit and one query",
        nearest_vote,
        partial(tasks.readings, queries=1),
        "array",
    ),
    _line("`KNeighborsClassifier`, pandas, readings, one query once fitted", one_query, "pandas"),
    _line(
        "`KNeighborsRegressor`, array, diamonds' sizes, k = 1",
        nearest_vote,
        tasks.diamond_sizes,
        "array",
        k=1,
    ),
    _line(
        "`KNeighborsRegressor`, pandas, diamonds' sizes, k = 1,000",
        nearest_vote,
        tasks.diamond_sizes,
        "pandas",
        k=1000,
    ),
    _line("`KNeighborsRegressor`, Polars, diamonds", nearest_vote, tasks.diamonds, "Polars"),
    _line("`KNeighborsRegressor`, pandas, a shop for every ten rows", nearest_vote, tasks.shops, "pandas"),
    _line(
        "`RadiusNeighborsClassifier`, array, 6 readings",
        radius_vote,
        partial(tasks.readings, columns=FEW_COLUMNS),
        "array",
    ),
    _line("`RadiusNeighborsRegressor`, Polars, diamonds' sizes", radius_vote, tasks.diamond_sizes, "Polars"),
    _line("`NearestNeighbors`, Polars, 6 readings, k = 1,000", lookup, "Polars", 1000),
    _line("`KNeighborsTransformer`, array, 2 readings", graph, "KNeighborsTransformer", "array"),
    _line("`RadiusNeighborsTransformer`, pandas, 2 readings", graph, "RadiusNeighborsTransformer", "pandas"),
    _line("`save` and `load`, a classifier of readings", saving, tasks.readings),
    _line("`save` and `load`, a classifier of flights", saving, tasks.flights),
]
