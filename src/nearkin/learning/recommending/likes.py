"""Ranking: each item that a user liked votes for its neighbours, by its similarity to them."""

from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.memory import require_memory
from nearkin.compiled.threads import Job, cached_property
from nearkin.compiled.tiles import Array
from nearkin.learning.recommending.lines import Lines, blocks, evidence
from nearkin.learning.recommending.products import COLUMNS_PER_STEP, Best, find_best, largest_terms
from nearkin.learning.recommending.ratings import Ratings, recency

REASONS = 3

# A user with n likes counts for 1 / sqrt(n + this): one who likes everything says little about any pair.
_PRIOR_LIKES = 10


class Ranking(NamedTuple):
    """Items for each query. Those that are merely popular come last, score 0 and have no reasons."""

    best: Best
    reasons: Array | None = None  # for each place, the likes that added most to its score, padded with -1


class Likes:
    """Who likes what. An item's neighbours are found when they are first needed, and then kept."""

    def __init__(self, ratings: Ratings, strengths: Array, n_neighbors: int) -> None:
        """`strengths` has an entry for each rating, which is 0 unless it is a like."""
        liked = np.flatnonzero(strengths)
        users, items, strengths = ratings.users[liked], ratings.items[liked], strengths[liked]
        # One more user than there are, with no ratings, stands for any stranger as the code -1.
        height, self._width = len(ratings.user_ids) + 1, len(ratings.item_ids)
        self._seen = Lines.of(ratings.users, ratings.items, np.empty(0), height)
        self._liked = Lines.of(users, items, strengths, height)
        self._times = None if ratings.times is None else ratings.times[liked]
        self.popularity = np.bincount(items, minlength=self._width)

        counted = evidence(users)
        values = (strengths * ((self._liked.lengths + _PRIOR_LIKES) ** -0.25)[users])[counted]
        users, items = users[counted], items[counted]
        values /= np.sqrt(np.bincount(items, values * values))[items]
        self._by_user = Lines.of(users, items, values, height)
        self._by_item = self._by_user.transposed(self._width)
        self._steps = np.bincount(items, self._by_user.lengths[users], self._width)

        k = min(n_neighbors, self._width)
        require_memory(8 * k * len(self._most_liked), "The items' neighbours", "Lower n_neighbors.")
        self._neighbors = Best.empty(self._width, k)
        self._is_known = self._steps == 0

    def similar(self, items: Array, n: int, job: Job) -> Best:
        """The n items that are most like each of these."""
        best = Best.empty(len(items), min(n, self._width))
        self._find_similar(items, best, np.arange(len(items)), job)
        return best

    def for_users(self, users: Array, n: int, job: Job) -> Ranking:
        return self._rank(self._liked.take(users), self._times, self._seen.take(users), n, job)

    def for_likes(self, liked: Array, seen: Array, n: int, job: Job) -> Ranking:
        def line(items: Array) -> Lines:
            return Lines.of(np.zeros(len(items), int), np.sort(items), np.ones(len(items)), 1)

        return self._rank(line(np.unique(liked)), None, line(np.union1d(liked, seen)), n, job)

    def popular(self, users: Array, n: int) -> Best:
        """The most liked items that each user has not seen."""
        best = Best.empty(len(users), min(n, self._width))
        self._top_up(best, self._seen.take(users))
        return best

    def _find_similar(self, items: Array, best: Best, rows: Array, job: Job) -> None:
        k = best.columns.shape[1]

        def find(block: slice) -> None:
            some = items[block]
            themselves = Lines.of(np.arange(len(some)), some, np.empty(0), len(some))
            find_best(self._by_item.take(some), self._by_user, self._width, themselves, best, rows[block])

        job.run(find, blocks(self._with_sweeps(self._steps[items], k), job.threads))

    def _with_sweeps(self, steps: Array, k: int) -> Array:
        """The steps of each row, with those of finding and sorting its k best."""
        return np.asarray(steps + np.minimum(steps, self._width // COLUMNS_PER_STEP) + 16 * k)

    def _rank(self, liked: Lines, times: Array | None, seen: Lines, n: int, job: Job) -> Ranking:
        is_needed = np.zeros(self._width, bool)
        is_needed[liked.columns[liked.entries()]] = True
        # Two threads may find the same item's neighbours. Both write the same, before they mark it known.
        missing = np.flatnonzero(is_needed & ~self._is_known)
        self._find_similar(missing, self._neighbors, missing, job)
        self._is_known[missing] = True

        neighbors, n, queries = self._neighbors.lines(), min(n, self._width), len(liked.starts)
        best, reasons = Best.empty(queries, n), np.empty((queries, n, REASONS), np.int32)

        def rank(block: slice) -> None:
            votes = liked.take(block) if times is None else recency(liked.take(block), times)
            find_best(
                votes, neighbors, self._width, seen.take(block), best, np.arange(block.start, block.stop)
            )
            reasons[block] = largest_terms(votes, neighbors, self._width, best.take(block), REASONS)

        steps = liked.lengths * self._neighbors.columns.shape[1]
        job.run(rank, blocks(self._with_sweeps(steps, n), job.threads))
        self._top_up(best, seen)
        return Ranking(best, reasons)

    @cached_property
    def _most_liked(self) -> Array:
        return np.argsort(-self.popularity, kind="stable")[: np.count_nonzero(self.popularity)]

    def _top_up(self, best: Best, seen: Lines) -> None:
        """Fill each short list with the most liked items that are neither in it nor seen."""
        n = best.columns.shape[1]
        if (best.counts < n).any():
            _top_up(best, seen, self._most_liked, np.full(self._width, -1))


@kernel
def _top_up(best: Best, seen: Lines, most_liked: Array, barred_for: Array) -> None:
    for row in range(len(best.counts)):
        count = best.counts[row]
        for entry in range(seen.starts[row], seen.ends[row]):
            barred_for[seen.columns[entry]] = row
        for place in range(count):
            barred_for[best.columns[row, place]] = row
        for item in most_liked:
            if count == best.columns.shape[1]:
                break
            if barred_for[item] != row:
                best.columns[row, count] = item
                count += 1
        best.counts[row] = count
