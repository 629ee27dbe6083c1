import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import impute, neighbors
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk

NEIGHBORS = [name for name in nk.__all__ if hasattr(neighbors, name)]
WEIGHT_IS_NO_COPY = (
    "A row of weight 2 holds one of the k seats with a double vote, where two copies hold two."
)


def exceptions(estimator):
    if not type(estimator).__name__.startswith(("KNeighborsClassifier", "KNeighborsRegressor", "Auto")):
        return {}
    return {
        f"check_sample_weight_equivalence_on_{form}_data": WEIGHT_IS_NO_COPY for form in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        nk.AutoKNNClassifier(),
        nk.AutoKNNRegressor(),
        nk.KNeighborsClassifier(),
        nk.KNeighborsRegressor(),
        # The checks predict far from their training rows, where the default radius holds no voter.
        nk.RadiusNeighborsClassifier(np.inf, weights="distance"),
        nk.RadiusNeighborsRegressor(np.inf, weights="distance"),
        nk.NearestNeighbors(),
        nk.KNeighborsTransformer(),
        nk.RadiusNeighborsTransformer(),
        nk.KNNImputer(),
    ],
    expected_failed_checks=exceptions,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", [*NEIGHBORS, "KNNImputer"])
def test_parameters_and_defaults_are_scikit_learns(name):
    theirs = (getattr(neighbors, name, None) or getattr(impute, name))().get_params()
    ours = getattr(nk, name)().get_params()
    additions = {key: None for key in ("class_weight", "n_jobs") if key in ours}
    assert ours == theirs | additions | {"metric": "auto", "device": "cpu"}


@pytest.mark.parametrize("name", NEIGHBORS)
def test_a_pickled_model_of_a_mixed_table_finds_the_same_neighbours(name):
    rows = {"size": [1, 2, 4, 8, None, 32], "colour": ["red", "red", "blue", None, "green", "green"]}
    model = getattr(nk, name)().fit(rows, [0, 0, 1, 1, 2, 2])
    method = "kneighbors_graph" if hasattr(model, "kneighbors") else "radius_neighbors_graph"
    graphs = [
        getattr(each, method)(rows, mode="distance") for each in (model, pickle.loads(pickle.dumps(model)))
    ]
    assert model.effective_metric_ == "gower"
    assert graphs[0].count_nonzero()
    assert_array_equal(graphs[0].toarray(), graphs[1].toarray())
