import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearkin import AutoKNNRegressor
from nearkin.compiled import threads
from nearkin.compiled.threads import Job
from nearkin.learning.auto import basis as basis_module
from nearkin.learning.auto import rehearsal, sums
from nearkin.learning.auto.basis import Basis
from nearkin.learning.auto.precedents import Precedents


def test_tuning_looks_among_a_bounded_number_of_rows_and_the_model_keeps_them_all(monkeypatch):
    sizes, line_up = [], rehearsal.line_up
    monkeypatch.setattr(rehearsal, "_MOST_OTHERS", 200)
    monkeypatch.setattr(rehearsal, "_ENOUGH_HELD_OUT", 100)
    monkeypatch.setattr(rehearsal, "_rows_to_fit", lambda _: 400)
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


@pytest.fixture
def mixed(monkeypatch):
    """Codes with gaps and strays, their basis, and blocks so small that threads share them."""
    monkeypatch.setattr(basis_module, "_BLOCK_CELLS", 100)
    monkeypatch.setattr(threads, "_LEAST_VALUES_TO_SHARE", 0)
    rng = np.random.default_rng(0)
    table = {
        "a": np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300)),
        "label": [*rng.choice(["x", "y", "z", None], 290), *["late"] * 10],
        "b": rng.normal(size=300),
    }
    rows = Precedents.fit(table)
    return rows.codes, Basis.fit(rows.codes[:100], rows.schema)


@pytest.mark.parametrize("outputs", [1, 3])
def test_sums_over_cells_are_products_of_their_matrix_on_any_threads(mixed, outputs):
    codes, basis = mixed
    cells, slots, rng = basis.locate(codes), len(basis.marks), np.random.default_rng(1)
    fractions = cells.fractions.astype(float)[..., None]
    design = ((1 - fractions) * np.eye(slots)[cells.slots] + fractions * np.eye(slots, k=1)[cells.slots]).sum(
        axis=1
    )
    effects, amounts, weights = (
        rng.normal(size=(slots, outputs)),
        rng.normal(size=(300, outputs)),
        rng.random(300),
    )
    for work, given, expected in (
        (sums.summed_effects, [effects], design @ effects),
        (sums.summed_by_slot, [amounts, slots], design.T @ amounts),
        (sums.summed_products, [weights, slots], design.T * weights @ design),
    ):
        assert_allclose(work(cells, *given), expected, atol=1e-12)
        assert_array_equal(Job(3).lend(work, cells, *given), work(cells, *given))


def test_strays_lie_beyond_the_fitted_amounts_or_have_a_new_label(mixed):
    codes, basis = mixed
    amounts = codes[:, [0, 2]]
    expected = (
        (amounts < np.nanmin(amounts[:100], axis=0)) | (amounts > np.nanmax(amounts[:100], axis=0))
    ).any(axis=1)
    assert_array_equal(Job(3).lend(basis.are_strays, codes), expected | (np.arange(300) >= 290))
