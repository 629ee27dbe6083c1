"""Plots with a dot for each row."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from nearkin.learning.targets import Target
from nearkin.plots.style import (
    BLUE,
    CLASS_COLOURS,
    MUTED,
    REFERENCE,
    WASH,
    add_legend,
    prepared,
    short_number,
    spelled,
)

_MOST_DOTS = 750


def residuals(actual: ArrayLike, predicted: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw each row's error against its prediction. Of many rows, a seeded sample is drawn."""
    truth, guesses = _numbers(actual, predicted)
    ax = _against_predictions(guesses, truth - guesses, ax, "Actual minus predicted")
    ax.axhline(0, **REFERENCE)
    return ax


def actual_against_predicted(actual: ArrayLike, predicted: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw each row's outcome against its prediction. Of many rows, a seeded sample is drawn."""
    truth, guesses = _numbers(actual, predicted)
    ax = _against_predictions(guesses, truth, ax, "Actual")
    ax.axline((guesses[0], guesses[0]), slope=1, **REFERENCE)
    return ax


def _numbers(actual: ArrayLike, predicted: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    truth, guesses = Target.of_numbers(actual).values, Target.of_numbers(predicted).values
    if len(truth) != len(guesses) or not len(truth):
        raise ValueError(f"There are {len(truth):,} outcomes and {len(guesses):,} predictions to pair.")
    return truth, guesses


def _against_predictions(guesses: NDArray[Any], heights: NDArray[Any], ax: Axes | None, name: str) -> Axes:
    rows = np.random.default_rng(0).permutation(len(guesses))[:_MOST_DOTS]
    sample = f" ({len(rows):,} of {len(guesses):,} rows)" * (len(rows) < len(guesses))
    ax = prepared(ax, f"Predicted{sample}", name, "both")
    ax.scatter(guesses[rows], heights[rows], color=BLUE, **_dots(len(rows), 0.35))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(short_number)
    return ax


def row_map(points: ArrayLike, outcomes: Any, ax: Axes | None = None) -> Axes:
    """Draw rows at their two coordinates. Outcomes get a colour scale if floats, else a legend."""
    ax = prepared(ax, "", "", None)
    x, y = np.asarray(points).T
    dots = _dots(len(x), 0.75)
    if np.asarray(outcomes).dtype.kind == "f":
        # A few extreme outcomes would use up the whole scale.
        low, high = np.nanquantile(outcomes, [0.02, 0.98])
        drawn = ax.scatter(x, y, c=outcomes, cmap="viridis", vmin=low, vmax=high, **dots)
        bar = ax.figure.colorbar(drawn, ax=ax, shrink=0.8, aspect=28)
        bar.ax.yaxis.set_major_formatter(short_number)
        bar.ax.tick_params(length=0, labelcolor=MUTED)
        bar.ax.spines[:].set_visible(False)
    else:
        codes, classes = Target.of_labels(outcomes)
        assert classes is not None
        common = (-np.bincount(codes)).argsort(kind="stable")[: len(CLASS_COLOURS)]
        groups = [(codes == code, colour) for code, colour in zip(common, CLASS_COLOURS, strict=False)]
        labels = spelled(classes[common].tolist())
        if len(common) < len(classes):
            groups.append((~np.isin(codes, common), "#c3c9d1"))
            labels.append("(other)")
        add_legend(
            ax, [ax.scatter(x[rows], y[rows], color=colour, **dots) for rows, colour in groups], labels
        )
    ax.set(xticks=[], yticks=[], facecolor=WASH)
    ax.set_aspect("equal", adjustable="datalim")
    return ax


def _dots(count: int, alpha: float) -> dict[str, Any]:
    size, alpha = (20, alpha) if count > 150 else (36, 0.8)
    return {"s": size, "alpha": alpha, "linewidths": 0}
