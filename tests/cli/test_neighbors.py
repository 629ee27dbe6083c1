from pathlib import Path

import pytest


def test_a_row_gets_its_nearest_other_rows(run):
    result = run("neighbors fruit.csv --row 0 -k 2")
    assert list(result.rows[0]) == [
        "query",
        "query_id",
        "rank",
        "row",
        "distance",
        "id",
        "colour",
        "grams",
        "fruit",
    ]
    assert result.column("id") == ["f-03", "f-02"]
    assert (result.column("rank"), result.column("row")) == (["1", "2"], ["2", "1"])
    assert list(map(float, result.column("distance"))) == pytest.approx([5 / 75 / 3, 10 / 75 / 3])
    assert "Gower distance on 3 columns" in result.err
    assert "Not in the distance: id (an identifier" in result.err
    assert len(result.err.splitlines()) == 2


@pytest.mark.parametrize(("row", "expected"), [(0, "1"), (1, "0"), (3, "0")])
def test_the_row_itself_is_left_out_and_its_copies_are_not(run, row, expected):
    Path("copies.csv").write_text("x\n7\n7\n7\n7\n9\n")
    assert run("neighbors copies.csv -k 1 --row", row).column("row") == [expected]


def test_each_query_gets_k_rows_and_keeps_its_identifier(run):
    result = run("neighbors fruit.csv --query new.csv --ignore fruit -k 2")
    assert result.column("query_id") == ["n-1", "n-1", "n-2", "n-2"]
    assert result.column("id") == ["f-01", "f-03", "f-05", "f-07"]


def test_the_default_k_fits_a_small_table(run):
    Path("three.csv").write_text("x\n1\n2\n4\n")
    assert run("neighbors three.csv --row 0").column("x") == ["2", "4"]


@pytest.mark.parametrize(
    ("options", "nearest"),
    [
        ("", "1"),
        ("--weight x=9", "2"),
        ("--ignore size", "2"),
        ("--kind x=nominal --kind size=S,M,L --weight size=0", "1"),
        ("--kind SIZE=S,M,L", "2"),
    ],
)
def test_kinds_and_weights_change_the_distance(run, options, nearest):
    Path("shirts.csv").write_text("x,size\n0,S\n8,S\n1,M\n10,L\n")
    assert run(f"neighbors shirts.csv --row 0 -k 1 {options}").column("row") == [nearest]


def test_columns_share_one_scale_unless_another_metric_is_named(run):
    Path("people.csv").write_text("age,income\n20,1000\n21,1400\n60,1030\n40,9000\n")
    assert run("neighbors people.csv --row 0 -k 1").column("row") == ["1"]
    result = run("neighbors people.csv --row 0 -k 1 --metric euclidean")
    assert (result.column("row"), result.column("distance")) == (["2"], ["50.0"])
    assert "unscaled" in result.err


def test_rows_with_no_column_in_common_are_not_listed(run):
    Path("gaps.csv").write_text("a,b\n1,\n,2\n3,\n,4\n")
    result = run("neighbors gaps.csv --row 0")
    assert result.column("row") == ["2"]
    assert "no column in common" in result.err


@pytest.mark.parametrize(
    ("content", "options", "cell"),
    [
        (b"a:b\n1:x\n2:y\n", "--separator :", "y"),
        (b"a\tb\n1\tx\n2\ty\n", "--separator tab", "y"),
        (b"a;b\n1;1.250\n2;2.500\n", "--decimal ,", "2500"),
        (b"a,b\n1,01/02/2024\n2,03/04/2024\n", "--dayfirst", "2024-04-03"),
        (b"a,b\n1,01/02/2024\n2,03/04/2024\n", "--monthfirst", "2024-03-04"),
        (b"a,b\n1,5\n2,-999\n", "--gap -999", ""),
        (b'a,b\n1,x\n2,"y\n', "--no-quotes", '"y'),
        (b"a,b\n1,x\n2,X\n3,x\n", "--keep-case --weight b=0", "X"),
        (b"a,b\n1,x\n2,caf\xe9\n", "--encoding cp1252", "caf\xe9"),
        (b"a,b\nc,d\n", "--no-header", "d"),
        (b"1,2\n3,4\n5,6\n", "--header", "6"),
    ],
)
def test_reading_options_reach_the_reader(run, content, options, cell):
    Path("odd.csv").write_bytes(content)
    [row] = run(f"neighbors odd.csv --row 0 -k 1 {options}").rows
    assert list(row.values())[-1] == cell


@pytest.mark.parametrize(
    ("options", "distance"),
    [
        ("minkowski --setting p=1", 2),
        ("jaccard --setting mismatch_weight=2", 0.8),
        ("hamming --setting count=1", 2),
    ],
)
def test_a_metric_takes_its_settings(run, options, distance):
    Path("flags.csv").write_text("a,b,c\n1,1,0\n1,0,1\n")
    assert (
        float(run(f"neighbors flags.csv --row 0 -k 1 --metric {options}").column("distance")[0]) == distance
    )
