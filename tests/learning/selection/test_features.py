"""The shortcuts that long tables take before they are sampled, against plain sorts."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin.learning.selection import features
from nearkin.learning.selection.ordering import order_by_bytes


@pytest.mark.parametrize("count", [1, 2, 64, 5000])
@pytest.mark.parametrize("levels", [1, 3, 1000])
def test_rows_sort_as_their_bytes_do(count, levels):
    rng = np.random.default_rng(count)
    # Some differ only in their first and last bits, which no one round can hold together.
    ends = rng.choice(np.array([0, 128, 2**56, 2**56 + 128], np.uint64), (count, 2))
    rows = np.hstack(
        [ends, rng.integers(2**64, size=levels, dtype=np.uint64)[rng.integers(levels, size=(count, 3))]]
    )
    order = order_by_bytes(rows.T, count)
    assert sorted(order) == list(range(count))
    assert list(map(bytes, rows[order])) == sorted(map(bytes, rows))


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
