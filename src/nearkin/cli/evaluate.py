"""`nearkin evaluate`: cross-validated scores, with the tuning repeated inside each fold."""

import numpy as np

from nearkin.cli.columns import computed
from nearkin.cli.measuring import describe_columns, describe_measure
from nearkin.cli.notes import counted, note, progress_bar
from nearkin.cli.options import Goal, Output, Source
from nearkin.cli.output import check_output, number_format, write_result
from nearkin.cli.training import describe_target, read_examples
from nearkin.learning.ballots import Integers
from nearkin.learning.evaluation import cross_validate, make_folds
from nearkin.learning.models import tuning_steps
from nearkin.learning.outcomes import Predictions
from nearkin.measures import fit_metric


def evaluate_file(source: Source, goal: Goal, seed: int, output: Output) -> None:
    """Write each score for the neighbours' predictions, and for the baseline."""
    check_output(output, [source.file])
    examples, settings = read_examples(source, goal)
    features, target, metric = examples.features, examples.target, settings.metric
    # Each fold fits its own statistics. This fit finds unusable cells while rows have the file's numbers.
    measure, _ = fit_metric(metric or "gower", features)
    folds = make_folds(target, seed)
    steps = sum(tuning_steps(goal.k, len(features) - len(fold)) + len(fold) for fold in folds)
    choices: list[str] = []

    def fit_predict(training: Integers, held_out: Integers) -> Predictions:
        model = settings.fit(features.take(training), target.take(training), progress)
        choices.append(model.choice)
        values, answered, chances, *_ = model.answer(features.take(held_out), progress)
        return Predictions(values, answered, np.nan * values if chances is None else chances.max(axis=1))

    with progress_bar("Evaluating", steps) as progress:
        evaluation = cross_validate(target, folds, fit_predict)

    if metric is None:
        describe_columns(measure, "Learned distance")
    else:
        describe_measure(measure)
    describe_target(examples)
    note(f"Scored {counted(evaluation.n_scored, 'row')}, held out in {counted(len(folds), 'fold')}.")
    if goal.k is None:
        note(f"Chosen without the held-out rows: {', '.join(choices)}.")
    note(f"The baseline always predicts the {'mean' if target.classes is None else 'commonest class'}.")
    if evaluation.n_unanswered:
        note(
            f"{counted(evaluation.n_unanswered, 'held-out row')} had no column in common with any other, "
            "and got the baseline's prediction."
        )

    names, spell = list(evaluation.scores), number_format(output)
    columns = [
        computed("score", np.array(names)),
        computed("nearkin", np.array([evaluation.scores[name] for name in names]), spell),
        computed("baseline", np.array([evaluation.baseline[name] for name in names]), spell),
    ]
    write_result(columns, len(names), output)
