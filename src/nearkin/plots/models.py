"""Plots of what a model leans on: its columns, and its number of neighbours."""

from collections.abc import Collection, Mapping
from typing import Any

from matplotlib.axes import Axes

from nearkin.plots.style import (
    AS_TEXT,
    BLUE,
    CURVE,
    INK,
    ORANGE,
    REFERENCE,
    add_legend,
    prepared,
    short_number,
    spelled,
)


def score_against_k(
    scores: Mapping[int, float],
    ax: Axes | None = None,
    name: str = "Score",
    baseline: float | None = None,
    chosen: Collection[int] = (),
) -> Axes:
    """Draw a score for each k, beside any baseline. Each k in `chosen` gets a ring."""
    ax = prepared(ax, "Neighbours that vote (k)", name, "y")
    ks = sorted(scores)
    handles, labels = ax.plot(ks, [scores[k] for k in ks], **CURVE), ["Held-out rows"]
    if ringed := [k for k in ks if k in chosen]:
        ring: dict[str, Any] = {"markersize": 11, "markerfacecolor": "none", "markeredgewidth": 1.8}
        handles += ax.plot(ringed, [scores[k] for k in ringed], "o", color=ORANGE, **ring)
        labels.append("In use")
    if baseline is not None:
        handles.append(ax.axhline(baseline, **REFERENCE))
        labels.append("Baseline")
    ax.set_xscale("log")
    ax.minorticks_off()
    ticks = [k for k in (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000, 10_000) if ks[0] <= k <= ks[-1]] or ks
    ax.set_xticks(ticks, map(str, ticks))
    ax.yaxis.set_major_formatter(short_number)
    ax.margins(y=0.12)
    add_legend(ax, handles, labels)
    return ax


def importance(
    shares: Mapping[Any, float],
    ax: Axes | None = None,
    name: str = "Share of the importance",
    most_columns: int = 12,
    flagged: Collection[Any] = (),
) -> Axes:
    """Draw the largest shares as bars, by column. Those in `flagged`, such as leaks, are orange."""
    columns = sorted(shares, key=lambda column: -shares[column])[:most_columns]
    rest = f" (top {len(columns)} of {len(shares):,})" * (len(columns) < len(shares))
    ax = prepared(ax, name + rest, "", None)
    places, widths = range(len(columns)), [shares[column] for column in columns]
    bars = ax.barh(places, widths, height=0.68, color=[ORANGE if x in flagged else BLUE for x in columns])
    figures = ["<1%" if 0 < width < 0.005 else f"{width:.0%}" for width in widths]
    ax.bar_label(bars, figures, padding=4, color=INK, fontsize="small")
    ax.set_yticks(places, spelled(columns), color=INK, **AS_TEXT)
    spare = max(0, 5 - len(columns)) / 2  # or one column's bar would fill the plot
    ax.set(
        xticks=[],
        xlim=(0, 1.14 * max(widths, default=0) or 1),
        ylim=(len(columns) - 0.4 + spare, -0.6 - spare),
    )
    return ax
