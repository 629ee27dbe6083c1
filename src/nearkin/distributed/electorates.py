"""How a model that was fitted on a sample lets all the rows vote: its shards, and its count."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from nearkin.compiled.tiles import Array
from nearkin.distributed.parts import bare_rows
from nearkin.distributed.voters import Voters, VotingShard
from nearkin.learning.auto.comparables import mean_tallies
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.texts import searchable
from nearkin.learning.models import Answers, Model
from nearkin.learning.models.learned import LearnedModel
from nearkin.learning.models.plain import PlainModel, count_poll
from nearkin.learning.outcomes import Classes, Numbers, Outcomes
from nearkin.learning.polls import Poll
from nearkin.learning.targets import Target
from nearkin.learning.weightings import as_weighting
from nearkin.search import FixedIndex
from nearkin.tables import ColumnSpec, Table, as_table


@dataclass(frozen=True)
class TargetCode:
    """How any part's target is read, so that all agree on the classes."""

    spec: ColumnSpec
    classes: Array | None

    def split(self, table: Table) -> tuple[Table, Target]:
        """The rows that have a target, without it, and their target."""
        values = self.spec.encode(table.column(table.names.index(self.spec.name)))
        known, features = np.flatnonzero(values == values), table.drop([self.spec.name])
        target = (
            Target.of_numbers(values[known] + self.spec.origin)
            if self.classes is None
            else Target(values[known].astype(np.int64), self.classes)
        )
        return features if len(known) == len(table) else bare_rows(features, known), target


@dataclass(frozen=True)
class Electorate(ABC):
    model: Model
    """Of the sample."""
    code: TargetCode

    def build(self, rows: Any, start: int) -> VotingShard | None:
        features, target = self.code.split(as_table(rows))
        return VotingShard(*self.seat(features, target)) if len(features) else None

    @abstractmethod
    def seat(self, features: Table, target: Target) -> tuple[FixedIndex, Any]:
        """An index of some rows, and their tallies."""

    @abstractmethod
    def searched(self, queries: Any) -> Any:
        """The queries as such an index takes them."""

    @abstractmethod
    def count(self, queries: Any, voters: Voters) -> Answers: ...


@dataclass(frozen=True)
class PlainElectorate(Electorate):
    """A tally is the rows of each class, or the sum of the numbers and their count."""

    model: PlainModel
    class_sizes: Array | None

    def seat(self, features: Table, target: Target) -> tuple[FixedIndex, Any]:
        index, ones = FixedIndex(features, self.model.measure), np.ones(len(features))
        if target.classes is not None:
            shape = len(index), len(target.classes)
            return index, csr_array((ones, (index.first_copies, target.values)), shape)
        sums = [np.bincount(index.first_copies, each, len(index)) for each in (target.values, ones)]
        return index, csr_array(np.column_stack(sums))

    def searched(self, queries: Any) -> Any:
        return queries

    def count(self, queries: Any, voters: Voters) -> Answers:
        # A last entry, for which nobody votes, lets there be no other.
        entries = len(voters.counts)
        outcomes: Outcomes
        if self.class_sizes is None:
            sums, masses = np.vstack([voters.tallies.toarray(), [0, 1]]).T
            outcomes = Numbers(sums / masses, np.arange(entries + 1), masses)
        else:
            cells = voters.tallies.tocoo()
            codes, owners, masses = map(np.append, (cells.col, cells.row, cells.data), (0, entries, 1))
            outcomes = Classes(codes, len(self.class_sizes), owners, masses, self.class_sizes)
        poll = Poll(voters.ballots(self.model.k, outcomes.breadth), voters.n_queries, slice(None))
        return count_poll(poll, outcomes, as_weighting(self.model.vote.weights))


@dataclass(frozen=True)
class LearnedElectorate(Electorate):
    model: LearnedModel
    ends: tuple[float, float] | None
    """The least and greatest of a target of numbers."""

    def seat(self, features: Table, target: Target) -> tuple[FixedIndex, Any]:
        comparables = self.model.comparables
        placed = comparables.place(Precedents.read(features, self.model.schema))
        index, tallies = comparables.seat(placed, target.values, np.ones(len(features)), None)
        return index, csr_array(tallies)

    def searched(self, queries: Any) -> Any:
        comparables = self.model.comparables
        return searchable(
            comparables.place(Precedents.read(queries, self.model.schema)).points, comparables.texts
        )

    def count(self, queries: Any, voters: Voters) -> Answers:
        comparables, rows = self.model.comparables, Precedents.read(queries, self.model.schema)
        comparables = comparables.with_range(*self.ends) if self.ends else comparables

        def tally(which: Array | None, weighting: str) -> Array:
            some = voters if which is None else voters.of_queries(which)
            return mean_tallies(some.ballots(self.model.k), some.n_queries, some.tallies.toarray(), weighting)

        return self.model.answers_of(
            rows, comparables.estimate_by(tally, comparables.place(rows)), comparables
        )
