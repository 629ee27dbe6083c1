"""How comparable rows' outcomes become a prediction, and the loss of every such vote from one search."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.tiles import Array
from nearkin.learning.weightings import WEIGHTINGS

K_LADDER = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 75, 100, 150)
ADJUSTMENTS = (0.0, 0.5, 1.0)
MODEL_SHARES = (0.0, 0.25, 0.5, 0.75)

_BLOCK_VALUES = 2**16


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
def _running_means(values: Array, ids: Array, votes: Array, ks: Array, sums: Array, means: Array) -> None:
    for query in range(len(ids)):
        turnout, rank = 0.0, 0
        for field in range(len(sums)):
            sums[field] = 0
        for rung in range(len(ks)):
            while rank < ks[rung]:
                vote, own = votes[query, rank], values[ids[query, rank]]
                for field in range(len(sums)):
                    sums[field] += vote * own[field]
                turnout, rank = turnout + vote, rank + 1
            for field in range(len(sums)):
                means[rung, query, field] = sums[field] / turnout


class Poll(NamedTuple):
    """Some held-out rows, and their nearest among the rows that the model was fitted on."""

    distances: Array
    ids: Array
    held_out: Array
    outcomes: Array  # of all the rows, like the next three
    modelled: Array
    weights: Array
    emphasis: Array  # on each row's error

    def take(self, chosen: Array | slice) -> "Poll":
        return self._replace(
            distances=self.distances[chosen], ids=self.ids[chosen], held_out=self.held_out[chosen]
        )

    def means(self, values: Array, weighting: str, ks: Sequence[int]) -> Array:
        """For each k, held-out row and field, the vote's mean of the neighbours' values."""
        votes = WEIGHTINGS[weighting](self.distances) * self.weights[self.ids]
        means = np.empty((len(ks), len(self.ids), values.shape[1]))
        _running_means(values, self.ids, votes, np.array(ks), np.empty(values.shape[1]), means)
        return means

    def losses(self, ks: Sequence[int]) -> Array:
        """The total squared error, before any floor, for each weighting, k, adjustment and model share.

        An error is a mix of three vectors, so their sums of products give every loss.
        """
        both = np.hstack([self.outcomes, self.modelled])
        products = np.zeros((len(WEIGHTINGS), len(ks), 3, 3))
        step = 1 + _BLOCK_VALUES // (len(ks) * self.outcomes.shape[1])
        for start, (at, weighting) in product(range(0, len(self.ids), step), enumerate(WEIGHTINGS)):
            block = self.take(slice(start, start + step))
            outcomes, modelled = np.split(block.means(both, weighting, ks), 2, axis=2)
            for_query, truth = self.modelled[block.held_out], self.outcomes[block.held_out]
            parts = np.stack(
                np.broadcast_arrays(outcomes - truth, for_query - modelled, for_query - truth), axis=1
            )
            parts = (parts * np.sqrt(self.emphasis[block.held_out])[:, None]).reshape(len(ks), 3, -1)
            products[at] += parts @ parts.transpose(0, 2, 1)
        mixes = np.array(
            [[(1 - share, (1 - share) * move, share) for share in MODEL_SHARES] for move in ADJUSTMENTS]
        )
        losses: Array = np.einsum("wkij,asi,asj->wkas", products, mixes, mixes)
        return losses

    def predict(self, vote: Vote) -> tuple[Array, Array]:
        """The blend for each held-out row, and the spread of its neighbours' adjusted first outputs."""
        fields = self.means(tallied(self.outcomes, self.modelled, vote), vote.weights, [vote.k])[0]
        return from_tallies(fields, self.modelled[self.held_out], vote)


def tallied(outcomes: Array, modelled: Array, vote: Vote) -> Array:
    """What each row brings to a vote: its outcomes less its own part of their adjustment, then a square."""
    net = outcomes - vote.adjustment * modelled
    return np.column_stack([net, net[:, 0] ** 2])


def from_tallies(means: Array, for_query: Array, vote: Vote) -> tuple[Array, Array]:
    """The blend and the spread, from the vote's mean of what `tallied` gives."""
    adjusted = means[:, :-1] + vote.adjustment * for_query
    spread = np.sqrt((means[:, -1] - means[:, 0] ** 2).clip(min=0))
    return (1 - vote.model_share) * adjusted + vote.model_share * for_query, spread
