"""A matrix from a GPU has the processor's very bits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

import nearkin as nk
from tests.gpu.test_search import METRICS, problem_of
from tests.search.problems import SHAPES

INEXACT = ("jensenshannon", "minkowski 3", "minkowski 0.5")
EXACT = [name for name in METRICS if name not in INEXACT]


def check(problem):
    given = problem.queries, problem.rows, problem.metric
    assert_array_equal(nk.pairwise(*given, device="cuda"), nk.pairwise(*given))


@pytest.mark.parametrize("name", EXACT)
def test_each_measure(name):
    check(
        problem_of(name, "heavy tails", 35 if name in ("cosine", "chebyshev") else 4, 1, rows=130, queries=9)
    )


@pytest.mark.card
@pytest.mark.parametrize("name", EXACT)
def test_data_of_every_shape(name):
    for seed, shape in enumerate(SHAPES):
        for columns in (7, 65):
            check(problem_of(name, shape, columns, seed))


def test_blocks_of_one_table(monkeypatch, has_card):
    monkeypatch.setattr("nearkin.search.matrices._GPU_PAIRS", 2**11)
    rows = np.random.default_rng(0).normal(size=(700 if has_card else 70, 3))
    metric = nk.measures.Euclidean(weights=[1, 2, 3])
    found = nk.pairwise(rows, metric=metric, condensed=True, device="cuda")
    assert_array_equal(found, nk.pairwise(rows, metric=metric, condensed=True))
    assert_allclose(found, pdist(rows, w=[1, 2, 3]), rtol=1e-14)
    out = nk.pairwise(rows, out=np.full((len(rows), len(rows)), np.nan, np.float32), device="cuda")
    assert_array_equal(out, nk.pairwise(rows).astype(np.float32))


@pytest.mark.parametrize("name", INEXACT)
def test_powers_and_logarithms_are_refused(name):
    with pytest.raises(ValueError, match="round powers and logarithms differently"):
        nk.pairwise([[1, 2], [3, 4]], metric=METRICS[name], device="cuda")
