import json
import os
import stat
import warnings
from pathlib import Path

import pandas as pd
import pytest

from nearkin.cli import csv_output, output

NEIGHBORS = "neighbors fruit.csv --row 0"


def test_a_file_gets_what_a_pipe_gets(run, folder, monkeypatch):
    piped = run(NEIGHBORS).out
    monkeypatch.setattr(output, "ROWS_AT_A_TIME", 2)
    assert run(NEIGHBORS, "-o", "out.csv").out == ""
    assert Path("out.csv").read_text() == piped
    assert {path.name for path in folder.iterdir()} == {"fruit.csv", "new.csv", "out.csv"}


@pytest.mark.parametrize("output", ["fruit.csv", "./new.csv", "soft.csv", "hard.csv"])
def test_an_input_is_never_overwritten(run, folder, monkeypatch, output):
    monkeypatch.setenv("HOME", str(folder))
    Path("soft.csv").symlink_to("fruit.csv")
    Path("hard.csv").hardlink_to("new.csv")
    before = Path(output).read_text()
    result = run("predict fruit.csv --target fruit --query=~/new.csv -o", output)
    assert (result.status, Path(output).read_text()) == (1, before)
    assert "is an input" in result.err


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left"), 1)])
def test_a_failed_write_leaves_the_old_file_and_no_draft(run, folder, monkeypatch, fault, status):
    def fail(cells):
        raise fault

    monkeypatch.setattr(csv_output, "_escaped", fail)
    Path("out.csv").write_text("old")
    assert run(NEIGHBORS, "-o", "out.csv").status == status
    assert Path("out.csv").read_text() == "old"
    assert len(list(folder.iterdir())) == 3


def test_a_replaced_file_keeps_its_permissions_and_links(run):
    Path("private.csv").touch(mode=0o600)
    Path("link.csv").symlink_to("private.csv")
    run(NEIGHBORS, "-o", "link.csv")
    assert Path("private.csv").read_text().startswith("query,")
    assert stat.S_IMODE(Path("private.csv").stat().st_mode) == 0o600


def test_a_named_pipe_is_written_to_and_not_replaced(run):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        run(NEIGHBORS, "-o", "pipe")
        assert reader.read().startswith("query,")
    assert Path("pipe").is_fifo()


def test_formulas_are_defused_and_negative_numbers_are_not(run):
    Path("odd.csv").write_text("x,=head,y\n0,a,=1+1\n-1.5,@SUM(A1),-2+3\n-2e-07,+cmd,-2+3\n")
    result = run("neighbors odd.csv --row 0")
    assert result.column("x") == ["-2e-07", "-1.5"]
    assert result.column("'=head") == ["'+cmd", "'@SUM(A1)"]
    result = run("predict odd.csv --target y --query odd.csv -k 1")
    assert result.column("prediction") == ["'=1+1", "'-2+3", "'-2+3"]


def test_line_breaks_in_a_cell_stay_inside_it(run):
    pd.DataFrame({"x": [1, 2, 4], "y": ["a", "b\r=1+1", 'c\n=2,"d"']}).to_parquet("odd.parquet")
    assert run("neighbors odd.parquet --row 0").column("y") == ["b\r=1+1", 'c\n=2,"d"']


def test_our_column_names_win_a_clash(run):
    Path("query.csv").write_text("Prediction,input_prediction,colour,grams\nmine,also mine,red,170\n")
    result = run("predict fruit.csv --target fruit --query query.csv")
    [row] = result.rows
    assert list(row.values())[1:4] == ["mine", "also mine", "apple"]
    assert list(row)[1:4] == ["input_input_Prediction", "input_prediction", "prediction"]
    assert "'Prediction' is written as" in result.err


def test_a_terminal_gets_a_table(run_in_terminal):
    lines = [line.split() for line in run_in_terminal(NEIGHBORS, "-k", 1).out.splitlines()]
    assert lines[1] == ["row", "distance", "id", "colour", "grams", "fruit"]
    assert lines[3:] == [
        ["query", "0", "f-01", "yellow", "120", "banana"],
        ["2", "0.0222", "f-03", "yellow", "115", "banana"],
    ]


@pytest.mark.parametrize("k", [2, 19])
def test_a_wide_table_is_turned_and_loses_no_cell(run_in_terminal, k):
    cells = [[f"c{column}" for column in range(40)]]
    cells += [[str(100_000 + 100 * row + column) for column in range(40)] for row in range(20)]
    Path("wide.csv").write_text("\n".join(map(",".join, cells)))
    shown = run_in_terminal("neighbors wide.csv --row 0 -k", k).out
    assert max(map(len, shown.splitlines())) <= 80
    assert {cell for row in cells[: k + 2] for cell in row} <= set(shown.split())


