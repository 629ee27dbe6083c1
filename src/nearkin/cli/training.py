"""What the commands that learn share: a file split into rows and a target, and a model of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from click import BadParameter

from nearkin.cli.inputs import pairs, read_source
from nearkin.cli.measuring import check_k, choose_metric, describe_columns, describe_measure
from nearkin.cli.notes import counted, listed, note
from nearkin.cli.options import Distance, Goal, Source
from nearkin.learning.judging.leaks import Leak, find_leaks
from nearkin.learning.models import Examples, Model, fit_model, of_examples
from nearkin.learning.models.plain import PlainModel
from nearkin.learning.polls import Progress
from nearkin.learning.targets import Target
from nearkin.measures import Metric, fit_metric
from nearkin.tables import Table, label
from nearkin.tables.names import locate


class Settings(NamedTuple):
    """What the options fix of a model. With none of it, the distance and the vote are learned."""

    metric: Metric | None
    k: int | None
    votes: str | None

    def fit(self, features: Table, target: Target, progress: Progress) -> Model:
        if self.k is not None:
            check_k(self.k, len(features))
        return fit_model(features, target, *self, progress)

    def fit_all(self, examples: Examples, progress: Progress) -> Model:
        return of_examples(self.fit(examples.features, examples.target, progress), examples)


def read_settings(goal: Goal) -> tuple[str, Settings]:
    """The target's name, and what the options fix."""
    if goal.target is None:
        raise BadParameter("say which column to predict, with --target COL")
    is_plain = (goal.distance, goal.k, goal.votes) != (Distance(), None, None)
    return goal.target, Settings(choose_metric(goal.distance) if is_plain else None, goal.k, goal.votes)


def read_examples(source: Source, goal: Goal) -> tuple[Examples, Settings]:
    """Read the source, and split off its target."""
    name, settings = read_settings(goal)
    metric, whole = settings.metric or "gower", read_source(source)
    examples = Examples.of(whole, name, goal.task)
    check_unweighted(goal, whole.names)
    if len(examples.rows) < len(whole):
        try:
            fit_metric(metric, examples.features)
        except ValueError:
            fit_metric(metric, whole.drop([examples.name]))  # Raises with the row numbered as in the file.
            raise
    return examples, settings


def check_unweighted(goal: Goal, names: Sequence[Any]) -> None:
    """Refuse a weight for the target, which is one of the columns of these names."""
    weighted = [locate(name, names) for name, _ in pairs(goal.distance.weight, "--weight", "age=2")]
    if weighted and (at := locate(goal.target, names)) in weighted:
        raise ValueError(
            f"The target {names[at]!r} takes no part in the distance, so it cannot have a weight."
        )


def describe_target(examples: Examples, leaks: list[Leak] | None = None) -> None:
    """Note how the target was understood, which rows lack it, and which columns may give it away."""
    describe_task(examples.name, examples.target)
    if left_out := examples.left_out.tolist():
        note(f"Left out {counted(len(left_out), 'row')} with no {examples.name}: row {listed(left_out)}.")
    for leak in find_leaks(examples.whole, examples.name) if leaks is None else leaks:
        note(f"Possible leak: {leak}")


def describe_model(model: Model, examples: Examples | None = None, was_tuned: bool = False) -> None:
    """Note a model's distance, target and vote. `examples` are those of one that was just fitted."""
    if isinstance(model, PlainModel):
        describe_measure(model.measure)
    else:
        describe_columns(model.schema, "Learned distance")
    if examples:
        describe_target(examples)
    else:
        describe_task(model.target_name, model.target)
    if isinstance(model, PlainModel):
        how = "Chosen by leave-one-out:" if was_tuned else "Using"
        note(f"{how} -k {model.k} --votes {model.vote.weights}.")
        return
    note(f"Chosen on held-out rows: {model.learned.choice}.")  # type: ignore[attr-defined]
    if leading := [f"{name} {share:.0%}" for name, share in (model.importances or {}).items() if share]:
        note(f"Most important: {listed(leading)}.")


def describe_task(name: Any, target: Target) -> None:
    name = "the target" if name is None else name
    if target.classes is None:
        note(f"Predicting {name} as a number (--task regression).")
    else:
        classes = listed([*map(label, target.classes.tolist())])
        note(f"Predicting {name} as a class (--task classification): {classes}.")
