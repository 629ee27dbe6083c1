"""`nearkin predict`: one prediction for each row of a query file."""

from pathlib import Path

import numpy as np

from nearkin.cli.columns import computed, copied
from nearkin.cli.csv_output import check_destination
from nearkin.cli.inputs import read_queries
from nearkin.cli.models import learn, tuning_steps
from nearkin.cli.notes import counted, listed, note, progress_bar
from nearkin.cli.options import Goal, Source
from nearkin.cli.output import number_format, write_result
from nearkin.cli.training import describe_target, read_examples


def predict_file(source: Source, goal: Goal, query: Path, output: Path | None) -> None:
    """Write each query's prediction, beside its columns that took no part in the distance."""
    check_destination(output, [source.file, query])
    examples = read_examples(source, goal)
    features, target = examples.features, examples.target
    queries = read_queries(query, source, examples.whole, features)
    rows = np.arange(len(queries.rows))

    with progress_bar("Predicting", tuning_steps(goal, len(features)) + len(rows)) as progress:
        model = learn(features, target, examples.metric, goal, progress)
        values, answered, confidence = model.predict(queries.rows, progress)
    model.describe_distance()
    describe_target(examples)
    for line in model.notes:
        note(line)
    if not answered.all():
        lonely = np.flatnonzero(~answered).tolist()
        note(
            f"No prediction for {counted(len(lonely), 'query row')} with no column in common with any row "
            f"of {source.file}: row {listed(lonely)}."
        )

    spell = number_format(output)
    columns = [computed("row", rows), *copied(queries.table, queries.carried, rows)]
    if target.classes is None:
        columns.append(computed("prediction", values, spell))
    else:
        columns.append(computed("prediction", np.where(answered, target.classes[values], "")))
        columns.append(computed("confidence", confidence.round(12), spell))
    write_result(columns, len(rows), output)
