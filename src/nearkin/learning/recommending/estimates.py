"""Predicted ratings: what is usual for the user and item, moved by the user's ratings of similar items."""

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.learning.recommending.lines import Lines, blocks, evidence
from nearkin.learning.recommending.ratings import Ratings, recency

# These were chosen on the training part of MovieLens. None depends on the scale of the ratings.
_PRIOR_RATINGS = 4  # an offset is a mean with so many zeros added
_PRIOR_SURPRISES = 2  # an item's length has so many average ones added
_PRIOR_SUPPORT = 0.2  # the similarity of a vote for no change
_ROUNDS = 10


class Estimates:
    """A rating's surprise is what is left of it after the mean and its user's and item's offsets."""

    def __init__(self, ratings: Ratings) -> None:
        rated = ratings.take(np.flatnonzero(ratings.values == ratings.values))
        users, items = rated.users.astype(np.intp), rated.items.astype(np.intp)
        # One more user and item than there are, with no ratings, stand for strangers as the code -1.
        height, self._width = len(ratings.user_ids) + 1, len(ratings.item_ids) + 1
        self._ends = rated.values.min(), rated.values.max()
        self._mean, self._spread = rated.values.mean(), rated.values.std() or 1.0
        values = (rated.values - self._mean) / self._spread

        user_counts = np.bincount(users, minlength=height) + _PRIOR_RATINGS
        item_counts = np.bincount(items, minlength=self._width) + _PRIOR_RATINGS
        self._of_user = np.zeros(height)
        for _ in range(_ROUNDS):
            self._of_item = np.bincount(items, values - self._of_user[users], self._width) / item_counts
            self._of_user = np.bincount(users, values - self._of_item[items], height) / user_counts
        surprises = values - self._of_user[users] - self._of_item[items]
        self._surprises = Lines.of(users, items, surprises, height)
        weights = self._surprises._replace(values=np.ones(len(users), np.float32))
        self._weights = (weights if rated.times is None else recency(weights, rated.times)).values

        counted = evidence(users)
        users, items, surprises = users[counted], items[counted], surprises[counted]
        lengths = np.sqrt(np.bincount(items, surprises * surprises) + _PRIOR_SURPRISES)
        self._by_user = Lines.of(users, items, surprises / lengths[items], height)
        self._by_item = self._by_user.transposed(self._width)
        self._steps = np.bincount(items, self._by_user.lengths[users], self._width)

    def usual(self, users: Array, items: Array) -> Array:
        """The ratings that the offsets alone predict."""
        return self._on_scale(self._of_user[users] + self._of_item[items])

    def predict(self, users: Array, items: Array, job: Job) -> Array:
        order = np.argsort(items)
        asked, changes = (users[order].astype(np.int64), items[order].astype(np.int64)), np.empty(len(order))
        is_first = np.diff(asked[1], prepend=-2) != 0
        steps = self._surprises.lengths[asked[0]] + 2 * self._steps[asked[1]] * is_first

        def vote(block: slice) -> None:
            voters, similarities = (self._surprises, self._weights), np.zeros(self._width, np.float32)
            pairs = asked[0][block], asked[1][block]
            _vote(self._by_item, self._by_user, voters, pairs, similarities, changes[block])

        job.run(vote, blocks(steps, job.threads))
        predicted = self._of_user[users] + self._of_item[items]
        predicted[order] += changes
        return self._on_scale(predicted)

    def _on_scale(self, standardized: Array) -> Array:
        return np.asarray(np.clip(self._mean + self._spread * standardized, *self._ends))


@kernel
def _vote(
    by_item: Lines,
    by_user: Lines,
    voters: tuple[Lines, Array],
    pairs: tuple[Array, Array],
    similarities: Array,
    changes: Array,
) -> None:
    """Pairs come in order of item, so that one item's similarities serve all of its pairs."""
    (surprises, weights), (users, items) = voters, pairs
    for pair in range(len(users)):
        user, item, votes, support = users[pair], items[pair], 0.0, _PRIOR_SUPPORT
        if pair == 0 or item != items[pair - 1]:
            for entry in range(by_item.starts[item], by_item.ends[item]):
                rater, value = by_item.columns[entry], by_item.values[entry]
                for at in range(np.uint64(by_user.starts[rater]), np.uint64(by_user.ends[rater])):
                    similarities[by_user.columns[at]] += value * by_user.values[at]
            similarities[item] = 0  # a rating does not predict itself
        for at in range(np.uint64(surprises.starts[user]), np.uint64(surprises.ends[user])):
            weight = max(np.float64(similarities[surprises.columns[at]]), 0.0) * weights[at]
            votes, support = votes + weight * surprises.values[at], support + weight
        changes[pair] = votes / support
        if pair + 1 == len(users) or item != items[pair + 1]:
            for entry in range(by_item.starts[item], by_item.ends[item]):
                rater = by_item.columns[entry]
                for at in range(np.uint64(by_user.starts[rater]), np.uint64(by_user.ends[rater])):
                    similarities[by_user.columns[at]] = 0
