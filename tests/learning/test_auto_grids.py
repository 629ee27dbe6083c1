"""Tuning's whole-number distances."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from nearkin.compiled.processor import TILE
from nearkin.compiled.tiles import aligned_zeros, tiled_zeros
from nearkin.learning.auto.grids import Grid, usual_values


def test_folding_an_axis_changes_no_distance():
    rng = np.random.default_rng(0)
    points = rng.random((128, 6), np.float32)
    points[:, :4] = np.where(rng.random((128, 4)) < 0.7, [0, 0.3, 0.6, 1], points[:, :4])
    stretches, usual = np.array([1, 2, 0, 3, 4, 5.0]), usual_values(points)
    assert_allclose(usual, [0, 0.3, 0.6, 1, 0, 0])
    tiles = tiled_zeros(128 // TILE, 6, np.float32)
    tiles[:] = points.reshape(-1, TILE, 6).transpose(0, 2, 1)
    plain, folded = (aligned_zeros((128, 128), np.int32) for _ in range(2))
    for folds, distances in ((0 * usual, plain), (usual, folded)):
        grid = Grid.of(tiles, points.max(axis=0), folds, stretches)
        grid.measure(points, distances)
    assert_array_equal(folded, plain)
    assert_allclose(folded * grid.unit, cdist(points, points, "cityblock", w=stretches), atol=1e-5)
