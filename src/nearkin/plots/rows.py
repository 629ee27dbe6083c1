"""Plots with a dot for each row."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from nearkin.learning.targets import Target
from nearkin.plots.style import (
    BLUE,
    CLASS_COLOURS,
    MUTED,
    REFERENCE,
    add_legend,
    prepared,
    short_number,
    spelled,
)


def residuals(actual: ArrayLike, predicted: ArrayLike, ax: Axes | None = None, most_dots: int = 1500) -> Axes:
    """Draw each row's error against its prediction. Of more than `most_dots`, a seeded sample is drawn."""
    truth, guesses = Target.of_numbers(actual).values, Target.of_numbers(predicted).values
    if len(truth) != len(guesses):
        raise ValueError(f"There are {len(truth):,} outcomes but {len(guesses):,} predictions.")
    rows = np.random.default_rng(0).permutation(len(truth))[:most_dots]
    sample = f" ({len(rows):,} of {len(truth):,} rows)" * (len(rows) < len(truth))
    ax = prepared(ax, f"Predicted{sample}", "Actual minus predicted", "both")
    ax.scatter(guesses[rows], (truth - guesses)[rows], color=BLUE, **_dots(len(rows), 0.4))
    ax.axhline(0, **REFERENCE)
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
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
    return ax


def _dots(count: int, alpha: float) -> dict[str, Any]:
    return (
        {"s": 16, "alpha": alpha, "linewidths": 0}
        if count > 150
        else {"s": 32, "alpha": 0.8, "linewidths": 0}
    )
