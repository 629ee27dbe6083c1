import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from nearkin.tables import Schema, as_table, read_table


def kind_of(cells, name="x"):
    return as_table({name: cells}).kinds[name]


def numbered(template, count=40):
    return [template.format(number) for number in range(1, count + 1)]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([0, 1, None], "binary"),
        ([0, 1] * 50 + [2], "numeric"),
        ([3, 7, 3], "numeric"),
        (["Yes", "No"], "binary"),
        (["red", "green", "blue"], "nominal"),
        (["a", "A", "b"], "nominal"),
        (numbered("level {}", 12), "nominal"),
        (numbered("level {}", 22) + numbered("level {}", 8), "nominal"),
        (["020", "060", "120", "020"], "nominal"),
        (["05", *numbered("{}")], "numeric"),
        (["0", "1", "2", "3+"] * 10, "nominal"),
        (["1st", "2nd", "3rd"], "nominal"),
        (["1.2.10", "1.3.11", "2.1.12"], "nominal"),
        (["0-9", "10-19", "20-29"], "nominal"),
        (["2011-12", "2012-13", "2013-14", "2014-15"], "nominal"),
        (numbered("C-{}"), "identifier"),
        (numbered("{:05}"), "identifier"),
        (numbered("u{}@example.org") + [None] * 200, "identifier"),
        (numbered("The parcel came {} days late and was damp"), "text"),
        (["I agree with all of this statement", "I agree with none of this statement"] * 9, "binary"),
    ],
)
def test_kind_from_values(cells, kind):
    assert kind_of(cells) == kind


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", numbered("see you at {}pm"), "text"),
        ("x", numbered("Broke after {} days, very poor", 300) * 5, "text"),
        ("x", numbered("CALL NOW TO CLAIM YOUR {} FREE TICKETS TO THE FINAL ON SUNDAY"), "text"),
        ("Review", numbered("Great Product {}", 8), "text"),
        ("x", numbered("garden tools aisle {}", 300) * 5, "nominal"),
        ("x", numbered("Cumings, Mrs. John Bradley (Florence Briggs Thayer{})"), "identifier"),
        ("x", numbered("Flat {}, 12 High Street, Upper Town, Bath BA1 5AL"), "identifier"),
        ("x", numbered("{} rue de la paix, paris"), "identifier"),
        ("home_address", numbered("flat {} in the old mill by the river"), "identifier"),
    ],
)
def test_prose_is_text_but_names_and_addresses_are_not(name, cells, kind):
    assert kind_of(cells, name) == kind


@pytest.mark.parametrize(
    "name",
    ["id", "ID", "PID", "customerID", "PassengerId", "user_id", "BOOKID", "Order", "Case No."],
)
def test_numbers_are_identifiers_by_name_and_values_together(name):
    assert kind_of(np.arange(30) * 7 + 100, name) == "identifier"
    assert kind_of(np.arange(30) % 5, name) != "identifier"
    assert kind_of(np.arange(30) + 0.5, name) == "numeric"


@pytest.mark.parametrize(
    "name",
    [
        "timestamp",
        "price",
        "amount_paid",
        "uric acid",
        "max bid",
        "new_covid",
        "price index",
        "days since order",
        "年收入",
    ],
)
def test_distinct_numbers_under_other_names_stay(name):
    assert kind_of(np.arange(500), name) == "numeric"


@pytest.mark.parametrize("rows", [[141, 7, 30, 2], [0, 1, 2, 0, 1, 2, 0, 1]])
@pytest.mark.parametrize("saver", ["to_csv", "to_parquet"])
def test_an_index_that_pandas_saved_is_left_out(tmp_path, saver, rows):
    getattr(pd.DataFrame({"x": np.arange(len(rows)) / 2}, index=rows), saver)(tmp_path / "table")
    table = read_table(tmp_path / "table")
    assert table.drop(list(table.ignored)).names == ("x",)


