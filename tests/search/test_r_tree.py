"""The R-tree as a store: its structure and answers through any changes, beside a dictionary of its rows."""

import os
import threading

import numpy as np
import pytest

from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job
from nearkin.measures import fit_metric
from nearkin.search.collectors import Nearest
from nearkin.search.copies import NO_COPIES
from nearkin.search.stores import Request
from nearkin.search.trees.r_choices import LEAST_FILL
from nearkin.search.trees.r_inspection import levels_of, rows_of
from nearkin.search.trees.r_tree import _PACKED_ROWS, RTree
from nearkin.search.trees.walk import Trail, walk
from nearkin.search.trees.windows import RELATIONS
from tests.search.boxes import grid_boxes, listed, rows_in_boxes

JOB = Job(1)


def with_gaps(rng, count):
    return np.where(rng.random((count, 3)) < 0.1, np.nan, rng.uniform(0, 40, (count, 3)))


def along_a_line(rng, count):
    return np.column_stack([rng.uniform(0, 40, count), np.full(count, 7)])


def of_every_size(rng, count):
    return rng.choice([-1, 1], (count, 2)) * 10 ** rng.uniform(-320, 308, (count, 2))


#: For each kind of rows, whether they are boxes, and how to make some.
KINDS = {
    "boxes": (True, lambda rng, count: np.hstack(grid_boxes(rng, count, 2, 4))),
    "intervals": (True, lambda rng, count: np.hstack(grid_boxes(rng, count, 1, 4))),
    "points": (False, lambda rng, count: rng.uniform(0, 40, (count, 2))),
    "gaps": (False, with_gaps),
    "one line": (False, along_a_line),
    "one point": (False, lambda rng, count: np.full((count, 2), 20.0)),
    "every size": (False, of_every_size),
    "wide": (False, lambda rng, count: rng.uniform(0, 40, (count, 12))),
}


