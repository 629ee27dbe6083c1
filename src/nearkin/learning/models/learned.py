"""A model whose distance and vote were learned for its target."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.learning.auto.comparables import Comparables, Estimates, Learned
from nearkin.learning.auto.explanation import explain
from nearkin.learning.auto.familiarity import Familiarity
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.reasons import Explanation
from nearkin.learning.models.base import COVERAGE, Answers, Model, TargetColumn
from nearkin.learning.polls import Progress
from nearkin.learning.roster import Roster
from nearkin.learning.weightings import Floats
from nearkin.search import chosen_device
from nearkin.tables import Schema, Table


@dataclass(frozen=True, eq=False, repr=False)
class LearnedModel(Model):
    learned: Learned
    device: str = field(default_factory=chosen_device)

    @classmethod
    def fit(
        cls, roster: Roster, column: TargetColumn | None, step_done: Callable[[], object] = lambda: None
    ) -> Self:
        roster.index.check_device(chosen_device())
        return cls(
            roster, column, Learned.fit(roster.index, roster.targets[0], roster.weights, None, step_done)
        )

    @property
    def schema(self) -> Schema:
        return self._rows.schema

    @property
    def k(self) -> int:
        return min(self.learned.choice.vote.k, len(self))

    @property
    def choice(self) -> str:
        return f"{self.learned.choice.recipe.name} k={self.k}"

    @property
    def importances(self) -> dict[Any, float]:
        shares = self.learned.choice.importances
        return {self.schema.used[at].name: float(shares[at]) for at in (-shares).argsort(kind="stable")}

    def answer(self, queries: Any, progress: Progress = None, familiarity: bool = False) -> Answers:
        rows = self._read(queries)
        answers = self.answers_of(rows, self.comparables.estimate(rows, progress), self.comparables)
        return answers._replace(familiarity=self._judge.scores(rows)) if familiarity else answers

    def answers_of(self, rows: Precedents, estimates: Estimates, comparables: Comparables) -> Answers:
        if self.classes_ is not None:
            return Answers.of_chances(estimates.values, rows.has_a_value)
        intervals = comparables.intervals(estimates, COVERAGE)
        return Answers(estimates.values[:, 0], rows.has_a_value, None, intervals=intervals)

    def explain(self, queries: Any) -> Explanation:
        rows = self._read(queries)
        if not rows.has_a_value.all():
            raise ValueError(f"Query row {np.argmin(rows.has_a_value)} has no value to find neighbours by.")
        return explain(self.comparables, rows, self.roster.ids)

    def familiarity(self, queries: Any) -> Floats:
        return self._judge.scores(self._read(queries))

    def with_k(self, k: int) -> Self:
        comparables = self.comparables.with_k(k)
        choice = self.learned.choice._replace(vote=comparables.vote)
        other = replace(self, learned=self.learned._replace(choice=choice))
        other.__dict__["comparables"] = comparables  # so that its index is not built again
        return other

    def distances(self, rows: Any) -> Floats:
        return self.comparables.distances(self._read(rows))

    def _with_rows(self, roster: Roster, added: Table) -> Self:
        if self.learned.suits(len(roster.index), self.learned.count_strays(roster.index)):
            return replace(self, roster=roster)
        return replace(self.fit(roster, self.target_column), device=self.device)

    @property
    def _rows(self) -> Precedents:
        rows: Precedents = self.roster.index
        return rows

    @cached_property
    def comparables(self) -> Comparables:
        return Comparables(self.learned, self._rows, self.target, self.roster.weights, None, self.device)

    @cached_property
    def _judge(self) -> Familiarity:
        return Familiarity(self._rows, None, self.device)

    def _read(self, queries: Any) -> Precedents:
        return Precedents.read(queries, self.schema)
