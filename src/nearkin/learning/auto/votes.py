"""How comparable rows' outcomes become a prediction, and the loss of every such vote from one search."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearkin.compiled.decorators import kernel
from nearkin.compiled.tiles import Array
from nearkin.learning.weightings import WEIGHTINGS

K_LADDER = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 75, 100, 150)
ADJUSTMENTS = (0.0, 0.5, 1.0)
MODEL_SHARES = (0.0, 0.25, 0.5, 0.75)

_BLOCK_VALUES = 2**20

# How much of each of an error's three parts a vote has, and so of each of their products.
_PARTS = [(1 - share, (1 - share) * move, share) for move, share in product(ADJUSTMENTS, MODEL_SHARES)]
_MIXES = np.array([np.outer(parts, parts).ravel() for parts in _PARTS])


class Vote(NamedTuple):
    """How many neighbours vote and with what weights, and the additive model's two parts in the result."""

    k: int
    weights: str
    adjustment: float = 0.0  # an outcome moves by this much of the model's difference from the query
    model_share: float = 0.0  # of the vote, for the model's own prediction

    def as_chances(self, blended: Array, for_query: Array) -> Array:
        """Adjustments can take a share below 0. A floor that follows the model keeps rows in order there."""
        floor = self.model_share / 2
        if blended.shape[-1] == 1:
            return blended.clip(floor * for_query, 1 - floor * (1 - for_query))
        raised = np.maximum(blended, floor * for_query)
        chances: Array = raised / raised.sum(axis=-1, keepdims=True)
        return chances


@kernel
def _add_products(poll: "Poll", votes: Array, ks: Array, products: Array) -> None:
    """For each k, the sums of products of an error's three parts."""
    for query, row in enumerate(poll.held_out):
        for output in range(poll.outcomes.shape[1]):
            truth, for_query = poll.outcomes[row, output], poll.modelled[row, output]
            turnout, outcome, modelled, rank = 0.0, 0.0, 0.0, np.uint64(0)
            for rung, k in enumerate(ks):
                while rank < k:
                    voter = np.uint64(poll.ids[query, rank])
                    vote = votes[query, rank] * poll.weights[voter]
                    outcome += vote * poll.outcomes[voter, output]
                    modelled += vote * poll.modelled[voter, output]
                    turnout, rank = turnout + vote, rank + np.uint64(1)
                parts = outcome / turnout - truth, for_query - modelled / turnout, for_query - truth
                for first in range(3):
                    for second in range(3):
                        products[rung, first, second] += poll.emphasis[row] * parts[first] * parts[second]


class Poll(NamedTuple):
    """Some held-out rows, and their nearest among the rows that the model was fitted on."""

    distances: Array
    ids: Array
    held_out: Array
    outcomes: Array  # of all the rows, like the next three
    modelled: Array
    weights: Array
    emphasis: Array  # on each row's error

    def losses(self, ks: Sequence[int]) -> Array:
        """The total squared error, before any floor, for each weighting, k, adjustment and model share.

        An error is a mix of three vectors, so their sums of products give every loss.
        """
        products, rungs = np.zeros((len(WEIGHTINGS), len(ks), 3, 3)), np.array(ks, np.uint64)
        step = 1 + _BLOCK_VALUES // (ks[-1] * self.outcomes.shape[1])
        for start in range(0, len(self.ids), step):
            block = self._take(slice(start, start + step))
            for weighting, sums in zip(WEIGHTINGS.values(), products, strict=True):
                _add_products(block, weighting(block.distances), rungs, sums)
        losses: Array = (products.reshape(-1, 9) @ _MIXES.T).reshape(
            *products.shape[:2], len(ADJUSTMENTS), -1
        )
        return losses

    def _take(self, chosen: slice) -> "Poll":
        return self._replace(
            distances=self.distances[chosen], ids=self.ids[chosen], held_out=self.held_out[chosen]
        )

    def predict(self, vote: Vote) -> tuple[Array, Array]:
        """The blend for each held-out row, and the spread of its neighbours' adjusted first outputs."""
        ids = self.ids[:, : vote.k]
        votes = WEIGHTINGS[vote.weights](self.distances[:, : vote.k]) * self.weights[ids]
        starts = np.arange(len(ids) + 1) * vote.k
        by_row = csr_array((votes.ravel(), ids.ravel(), starts), (len(ids), len(self.outcomes)))
        means = by_row @ tallied(self.outcomes, self.modelled, vote) / votes.sum(axis=1, keepdims=True)
        return from_tallies(means, self.modelled[self.held_out], vote)


def tallied(outcomes: Array, modelled: Array, vote: Vote) -> Array:
    """What each row brings to a vote: its outcomes less its own part of their adjustment, then a square."""
    net = outcomes - vote.adjustment * modelled
    return np.column_stack([net, net[:, 0] ** 2])


def from_tallies(means: Array, for_query: Array, vote: Vote) -> tuple[Array, Array]:
    """The blend and the spread, from the vote's mean of what `tallied` gives."""
    adjusted = means[:, :-1] + vote.adjustment * for_query
    spread = np.sqrt((means[:, -1] - means[:, 0] ** 2).clip(min=0))
    return (1 - vote.model_share) * adjusted + vote.model_share * for_query, spread
