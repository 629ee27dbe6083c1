"""No screen ever loses a true neighbour, and each one really discards rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearkin as nk
from tests import reference
from tests.search.problems import SCREENS, SHAPES, WIDTHS, Problem, make_problem, scan_of, screened_index

# One worker takes all of a screen's tests, so that it is compiled once.
each_screen = pytest.mark.parametrize(
    ("metric", "screen"),
    [pytest.param(*pair, id=name, marks=pytest.mark.xdist_group(name)) for name, pair in SCREENS.items()],
)


@each_screen
@pytest.mark.parametrize("shape", SHAPES)
def test_a_screen_finds_the_true_neighbours(metric, screen, shape):
    for seed, columns in enumerate(WIDTHS):
        problem = make_problem(metric, shape, columns, seed)
        matrix = nk.pairwise(problem.queries, problem.rows, problem.metric)
        index = screened_index(problem, screen)
        for k in (1, 10, 400):
            assert_array_equal(index.query(problem.queries, k), reference.nearest(matrix, k))


@each_screen
@pytest.mark.parametrize("shape", SHAPES)
def test_a_screen_passes_a_row_that_lies_exactly_at_the_limit(metric, screen, shape):
    """The hardest case for a bound. Near and far rows each take a turn on the boundary."""
    for seed, columns in enumerate(WIDTHS, start=100):
        problem = make_problem(metric, shape, columns, seed)
        matrix = nk.pairwise(problem.queries, problem.rows, problem.metric)
        index = screened_index(problem, screen)
        for radii in np.nan_to_num(np.sort(matrix), posinf=np.inf).T[[0, 1, 5, 40, 200, 399]]:
            _, ids = index.query_radius(problem.queries, radii)
            for found, distances, radius in zip(ids, matrix, radii, strict=True):
                assert np.sort(found).tolist() == np.flatnonzero(distances <= radius).tolist()


@each_screen
@pytest.mark.parametrize("shape", SHAPES)
def test_scouting_for_a_limit_loses_no_neighbour(metric, screen, shape):
    """In one large cell. Under a filter, some of the scouted rows do not count."""
    problem = make_problem(metric, shape, 16, 2)
    matrix = nk.pairwise(problem.queries, problem.rows, problem.metric)
    allowed = np.flatnonzero(np.arange(400) % 9)
    for k in (1, 10, 48):
        index = screened_index(problem, screen, by_place=False)
        assert_array_equal(index.query(problem.queries, k), reference.nearest(matrix, k))
        distances, places = reference.nearest(matrix[:, allowed], k)
        assert_array_equal(index.query(problem.queries, k, among=allowed), (distances, allowed[places]))


@pytest.mark.xdist_group("euclidean 8-bit")
def test_scouting_spares_the_rows_that_an_infinite_limit_lets_in():
    problem = make_problem("euclidean", "normal", 24, 0, rows=1000)
    index = screened_index(problem, SCREENS["euclidean 8-bit"][1], by_place=False)
    index.query(problem.queries)
    assert scan_of(index).planner.built.pairs_wasted < 8 * len(problem.queries)


@each_screen
def test_a_screen_discards_nearly_every_row(metric, screen):
    random = np.random.default_rng(0)
    depends_on_the_origin = metric in ("canberra", "jensenshannon", "braycurtis", "tanimoto")
    shape = "normal" if depends_on_the_origin else "far from the origin"
    takes_gaps = metric in ("gower", "nan_euclidean")
    problem = make_problem("euclidean" if takes_gaps else metric, shape, 24, 1, rows=5000)._replace(
        metric=metric
    )
    if takes_gaps:
        problem.rows[random.random(problem.rows.shape) < 0.02] = np.nan
    index = screened_index(problem, screen)
    index.query(problem.queries, k=5)
    assert 0 < scan_of(index).planner.built.pairs_wasted < 0.02 * len(problem.rows) * len(problem.queries)


@pytest.mark.xdist_group("gower 8-bit")
@pytest.mark.parametrize("awkward", ["outlier", "asymmetric"])
def test_the_8_bit_gower_screen_stays_sharp(awkward):
    rows = np.random.default_rng(0).random((20_000, 40))
    if awkward == "outlier":
        rows[-1] = 1e9
        problem = Problem(rows, rows[:50], "gower")
    else:
        rows = (rows < 0.1).astype(float)
        problem = Problem(rows, rows[:50], nk.measures.Gower(dict.fromkeys(range(40), "asymmetric")))
    index = screened_index(problem, SCREENS["gower 8-bit"][1])
    index.query(problem.queries, k=3)
    assert scan_of(index).planner.built.pairs_wasted < 0.05 * len(rows) * len(problem.queries)


@pytest.mark.xdist_group("float32 rows")
@pytest.mark.parametrize("shape", ["normal", "heavy tails", "copies", "far from the origin"])
def test_float32_rows_give_the_answers_of_their_float64_values(shape):
    problem = make_problem("euclidean", shape, 33, 0)
    narrow = problem._replace(rows=problem.rows.astype(np.float32))
    matrix = nk.pairwise(problem.queries, narrow.rows.astype(np.float64))
    for index in (nk.Index(narrow.rows), screened_index(narrow, SCREENS["euclidean 8-bit"][1])):
        assert scan_of(index).rows.dtype == np.float32
        assert_array_equal(index.query(problem.queries), reference.nearest(matrix, 10))


@pytest.mark.xdist_group("braycurtis")
def test_rows_whose_quotient_underflows_tie_at_0():
    problem = Problem(np.c_[np.full(300, 1e300), np.arange(300)[::-1] * 1e-30], [[1e300, 0]], "braycurtis")
    assert screened_index(problem, SCREENS["braycurtis"][1]).query(problem.queries, 3)[1].tolist() == [
        [0, 1, 2]
    ]
