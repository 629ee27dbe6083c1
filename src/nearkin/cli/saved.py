"""Saved models, where a command takes one in place of a table."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from nearkin.cli.options import Goal, Source
from nearkin.loading import load
from nearkin.saving.container import MAGIC

if TYPE_CHECKING:
    from nearkin.learning.models import Model


def is_saved(path: Path) -> bool:
    """Whether `save` wrote this file. A pipe is never looked into, which would use up its first bytes."""
    if not path.expanduser().is_file():
        return False
    with path.expanduser().open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def load_model(source: Source, goal: Goal) -> "Model":
    """Open a model that predicts a column, and refuse the options that its fit has settled."""
    model = as_model(load(source.file), source.file)
    settled = vars(goal) | vars(goal.distance) | {"kind": source.kind, "ignore": source.ignore}
    del settled["distance"]
    if goal.target and model.target_column and model.whole_schema.resolve(goal.target) == model.target_name:
        del settled["target"]
    for name, value in settled.items():
        if value is not None:
            option = "-k" if name == "k" else f"--{name}"
            raise ValueError(
                f"{option} was settled when {source.file} was fitted. Leave it out, or fit again."
            )
    return model


def as_model(saved: Any, path: Path) -> "Model":
    """What was loaded from `path`, if it predicts one column."""
    from nearkin.learning.models import Model

    if isinstance(saved, Model):
        return saved
    from nearkin.learning.models.estimators import model_of  # which loads scikit-learn

    if (model := model_of(saved)) is None:
        raise ValueError(
            f"{path} holds a saved {type(saved).__name__}, which does not predict one column by a vote of "
            "k neighbours. Make a model with `nearkin fit`."
        )
    return model
