"""The page's pictures: which plots suit an evaluation, what each says, and their SVG."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nearkin import plots
from nearkin.learning.judging.scores import LOWER_IS_BETTER
from nearkin.learning.judging.screening import column_strengths
from nearkin.report.evaluation import Evaluation
from nearkin.report.words import column, percent, quoted

# Text stays text, for the browser to draw in any script. The salt makes the same page each time.
_SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "nearkin",
    "font.size": 10.5,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
}
_INCHES = (4.8, 3.5)


class Picture(NamedTuple):
    title: str
    caption: str
    source: str
    """A data address. As an image, an SVG can run nothing and fetch nothing."""


def pictures_of_results(evaluation: Evaluation) -> Iterator[Picture]:
    positive = quoted(evaluation.positive)
    if lift := evaluation.lift:
        yield _picture(
            "Lift",
            f"How common {positive} is in each part of the ranked list, as a multiple of its average rate.",
            partial(plots.lift, lift),
        )
        yield _picture(
            "Gains",
            f"How many of the {positive} rows you reach by working down the list from the top.",
            partial(plots.gains, lift),
        )
    if confusion := evaluation.confusion:
        yield _picture(
            "Confusion",
            "What was predicted for each actual class. Right answers lie on the diagonal.",
            partial(plots.confusion, confusion),
        )
    else:
        yield _picture(
            "Predicted and actual",
            "Each dot is a row. The nearer to the dashed line, the better its prediction.",
            partial(plots.actual_against_predicted, evaluation.actual, evaluation.predicted),
        )
        yield _picture(
            "Residuals",
            "Above the line, a prediction was too low. A fan shape means that errors grow with size.",
            partial(plots.residuals, evaluation.actual, evaluation.predicted),
        )
    if calibration := evaluation.calibration:
        what = f"probabilities of {positive}" if lift else "probabilities of the predicted classes"
        yield _picture(
            "Calibration",
            f"Whether the {what} mean what they say. They are off by {100 * calibration.error:.1f} "
            "percentage points on average.",
            partial(plots.calibration, calibration),
        )


def pictures_of_model(evaluation: Evaluation) -> Iterator[Picture]:
    yield from _importance(evaluation)
    name, by_k = evaluation.main_score, evaluation.scores_by_k
    n_rows = sum(map(len, evaluation.folds_for_k))
    sample = f", on {n_rows:,} of the rows" * (n_rows < len(evaluation.rows))
    yield _picture(
        "Score against k",
        f"How the {name} changes with the number of neighbours that vote{sample}. "
        f"{'Lower' if name in LOWER_IS_BETTER else 'Higher'} is better.",
        partial(
            plots.score_against_k,
            by_k,
            name=name[0].upper() + name[1:],
            baseline=evaluation.baseline[name],
            chosen={model.k for model in evaluation.models},
        ),
    )
    yield _map(evaluation)


def _map(evaluation: Evaluation) -> Picture:
    points, outcomes, faithfulness, n_held_out = evaluation.map
    which = "held-out rows" if n_held_out == len(points) else f"rows ({n_held_out:,} of them held out)"
    return _picture(
        "Map of the rows",
        f"{len(points):,} {which}, coloured by {column(evaluation.examples.name)}. Rows that the model finds "
        f"alike lie close together. The flat map keeps {percent(faithfulness)} of their differences.",
        partial(plots.row_map, points, outcomes),
        inches=(5.6, 3.8),
    )


def _importance(evaluation: Evaluation) -> Iterator[Picture]:
    if shares := evaluation.importances:
        name = "Share of the importance"
        caption = "How much each column counts in the predictions. This shows no cause or effect."
    else:
        table = evaluation.examples.whole.drop(evaluation.ignored)
        shares, name = column_strengths(table, evaluation.examples.name), "From guessing to perfect"
        caption = "The distance was given, not learned. This is how well each column predicts alone."
    leaks = [leak.column for leak in evaluation.leaks]
    if len(shares) > 1:
        draw = partial(plots.importance, shares, name=name, flagged=leaks)
        yield _picture("Column importance", caption + " Orange marks a possible leak." * bool(leaks), draw)


def _picture(
    title: str, caption: str, draw: Callable[..., Axes], inches: tuple[float, float] = _INCHES
) -> Picture:
    svg = io.BytesIO()
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        figure = Figure(inches, layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Picture(title, caption, f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}")
