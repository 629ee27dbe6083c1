"""A GPU finds the processor's neighbours, at the same distances to the last bit, ties included."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import nearkin as nk
from tests import reference
from tests.search.problems import SHAPES, Problem, make_problem, scan_of

m = nk.measures
METRICS = {
    **{name: name for name in ("euclidean", "cosine", "manhattan", "gower", "canberra", "jaccard")},
    **{name: name for name in ("sqeuclidean", "chebyshev", "braycurtis", "tanimoto", "nan_euclidean")},
    **{name: name for name in ("jensenshannon", "haversine", "hamming", "yule")},
    "minkowski 3": m.Minkowski(3),
    "minkowski 0.5": m.Minkowski(0.5),
}
MAIN = ("euclidean", "manhattan", "gower")
HARD = ("heavy tails", "far from the origin", "a lattice, full of ties")


def problem_of(name, shape, columns, seed, rows=300, queries=12):
    if name in ("jaccard", "yule"):
        flags = np.random.default_rng(seed).random((rows + queries, 5 * columns)) < 0.2
        return Problem(flags[:rows], flags[rows:], name)
    return make_problem(METRICS[name], shape, max(columns, 2 * (name == "haversine")), seed, rows, queries)


def check(problem, ks, places):
    """`places` are the ranks whose rows lie exactly on a radius, the hardest case for a bound."""
    matrix = nk.pairwise(problem.queries, problem.rows, problem.metric)
    index = nk.Index(problem.rows, problem.metric, device="cuda")
    for k in ks:
        assert_array_equal(index.query(problem.queries, k), reference.nearest(matrix, k))
    for radii in np.nan_to_num(np.sort(matrix), posinf=np.inf).T[places]:
        _, ids = index.query_radius(problem.queries, radii)
        for found, distances, radius in zip(ids, matrix, radii, strict=True):
            assert_array_equal(np.sort(found), np.flatnonzero(distances <= radius))


@pytest.fixture
def measured(monkeypatch):
    """The number of pairs in each list that the processor is given."""
    from nearkin.search.gpu import search

    counts, measure = [], search.measure_pairs
    monkeypatch.setattr(
        search, "measure_pairs", lambda *given: counts.append(len(given[3])) or measure(*given)
    )
    return counts


@pytest.mark.parametrize("name", METRICS)
def test_each_measure_finds_the_true_neighbours_and_discards_most_rows(name, measured):
    problem = problem_of(name, "normal", 5, 1)
    check(problem, [3], [2])
    assert 0 < sum(measured) < 0.6 * len(problem.rows) * len(problem.queries)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", MAIN)
def test_hard_data(name, shape):
    check(problem_of(name, shape, 4, list(SHAPES).index(shape), rows=140), [5], [0, 70])


@pytest.mark.parametrize("name", MAIN)
def test_near_rows_far_from_the_middle_of_their_frame(name):
    """Rounding their points, and their products, then changes their distances most."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(128, 4)) * 100
    queries = rows + random.normal(size=rows.shape) * 10.0 ** random.integers(-9, -1, (128, 1))
    check(Problem(rows, queries, name), [], [0])


@pytest.mark.card
@pytest.mark.parametrize("name", METRICS)
def test_data_made_to_break_bounds(name):
    for seed, shape in enumerate(SHAPES):
        for columns in (3, 16, 33, 150):
            check(problem_of(name, shape, columns, seed + columns, 700, 37), [1, 10, 700], [0, 5, 200, 699])


@pytest.mark.card
@pytest.mark.parametrize("shape", [*HARD, "clustered", "copies"])
@pytest.mark.parametrize("name", [*MAIN, "cosine", "jaccard"])
def test_large_searches(name, shape):
    rows, queries, metric = problem_of(name, shape, 24, 2, rows=150_000, queries=3000)
    on_cpu, on_gpu = (nk.Index(rows, metric, device=device) for device in ("cpu", "cuda"))
    for k in (10, 300):
        assert_array_equal(on_gpu.query(queries, k), on_cpu.query(queries, k))


