"""The saved forms of fitted estimators.

An estimator is saved as its public name and parameters, and what its fit decided. Whatever follows from
those, such as tallies of votes and the indexes of a learned space, is made again on loading.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin.learning import saved_parts
from nearkin.learning.auto.estimators import AutoKNNClassifier, AutoKNNRegressor
from nearkin.learning.decomposition import Centring
from nearkin.learning.donors import Donors
from nearkin.learning.estimators.graphs import (
    KNeighborsTransformer,
    NearestNeighbors,
    RadiusNeighborsTransformer,
)
from nearkin.learning.estimators.imputer import KNNImputer
from nearkin.learning.estimators.keeping import Keeper
from nearkin.learning.estimators.nearest import KNeighborsClassifier, KNeighborsRegressor
from nearkin.learning.estimators.projection import PCA
from nearkin.learning.estimators.radius import RadiusNeighborsClassifier, RadiusNeighborsRegressor
from nearkin.learning.estimators.voting import Classifier
from nearkin.learning.fillers import Filler
from nearkin.learning.selection.estimator import FeatureSelector
from nearkin.learning.selection.search import Step, Steps
from nearkin.measures.inputs import as_schema
from nearkin.saving import Form, by_attributes
from nearkin.saving.forms import Fields
from nearkin.search import chosen_device


def _estimator(kind: Any, derive: Callable[[Any], None], **attributes: str) -> Form:
    """`attributes` maps each field to an attribute, and `derive` sets all the other attributes from those."""

    def split(model: Any) -> Fields:
        parameters = model.get_params(deep=False)
        parameters.pop("device", None)  # so that the file opens on any machine
        if isinstance(parameters.get("random_state"), np.random.RandomState | np.random.Generator):
            parameters["random_state"] = None  # no estimator draws from it
        fields = {field: getattr(model, attribute) for field, attribute in attributes.items()}
        return {"parameters": parameters, "output": getattr(model, "_sklearn_output_config", None), **fields}

    def join(parameters: Fields, output: Fields | None, **fields: Any) -> Any:
        model = kind(**parameters)
        if hasattr(model, "device"):
            model.device = chosen_device()
        for field, value in fields.items():
            setattr(model, attributes[field], value)
        derive(model)
        return model.set_output(**output) if output else model

    return Form(f"model.{kind.__name__}", kind, split, join)


def _derive_keeper(model: Any) -> None:
    Keeper._adopt(model, model._roster)


def _derive_graph(model: Any) -> None:
    _derive_keeper(model)
    model._n_features_out = model.n_samples_fit_


def _derive_voters(model: Any) -> None:
    """The votes are the saved ones, since the parameters that gave them may have been set anew."""
    if isinstance(model, AutoKNNClassifier | AutoKNNRegressor):
        model._seat_learned(model._learned, model._roster, model._votes)
    else:
        model._seat(model._roster, model._votes)
    _derive_keeper(model)
    if isinstance(model, Classifier):
        model._remember_classes()
    if isinstance(model, RadiusNeighborsClassifier):
        model.outlier_label_ = model._choices and [labels[-1] for labels in model._choices]


def _derive_imputer(model: Any) -> None:
    model._schema = schema = as_schema(model._index.measure.layout)
    model._used = [schema.names.index(spec.name) for spec in schema.used]
    model._describe(model._index.measure)


def _derive_selector(model: Any) -> None:
    schema, chosen = model._schema, model.steps_.chosen
    model.selected_, model.score_ = list(chosen.columns), chosen.score
    model.support_ = np.array([name in model.selected_ for name in schema.names])
    model._remember_columns(schema.names, schema.named)


def _derive_pca(model: Any) -> None:
    model.n_components_ = model._n_features_out = len(model.components_)
    model._remember_layout(model._layout)


def _split_steps(steps: Steps) -> Fields:
    return {"steps": list(steps), "direction": steps.direction, "chosen": steps.index(steps.chosen)}


def _join_steps(steps: list[Step], direction: Any, chosen: int) -> Steps:
    joined = Steps(steps)
    joined.direction, joined.chosen = direction, steps[chosen]
    return joined


_LABELS = {"roster": "_roster", "votes": "_votes", "target_names": "_target_names"}
_NUMBERS = _LABELS | {"has_2d_target": "outputs_2d_"}

FORMS = (
    *saved_parts.FORMS,
    _estimator(NearestNeighbors, _derive_keeper, roster="_roster"),
    _estimator(KNeighborsTransformer, _derive_graph, roster="_roster"),
    _estimator(RadiusNeighborsTransformer, _derive_graph, roster="_roster"),
    _estimator(KNeighborsClassifier, _derive_voters, **_LABELS),
    _estimator(KNeighborsRegressor, _derive_voters, **_NUMBERS),
    _estimator(RadiusNeighborsClassifier, _derive_voters, **_LABELS, labels_with_outlier="_choices"),
    _estimator(RadiusNeighborsRegressor, _derive_voters, **_NUMBERS),
    _estimator(AutoKNNClassifier, _derive_voters, **_LABELS, learned="_learned"),
    _estimator(AutoKNNRegressor, _derive_voters, **_NUMBERS, learned="_learned"),
    _estimator(
        KNNImputer,
        _derive_imputer,
        index="_index",
        columns="_columns",
        empty="_empty",
        flagged="_flagged",
        kept="_kept",
    ),
    by_attributes("imputer.column", Filler, "donors levels cells"),
    by_attributes("imputer.donors", Donors, "rows target"),
    _estimator(
        FeatureSelector,
        _derive_selector,
        schema="_schema",
        steps="steps_",
        task="task_",
        n_neighbors="n_neighbors_",
    ),
    Form("selector.steps", Steps, _split_steps, _join_steps),
    by_attributes("selector.step", Step, "columns score added removed"),
    _estimator(
        PCA,
        _derive_pca,
        columns="_layout",
        centring="_centring",
        deviations="_deviations",
        components="components_",
        variances="explained_variance_",
        variance_shares="explained_variance_ratio_",
        noise_variance="noise_variance_",
        singular_values="singular_values_",
        mean="mean_",
        rows="n_samples_",
    ),
    by_attributes("pca.centring", Centring, "midpoints exponent remainders"),
)
