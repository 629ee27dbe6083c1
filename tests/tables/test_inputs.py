import collections
import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from numpy import nan
from numpy.testing import assert_array_equal

from nearkin.tables import Schema, as_matrix, as_row, as_table, read_table

TYPED = {
    "float": (pa.array([0.5, None, 2], pa.float32()), "numeric", [0.5, nan, 2]),
    "integer": (pa.array([4, None, -3], pa.int8()), "numeric", [4, nan, -3]),
    "large": (pa.array([2**60 + 1, None, 2**60]), "numeric", [1, nan, 0]),
    "unsigned": (pa.array([2**64 - 1, None, 2**64 - 3], pa.uint64()), "numeric", [2, nan, 0]),
    "bool": (pa.array([True, None, False]), "binary", [1, nan, 0]),
    "string": (pa.array(["b", None, "a"]), "binary", [1, nan, 0]),
    "bytes": (pa.array([b"b", None, b"a"]), "binary", [1, nan, 0]),
    "category": (pa.array(["b", None, "a"]).dictionary_encode(), "binary", [1, nan, 0]),
    "date": (pa.array([dt.date(2024, 3, 1), None, dt.date(2024, 2, 28)]), "date", [172800, nan, 0]),
    "zoned": (pa.array([1500, None, 0], pa.timestamp("ms", "Asia/Tokyo")), "date", [1.5, nan, 0]),
    "duration": (pa.array([90, None, 5], pa.duration("s")), "numeric", [90, nan, 5]),
    "time": (pa.array([dt.time(1), None, dt.time(0, 1)]), "numeric", [3600, nan, 60]),
    "decimal": (pa.array([Decimal("1.25"), None, Decimal("3.00")]), "numeric", [1.25, nan, 3]),
    "long decimal": (pa.array([Decimal(10**20 + 1), None, Decimal(10**20)]), "numeric", [1, nan, 0]),
    "empty": (pa.nulls(3), "nominal", [nan, nan, nan]),
}
FORMS = {
    "arrow": lambda table: table,
    "batch": lambda table: table.to_batches()[0],
    "chunked": lambda table: pa.concat_tables([table[:1], table[1:]]),
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(integer_object_nulls=True),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "columns": pa.Table.to_pydict,
    "records": pa.Table.to_pylist,
}


def encoded(data, **options):
    return Schema.fit(data, **options).encode(data)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", TYPED)
def test_every_type_gives_the_same_from_every_library(name, form):
    array, kind, expected = TYPED[name]
    source = pa.table({name: array})
    schema = Schema.fit(FORMS[form](source))
    assert schema.kinds == {name: kind}
    assert_array_equal(schema.encode(FORMS[form](source))[:, 0], expected)
    for row in range(3):
        assert_array_equal(schema.encode(FORMS[form](source[row : row + 1])), [[expected[row]]])


def test_every_type_gives_the_same_from_parquet(tmp_path):
    pq.write_table(pa.table({name: case[0] for name, case in TYPED.items()}), tmp_path / "typed")
    table = read_table(tmp_path / "typed")
    assert table.kinds == {name: case[1] for name, case in TYPED.items()}
    assert_array_equal(encoded(table).T, [case[2] for case in TYPED.values()])
    assert table.labels("zoned", [2]) == ["1970-01-01"]


@pytest.mark.parametrize("dtype", ["str", "string", "string[python]", "category", object])
@pytest.mark.parametrize("gap", [None, nan, pd.NA])
def test_pandas_text_of_any_type_with_any_gap(dtype, gap):
    frame = pd.DataFrame({"a": pd.Series(["y", gap, "x", "z"], dtype=dtype)})
    assert_array_equal(encoded(frame)[:, 0], [1, nan, 0, 2])


@pytest.mark.parametrize("dtype", ["Int64", "UInt8", "Float32", object])
def test_pandas_nullable_numbers(dtype):
    frame = pd.DataFrame({"a": pd.array([3, pd.NA, 7], dtype=dtype), "b": [1, 2, 4]})
    assert_array_equal(encoded(frame), [[3, 1], [nan, 2], [7, 4]])