@pytest.mark.parametrize("name", ["store_id", "userId", "Region ID"])
def test_an_id_that_repeats_is_a_category_that_keeps_its_numbers(name):
    schema = Schema.fit({name: [7, 300, 7, 12, 300, 7]})
    assert (schema.kinds, schema.used[0].is_number) == ({name: "nominal"}, True)
    assert schema.encode({name: ["300", "8"]}).tolist() == [[300], [8]]


def test_unnamed_numbers_are_never_identifiers():
    assert as_table(np.arange(1000).reshape(-1, 2)).kinds == {0: "numeric", 1: "numeric"}


@pytest.mark.parametrize("marker", ["", " ", "NA", "n/a", "NULL", "?", "-", "#N/A", "#DIV/0!", "None", "nan"])
def test_gap_markers_among_numbers_and_dates(marker):
    table = as_table({"x": ["1.5", marker, "2"], "day": ["2024-01-01", marker, "2024-01-02"]})
    assert_array_equal(Schema.fit(table).encode(table), [[1.5, 0], [nan, nan], [2, 86400]])


@pytest.mark.parametrize(
    ("cells", "row", "value"),
    [
        ([*numbered("{}"), "about 7"], 40, "about 7"),
        (["unknown"] * 30 + numbered("{}"), 0, "unknown"),
        (["0", "1"] * 20 + ["l"], 40, "l"),
        ([1.5, 2.5, "oops", 4], 2, "oops"),
        (["1.5", "2.5", "3,5", "4.5"], 2, "3,5"),
        ([*numbered("{} kg"), "7 lb"], 40, "7 lb"),
        ([*numbered("{}k"), "0", "500"], 41, "500"),
        ([*numbered("{}%"), "0.07"], 40, "0.07"),
        ([*numbered("{} EUR"), *numbered("{} USD", 20)], 40, "1 USD"),
        ([*numbered("{}"), *numbered("<{}", 20)], 40, "<1"),
        ([*numbered("{}"), "true"], 40, "true"),
        ([*numbered("2024-01-{:02}", 28), "2024-02-30"], 28, "2024-02-30"),
        (["13/01/2024", "14/01/2024", "15/01/2024", "01/16/2024"], 3, "01/16/2024"),
    ],
)
def test_a_stray_is_named_with_a_remedy_that_works(cells, row, value):
    table = as_table({"x": cells})
    with pytest.raises(
        ValueError, match=f"Row {row} of column 'x' holds '{value}'.*kinds={{'x': 'nominal'}}"
    ):
        Schema.fit(table)
    assert value in Schema.fit(table, kinds={"x": "nominal"}).used[0].levels


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "12", "-1,000,000"], [1234.5, 12, -1e6]),
        (["1.234,5", "0,5", "2.000"], [1234.5, 0.5, 2000]),
        (["1\N{NO-BREAK SPACE}234,5", "7"], [1234.5, 7]),
        (["1'234.50", "12,34,567"], [1234.5, 1234567]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["5 kg", "6 kg", "7"], [5, 6, 7]),
        (["1 month", "36 months"], [1, 36]),
        (["1e3", "+.5", "\N{MINUS SIGN}2", "\N{FULLWIDTH DIGIT SEVEN}", "inf"], [1000, 0.5, -2, 7, np.inf]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["9007199254740993", "1"], [2**53 + 1, 1]),
        (["TRUE", "false"], [True, False]),
    ],
)
def test_spellings_of_numbers(cells, numbers):
    assert as_table({"x": cells})["x"].tolist() == numbers


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[
            (text, "2024-01-31")
            for text in (
                *(
                    "2024-01-31",
                    "2024/1/31",
                    "31/01/2024",
                    "1/31/24",
                    "31.01.2024",
                    "31-01-2024",
                    "31JAN2024",
                ),
                *("31 Jan 2024", "31-Jan-24", "January 31st, 2024", "Wed, 31 January 2024"),
            )
        ],
        ("01.02.2024", "2024-02-01"),
        ("2024-02", "2024-02-01"),
        ("31/12/99", "1999-12-31"),
        ("2024-01-31T09:30:00.25Z", "2024-01-31T09:30:00.25"),
        ("2024-01-31 01:00+02:30", "2024-01-30T22:30"),
        ("1/31/2024 12:05 AM", "2024-01-31T00:05"),
        ("Jan 31, 2024 at 1:05pm", "2024-01-31T13:05"),
    ],
)
def test_spellings_of_dates(text, expected):
    assert as_table({"x": [text]})["x"][0] == np.datetime64(expected)


