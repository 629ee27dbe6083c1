import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearkin.compiled.decorators import kernel
from nearkin.compiled.powers import FLOAT32_ERROR, power
from nearkin.compiled.processor import TILE
from nearkin.compiled.tiles import load, store

pytestmark = pytest.mark.xdist_group("powers")


@kernel
def raise_in_place(values, exponent):
    for tile in range(len(values) // TILE):
        store(values, tile, 0, power(load(values, tile, 0), exponent))


def powers(bases, exponent):
    values = bases.copy()
    raise_in_place(values, exponent)
    return values


@pytest.mark.parametrize("exponent", [0.01, 0.5, 1.5, 40.5, 1e4])
def test_float64_matches_numpy_from_underflow_to_overflow(exponent):
    bases = np.r_[0, 1, np.inf, 5e-324, 2.0 ** np.linspace(-1074, 1023.9, 2044), np.linspace(0.9, 1.1, 2048)]
    with np.errstate(over="ignore"):
        assert_allclose(powers(bases, exponent), bases**exponent, rtol=4e-13, atol=5e-324)


@pytest.mark.parametrize("exponent", [0.01, 0.5, 1.5, 40.5, 1e4])
def test_float32_is_never_higher_than_the_screen_allows_for(exponent):
    bases = np.r_[2.0 ** np.linspace(-149, 0, 4096), np.linspace(0, 1, 4096)].astype(np.float32)
    allowed = (1 + FLOAT32_ERROR) * (bases.astype(float) * (1 + FLOAT32_ERROR)) ** exponent + 2e-38
    found = powers(bases, exponent)
    assert (found <= allowed).all()
    assert (found >= 0.99 * (0.99 * bases.astype(float)) ** exponent - 2e-38)[bases >= 2.0**-126].all()
