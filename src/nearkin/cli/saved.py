"""Saved models, where a command takes one in place of a table."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nearkin.cli.destinations import check_destination
from nearkin.cli.options import Goal, Source
from nearkin.saving.container import MAGIC
from nearkin.tables.frames import is_from
from nearkin.tables.signatures import first_bytes

if TYPE_CHECKING:
    from nearkin.learning.models import Model


def is_saved(path: Path) -> bool:
    """Whether `save` wrote this file."""
    return first_bytes(path).startswith(MAGIC)


def is_recommender(saved: Any) -> bool:
    """Asking does not import the recommender, which whoever loaded one has done."""
    return is_from("nearkin.learning.recommending.recommender", saved, "Recommender")


def check_model_path(path: Path, inputs: Iterable[Path | None], option: str = "-o") -> None:
    """A model may replace an older one, but no other file: -o names a result in the other commands."""
    check_destination(path, inputs, option)
    if path.is_file() and path.stat().st_size and not is_saved(path):
        raise ValueError(f"{path} exists, and is not a model. Give {option} another name, such as model.nk.")


def refuse_settled(options: dict[str, Any], path: Path) -> None:
    """Refuse any of these options that was given, since a saved model's fit has decided it."""
    for name, value in options.items():
        if value is not None:
            option = "-k" if name == "k" else f"--{name.replace('_', '-')}"
            raise ValueError(f"{option} was settled when {path} was fitted. Leave it out, or fit again.")


def checked_model(saved: Any, source: Source, goal: Goal) -> "Model":
    """What was loaded from the source, if it predicts a column and no option contradicts its fit."""
    model = as_model(saved, source.file)
    settled = vars(goal) | vars(goal.distance) | {"kind": source.kind, "ignore": source.ignore}
    del settled["distance"]
    if goal.target and model.target_column and model.whole_schema.resolve(goal.target) == model.target_name:
        del settled["target"]
    refuse_settled(settled, source.file)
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
