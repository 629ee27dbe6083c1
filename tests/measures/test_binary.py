import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.metrics import confusion_matrix

import nearkin as nk
from nearkin.measures import Hamming, Jaccard, SimpleMatching, by_name
from tests.search.problems import scan_of

pytestmark = pytest.mark.xdist_group("bits")

FLAGS = np.random.default_rng(0).random((40, 166)) < 0.3


def test_the_four_counts():
    x, y = FLAGS[:7].astype(int), FLAGS.astype(int)
    expected = [a @ b.T for a in (x, 1 - x) for b in (y, 1 - y)]
    assert_array_equal(nk.binary_counts(x, y), expected)
    assert_array_equal(nk.binary_counts(csr_array(x), csr_array(y)), expected)
    assert_array_equal(nk.binary_counts(np.packbits(x, axis=1), np.packbits(y, axis=1), packed=166), expected)
    assert nk.binary_counts(x[2], y[9].tolist()) == tuple(counts[2, 9] for counts in expected)


def test_weighting_mismatches_is_weighting_matches_by_the_inverse():
    x, y = [1, 1, 0, 0], [1, 0, 1, 0]
    for settings in ({"mismatch_weight": 2}, {"match_weight": 0.5}):
        assert nk.distance(x, y, SimpleMatching(**settings)) == 2 / 3
        assert nk.distance(x, y, Jaccard(**settings)) == 0.8
    for kind in (SimpleMatching, Jaccard):
        assert [example.law for example in nk.check_laws([[1, 0], [1, 1], [0, 1]], kind(0.5))] == ["triangle"]


@pytest.mark.parametrize("metric", ["jaccard", "dice", "sokalsneath", "yule", "hamming", "rogerstanimoto"])
def test_two_rows_of_zeros_are_no_distance_apart_everywhere(metric):
    zeros = np.zeros((5, 3))
    assert nk.distance(*zeros[:2], metric) == 0
    assert not nk.pairwise(zeros, zeros, metric).any()
    assert not nk.Index(zeros, metric).query(k=2)[0].any()


@pytest.mark.parametrize("metric", ["jaccard", "dice", "yule", "russellrao"])
@pytest.mark.parametrize("store", [np.array, list, pd.DataFrame, csr_array])
def test_counts_are_refused_and_not_taken_for_flags(metric, store):
    with pytest.raises(ValueError, match=r"Row 0, column 0 holds 2\.0.*only 0 and 1.*tanimoto"):
        nk.pairwise(store([[2, 3, 0], [2, 1, 0]]), metric=metric)
    with pytest.raises(ValueError, match=r"holds -1\.0"):
        nk.distance([0, -1], np.array([0, 1], np.int8), metric)


@pytest.mark.parametrize("order", ["big", "little"])
@pytest.mark.parametrize("metric", ["hamming", "jaccard", "russellrao"])
def test_packed_rows_give_the_distances_of_their_bits(metric, order):
    packed, measure = np.packbits(FLAGS, axis=1, bitorder=order), by_name(metric, packed=166)
    expected = nk.pairwise(FLAGS, FLAGS, metric)
    assert_array_equal(nk.pairwise(packed, packed, measure), expected)
    assert_array_equal(nk.Index(packed, measure).query(packed[::2], 3)[0], np.sort(expected[::2])[:, :3])
    assert nk.distance(packed[0], packed[1], measure) == expected[0, 1]


@pytest.mark.parametrize("dtype", ["u8", "i8", ">u8"])
def test_hashes_may_be_packed_in_any_integer_type(dtype):
    hashes = np.array([[0], [2**63 + 1], [2**64 - 1]], np.uint64).astype(dtype)
    assert nk.pairwise(hashes, None, Hamming(count=True, packed=True), True).tolist() == [2, 64, 62]


