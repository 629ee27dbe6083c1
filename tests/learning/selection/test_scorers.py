import time
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import neighbors
from sklearn.metrics import r2_score
from sklearn.preprocessing import minmax_scale

from nearkin.learning.selection import neighbors as module
from nearkin.learning.selection.features import Features, read_target
from nearkin.learning.selection.merit import Merit, Variable, association
from nearkin.learning.selection.neighbors import LeaveOneOut, draw_sample
from nearkin.learning.selection.search import toggled
from nearkin.tables import Schema, as_table

NOMINAL = (0, 1)


def features(rows, y, task="auto", nominal=()):
    table = as_table(rows)
    kinds = {at: "nominal" if at in nominal else "numeric" for at in table.names}
    return Features.of(table, Schema.fit(table, kinds), read_target(y, task))


def tied_rows(count, seed):
    """Two categories, then whole numbers, skewed ones, a constant and an empty column; all with gaps."""
    rng = np.random.default_rng(seed)
    columns = [rng.integers(0, levels, count) for levels in (2, 6, 8)]
    rows = np.column_stack([*columns, rng.lognormal(size=count), np.full(count, 7), np.full(count, np.nan)])
    y = rows[:, 0] + rows[:, 2] / 4 + rng.normal(size=count)
    rows[2:][rng.random(rows[2:].shape) < 0.15] = np.nan
    return rows, y


def plain_terms(values, is_nominal):
    gaps = np.isnan(values)
    terms = np.abs(values[:, None] - values)
    if is_nominal or len(set(values[~gaps])) < 2:
        return np.where(np.isnan(terms), gaps[:, None] != gaps, terms > 0)
    terms /= np.nanmax(terms)
    means = terms[:, ~gaps].mean(axis=1)
    means[gaps] = means[~gaps].mean()
    return np.where(np.isnan(terms), (gaps[:, None] != gaps) * means[:, None], terms)


def plain_score(distances, outcomes, k, weights=None):
    distances = distances + np.diag(np.full(len(distances), np.inf))
    kth = np.sort(distances)[:, [k - 1]]
    tied = np.abs(distances - kth) < 1e-12
    nearer = (distances < kth) & ~tied
    votes = nearer + tied * (k - nearer.sum(1, keepdims=True)) / tied.sum(1, keepdims=True)
    guesses = (outcomes.sum(axis=0) - outcomes) / (len(outcomes) - 1)
    errors = np.square([votes @ outcomes / k - outcomes, guesses - outcomes]).sum(axis=2)
    loss, baseline = np.average(errors, axis=1, weights=weights)
    return 1 - loss / baseline


def steps_among(width):
    """Every way to add or remove a column, from subsets of a few sizes."""
    for size in (0, 1, 2, width - 1, width):
        for subset in combinations(range(width), size):
            yield subset, tuple(column for column in range(width) if toggled(subset, column))


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(("count", "k"), [(5, 4), (17, 1), (64, 3), (150, 7), (130, 40)])
def test_leave_one_out_is_the_plain_vote_with_shared_ties(task, count, k):
    rows, y = tied_rows(count, seed=k)
    y = y if task == "regression" else np.argsort(np.argsort(y)) * 3 // count
    outcomes = y[:, None] if task == "regression" else np.eye(3)[y]
    terms = [plain_terms(values, at in NOMINAL) for at, values in enumerate(rows.T)]
    scorer = LeaveOneOut(features(rows, y, task, NOMINAL), k)
    for subset, columns in steps_among(rows.shape[1]):
        sums = (sum(terms[at] * 1.0 for at in toggled(subset, column)) for column in columns)
        assert_allclose(
            scorer(subset, columns), [plain_score(each, outcomes, k) for each in sums], atol=1e-12
        )


def test_leave_one_out_is_scikit_learns_on_numbers_without_ties():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 4))
    y = rows[:, 0] * rows[:, 1] + rng.normal(size=400)
    predicted = neighbors.KNeighborsRegressor(6, p=1).fit(minmax_scale(rows[:, :3]), y).predict(None)
    expected = 1 - (1 - r2_score(y, predicted)) * (399 / 400) ** 2  # The guess leaves the row out too.
    scorer = LeaveOneOut(features(rows * [1e300, 1e-300, 1, 1] + [0, 0, 1e6, 0], y * 1e200), 6)
    assert scorer((0, 1), (2,)) == pytest.approx(expected)
    assert_array_equal(scorer((0, 1), (2,)), scorer((0, 1, 2, 3), (3,)))


def test_the_standard_error_is_that_of_the_paired_losses():
    rows, y = np.split(np.random.default_rng(0).normal(size=(300, 3)), [2], axis=1)
    model = neighbors.KNeighborsRegressor(4, p=1)
    one, both = ((model.fit(minmax_scale(rows[:, :n]), y).predict(None) - y) ** 2 for n in (1, 2))
    expected = stats.sem(one - both, axis=None, ddof=0) / (y.var() * (300 / 299) ** 2)
    assert LeaveOneOut(features(rows, y.ravel()), 4).standard_error((0,), (0, 1)) == pytest.approx(expected)