def test_a_terminal_is_told_when_it_sees_only_the_first_rows(run_in_terminal):
    Path("many.csv").write_text("colour,grams\n" + "red,170\n" * 150)
    result = run_in_terminal("predict fruit.csv --target fruit --query many.csv")
    assert result.out.count("apple") == 100
    assert "first 100 of 150 rows" in result.err
    assert (
        "first 5 of 150 queries" in run_in_terminal("neighbors fruit.csv --ignore fruit --query many.csv").err
    )


@pytest.mark.parametrize(
    "command", ["neighbors odd.csv --row 0", "predict odd.csv --target y --query odd.csv"]
)
def test_markup_and_control_codes_stay_text(run_in_terminal, command):
    Path("odd.csv").write_text("x,[/b]\x1b[1m,y\n1,a,[red]:cat:\n2,b,\x1b[2J\u202eevil\n")
    result = run_in_terminal(command, "--ignore", "[/b]\x1b[1m", "-k", 1)
    assert not set(result.out + result.err) & {"\x1b", "\u202e"}
    assert all(text in result.out for text in (r"[/b]\x1b[1m", "[red]:cat:", r"\x1b[2J\u202eevil"))


@pytest.mark.parametrize(
    ("options", "as_lines"),
    [("-o o.json", False), ("-o o.JSONL", True), ("-o o.txt --format json", False), ("--format jsonl", True)],
)
@pytest.mark.parametrize("n_queries", [0, 1, 3])
def test_json_has_numbers_text_and_nulls(run, monkeypatch, options, as_lines, n_queries):
    monkeypatch.setattr(output, "ROWS_AT_A_TIME", 2)
    cells = {"code": "007", "big": 2**60 + 1, "said": '=1+"é"\x1b', "size": -2.5, "none": None}
    queries = pd.DataFrame([cells | {"colour": "red", "grams": 180}] * 3)
    queries[:n_queries].to_parquet("query.parquet")
    result = run(f"predict fruit.csv --target fruit --query query.parquet -k 1 {options}")
    text = result.out or "".join(path.read_text() for path in Path().glob("o.*"))
    objects = list(map(json.loads, text.splitlines())) if as_lines else json.loads(text)
    answer = {"big": str(cells["big"]), "prediction": "apple", "confidence": 1, "familiarity": 1}
    assert objects == [{"row": row} | cells | answer for row in range(n_queries)]
    assert text.isascii()


def test_text_is_not_written_under_another_formats_name(run):
    assert "not written as .xlsx" in run(NEIGHBORS, "-o", "out.xlsx").err
    assert not Path("out.xlsx").exists()


@pytest.mark.parametrize("command", [NEIGHBORS, "fit fruit.csv --target fruit -k 1"])
def test_no_file_is_named_as_standard_input_is(run, command):
    assert "the name of a file" in run(command, "-o", "-").err
    assert not Path("-").exists()


def test_a_name_may_start_with_a_tilde(run):
    Path("fruit.csv").rename("~$fruit.csv")
    assert run("describe ~$fruit.csv -o ~out.csv").status == 0
    assert "colour" in Path("~out.csv").read_text()


def test_a_warning_speaks_of_options(run):
    Path("towns.csv").write_bytes("town,n\nШиш,1\n".encode("cp1251"))
    with warnings.catch_warnings(action="default"):
        assert "--encoding cp1251" in run("describe towns.csv").err
    assert run("describe towns.csv --encoding cp1251").column("values")[0] == "Шиш"


def test_parquet_has_the_columns_types(run):
    cells = {"code": ["007", None], "big": [2**60 + 1, 5], "day": pd.to_datetime(["2024-01-31", None])}
    queries = pd.DataFrame(cells | {"said": "=1+1", "colour": "red", "grams": [180, 118]})
    queries.to_parquet("query.parquet")
    assert run("predict fruit.csv --target fruit --query query.parquet -k 1 -o o.parquet").status == 0
    result = pd.read_parquet("o.parquet")
    carried = ["code", "big", "day", "said"]
    pd.testing.assert_frame_equal(result[carried], queries[carried], check_dtype=False, check_exact=True)
    assert (result["row"].dtype.kind, result["confidence"].dtype.kind) == ("i", "f")
    assert "Name one with -o" in run(NEIGHBORS, "--format", "parquet").err
