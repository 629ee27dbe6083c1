import io

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose

import nearkin as nk
from nearkin import plots
from tests.processes import run_python

# As mathematics, the first is a syntax error. A legend would drop the second.
LABELS = [r"$\frac{5$", "_under", "<b>&amp;"]
FORECAST = np.arange(40) % 3 == 0, np.linspace(0, 1, 40)
POINTS = np.random.default_rng(0).random((30, 2))


def drawn(plot, *arguments, **options):
    ax, settings = Figure(layout="constrained").subplots(), dict(matplotlib.rcParams.items())
    assert plot(*arguments, ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), format="svg")
    assert dict(matplotlib.rcParams.items()) == settings
    return ax


def texts(ax):
    return {text.get_text() for text in ax.findobj(Text)}


def test_the_curves_and_bars_are_the_tables():
    lift, calibration = nk.lift_table(*FORECAST), nk.calibration_table(*FORECAST)
    assert_allclose([bar.get_height() for bar in drawn(plots.lift, lift).patches], lift.lift)
    assert_allclose(drawn(plots.gains, lift).lines[0].get_xydata()[1:].T, [lift.depth, lift.gain])
    curve = drawn(plots.calibration, calibration).lines[1].get_xydata().T
    assert_allclose(curve, [calibration.predicted, calibration.observed])
    curve, ring = drawn(plots.score_against_k, {5: 0.9, 1: 0.7}, chosen=[5]).lines
    assert (curve.get_xydata().tolist(), ring.get_xydata().tolist()) == ([[1, 0.7], [5, 0.9]], [[5, 0.9]])


def test_many_residuals_are_sampled_and_say_so():
    ax = drawn(plots.residuals, 3 * np.arange(9000), np.arange(9000))
    x, y = ax.collections[0].get_offsets().T
    assert_allclose(y, 2 * x)
    assert f"{len(x)} of 9,000 rows" in ax.get_xlabel()


@pytest.mark.parametrize(
    ("plot", "arguments"),
    [
        (plots.confusion, [nk.confusion_table(LABELS, LABELS)]),
        (plots.importance, [dict.fromkeys(LABELS, 1 / 3)]),
        (plots.row_map, [POINTS, LABELS * 10]),
    ],
)
def test_labels_stay_text(plot, arguments):
    assert texts(drawn(plot, *arguments)) >= set(LABELS)


def test_of_many_classes_the_commonest_are_drawn():
    actual = np.arange(200).repeat(np.arange(200) + 1)
    ax = drawn(plots.confusion, nk.confusion_table(actual, np.where(actual == 199, 0, actual)))
    assert [tick.get_text() for tick in ax.get_xticklabels()] == [*map(str, range(188, 200)), "(other)"]
    assert ax.collections[0].get_array()[-1].tolist() == [0] * 12 + [1]
    ax = drawn(plots.row_map, POINTS, np.arange(30))
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == 30


def test_only_a_plot_without_axes_loads_pyplot():
    script = """
import sys, nearkin as nk
nk.find_leaks({"a": range(30), "b": range(30)}, "b")
nk.lift_table([1, 0], [1, 0]), nk.confusion_table([1], [1])
assert not {"numba", "scipy", "sklearn"} & set(sys.modules)
nk.evaluate
assert not {"jinja2", "matplotlib", "sklearn"} & set(sys.modules)
import nearkin.report.page, matplotlib
assert "matplotlib.pyplot" not in sys.modules
matplotlib.use("agg")
print(nk.plots.importance({"age": 1}).figure is sys.modules["matplotlib.pyplot"].gcf())
"""
    assert run_python(script) == "True"
