"""Each quick way into a table, against the general way and against another library."""

import datetime as dt
import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from nearkin.tables import Schema, as_table, identifiers, json_records, read_table, splitting
from nearkin.tables.cells import from_cells
from nearkin.tables.columns import ranked


def outcome(text, **options):
    """All that a reading shows, or its error."""
    try:
        table = read_table(io.BytesIO(text.encode()), **options)
    except ValueError as error:
        return str(error)
    return Schema.of_table(table), [(table.labels(name), table[name].dtype) for name in table.names]


LATE_CELLS = ["", " ", "NA", "nan", "inf", "007", " 7 ", "+7", ".5", "1e3", "0x1F", "$7", '"7"', "x"]


@pytest.mark.parametrize("late", [*LATE_CELLS, "1.234", "9007199254740993", "-1e400"])
@pytest.mark.parametrize(("separator", "ending"), [(",", ""), (",", ".0"), (",", ".25"), (";", ".25")])
def test_numbers_that_arrow_parses_are_those_of_the_text(monkeypatch, separator, ending, late):
    rows = [("n", "region"), *((f"{at}{ending}", "NA" if at % 3 else "East") for at in range(300))]
    text = "".join(separator.join(row) + "\n" for row in [*rows, ("", ""), *[(late, "West")] * 5])
    quick = outcome(text)
    monkeypatch.setattr(splitting, "_are_numbers", lambda cells, mark: False)
    assert quick == outcome(text)


@pytest.mark.filterwarnings("ignore:.*by the training rows' decimal mark")
@pytest.mark.parametrize(("query", "value"), [('n,town\n"1,500",Ely\n', 1500), ("n;town\n1.500;Ely\n", 1.5)])
def test_whole_numbers_written_with_a_point_settle_how_queries_are_read(read, query, value):
    rows = read("n,town\n12.0,Ely\n,Rye\n2000.0,Ely\n")
    assert read(query, like=rows)["n"].tolist() == [value]


@pytest.mark.parametrize("query", ['n,town\n"1,500",Ely\n', "n;town\n1.500;Ely\n"])
@pytest.mark.filterwarnings("ignore:.*by the training rows' decimal mark")
def test_a_late_point_gives_a_query_the_value_that_an_early_one_does_or_an_error(read, query):
    early, late_fraction, late_whole = (
        read("n,town\n" + "7,Ely\n" * rows + f"{cell},Rye\n")
        for rows, cell in [(1, "2.0"), (300, "2.5"), (300, "2.0")]
    )
    assert read(query, like=late_fraction)["n"].tolist() == read(query, like=early)["n"].tolist()
    with pytest.raises(ValueError, match="nothing shows whether its punctuation marks decimals"):
        read(query, like=late_whole)


@pytest.fixture
def packing(monkeypatch):
    """Short files are read as long ones are."""
    monkeypatch.setattr(splitting, "_SHORT_BYTES", 0)
    monkeypatch.setattr(identifiers, "_GLANCE", 50)


def orders(form, last):
    return "id,n\n" + "".join(f"{form.format(at)},{at % 7}\n" for at in range(100, 220)) + f"{last},1\n"


@pytest.mark.usefixtures("packing")
@pytest.mark.parametrize("form", ["n{}", " 00{}", "${}.5", "order {0}/{0}/{0} of the day", "31 Jan 2{}"])
@pytest.mark.parametrize("last", ["x", "n100", " 00100", "NA", "", "é", "Total", "999", "x" * 65])
@pytest.mark.parametrize("options", [{}, {"gaps": ["999"]}, {"kinds": {"id": "nominal"}}, {"header": False}])
def test_packed_identifiers_are_the_texts_that_objects_hold(monkeypatch, form, last, options):
    quick = outcome(orders(form, last), **options)
    monkeypatch.setattr(identifiers, "_LONGEST", 0)
    assert quick == outcome(orders(form, last), **options)


@pytest.mark.usefixtures("packing")
@pytest.mark.parametrize("form", ["n{}", "{0}-abcd-{0}-efgh-{0}"])
def test_packed_identifiers_come_out_as_objects(read, form):
    table = pickle.loads(pickle.dumps(read(orders(form, "x"))))
    written, column = pd.read_csv(io.StringIO(orders(form, "x")))["id"], table.column(0)
    assert column.is_packed
    assert column.compact().values.dtype == column.coded().values.dtype == object
    assert_array_equal(table["id"], written.to_numpy(object), strict=True)
    assert table.labels("id", [120, 3]) == ["x", written[3]]
    assert not read(orders(form, form.format(219))).column(0).is_packed


