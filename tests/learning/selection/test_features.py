"""The shortcuts that long tables take before they are sampled, against plain sorts."""

import numpy as np
from numpy.testing import assert_array_equal

from nearkin.learning.selection import features, ordering
from nearkin.learning.targets import Target
from nearkin.tables import Schema, as_table


def test_keys_sort_even_where_only_their_last_bits_differ():
    rng = np.random.default_rng(0)
    keys = rng.choice(rng.integers(2**64, size=50, dtype=np.uint64), 5000) ^ rng.integers(
        64, size=5000, dtype=np.uint64
    )
    assert_array_equal(ordering._sorting(keys), keys.argsort(kind="stable"))


def test_the_order_ignores_that_of_rows_and_columns_and_the_size_of_blocks(monkeypatch):
    rng = np.random.default_rng(0)
    half = rng.integers(4, size=(3, 200)).astype(float)
    columns, outcomes = (
        np.hstack([half, half[[1, 0, 2]]]),
        np.tile(np.arange(200) % 2, 2),
    )  # two columns are alike
    expected = columns[:, ordering.order_by_content(columns, outcomes, list("abc"))]
    monkeypatch.setattr(ordering, "_BLOCK_ROWS", 64)
    rows = rng.permutation(400)
    order = ordering.order_by_content(columns[::-1, rows], outcomes[rows], list("cba"))
    assert_array_equal(columns[:, rows[order]], expected)


def test_it_does_not_matter_whether_a_zero_or_a_negative_zero_comes_first():
    rows = np.random.default_rng(0).random((50, 2))
    rows[0, 0], rows[-1, 0] = 0.0, -0.0
    found = [
        features.Features.of(table := as_table(each), Schema.fit(table), Target(each[:, 1])).columns
        for each in (rows, rows[::-1], rows + 0.0)
    ]
    assert_array_equal(found[0], found[1])
    assert_array_equal(found[0], found[2])


def test_counting_never_overlooks_a_far_value(monkeypatch):
    rng = np.random.default_rng(0)
    bulk = rng.random(40_000)
    columns = [np.append(bulk, [np.nan, far]) for far in (2, 240, 260, 1e9)]
    # Most rows are spread out, but most distinct values are not.
    columns.append(np.append(rng.integers(300, size=40_000), bulk[:1000] / 100))
    quick = list(map(features._draw_in_strays, columns))
    assert features._is_spread_out(bulk)
    assert [each is None for each in quick] == [True, True, False, False, False]
    monkeypatch.setattr(features, "_LONG_COLUMN", np.inf)
    for column, found in zip(columns, quick, strict=True):
        assert_array_equal(found, features._draw_in_strays(column))