@pytest.mark.parametrize(
    ("queries", "packed", "message"),
    [
        ([[1, 2]], True, "NumPy array of integers"),
        (np.ones((1, 2), np.uint16), True, "16-bit numbers"),
        (np.ones((1, 3), np.uint8), True, "3 columns"),
        (np.ones((1, 2), np.uint8), 17, "hold 16 bits"),
        (np.full((1, 2), 255, np.uint8), 12, "more bits than that"),
    ],
)
def test_mistakes_in_packing(queries, packed, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nk.pairwise(queries, np.zeros((1, 2), np.uint8), Jaccard(packed=packed))


def test_a_table_may_say_yes_and_no():
    table = {"cough": ["Yes", "no", "yes"], "fever": [True, True, False], "rash": [0, 0, 0]}
    assert nk.pairwise(table, None, "jaccard", True).tolist() == [0.5, 0.5, 1]
    with pytest.raises(ValueError, match="neither present nor absent"):
        nk.pairwise({"sex": ["m", "f"]}, metric="jaccard")


def test_hamming_counts_mismatches_whatever_their_size():
    assert nk.distance([1, 5, 3], [1, 2, 4], "hamming") == 2 / 3
    assert nk.distance([1, 5, 3], [1, 2, 4], Hamming(count=True)) == 2
    assert nk.distance([1, 5, 3], [1, 2, 4], Hamming([1, 0, 2.5], count=True)) == 2.5
    assert nk.distance(list("karolin"), list("kathrin"), Hamming(count=True)) == 3
    assert nk.distance(["a", 0.0, 1], [1, -0.0, "a"], "matching") == 2 / 3


def test_huge_integer_labels_stay_apart():
    labels = np.array([[2**53], [2**53 + 1], [0], [2**64 - 1], [2**64 - 2]], np.uint64)
    assert_array_equal(nk.pairwise(labels, labels, "hamming"), 1 - np.eye(5))


@pytest.mark.parametrize("measure", [Hamming(), Hamming(count=True), SimpleMatching(0.3, 1.7)])
def test_a_label_other_than_0_and_1_may_come_after_the_fit(measure):
    queries = FLAGS[:6].astype(int)
    queries[3, ::3] = 2
    index, matrix = nk.Index(FLAGS, measure), nk.pairwise(queries, FLAGS, measure)
    assert_array_equal(matrix[:3], nk.pairwise(queries[:3], FLAGS, measure))
    assert_array_equal(index.query(queries, 40)[0], np.sort(matrix))
    assert_array_equal(nk.pairwise(FLAGS, queries, index.measure), matrix.T)
    if measure == Hamming():
        assert_allclose(matrix, cdist(queries, FLAGS, "hamming"), rtol=1e-15)


def test_an_unseen_category_is_a_mismatch():
    model = nk.KNeighborsClassifier(1, metric="hamming").fit({"a": ["x", "y"], "b": ["p", "q"]}, [0, 1])
    assert model.kneighbors({"a": ["z"], "b": ["q"]}, 2)[0].tolist() == [[0.5, 1]]
    assert model.predict({"a": ["z"], "b": ["q"]}) == 1


def test_rows_packed_in_two_orders_are_refused():
    with pytest.raises(ValueError, match="one order"):
        nk.distance(np.array([240], np.uint8), np.array([15], np.uint8), Hamming(packed=4))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1.10", "1.1"),
        ("02134", "2134"),
        ("1e3", "1000"),
        ("maybe", "true"),
        ("yes", "true"),
        (2**53 + 1, 2**53),
    ],
)
def test_labels_that_differ_are_never_taken_for_one(first, second):
    for x, y in ((first, second), (second, first)):
        assert nk.distance(x, y, "nominal") == nk.pairwise([[x], [y]], metric="nominal")[0, 1] == 1
        assert nk.Index([[y], [y]], "hamming").query([[x]], 1)[0] == 1


def test_a_column_of_distinct_strings_is_compared_like_any_other():
    assert nk.pairwise([[f"w{at}", at % 2] for at in range(100)], metric="hamming")[0, 2] == 0.5


@pytest.mark.xdist_group("labels")
def test_rows_that_differ_everywhere_are_exactly_1_apart_under_any_weights():
    for seed in range(20):
        weights = np.random.default_rng(seed).uniform(0.1, 3, 40) * 10.0 ** (seed * 16)
        measure = SimpleMatching(1, 1e20, weights)
        assert nk.distance(np.full(40, 2), np.full(40, 3), measure) == 1
        assert (nk.pairwise(np.full((5, 40), 2), np.full((2, 40), 3), measure) == 1).all()


def test_a_few_rows_are_never_sliced():
    index = nk.Index(FLAGS, "jaccard")
    index.query(FLAGS.repeat(8000, axis=0), 1)
    assert scan_of(index).planner.built is None


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_one_pair_is_counted_past_any_narrow_count(dtype):
    x, y = (np.random.default_rng(0).random((2, 200_001)) < [[0.9], [0.99]]).astype(dtype)
    assert nk.binary_counts(x, y) == tuple(confusion_matrix(x, y).ravel()[::-1])
    assert nk.binary_counts(x[::2], y[::2]) == tuple(
        each[0, 0] for each in nk.binary_counts(x[None, ::2], y[None, ::2])
    )


@pytest.mark.parametrize("stray", [2, -1, 0.5, np.nan])
def test_one_pair_with_a_value_that_is_no_flag_is_refused(stray):
    for pair in ([1, 0, stray], [1, 1, 0]), ([1, 1, 0], [1, 0, stray]):
        with pytest.raises(ValueError, match="column 2"):
            nk.binary_counts(*pair)
