"""Slow, obvious formulas, which share no code with the product."""

import math
from decimal import Decimal

import numpy as np


def euclidean(x, y):
    return math.hypot(*(float(a) - float(b) for a, b in zip(x, y, strict=True)))


def manhattan(x, y):
    return sum(sorted(abs(float(a) - float(b)) for a, b in zip(x, y, strict=True)))


def minkowski(x, y, p):
    total = sum(abs(Decimal(a) - Decimal(b)) ** Decimal(p) for a, b in zip(x, y, strict=True))
    return float(total ** (1 / Decimal(p)))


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
