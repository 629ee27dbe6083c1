"""Rows that are added to a learned model, against the same rows seated afresh."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearkin as nk
from nearkin.learning import ballots
from nearkin.learning.auto import growing
from nearkin.learning.auto.basis import Basis


@pytest.fixture
def rows(monkeypatch):
    """Few distinct ones, so that copies and ties lie on both sides of each addition."""
    monkeypatch.setattr(growing, "_LEAST_SETTLED", 1)
    monkeypatch.setattr(growing, "_RECENT_PER_ROOT", 6)
    return np.random.default_rng(0).integers(7, size=(260, 3)).astype(float)


def target_of(rows, classes):
    values = rows @ [1, 2, -1] + rows[:, 0] * rows[:, 2] + np.random.default_rng(1).normal(size=len(rows))
    return values.astype(int) % classes if classes else values


def afresh(model, folder):
    model.save(folder / "model.nk")
    return nk.load(folder / "model.nk")


def assert_same_answers(model, other, queries):
    method = "predict_proba" if hasattr(model, "classes_") else "predict_interval"
    assert_array_equal(getattr(model, method)(queries), getattr(other, method)(queries))
    for one, two in zip(model.explain(queries), other.explain(queries), strict=True):
        assert_array_equal([one.ids, one.votes], [two.ids, two.votes])
        assert one.neighbors == two.neighbors


@pytest.mark.parametrize("classes", [0, 3])
def test_added_rows_vote_as_they_do_after_loading(rows, classes, tmp_path):
    y, weights = target_of(rows, classes), 1 + np.arange(260) % 3
    model = (nk.AutoKNNClassifier if classes else nk.AutoKNNRegressor)().fit(
        rows[:120], y[:120], weights[:120]
    )
    kinds = []
    for added in (slice(120, 121), slice(121, 170), slice(170, 230), slice(230, 260)):
        model.partial_fit(rows[added], y[added], sample_weight=weights[added])
        kinds.append(isinstance(model._models[0].index, growing.GrownIndex))
        loaded = afresh(model, tmp_path)
        assert model._models[0].strays == loaded._models[0].strays
        assert_same_answers(model, loaded, rows[::9] + 0.5 * (rows[::9] > 4))
    assert kinds == [True, True, False, True]
    assert_same_answers(pickle.loads(pickle.dumps(model)), loaded, rows[:5])


@pytest.mark.parametrize("k", [1, 9, 125, 150])
def test_a_grown_index_seats_the_voters_that_a_whole_one_does(rows, k):
    def voters(index):
        batches = index.neighborhoods(rows[200:], k)[1]
        return sorted(
            entry
            for batch in batches
            for each in ballots.cast_ballots(batch, k, 1)
            for entry in zip(each.numbers[each.queries], each.distances, each.ids, each.counts, strict=True)
        )

    whole = growing.FixedIndex(rows[:150], "manhattan")
    index, firsts = growing.grown(whole.take(np.arange(120)), rows[120:150])
    assert_array_equal(firsts, whole.first_copies[120:])
    assert voters(index) == voters(whole)


@pytest.mark.parametrize(
    ("class_weight", "label", "weight", "placed"),
    [(None, 0, 1, 2), (None, 0, 5, 122), (None, 9, 1, 122), ("balanced", 0, 1, 122)],
)
def test_old_rows_are_placed_again_only_if_their_votes_change(
    rows, class_weight, label, weight, placed, monkeypatch, tmp_path
):
    model = nk.AutoKNNClassifier(class_weight=class_weight).fit(rows[:120], target_of(rows, 2)[:120])
    sizes, locate = [], Basis.locate
    monkeypatch.setattr(
        Basis, "locate", lambda basis, codes: sizes.append(len(codes)) or locate(basis, codes)
    )
    model.partial_fit(rows[120:122], [label] * 2, sample_weight=weight)
    assert max(sizes) == placed
    assert_same_answers(model, afresh(model, tmp_path), rows[118:124])


def test_reasons_do_not_depend_on_how_many_are_worked_out_at_once(rows, monkeypatch):
    model = nk.AutoKNNRegressor().fit(rows[:120], target_of(rows, 0)[:120])
    expected = [(repr(each), each.neighbors) for each in model.explain(rows[120:130])]
    monkeypatch.setattr(ballots, "_ROLL_SIZE", 3)
    assert [(repr(each), each.neighbors) for each in model.explain(rows[120:130])] == expected
