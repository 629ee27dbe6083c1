"""The column to predict, read in every part as one machine would read it whole."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.distributed.fitting import Survey
from nearkin.distributed.parts import with_a_value
from nearkin.distributed.tallies import Tally
from nearkin.learning.models import Examples, Task
from nearkin.learning.targets import Target
from nearkin.tables import ColumnSpec, Kinds, Table
from nearkin.tables.columns import object_array


@dataclass(frozen=True)
class NumberCode:
    spec: ColumnSpec
    ends: tuple[float, float]
    classes = None

    @property
    def name(self) -> Any:
        return self.spec.name

    def split(self, table: Table) -> tuple[Table, Target]:
        values = self.spec.encode(table.column(table.names.index(self.name)))
        return table.drop([self.name]), Target.of_numbers(values + float(self.spec.origin))


@dataclass(frozen=True)
class ClassCode:
    name: Any
    classes: Array
    sizes: Array
    positions: dict[Any, int]
    """Among the classes, of each value. Several can spell one class, as TRUE and true do."""

    def split(self, table: Table) -> tuple[Table, Target]:
        column = table.column(table.names.index(self.name)).compact()
        positions = np.array([self.positions[value] for value in column.objects()], np.int64)
        return table.drop([self.name]), Target(positions[column.codes], self.classes)


TargetCode = NumberCode | ClassCode


def survey_labelled(parts: list[Any], target: Any, kinds: Kinds | None) -> Survey:
    """Of the rows that have a target. Only a first survey can tell whether "n/a" is a gap or a class."""
    lacking = f"The table has no rows with a value in {target!r}."
    survey = Survey.of(with_a_value(parts, target), kinds, lacking)
    witness = survey.witness(kinds)
    if witness.profile(witness.names.index(witness.resolve(target))).column.gaps().any():
        return Survey.of(with_a_value(parts, target, has_marks=True), kinds, lacking)
    return survey


def read_target(survey: Survey, witness: Table, target: Any, task: Task | None) -> TargetCode:
    name = witness.resolve(target)
    tally, profile = survey.census.tallies[name], witness.profile(witness.names.index(name))
    # The task is guessed from how often values repeat, which the witness does not show. `Examples` asks for
    # a column to predict from, if the table has one.
    column, names = tally.miniature(), [name, (name,)][: len(witness.names)]
    table = Table(names, [column] * len(names), len(column), named=witness.named)
    table = table.with_kinds({name: list(profile.order) or profile.kind} if profile.declared else None)
    read = Examples.of(table, name, task).target
    if read.classes is not None:
        return _of_classes(table, tally, read.values)
    spec = ColumnSpec.fit(name, table.with_kinds({name: "numeric"}).profile(0))
    return NumberCode(spec, (read.values.min(), read.values.max()))


def _of_classes(miniature: Table, tally: Tally, positions: Array) -> ClassCode:
    name, written, understood = miniature.names[0], miniature.column(0).coded(), miniature.profile(0).column
    if not tally.is_whole:
        raise ValueError(
            f"The target {name!r} has too many classes to list. Group them, or predict a number."
        )
    values = object_array(written.objects())[written.codes]
    by_value = dict(zip(values, positions.tolist(), strict=True))
    _, firsts = np.unique(positions, return_index=True)
    classes = (understood.cells() if understood.holds_objects else values)[firsts]
    sizes = np.zeros(len(classes))
    for value, count in zip(tally.column.objects(), tally.counts, strict=True):
        if count:  # An ordered column can have levels that no row holds.
            sizes[by_value[value]] += count
    return ClassCode(name, classes, sizes, by_value)
