"""Weights for groups of axes, learned by gradient descent on the errors of a soft neighbours' vote.

An additive model cannot see columns that matter only together, as in XOR. A vote can.
"""

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.rows import gather
from nearkin.compiled.tiles import Array, aligned_zeros, float32_tile, load, store, tiled_zeros
from nearkin.compiled.vectors import minimum
from nearkin.learning.auto.grids import Grid, usual_values

_STEPS, _QUERIES, _VOTERS = 60, 64, 512
_WIDEST_TILE = 64  # voters come in whole tiles, and in the same number on every processor
_RATE, _MOMENTUM, _MEMORY = 0.15, 0.8, 0.95
_SHARPNESS = 2.5  # a vote falls by this many powers of e for each standard deviation of the distances


@kernel
def _sum_slopes(queries: Array, voters: Array, pulls: Array, on_voters: Array, slopes: Array) -> None:
    """Each axis's sum of pull * (voter + query - 2 min(voter, query)). A query's pulls sum to 0."""
    for axis in range(queries.shape[1]):
        total = float32_tile(0.0)
        for tile in range(len(voters)):
            total += load(voters, tile, axis) * load(on_voters, tile, 0)
        for query in range(len(queries)):
            if queries[query, axis] > 0:
                shared = float32_tile(0.0)
                for tile in range(len(voters)):
                    shared += minimum(load(voters, tile, axis), queries[query, axis]) * load(
                        pulls[query], tile, 0
                    )
                total -= shared + shared
        store(slopes, 0, axis, total)


@kernel
def _gather_tiles(points: Array, rows: Array, tiles: Array) -> None:
    for tile in range(len(tiles)):
        gather(points, rows[tile * TILE : (tile + 1) * TILE], tiles, tile)


def _pulls(distances: Array, asked: Array, known: Array) -> Array:
    """The slope of a soft vote's squared error in each distance, up to a common factor.

    The queries' and the voters' outcomes end with a column of ones, which carries the turnout.
    """
    votes: Array = (distances - distances[0, 0]).astype(np.float32)  # shifted, so that squares cancel little
    variance = np.vdot(votes, votes) / votes.size - np.mean(votes) ** 2
    votes -= votes.min(axis=1, keepdims=True)
    votes *= -_SHARPNESS / np.sqrt(max(variance, 1))
    np.exp(votes, out=votes)
    sums = votes @ known
    predicted = sums / sums[:, -1:]
    errors = asked - predicted
    errors[:, -1] = -np.einsum("ij,ij->i", errors, predicted)
    votes *= errors / sums[:, -1:] @ known.T
    return votes


def learn_weights(points: Array, groups: Array, spreads: Array, targets: Array) -> Array:
    """A weight for each group of axes. There must be 86 points or more."""
    random = np.random.default_rng(0)
    points = (points - points.min(axis=0)).astype(np.float32)
    outcomes = np.column_stack([targets / (targets.std() or 1), np.ones(len(targets))]).astype(np.float32)
    spreads, lengths, usual = np.bincount(groups, spreads), points.max(axis=0), usual_values(points)
    queries = min(_QUERIES, len(points) // 4)
    voters = min(_VOTERS, (len(points) - queries) // _WIDEST_TILE * _WIDEST_TILE)
    logs, speed, swing = np.zeros((3, len(spreads)))
    distances = aligned_zeros((queries, voters), np.int32)
    tiles = tiled_zeros(voters // TILE, points.shape[1], np.float32)
    by_lane = tiled_zeros(1, points.shape[1], np.float32)
    for step in range(1, _STEPS + 1):
        weights = np.exp(logs) / (np.exp(logs) @ spreads)
        chosen = random.choice(len(points), queries + voters, replace=False)
        asked, known = chosen[:queries], chosen[queries:]
        own_points = points[asked]
        _gather_tiles(points, known, tiles)
        Grid.of(tiles, lengths, usual, weights[groups]).measure(own_points, distances)
        pulls = _pulls(distances, outcomes[asked], outcomes[known])
        _sum_slopes(own_points, tiles, pulls, pulls.sum(axis=0), by_lane)
        slopes = np.bincount(groups, by_lane[0].sum(axis=1)) * weights
        # Stretching all the axes alike would only change the sharpness.
        slopes -= slopes.sum() * weights * spreads
        speed, swing = (
            _MOMENTUM * speed + (1 - _MOMENTUM) * slopes,
            _MEMORY * swing + (1 - _MEMORY) * slopes**2,
        )
        logs -= _RATE * speed / (np.sqrt(swing / (1 - _MEMORY**step)) + 1e-12)
    learned: Array = np.exp(logs)
    return learned
