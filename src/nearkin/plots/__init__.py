"""Pictures of an evaluation, drawn with Matplotlib.

Each function draws on the axes `ax`, or on a new pyplot figure without it, and returns the axes. None
changes Matplotlib's settings. Labels are drawn as they are, never read as mathematics.
"""

from nearkin.plots.classes import calibration, confusion, gains, lift
from nearkin.plots.models import importance, score_against_k
from nearkin.plots.rows import actual_against_predicted, residuals, row_map

__all__ = [
    "actual_against_predicted",
    "calibration",
    "confusion",
    "gains",
    "importance",
    "lift",
    "residuals",
    "row_map",
    "score_against_k",
]
