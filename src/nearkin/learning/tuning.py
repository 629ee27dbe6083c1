"""Choosing k and the weighting by leave-one-out, from one search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin.learning.ballots import Integers, cast_ballots, clearly_less
from nearkin.learning.predictor import Predictor, Progress
from nearkin.learning.weightings import WEIGHTINGS, Floats, as_weighting
from nearkin.search import Index, Neighborhoods
from nearkin.tables import Table

# The loss is nearly flat between steps of this size, and a finer ladder mostly fits noise.
K_LADDER = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 75, 100)
MAX_HELD_OUT = 10_000


class Vote(NamedTuple):
    """How many neighbours vote, and the name of their weighting."""

    k: int
    weights: str


def choose_vote(
    predictor: Predictor, table: Table, weightings: Sequence[str] = (), progress: Progress = None
) -> Vote:
    """Return the vote that best predicts each row of the predictor's table from the other rows.

    The loss is the Brier score for classes and the squared error for numbers: unlike accuracy, these
    move with every vote. A tie goes to the smaller k, then to the earlier weighting; by default all
    weightings are tried. Past `MAX_HELD_OUT` rows a seeded sample is held out, so time stays linear.
    """
    names = list(weightings or WEIGHTINGS)
    ks = [k for k in K_LADDER if k < len(table)]
    if not ks:
        return Vote(1, names[0])
    rows = np.arange(len(table))
    if len(rows) > MAX_HELD_OUT:
        rows = np.sort(np.random.default_rng(0).choice(len(rows), MAX_HELD_OUT, replace=False))
    losses = leave_one_out_losses(predictor, table, rows, ks, names, progress)
    best_k, best_name = np.argwhere(~clearly_less(losses.min(keepdims=True), losses))[0]
    return Vote(ks[best_k], names[best_name])


def leave_one_out_losses(
    predictor: Predictor,
    table: Table,
    rows: Integers,
    ks: Sequence[int],
    weightings: Sequence[str],
    progress: Progress = None,
) -> Floats:
    """Return the total loss over some rows for each k (down) and weighting (across).

    The neighbourhoods for the largest k contain those for every smaller one, ties included.
    """
    outcomes = predictor.outcomes
    neighborhoods = _among_other_rows(predictor.index, table, rows, max(ks), progress)
    losses = np.zeros((len(ks), len(weightings)))
    for totals, k in zip(losses, ks, strict=True):
        for ballots in cast_ballots(neighborhoods, k, outcomes.breadth, held_out=rows):
            totals += [outcomes.loss(ballots, as_weighting(name)) for name in weightings]
    return losses


def _among_other_rows(
    index: Index, table: Table, rows: Integers, k: int, progress: Progress
) -> Neighborhoods:
    starts, distances, ids, counts = index.neighborhoods(table.take(rows), k=k + 1, progress=progress)
    counts = counts - (ids == index.first_copies[rows].repeat(np.diff(starts)))
    kept = np.flatnonzero(counts)
    return Neighborhoods(kept.searchsorted(starts), distances[kept], ids[kept], counts[kept])
