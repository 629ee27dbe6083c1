"""The two models behind `predict` and `evaluate`: a learned distance, or a given one with a tuned vote."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin.cli.inputs import check_k, describe_columns, describe_measure
from nearkin.cli.notes import listed
from nearkin.cli.options import Goal, Votes
from nearkin.learning.outcomes import Predictions
from nearkin.learning.predictor import Predictor, Progress
from nearkin.learning.targets import Target
from nearkin.learning.tuning import MAX_HELD_OUT, Vote, choose_vote
from nearkin.measures import Metric
from nearkin.search import FixedIndex
from nearkin.tables import Table


class Model(NamedTuple):
    predict: Callable[[Table, Progress], Predictions]
    choice: str
    """The vote and any learned space, in a few words."""
    notes: list[str]
    describe_distance: Callable[[], None]


def tuning_steps(goal: Goal, n_rows: int) -> int:
    """Return how many steps `learn` reports to its progress bar."""
    return min(n_rows, MAX_HELD_OUT) if goal.k is None else 0


def learn(features: Table, target: Target, metric: Metric | None, goal: Goal, progress: Progress) -> Model:
    """Fit whatever the user left open."""
    if metric is None:
        return _learn_distance(features, target, tuning_steps(goal, len(features)), progress)
    if goal.k is not None:
        check_k(goal.k, len(features))
    predictor = Predictor(FixedIndex(features, metric=metric), target)
    if goal.k is not None:
        vote, how = Vote(goal.k, (goal.votes or Votes.uniform).value), "Using"
    else:
        vote = choose_vote(predictor, [goal.votes.value] if goal.votes else [], progress)
        how = "Chosen by leave-one-out:"
    return Model(
        lambda rows, progress: predictor.predict(rows, vote.k, vote.weights, progress),
        f"k={vote.k} {vote.weights}",
        [f"{how} -k {vote.k} --votes {vote.weights}."],
        partial(describe_measure, predictor.index.measure),
    )


def _learn_distance(features: Table, target: Target, steps: int, progress: Progress) -> Model:
    # These load SciPy, which a given distance does without.
    from nearkin.learning.auto.choosing import STEPS
    from nearkin.learning.auto.comparables import Comparables, Learned
    from nearkin.learning.auto.precedents import Precedents

    rows, weights = Precedents.fit(features), np.ones(len(features))
    learned = Learned.fit(rows, target, weights, None, lambda: progress and progress(steps // STEPS))
    choice, importances = learned.choice, learned.choice.importances
    leading = [
        f"{rows.schema.used[at].name} {importances[at]:.0%}"
        for at in (-importances).argsort(kind="stable")
        if importances[at]
    ]
    notes = [f"Chosen on held-out rows: {choice}."] + [f"Most important: {listed(leading)}."] * bool(leading)
    comparables = Comparables(learned, rows, target, weights, None)
    return Model(
        lambda queries, progress: comparables.predict(Precedents.read(queries, rows.schema), progress),
        f"{choice.recipe.name} k={choice.vote.k}",
        notes,
        partial(describe_columns, rows.schema, "Learned distance"),
    )
