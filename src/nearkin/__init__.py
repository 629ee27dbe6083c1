"""Exact nearest rows, and predictions from them, on any table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearkin import measures, plots
    from nearkin.learning.auto.estimators import AutoKNNClassifier, AutoKNNRegressor
    from nearkin.learning.estimators.graphs import (
        KNeighborsTransformer,
        NearestNeighbors,
        RadiusNeighborsTransformer,
    )
    from nearkin.learning.estimators.imputer import KNNImputer
    from nearkin.learning.estimators.nearest import KNeighborsClassifier, KNeighborsRegressor
    from nearkin.learning.estimators.projection import PCA
    from nearkin.learning.estimators.radius import RadiusNeighborsClassifier, RadiusNeighborsRegressor
    from nearkin.learning.judging.confusion import confusion_table
    from nearkin.learning.judging.leaks import find_leaks
    from nearkin.learning.judging.propensity import calibration_table, lift_table
    from nearkin.learning.recommending.recommender import Recommender
    from nearkin.learning.selection.estimator import FeatureSelector
    from nearkin.loading import load
    from nearkin.measures import conversions
    from nearkin.report import Evaluation, evaluate
    from nearkin.search import Index, binary_counts, check_laws, distance, pairwise, similarity
    from nearkin.tables import IgnoredColumnWarning, Table, read_table

__version__ = "0.1.0"

__all__ = [
    "PCA",
    "AutoKNNClassifier",
    "AutoKNNRegressor",
    "Evaluation",
    "FeatureSelector",
    "IgnoredColumnWarning",
    "Index",
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "Recommender",
    "Table",
    "binary_counts",
    "calibration_table",
    "check_laws",
    "confusion_table",
    "conversions",
    "distance",
    "evaluate",
    "find_leaks",
    "lift_table",
    "load",
    "measures",
    "pairwise",
    "plots",
    "read_table",
    "similarity",
]

# Numba and scikit-learn take most of a second each to import, so a name loads on first use.
_MODULES = {"measures": "measures", "conversions": "measures.conversions", "plots": "plots"}
_HOMES = {
    "AutoKNNClassifier": "learning.auto.estimators",
    "AutoKNNRegressor": "learning.auto.estimators",
    "Evaluation": "report",
    "FeatureSelector": "learning.selection.estimator",
    "IgnoredColumnWarning": "tables",
    "Index": "search",
    "KNNImputer": "learning.estimators.imputer",
    "KNeighborsClassifier": "learning.estimators.nearest",
    "KNeighborsRegressor": "learning.estimators.nearest",
    "KNeighborsTransformer": "learning.estimators.graphs",
    "NearestNeighbors": "learning.estimators.graphs",
    "PCA": "learning.estimators.projection",
    "RadiusNeighborsClassifier": "learning.estimators.radius",
    "RadiusNeighborsRegressor": "learning.estimators.radius",
    "RadiusNeighborsTransformer": "learning.estimators.graphs",
    "Recommender": "learning.recommending.recommender",
    "Table": "tables",
    "binary_counts": "search",
    "calibration_table": "learning.judging.propensity",
    "check_laws": "search",
    "confusion_table": "learning.judging.confusion",
    "distance": "search",
    "evaluate": "report",
    "find_leaks": "learning.judging.leaks",
    "lift_table": "learning.judging.propensity",
    "load": "loading",
    "pairwise": "search",
    "read_table": "tables",
    "similarity": "search",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"nearkin.{_MODULES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"nearkin.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
