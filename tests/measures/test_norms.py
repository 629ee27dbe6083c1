import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearkin as nk
from tests import reference
from tests.search.problems import SHAPES, WIDTHS, make_problem


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("shape", SHAPES)
def test_distances_match_the_plain_formula(metric, shape):
    formula = getattr(reference, metric)
    for seed, columns in enumerate(WIDTHS):
        rows, queries, _ = make_problem(metric, shape, columns, seed, rows=12, queries=6)
        expected = [[formula(query, row) for row in rows] for query in queries]
        assert_allclose(nk.pairwise(queries, rows, metric), expected, rtol=1e-14, atol=5e-324)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint64, np.float16])
def test_small_number_types_do_not_wrap(dtype):
    x, y = np.array([[10, 200], [20, 100]], dtype)
    assert nk.distance(x, y, "manhattan") == 110
    assert nk.distance(x, y, "euclidean") == 100.4987562112089


def test_integers_beyond_float64_keep_their_differences():
    assert nk.pairwise(np.array([[2**60], [2**60 + 1], [2**60 + 3]]), condensed=True).tolist() == [1, 3, 2]


def test_a_category_is_refused_with_a_measure_that_would_take_it():
    with pytest.raises(ValueError, match=r"'plan' is nominal.*gower"):
        nk.pairwise({"age": [1, 2, 3], "plan": ["a", "b", "c"]}, metric="euclidean")


def test_an_identifier_is_left_out_and_the_user_is_told():
    table = pd.DataFrame({"customer_id": range(1000, 1100), "x": np.arange(100) % 7})
    with pytest.warns(nk.IgnoredColumnWarning, match="customer_id"):
        index = nk.Index(table)
    assert index.measure.name == "euclidean"
    assert list(index.measure.ignored) == ["customer_id"]
    assert index.query(table[:1], k=2)[1].tolist() == [[0, 7]]
