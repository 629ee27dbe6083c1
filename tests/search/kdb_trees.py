"""K-D-B trees for tests. With four children and sixteen points to a page, a few rows make a deep tree."""

import numpy as np
from scipy.spatial.distance import cdist

import nearkin as nk
from nearkin.measures import fit_metric
from nearkin.search.trees.kdb.pages import level_of
from nearkin.search.trees.kdb.store import KdbStore, Settings
from tests.reference import nearest


def small_tree(rows, path, metric="euclidean", fanout=4):
    measure, encoded = fit_metric(metric, rows)
    KdbStore.build(measure, [encoded], path, Settings(n_jobs=1), fanout).close()
    return nk.load(path)


def store_of(index):
    return index.__getstate__()["store"]


def levels_and_pages(index):
    with store_of(index)._file.reading() as snapshot:
        return level_of(snapshot.head.root) + 1, snapshot.count("tree")


def grid_points(rng, count, columns=2, side=30):
    """Whole numbers, so that distances are exact, and many tie."""
    return rng.integers(side, size=(count, columns)).astype(float)


def assert_holds(index, rows, ids, queries, k=5):
    """The index is sound, and answers as a scan of ``rows[ids]`` does."""
    index.check()
    ids = np.asarray(ids, int)
    np.testing.assert_array_equal(index.ids, ids)
    matrix = cdist(queries, rows[ids])
    if k := min(k, len(ids)):
        distances, positions = nearest(matrix, k)
        np.testing.assert_equal(index.query(queries, k), (distances, ids[positions]))
    in_order = [ids[line.argsort(kind="stable")][: (line <= 3).sum()] for line in matrix]
    np.testing.assert_equal(index.query_radius(queries, 3)[1], in_order)
    inside = cdist(queries, rows[ids], "chebyshev") <= 2
    np.testing.assert_equal(index.query_box(queries - 2, queries + 2), [ids[line] for line in inside])
