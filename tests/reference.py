"""Slow, obvious formulas, which share no code with the product."""

import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np


def euclidean(x, y):
    return math.hypot(*(float(a) - float(b) for a, b in zip(x, y, strict=True)))


def manhattan(x, y):
    return sum(sorted(abs(float(a) - float(b)) for a, b in zip(x, y, strict=True)))


def minkowski(x, y, p):
    total = sum(abs(Decimal(a) - Decimal(b)) ** Decimal(p) for a, b in zip(x, y, strict=True))
    return float(total ** (1 / Decimal(p)))


def _exactly(row):
    return [Fraction(float(value)) for value in row]


def canberra(x, y):
    return float(
        sum(abs(a - b) / (abs(a) + abs(b)) for a, b in zip(_exactly(x), _exactly(y), strict=True) if a or b)
    )


def braycurtis(x, y):
    x, y = _exactly(x), _exactly(y)
    return float(sum(abs(a - b) for a, b in zip(x, y, strict=True)) / (sum(x) + sum(y) or 1))


def tanimoto(x, y):
    x, y = _exactly(x), _exactly(y)
    dot, squares = sum(a * b for a, b in zip(x, y, strict=True)), sum(value * value for value in x + y)
    return float(1 - dot / (squares - dot)) if squares else 0.0


def jensenshannon(x, y):
    with localcontext(prec=60):
        x, y = ([Decimal(value) / sum(map(Decimal, row)) for value in row] for row in (x, y))
        terms = (p * (2 * p / (a + b)).ln() for a, b in zip(x, y, strict=True) for p in (a, b) if p)
        return float(abs(sum(terms) / 2).sqrt())


def nan_euclidean(x, y):
    shared = ~np.isnan(x) & ~np.isnan(y)
    return euclidean(x[shared], y[shared]) * math.sqrt(len(x) / shared.sum()) if shared.any() else math.nan


def weighted_matching(x, y, alpha):
    return alpha * np.sum(x != y) / (np.sum(x == y) + alpha * np.sum(x != y))


def weighted_jaccard(x, y, alpha):
    return alpha * np.sum(x != y) / (np.sum(x * y) + alpha * np.sum(x != y) or 1)


def mean_with_ties(distances, k):
    """The mean position of the k nearest, where those tied with the k-th share what is left of the vote."""
    kth = np.sort(distances)[k - 1]
    tied = np.isclose(distances, kth, rtol=1e-12, atol=0)
    nearer = np.flatnonzero((distances < kth) & ~tied)
    return (nearer.sum() + (k - len(nearer)) * np.flatnonzero(tied).mean()) / k


def gower_matrix(queries, rows, kinds, weights):
    """From arrays of numbers, with NaN for gaps."""
    total, counted, shared = np.zeros((3, len(queries), len(rows)))
    for column, (kind, weight) in enumerate(zip(kinds, weights, strict=True)):
        x, y = queries[:, column, None], rows[:, column]
        both = ~np.isnan(x) & ~np.isnan(y)
        if kind != "numeric":
            term = x != y
        elif both.any() and np.nanmax(y) > np.nanmin(y):
            term = np.abs(x - y) / (np.nanmax(y) - np.nanmin(y))
        else:
            term = 0
        total += weight * np.where(both, term, 0)
        counted += weight * (both & ~((kind == "asymmetric") & (x == 0) & (y == 0)))
        shared += both * (weight > 0)
    return np.where(shared > 0, total / np.where(counted > 0, counted, 1), np.nan)


def nearest(matrix, k):
    """The k least distances of each row and their positions: ties by position, NaN last."""
    ids = matrix.argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(matrix, ids, axis=1), ids
