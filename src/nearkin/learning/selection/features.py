"""A table and its target in the one form that the scorers read."""

from numbers import Number
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np

from nearkin.compiled.threads import current_job
from nearkin.compiled.tiles import Array
from nearkin.learning.ballots import Flags
from nearkin.learning.selection.ordering import order_by_content
from nearkin.learning.targets import MOST_NUMBERED_CLASSES, Target, are_numbered_classes, as_cells
from nearkin.learning.teams import each_in_threads
from nearkin.learning.weightings import Floats
from nearkin.measures import Gower, Statistics
from nearkin.measures.gower import GowerFormula
from nearkin.measures.inputs import refuse_infinity
from nearkin.tables import Schema, Table

Task: TypeAlias = Literal["auto", "classification", "regression"]

# In typical deviations from the median. Far enough to leave real tails alone, and near enough that the
# bulk of a column keeps thousands of the steps to which the scan rounds its range.
_REACH = 1000
_LONG_COLUMN = 20_000
_BLOCK_CELLS = 2**16


class Features(NamedTuple):
    """Rows in an order that depends only on their content, so that no sum or sample depends on the user's."""

    columns: Floats
    """Of shape (columns, rows): numbers from 0 to 1 as Gower scales them, or codes. NaN is a gap."""
    nominal: Flags
    """Which columns hold codes."""
    target: Target
    """Its numbers are z-scores."""

    @classmethod
    def of(cls, table: Table, schema: Schema, target: Target) -> Self:
        """Read the columns that the schema uses."""
        target.require_rows(len(table))
        if (target.values == target.values[0]).all():
            raise ValueError(
                "The target has only one class or value, so no column can predict it. Give rows that differ."
            )
        if target.classes is not None and len(target.classes) == len(table) > MOST_NUMBERED_CLASSES:
            raise ValueError(
                "Every row has a label of its own, so no row can predict another. If the target holds "
                "numbers, pass task='regression'."
            )
        rows = schema.encode(table)
        refuse_infinity(rows, schema)
        columns = _transposed(rows)
        gower, prepare = Gower().fit_formula(columns.T, schema)
        assert isinstance(gower, GowerFormula)
        assert prepare is not None
        prepared = prepare(columns.T).T

        def scale(at: int) -> None:
            drawn_in = _draw_in_strays(prepared[at])
            columns[at] = (prepared[at] - gower.lows[at]) / gower.ranges[at] if drawn_in is None else drawn_in

        each_in_threads(scale, np.flatnonzero(~gower.nominal).tolist(), columns.size)

        order = order_by_content(columns, target.values, [str(spec.name) for spec in schema.used])
        each_in_threads(lambda column: np.copyto(column, column.take(order)), columns, columns.size)
        target = target.take(order)
        if target.classes is None:
            target = Target(Statistics(target.values[:, None]).z_scores().ravel())
        return cls(columns, gower.nominal, target)


def _transposed(rows: Floats) -> Floats:
    """A copy, made in blocks that stay in the cache."""
    columns, step = np.empty(rows.shape[::-1]), 1 + _BLOCK_CELLS // rows.shape[1]
    current_job().run_slices(lambda part: np.copyto(columns[:, part], rows[part].T), len(rows), step)
    return columns


def _draw_in_strays(values: Floats) -> Floats | None:
    """Return a column from 0 to 1 with its far values drawn in, in their order, or None if it has none."""
    known = values[values == values]
    if _is_spread_out(known) or len(distinct := np.unique(known)) < 3:
        return None
    centre = np.median(distinct)
    reach = _REACH * float(np.median(abs(distinct - centre)))
    if not (far := abs(values - centre) > reach).any():
        return None
    offsets: Floats = values - centre
    offsets[far] = np.copysign(reach * (2 - reach / abs(offsets[far])), offsets[far])
    offsets -= np.nanmin(offsets)
    offsets /= np.nanmax(offsets)
    return offsets


def _is_spread_out(known: Floats) -> bool:
    """Whether counting proves that no value is far, which spares sorting a long column.

    If one were, half the distinct values would lie within 2 / `_REACH` of the range, and so in two bins.
    """
    if len(known) < _LONG_COLUMN or not (span := np.ptp(known)):
        return False
    counts = np.bincount(((known - known.min()) / span * (0.4 * _REACH)).astype(np.intp))
    crowd = int((counts[1:] + counts[:-1]).max())
    return 8 * crowd < len(known) and len(np.unique(known[: 3 * crowd])) > 2 * crowd


def read_target(y: Any, task: Task = "auto") -> Target:
    """Return `y` as classes or numbers. "auto" takes labels, and a few repeating whole numbers, for classes.

    >>> read_target([3, 1, 3]).classes, read_target([0.5, 1, 3]).classes
    (array([1, 3]), None)
    """
    if task not in get_args(Task):
        raise ValueError(f"task must be 'auto', 'classification' or 'regression', not {task!r}.")
    cells = as_cells(y)
    if cells.shape[1:] == (1,):
        cells = cells[:, 0]
    if task == "regression":
        return Target.of_numbers(cells)
    labels = Target.of_labels(cells)
    assert labels.classes is not None
    is_categorical = str(getattr(y, "dtype", "")) == "category"
    if task == "classification" or is_categorical or _are_names(labels.classes):
        return labels
    numbers = Target.of_numbers(cells)
    return labels if are_numbered_classes(labels.classes.astype(np.float64), len(cells)) else numbers


def _are_names(classes: Array) -> bool:
    return not all(issubclass(kind, Number | np.datetime64) for kind in set(map(type, classes)))
