"""scikit-learn's ways of naming a measure and an algorithm, translated for `Index`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from nearkin.measures import Minkowski, by_name

_ALGORITHMS = {"auto": "auto", "scan": "scan", "brute": "scan", "kd_tree": "auto", "ball_tree": "auto"}
# As in scikit-learn, these are known by their own names.
_POWERS = {1: "manhattan", 2: "euclidean"}


def choose_algorithm(algorithm: str) -> Any:
    """Return the index's algorithm. No answer depends on it, so a tree's name leaves the index to choose."""
    if not isinstance(algorithm, str) or algorithm not in _ALGORITHMS:
        raise ValueError(f"algorithm must be one of {', '.join(map(repr, _ALGORITHMS))}, not {algorithm!r}.")
    return _ALGORITHMS[algorithm]


def choose_metric(metric: Any, p: float, metric_params: Mapping[str, Any] | None) -> Any:
    """Return the name or measure that the three parameters describe together.

    >>> choose_metric("minkowski", 2, None), choose_metric("auto", 1, None)
    ('euclidean', 'manhattan')
    """
    params = dict(metric_params or {})
    name = metric.lower() if isinstance(metric, str) else None
    if name in Minkowski.names or (name == "auto" and (p != 2 or "p" in params)):
        p = params.pop("p", p)
        name = metric = _POWERS.get(p, "minkowski")
        params |= {"p": p} if name == "minkowski" else {}
    if not params:
        return metric
    if callable(metric):
        return partial(metric, **params)
    if name is None:
        raise ValueError(
            f"metric={metric!r} holds its own settings, and cannot take metric_params {list(params)}."
        )
    return by_name("gower" if name == "auto" else name, **params)
