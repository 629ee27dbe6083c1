"""What `predict` and `evaluate` share: a file split into rows and a target."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.cli.inputs import choose_metric, read_source
from nearkin.cli.notes import counted, listed, note
from nearkin.cli.options import Goal, Source, Task
from nearkin.learning.targets import MOST_NUMBERED_CLASSES, Target, find_gaps
from nearkin.measures import Metric, fit_metric
from nearkin.tables import Table


class Examples(NamedTuple):
    """The rows to learn from, and the file that they came from."""

    features: Table
    target: Target
    """Its classes are spelled as the file spells them."""
    metric: Metric | None
    """None leaves the distance and the vote to be learned."""
    whole: Table
    target_name: Any
    left_out: list[int]
    """The file's rows that have a gap in the target."""


def read_examples(source: Source, goal: Goal) -> Examples:
    """Read the source, and split off its target."""
    metric, whole = choose_metric(source), read_source(source)
    name = whole.resolve(goal.target)
    if len(whole.names) == 1:
        raise ValueError(f"{source.file} has no column but {name!r} to predict from.")
    if any(whole.resolve(setting.partition("=")[0]) == name for setting in source.weight or ()):
        raise ValueError(f"The target {name!r} takes no part in the distance, so it cannot have a weight.")
    gaps = find_gaps(whole[name])
    if gaps.all():
        raise ValueError(f"The target {name!r} is empty in every row of {source.file}.")
    known = np.flatnonzero(~gaps)
    target = _read_target(whole, name, known, goal.task)

    features = all_rows = whole.drop([name])
    if gaps.any():
        features = all_rows.take(known)
        try:
            fit_metric(metric, features)
        except ValueError:
            fit_metric(metric, all_rows)  # Raises with the row numbered as in the file.
            raise
    is_plain = any(
        option is not None for option in (source.metric, source.weight, source.setting, goal.k, goal.votes)
    )
    return Examples(
        features, target, metric if is_plain else None, whole, name, np.flatnonzero(gaps).tolist()
    )


def describe_target(examples: Examples) -> None:
    """Note how the target was understood, and which rows lack it."""
    name, classes, left_out = examples.target_name, examples.target.classes, examples.left_out
    if classes is None:
        note(f"Predicting {name} as a number (--task regression).")
    else:
        note(f"Predicting {name} as a class (--task classification): {listed(classes.tolist())}.")
    if left_out:
        note(f"Left out {counted(len(left_out), 'row')} with no {name}: row {listed(left_out)}.")


def _read_target(table: Table, name: Any, rows: NDArray[Any], task: Task | None) -> Target:
    cells = table[name][rows]
    if (task or _guess_task(name, table.kinds[name], cells)) is Task.regression:
        if cells.dtype == object:
            cells = table.with_kinds({name: "numeric"})[name][rows]
        if cells.dtype.kind == "f" and np.isinf(cells).any():
            row = rows[np.isinf(cells).argmax()]
            raise ValueError(f"The target {name!r} is infinite in row {row}. Correct or empty the cell.")
        return Target.of_numbers(cells)
    codes = Target.of_labels(cells).values
    labels = table.labels(name, rows[np.unique(codes, return_index=True)[1]])
    if len(labels) == 1:
        raise ValueError(f"The target {name!r} is {labels[0]!r} in every row, so there is nothing to learn.")
    return Target(codes, np.array(labels, dtype=object))


def _guess_task(name: Any, kind: str, cells: NDArray[Any]) -> Task:
    n_distinct = len(set(cells.tolist()))
    repeats = n_distinct <= max(2, len(cells) // 2)
    if cells.dtype.kind in "iuf" and kind not in ("nominal", "ordered"):
        few_whole_numbers = n_distinct <= MOST_NUMBERED_CLASSES and bool((cells == cells.round()).all())
        return Task.classification if few_whole_numbers and repeats else Task.regression
    if not repeats and n_distinct > MOST_NUMBERED_CLASSES:
        raise ValueError(
            f"The target {name!r} has {n_distinct:,} different values in {len(cells):,} rows, and they are "
            "not all numbers. Choose another column, or say what it is with --task."
        )
    return Task.classification
