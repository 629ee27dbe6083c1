import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin.search.sorting import SCRATCH, SHORT, merge_lists, sort_lists

KEYS = {
    "spread": lambda random, count: random.random(count),
    "tied": lambda random, count: random.integers(3, size=count) / 7,
    "too close for 32 bits": lambda random, count: 1 + random.integers(99, size=count) * 2.0**-52,
    "extreme": lambda random, count: random.choice([0, 5e-324, 1e300, np.inf, np.nan], count),
}


@pytest.mark.parametrize("kind", KEYS)
def test_lists_of_any_length_are_sorted_by_key_then_id(kind):
    random = np.random.default_rng(0)
    lengths = [0, 1, 2, 15, 16, 17, 64, 65, SHORT - 1, SHORT, SHORT + 1, 0, 5000]
    keys, ids = KEYS[kind](random, sum(lengths)), random.permutation(sum(lengths))
    order = np.lexsort((ids, keys, np.arange(len(lengths)).repeat(lengths)))
    expected = keys[order], ids[order]
    sort_lists(keys.view(np.int64), ids, np.cumsum([0, *lengths]), np.empty(SCRATCH, np.int64))
    assert_array_equal((keys, ids), expected)


@pytest.mark.parametrize("more", [1, 5, 9])
def test_a_merge_keeps_the_best_of_both(more):
    random = np.random.default_rng(0)
    ids = random.permuted(np.tile(np.arange(5 + more), (300, 1)), axis=1)
    codes = random.integers(4, size=ids.shape) * 100 + ids
    kept, others = np.divmod(np.sort(codes[:, :5]), 100), np.divmod(np.sort(codes[:, 5:]), 100)
    merge_lists(*kept, *others)
    assert_array_equal(kept, np.divmod(np.sort(codes)[:, :5], 100))
