"""Scoring subsets of columns by correlation: good columns predict the target, but not each other."""

import math
from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.selection.features import Features
from nearkin.learning.selection.search import Subset
from nearkin.learning.weightings import Floats
from nearkin.measures.statistics import ratio


class Variable(NamedTuple):
    """Numbers, centred and of length 1; or the codes of categories, with the count of each."""

    values: Array
    counts: Array | None = None

    @classmethod
    def of(cls, values: Array, is_nominal: bool) -> Self:
        """A gap becomes one more category, or the mean of the numbers, which weakens their correlations."""
        if is_nominal:
            return cls(*np.unique(values, return_inverse=True, return_counts=True)[1:])
        known = ~np.isnan(values)
        centred = np.where(known, values - values[known].sum() / max(1, known.sum()), 0.0)
        return cls(ratio(centred, np.sqrt(centred @ centred)))

    @property
    def freedom(self) -> int:
        return 1 if self.counts is None else len(self.counts) - 1


def association(one: Variable, other: Variable) -> float:
    """Return Pearson's |r|, the correlation ratio or Cramér's V, as the kinds require, from 0 to 1.

    Each is the root of a sum of squared canonical correlations over the most that the sum can be. What
    chance alone would give is taken off both, or a column with a level for each row would predict anything.
    """
    if one.counts is None:
        one, other = other, one
    if one.counts is None:
        shared = (one.values @ other.values) ** 2
    elif other.counts is None:
        shared = (np.bincount(one.values, other.values) ** 2 / one.counts).sum()
    else:
        pairs, counts = np.unique(one.values * len(other.counts) + other.values, return_counts=True)
        firsts, seconds = np.divmod(pairs, len(other.counts))
        shared = (counts**2 / (one.counts[firsts] * other.counts[seconds])).sum() - 1
    chance = one.freedom * other.freedom / (len(one.values) - 1)
    most = min(one.freedom, other.freedom)
    return math.sqrt(min(1, max(0, shared - chance) / (most - chance))) if most > chance else 0.0


class Merit:
    """A scorer: the sum of the columns' associations with the target, over the root of all among them.

    That is the correlation which the sum of the standardised columns would have with the target.
    """

    def __init__(self, features: Features) -> None:
        self._variables = list(map(Variable.of, features.columns, features.nominal))
        target = Variable.of(features.target.values, features.target.classes is not None)
        self._relevance = np.array([association(variable, target) for variable in self._variables])
        self._overlaps: dict[int, Floats] = {}

    def __call__(self, subset: Subset, columns: Subset) -> Floats:
        members, changes = list(subset), list(columns)
        with_subset = sum(map(self._overlap, subset), np.zeros(len(self._variables)))
        signs = np.where(np.isin(changes, members), -1, 1)
        relevance = self._relevance[members].sum() + signs * self._relevance[changes]
        redundancy = with_subset[members].sum() + 2 * signs * with_subset[changes] + 1
        scores: Floats = relevance / np.sqrt(redundancy)
        return scores

    def _overlap(self, column: int) -> Floats:
        """Return a column's association with every column. A forward search asks for few of these."""
        if column not in self._overlaps:
            overlap = np.array([association(self._variables[column], other) for other in self._variables])
            overlap[column] = 1
            self._overlaps[column] = overlap
        return self._overlaps[column]
