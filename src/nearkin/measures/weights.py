"""Users' weights for columns, and leaving out the columns that they make count for nothing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.measures.inputs import Layout, as_schema
from nearkin.tables import from_tensor

#: By column, where the rest weigh 1; or one for each column in order.
Weights: TypeAlias = Mapping[Any, float] | Sequence[float] | Array | None


def weightless(weights: Any) -> list[Any]:
    """The names or positions of the columns whose weight is 0."""
    if weights is None:
        return []
    given = weights.items() if hasattr(weights, "items") else enumerate(np.ravel(from_tensor(weights)))
    return [column for column, weight in given if weight == 0]


def _are_usable(weights: Array, columns: int) -> bool:
    is_vector = weights.shape == (columns,) and weights.dtype.kind in "biuf"
    return is_vector and weights.min() >= 0 and 0 < weights.max() < math.inf


def column_weights(weights: Any, layout: Layout) -> Array:
    """One weight for each column that is in the distance."""
    if weights is None:
        return np.ones(layout if isinstance(layout, int) else len(layout.used))
    weights = from_tensor(weights)
    if isinstance(layout, int) and isinstance(weights, np.ndarray) and _are_usable(weights, layout):
        return weights.astype(np.float64)  # a schema of a million sparse columns would be slow to make
    schema = as_schema(layout)
    if hasattr(weights, "items"):  # a mapping, or a pandas Series
        given = {schema.resolve(name): weight for name, weight in weights.items()}
    elif np.shape(weights) == (len(schema.columns),):
        given = dict(zip(schema.names, weights, strict=True))
    else:
        raise ValueError(
            f"Got {np.size(weights)} weights for {len(schema.columns)} columns. "
            "Give one for each column, or a dict by column name."
        )
    ignored = schema.ignored
    for name, weight in given.items():
        if not isinstance(weight, Real | np.bool_) or not 0 <= float(weight) < math.inf:
            raise ValueError(
                f"The weight of column {name!r} is {weight!r}. It must be a finite number, 0 or more."
            )
        if weight and name in ignored and isinstance(weights, Mapping):
            raise ValueError(
                f"Column {name!r} has a weight but is left out of the distance ({ignored[name]}). "
                "Declare its kind, or drop the weight."
            )
    used = np.array([given.get(column.name, 1) for column in schema.used], np.float64)
    if not used.any():
        raise ValueError("Every column in the distance has weight 0. Give one a positive weight.")
    return used


@dataclass(frozen=True, eq=False)
class KeepColumns:
    """Keeps the columns that count, each times a power of two, which is exact."""

    kept: Array
    multipliers: Array

    @property
    def changes_nothing(self) -> bool:
        return bool(self.kept.all() and (self.multipliers == 1).all())

    def __call__(self, rows: Array) -> Array:
        if not self.kept.all():
            rows = rows.compress(self.kept, axis=1)
        return rows if (self.multipliers == 1).all() else rows * self.multipliers
