"""Weights for groups of axes, learned by gradient descent on the errors of a soft neighbours' vote.

An additive model cannot see columns that matter only together, as in XOR. A vote can.
"""

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.tiles import Array, float32_tile, load, side_by_side, store, tiled_zeros

_STEPS, _QUERIES, _VOTERS = 60, 64, 512
_WIDEST_TILE = 64  # voters come in whole tiles, and in the same number on every processor
_RATE, _MOMENTUM, _MEMORY = 0.15, 0.8, 0.95
_SHARPNESS = 2.5  # a vote falls by this many powers of e for each standard deviation of the distances


@kernel
def _measure(queries: Array, voters: Array, weights: Array, distances: Array) -> None:
    for query in range(len(queries)):
        for tile in range(len(voters)):
            total = float32_tile(0.0)
            for axis in range(len(weights)):
                total += abs(load(voters, tile, axis) - queries[query, axis]) * weights[axis]
            store(distances[query], tile, 0, total)


@kernel
def _add_slopes(queries: Array, voters: Array, pulls: Array, slopes: Array) -> None:
    for query in range(len(queries)):
        for axis in range(queries.shape[1]):
            total = load(slopes, 0, axis)
            for tile in range(len(voters)):
                total += abs(load(voters, tile, axis) - queries[query, axis]) * load(pulls[query], tile, 0)
            store(slopes, 0, axis, total)


def learn_weights(points: Array, groups: Array, spreads: Array, targets: Array) -> Array:
    """A weight for each group of axes. There must be 86 points or more."""
    random = np.random.default_rng(0)
    points, targets = points.astype(np.float32), (targets / (targets.std() or 1)).astype(np.float32)
    spreads = np.bincount(groups, spreads)
    queries = min(_QUERIES, len(points) // 4)
    voters = min(_VOTERS, (len(points) - queries) // _WIDEST_TILE * _WIDEST_TILE)
    logs, speed, swing = np.zeros((3, len(spreads)))
    distances = np.empty((queries, voters), np.float32)
    for step in range(1, _STEPS + 1):
        weights = np.exp(logs) / (np.exp(logs) @ spreads)
        chosen = random.choice(len(points), queries + voters, replace=False)
        asked, tiles, outcomes = (
            points[chosen[:queries]],
            side_by_side(points[chosen[queries:]]),
            targets[chosen[queries:]],
        )
        _measure(asked, tiles, weights[groups].astype(np.float32), distances)
        votes = np.exp(
            (distances.min(axis=1, keepdims=True) - distances) * (_SHARPNESS / (distances.std() + 1e-9))
        )
        votes /= votes.sum(axis=1, keepdims=True)
        predicted = votes @ outcomes
        errors = predicted - targets[chosen[:queries]]
        pulls = votes * ((errors * predicted).sum(axis=1, keepdims=True) - errors @ outcomes.T)
        by_lane = tiled_zeros(1, points.shape[1], np.float32)
        _add_slopes(asked, tiles, pulls, by_lane)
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