@pytest.mark.card
@pytest.mark.parametrize("columns", [16, 768, 8192])
@pytest.mark.parametrize("shape", ["one line", "corners", "normal", "rows of every scale"])
def test_the_matrix_units_lose_no_more_than_the_proof_allows(torch, shape, columns):
    from nearkin.search.gpu.kernels import TILE, least_by_products
    from nearkin.search.gpu.screens import _halves

    values = np.abs(SHAPES[shape](np.random.default_rng(0), (2 * TILE, columns)))  # so that no errors cancel
    queries, rows = _halves(torch.tensor(1000 * values / values.max(), device="cuda"))[0].split(TILE)
    # A tile of copies of one row has that row's product as its least.
    tiles = rows[:, None].expand(-1, TILE, -1).contiguous()
    found = -least_by_products(queries, tiles, torch.zeros(TILE * TILE, device="cuda"))
    exact = queries.double() @ rows.double().T
    assert ((found - exact).abs() <= exact * columns * 2.0**-22).all()


def test_it_agrees_with_scipy_on_float32_rows():
    rows, queries = np.split(np.random.default_rng(0).normal(size=(320, 70)).astype(np.float32), [300])
    distances, ids = nk.Index(rows, device="cuda").query(queries, 4)
    expected = reference.nearest(cdist(queries, rows), 4)
    assert_array_equal(ids, expected[1])
    assert_allclose(distances, expected[0], rtol=1e-14)


def test_gower_with_gaps_in_the_queries_alone_and_with_none():
    rows = np.column_stack([np.random.default_rng(0).random((300, 2)), np.arange(300) % 7])
    metric = m.Gower({2: "nominal"}, [1, 3, 0.5])
    gappy = np.where(np.eye(4, 3) + (np.arange(4) == 3)[:, None], np.nan, rows[:4] + 0.01)
    for queries in (rows[:5] * [0.9, 1.1, 1], gappy):
        check(Problem(rows, queries, metric), [4], [3])


def test_rows_come_go_and_are_filtered():
    random = np.random.default_rng(0)
    rows, queries = random.integers(10, size=(1800, 3)) / 9, random.random((6, 3))
    on_cpu, on_gpu = both = [nk.Index(rows, device=device) for device in ("cpu", "cuda")]
    for index in both:
        index.remove(np.arange(0, 1800, 7))
        index.add(queries[:2])
    assert [len(part.held) for part in on_gpu._core.store.view.parts] == [1800, 0]
    for among in (None, random.random(1802) < 0.5):
        assert_array_equal(on_gpu.query(queries, 8, among=among), on_cpu.query(queries, 8, among=among))
    assert_array_equal(on_gpu.query(queries[::-1][:1]), on_cpu.query(queries[-1:]))
    assert on_gpu.query(queries[:0])[0].shape == (0, 10)


def test_rows_that_do_not_fit_are_sent_for_each_search(monkeypatch):
    from nearkin.search import devices
    from nearkin.search.gpu import search, shelves

    free = iter([3 * 2**20, 3 * 2**20, 0, 0, 0])
    monkeypatch.setattr(shelves, "free_bytes", lambda: next(free))
    monkeypatch.setattr(shelves, "_PIECE_VALUES", 1)
    monkeypatch.setattr(search, "_MOST_VISITS", 3)
    monkeypatch.setattr(devices, "GPU_QUERIES", 3)
    rows = np.sort(np.random.default_rng(0).normal(size=(450, 2)), axis=0)
    index, queries = nk.Index(rows, device="cuda"), rows[::90] + 0.01
    assert_array_equal(index.query(queries, 4), nk.Index(rows).query(queries, 4))
    assert [shelf.kept is not None for shelf in scan_of(index).planner._card_search.shelves] == [
        True,
        False,
        False,
    ]


@pytest.mark.card
def test_rows_stay_on_the_card_until_the_index_goes(torch):
    rows = np.random.default_rng(0).normal(size=(200_000, 64))
    before, index = torch.cuda.memory_allocated(), nk.Index(rows, device="cuda")
    index.query(rows[:10])
    assert torch.cuda.memory_allocated() - before >= 6 * rows.size
    del index
    assert torch.cuda.memory_allocated() <= before


@pytest.mark.card
def test_more_rows_than_the_card_has_memory_for(torch):
    rows = np.random.default_rng(0).standard_normal((4_000_000, 128), np.float32)
    queries, spared = rows[:2000] + np.float32(0.5), rows.nbytes * 3 // 4
    torch.cuda.empty_cache()
    ballast = torch.empty(torch.cuda.mem_get_info()[0] - spared, dtype=torch.uint8, device="cuda")
    try:
        found = nk.Index(rows, device="cuda").query(queries)
    finally:
        del ballast
        torch.cuda.empty_cache()
    assert_array_equal(found, nk.Index(rows).query(queries))
