"""scikit-learn's parameters, checked and translated for an index."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral, Real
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
    if name == "precomputed":
        raise ValueError(
            'metric="precomputed" is not offered, since a vote needs every row that ties, and a graph leaves '
            "some out. Pass the table itself, with the measure or function that gave the distances as metric."
        )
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


def checked_whole(name: str, count: Any, span: str = "of 1 or more") -> int:
    """Refuse a count that no table could meet."""
    if not isinstance(count, Integral) or isinstance(count, bool) or int(count) < 1:
        raise ValueError(f"{name} must be a whole number {span}, not {count!r}.")
    return int(count)


def check_n_neighbors(n_neighbors: Any, n_rows: int) -> None:
    """One above `n_rows` may yet be met by adding rows."""
    checked_whole("n_neighbors", n_neighbors, f"from 1 to the number of rows ({n_rows:,})")


def checked_radius(radius: Any) -> float:
    if not (isinstance(radius, Real) and float(radius) >= 0):
        raise ValueError(f"radius must be a distance of 0 or more, not {radius!r}.")
    return float(radius)


def check_mode(mode: Any) -> None:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f"mode must be 'connectivity' or 'distance', not {mode!r}.")
