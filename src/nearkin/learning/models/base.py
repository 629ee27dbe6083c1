"""What a model answers, whichever distance it has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.ballots import Flags
from nearkin.learning.models.examples import Examples
from nearkin.learning.polls import Progress
from nearkin.learning.roster import Roster
from nearkin.learning.targets import Target
from nearkin.learning.weightings import Floats
from nearkin.saving import Document, FilePath
from nearkin.tables import ColumnSpec, Schema, Table, as_table
from nearkin.tables.levels import Levels

if TYPE_CHECKING:
    from nearkin.learning.auto.reasons import Reasons

COVERAGE = 0.9


class Answers(NamedTuple):
    """One for each query. Where `answered` is false no row could vote, and the rest means nothing."""

    values: NDArray[Any]
    """A number, or a class's position."""
    answered: Flags
    chances: Floats | None
    """For classes: a column for each."""
    familiarity: Floats | None = None
    intervals: Floats | None = None
    """For numbers under a learned distance: low and high ends that hold about `COVERAGE` of the truths."""

    @classmethod
    def of_chances(cls, chances: Floats, answered: Flags) -> Self:
        return cls(chances.argmax(axis=1), answered, chances)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls._make(
            None if each[0] is None else np.concatenate(each) for each in zip(*parts, strict=True)
        )

    def predictions(self, classes: NDArray[Any] | None) -> NDArray[Any]:
        """Return numbers or labels, with NaN or None where there is no answer."""
        if classes is None:
            return np.where(self.answered, self.values, np.nan)
        return np.where(self.answered, classes.astype(object)[self.values], np.array(None))

    def probabilities(self) -> Floats:
        if self.chances is None:
            raise ValueError("This model predicts a number, which has no chances. Use predict.")
        return np.where(self.answered[:, None], self.chances, np.nan)


class TargetColumn(NamedTuple):
    """Where the target was among the fitted table's columns, and how it was read."""

    position: int
    spec: ColumnSpec


@dataclass(frozen=True, eq=False, repr=False)
class Model(ABC):
    """Rows that vote on one target. It never changes: `extended` gives a new one."""

    roster: Roster
    target_column: TargetColumn | None
    """None for an estimator's rows, which came apart from their target."""

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """Of all the columns but the target."""

    @property
    @abstractmethod
    def k(self) -> int: ...

    @property
    @abstractmethod
    def choice(self) -> str:
        """The vote and any learned space, in a few words."""

    @property
    @abstractmethod
    def importances(self) -> dict[Any, float] | None:
        """Each column's share of what a learned distance explains, largest first."""

    @abstractmethod
    def answer(self, queries: Any, progress: Progress = None, familiarity: bool = False) -> Answers: ...

    @abstractmethod
    def explain(self, queries: Any) -> "Sequence[Reasons]":
        """Return the reasons for each query's prediction. Each must be one that can be answered."""

    @abstractmethod
    def familiarity(self, queries: Any) -> Floats:
        """Return for each query the share of the rows that are at least as far from their neighbours."""

    @abstractmethod
    def with_k(self, k: int) -> Self:
        """Return the same rows and distance with another number of voters, or all if there are fewer."""

    @abstractmethod
    def distances(self, rows: Any) -> Floats:
        """Return the distance between each two of some rows."""

    @abstractmethod
    def _with_rows(self, roster: Roster, added: Table) -> Self: ...

    @property
    def target(self) -> Target:
        return self.roster.targets[0]

    @property
    def target_name(self) -> Any:
        return self.target_column.spec.name if self.target_column else None

    @property
    def classes_(self) -> NDArray[Any] | None:
        return self.target.classes

    @property
    def whole_schema(self) -> Schema:
        """With the target in its place."""
        columns = list(self.schema.columns)
        if self.target_column:
            columns.insert(*self.target_column)
        return Schema(tuple(columns), self.schema.named)

    def __len__(self) -> int:
        return len(self.roster.ids)

    def __repr__(self) -> str:
        target = f" of {self.target_name!r}" if self.target_column else ""
        return f"<Model{target} from {len(self):,} rows, {self.choice}>"

    def predict(self, queries: Any) -> NDArray[Any]:
        """Return each query's number or label, or NaN or None if no row has a column in common with it."""
        return self.answer(queries).predictions(self.classes_)

    def predict_proba(self, queries: Any) -> Floats:
        """Return each class's chance, in the order of `classes_`. A query with no prediction has NaN."""
        return self.answer(queries).probabilities()

    def extended(self, table: Any) -> Self:
        """Return a model with the rows of `table` that have a target too. Ids go on counting every row."""
        if self.target_column is None:
            raise ValueError("This model was fitted in Python. Add its rows there, with partial_fit.")
        table, (position, spec) = as_table(table), self.target_column
        if table.named and self.schema.named:
            name = spec.name
        elif len(table.names) == len(self.schema.columns) + 1:
            name = table.names[position]
        else:
            raise ValueError(
                f"The rows have {len(table.names)} columns, but the fitted table had "
                f"{len(self.schema.columns) + 1} with its target. Give the same columns in the same order."
            )
        more = Examples.split(table, name, "regression" if self.classes_ is None else "classification")
        roster = self.roster.extended(more.features)
        roster = replace(roster, targets=(_joined(self.target, more.target),))
        return self._with_rows(numbered_as_in(more, roster), more.features)

    def save(self, path: FilePath) -> None:
        """Write the model to a file that `nearkin.load` and the commands open."""
        from nearkin.learning.models.saving import FORMS  # which lists this class's subclasses

        Document.of(self, FORMS).save(path)


def numbered_as_in(examples: Examples, roster: Roster) -> Roster:
    """With its last rows, the examples, numbered as in their table, where rows with no target count too."""
    n_new = len(examples.rows)
    first_id = len(roster.present) - n_new
    ids = np.concatenate([roster.ids[:-n_new], first_id + examples.rows])
    present = np.zeros(first_id + len(examples.whole), bool)
    present[ids] = True
    return replace(roster, ids=ids, present=present)


def _joined(known: Target, more: Target) -> Target:
    """The known classes keep their places and spellings, and new ones come after them."""
    if known.classes is None or more.classes is None:
        return known.joined(more)
    classes = known.classes.tolist()
    # Files spell one class in many ways: Yes and yes, or 01 and 1.
    places = Levels(tuple(classes), any_case=True).find(labels := more.classes.tolist())
    codes = []
    for label, place in zip(labels, places, strict=True):
        codes.append(len(classes) if place is None else place)
        classes += [label] * (place is None)
    return Target(np.append(known.values, np.array(codes)[more.values]), np.array(classes, dtype=object))
