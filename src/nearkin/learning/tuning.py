"""Choosing k and the weighting by leave-one-out, from one search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin.learning.ballots import Integers, cast_ballots, clearly_less
from nearkin.learning.predictor import Predictor, Progress
from nearkin.learning.weightings import WEIGHTINGS, Floats, as_weighting

# The loss is nearly flat between steps of this size, and a finer ladder mostly fits noise.
K_LADDER = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 75, 100)
MAX_HELD_OUT = 10_000
MAX_ENTRIES = 2 * MAX_HELD_OUT * K_LADDER[-1]


class Vote(NamedTuple):
    """How many neighbours vote, and the name of their weighting."""

    k: int
    weights: str


def choose_vote(predictor: Predictor, weightings: Sequence[str] = (), progress: Progress = None) -> Vote:
    """Return the vote that best predicts each of the predictor's rows from the other rows.

    The loss is the Brier score for classes and the squared error for numbers: unlike accuracy, these
    move with every vote. A tie goes to the smaller k, then to the earlier weighting; by default all
    weightings are tried. Past `MAX_HELD_OUT` rows a seeded sample is held out, so time stays linear.
    """
    names = list(weightings or WEIGHTINGS)
    ks = [k for k in K_LADDER if k < len(predictor.index)]
    if not ks:
        return Vote(1, names[0])
    rows = np.arange(len(predictor.index))
    if len(rows) > MAX_HELD_OUT:
        rows = np.sort(np.random.default_rng(0).choice(len(rows), MAX_HELD_OUT, replace=False))
    losses = leave_one_out_losses(predictor, rows, ks, names, progress)
    best_k, best_name = np.argwhere(~clearly_less(losses.min(keepdims=True), losses))[0]
    return Vote(ks[best_k], names[best_name])


def leave_one_out_losses(
    predictor: Predictor,
    rows: Integers,
    ks: Sequence[int],
    weightings: Sequence[str],
    progress: Progress = None,
) -> Floats:
    """Return the total loss over some rows for each k (down) and weighting (across).

    The neighbourhoods for the largest k contain those for every smaller one, ties included. A row that
    ties with thousands of others is dear to score, and scores alike for every k. Such rows come last,
    and are left out once the neighbourhoods hold `MAX_ENTRIES` in all.
    """
    outcomes = predictor.outcomes
    losses = np.zeros((len(ks), len(weightings)))
    entries = 0
    for batch in predictor.index.neighborhoods(k=max(ks), rows=rows, progress=progress)[1]:
        for totals, k in zip(losses, ks, strict=True):
            for ballots in cast_ballots(batch, k, outcomes.breadth, held_out=rows):
                totals += outcomes.losses(ballots, [as_weighting(name) for name in weightings])
        entries += len(batch.ids)
        if entries > MAX_ENTRIES:
            break
    return losses
