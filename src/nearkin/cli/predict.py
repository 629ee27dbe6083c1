"""`nearkin predict`: a prediction for each row of a query file, or for the table's own rows."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nearkin.cli.columns import Column, computed, copied
from nearkin.cli.inputs import read_queries, telling
from nearkin.cli.notes import FirstFew, counted, note, progress_bar
from nearkin.cli.options import Goal, Output, Source
from nearkin.cli.output import number_format, to_terminal, write_result
from nearkin.cli.reasons import reason_columns, show_reasons
from nearkin.cli.saved import checked_model, is_saved
from nearkin.cli.scoring import Scored, Shift, scored
from nearkin.cli.training import Settings, describe_model, describe_target, read_examples
from nearkin.learning.ballots import Integers
from nearkin.learning.judging.folds import make_folds
from nearkin.learning.models import Answers, Examples, Model, tuning_steps
from nearkin.learning.targets import Target
from nearkin.loading import load
from nearkin.tables import Table, label

# One ordinary query in a thousand is this remote.
STRANGE = 0.001


class Wishes(NamedTuple):
    rank: bool
    positive: str | None
    explain: bool


class Asked(NamedTuple):
    """Some rows of a table, whose `carried` columns are copied to the result."""

    table: Table
    rows: Integers
    carried: list[Any]
    first: int = 0
    """The number of the table's first row, if it is a part of a file."""


def predict_file(source: Source, goal: Goal, query: Path | None, wishes: Wishes, output: Output) -> None:
    """Write each query's prediction, beside its columns that took no part in the distance."""
    if is_saved(source.file):
        if query is None:
            raise ValueError(f"Give the rows for {source.file} to predict, with --query FILE.")
        model = checked_model(load(source.file), source, goal)
        queries = read_queries(query, source, model.whole_schema, model.schema)
        asked = Asked(queries.table, np.arange(len(queries.rows)), queries.carried)
        target, positive = model.target, positive_class(model.target, wishes)
        with progress_bar("Predicting", len(asked.rows)) as progress:
            results = scored([Shift(model, queries.rows, asked.rows)], progress)
        describe_model(model)
    else:
        examples, settings = read_examples(source, goal)
        target, positive = examples.target, positive_class(examples.target, wishes)
        asked, results = _fit_and_predict(examples, settings, source, query)

    doubts = Doubts()
    doubts.add(results.answers, asked.rows)
    doubts.describe()
    describe_positive(target, positive)
    columns, order = result_columns(results.answers, asked, target, positive, wishes.rank, output)
    if wishes.explain and not to_terminal(output):
        columns += reason_columns(results, order)
    write_result(columns, len(order), output)
    if wishes.explain and to_terminal(output):
        show_reasons(results, order, asked.rows)


def _fit_and_predict(
    examples: Examples, settings: Settings, source: Source, query: Path | None
) -> tuple[Asked, Scored]:
    whole, features = examples.whole, examples.features
    if query is not None:
        queries = read_queries(query, source, whole, features)
        asked, rows = Asked(queries.table, np.arange(len(queries.rows)), queries.carried), queries.rows
    elif len(unknown := examples.left_out):
        asked, rows = (
            Asked(whole, unknown, telling(features)),
            whole.drop([examples.name]).take(unknown),
        )
    else:
        asked = Asked(whole, examples.rows, [*telling(features), examples.name])
        return asked, _predict_held_out(examples, settings)
    with progress_bar("Predicting", tuning_steps(settings.k, len(features)) + len(rows)) as progress:
        model = settings.fit_all(examples, progress)
        results = scored([Shift(model, rows, np.arange(len(rows)))], progress)
    describe_model(model, examples, was_tuned=settings.k is None)
    if query is None:
        note("With no --query, those are the rows that are predicted.")
    return asked, results


def _predict_held_out(examples: Examples, settings: Settings) -> Scored:
    """A row would be its own nearest neighbour, so each is predicted by a model that has not seen it."""
    features, n_rows = examples.features, len(examples.rows)
    folds = make_folds(examples.target, enough=n_rows)
    steps = sum(tuning_steps(settings.k, n_rows - len(fold)) for fold in folds) + n_rows

    def fit_without(fold: Integers) -> Model:
        return settings.fit_all(examples.without(fold), progress)

    with progress_bar("Predicting", steps) as progress:
        results = scored([Shift(fit_without(fold), features.take(fold), fold) for fold in folds], progress)
    describe_target(examples)
    note(f"With no --query, each row is predicted without itself, by one of {len(folds)} models.")
    return results


def positive_class(target: Target, wishes: Wishes) -> int | None:
    is_wanted = wishes.positive is not None or (wishes.rank and target.classes is not None)
    return target.positive(wishes.positive) if is_wanted else None


def describe_positive(target: Target, positive: int | None) -> None:
    if positive is not None and target.classes is not None:
        note(f"The probability is of {label(target.classes[positive])} (--positive).")


def result_columns(
    results: Answers, asked: Asked, target: Target, positive: int | None, rank: bool, output: Output
) -> tuple[list[Column], Integers]:
    """The result, and the order of the queries in it."""
    order = np.argsort(-_merits(results, positive), kind="stable") if rank else np.arange(len(asked.rows))
    rows = asked.rows[order]
    columns = [computed("rank", np.arange(1, len(order) + 1))] * rank
    columns += [computed("row", asked.first + rows), *copied(asked.table, asked.carried, rows)]
    return columns + _prediction_columns(results, target, positive, order, output), order


def _merits(results: Answers, positive: int | None) -> Any:
    # Rounded, so that equal shares reached by different sums are equal.
    merits = results.values if results.chances is None else results.chances[:, positive].round(12)
    return np.where(results.answered, merits, np.nan)


class Doubts:
    """The queries that have no prediction, or an unfamiliar one."""

    def __init__(self) -> None:
        self._lonely, self._strange = FirstFew(), FirstFew()

    def add(self, results: Answers, rows: Integers) -> None:
        assert results.familiarity is not None
        self._lonely.add(rows[~results.answered])
        self._strange.add(rows[results.answered & (results.familiarity < STRANGE)])

    def describe(self) -> None:
        if self._lonely.count:
            note(
                f"No prediction for {counted(self._lonely.count, 'query row')} with no column in common with "
                f"any known row: row {self._lonely}."
            )
        if self._strange.count:
            note(f"Unlike the known rows, with a familiarity below {STRANGE}: row {self._strange}.")


def _prediction_columns(
    results: Answers, target: Target, positive: int | None, order: Integers, output: Output
) -> list[Column]:
    spell = number_format(output)
    assert results.familiarity is not None

    def numbers(name: str, values: Any) -> Column:
        return computed(name, np.where(results.answered, values, np.nan)[order], spell)

    if target.classes is None or results.chances is None:
        columns = [numbers("prediction", results.values)]
        if results.intervals is not None:
            columns += map(numbers, ("low", "high"), results.intervals.T)
    else:
        labels = np.array([*map(label, target.classes.tolist()), ""], object)
        columns = [
            computed("prediction", labels[np.where(results.answered, results.values, -1)[order]]),
            numbers("confidence", results.chances.max(axis=1).round(12)),
        ]
        if positive is not None:
            columns.append(numbers("probability", _merits(results, positive)))
    return [*columns, numbers("familiarity", results.familiarity.round(6))]