def test_a_sample_holds_out_all_of_a_rare_class_and_weighs_it_by_its_size():
    rows, y = tied_rows(400, seed=0)
    given = features(rows[:, :4], y > np.quantile(y, 0.98), nominal=NOMINAL)
    pool, weights = draw_sample(given.target, 30)
    is_rare = given.target.values[pool] == 1
    assert len(set(pool)) == 300
    assert is_rare[:30].sum() == is_rare.sum() == weights[is_rare[:30]].sum() > 0
    assert weights.sum() == pytest.approx(300)
    distances = sum(plain_terms(given.columns[at, pool], True) * 1.0 for at in NOMINAL)
    expected = plain_score(distances, np.eye(2)[is_rare * 1], 20, np.append(weights, np.zeros(270)))
    assert LeaveOneOut(given, 20, sample_size=30)((0,), (1,)) == pytest.approx(expected)


@pytest.mark.parametrize("make", [Merit, LeaveOneOut, lambda given: LeaveOneOut(given, sample_size=20)])
def test_row_order_changes_no_bit_of_a_score(make):
    rows, y = tied_rows(300, seed=0)
    order = np.random.default_rng(1).permutation(300)
    given, shuffled = (make(features(rows[at], y[at], nominal=NOMINAL)) for at in (slice(None), order))
    for step in steps_among(4):
        assert_array_equal(given(*step), shuffled(*step))


def test_threads_and_blocks_change_no_bit_of_a_score(monkeypatch):
    given = features(*tied_rows(300, seed=0), nominal=NOMINAL)
    whole = LeaveOneOut(given, n_jobs=1)((1,), (0, 2, 3))
    monkeypatch.setattr(module, "_TERMS_IN_A_BLOCK", 10_000)
    assert_array_equal(LeaveOneOut(given, n_jobs=3)((1,), (0, 2, 3)), whole)


def test_rows_that_are_mostly_gaps_are_not_everyones_neighbours():
    rng = np.random.default_rng(0)
    rows = rng.random((630, 3))
    y = rows.sum(axis=1)
    rows[600:], y[600:] = np.nan, 1.5
    rows[600:, 0] = np.linspace(0, 1, 30)
    # If gaps were passed over, these rows would fill a large part of every vote with the mean.
    whole, with_gaps = (LeaveOneOut(features(rows[:n], y[:n]), 5)((0, 1), (2,))[0] for n in (600, 630))
    assert with_gaps > whole - 0.02 > 0.9


def test_heavy_ties_cost_neither_quadratic_time_nor_memory():
    rows = np.random.default_rng(0).integers(0, 2, (100_000, 2))
    scorer = LeaveOneOut(features(rows, rows[:, 0] ^ rows[:, 1]), sample_size=None)
    scorer((), (0,))
    tracemalloc.start()
    start = time.process_time()
    score = scorer((0,), (1,))
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score == 1
    assert seconds < 2  # A visit to each of the 2.5 billion tied pairs would take longer.
    assert peak < 200 * len(rows)


def test_associations_are_scipys_less_what_chance_gives():
    rng = np.random.default_rng(0)
    three, x = rng.integers(0, 3, 200), rng.normal(size=200)
    four, y = three + rng.integers(0, 2, 200), three - x

    def corrected(square, chance):
        return pytest.approx(np.sqrt((square - chance / 199) / (1 - chance / 199)))

    assert association(Variable.of(x, False), Variable.of(y, False)) == corrected(
        stats.pearsonr(x, y)[0] ** 2, 1
    )
    f = stats.f_oneway(*(y[three == level] for level in range(3))).statistic
    assert association(Variable.of(y, False), Variable.of(three, True)) == corrected(2 * f / (2 * f + 197), 2)
    cramer = stats.contingency.association(stats.contingency.crosstab(three, four).count)
    assert association(Variable.of(three, True), Variable.of(four, True)) == corrected(cramer**2, 3)
    assert association(Variable.of(np.arange(200), True), Variable.of(y, False)) == 0


def test_merit_is_the_plain_formula():
    given = features(*tied_rows(100, seed=0), nominal=NOMINAL)
    variables, target = list(map(Variable.of, *given[:2])), Variable.of(given.target.values, False)

    def plain(subset):
        relevance = sum(association(variables[at], target) for at in subset)
        overlap = sum(association(variables[a], variables[b]) for a, b in combinations(subset, 2))
        return relevance / np.sqrt(len(subset) + 2 * overlap)

    scorer = Merit(given)
    for subset, columns in steps_among(6):
        assert_allclose(scorer(subset, columns), [plain(toggled(subset, at)) for at in columns], atol=1e-12)


@pytest.mark.parametrize(
    ("y", "has_classes"),
    [
        (["a", "b", "c"], True),
        ([True, False, True], True),
        ([1.0, 2.0, 3.0] * 2, True),
        ([["a"], ["b"]], True),
        ([1, 2, 3], False),
        ([0.5, 1] * 5, False),
        (list(range(11)) * 3, False),
    ],
)
def test_the_task_is_read_from_the_target(y, has_classes):
    assert (read_target(y).classes is not None) == has_classes
