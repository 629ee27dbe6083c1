"""Cells that were not gaps never change, and a filled cell has its column's type."""

import datetime as dt
from decimal import Decimal
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from nearkin import KNNImputer

X = [0.0, 0.1, 5.0, 5.5]
ZONE = dt.timezone(dt.timedelta(hours=9))
PAIRS = {
    "zoned": (dt.datetime(2020, 1, 1, tzinfo=ZONE), dt.datetime(2021, 1, 1, tzinfo=ZONE)),
    "date": (dt.date(2020, 1, 1), dt.date(2021, 1, 1)),
    "time": (dt.time(9, 30), dt.time(17)),
    "decimal": (Decimal("1.10"), Decimal("2.25")),
    "bytes": (b"\xff", b"b"),
}
CONTAINERS = {
    "dict": (dict, lambda out: list(out["c"])),
    "dicts": (
        lambda d: [{"x": x, "c": c} for x, c in zip(*d.values(), strict=True)],
        lambda out: list(out["c"]),
    ),
    "rows": (lambda d: list(zip(*d.values(), strict=True)), lambda out: list(out[:, 1])),
    "objects": (lambda d: pd.DataFrame(d, dtype=object), lambda out: list(out["c"])),
    "polars": (pl.DataFrame, lambda out: out["c"].to_list()),
    "arrow": (pa.table, lambda out: out["c"].to_pylist()),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("kind", PAIRS)
def test_cells_keep_their_type(kind, container):
    (near, far), (make, read) = PAIRS[kind], CONTAINERS[container]
    rows = make({"x": X, "c": [near, None, far, far]})
    imputer = KNNImputer(n_neighbors=1).fit(rows)
    filled = read(imputer.transform(rows)) + read(imputer.transform(make({"x": [0.0], "c": [None]})))
    assert filled == [near, near, far, far, near]
    assert {type(cell) for cell in filled} == {type(near)}


def test_a_filled_cell_takes_the_zone_of_its_own_column():
    near, far = PAIRS["zoned"]
    imputer = KNNImputer(n_neighbors=1).fit(
        {"x": [0.0, 5.5], "c": np.array(["2019-12-31T15", "2021"], "M8[s]")}
    )
    filled = imputer.transform({"x": [0.0, 5.5], "c": [None, far]})["c"]
    assert [(cell, cell.tzinfo) for cell in filled] == [(near, ZONE), (far, ZONE)]


def test_encoded_columns_stay_encoded():
    table = pa.table({"x": X, "c": pa.array([3, None, 7, 7]).dictionary_encode()})
    filled = KNNImputer(n_neighbors=1).fit_transform(table)
    assert (filled.schema, filled["c"].to_pylist()) == (table.schema, [3, 3, 7, 7])
    frame = pd.DataFrame({"x": X, "c": pd.arrays.SparseArray([1.5, np.nan, 7, 7])})
    filled = KNNImputer(n_neighbors=1).fit_transform(frame)
    assert (filled["c"].dtype, filled["c"].tolist()) == (frame["c"].dtype, [1.5, 1.5, 7, 7])


@pytest.mark.parametrize(
    ("training", "query"),
    [
        (list("aacc"), pl.DataFrame({"x": [0.0, 5], "c": pl.Series([None, "c"], dtype=pl.Enum(["c"]))})),
        ([300, 300, 7, 9], pa.table({"x": [0.0, 5], "c": pa.array([None, 7], pa.int8())})),
        ([300, 300, 7, 9], pd.DataFrame({"x": [0.0, 5], "c": pd.array([None, 7], "Int8")})),
    ],
)
def test_a_type_that_cannot_hold_the_value_is_an_error_that_names_the_column(training, query):
    imputer = KNNImputer(n_neighbors=1).fit({"x": X, "c": training})
    with pytest.raises(ValueError, match="column 'c' cannot hold"):
        imputer.transform(query)


def test_a_mean_that_is_halfway_rounds_alike_in_any_row_order():
    query = pd.DataFrame({"x": [np.nan], "c": pd.array([None], "Int64")})
    for cells in list(permutations([1, 2, 4, 5, 7, 8]))[::24]:
        imputer = KNNImputer().fit({"x": np.linspace(0, 1, 6), "c": cells})
        assert imputer.transform(query)["c"].tolist() == [4]


def test_an_indicator_never_replaces_a_column():
    with pytest.raises(ValueError, match="would replace the column 'missingindicator_x'"):
        KNNImputer(n_neighbors=1, add_indicator=True).fit(
            {"x": [1, None, 3], "missingindicator_x": [4, 9, 5]}
        )


def test_a_flag_among_other_objects_stays_a_flag():
    filled = KNNImputer(n_neighbors=1).fit_transform({"x": X, "c": [1, None, "a", True]})["c"]
    assert list(map(repr, filled)) == ["1", "1", "'a'", "True"]
