import datetime as dt
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from nearkin.tables import IgnoredColumnWarning, Schema, as_table


def codes(training, queries, kind=None):
    schema = Schema.fit({"x": training}, {"x": kind} if kind else None)
    return schema.encode({"x": queries})[:, 0]


@pytest.mark.parametrize("kind", [None, "nominal"])
@pytest.mark.parametrize("wrap", [list, np.array, lambda cells: pd.array(cells, "Int64")])
def test_integers_beyond_float64_stay_apart(kind, wrap):
    pair = wrap([2**53, 2**53 + 1])
    assert_array_equal(codes(pair, pair, kind), [0, 1])
    assert_array_equal(codes(pair, [None, "9007199254740993", 2.0**53], kind), [nan, 1, 0])
    assert_array_equal(codes(wrap([2**53]), pair, kind) == 0, [True, False])


def test_offsets_of_large_integers_neither_wrap_nor_round():
    assert_array_equal(np.diff(codes([0, 2**53, 2**53 + 1], [0, 2**53, 2**53 + 1])), [2**53, 1])
    assert_array_equal(codes([2**63 - 1], np.array([-(2**63), 2**63 - 4])), [-(2.0**64), -3])
    assert_array_equal(codes([2**63 - 1], np.array([2**63 + 4], np.uint64)), [5])
    assert_array_equal(codes([2**60 + 1], [2.0**60]), [-1])


def test_dates_are_exact_seconds_from_the_first_training_date():
    start = np.datetime64("2024-01-01", "ns")
    rows, queries = start + np.array([[5, 0], [1, 2]], "m8[ns]")
    assert_array_equal(codes(rows, queries), [1e-9, 2e-9])
    assert_array_equal(codes(np.array([start]), np.array(["2024-01-02", "NaT"], "M8[D]")), [86400, nan])
    far = (dt.date(9999, 1, 1) - dt.date(2024, 1, 1)).total_seconds()
    assert_array_equal(codes(np.array([start]), [dt.date(9999, 1, 1)]), [far])


def test_numbers_declared_as_dates():
    assert_array_equal(codes([20240131], [20240201], "date"), [86400])
    assert_array_equal(codes([1999, 2001], [2000], "date"), [2000])


def test_unseen_categories_get_codes_of_their_own_and_change_nothing():
    schema = Schema.fit([[0, "x"], [10, "y"]])
    z, y, w, z_again = schema.encode([[0, "z"], [0, "y"], [0, "w"], [0, "z"]])[:, 1]
    assert y == 1
    assert max(z, w) < 0
    assert z == z_again != w == schema.encode([[0, "w"]])[0, 1]
    assert schema.used[1].levels == ("x", "y")


def test_codes_do_not_depend_on_row_order():
    cells = ["pear", 3, "apple", 1.5, "fig"]
    assert_array_equal(codes(cells, cells), codes(cells[::-1], cells))


def test_ordered_levels_follow_the_declaration_and_not_the_alphabet():
    assert_array_equal(
        codes(["low", "high"], ["low", "mid", "high", None], ["low", "mid", "high"]), [0, 1, 2, nan]
    )
    assert_array_equal(codes(["10", "9", "100"], [9, 10, 100], "ordered"), [0, 1, 2])
    with pytest.raises(ValueError, match="Row 1 of the ordered column 'x' holds 'top'"):
        codes(["low"], ["low", "top"], ["low", "high"])


@pytest.mark.parametrize("training", [[1, 2, 20], [1.0, 2.0, 20.0], ["1", "2", "20"], ["001", "002", "020"]])
@pytest.mark.parametrize(
    "query", [[20], [20.0], ["20"], ["20.0"], ["020"], np.float32([20]), pd.Categorical([20])]
)
def test_a_query_of_another_type_finds_its_level_but_strings_must_be_equal(training, query):
    are_other_strings = isinstance(training[2], str) and isinstance(query[0], str) and query[0] != training[2]
    assert_array_equal(codes(training, query, "nominal").clip(-1), [-1 if are_other_strings else 2])


def test_levels_that_only_look_alike_stay_apart():
    assert_array_equal(codes(["1.1", "1.10", "2"], ["1.10", "1.1", 1.1], "nominal").clip(-1), [1, 0, -1])
    assert codes(["a", "b", "c"], ["A"]) < 0


def test_flags_and_dates_find_their_levels_across_types():
    assert_array_equal(codes(["No", "Yes"], [True, False]), [1, 0])
    assert_array_equal(codes([False, True], ["true", "FALSE"]), [1, 0])
    assert_array_equal(codes(["2024-01-01", "2024-01-02"], [dt.date(2024, 1, 2)], "nominal"), [1])


@pytest.mark.parametrize("gaps", [[None], [nan], np.array(["NaT"], "M8[s]"), pd.array([None], "string")])
@pytest.mark.parametrize(
    ("training", "kind"),
    [
        ([2.5], None),
        (["a"], None),
        ([True], None),
        (["2024-01-01"], None),
        ([1], "asymmetric"),
        (["a"], ["a"]),
    ],
)
def test_a_column_of_gaps_fits_any_kind(training, kind, gaps):
    assert_array_equal(codes(training, gaps, kind), [nan])


