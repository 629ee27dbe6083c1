"""From what users pass as ``metric=`` to a fitted measure."""

import dataclasses
import difflib
import functools
from typing import Any, TypeAlias

from nearkin.compiled.tiles import Array
from nearkin.measures.base import FittedMeasure, Measure
from nearkin.measures.gower import Gower
from nearkin.measures.inputs import all_finite, fit_layout, refuse_empty
from nearkin.measures.norms import Euclidean

Metric: TypeAlias = str | Measure | FittedMeasure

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


def fit_metric(metric: Metric, X: Any) -> tuple[FittedMeasure, Array]:
    """Fit a measure on ``X``, unless it is fitted already, and encode ``X`` for its formula."""
    if isinstance(metric, FittedMeasure):
        rows = metric.encode(X)
        refuse_empty(rows)
        return metric, rows
    if isinstance(metric, Measure):
        return metric.fit_encode(X)
    if not isinstance(metric, str):
        raise TypeError(
            f"metric must be a name, such as 'gower', or an object from nearkin.measures, not {metric!r}."
        )
    return _fit_automatically(X) if metric.strip().lower() == "auto" else by_name(metric).fit_encode(X)


def _fit_automatically(X: Any) -> tuple[FittedMeasure, Array]:
    """Euclidean when every column is a number and none has a gap; otherwise Gower."""
    rows, layout = fit_layout(X)
    if isinstance(layout, int):
        return Euclidean().fit_checked(rows, layout) if all_finite(rows) else Gower().fit_encode(rows)
    if all(column.is_number or column.kind == "ignore" for column in layout.columns) and all_finite(rows):
        return Euclidean().fit_checked(rows, layout)
    Gower().check(rows, layout)
    return Gower().fit_checked(rows, layout)
