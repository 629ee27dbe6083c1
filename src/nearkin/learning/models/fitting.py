"""Fitting whatever the caller leaves open: the distance, k or the vote."""

from dataclasses import replace

from nearkin.learning.models.base import Model, TargetColumn, numbered_as_in
from nearkin.learning.models.examples import Examples
from nearkin.learning.models.plain import PlainModel
from nearkin.learning.predictor import Predictor, Progress
from nearkin.learning.roster import Roster
from nearkin.learning.targets import Target
from nearkin.learning.tuning import MAX_HELD_OUT, Vote, choose_vote
from nearkin.measures import Metric
from nearkin.search import FixedIndex, chosen_device
from nearkin.search.arguments import checked_count
from nearkin.tables import ColumnSpec, Table


def tuning_steps(k: int | None, n_rows: int) -> int:
    """Return how many steps a fit reports to its `progress`."""
    return min(n_rows, MAX_HELD_OUT) if k is None else 0


def fit_model(
    features: Table,
    target: Target,
    metric: Metric | None = None,
    k: int | None = None,
    votes: str | None = None,
    progress: Progress = None,
) -> Model:
    """Learn the distance and the vote, unless any part of them is given. The distance is then Gower's.

    >>> from nearkin.tables import as_table
    >>> model = fit_model(as_table({"size": [1, 2, 8, 9]}), Target.of_labels(list("aabb")), k=1)
    >>> model, model.predict({"size": [7, None]}).tolist()
    (<Model from 4 rows, k=1 uniform>, ['b', None])
    """
    if metric is None and k is None and votes is None:
        return _learn_distance(features, target, progress)
    k = None if k is None else checked_count(k, len(features))
    index = FixedIndex(features, metric=metric or "gower", device=chosen_device())
    if k is None:
        vote = choose_vote(Predictor(index, target), [votes] if votes else [], progress)
    else:
        vote = Vote(k, votes or "uniform")
    return PlainModel(Roster.of(index, (target,)), None, vote, (features,))


def of_examples(model: Model, examples: Examples) -> Model:
    """Return a model that was fitted on these examples, knowing their target's column and their numbers."""
    position = examples.whole.names.index(examples.name)
    column = TargetColumn(position, ColumnSpec.fit(examples.name, examples.whole.profile(position)))
    return replace(model, roster=numbered_as_in(examples, model.roster), target_column=column)


def _learn_distance(features: Table, target: Target, progress: Progress) -> Model:
    # These load SciPy, which a given distance does without.
    from nearkin.learning.auto.choosing import STEPS
    from nearkin.learning.auto.precedents import Precedents
    from nearkin.learning.models.learned import LearnedModel

    step = tuning_steps(None, len(features)) // STEPS
    return LearnedModel.fit(
        Roster.of(Precedents.fit(features), (target,)), None, lambda: progress and progress(step)
    )
