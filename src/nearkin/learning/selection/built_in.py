"""A search under a built-in score. The selector and the command share this, which needs no estimator."""

from typing import Any, Literal, NamedTuple

from nearkin.compiled.threads import with_threads
from nearkin.learning.selection.features import Features, Task, read_target
from nearkin.learning.selection.merit import Merit
from nearkin.learning.selection.neighbors import SAMPLE_SIZE, LeaveOneOut
from nearkin.learning.selection.search import Direction, Search, Steps, no_noise
from nearkin.tables import Schema, Table

# The built-in scores reach 1 at best, and a gain below this is not worth a column.
_TOL = 1e-3


class Selection(NamedTuple):
    schema: Schema
    steps: Steps
    task: str | None = None
    n_neighbors: int | None = None


def select(
    table: Table,
    schema: Schema,
    y: Any,
    task: Task,
    scoring: Literal["knn", "merit"],
    direction: Direction,
    n_features: int | None,
    n_neighbors: int | None,
    tol: float | None = None,
    sample_size: int | None = SAMPLE_SIZE,
    n_jobs: int | None = None,
) -> Selection:
    """The settings are `FeatureSelector`'s."""
    if schema.text_columns:
        schema = schema.without_text(f"{scoring!r} scoring", "Pass a function as scoring")
    search = Search([spec.name for spec in schema.used], direction, n_features, _TOL if tol is None else tol)
    features = with_threads(n_jobs, Features.of, table, schema, read_target(y, task))
    found = "regression" if features.target.classes is None else "classification"
    if scoring == "merit":
        return Selection(schema, search.run(Merit(features), no_noise), found)
    scorer = LeaveOneOut(features, n_neighbors, sample_size, n_jobs)
    return Selection(
        schema, search.run(scorer, scorer.standard_error if tol is None else no_noise), found, scorer.k
    )
