"""The answers to some queries, which several models may have shared out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.ballots import Flags, Integers
from nearkin.learning.models import Answers, Model
from nearkin.learning.polls import Progress
from nearkin.learning.weightings import Floats
from nearkin.tables import Table

if TYPE_CHECKING:
    from nearkin.learning.auto.reasons import Reasons


class Shift(NamedTuple):
    """A model, the queries that it answers, and their rising positions among all the queries."""

    model: Model
    queries: Table
    positions: Integers


class Scored(NamedTuple):
    """The fields of `Answers`, for all the queries in their order."""

    values: NDArray[Any]
    answered: Flags
    chances: Floats | None
    familiarity: Floats
    intervals: Floats | None
    shifts: Sequence[Shift]

    def explain(self, positions: Integers) -> list["Reasons | None"]:
        """Return the reasons for some of the queries, or None for one that has no answer."""
        found: dict[int, Reasons] = {}
        for model, queries, own in self.shifts:
            if len(wanted := np.intersect1d(positions[self.answered[positions]], own, assume_unique=True)):
                found |= zip(
                    wanted.tolist(), model.explain(queries.take(own.searchsorted(wanted))), strict=True
                )
        return [found.get(position) for position in positions.tolist()]


def scored(shifts: Sequence[Shift], progress: Progress) -> Scored:
    answers = [model.answer(queries, progress, familiarity=True) for model, queries, _ in shifts]
    order = np.concatenate([shift.positions for shift in shifts]).argsort(kind="stable")
    fields: list[Any] = [None if each is None else each[order] for each in Answers.joined(answers)]
    return Scored._make([*fields, shifts])