def tree_of(rows, holds_boxes=False):
    formula = fit_metric("euclidean", np.zeros((1, rows.shape[1] // (1 + holds_boxes))))[0].formula
    return RTree(formula, rows, np.arange(len(rows)), len(rows), holds_boxes, JOB)


def view_of(store):
    with store.reading() as view:
        return view


def insert(store, rows):
    """In batches too small to be packed."""
    for start in range(0, len(rows), TILE):
        store.add(rows[start : start + TILE], JOB)


def delete(store, ids):
    for start in range(0, len(ids), TILE):
        store.remove(ids[start : start + TILE], JOB)


def assert_holds(view, rows, ids):
    view.check()
    found_ids, found_rows = view.contents()
    np.testing.assert_array_equal(found_ids, np.sort(ids))
    np.testing.assert_array_equal(found_rows, rows[found_ids])
    np.testing.assert_array_equal(np.flatnonzero(view.holds(np.arange(view.issued))), found_ids)
    assert len(view) == len(ids)


@pytest.mark.parametrize("kind", KINDS)
def test_it_grows_and_shrinks_through_every_height(kind):
    rng, (holds_boxes, make) = np.random.default_rng(0), KINDS[kind]
    rows = make(rng, 12_000)
    lows, highs = grid_boxes(rng, 12, rows.shape[1] // (1 + holds_boxes), 30)
    lows[:, 2:], highs[:, 2:], highs[0] = -np.inf, np.inf, lows[0].clip(0)
    store, ids, heights = tree_of(rows[:1], holds_boxes), np.arange(1), []
    for change in (3, -4, 300, -100, 9000, -3000, 2500, -8500, -200, 196):
        if change > 0:
            added = view_of(store).issued + np.arange(change)
            insert(store, rows[added])
            ids = rng.permutation(np.append(ids, added))
        else:
            delete(store, ids[change:])
            ids = ids[:change]
        view = view_of(store)
        assert_holds(view, rows, ids)
        for relation in RELATIONS:
            found = view.in_boxes(lows, highs, relation, Request(JOB))
            assert listed(found) == rows_in_boxes(rows, lows, highs, relation, ids)
        heights.append(view.tree.height)
    assert heights[1] == 1 < max(heights) > heights[-1]


@pytest.mark.parametrize("count", [0, 1, _PACKED_ROWS + 1, TILE * _PACKED_ROWS + 1])
def test_the_short_tiles_that_packing_leaves_can_be_emptied(count):
    rows = np.repeat(np.arange(count + 1.0)[:, None], 2, axis=1)
    store = tree_of(rows[:count])
    store.add(rows[count:], JOB)
    for last in range(count, max(-1, count - 4), -1):
        store.remove(np.array([last]), JOB)
        assert_holds(view_of(store), rows, np.arange(last))


def leaf_sizes(store):
    return list(levels_of(view_of(store).tree))[-1].sizes.tolist()


def test_large_batches_are_packed():
    rows = np.random.default_rng(0).random((40 * _PACKED_ROWS, 2))
    store = tree_of(rows[:5])
    store.add(rows[5:], JOB)
    assert leaf_sizes(store) == [_PACKED_ROWS] * 40
    store.remove(np.arange(0, len(rows), 2), JOB)
    assert leaf_sizes(store) == [_PACKED_ROWS] * 20
    assert_holds(view_of(store), rows, np.arange(1, len(rows), 2))


def leaves_met(store, points):
    """The mean count of leaves whose box holds a point."""
    *_, lowest_nodes, _ = levels_of(view_of(store).tree)
    return np.mean([len(ids) for ids in rows_in_boxes(lowest_nodes.entries(), points, points, "intersects")])


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("shape", ["square", "line", "diagonal", "huge", "tiny"])
def test_inserted_leaves_overlap_little(shape, is_sorted):
    rows = np.random.default_rng(0).random((20_000, 2))
    rows = {
        "line": rows * [1, 0],
        "diagonal": rows[:, [0, 0]],
        "huge": rows * 1e200,
        "tiny": rows * 1e-200,
    }.get(shape, rows)
    rows = rows[rows[:, 0].argsort()] if is_sorted else rows
    store = tree_of(rows[:1])
    insert(store, rows[1:])
    assert leaves_met(store, rows[::50]) < 1.6
    assert np.mean(leaf_sizes(store)) > 0.45 * TILE


def test_a_view_never_changes():
    rng = np.random.default_rng(0)
    rows = rng.random((6000, 2))
    store, views = tree_of(rows[:3000]), []
    for step in range(3000):
        store.add(rows[3000 + step][None], JOB)
        store.remove(np.array([step]), JOB)
        if step % 500 in (0, 1, 7):
            views.append((step + 1, view_of(store)))
    for first, view in views:
        assert_holds(view, rows, np.arange(first, first + 3000))


@pytest.mark.parametrize("is_read", [False, True])
def test_single_changes_use_their_tiles_again(is_read):
    rows = np.random.default_rng(0).random((20_000, 2))
    store = tree_of(rows)
    store.remove(np.array([0]), JOB)
    reader = view_of(store).tree if is_read else None
    arrays = {}
    for step in range(1, 2000):
        store.add(rows[step][None], JOB)
        store.remove(np.array([step]), JOB)
        leaves = view_of(store).tree.leaves
        arrays[id(leaves)] = leaves
    assert len(arrays) == 1 + is_read
    assert len(leaves) * TILE < 4 * len(rows)
    assert reader is None or sorted(rows_of(reader)[0]) == list(range(1, len(rows)))


class Interrupted(Job):
    """Stops a change after its first kernel call."""

    calls = 0

    def checkpoint(self):
        self.calls += 1
        if self.calls > 1:
            raise KeyboardInterrupt


@pytest.mark.parametrize("was_changed", [False, True])
def test_an_interrupted_change_leaves_the_rows_as_they_were(was_changed):
    rows = np.random.default_rng(0).random((9000, 64))  # so wide that a small batch takes several calls
    store = tree_of(rows[: 8000 - was_changed])
    insert(store, rows[8000 - was_changed : 8000])
    for change, batch in (store.add, rows[8000:8060]), (store.remove, np.arange(60)):
        with pytest.raises(KeyboardInterrupt):
            change(batch, Interrupted(1))
        assert_holds(view_of(store), rows, np.arange(8000))
    store.add(rows[8000:8005], JOB)
    store.remove(np.array([0]), JOB)
    assert_holds(view_of(store), rows, np.arange(1, 8005))


def test_queued_rows_outlast_an_interrupted_query(monkeypatch):
    rows = np.random.default_rng(0).random((400, 64))
    store = tree_of(rows[:300])
    for row in rows[300:]:
        store.add(row[None], JOB)
    with monkeypatch.context() as patch:
        patch.setattr("nearkin.search.trees.r_tree.Job", Interrupted)
        with pytest.raises(KeyboardInterrupt):
            view_of(store)
    assert store.tally() == (400, 400)
    assert_holds(view_of(store), rows, np.arange(400))


def churn(store, rows, stop):
    """The rows always have consecutive ids."""
    oldest = 0
    while not stop.is_set():
        store.add(rows[oldest % 1000 :][:9], JOB)
        store.add(rows[:1], JOB)
        store.remove(np.arange(oldest, oldest + 10), JOB)
        oldest += 10


@pytest.fixture
def busy_store():
    rows, stop = np.random.default_rng(0).random((5000, 2)), threading.Event()
    store = tree_of(rows)
    store.remove(np.empty(0, np.int64), JOB)  # compiles
    writer = threading.Thread(target=churn, args=(store, rows, stop))
    writer.start()
    yield store
    stop.set()
    writer.join()


def test_queries_see_one_state_while_another_thread_writes(busy_store):
    versions = set()
    while len(versions) < 30:
        with busy_store.reading() as view:
            found = view.in_boxes(np.zeros((8, 2)), np.ones((8, 2)), "within", Request(JOB))
            assert listed(found) == [list(range(view.issued - len(view), view.issued))] * 8
            versions.add(view.version)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_changes_can_make_its_own(busy_store):
    for _ in range(5):
        if not (child := os.fork()):
            status = 1
            try:
                before = len(view_of(busy_store))
                insert(busy_store, np.ones((200, 2)))
                view_of(busy_store).check()
                status = len(view_of(busy_store)) - before - 200
            finally:
                os._exit(status)
        assert os.waitpid(child, 0)[1] == 0


def thin_out(tree):
    tree.rows[:2, LEAST_FILL - 1 :], tree.leaves[:2, :, LEAST_FILL - 1 :] = -1, np.inf


DAMAGE = {
    "every box is tight": lambda tree: tree.boxes[0, 0, :1].fill(-1),
    "box is tight": lambda tree: tree.leaves[3, 1, :1].fill(2),
    "each id is in one leaf": lambda tree: tree.rows[0, :1].fill(tree.rows[1, 0]),
    "one parent": lambda tree: tree.children[0, :1].fill(tree.children[0, 1]),
    "one depth": lambda tree: tree.children[tree.root, :1].fill(tree.root),
    "every child exists": lambda tree: tree.children[0, :1].fill(10**6),
    "first lanes": lambda tree: tree.rows[0, :1].fill(-1),
    "spare lanes are blank": lambda tree: tree.boxes[tree.root, 0, -1:].fill(0),
    "root has two children": lambda tree: tree.children[tree.root, 1:].fill(-1),
    "but one hold": thin_out,
}


@pytest.mark.parametrize("rule", DAMAGE)
def test_the_check_names_the_broken_rule(rule):
    view = view_of(tree_of(np.random.default_rng(0).random((3 * TILE * _PACKED_ROWS, 2))))
    view.check()
    DAMAGE[rule](view.tree)
    with pytest.raises(AssertionError, match=rule):
        view.check()


@pytest.mark.parametrize("query", [[1.0, 1.0], [0.0, 0.0]])
def test_a_query_passes_over_the_later_copies_of_a_point(query):
    store = tree_of(np.ones((200_000, 2)))
    insert(store, np.ones((3000, 2)))
    delete(store, np.array([1]))
    view, queries = view_of(store), np.array([query])
    assert view.nearest(queries, 3, Request(Job(1)))[1].tolist() == [[0, 2, 3]]
    trail = Trail.allocate(view.tree, len(view.tree.leaves))
    walk(view.packing.form.formula, view.tree, NO_COPIES, queries, trail, Nearest.empty(1, 3), (0, 1, 1), 1)
    assert 1 <= trail.visited.sum() <= 40
