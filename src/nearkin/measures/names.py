"""From what users pass as ``metric=`` to a fitted measure."""

import dataclasses
import difflib
import functools
from collections.abc import Callable
from typing import Any, TypeAlias

from nearkin.measures.base import FittedMeasure, Measure, TooNarrowError
from nearkin.measures.formulas import Rows
from nearkin.measures.gower import Gower
from nearkin.measures.inputs import all_finite, fit_layout, refuse_empty
from nearkin.measures.norms import Euclidean
from nearkin.measures.own import Function
from nearkin.tables import as_matrix, as_table, is_sparse

Metric: TypeAlias = str | Measure | FittedMeasure | Callable[[Any, Any], float]

_SCIPY_SETTINGS = {"w": "weights", "V": "variances", "VI": "inverse_covariance"}


@functools.cache
def measures_by_name() -> dict[str, Any]:
    """Every name of each of nearkin's own measures."""
    found: dict[str, Any] = {}
    pending = [Measure]
    while pending:
        kind = pending.pop()
        pending += [child for child in kind.__subclasses__() if child.__module__.startswith("nearkin.")]
        found |= dict.fromkeys(kind.names, kind)
    return found


def by_name(name: str, **settings: Any) -> Measure:
    """The measure with one of SciPy's or scikit-learn's names, and settings in their spelling or ours.

    >>> by_name("cityblock", w=[2, 1])
    Manhattan(weights=[2, 1])
    """
    kinds = measures_by_name()
    kind = kinds.get(name.strip().lower())
    if name == "precomputed":
        raise ValueError(
            "This takes rows, and not precomputed distances. Pass the rows, and the measure or a function."
        )
    if kind is None:
        hint = "".join(
            f"Did you mean {guess!r}? " for guess in difflib.get_close_matches(name.lower(), kinds, n=1)
        )
        choices = ", ".join(["auto", *sorted({each.names[0] for each in kinds.values()})])
        raise ValueError(f"Unknown metric {name!r}. {hint}The choices are {choices}.")
    spellings = _SCIPY_SETTINGS | ({"V": "covariance"} if "mahalanobis" in kind.names else {})
    settings = {spellings.get(setting, setting): value for setting, value in settings.items()}
    known = [field.name for field in dataclasses.fields(kind)]
    if unknown := settings.keys() - known:
        raise ValueError(
            f"The metric {name!r} cannot take {sorted(unknown)}. It takes {known or 'no settings'}."
        )
    measure: Measure = kind(**settings)
    return measure


@functools.lru_cache(maxsize=64)
def _with_no_settings(name: str) -> Measure | None:
    return None if name.strip().lower() == "auto" else by_name(name)


def as_measure(metric: Metric) -> Measure | None:
    """The measure that a metric stands for, or None for "auto", which depends on the rows."""
    if isinstance(metric, str):
        return _with_no_settings(metric)
    if isinstance(metric, Measure | FittedMeasure):
        return metric if isinstance(metric, Measure) else metric.measure
    if isinstance(metric, type):
        raise TypeError(f"metric must be an object, not its class. Write {metric.__name__}().")
    if not callable(metric):
        raise TypeError(
            "metric must be a name such as 'gower', an object from nearkin.measures, or a function of two "
            f"rows, not {metric!r}."
        )
    return Function(metric)


def fit_metric(metric: Metric, X: Any) -> tuple[FittedMeasure, Rows]:
    """Fit a measure on ``X``, unless it is fitted already, and encode ``X`` for its formula."""
    if not isinstance(metric, FittedMeasure):
        measure = as_measure(metric)
        return measure.fit_encode(X) if measure else _fit_automatically(X)
    try:
        rows = metric.encode(X)
    except TooNarrowError:
        return fit_metric(metric.measure.widen(metric), X)
    refuse_empty(rows)
    return metric, rows


def _fit_automatically(X: Any) -> tuple[FittedMeasure, Rows]:
    """Euclidean when every column is a number and none has a gap; otherwise Gower."""
    if is_sparse(X):
        return Euclidean().fit_encode(X)
    given = matrix if (matrix := as_matrix(X)) is not None else as_table(X, copy=False)
    rows, layout = fit_layout(given)
    if isinstance(layout, int):
        return Euclidean().fit_checked(rows, layout) if all_finite(rows) else Gower().fit_encode(rows)
    if all(column.is_number or column.kind == "ignore" for column in layout.columns) and all_finite(rows):
        return Euclidean().fit_checked(rows, layout)
    return Gower().fit_table(as_table(given), rows, layout)