@pytest.mark.parametrize("cells", [[1, 0, None], [True, False, None], ["Yes", "no", "?"], ["1.0", "0", " "]])
def test_asymmetric_columns_are_one_where_present(cells):
    assert_array_equal(codes(cells, cells, "asymmetric"), [1, 0, nan])
    assert_array_equal(codes(cells[:1], cells, "asymmetric"), [1, 0, nan])


def test_is_number():
    table = {"n": [1.5, 2], "flag": [0, 1], "bool": [True, False], "code": [4, 5], "word": ["a", "b"]}
    schema = Schema.fit(table, {"code": "nominal", "n": "numeric"})
    assert [spec.is_number for spec in schema.used] == [True, True, True, False, False]
    assert_array_equal(codes([0, 1], [7, np.inf]), [7, np.inf])


@pytest.mark.parametrize(
    ("training", "queries", "message"),
    [
        ([1.5], ["2", "two"], "Row 1 of column 'x' holds 'two'"),
        (["2024-01-01"], [None, 45000], "Row 1 of column 'x' holds the number 45000"),
        ([1.5], np.array(["2024-01-01"], "M8[D]"), "holds the date 2024-01-01"),
        (["3500 g", "4000 g"], ["4 kg"], "'4 kg', where a number in 'g' is expected"),
    ],
)
def test_queries_on_another_scale_are_refused(training, queries, message):
    with pytest.raises(ValueError, match=message):
        codes(training, queries)


def test_a_query_is_read_in_the_training_spelling_whatever_it_would_infer_alone():
    query = as_table({"x": ["1.234"]})
    assert query["x"].tolist() == [1.234]
    assert_array_equal(Schema.fit({"x": ["0,5"]}).encode(query), [[1234]])


def test_columns_match_by_name_when_both_sides_have_names():
    training = pd.DataFrame({"body mass": [1.0, 2.0], "b": [3.0, 4.0], "note": [5.0, 6.0]})
    schema = Schema.fit(training, {"note": "ignore"})
    for query in training.iloc[:1, ::-1], {"b": [3], "extra": [[]], "Body_Mass": [1]}, [[1, 3, "any"]]:
        assert_array_equal(schema.encode(query), [[1, 3]])
    assert_array_equal(Schema.fit(training.to_numpy()).encode(training.iloc[:1, ::-1]), [[5, 3, 1]])
    with pytest.raises(ValueError, match=r"lack the training column 'body mass'.*Did you mean 'body mas'"):
        schema.encode({"b": [3], "body mas": [1]})
    with pytest.raises(ValueError, match="have 2 columns, but the training rows have 3"):
        schema.encode([[1, 3]])


def test_one_column_never_stands_in_for_two():
    with pytest.raises(ValueError, match="lack the training column 'A'"):
        Schema.fit({"a": [1], "A": [2]}).encode({"a": [1]})


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (4097, 17), (5, 40)])
def test_whole_blocks_and_tiles_give_the_same_matrix(shape):
    numbers = np.asfortranarray(np.random.default_rng(0).normal(size=shape).astype(np.float32))
    schema = Schema.fit(np.ones((1, shape[1])))
    for data in numbers, dict(enumerate(numbers.T)):
        matrix = schema.encode(data)
        assert (matrix.dtype, matrix.flags.c_contiguous, matrix.flags.writeable) == (np.float64, True, True)
        assert_array_equal(matrix, numbers)


def test_one_warning_names_what_inference_left_out():
    table = {"id": range(30), "ref": [f"r{n}" for n in range(30)], "skip": [1] * 30, "x": range(30)}
    with pytest.warns(IgnoredColumnWarning, match="'id' .*'ref' ") as caught:
        schema = Schema.fit(table, {"skip": "ignore"})
    [warning] = caught
    assert "skip" not in str(warning.message)
    assert warning.filename == __file__
    assert list(schema.ignored) == ["id", "ref", "skip"]
    assert len(Schema.fit(table, {"id": "identifier", "ref": "nominal"}).used) == 3


def test_nothing_to_compare():
    with pytest.raises(ValueError, match="no rows"):
        Schema.fit(np.empty((0, 2)))
    with pytest.raises(ValueError, match="No column is left to compare: 'id'"):
        Schema.fit({"id": [1, 2, 3]})


def test_a_pickled_schema_encodes_alike():
    table = {"x": ["1,5", "2,5"], "day": ["31/01/2024", None], "size": ["S", "L"]}
    schema = Schema.fit(table, {"size": ["S", "M", "L"]})
    copy = pickle.loads(pickle.dumps(schema))
    assert copy == schema
    assert_array_equal(copy.encode([["1.000", "01/02/2024", "M"]]), [[1000, 86400, 1]])


@pytest.mark.filterwarnings("ignore::nearkin.tables.IgnoredColumnWarning")
def test_a_block_of_floats_has_the_schema_of_its_columns():
    counting, late = np.arange(60.0), np.append(np.zeros(59), 2.5)
    columns = {"size": counting, "id": counting, "shop_id": counting % 4, "flag": counting % 2, "late": late}
    columns |= {"gaps": np.where(counting < 30, np.nan, counting % 2), "Unnamed: 0": counting}
    schema = Schema.fit(pd.DataFrame(columns))
    assert schema == Schema.fit(columns)
    assert len(set(schema.kinds.values())) == 4
