"""Box queries on any tree, against a comparison of every row with every box."""

import numpy as np
import pytest

from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import side_by_side
from nearkin.search.copies import find_copies
from nearkin.search.stores import Request
from nearkin.search.trees import windows
from nearkin.search.trees.nodes import stack_nodes
from nearkin.search.trees.windows import RELATIONS, find_in_boxes
from tests.search.boxes import grid_boxes, listed, rows_in_boxes


def tree_of(rows, columns, ids=None):
    """Leaves in order of the first column."""
    ids = np.arange(len(rows)) if ids is None else ids
    ids = ids[rows[ids, 0].argsort()]
    spare = -len(ids) % TILE
    filler = np.repeat([np.inf, -np.inf], columns)[: rows.shape[1]]
    leaves = side_by_side(np.vstack([rows[ids], np.tile(filler, (spare, 1))]))
    return stack_nodes(leaves, np.append(ids, np.full(spare, -1)).reshape(-1, TILE), columns)


@pytest.mark.parametrize("relation", RELATIONS)
@pytest.mark.parametrize("holds_boxes", [False, True])
@pytest.mark.parametrize(("count", "columns"), [(1, 2), (300, 1), (9000, 2), (700, 5)])
def test_every_relation_matches_the_reference(relation, holds_boxes, count, columns, monkeypatch):
    monkeypatch.setattr(windows, "_CACHED_BYTES", 2**15)  # so that boxes are reordered on the largest tree
    rng = np.random.default_rng(count)
    rows = np.hstack(grid_boxes(rng, count, columns, 8))[:, : columns * (1 + holds_boxes)]
    lows, highs = grid_boxes(rng, 300, columns, 12)
    highs[:60] = lows[:60] = rng.choice(rows, 60)[:, :columns]
    lows[rng.random(lows.shape) < 0.1], highs[rng.random(lows.shape) < 0.1] = -np.inf, np.inf
    lows[-1], highs[-1] = -np.inf, np.inf
    found = listed(find_in_boxes(tree_of(rows, columns), lows, highs, relation, Request(Job(2))))
    assert found == rows_in_boxes(rows, lows, highs, relation)
    assert any(found)


@pytest.mark.parametrize("relation", RELATIONS[:2])
def test_a_gap_is_inside_only_where_both_sides_are_open(relation):
    rows = np.array([[1, np.nan], [np.nan, 1], [1, 1], [np.nan, np.nan]])
    lows = np.array([[0, -np.inf], [0, 0], [-np.inf, -np.inf], [-np.inf, -np.inf]])
    highs = np.array([[2, np.inf], [2, np.inf], [np.inf, 2], [np.inf, np.inf]])
    found = find_in_boxes(tree_of(rows, 2), lows, highs, relation, Request(Job(1)))
    assert listed(found) == [[0, 2], [2], [1, 2], [0, 1, 2, 3]]


def test_copies_are_listed_and_masked_one_by_one():
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 12, (200_000, 2)).astype(float)
    copies, allowed = find_copies(rows, Job(1)), rng.random(len(rows)) < 0.6
    lows, highs = rng.uniform(-6, 6, (20, 2)), rng.uniform(6, 18, (20, 2))
    tree, request = tree_of(rows, 2, copies.distinct_ids()), Request(Job(1), allowed=allowed)
    found = find_in_boxes(tree, lows, highs, "within", request, copies.following)
    assert listed(found) == rows_in_boxes(rows, lows, highs, "within", np.flatnonzero(allowed))
    assert np.diff(found.starts).max() > windows._FIRST_ROOM


def test_progress_counts_each_box_once_and_can_stop_the_search():
    rng = np.random.default_rng(0)
    tree, corners = tree_of(np.hstack(grid_boxes(rng, 5000, 2, 8)), 2), grid_boxes(rng, 900, 2, 12)
    counts = []
    find_in_boxes(tree, *corners, "intersects", Request(Job(2), counts.append))
    assert sum(counts) == 900
    assert len(counts) > 2

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        find_in_boxes(tree, *corners, "intersects", Request(Job(2), interrupt))


@pytest.mark.parametrize("largest", [2**9, 2**16, 2**24, 2**40])
def test_ids_of_any_size_come_in_order(largest):
    rng = np.random.default_rng(0)
    tree, ids = tree_of(np.arange(320.0)[:, None], 1), rng.choice(largest, 320, replace=False)
    tree.rows.ravel()[:] = ids
    highs = np.arange(-1.0, 320)[:, None]
    found = find_in_boxes(tree, np.full_like(highs, -1), highs, "within", Request(Job(1)))
    assert listed(found) == [sorted(ids[:count]) for count in range(321)]


def test_no_boxes_give_an_empty_listing():
    none = np.empty((0, 2))
    found = find_in_boxes(tree_of(np.ones((3, 2)), 2), none, none, "within", Request(Job(2)))
    assert (found.starts.tolist(), found.ids.tolist(), found.ids.dtype) == ([0], [], np.int64)
