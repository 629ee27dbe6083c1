"""`nearkin evaluate`: cross-validated scores, with the tuning repeated inside each fold."""

from functools import partial
from pathlib import Path

import numpy as np

from nearkin.cli.columns import computed
from nearkin.cli.destinations import check_apart, check_destination
from nearkin.cli.measuring import describe_columns, describe_measure
from nearkin.cli.notes import counted, note, progress_bar
from nearkin.cli.options import Goal, Output, Source
from nearkin.cli.output import check_output, number_format, write_result
from nearkin.cli.training import describe_target, read_examples
from nearkin.learning.judging.folds import make_folds
from nearkin.learning.models import tuning_steps
from nearkin.measures import fit_metric
from nearkin.report import Evaluation


def evaluate_file(
    source: Source, goal: Goal, positive: str | None, seed: int, report: Path | None, output: Output
) -> None:
    """Write each score for the neighbours' predictions and for the baseline, and any report."""
    check_output(output, [source.file])
    if report:
        _check_report(report, source, output)
    examples, settings = read_examples(source, goal)
    # Each fold fits its own statistics. This fit finds unusable cells while rows have the file's numbers.
    measure, _ = fit_metric(settings.metric or "gower", examples.features)
    folds = make_folds(examples.target, seed)
    steps = sum(tuning_steps(goal.k, len(examples.rows) - len(fold)) + len(fold) for fold in folds)
    with progress_bar("Evaluating", steps) as progress:
        evaluation = Evaluation.of(
            examples, folds, partial(settings.fit, progress=progress), positive, progress
        )

    if settings.metric is None:
        describe_columns(measure, "Learned distance")
    else:
        describe_measure(measure)
    describe_target(examples, evaluation.leaks)
    _describe_scoring(evaluation, was_tuned=goal.k is None)

    names, spell = list(evaluation.scores), number_format(output)
    columns = [
        computed("score", np.array(names)),
        computed("nearkin", np.array([evaluation.scores[name] for name in names]), spell),
        computed("baseline", np.array([evaluation.baseline[name] for name in names]), spell),
    ]
    write_result(columns, len(names), output)
    if report:
        evaluation.save_report(report, source="" if str(source.file) == "-" else source.file.name)
        note(f"Wrote the report to {report}.")


def _check_report(report: Path, source: Source, output: Output) -> None:
    from nearkin.report.page import check_page_name

    check_destination(report, [source.file], "--report")
    check_apart(report, "--report", output.path)
    check_page_name(report)


def _describe_scoring(evaluation: Evaluation, was_tuned: bool) -> None:
    rows, folds = counted(len(evaluation.rows), "row"), counted(len(evaluation.folds), "fold")
    note(f"Scored {rows}, held out in {folds}.")
    if was_tuned:
        note(f"Chosen without the held-out rows: {', '.join(model.choice for model in evaluation.models)}.")
    note(f"The baseline always predicts the {'mean' if evaluation.classes is None else 'commonest class'}.")
    if evaluation.lift:
        note(f"Precision, recall and lift are for the class {evaluation.positive} (--positive).")
    elif evaluation.positive:
        note(f"Too few rows differ in being {evaluation.positive} or not for precision, recall and lift.")
    if evaluation.repeats_warning:
        note(evaluation.repeats_warning)
    if n_unanswered := int(np.count_nonzero(~evaluation.held_out.answered)):
        note(
            f"{counted(n_unanswered, 'held-out row')} had no column in common with any other, "
            "and got the baseline's prediction."
        )