def test_every_missing_value_is_one_gap_among_mixed_objects():
    gaps = [
        None,
        nan,
        float("nan"),
        pd.NA,
        pd.NaT,
        np.datetime64("NaT", "s"),
        np.float32("nan"),
        Decimal("NaN"),
        " ",
    ]
    table = as_table({"a": [*gaps, "x", 1, "y"]})
    assert table["a"].tolist() == [None] * len(gaps) + ["x", 1, "y"]
    assert Schema.fit(table).columns[0].levels == (1, "x", "y")


def test_ordered_categories_keep_their_order_and_unused_levels():
    levels, cells = ["low", "mid", "high", "top"], ["high", "low", None]
    frame = pd.DataFrame({"a": pd.Categorical(cells, levels, ordered=True)})
    for data in frame, pa.table(frame), pl.DataFrame({"a": pl.Series(cells, dtype=pl.Enum(levels))}):
        [spec] = Schema.fit(data).used
        assert (spec.kind, spec.levels) == ("ordered", tuple(levels))
        assert_array_equal(encoded(data)[:, 0], [2, 0, nan])


def test_categories_of_numbers_are_not_quantities():
    [spec] = Schema.fit(pd.DataFrame({"a": pd.Categorical([30, 10, 20])})).used
    assert (spec.kind, spec.levels, spec.is_number) == ("nominal", (10, 20, 30), False)


def test_one_instant_in_two_time_zones_is_one_date():
    times = pd.to_datetime(["2024-03-31 00:30", "2024-03-31 01:30"], utc=True)
    schema = Schema.fit(pd.DataFrame({"t": times.tz_convert("Europe/Oslo")}))
    tokyo = times.tz_convert("Asia/Tokyo")
    for query in pd.DataFrame({"t": tokyo}), {"t": list(tokyo)}, {"t": [t.isoformat() for t in tokyo]}:
        assert_array_equal(schema.encode(query)[:, 0], [0, 3600])


def test_plain_python_and_numpy_forms():
    Row = collections.namedtuple("Row", "a b")
    rows = [(1.5, "x"), (2.5, "y")]
    unnamed = [rows, np.array(rows), np.array(rows, object), pd.DataFrame(rows)]
    named = [
        [Row(*row) for row in rows],
        np.array(rows, [("a", float), ("b", "U1")]),
        {"a": np.array([1.5, 2.5]), "b": pl.Series(["x", "y"])},
        {"a": pd.Series([1.5, 2.5], [7, 3]), "b": pa.array(["x", "y"])},
        [row for _, row in pd.DataFrame(rows, columns=["a", "b"]).iterrows()],
    ]
    for names, forms in ((0, 1), unnamed), (("a", "b"), named):
        for data in forms:
            table = as_table(data)
            assert (table.names, table.named) == (names, forms is named)
            assert_array_equal(encoded(table), [[1.5, 0], [2.5, 1]])


def test_masked_cells_are_gaps():
    masked = np.ma.array([[1, 2**60], [3, 4]], mask=[[0, 1], [0, 0]])
    for result in as_matrix(masked), encoded(masked), encoded(list(masked)):
        assert_array_equal(result, [[1, nan], [3, 4]])


def test_names_need_not_be_text():
    frame = pd.DataFrame({2020: [1, 2], ("a", "b"): [3, 4], 0: [5.0, 6.0]})
    schema = Schema.fit(frame)
    assert_array_equal(schema.encode(frame.iloc[:, ::-1]), frame.to_numpy())
    assert schema.resolve(0) == 0
    assert as_table(frame).drop(("a", "b")).names == (2020, 0)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "2 columns are named 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), ValueError, "2 columns are named 'a'"),
        ([1, 2], ValueError, "Reshape your data"),
        (np.zeros(3), ValueError, "Reshape your data"),
        (pd.Series([1, 2]), ValueError, "Reshape your data"),
        (np.zeros((1, 2, 2)), ValueError, "3-D"),
        ([[1, 2], [3]], ValueError, "Row 1 has 1 cells but row 0 has 2"),
        ({"a": [1], "b": [1, 2]}, ValueError, "'a' has 1 cells but 'b' has 2"),
        ({"a": 1}, ValueError, r"\[row\]"),
        ([{"a": 1}, [1]], TypeError, "Some rows are dicts"),
        (np.array([[1j]]), ValueError, "Complex"),
        (scipy.sparse.eye(2), TypeError, "Sparse.*toarray"),
        (scipy.sparse.dok_array((2, 2)), TypeError, "Sparse"),
        (pl.LazyFrame({"a": [1]}), TypeError, "lazy"),
        ("table.csv", TypeError, "read_table"),
        (None, TypeError, "NoneType"),
    ],
)
def test_what_is_no_table_is_refused(data, error, message):
    assert as_matrix(data) is None
    with pytest.raises(error, match=message):
        as_table(data)


