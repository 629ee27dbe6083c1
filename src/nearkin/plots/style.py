"""The look that all the plots share, set on each axes so that Matplotlib's own settings stay as they are."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from nearkin.tables import label, printable

INK, MUTED, FAINT, WASH = "#1d2733", "#5b6775", "#e3e7ec", "#f4f7fb"
BLUE, ORANGE = "#2166ac", "#d9730d"
# After Okabe and Ito, whose colours stay apart in colour-blind eyes.
CLASS_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#56b4e9", "#e6c229", "#7a4fa3", "#8c510a")
BLUES = LinearSegmentedColormap.from_list("blues", [WASH, BLUE])

_LEGEND_WIDTH = 50  # characters

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
REFERENCE: dict[str, Any] = {"color": MUTED, "linestyle": (0, (4, 3)), "linewidth": 1}
CURVE: dict[str, Any] = {"color": BLUE, "linewidth": 2, "marker": "o", "markersize": 4.5}


def prepared(ax: Axes | None, xlabel: str, ylabel: str, grid: Literal["x", "y", "both"] | None) -> Axes:
    """Return the axes, or new ones, with their titles and with no more lines than a reader needs."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[:].set_visible(False)
    ax.tick_params(which="both", length=0, pad=5, labelcolor=MUTED)
    ax.set_xlabel(xlabel, color=MUTED, labelpad=7, **AS_TEXT)
    ax.set_ylabel(ylabel, color=MUTED, labelpad=7, **AS_TEXT)
    ax.set_axisbelow(True)
    ax.grid(False)
    if grid:
        ax.grid(axis=grid, color=FAINT, linewidth=0.8)
    return ax


def spelled(values: Iterable[Any], width: int = 22) -> list[str]:
    """Return a user's labels, short enough to leave room for the plot. Ends often differ, so both are kept.

    >>> spelled(["department number 12", 3.0], width=12)
    ['departm…r 12', '3']
    """
    texts, tail = [printable(label(value), None) for value in values], width // 3
    return [text if len(text) <= width else f"{text[: width - tail - 1]}…{text[-tail:]}" for text in texts]


def add_legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Put a legend above the plot, where it hides nothing."""
    widths = [len(words) + 6 for words in labels]
    columns = len(labels) if sum(widths) <= _LEGEND_WIDTH else max(1, _LEGEND_WIDTH // max(widths))
    legend = ax.legend(
        handles,
        ["-"] * len(handles),  # Matplotlib may drop a label that starts with an underscore.
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=columns,
        frameon=False,
        borderaxespad=0,
        borderpad=0.2,
        handletextpad=0.4,
        handlelength=1.6,
        columnspacing=1.2,
    )
    for text, words in zip(legend.get_texts(), labels, strict=True):
        text.set(text=words, color=INK, **AS_TEXT)


def short_number(number: float, _position: object = None) -> str:
    """Spell a tick.

    >>> [short_number(number) for number in (0.25, 1990, 250_000, -3.5e6)]
    ['0.25', '1990', '250k', '-3.5M']
    """
    for size, unit, suffix in ((1e12, 1, ""), (1e9, 1e9, "bn"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if abs(number) >= size:
            return f"{number / unit:.8g}{suffix}"
    return f"{number:z.8g}"
