"""Boxes for tests, and the obvious way to answer them."""

import itertools

import numpy as np


def grid_boxes(rng, count, columns, longest):
    """Whole-number corners, so that edges often touch and some boxes are flat."""
    lows = rng.integers(0, 40, (count, columns)).astype(float)
    return lows, lows + rng.integers(0, longest, lows.shape)


def rows_in_boxes(rows, lows, highs, relation, ids=None):
    """For each box, a list of those of the ids whose row stands in this relation to it."""
    ids = np.arange(len(rows)) if ids is None else np.sort(ids)
    columns = lows.shape[1]
    own_low, own_high = rows[ids, :columns], rows[ids, -columns:]
    found = []
    for low, high in zip(lows, highs, strict=True):
        is_open = np.isneginf(low) & np.isposinf(high)
        passes = {
            "intersects": (own_low <= high) & (low <= own_high) | is_open,
            "within": (low <= own_low) & (own_high <= high) | is_open,
            "contains": (own_low <= low) & (high <= own_high),
        }[relation]
        found.append(ids[passes.all(axis=1)].tolist())
    return found


def listed(listing):
    return [listing.ids[start:stop].tolist() for start, stop in itertools.pairwise(listing.starts)]
