"""Familiarity: a query's distance to its nearest rows, ranked among the rows' own such distances."""

import numpy as np

from nearkin.learning.weightings import Floats

#: A row's remoteness is its mean distance to at most this many others.
MOST_NEIGHBORS = 5


def rank_remoteness(remoteness: Floats, usual: Floats) -> Floats:
    """Return for each query the share of the sorted `usual` ones that are as remote, counting itself.

    Beyond the furthest it keeps falling, with the square of the distance.

    >>> rank_remoteness(np.array([0.5, 2, 6]), usual=np.array([1.0, 2, 3]))
    array([1.    , 0.75  , 0.0625])
    """
    shares = (1 + len(usual) - usual.searchsorted(remoteness * (1 - 1e-12))) / (len(usual) + 1)
    furthest = usual.max(initial=0)
    nearness = np.divide(furthest, remoteness, out=np.ones(len(remoteness)), where=remoteness > furthest)
    scores: Floats = shares * nearness**2
    return scores
