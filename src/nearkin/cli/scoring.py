"""The answers to some queries, which several models may have shared out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin.learning.ballots import Integers
from nearkin.learning.models import Answers, Model
from nearkin.learning.polls import Progress
from nearkin.tables import Table

if TYPE_CHECKING:
    from nearkin.learning.auto.reasons import Reasons


class Shift(NamedTuple):
    """A model, the queries that it answers, and their rising positions among all the queries."""

    model: Model
    queries: Table
    positions: Integers


class Scored(NamedTuple):
    """The answers to all the queries in their order, and who gave them."""

    answers: Answers
    shifts: Sequence[Shift]

    def explain(self, positions: Integers) -> list["Reasons | None"]:
        """Return the reasons for some of the queries, or None for one that has no answer."""
        found: dict[int, Reasons] = {}
        for model, queries, own in self.shifts:
            if len(
                wanted := np.intersect1d(positions[self.answers.answered[positions]], own, assume_unique=True)
            ):
                found |= zip(
                    wanted.tolist(), model.explain(queries.take(own.searchsorted(wanted))), strict=True
                )
        return [found.get(position) for position in positions.tolist()]


def scored(shifts: Sequence[Shift], progress: Progress) -> Scored:
    answers = [model.answer(queries, progress, familiarity=True) for model, queries, _ in shifts]
    order = np.concatenate([shift.positions for shift in shifts]).argsort(kind="stable")
    fields: list[Any] = [None if each is None else each[order] for each in Answers.joined(answers)]
    return Scored(Answers._make(fields), shifts)
