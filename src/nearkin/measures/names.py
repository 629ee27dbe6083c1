"""From what users pass as ``metric=`` to a fitted measure."""

import difflib
from typing import Any, TypeAlias

from nearkin.compiled.tiles import Array
from nearkin.measures.base import FittedMeasure, Measure, all_finite, refuse_empty
from nearkin.measures.gower import Gower
from nearkin.measures.norms import Euclidean, Manhattan
from nearkin.tables import Schema, as_matrix, as_table

Metric: TypeAlias = str | Measure | FittedMeasure

_BY_NAME: dict[str, Measure] = {
    "euclidean": Euclidean(),
    "l2": Euclidean(),
    "manhattan": Manhattan(),
    "cityblock": Manhattan(),
    "l1": Manhattan(),
    "gower": Gower(),
}


def fit_metric(metric: Metric, X: Any) -> tuple[FittedMeasure, Array]:
    """Fit a measure on ``X``, unless it is fitted already, and encode ``X`` for its formula."""
    if isinstance(metric, FittedMeasure):
        rows = metric.encode(X)
        refuse_empty(*rows.shape)
        return metric, rows
    if isinstance(metric, Measure):
        return metric.fit_encode(X)
    if not isinstance(metric, str):
        raise TypeError(
            f"metric must be a name, such as 'gower', or an object from nearkin.measures, not {metric!r}."
        )
    name = metric.strip().lower()
    if name == "auto":
        return _fit_automatically(X)
    if name not in _BY_NAME:
        names = ["auto", *_BY_NAME]
        hint = "".join(f"Did you mean {guess!r}? " for guess in difflib.get_close_matches(name, names, n=1))
        raise ValueError(f"Unknown metric {metric!r}. {hint}The choices are {', '.join(names)}.")
    return _BY_NAME[name].fit_encode(X)


def _fit_automatically(X: Any) -> tuple[FittedMeasure, Array]:
    """Euclidean when every column is a number and none has a gap; otherwise Gower."""
    rows = as_matrix(X)
    if rows is not None and all_finite(rows):
        refuse_empty(*rows.shape)
        return FittedMeasure(Euclidean(), Euclidean.formula, rows.shape[1]), rows
    table = as_table(X)
    schema = Schema.fit(table)
    rows = schema.encode(table)
    only_numbers = all(column.is_number or column.kind == "ignore" for column in schema.columns)
    return (Euclidean() if only_numbers and all_finite(rows) else Gower()).fit_numbers(rows, schema)
