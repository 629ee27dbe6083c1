import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.rows import gather


@kernel
def gathered(rows, ids, staged):
    gather(rows, ids, staged, 1)


@pytest.mark.parametrize(("dtype", "step"), [(np.float32, 1), (np.float64, 2)])
def test_gather_transposes_any_rows_and_leaves_the_rest_alone(dtype, step):
    random = np.random.default_rng(0)
    for columns in (2, 7, 8, 9, 23):
        rows = random.normal(size=(100, columns * step)).astype(dtype)[:, ::step]
        for count in (0, 1, 7, 8, TILE - 1, TILE):
            ids = random.integers(100, size=count, dtype=np.int32)
            staged, expected = np.full((2, 3, columns, TILE), -9.0)
            expected[1, :, :count] = rows[ids].T
            gathered(rows, ids, staged)
            assert_array_equal(staged, expected)
