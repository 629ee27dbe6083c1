"""The K-D-B tree's answers and structure."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import nearkin as nk
from nearkin.compiled.threads import Job
from nearkin.search.trees.kdb import ledger, loading
from nearkin.search.trees.kdb.editing import Editor
from nearkin.search.trees.kdb.pages import LEVELS, NUMBER, SIZE, SPARE
from tests.reference import gower_matrix, nearest
from tests.search.kdb_trees import assert_holds, grid_points, levels_and_pages, small_tree, store_of

pytestmark = pytest.mark.xdist_group("trees")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "points.kdb"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("columns", "k", "queries"), [(1, 1, 5), (3, 10, 3000), (7, 300, 40)])
def test_it_agrees_with_scipy(rng, columns, k, queries):
    rows, queries = rng.normal(size=(40_000, columns)), 2 * rng.normal(size=(queries, columns))
    with nk.Index(rows, algorithm="kdb_tree", n_jobs=2) as index:
        index.check()
        (distances, ids), windows = index.query(queries, k), index.query_box(queries - 0.3, queries + 0.3)
    tree = KDTree(rows)
    expected_distances, expected_ids = tree.query(queries, range(1, k + 1))
    np.testing.assert_array_equal(ids, expected_ids)
    np.testing.assert_allclose(distances, expected_distances, rtol=1e-14)
    expected = tree.query_ball_point(queries, 0.3, np.inf, return_sorted=True)
    assert [window.tolist() for window in windows] == expected.tolist()


@pytest.mark.parametrize(("seed", "side"), [(0, 30), (1, 3), (2, 1000)])
def test_any_run_of_changes_answers_as_a_scan_does(path, seed, side):
    rng = np.random.default_rng(seed)
    rows = grid_points(rng, 300, side=side)
    index, ids = small_tree(rows, path), np.arange(300)
    for _ in range(30):
        if rng.random() < 0.55:
            added = grid_points(rng, rng.choice([1, 10, 400]), side=rng.choice([side, 2])) + rng.integers(
                side
            )
            rows, ids = np.vstack([rows, added]), np.append(ids, index.add(added))
        else:
            by_place = rows[ids, rng.integers(2)] < rng.integers(side)
            gone = by_place if rng.random() < 0.3 else rng.random(len(ids)) < rng.choice([0.02, 0.8])
            index.remove(ids[gone])
            ids = ids[~gone]
        assert_holds(index, rows, ids, grid_points(rng, 8, side=2 * side))


def test_it_can_be_emptied_and_filled_again(path, rng):
    rows = grid_points(rng, 602)
    index = small_tree(rows[:600], path)
    index.remove(range(600))
    assert_holds(index, rows, [], grid_points(rng, 300))
    assert index.describe() == "K-D-B tree with no rows"
    assert index.add(rows[600:]).tolist() == [600, 601]
    assert_holds(index, rows, [600, 601], rows[:3])


def test_removal_merges_pages_and_drops_levels(path, rng):
    index = small_tree(rng.random((4096, 2)), path)
    assert levels_and_pages(index) == (5, 256 + 64 + 16 + 4 + 1)
    index.remove(np.flatnonzero(np.arange(4096) % 8))  # thins every page
    assert levels_and_pages(index)[1] < 341 / 2
    index.remove(index.ids[10:])
    assert levels_and_pages(index)[0] <= 2
    index.check()


def test_gaps_and_categories(path, rng):
    rows = np.column_stack([grid_points(rng, 1500, side=9), rng.integers(3, size=1500)])
    rows[2:][rng.random((1498, 3)) < 0.25] = np.nan
    rows[:2] = [0, 0, 0], [8, 8, 1]
    queries = np.vstack([rows[:40], np.full(3, np.nan)])
    index = small_tree(rows[:900], path, nk.measures.Gower(kinds={0: "numeric", 1: "numeric", 2: "nominal"}))
    for added in np.array_split(rows[900:], 20):
        index.add(added)
    index.remove(range(0, 1500, 3))
    index.check()
    matrix = gower_matrix(queries, rows, ["numeric", "numeric", "nominal"], [1, 1, 1])[:, index.ids]
    distances, positions = nearest(matrix, 30)
    np.testing.assert_equal(index.query(queries, 30), (distances, index.ids[positions]))
    inside = np.flatnonzero((rows[:, 0] >= 5) & (np.arange(1500) % 3 > 0))
    np.testing.assert_array_equal(index.query_box([[5, np.nan, np.nan]], np.full((1, 3), np.nan))[0], inside)


def test_a_filter_and_progress(path, rng):
    rows, queries, done = grid_points(rng, 2000, side=8), grid_points(rng, 20, side=8), []
    index, among = small_tree(rows, path), np.arange(1000, 2000, 7)
    distances, positions = nearest(cdist(queries, rows[among]), 4)
    np.testing.assert_equal(index.query(queries, 4, among=among), (distances, among[positions]))
    found = index.query_box(queries, queries, among=among, progress=done.append)
    np.testing.assert_equal(found, [among[(rows[among] == query).all(axis=1)] for query in queries])
    assert sum(done) == 20


@pytest.mark.parametrize("others", [0, 20_000])
@pytest.mark.parametrize("query", [[0.5, 0.5], [0.5001, 0.4999]])
def test_copies_of_one_point_are_not_scanned(rng, others, query):
    rows = np.vstack([np.full((200_000, 2), 0.5), rng.random((others, 2))])
    with nk.Index(rows, algorithm="kdb_tree") as index:
        assert index.query([query], 3)[1].tolist() == [[0, 1, 2]]
        assert store_of(index).cache.reads < 20 < levels_and_pages(index)[1] / 30
        index.remove([1])
        index.add(rows[:1000])
        assert index.query([query], 3)[1].tolist() == [[0, 2, 3]]


def test_copies_with_a_gap_are_not_scanned():
    rows = np.tile([[1, np.nan], [1, 2], [5, 7]], (30_000, 1))
    with nk.Index(rows, "gower", "kdb_tree") as index:
        assert index.query([[1, 3]], 3)[1].tolist() == [[0, 3, 6]]
        assert store_of(index).cache.reads < 30 < levels_and_pages(index)[1] / 10


@pytest.mark.parametrize("spread", [0, 1000], ids=["on a line", "in a band"])
def test_sorted_inserts_make_as_good_a_tree_as_shuffled_ones(tmp_path, rng, spread):
    rows = np.arange(2400.0)[:, None] + rng.integers(1 + spread, size=(2400, 2)) * [0, 1]
    figures = []
    for name, order in (("sorted", rows), ("shuffled", rng.permutation(rows))):
        index = small_tree(order[:1], tmp_path / name, fanout=8)
        for added in np.array_split(order[1:], 100):
            index.add(added)
        for query in rows[::40]:
            store_of(index).cache.clear()
            index.query([query], 5)
        figures.append([*levels_and_pages(index), store_of(index).cache.reads])
        assert_holds(index, order, range(2400), rows[::300])
    assert (np.divide(*figures) <= 1.5).all()


@pytest.mark.parametrize("side", [1, 30])
def test_rows_beyond_memory_are_loaded_through_files(path, rng, monkeypatch, side):
    monkeypatch.setattr(loading, "MEMORY_BYTES", 0)
    deal, dealt = loading.Loader._deal, []
    monkeypatch.setattr(loading.Loader, "_deal", lambda *args: dealt.append(args[-1]) or deal(*args))
    rows = np.sort(grid_points(rng, 6000, side=side), axis=0)
    assert_holds(small_tree(rows, path), rows, range(6000), grid_points(rng, 10))
    assert len(dealt) > 1


def test_blocks_of_tables_are_read_one_at_a_time(rng):
    rows = grid_points(rng, 900)
    frame = pd.DataFrame(rows, columns=["x", "y"])
    blocks = (frame[:0], frame[:300], frame[300:301][["y", "x"]], frame[:0], frame[301:])
    with nk.Index(iter(blocks), algorithm="kdb_tree") as index:
        assert_holds(index, rows, range(900), rows[:5])


def test_a_csv_file_is_read_in_the_chunks_that_pandas_gives(tmp_path, rng):
    rows = grid_points(rng, 900)
    pd.DataFrame(rows, columns=["x", "y"]).to_csv(tmp_path / "rows.csv", index=False)
    with pd.read_csv(tmp_path / "rows.csv", chunksize=400) as chunks:
        assert_holds(nk.Index(chunks, algorithm="kdb_tree"), rows, range(900), rows[:5])


def test_a_map_is_fitted_on_all_its_rows(tmp_path, rng, monkeypatch):
    monkeypatch.setattr("nearkin.search.trees.kdb.streams._BLOCK_VALUES", 100)
    rows = rng.random((500, 2))
    rows[-1] = 50, np.nan
    np.save(tmp_path / "rows.npy", rows)
    with nk.Index(np.load(tmp_path / "rows.npy", mmap_mode="r"), algorithm="kdb_tree") as index:
        expected = nearest(gower_matrix(rows[:5], rows, ["numeric"] * 2, [1, 1]), 3)
        np.testing.assert_allclose(index.query(rows[:5], 3), expected)


def test_an_iterator_needs_a_fitted_measure_for_statistics():
    blocks = [{"age": [20, 60], "plan": ["a", "b"]}, {"age": [100], "plan": ["a"]}]
    with pytest.raises(ValueError, match=r"first block .*\.Gower\(\).fit\(sample\)"):
        nk.Index(iter(blocks), algorithm="kdb_tree")
    with nk.Index(iter(blocks), nk.measures.Gower().fit(blocks[0]), "kdb_tree") as index:
        assert index.query(blocks[1], 3)[0].tolist() == [[0, 1, 1]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": iter([])}, "gave no rows"),
        ({"X": iter([[[1, 2]], [[1, np.nan]]])}, "In block 1: Row 0, column 1 is missing"),
        ({"X": iter([[[1, 2]], [[1, 2, 3]]])}, "In block 1: The rows have 3 columns"),
        ({"cache_bytes": -1}, "cache_bytes must be a whole number"),
        ({"algorithm": "kd_tree"}, 'are for algorithm="kdb_tree"'),
        ({"metric": "jaccard"}, "no boxes"),
    ],
)
def test_a_refused_build_leaves_nothing(path, arguments, message):
    with pytest.raises(ValueError, match=message):
        nk.Index(**{"X": [[0, 1]], "algorithm": "kdb_tree", "path": path} | arguments)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("pages", [0, 7])
def test_the_cache_keeps_within_its_bound(path, rng, pages):
    rows = grid_points(rng, 3000)
    small_tree(rows, path).close()
    index = nk.load(path, cache_bytes=pages * 6144 + 100)
    assert_holds(index, rows, range(3000), rows[:300])
    cache = store_of(index).cache
    for query in rows[:50]:
        index.query([query], 1)
        assert pages // 7 <= len(cache) <= pages
        assert cache._shelf.pages.nbytes <= pages * 6144


def test_a_query_reads_few_pages_and_then_none(path, rng):
    nk.Index(rng.random((100_000, 2)), algorithm="kdb_tree", path=path).close()
    index = nk.load(path)
    cache = store_of(index).cache
    index.query([[0.3, 0.3]], 5)
    reads = cache.reads
    assert 3 <= reads <= 8
    index.query([[0.3, 0.3]], 5)
    assert cache.reads == reads


def _rewrite(change, level, edit):
    """Change a page in place, with a checksum to match."""
    (number,) = change._ask("SELECT min(number) FROM tree WHERE number % ? = ?", LEVELS, level)[0]
    pages = change.shape.as_pages(change.read("tree", [number]), level).copy()
    edit(pages[0])
    change.write("tree", [number], pages)


def _setting(level, field, places, value):
    return lambda change: _rewrite(change, level, lambda page: page[field].__setitem__(places, value))


_CHILD_FIELDS = 8  # on two columns
CORRUPTIONS = {
    "lies in its page's region": _setting(0, 0, 0, 1e9),
    "tight box and size": _setting(1, _CHILD_FIELDS + SIZE, 0, 3),
    "at one depth": _setting(2, _CHILD_FIELDS + NUMBER, 0, 0),
    "no page is empty": _setting(0, -1, slice(None), SPARE),
    "before its spare places": _setting(0, -1, 0, SPARE),
    "exactly one parent": lambda change: Editor(change, Job(1)).point_pages(np.zeros((1, 3))),
    "count of rows": lambda change: ledger.strike(change, np.array([5])),
    "the same points": lambda change: change.free("ledger", 1),
    "no id can be given out again": lambda change: setattr(change.head, "issued", 999),
    "number can be given out again": lambda change: setattr(change.head, "serial", 1),
    "greatest key": lambda change: setattr(change.head, "high", [0, 0]),
}


@pytest.mark.parametrize("rule", CORRUPTIONS)
def test_check_names_the_broken_rule(path, rng, rule):
    index = small_tree(rng.random((1024, 2)), path)
    index.check()
    with store_of(index)._file.changing() as change:
        CORRUPTIONS[rule](change)
    with pytest.raises(AssertionError, match=rule):
        index.check()