@pytest.mark.parametrize(
    ("file", "shape", "gaps", "ignored", "kinds"),
    [
        ("Telco-Customer-Churn.csv", (7043, 21), 11, ["customerID"], {"TotalCharges": "numeric"}),
        ("titanic.csv", (891, 12), 866, ["PassengerId", "Name", "Ticket"], {"Cabin": "nominal"}),
        ("AmesHousing.txt", (2930, 82), 719, ["Order", "PID"], {"MS SubClass": "nominal"}),
        ("penguins.csv", (344, 8), 19, [], {"sex": "binary", "year": "numeric"}),
        ("bank-additional.csv", (4119, 21), 0, [], {"euribor3m": "numeric", "y": "binary"}),
        ("adult.data", (32561, 15), 4262, [], {0: "numeric", 14: "binary"}),
        ("airports.csv", (3376, 7), 12, ["iata", "name", "city"], {"state": "nominal"}),
        ("zipcodes.csv", (42049, 6), 0, ["zip_code"], {"latitude": "numeric", "city": "nominal"}),
        ("ml-latest-small/ratings.csv", (100836, 4), 0, [], {"userId": "nominal", "rating": "numeric"}),
        ("ml-latest-small/movies.csv", (9742, 3), 0, ["movieId", "title"], {"genres": "nominal"}),
    ],
)
@pytest.mark.filterwarnings("ignore::nearkin.tables.IgnoredColumnWarning")
def test_public_files(data_folder, file, shape, gaps, ignored, kinds):
    table = read_table(data_folder / file)
    assert (table.shape, list(table.ignored)) == (shape, ignored)
    assert kinds.items() <= table.kinds.items()
    assert np.isnan(Schema.fit(table).encode(table)).sum() == gaps


@pytest.mark.filterwarnings("ignore::nearkin.tables.IgnoredColumnWarning")
@pytest.mark.parametrize("file", ["Telco-Customer-Churn.csv", "titanic.csv", "AmesHousing.txt"])
def test_a_file_and_its_pandas_frame_encode_alike(data_folder, file):
    table = read_table(data_folder / file)
    separator = "\t" if file.endswith(".txt") else ","
    frame = pd.read_csv(data_folder / file, sep=separator, keep_default_na=False, na_values=[""])
    assert as_table(frame).ignored.keys() == table.ignored.keys()
    schema = Schema.fit(table)
    assert_array_equal(schema.encode(frame), schema.encode(table))


def test_telco_charges_are_numbers_in_a_pandas_string_column(data_folder):
    table = as_table(pd.read_csv(data_folder / "Telco-Customer-Churn.csv"))
    assert np.isnan(table["TotalCharges"]).sum() == 11


def test_ames_keeps_its_codes_its_none_and_its_na(data_folder):
    table = read_table(data_folder / "AmesHousing.txt")
    assert table.labels("MS SubClass", [0]) == ["020"]
    assert (table["Mas Vnr Type"] == "None").sum() == 1752
    assert sum(table.labels(name).count("NA") for name in table.names) == 13278


def test_text_messages_keep_their_literal_quotes(data_folder):
    table = read_table(data_folder / "SMSSpamCollection")
    assert (len(table), table.kinds) == (5574, {0: "binary", 1: "text"})
    lines = (data_folder / "SMSSpamCollection").read_text(encoding="utf-8").rstrip("\n").split("\n")
    assert table.labels(1) == [line.partition("\t")[2].strip() for line in lines]