@pytest.mark.parametrize("first", range(-3, 4))
def test_a_padded_code_is_seen_at_the_edge_of_a_block(first):
    data = b"1" * (splitting._CACHED_BYTES + first) + b",07\n"
    assert splitting._may_have_padded_codes(data, 0, ",")
    assert not splitting._may_have_padded_codes(data.replace(b",", b"."), 0, ",")


def test_a_long_file_of_numbers_is_read_as_pandas_wrote_it(read):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=90_000), "n": rng.integers(-9, 9, 90_000), "gappy": 1.5})
    frame.loc[::7, "gappy"] = None
    for text in frame.to_csv(index=False), "\n".join(pl.from_pandas(frame).write_ndjson().splitlines()):
        table = read(text)
        for name, cells in frame.items():
            assert_array_equal(table[name], cells.to_numpy(), strict=True)


@pytest.mark.parametrize("kinds", [None, {"n": "nominal", "paid": "ignore"}])
@pytest.mark.parametrize(
    "late",
    [
        *("{}", "", "null", "7", "[1]", '{"n": 1', '{"n": 1} {"n": 2},', '{"new": 1}', '{"n": 1, "n": 2}'),
        *(f'{{"n": {cell}}}' for cell in ("2.5", "NaN", "9007199254740993", '"7"', "true", "[1]", "{}")),
        *(f'{{"town": {cell}}}' for cell in ("7", '" "', '" ely "', r'"\ud83d"', r'"\udc00"', "null")),
        *('{"paid": null}', '{"paid": 1}', '{"none": 1}', '{"day": "2024-02-30"}'),
    ],
)
def test_json_lines_that_arrow_parses_are_those_of_python(monkeypatch, late, kinds):
    records = (
        {"n": at % 9, "town": ["Ely", "Rye", None][at % 3], "paid": at < 9, "day": "2024-01-31", "none": None}
        for at in range(260)
    )
    text = "".join(json.dumps(record) + "\n" for record in records) + late
    general = outcome(text, kinds=kinds)
    monkeypatch.setattr(json_records, "_WORTH_ARROW", 0)
    assert outcome(text, kinds=kinds) == general


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "uint64"])
def test_integers_are_ranked_as_numpy_sorts_them(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    for cells in [], [5, 0, 5], [low + 2, low], [high, high - 2], [high, low, 1], [high // 2**20] * 2:
        values = np.array(cells, dtype)
        for own, expected in zip(ranked(values), np.unique(values, return_inverse=True), strict=True):
            assert_array_equal(own, expected, strict=True)


MOMENTS = [dt.datetime(2024, 1, day) for day in (3, 1, 2)]
ARROW_CELLS = [
    *((kind, [3, 1, 2]) for kind in ("int8", "uint16", "int64", "float32", "float64", "duration[s]")),
    *((kind, MOMENTS) for kind in ("timestamp[ms]", pa.timestamp("ns", "Asia/Tokyo"))),
    *((kind, [moment.date() for moment in MOMENTS]) for kind in ("date32", "date64")),
    *((kind, ["b", " ", "a"]) for kind in ("string", "large_string", pa.string_view())),
    (pa.dictionary(pa.int8(), pa.string()), ["b", "c", "a"]),
    ("uint64", [2**64 - 1, 1, 2**53 + 1]),
    ("bool", [True, False, True]),
]


@pytest.mark.parametrize("gap", [[], [None]])
@pytest.mark.parametrize(("kind", "cells"), ARROW_CELLS, ids=str)
def test_arrow_buffers_hold_the_cells_that_arrow_lists(kind, cells, gap):
    array, other = pa.array((cells + gap) * 6, kind), pa.array(gap + cells[::-1], kind)
    for chunks in [array[11:]], [array[3:9], other, array[:0]], [array[:0]], []:
        column = pa.chunked_array(chunks, kind)
        expected = from_cells(column.to_pylist()).labels()
        pq.write_table(pa.table({"x": column}), saved := io.BytesIO(), row_group_size=4)
        for table in as_table(pa.table({"x": column})), read_table(io.BytesIO(saved.getvalue())):
            assert table.labels("x") == expected


def test_a_table_does_not_change_with_the_array_behind_an_arrow_column():
    numbers = np.array([1.5, 2.5])
    table = as_table(pa.table({"x": numbers}))
    numbers[0] = 0
    assert table["x"].tolist() == [1.5, 2.5]


def test_parquet_is_read_without_pandas(tmp_path):
    pq.write_table(pa.table({"n": [1, None], "town": ["Ely", None], "day": MOMENTS[:2]}), tmp_path / "t")
    program = "import sys, nearkin; nearkin.read_table('t'); assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("length", [1, 5001])
def test_a_wide_frame_has_the_columns_that_it_was_made_of(library, length):
    rng = np.random.default_rng(0)
    kinds = ("f8", "i8", "f4", "U3") * 17
    given = {f"x{at}": (100 * rng.random(length)).astype(kind) for at, kind in enumerate(kinds)}
    table = as_table(library.DataFrame(given))
    assert table.names == tuple(given)
    for at, cells in enumerate(given.values()):
        assert_array_equal(table.column(at).cells(), cells, strict=cells.dtype.kind != "U")


def test_a_few_rows_of_many_levels_keep_their_own():
    table = as_table({"shop": [None, *(f"s{at}" for at in range(99))]})
    assert table.labels("shop", [70, 0, 3, 70]) == ["s69", "", "s2", "s69"]


@pytest.mark.parametrize("slip", ["NEW YORK", "New  York", "New York.", "New\tYork", "Ｎew York"])  # noqa: RUF001
def test_a_slip_of_spelling_is_merged_but_another_word_is_not(read, slip):
    table = read("n,town\n" + "1,New York\n" * 5 + f"2,{slip}\n3,Newyork\n")
    assert set(table.labels("town")) == {"New York", "Newyork"}


def test_an_empty_row_does_not_make_na_a_category(read):
    assert read("n,region\n1,East\n,\n2,NA\n3,West\n").labels("region") == ["East", "", "West"]


def test_whole_numbers_with_points_settle_the_mark_of_another_column(read):
    assert read("a;b\n2.0;1.234\n3.0;2.345\n")["b"].tolist() == [1.234, 2.345]


@pytest.mark.parametrize(("dtype", "low"), [("i1", -128), ("i8", -(2**63)), ("i8", 2**63 - 256)])
def test_integers_that_lie_close_get_the_codes_that_sorting_gives(dtype, low):
    values = (np.random.default_rng(0).choice([0, 3, 4, 255], 9000) + low).astype(dtype)
    coded = as_table({"n": values}).column(0).coded()
    distinct, codes = np.unique(values, return_inverse=True)
    assert_array_equal(coded.values, distinct, strict=True)
    assert_array_equal(coded.codes, codes)


def assert_same_codes(column, cells):
    expected = from_cells(cells)
    assert column.values.tolist() == expected.values.tolist()
    assert_array_equal(column.codes, expected.codes)


def test_objects_that_many_rows_share_are_coded_as_a_list_of_them_is():
    # Equal texts at two addresses, and every kind of gap.
    objects = np.array(["no", "yes", "".join("yes"), None, np.nan, pd.NA, " ", 7, 7.0], object)
    cells = np.append(np.random.default_rng(0).choice(objects, 12_000), ["late", "later"])
    series = pd.Series(cells, dtype=object)[::2]
    assert_same_codes(as_table({"x": series}).column(0), series.tolist())


@pytest.mark.parametrize("has_arrow", [True, False])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_long_polars_text_is_coded_as_a_list_of_it_is(dtype, has_arrow, monkeypatch):
    pytest.importorskip("pyarrow.compute")
    if not has_arrow:
        monkeypatch.delitem(sys.modules, "pyarrow.compute")
    parts = ["b", None, "a", " "] * 1500, ["a text too long to lie inline", "a", None] * 10
    series = pl.concat([pl.Series(part, dtype=dtype) for part in parts], rechunk=False)[3:]
    assert_same_codes(as_table({"x": series}).column(0), series.to_list())
