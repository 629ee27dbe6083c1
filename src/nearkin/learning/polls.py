"""One search's ballots, counted for any number of targets."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nearkin.learning.ballots import Integers, UntiedBallots, Voters, cast_ballots, clearly_less
from nearkin.learning.outcomes import Classes, Outcomes, Predictions
from nearkin.learning.weightings import Floats, Weighting
from nearkin.search import FixedIndex, Neighborhoods
from nearkin.tables import as_table

Progress: TypeAlias = Callable[[int], None] | None

# Up to this many pairs of query and row, it would not matter if they all tied.
_FEW_PAIRS = 1_000_000


class Poll(NamedTuple):
    """The voters of some queries, block by block. It can be counted once."""

    blocks: Iterator[Voters]
    n_searched: int
    positions: Integers | slice
    """Each given query's position among those that were searched for."""

    def predict(self, targets: Sequence[Outcomes], weighting: Weighting) -> list[Predictions]:
        """Return each target's predictions."""
        size = self.n_searched
        results = [
            Predictions(np.zeros(size, each.dtype), np.zeros(size, bool), np.zeros(size)) for each in targets
        ]
        for ballots in self.blocks:
            for outcomes, predictions in zip(targets, results, strict=True):
                for column, part in zip(predictions, outcomes.predict(ballots, weighting), strict=True):
                    column[ballots.numbers] = part
        return [Predictions._make(column[self.positions] for column in each) for each in results]

    def probabilities(self, targets: Sequence[Classes], weighting: Weighting) -> list[Floats]:
        """Return, for each target, each class's share of each query's vote: all zeros if no row voted."""
        results = [np.zeros((self.n_searched, each.n_classes)) for each in targets]
        for ballots in self.blocks:
            for outcomes, shares in zip(targets, results, strict=True):
                outcomes.write_probabilities(ballots, weighting, shares)
        return [shares[self.positions] for shares in results]


class LonePoll(NamedTuple):
    """The k voters of one query, no two of which tie. Plain Python counts so few faster than NumPy."""

    distances: Floats
    ids: Integers

    def predict(self, targets: Sequence[Outcomes], weighting: Weighting) -> list[Predictions]:
        weights = weighting(self.distances[np.newaxis])[0]
        return [
            each.predict_lone(self.ids, weights) or self._in_full().predict([each], weighting)[0]
            for each in targets
        ]

    def probabilities(self, targets: Sequence[Classes], weighting: Weighting) -> list[Floats]:
        weights = weighting(self.distances[np.newaxis])[0]
        results = [np.zeros((1, each.n_classes)) for each in targets]
        for outcomes, result in zip(targets, results, strict=True):
            if (shares := outcomes.lone_shares(self.ids, weights)) is None:
                return self._in_full().probabilities(targets, weighting)
            for code, share in shares.items():
                result[0, code] = share
        return results

    def _in_full(self) -> Poll:
        """For a tied vote."""
        return Poll(iter([UntiedBallots(self.distances, self.ids)]), 1, slice(None))


def breadth_of(targets: Sequence[Outcomes]) -> int:
    """The most votes that one voter splits into."""
    return max(each.breadth for each in targets)


def poll_nearest(
    index: FixedIndex, queries: Any, k: int, targets: Sequence[Outcomes], progress: Progress = None
) -> Poll | LonePoll:
    """Poll each query's k nearest rows, or with no queries each row's nearest others."""
    if type(queries) is np.ndarray and queries.shape[:1] == (1,) and type(k) is int and 0 < k < len(index):
        # Providing for ties would take one query twice as long as its search, so first see if there are any.
        distances, ids = index.query(queries, k + 1, progress=progress)
        in_order = distances[0].tolist()
        if all(map(clearly_less, in_order, in_order[1:])):
            return LonePoll(distances[0, :k], ids[0, :k])
        progress = None
    return poll_in_blocks(index, queries, k, breadth_of(targets), progress)


def poll_in_blocks(index: FixedIndex, queries: Any, k: int, breadth: int, progress: Progress = None) -> Poll:
    """The same, with no shortcut for a lone query."""
    held_out = np.arange(len(index)) if queries is None else None
    n_searched, batches, positions = _without_repeats(index, queries, k, progress)
    blocks = (cast_ballots(batch, k, breadth, held_out) for batch in batches)
    return Poll(chain.from_iterable(blocks), n_searched, positions)


def _without_repeats(
    index: FixedIndex, queries: Any, k: int, progress: Progress
) -> tuple[int, Iterator[Neighborhoods], Integers | slice]:
    """Return the number of searches, their results, and the position of each given query among them.

    A query that lacks its one continuous value ties with every row of its categories. Such queries
    come in few patterns, so searching once for each keeps time and memory linear.
    """
    if queries is not None and index.measure.measure.takes_gaps:
        queries = as_table(queries)
        if len(queries) * len(index) > _FEW_PAIRS:
            return index.distinct_neighborhoods(queries, k, progress)
    return *index.neighborhoods(queries, k=k, progress=progress), slice(None)