@pytest.mark.parametrize("form", ["arrow", "polars", "pandas", "pandas on arrow", "columns"])
def test_nested_cells_are_refused_unless_ignored(form):
    data = FORMS[form](pa.table({"tags": [None, [1, 2]], "x": [3, 4]}))
    with pytest.raises(TypeError, match=r"Row 1 of column 'tags'.*'ignore'"):
        Schema.fit(data)
    assert_array_equal(encoded(data, kinds={"tags": "ignore"}), [[3], [4]])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda a: a,
        lambda a: {"a": a[:, 0]},
        lambda a: pd.DataFrame(a, copy=False),
        lambda a: pd.DataFrame({"a": a[:, 0], "b": ["x", "y"]}, copy=False),
        lambda a: pl.DataFrame({"a": a[:, 0]}),
        lambda a: pa.table({"a": a[:, 0]}),
    ],
)
def test_later_writes_by_the_caller_change_nothing(wrap):
    array = np.array([[2.0], [3.0]])
    table = as_table(wrap(array))
    array[:] = 9
    encoded(table)[:] = 9
    assert_array_equal(encoded(table)[:, 0], [2, 3])
    with pytest.raises(ValueError, match="read-only"):
        pickle.loads(pickle.dumps(table))[table.names[0]][0] = 9


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_float_matrix_is_not_copied(dtype):
    array = np.zeros((4, 3), dtype)[::2]
    assert as_matrix(array) is array


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [(bool, "f4"), ("u1", "f4"), ("i2", "f4"), ("f2", "f4"), ("i4", "f8"), ("u8", "f8"), (">f8", "f8")],
)
def test_a_matrix_is_float32_only_where_that_is_exact(dtype, expected):
    matrix = as_matrix(np.array([[1, 0]], dtype))
    assert (matrix.dtype, matrix.tolist()) == (np.dtype(expected), [[1, 0]])


@pytest.mark.parametrize(
    "data",
    [
        [[2**53 + 1]],
        [[0.5, 2**53 + 1]],
        [[-1, 2**63]],
        [[10**30]],
        [[1], ["2"]],
        [[1, None]],
        pd.DataFrame({"a": [1]}),
    ],
)
def test_a_matrix_never_loses_digits_or_names(data):
    assert as_matrix(data) is None


def test_one_row_in_any_form():
    frame = pd.DataFrame({"a": [1.5, 2.5], "b": ["x", "y"]})
    schema = Schema.fit(frame)
    named = (
        {"b": "y", "a": 2.5},
        {"b": ["y"], "a": [2.5]},
        frame.iloc[1, ::-1],
        frame[1:],
        as_table(frame).take(1),
    )
    unnamed = [2.5, "y"], [[2.5, "y"]], np.array([2.5, "y"], object), pd.Series([2.5, "y"])
    for row in *named, *unnamed, frame.to_records(index=False)[1], pl.from_pandas(frame)[1]:
        assert_array_equal(schema.encode(as_row(row)), [[2.5, 1]])
    for row in (
        (1, 2),
        range(1, 3),
        np.array([1, 2]),
        np.array([[1, 2]]),
        pl.Series([1, 2]),
        pd.Series([1, 2]),
    ):
        assert_array_equal(as_matrix(as_row(row)), [[1, 2]])
    with pytest.raises(ValueError, match="one row, but got 2"):
        as_row(frame)
    with pytest.raises(TypeError, match="single value"):
        as_row(3)
