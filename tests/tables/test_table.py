import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin.tables import Schema, as_table


@pytest.fixture
def table():
    return as_table(
        {
            "Customer ID": [f"C{number}" for number in range(30)],
            "body_mass": ["3.5", " ", "4"] * 10,
            "zip": ["02134", "10001", "00501"] * 10,
            "seen": ["2024-01-31", None, "2024-02-01 09:30"] * 10,
        }
    )


def test_values_come_in_their_kind_and_labels_as_written(table):
    assert table.shape == (30, 4)
    assert_array_equal(table["body_mass"][:3], [3.5, np.nan, 4])
    assert table["seen"].dtype.kind == "M"
    assert table.labels("zip", [2, 0]) == ["00501", "02134"]
    assert table.labels("body_mass", slice(3)) == ["3.5", "", "4"]
    assert as_table({"x": np.array([0.1, 3, np.nan], np.float32)}).labels("x") == ["0.1", "3", ""]


@pytest.mark.parametrize("rows", [[1], 1, slice(1, 2), np.arange(30) == 1, [-29]])
def test_a_part_keeps_the_kinds_of_the_whole(table, rows):
    part = table.take(rows)
    assert (part.kinds, part.ignored) == (table.kinds, table.ignored)
    assert part["Customer ID"].tolist() == ["C1"]


def test_levels_come_from_the_rows_that_were_taken(table):
    assert Schema.fit(table.select("zip").take([0, 1])).used[0].levels == ("02134", "10001")


def test_select_and_drop_keep_declarations_and_leave_the_original(table):
    declared = table.with_kinds({"ZIP": "Ignore", 1: "nominal"})
    assert declared.select(["zip", "body_mass"]).kinds == {"zip": "ignore", "body_mass": "nominal"}
    assert declared.drop("zip").names == ("Customer ID", "body_mass", "seen")
    assert table.kinds["zip"] == "nominal"
    assert table.drop(table.names).shape == (30, 0)


def test_a_stray_matters_only_where_its_column_is_used():
    table = as_table({"x": ["1", "2", "3", "oops"], "y": [1, 2, 3, 4]}).take([0, 3])
    assert "unclear" in repr(table)
    assert table.drop("x").kinds == {"y": "numeric"}
    with pytest.raises(ValueError, match="oops"):
        table["x"]


def test_typed_names(table):
    assert table.resolve(" customer_id") == "Customer ID"
    assert as_table([[1, 2]]).resolve("1") == 1
    with pytest.raises(ValueError, match="Did you mean 'body_mass'"):
        table.resolve("bodymas")
    with pytest.raises(ValueError, match="The columns are 'Customer ID', "):
        table.resolve("qqq")
    twins = as_table({"ab": [1], "AB": [2]})
    assert twins.resolve("AB") == "AB"
    with pytest.raises(ValueError, match="any of the columns 'ab', 'AB'"):
        twins.resolve("Ab")


@pytest.mark.parametrize(
    ("kinds", "error", "message"),
    [
        ({"zip": "nominl"}, ValueError, "Did you mean 'nominal'"),
        ({"zap": "nominal"}, ValueError, "no column 'zap'"),
        ({"zip": "nominal", 2: "ignore"}, ValueError, "twice"),
        ({"zip": "binary"}, ValueError, "has 3 values"),
        ({"zip": "asymmetric"}, ValueError, "Row 0.*'02134'.*neither present nor absent"),
        ({"zip": ["02134", "10001"]}, ValueError, "Row 2.*'00501'.*not among its levels"),
        ({"zip": ["a", "a"]}, ValueError, "each level once"),
        ({"zip": {"a", "b"}}, TypeError, "lowest to highest"),
        ({"Customer ID": "ordered"}, ValueError, "no order of their own"),
        ({"Customer ID": "numeric"}, ValueError, "Row 0.*'C0'.*number"),
        ({"Customer ID": "date"}, ValueError, "Row 0.*'C0'.*date"),
        (["nominal"], TypeError, "must be a dict"),
    ],
)
def test_declarations_that_do_not_fit(table, kinds, error, message):
    with pytest.raises(error, match=message):
        table.with_kinds(kinds)


def test_rows_that_do_not_exist(table):
    with pytest.raises(ValueError, match="no row 30: the table has 30"):
        table.take([0, 30])
    with pytest.raises(TypeError, match="mask of 30"):
        table.take([True, False])


def test_repr_is_short_and_safe_in_a_terminal():
    text = repr(as_table({f"\x1b[2J{number}": ["\x1b[31m" + "x" * 999] for number in range(500)}))
    assert text.startswith("Table of 1 row and 500 columns")
    assert "\x1b" not in text
    assert len(text) < 4000
