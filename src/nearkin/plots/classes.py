"""Plots of predicted classes and their probabilities."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from nearkin.learning.judging.confusion import Confusion
from nearkin.learning.judging.propensity import Lift, Reliability
from nearkin.plots.style import AS_TEXT, BLUE, BLUES, CURVE, INK, REFERENCE, add_legend, prepared, spelled


def lift(table: Lift, ax: Axes | None = None) -> Axes:
    """Draw each group's lift as a bar, likeliest group first."""
    unit = "Tenth" if len(table.rows) == 10 else "Group"
    ax = prepared(ax, f"{unit} of the ranked list, likeliest first", "Lift over the average rate", "y")
    places = np.arange(len(table.rows)) + 1
    bars = ax.bar(places, table.lift, width=0.76, color=[BLUE if x >= 1 else "#a9c2de" for x in table.lift])
    chance = ax.axhline(1, zorder=0.9, **REFERENCE)
    if len(places) <= 12:
        backing = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
        ax.bar_label(bars, fmt="%.1f", padding=3, color=INK, fontsize="small", bbox=backing)
        ax.set_xticks(places)
    ax.margins(y=0.1)
    add_legend(ax, [chance], ["Picking at random"])
    return ax


def gains(table: Lift, ax: Axes | None = None) -> Axes:
    """Draw the share of all positives that is reached by going down the ranked list."""
    ax = prepared(ax, "Share of the list, likeliest first", "Share of the positives reached", "both")
    depth, gain = np.r_[0, table.depth], np.r_[0, table.gain]
    ax.fill_between(depth, depth, gain, color=BLUE, alpha=0.08, linewidth=0)
    handles = [*ax.plot(depth, gain, **CURVE), *ax.plot([0, 1], [0, 1], **REFERENCE)]
    _square_of_shares(ax, 1)
    add_legend(ax, handles, ["Ranked", "Picking at random"])
    return ax


def calibration(table: Reliability, ax: Axes | None = None) -> Axes:
    """Draw each bin's observed rate, with its 95% interval, against its mean probability."""
    ax = prepared(ax, "Predicted probability", "How often it happened", "both")
    low, high = table.interval
    top = min(1, 1.1 * max(high.max(), table.predicted.max()))
    ideal = ax.plot([0, top], [0, top], **REFERENCE)
    ax.vlines(table.predicted, low, high, color=BLUE, alpha=0.3, linewidth=3)
    handles = [*ax.plot(table.predicted, table.observed, **CURVE), *ideal]
    _square_of_shares(ax, top)
    add_legend(ax, handles, ["Observed, with 95% range", "Perfect"])
    return ax


def _square_of_shares(ax: Axes, top: float) -> None:
    ax.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0 if top > 0.2 else None))


def confusion(table: Confusion, ax: Axes | None = None, most_classes: int = 12) -> Axes:
    """Draw the counts, each shaded by its share of the actual class.

    Of more than `most_classes`, the commonest are drawn, and a last column holds all other predictions.
    """
    ax = prepared(ax, "Predicted", "Actual", None)
    sizes = table.counts.sum(axis=1)
    shown = np.sort((-sizes).argsort(kind="stable")[:most_classes])
    counts, names = table.counts[np.ix_(shown, shown)], spelled(table.classes[shown].tolist(), 16)
    across = names
    if len(shown) < len(sizes):
        counts, across = np.column_stack([counts, sizes[shown] - counts.sum(axis=1)]), [*names, "(other)"]
        ax.set_ylabel(f"Actual: the commonest {len(shown)} of {len(sizes):,}")
    shares = counts / sizes[shown, None].clip(min=1)
    ax.pcolormesh(shares, cmap=BLUES, vmin=0, vmax=1, edgecolors="white", linewidth=2)
    is_roomy = len(across) <= 4
    for (row, column), count in np.ndenumerate(counts):
        if count or is_roomy:
            ax.text(
                column + 0.5,
                row + 0.5,
                f"{count:,}\n{shares[row, column]:.0%}" if is_roomy else f"{count}",
                color="white" if shares[row, column] > 0.65 else INK,
                fontsize="large" if is_roomy else "x-small" if len(across) > 8 else "medium",
                ha="center",
                va="center",
            )
    is_crowded = len(across) * (max(map(len, across)) + 1) > 44
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(np.arange(len(across)) + 0.5, across, **AS_TEXT | slant)
    ax.set_yticks(np.arange(len(names)) + 0.5, names, **AS_TEXT)
    ax.set_ylim(len(names), 0)
    return ax
