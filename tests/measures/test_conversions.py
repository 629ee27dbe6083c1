import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearkin import conversions

DISTANCES = [0, 0.5, 1, np.nan]


@pytest.mark.parametrize(
    ("conversion", "similarities"),
    [
        (conversions.reciprocal(), [np.inf, 2, 1]),
        (conversions.reciprocal(0.5), [2, 1, 2 / 3]),
        (conversions.complement(), [1, 0.5, 0]),
        (conversions.root_complement(), [1, 0.75, 0]),
        (conversions.negation(), [0, -0.5, -1]),
        (conversions.min_max(DISTANCES), [1, 0.5, 0]),
        (conversions.Conversion(lambda d: 4.0**-d), [1, 0.5, 0.25]),
    ],
)
def test_both_ways(conversion, similarities):
    assert_allclose(conversion.to_similarity(DISTANCES), [*similarities, np.nan])
    assert_allclose(conversion.to_distance([*similarities, np.nan]), DISTANCES)
    assert conversion.to_similarity(0.5) == pytest.approx(similarities[1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: conversions.reciprocal().to_similarity([1, -2]), "negative, but one is -2"),
        (lambda: conversions.root_complement().to_distance(1.5), r"to 1\.0, but one is 1\.5"),
        (lambda: conversions.Conversion(np.sin).to_similarity([2, 0, 1]), "must decrease"),
        (lambda: conversions.Conversion(lambda d: 1 - d / (1 + d)).to_distance(-3), "but one is -3"),
        (lambda: conversions.reciprocal(-1), "0 or more"),
        (lambda: conversions.min_max([3, 3]), "two that differ"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
