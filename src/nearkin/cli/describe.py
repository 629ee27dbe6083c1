"""`nearkin describe`: how a file was understood, or what a saved model holds."""

from typing import Any

import numpy as np

from nearkin.cli.columns import Column, computed
from nearkin.cli.inputs import read_source
from nearkin.cli.notes import counted, note
from nearkin.cli.options import Goal, Output, Source
from nearkin.cli.output import check_output, number_format, write_result
from nearkin.cli.saved import checked_model, is_recommender, is_saved, refuse_settled
from nearkin.compiled.threads import each_in_threads, with_threads
from nearkin.loading import load
from nearkin.tables import Schema, Table, label
from nearkin.tables.cells import whole_if_possible
from nearkin.tables.columns import Column as Cells
from nearkin.tables.inference import Profile

_SHOWN_VALUES, _SHOWN_LETTERS = 4, 30
_OWN_TO_A_ROW, _QUANTITIES = ("identifier", "text"), ("numeric", "date")


def describe_file(source: Source, target: str | None, output: Output) -> None:
    """Write a line for each column."""
    check_output(output, [source.file])
    if is_saved(source.file):
        columns, n_rows = _of_model(source, Goal(target), output)
    else:
        columns, n_rows = _of_table(read_source(source), target)
    write_result(columns, n_rows, output)


def _of_table(table: Table, target: str | None) -> tuple[list[Column], int]:
    header = "" if table.named else ", and no header: they are named by position"
    note(f"{counted(len(table), 'row')} and {counted(len(table.names), 'column')}{header}.")
    remarks = _left_out(table)
    if target is not None:
        # These load Numba, which a description otherwise does without.
        from nearkin.cli.training import describe_target
        from nearkin.learning.models import Examples

        examples = Examples.of(table, target)
        describe_target(examples)
        remarks[examples.name] = "the target"

    profiles = list(map(table.profile, range(len(table.names))))
    lines = with_threads(None, each_in_threads, _summary, profiles, len(table))
    for name, (_, n_distinct, _) in zip(table.names, lines, strict=True):
        if n_distinct < 2:
            remarks.setdefault(name, "the same in every row" if n_distinct else "empty")
    gaps, distinct, values = zip(*lines, strict=True)
    return [
        *_names_and_kinds(table),
        computed("gaps", np.array(gaps), label),
        computed("distinct", np.array(distinct), label),
        computed("values", np.array(values, object)),
        _remarks(table, remarks),
    ], len(lines)


def _summary(profile: Profile) -> tuple[float, float, str]:
    """A column's numbers of gaps and of distinct values, and some of those."""
    if profile.column.is_nested:
        return np.nan, np.nan, ""
    cells, n_gaps = _distinct(profile), int(np.count_nonzero(profile.column.gaps()))
    return n_gaps, len(cells.values), _values(cells, profile.kind, profile.order)


def _distinct(profile: Profile) -> Cells:
    """A column whose `values` are the rows' own, once each. Fractions and dates are too slow to code."""
    column = profile.column
    if profile.kind not in _QUANTITIES or column.codes is not None:
        return column.held()
    if column.values.dtype == np.float64:
        column = whole_if_possible(column.take(~column.gaps()))
    if column.values.dtype.kind == "i":
        return column.held()
    ordered = np.sort(column.values[~column.gaps()])
    return Cells(np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]))


def _of_model(source: Source, goal: Goal, output: Output) -> tuple[list[Column], int]:
    from nearkin.cli.training import describe_model

    if is_recommender(saved := load(source.file)):
        refuse_settled({"target": goal.target, "kind": source.kind, "ignore": source.ignore}, source.file)
        lines = [line.strip() for line in repr(saved).splitlines()]
        return [computed("recommender", np.array(lines))], len(lines)
    model = checked_model(saved, source, goal)
    note(f"A model of {counted(len(model), 'row')}.")
    describe_model(model)
    schema = model.whole_schema
    columns = _names_and_kinds(schema)
    if importances := model.importances:
        shares = np.array([importances.get(name, np.nan) for name in schema.names])
        columns.append(computed("importance", shares, number_format(output)))
    remarks = _left_out(schema) | {model.target_name: "the target"}
    return [*columns, _remarks(schema, remarks)], len(schema.names)


def _names_and_kinds(table: Table | Schema) -> list[Column]:
    names = np.array([str(name) for name in table.names], object)
    return [computed("column", names), computed("kind", np.array([*table.kinds.values()]))]


def _left_out(table: Table | Schema) -> dict[Any, str]:
    return {name: f"left out: {reason}" for name, reason in table.ignored.items()}


def _remarks(table: Table | Schema, remarks: dict[Any, str]) -> Column:
    return computed("note", np.array([remarks.get(name, "") for name in table.names], object))


def _values(cells: Cells, kind: str, order: tuple[Any, ...]) -> str:
    """The range of a quantity, the order of levels, or the commonest values."""
    if not len(cells.values):
        return ""
    if kind in _QUANTITIES:
        ends = Cells(cells.values[[cells.values.argmin(), cells.values.argmax()]])
        return " to ".join(dict.fromkeys(ends.labels()))
    if order:
        return " < ".join(map(label, order))
    commonest = np.argsort(-cells.counts(), kind="stable")[: 1 if kind in _OWN_TO_A_ROW else _SHOWN_VALUES]
    shown = [label(value) for value in Cells(cells.values[commonest]).objects()]
    shown = [text if len(text) <= _SHOWN_LETTERS else f"{text[: _SHOWN_LETTERS - 3]}..." for text in shown]
    return ", ".join(shown + ["..."] * (len(shown) < len(cells.values)))
