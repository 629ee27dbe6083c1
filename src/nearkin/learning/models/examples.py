"""A table split into the rows to learn from and the column to predict."""

from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.ballots import Integers
from nearkin.learning.judging.folds import training_rows
from nearkin.learning.targets import MOST_NUMBERED_CLASSES, Target, are_numbered_classes
from nearkin.tables import Table

Task: TypeAlias = Literal["classification", "regression"]


class Examples(NamedTuple):
    """The rows of a table that have a value in its target.

    >>> from nearkin.tables import as_table
    >>> examples = Examples.of(as_table({"age": [31, 47, 52], "Paid": ["no", None, "yes"]}), "paid")
    >>> examples.name, examples.rows.tolist(), examples.target.classes.tolist()
    ('Paid', [0, 2], ['no', 'yes'])
    """

    whole: Table
    name: Any
    """The target's."""
    rows: Integers
    """Their positions in the whole table."""
    features: Table
    target: Target
    """Its classes are text, spelled as the table spells them."""

    @classmethod
    def of(cls, table: Table, target: Any, task: Task | None = None) -> Self:
        """Refuses a table from which nothing could be learned. The task is guessed unless it is given."""
        examples = cls.split(table, target, task)
        classes = examples.target.classes
        if classes is not None and len(classes) == 1:
            raise ValueError(
                f"The target {examples.name!r} is {classes[0]!r} in every row, so there is nothing to learn."
            )
        return examples

    @classmethod
    def split(cls, table: Table, target: Any, task: Task | None) -> Self:
        name = table.resolve(target)
        if len(table.names) == 1:
            raise ValueError(f"The table has no column but {name!r} to predict from.")
        column = table.profile(table.names.index(name)).column
        gaps = column.gaps()
        if gaps.all():
            raise ValueError(f"The target {name!r} is empty in every row.")
        rows, features = np.flatnonzero(~gaps), table.drop([name])
        target = _read_target(table, name, rows, task)
        return cls(table, name, rows, features.take(rows) if gaps.any() else features, target)

    def without(self, fold: Integers) -> Self:
        """The examples that are left to learn from, once some are held out."""
        kept = training_rows(len(self.rows), fold)
        return self._replace(
            rows=self.rows[kept], features=self.features.take(kept), target=self.target.take(kept)
        )

    @property
    def left_out(self) -> Integers:
        """The positions of the rows with a gap in the target."""
        return np.delete(np.arange(len(self.whole)), self.rows)


def _read_target(table: Table, name: Any, rows: Integers, task: Task | None) -> Target:
    # By way of codes, so that a million labels are never compared as Python objects.
    column = table.profile(table.names.index(name)).column.take(rows).compact()
    assert column.codes is not None
    if (task or _guess_task(name, table.kinds[name], column.values, len(rows))) == "regression":
        cells = (table.with_kinds({name: "numeric"}) if column.holds_objects else table)[name][rows]
        if cells.dtype.kind == "f" and np.isinf(cells).any():
            row = rows[np.isinf(cells).argmax()]
            raise ValueError(f"The target {name!r} is infinite in row {row}. Correct or empty the cell.")
        return Target.of_numbers(cells)
    codes = Target.of_labels(column.values).values[column.codes]
    firsts = np.empty(len(column.values), np.int64)
    firsts[codes[::-1]] = rows[::-1]
    return Target(codes, np.array(table.labels(name, firsts), dtype=object))


def _guess_task(name: Any, kind: str, distinct: NDArray[Any], n_rows: int) -> Task:
    if distinct.dtype.kind in "iuf" and kind not in ("nominal", "ordered"):
        return "classification" if are_numbered_classes(distinct, n_rows) else "regression"
    if len(distinct) > max(MOST_NUMBERED_CLASSES, n_rows // 2):
        raise ValueError(
            f"The target {name!r} has {len(distinct):,} different values in {n_rows:,} rows, and they are "
            "not all numbers. Choose another column, or say what it is with task='classification'."
        )
    return "classification"
