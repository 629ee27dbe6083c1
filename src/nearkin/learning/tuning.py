"""Choosing k and the weighting by leave-one-out, from one search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin.learning.ballots import Integers, cast_ballots, clearly_less, spread_runs
from nearkin.learning.predictor import Predictor, Progress
from nearkin.learning.weightings import WEIGHTINGS, Floats, as_weighting
from nearkin.search import Index, Neighborhoods
from nearkin.tables import Table

# The loss is nearly flat between steps of this size, and a finer ladder mostly fits noise.
K_LADDER = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 75, 100)
MAX_HELD_OUT = 10_000
MAX_ENTRIES = 2 * MAX_HELD_OUT * K_LADDER[-1]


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

    The neighbourhoods for the largest k contain those for every smaller one, ties included. If
    ties swell them past `MAX_ENTRIES` in all, the rows with the most ties are left out.
    """
    outcomes = predictor.outcomes
    rows, neighborhoods = _among_other_rows(predictor.index, table, rows, max(ks), progress)
    losses = np.zeros((len(ks), len(weightings)))
    for totals, k in zip(losses, ks, strict=True):
        for ballots in cast_ballots(neighborhoods, k, outcomes.breadth, held_out=rows):
            totals += outcomes.losses(ballots, [as_weighting(name) for name in weightings])
    return losses


def _among_other_rows(
    index: Index, table: Table, rows: Integers, k: int, progress: Progress
) -> tuple[Integers, Neighborhoods]:
    """Return the rows that are affordable, and the neighbourhood of each without the row itself."""
    distinct, positions = np.unique(index.first_copies[rows], return_inverse=True)
    if progress:
        progress(len(rows) - len(distinct))
    found = index.neighborhoods(table.take(distinct), k=k + 1, progress=progress)

    # A row that ties with thousands of others is dear to score, and scores alike for every k.
    sizes = np.diff(found.starts)[positions]
    cheapest_first = sizes.argsort(kind="stable")
    affordable = cheapest_first[: sizes[cheapest_first].cumsum().searchsorted(MAX_ENTRIES) + 1]
    rows, positions, sizes = rows[affordable], positions[affordable], sizes[affordable]

    owners, entries = spread_runs(found.starts[positions + 1], sizes)
    counts = found.counts[entries] - (found.ids[entries] == distinct[positions][owners])
    owners, entries, counts = owners[counts > 0], entries[counts > 0], counts[counts > 0]
    starts = owners.searchsorted(np.arange(len(rows) + 1))
    return rows, Neighborhoods(starts, found.distances[entries], found.ids[entries], counts)
