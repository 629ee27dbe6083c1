"""`describe`, `select`, `distances` and `impute`."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from nearkin.cli import distances, output


def test_describe_gives_kinds_gaps_values_and_reasons(run):
    Path("t.csv").write_text(
        "order_id;day;size;price;shop;note\n"
        "1;31.01.2024;S;1.250,50;A;\n2;01.02.2024;L;n/a;A;\n3;;S;-7,25;A;\n4;05.02.2024;M;3;A;\n"
    )
    result = run("describe t.csv --kind size=S,M,L")
    assert [list(row.values())[:5] for row in result.rows] == [
        ["order_id", "identifier", "0", "4", "1, ..."],
        ["day", "date", "1", "3", "2024-01-31 to 2024-02-05"],
        ["size", "ordered", "0", "3", "S < M < L"],
        ["price", "numeric", "1", "3", "'-7.25 to 1250.5"],
        ["shop", "nominal", "0", "1", "A"],
        ["note", "nominal", "4", "0", ""],
    ]
    assert [note[:23] for note in result.column("note")] == [
        "left out: an identifier",
        *[""] * 3,
        "the same in every row",
        "empty",
    ]
    assert "4 rows and 6 columns." in result.err


def test_describe_gives_a_models_columns_and_importances(run):
    run("fit fruit.csv --target fruit -o m.nk")
    result = run("describe m.nk")
    assert result.column("column") == ["id", "colour", "grams", "fruit"]
    assert sum(map(float, result.column("importance")[1:3])) == pytest.approx(1)
    assert result.column("note")[3] == "the target"
    assert "A model of 8 rows." in result.err


@pytest.mark.parametrize(("direction", "change"), [("forward", "added"), ("backward", "removed")])
def test_select_lists_the_selectors_steps(run, direction, change):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"noise": rng.random(200), "a": rng.random(200), "b": rng.choice(["x", "y"], 200)})
    y = 3 * rows["a"] + (rows["b"] == "x")
    rows.assign(y=y).to_parquet("t.parquet")
    result = run("select t.parquet --target y --direction", direction)
    steps = nk.FeatureSelector(direction).fit(rows, y).steps_
    assert list(map(float, result.column("score"))) == [step.score for step in steps]
    assert result.column(change) == [", ".join(getattr(step, change)) for step in steps]
    assert [row["columns"] for row in result.rows if row["chosen"]] == ["2"]
    assert "Chose 2 of 3 columns: a, b." in result.err


@pytest.mark.parametrize("query", [[], ["--query", "new.csv"]])
def test_distances_are_those_of_pairwise_in_each_format(run, monkeypatch, query):
    monkeypatch.setattr(output, "CELLS_AT_A_TIME", 27)
    monkeypatch.setattr(distances, "_DISTANCES_AT_A_TIME", 27)
    monkeypatch.setattr(distances, "_FEWEST_LINES", 1)
    rows = pd.read_csv("fruit.csv")[["colour", "grams"]]
    expected = nk.pairwise(pd.read_csv("new.csv"), rows) if query else nk.pairwise(rows)
    for name in ("d.csv", "d.json", "d.npy"):
        assert run("distances fruit.csv --ignore fruit --label id -o", name, *query).status == 0
    table = pd.read_csv("d.csv", index_col="id", dtype=str).map(float)
    assert table.columns.tolist() == pd.read_csv("fruit.csv")["id"].tolist()
    assert table.index[0] == ("n-1" if query else "f-01")
    objects = json.loads(Path("d.json").read_text())
    for matrix in (table, np.load("d.npy"), [list(row.values())[1:] for row in objects]):
        np.testing.assert_array_equal(matrix, expected)


def test_a_terminal_gets_a_corner_of_a_large_matrix(run_in_terminal):
    Path("t.csv").write_text("x\n" + "".join(f"{row}\n" for row in range(101)))
    result = run_in_terminal("distances t.csv")
    assert "0.110" in result.out
    assert "0.120" not in result.out
    assert "a corner of 101 by 101" in result.err


def test_a_matrix_past_the_limit_is_refused(run, monkeypatch):
    monkeypatch.setattr(distances, "MOST_AS_TEXT", 63)
    assert ".npy" in run("distances fruit.csv").err
    assert "has repeats" in run("distances fruit.csv --label colour --query new.csv --ignore fruit").err


def test_impute_fills_only_gaps_and_as_the_column_is_written(run):
    Path("t.csv").write_text(
        "id,x,legs,mass,zip,day,blank\n"
        "a,1,2,0.5,007,2024-01-01,\n"
        "b,2,2,0.7,007,2024-01-02,\n"
        "c,3,4,0.7,020,2024-01-06,\n"
        ",2,,,?,,\n"
        "e,90,6,9.5,020,2025-01-01,\n"
    )
    result = run("impute t.csv -k 3")
    lines = Path("t.csv").read_text().splitlines()
    lines[4] = ",2,3,0.6,007,2024-01-02,"
    assert result.out.splitlines() == lines
    assert "Filled 4 gaps: legs 1, mass 1, zip 1, day 1." in result.err
    assert "not in the distance: id, blank." in result.err


@pytest.mark.parametrize(
    ("table", "query", "expected"),
    [
        ("id,x,y\na,1,p\nb,5,q\nc,9,r\n", "Y,extra,x\n,kept,8\n", "y,extra,x\nr,kept,8\n"),
        ("1,10\n5,50\n9,90\n", "8,\n,12\n", "8,90\n1,12\n"),
    ],
)
def test_impute_fills_a_query_file_from_the_table(run, table, query, expected):
    Path("t.csv").write_text(table)
    Path("q.csv").write_text(query)
    assert run("impute t.csv --query q.csv -k 1").out.endswith(expected)


@pytest.mark.parametrize(
    ("table", "filled"),
    [
        (
            "x,price,rate,day,colour\n1,$12,7%,31/01/2024,Red\n2,-$20.50,9%,31/01/2024,red\n3,,,,\n",
            "x,price,rate,day,colour\n1,$12,7%,31/01/2024,Red\n2,-$20.50,9%,31/01/2024,red\n"
            "3,-$4.2,8%,31/01/2024,red\n",
        ),
        (
            "id;x;price\n?;1;1.250,5 €\nb;2;-2,5 €\nc;3;n/a\n",
            'id,x,price\n?,1,"1.250,5 €"\nb,2,"-2,5 €"\nc,3,624 €\n',
        ),
    ],
)
def test_impute_leaves_cells_as_written_and_spells_new_ones_alike(run, monkeypatch, table, filled):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(table.encode())))
    assert run("impute - -k 2 --ignore id" if "id;" in table else "impute - -k 2").out == filled


def test_impute_gives_a_query_the_tables_decimal_mark_and_json_its_numbers(run):
    Path("t.csv").write_text("x;mass\n1;1,5 kg\n9;2,5 kg\n")
    Path("q.csv").write_text("x;mass\n2;\n")
    assert run("impute t.csv --query q.csv -k 1").column("mass") == ["1,5"]
    assert run("impute t.csv -k 1 --format jsonl").out.startswith('{"x": 1, "mass": 1.5}')


def test_a_row_with_a_wordless_text_is_at_no_distance_from_itself_in_either_format(run, tmp_path):
    texts, array = tmp_path / "texts.csv", tmp_path / "distances.npy"
    texts.write_text("message,n\nthe cat sat on the mat,1.5\nsee you at the pub,4\n???,2\nwin a prize,9\n")
    lines = run("distances --kind message=text", texts).out.splitlines()
    run("distances --kind message=text -o", array, texts)
    written = np.loadtxt(lines[1:], delimiter=",")[:, 1:]
    np.testing.assert_array_equal(written.diagonal(), 0)
    np.testing.assert_array_equal(written, np.load(array))
