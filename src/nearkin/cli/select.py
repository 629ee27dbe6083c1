"""`nearkin select`: the columns that predict a target, step by step."""

from typing import Any

import numpy as np

from nearkin.cli.columns import computed
from nearkin.cli.inputs import read_source
from nearkin.cli.measuring import describe_left_out
from nearkin.cli.notes import counted, listed, note
from nearkin.cli.options import Output, Source, Task
from nearkin.cli.output import check_output, number_format, write_result
from nearkin.cli.training import describe_target
from nearkin.learning.models import Examples
from nearkin.learning.selection.built_in import select
from nearkin.tables import Schema


def select_columns(source: Source, target: str, task: Task, output: Output, **settings: Any) -> None:
    """Write each step of the search. `settings` are `FeatureSelector`'s."""
    check_output(output, [source.file])
    examples = Examples.of(read_source(source), target, task)
    features, (values, classes) = examples.features, examples.target
    task = "regression" if classes is None else "classification"
    steps = select(features, Schema.fit(features), values, task, **settings).steps

    describe_left_out(features.ignored)
    describe_target(examples)
    chosen, others = steps.chosen.columns, len(features.names) - len(features.ignored)
    note(f"Chose {len(chosen):,} of {counted(others, 'column')}: {listed(chosen, limit=20)}.")
    if settings["scoring"] == "knn":
        note(
            "A score of 1 is perfect, and 0 is no better than a constant. Each row is scored without itself."
        )

    def names(field: str) -> Any:
        return computed(
            field, np.array([", ".join(map(str, getattr(step, field))) for step in steps], object)
        )

    changes = [field for field in ("added", "removed") if any(getattr(step, field) for step in steps)]
    columns = [
        computed("columns", np.array([len(step.columns) for step in steps])),
        *map(names, changes),
        computed("score", np.array([step.score for step in steps]), number_format(output)),
        computed("chosen", np.array(["yes" if step == steps.chosen else "" for step in steps])),
    ]
    write_result(columns, len(steps), output)
