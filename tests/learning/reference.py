"""The voting rules, one query and one row at a time."""

from collections import defaultdict
from fractions import Fraction

import numpy as np

POWERS = {"uniform": 0, "distance": 1, "distance_squared": 2}


def manhattan(rows, query):
    return np.abs(rows - query).sum(axis=1)


def votes(distances, k, weights):
    """Each voting row's weight, as an exact fraction. The distances must be free of rounding."""
    known = {row: Fraction(distance) for row, distance in enumerate(distances) if not np.isnan(distance)}
    k = min(k, len(known))
    kth = sorted(known.values())[k - 1]
    nearer = [row for row in known if known[row] < kth]
    tied = [row for row in known if known[row] == kth]
    seats = dict.fromkeys(nearer, Fraction(1)) | dict.fromkeys(tied, Fraction(k - len(nearer), len(tied)))
    power = POWERS[weights]
    exact = {row: seat for row, seat in seats.items() if known[row] == 0}
    if power and exact:
        return exact
    return {row: seat / known[row] ** power for row, seat in seats.items()}


def mean(distances, values, k, weights):
    cast = votes(distances, k, weights)
    return float(sum(vote * Fraction(values[row]) for row, vote in cast.items()) / sum(cast.values()))


def shares(distances, labels, k, weights):
    cast = votes(distances, k, weights)
    totals = defaultdict(Fraction)
    for row, vote in cast.items():
        totals[labels[row]] += vote / sum(cast.values())
    return totals


def winner(distances, labels, k, weights):
    cast = votes(distances, k, weights)

    def standing(label):
        own = {row: vote for row, vote in cast.items() if labels[row] == label}
        total = sum(own.values())
        mean_distance = sum(vote * Fraction(distances[row]) for row, vote in own.items()) / total
        return -total, mean_distance, min(distances[row] for row in own), -list(labels).count(label), label

    return min({labels[row] for row in cast}, key=standing)
