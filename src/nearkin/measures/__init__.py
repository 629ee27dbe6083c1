"""What "near" means. Each measure is stated once, as a float64 formula, beside the statistics it fits.

``metric=`` takes a measure's name, one of these objects, or the result of its ``fit``.
"""

from nearkin.measures.base import FittedMeasure, Measure
from nearkin.measures.gower import Gower
from nearkin.measures.names import Metric, fit_metric
from nearkin.measures.norms import Euclidean, Manhattan

__all__ = ["Euclidean", "FittedMeasure", "Gower", "Manhattan", "Measure", "Metric", "fit_metric"]
