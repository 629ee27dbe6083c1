"""Users' rows as a fitted measure and blocks of encoded rows, with never more than a block in memory."""

import io
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from nearkin.compiled.memory import require_memory
from nearkin.compiled.tiles import Array
from nearkin.measures import FittedMeasure, Metric, fit_metric
from nearkin.measures.inputs import all_finite, reading
from nearkin.measures.names import as_measure
from nearkin.tables import Schema

_BLOCK_VALUES = 2**19
_BYTES_TO_FIT_A_VALUE = 24
_REMEDY = (
    "Fit the measure on a sample that fits in memory, as in metric=nearkin.measures.Gower().fit(sample)."
)


def fit_in_blocks(metric: Metric, X: Any) -> tuple[FittedMeasure, Iterable[Array]]:
    """The statistics are those of all the rows, unless the measure came fitted."""
    if isinstance(X, np.memmap) and X.ndim == 2 and X.size:
        length = 1 + _BLOCK_VALUES // X.shape[1]
        return _fit_first(_for_map(metric, X), (X[at : at + length] for at in range(0, len(X), length)))
    if isinstance(X, Iterator) and not isinstance(X, io.IOBase):
        return _fit_first(metric, X)
    measure, rows = fit_metric(metric, X)
    return measure, [rows]


def _for_map(metric: Metric, X: Array) -> Metric:
    """Unlike an iterator, a map can be read twice."""
    if isinstance(metric, FittedMeasure):
        return metric
    measure = as_measure(metric) or as_measure("euclidean" if all_finite(X) else "gower")
    assert measure
    if not measure.needs_a_table:
        return measure
    require_memory(
        _BYTES_TO_FIT_A_VALUE * X.size, f"Fitting {measure.name} distance on all the rows", _REMEDY
    )
    return measure.fit(X)


def _fit_first(metric: Metric, blocks: Iterator[Any]) -> tuple[FittedMeasure, Iterable[Array]]:
    numbered = ((f"block {number}", block) for number, block in enumerate(blocks) if _may_have_rows(block))
    name, first = next(numbered, ("", None))
    if not name:
        raise ValueError(
            "The iterator gave no rows. It should give blocks of rows, and can be read only once."
        )
    with reading(name):
        measure, rows = fit_metric(metric, first)
    if not isinstance(metric, FittedMeasure) and _depends_on_rows(measure):
        raise ValueError(
            f"For these rows, {measure.name} distance needs statistics or column kinds, and the first block "
            f"of an iterator cannot stand for the rest. {_REMEDY}"
        )
    return measure, itertools.chain([rows], (_encode(measure, *each) for each in numbered))


def _may_have_rows(block: Any) -> bool:
    return bool(getattr(block, "shape", (1,))[:1] != (0,) and not (isinstance(block, list) and not block))


def _depends_on_rows(fitted: FittedMeasure) -> bool:
    columns = fitted.layout.columns if isinstance(fitted.layout, Schema) else ()
    return fitted.measure.needs_a_table or not all(
        each.is_number or each.kind == "ignore" for each in columns
    )


def _encode(measure: FittedMeasure, name: str, block: Any) -> Array:
    with reading(name):
        rows: Array = measure.encode(block)
    return rows
