"""Whether a k-d tree or a screen would search some rows sooner.

A tree visits more leaves with each dimension in which the rows really spread, and pays for every column
in each leaf. A screen's time depends little on either. Over the shapes that were timed, the two break even
near one value, for each family, of that dimension times the root of the number of columns.
"""

import math
from typing import Any

import numpy as np

from nearkin.compiled.processor import PATH
from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Formula, Rows, rows_at
from nearkin.search.blocks import measure_all
from nearkin.search.families import family_of

_SAMPLE, _PROBES, _NEIGHBORS, _HEATS = 2048, 48, 16, 256

# The values are for so many rows on AVX-512. A tree's time grows more slowly than a screen's, so more rows
# favour it. So do narrower vectors, which slow a screen far more than a tree.
_USUAL_ROWS, _FEW_ROWS = 50_000, 1000
_FAVOUR, _GROWTH = {"avx512": (1.0, 0.075), "avx2": (1.2, 0.1), "generic": (1.55, 0.1)}[PATH.name]


def tree_is_quicker(formula: Any, rows: Rows) -> bool:
    family, columns = family_of(formula), rows.shape[1]
    if columns > family.most_tree_columns or not len(rows):
        return False
    break_even = _FAVOUR * family.break_even * (max(len(rows), _FEW_ROWS) / _USUAL_ROWS) ** _GROWTH
    most_dimensions = break_even / math.sqrt(columns)
    return bool(columns <= most_dimensions or spread_dimensions(formula, rows) <= most_dimensions)


def spread_dimensions(formula: Formula, rows: Array) -> float:
    """The power of the radius by which the number of a row's neighbours grows, estimated on a sample."""
    sample = rows_at(rows, np.random.default_rng(0).choice(len(rows), min(len(rows), _SAMPLE), replace=False))
    distances = measure_all(formula, sample[:_PROBES], sample)
    np.putmask(distances, ~(distances > 0), np.inf)  # a row itself, copies, and rows with nothing in common
    if len(sample) == _SAMPLE:  # few of the nearest share a heat, and its winners are far quicker to sort
        distances = distances.reshape(_PROBES, -1, _HEATS).min(axis=1)
    nearest = np.sort(distances)[:, :_NEIGHBORS]
    with np.errstate(all="ignore"):
        growths = np.log(nearest[:, -1:] / nearest).sum(axis=1) / (_NEIGHBORS - 1)
        # NaN for too few distinct rows, which any search suits.
        return float(1 / np.sort(growths)[len(growths) // 2])
