import numpy as np
from numpy.testing import assert_allclose

from nearkin import AutoKNNRegressor
from nearkin.learning.auto import rehearsal
from nearkin.learning.auto.basis import Basis
from nearkin.learning.auto.precedents import Precedents


def test_tuning_looks_among_a_bounded_number_of_rows_and_the_model_keeps_them_all(monkeypatch):
    sizes, line_up = [], rehearsal.line_up
    monkeypatch.setattr(rehearsal, "_MOST_OTHERS", 200)
    monkeypatch.setattr(rehearsal, "line_up", lambda *parts: sizes.append(len(parts[4])) or line_up(*parts))
    rows = np.sort(np.random.default_rng(0).normal(size=(600, 1)), axis=0)
    model = AutoKNNRegressor().fit(rows, np.sin(rows[:, 0]))
    assert (set(sizes), model.n_samples_fit_) == ({200}, 600)
    assert_allclose(model.predict([[-1], [1]]), np.sin([-1, 1]), atol=0.02)


def test_cells_lie_where_interpolation_puts_them_in_every_block_of_rows():
    codes = np.random.default_rng(0).normal(size=(1000, 3))
    basis = Basis.fit(codes[:500], Precedents.fit(codes).schema)
    slots, fractions = basis.locate(codes)
    for column, values in enumerate(codes.T):
        knots = basis.marks[basis.slots_of(column)][:-1]
        expected = np.interp(values, knots, basis.starts[column] + np.arange(len(knots)))
        assert_allclose(slots[:, column] + fractions[:, column], expected, atol=1e-6)
