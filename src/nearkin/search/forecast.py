"""Whether a k-d tree or a screen would search some rows sooner.

A tree visits more leaves with each dimension in which the rows really spread, and pays for every column
in each leaf. A screen's time depends little on either. Over the shapes that were timed, the two break even
near one value, for each family, of that dimension times the root of the number of columns.
"""

import math
from typing import Any

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Formula, Rows
from nearkin.search.blocks import measure_all
from nearkin.search.families import family_of

_SAMPLE, _PROBES, _NEIGHBORS = 2048, 48, 16

# Below this, a screen's cost for each query outweighs its cost for each row, and a tree wins for longer.
_MANY_ROWS = 20_000


def tree_is_quicker(formula: Any, rows: Rows) -> bool:
    family, columns = family_of(formula), rows.shape[1]
    if columns > family.most_tree_columns or not len(rows):
        return False
    most_dimensions = family.break_even * max(1, _MANY_ROWS / len(rows)) ** 0.25 / math.sqrt(columns)
    return bool(columns <= most_dimensions or spread_dimensions(formula, rows) <= most_dimensions)


def spread_dimensions(formula: Formula, rows: Array) -> float:
    """The power of the radius by which the number of a row's neighbours grows, estimated on a sample."""
    sample = rows[np.random.default_rng(0).choice(len(rows), min(len(rows), _SAMPLE), replace=False)]
    distances = measure_all(formula, sample[:_PROBES], sample)
    distances[~(distances > 0)] = np.inf  # a row itself, its copies, and rows with nothing in common
    distances.partition(min(_NEIGHBORS, len(sample)) - 1)
    nearest = distances[:, :_NEIGHBORS]
    with np.errstate(all="ignore"):
        growths = np.log(nearest[:, -1:] / nearest).sum(axis=1) / (_NEIGHBORS - 1)
        return float(1 / np.median(growths))  # NaN for too few distinct rows, which any search suits
