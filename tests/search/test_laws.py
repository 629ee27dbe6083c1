import numpy as np

import nearkin as nk


def test_gaps_break_two_laws():
    identity, triangle = nk.check_laws([[0, "a"], [None, "a"], [10, "a"]])
    assert identity == ("identity", (0, 1), "d(0, 1) = 0, though the rows differ")
    assert triangle[:2] == ("triangle", (0, 1, 2))


def test_a_zero_row_is_not_0_from_itself_under_cosine():
    assert nk.check_laws([[1, 0], [0, 0]], "cosine") == [
        ("identity", (1, 1), "d(1, 1) = 1, though the rows are equal")
    ]


def test_a_sample_of_a_large_table_keeps_the_tables_row_numbers():
    rows = np.random.default_rng(0).normal(size=(5000, 2))
    (example,) = nk.check_laws(rows, "sqeuclidean", max_rows=20)
    a, via, b = rows[list(example.rows)]
    assert np.square(a - b).sum() > np.square(a - via).sum() + np.square(via - b).sum()
