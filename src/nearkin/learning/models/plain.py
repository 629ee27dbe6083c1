"""A model in which the k nearest rows under a given distance vote as they are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.learning.ballots import Ballots, cast_ballots
from nearkin.learning.models.base import Answers, Model
from nearkin.learning.outcomes import Classes, Outcomes, outcomes_of
from nearkin.learning.polls import Poll, Progress, poll_in_blocks
from nearkin.learning.remoteness import MOST_NEIGHBORS, rank_remoteness
from nearkin.learning.roster import Roster
from nearkin.learning.tuning import Vote
from nearkin.learning.weightings import Floats, Weighting, as_weighting
from nearkin.measures import FittedMeasure
from nearkin.measures.inputs import as_schema
from nearkin.measures.mixture import texts_in
from nearkin.measures.text import Bags
from nearkin.search import FixedIndex, pairwise
from nearkin.tables import Schema, Table, as_table

if TYPE_CHECKING:
    from nearkin.learning.auto.reasons import Explanation

# So many rows give a share to within 1.6 points.
_CALIBRATION_ROWS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class PlainModel(Model):
    vote: Vote
    tables: tuple[Table, ...]
    """The rows as they were given, end to end, to show. An estimator keeps none."""

    @property
    def measure(self) -> FittedMeasure:
        return self._index.measure

    @cached_property
    def schema(self) -> Schema:
        return as_schema(self.measure.layout)

    @property
    def k(self) -> int:
        return self.vote.k

    @property
    def choice(self) -> str:
        return f"k={self.k} {self.vote.weights}"

    @property
    def importances(self) -> None:
        return None

    def answer(self, queries: Any, progress: Progress = None, familiarity: bool = False) -> Answers:
        outcomes, weighting = self._outcomes, as_weighting(self.vote.weights)
        poll = poll_in_blocks(self._index, queries, self.k, outcomes.breadth, progress)
        remoteness = np.full(poll.n_searched, np.inf)

        def noting_remoteness() -> Iterator[Ballots]:
            for ballots in poll.blocks:
                assert isinstance(ballots, Ballots)
                remoteness[ballots.numbers[ballots.answered]] = _remoteness(ballots)
                yield ballots

        answers = count_poll(poll._replace(blocks=noting_remoteness()), outcomes, weighting)
        if not familiarity:
            return answers
        return answers._replace(familiarity=self._rank(remoteness[poll.positions], queries))

    def _rank(self, remoteness: Floats, queries: Any) -> Floats:
        """The distance passes over a query's unknown words. Here they count, as each row's own words do."""
        has_known_words = np.ones(len(remoteness), bool)
        for text in texts_in(self.measure):
            cells = text.layout.texts(as_table(queries), text.column)
            known = text.vocabulary.known_shares(Bags.of(cells))
            has_known_words &= (known > 0) | np.array([not cell for cell in cells], bool)
            if text is self.measure:
                remoteness = 1 - (1 - remoteness) * np.sqrt(known)
        return rank_remoteness(remoteness, self._usual) * has_known_words

    def explain(self, queries: Any) -> "Explanation":
        from nearkin.learning.models.plain_reasons import explain  # which loads SciPy

        return explain(self, as_table(queries))

    def familiarity(self, queries: Any) -> Floats:
        scores = self.answer(queries, familiarity=True).familiarity
        assert scores is not None
        return scores

    def with_k(self, k: int) -> Self:
        return replace(self, vote=self.vote._replace(k=min(k, len(self))))

    def distances(self, rows: Any) -> Floats:
        return pairwise(rows, metric=self.measure)

    def _with_rows(self, roster: Roster, added: Table) -> Self:
        return replace(self, roster=roster, tables=(*self.tables, added))

    @property
    def _index(self) -> FixedIndex:
        index: FixedIndex = self.roster.index
        return index

    @cached_property
    def _outcomes(self) -> Outcomes:
        return outcomes_of(self.target, self._index.first_copies, self.roster.weights)

    @cached_property
    def _usual(self) -> Floats:
        """The remoteness of a sample of the rows, each among the others, in rising order."""
        if not (k := min(self.k, MOST_NEIGHBORS, len(self) - 1)):
            return np.zeros(0)
        # Evenly spaced, which spares loading NumPy's generators.
        rows = np.linspace(0, len(self) - 1, min(len(self), _CALIBRATION_ROWS)).astype(np.int64)
        batches = self._index.neighborhoods(k=k, rows=rows)[1]
        blocks = (ballots for batch in batches for ballots in cast_ballots(batch, k, 1))
        return np.sort(np.concatenate([*map(_remoteness, blocks)]))


def count_poll(poll: Poll, outcomes: Outcomes, weighting: Weighting) -> Answers:
    if isinstance(outcomes, Classes):
        [chances] = poll.probabilities([outcomes], weighting)
        return Answers.of_chances(chances, chances.sum(axis=1) > 0)
    [(values, answered, _)] = poll.predict([outcomes], weighting)
    return Answers(values, answered, None)


def _remoteness(ballots: Ballots) -> Floats:
    """Of each query that has voters."""
    means: Floats = ballots.seat_distances[:, :MOST_NEIGHBORS].mean(axis=1)
    return means
