import bz2
import csv
import gzip
import io
import os
import re
import subprocess
import sys
import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from nearkin.tables import Schema, read_table

ROWS = [
    ["shop", "amount", "count", "day", "paid", "note"],
    ["Café", "1234.5", "3", "2024-01-31", "true", "big, heavy"],
    ["Mill", "NA", "12", "2024-02-01", "false", 'a "gift"'],
    ["Café", "-0.25", "1500", "2024-03-02", "true", ""],
    ["Dock", "80", "7", "", "false", "big, heavy"],
    ["Café", "2500000.75", "0", "2023-12-25", "true", "two\nlines"],
]
EXPECTED = {
    "shop": ("nominal", ["Café", "Mill", "Café", "Dock", "Café"]),
    "amount": ("numeric", ["1234.5", "", "-0.25", "80", "2500000.75"]),
    "count": ("numeric", ["3", "12", "1500", "7", "0"]),
    "day": ("date", ["2024-01-31", "2024-02-01", "2024-03-02", "", "2023-12-25"]),
    "paid": ("binary", ["true", "false", "true", "false", "true"]),
    "note": ("nominal", ["big, heavy", 'a "gift"', "", "big, heavy", "two\nlines"]),
}


def saved(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def respelled(name, cells):
    at = ROWS[0].index(name)
    return [ROWS[0], *([*row[:at], cell, *row[at + 1 :]] for row, cell in zip(ROWS[1:], cells, strict=True))]


SAVED = {
    "clean": saved(),
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "bars": saved(delimiter="|"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "byte-order mark and CRLF": "\ufeff" + saved().replace("\n", "\r\n"),
    "CR": saved().replace("\n", "\r"),
    "mixed line ends": saved().replace("\n", "\r\n", 2).rstrip(),
    "Windows": saved(lineterminator="\r\n").encode("cp1252"),
    "UTF-16": saved(delimiter="\t").encode("utf-16"),
    "spaces round quotes": saved(quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "gzip": gzip.compress(saved().encode()),
    "title": "Sales, by shop\n\n" + saved(),
    "padded title": "Sales,,,,,\n,,,,,\n" + saved(),
    "export notes": "From,the till,at,the back\nOn,2024-04-01\n\n" + saved(),
    "padded export notes": "From,the till,at,the back,,\nOn,2024-04-01,,,,\n,,,,,\n" + saved(),
    "separator line": "sep=;\n" + saved(delimiter=";"),
    "group names": "Where,Money,,,,\n" + saved(),
    "rule under the header": saved([ROWS[0], ["---"] * 6, *ROWS[1:]]),
    "empty rows": saved([*ROWS[:2], [], ["  "], [""] * 6, [""] * 2, *ROWS[2:], [], [""] * 6]),
    "empty quoted row": saved([*ROWS, [""] * 6], quoting=csv.QUOTE_ALL),
    "separator after each row": saved([[*row, ""] for row in ROWS]),
    "separator after all but the header": saved([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "spaces": saved([[f" {cell} " for cell in row] for row in ROWS]),
    "case": saved(respelled("shop", ["Café", "Mill", "CAFÉ.", "Dock", "Cafe\N{COMBINING ACUTE ACCENT}"])),
    "decimal commas": saved(respelled("amount", ["1234,5", "", "-0,25", "80", "2500000,75"]), delimiter=";"),
    "thousands points": saved(respelled("amount", ["1.234,5", "?", "-0,25", "80", "2.500.000,75"])),
    "thousands shown by another column": saved(respelled("count", ["3", "12", "1,500", "7", "0"])),
    "whole numbers with a point": saved(respelled("count", ["3.0", "12.0", "1.5e3", "7", "0"])),
    "day first": saved(respelled("day", ["31/01/2024", "1/2/2024", "02/03/2024", "-", "25/12/2023"])),
    "month first": saved(respelled("day", ["1/31/24", "2/1/24", "3/2/24", "#N/A", "12/25/23"])),
}


@pytest.mark.filterwarnings("ignore::UnicodeWarning")
@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving_give_the_clean_result(read, way):
    table = read(SAVED[way])
    assert {name: (kind, table.labels(name)) for name, kind in table.kinds.items()} == EXPECTED
    assert (table["count"].dtype, table["paid"].dtype) == (np.int64, bool)


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("usual", ["{}", "{}.5", "{},5", "{}.125", "19{:02}-01-31", "2024-01-31T09:00:{:02}"])
@pytest.mark.parametrize(
    "late",
    [
        *("007", "1_000", "0x10", "9007199254740993", "2.5", "1,5", "1.234", "+5", "5.", "1e999", "inf"),
        *("-", "NA", "x", "", "2024-02-30", "2024-02-01T10:00Z", "2024-02-01 10:00:00.1234567", "01/02/2024"),
    ],
)
def test_arrows_casts_agree_with_the_plain_way_on_a_late_surprise(read, monkeypatch, separator, usual, late):
    rows = ([usual.format(n), usual.format(n % 3), "ab"[n % 2]] for n in range(60))
    text = saved([["n", "few", "word"], *rows, [late] * 3, ["", "", " a"]], delimiter=separator)

    def outcome():
        try:
            table = read(text)
        except ValueError as error:
            return str(error)
        return [(kind, table[name].dtype, table.labels(name)) for name, kind in table.kinds.items()]

    cast = outcome()
    monkeypatch.setattr("nearkin.tables.scanning._SAMPLE_SIZE", 0)
    assert outcome() == cast


@pytest.mark.parametrize(
    ("text", "option", "expected"),
    [
        ("x;y\n1.234;a\n5.678;b\n", {"decimal": ","}, "1234"),
        ("x\ty\n1.234\ta\n5.678\tb\n", {"decimal": "."}, "1.234"),
        ('x,y\n"1,234",a\n12,b\n', {"decimal": "."}, "1234"),
        ("x,y\n01/02/2024,a\n03/04/2024,b\n", {"dayfirst": True}, "2024-02-01"),
        ("x,y\n01/02/2024,a\n03/04/2024,b\n", {"dayfirst": False}, "2024-01-02"),
    ],
)
def test_an_ambiguous_spelling_names_the_option_that_settles_it(read, text, option, expected):
    [(name, value)] = option.items()
    with pytest.raises(ValueError, match=f"Row 0 of column 'x'.*{name}={value!r}"):
        read(text)
    assert read(text, **option).labels("x")[0] == expected


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("39, State, 7\n50, Private, 8\n38, State, 9\n", (0, 1, 2), 3),
        ("1.5,2\n3,4\n", (0, 1), 2),
        ("8,\n,12\n", (0, 1), 2),
        ("Readings\n\n1.5,2\n3,4\n", (0, 1), 2),
        ("sep=;\n1;2\n3;4\n", (0, 1), 2),
        ("ham,hello,\nspam,win,\nham,bye,\n", (0, 1), 3),
        ("ham,hello\nspam,win\nham,bye\n", (0, 1), 3),
        ("colour,size\nred,S\nred,L\n", ("colour", "size"), 2),
        ("land,2019,2020\nx,1.5,2\ny,3,4\n", ("land", "2019", "2020"), 2),
        ("0,1\n0.5,0.25\n0.1,0.3\n", ("0", "1"), 2),
        (",x\n0,1.5\n1,2.5\n", ("Unnamed: 0", "x"), 2),
        ('"x","y"\n"1",5,2\n"2",6,3\n"3",7,4\n', ("Unnamed: 0", "x", "y"), 3),
        ("x y\n1.5 2\n3 4\n", ("x", "y"), 2),
        ("home town\nNew York\nSan Jose\n", ("home town",), 2),
        ("size\n3 kg\n4 kg\n", ("size",), 2),
        ("x,y\n#1,a\n#2,b\n", ("x", "y"), 2),
        ("x,y\nNA,NA\n1,2\n", ("x", "y"), 2),
        ("x,y\n-,-\n+,-\n", ("x", "y"), 2),
        ("x,y\n", ("x", "y"), 0),
    ],
)
def test_the_header_is_found_and_no_row_is_lost(read, text, names, rows):
    table = read(text)
    assert (table.names, len(table)) == (names, rows)


@pytest.mark.parametrize(
    "text", ["group,7\n" + "a,1\nb,2\n" * 3, "".join(f"see you at the {place}\n" for place in "abcdefg")]
)
def test_a_first_line_that_could_be_either_needs_the_option(read, text):
    with pytest.raises(ValueError, match=r"Line 1 .*header=True or header=False"):
        read(text)
    assert (len(read(text, header=True)), len(read(text, header=False))) == (6, 7)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\na,b\n1,2\n3,4,5\n6,7\n", r"Line 5 \('3,4,5'\) has more than 2 cells"),
        ("a,b,c\n1,2,3\n3,4\n6,7,8\n", r"Line 3 \('3,4'\) has fewer"),
        ('a,b,c\n1,"x\ny\nz",3\n3,z,4\n\n3,z\n4,w,6\n', r"Line 7 \('3,z'\) has fewer"),
        ('a,b\n1,"x\ny"\n2,z\n3,"w\n4,z\n', "Line 5 .*quotation mark"),
        ("a,b,c\n1,2,3,4\n", "has 3 names, but the rows have 4 cells"),
        ('"a","b"\n"1","x"\n"2","y\n', "Line 3 .*quotation mark"),
        ("a,b,c\n" + "1,x;y,2\n" * 9, "separator=','"),
        ("a,,,\n1,2,3,4\n5,6,7,8\n", "Line 2 .*looks like a row"),
        ("a,b\nkg,cm\n" + "1,2\n" * 9, "Row 0 of column 'a' holds 'kg'"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "last row is a total"),
        ("about 3,1,a,x\n" + "4,2,a,x\n5,3,b,y\n" * 20, "Row 0 of column 0 holds 'about 3'"),
        ("1,\n\n3,4\n5,6\n", "Line 3 .*header=False"),
        ("a,b\nx,1\na,b\ny,2\n", "Row 1 repeats the header"),
        ('"a,b"\n"1,2"\n"3,4"\n', "Each line is one quoted cell"),
        ("Title\n\na;b\n1;2\n3;4;5\n6;7\n8\n", "separator=';'"),
        ("a,a \n1,2\n", "2 columns are named 'a'"),
        (" \n\n", "is empty"),
        ("<!DOCTYPE html>\n<html>", "HTML"),
        (b"PK\x03\x04\x14\x00", "damaged workbook"),
        (bz2.compress(b"a,b\n1,2\n"), "other than gzip"),
        (b"", "is empty"),
        (b"PAR1\x15 cut short", "damaged"),
        (gzip.compress(b"a,b\n1,2\n")[:-9], "cut short"),
        ("a,b\n1,2\n".encode("utf-16-le"), "encoding='utf-16-le'"),
        ("a," * 10_000 + "a\n", "10,001 columns, and the limit is 10,000"),
        ("a,b\n" + "1,x\n" * 300 + "2," + "y" * 5_000_000 + "\n3,z\n", "Line 302 is longer than the limit"),
        ('a,b\n1,x\n2,"' + "y\n" * 3_000_000 + '"\n', "longer than the limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_read_whole_is_refused(read, content, message):
    with pytest.raises(ValueError, match=rf"Cannot read '.*table\.csv'\. .*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('a,b,c\n1,"x,3\n2,y,4\n\n3,z",5\n4,w,6\n', 4),
        ('a,b,c\n1,x,3\n2,",4\n3,",5\n', 3),
        ('a,b\r\n1,x\r\n2,"\r\n3,"\r\n', 3),
        ('a\tb\nham\t"Hello\nspam\tyou won"\nham\tbye\n', 3),
    ],
)
def test_stray_quotes_never_join_rows_in_silence(read, text, rows):
    with pytest.raises(ValueError, match=r"look like rows.*quotes=False.*quotes=True"):
        read(text)
    assert len(read(text, quotes=False)) == rows
    assert len(read(text, quotes=True)) == 2


@pytest.mark.parametrize(
    "text",
    [
        'n,address\n1,"2 High St\nBath, UK"\n2,none\n',
        'who,said\nAl,"Hello\nwell, bye"\nBo,"Yes\nNo"\n',
        'said\n"Hello\nbye"\nYes\n',
    ],
)
def test_cells_of_several_lines_need_no_option(read, text):
    assert len(read(text)) == 2


def test_a_row_that_is_merely_called_total_is_a_row(read):
    assert len(read("firm,staff\nShell,90\nEni,30\nTotal,100\n")) == 3


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16-le"])
def test_other_encodings_when_named(read, encoding):
    assert read("town,n\nШиш,1\n".encode(encoding), encoding=encoding).labels("town") == ["Шиш"]


def test_a_guess_at_the_code_page_is_reported(read):
    with pytest.warns(UnicodeWarning, match="read as Windows-1252"):
        read("town,n\nШиш,1\n".encode("cp1251"))


@pytest.mark.filterwarnings("ignore::UnicodeWarning")
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("rows_above", [0, 50_000])
def test_a_lone_accent_is_decoded_wherever_it_stands(read, encoding, rows_above):
    for word in "Café", "in €", "São Paulo", "£ each", "½ loaf", "Straße":
        text = "word,n\n" + "plain,1\n" * rows_above + f"{word},2\n"
        assert read(text.encode(encoding)).labels("word", [-1]) == [word]


def test_quotation_marks_that_enclose_nothing_are_text(read):
    said = ['"Hello" she said', "fine", '"Never closed', 'a 5" nail', "ok", 'the end"']
    text = "n\tsaid\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(said))
    assert read(text).labels("said") == said
    with pytest.raises(ValueError, match=r"Line 2 .*quotation mark"):
        read(text, quotes=True)


def test_na_is_a_category_where_unknown_numbers_are_left_empty(read):
    training = read("alley,front\nNA,80\nPaved,\nGravel,65\n")
    assert (
        training.labels("alley", [0]) == read("alley,front\nNA,NA\n", like=training).labels("alley") == ["NA"]
    )
    for front in "NA", "70":
        training = read(f"alley,front\nNA,80\nPaved,{front}\nGravel,65\n")
        assert (
            training.labels("alley", [0]) == read("alley,front\nNA,\n", like=training).labels("alley") == [""]
        )


def test_blocks_of_a_large_file_join_in_order(read):
    numbers = np.arange(150_000)
    lines = (f'r{n},{n / 8},{n // 40_000},"town {n // 9_000}\nnorth"\n' for n in numbers.tolist())
    table = read("id,x,group,place\n" + "".join(lines))
    assert_array_equal(table["x"], numbers / 8)
    assert_array_equal(table["group"], numbers // 40_000)
    assert table.labels("place") == [f"town {n // 9_000}\nnorth" for n in numbers.tolist()]
    assert table.labels("id", [-1]) == ["r149999"]


def test_which_words_are_gaps(read):
    assert read("x\nNone\n-\nNa\nNA\n?\nnull\n").labels("x") == ["None", "-", "Na", "", "", ""]
    assert read("region,n\nEU,1\nNA,NA\nAF,3\nOC,4\n").labels("region") == ["EU", "NA", "AF", "OC"]
    assert read("x\nNA\nGd\n", kinds={"x": ["NA", "Fa", "Gd"]}).labels("x") == ["NA", "Gd"]


def test_the_users_own_gap_markers_carry_over_to_queries(read):
    text = "days,job\n999,NA\n3,unknown\n"
    table = read(text, gaps=["999", "unknown"])
    for result in table, read(text, like=table):
        assert (result.labels("days"), result.labels("job")) == (["", "3"], ["NA", ""])


def test_letter_case_is_kept_where_it_carries_meaning(read):
    assert set(read("gene\n" + "AA\nAa\naa\n" * 3)["gene"]) == {"AA", "Aa", "aa"}
    assert set(read("sex\n" + "M\nM\nm\nF\n" * 3)["sex"]) == {"M", "F"}
    assert set(read("x\nred\nRed\nred\n", keep_case=True)["x"]) == {"red", "Red"}


def test_declared_kinds_see_the_text_as_written(read):
    table = read("version,n\n1.1,007\n1.10,8\n", kinds={"Version": "nominal", "n": "numeric"})
    assert (table["version"].tolist(), table["n"].tolist()) == (["1.1", "1.10"], [7, 8])


@pytest.mark.parametrize("as_schema", [False, True])
@pytest.mark.filterwarnings("ignore:Read .* by the training rows' decimal mark")
def test_one_query_is_read_like_the_training_table(read, as_schema):
    training = read(
        "Price;Day;Zone;Area;Size;Sold\n"
        "0,5;31/01/2024;020;EU;S;1\n2,5;01/02/2024;060;NA;L;0\n3;02/02/2024;120;AF;S;0\n4;;020;OC;S;1\n",
        kinds={"Size": ["S", "M", "L"]},
    )
    schema = Schema.fit(training.drop("Sold"))
    query = read(
        "size ,AREA,zone,day,price,junk\nm,NA,60,01/02/2024,1.234,01/02/2024\n",
        like=schema if as_schema else training,
    )
    assert query.drop("junk").kinds == schema.kinds
    assert (query.labels("Zone"), query.labels("Size")) == (["060"], ["M"])
    assert_array_equal(schema.encode(query), [[1234, 86400, 1, 2, 1]])


def test_a_query_files_own_evidence_outweighs_the_training_spelling(read):
    training = read("x,y\n1.5,2.5\n")
    assert_array_equal(
        Schema.fit(training).encode(read("x;y\n1,5;1.000\n;2\n", like=training)), [[1.5, 1000], [nan, 2]]
    )


@pytest.mark.parametrize("header", ["", "Message\n"])
@pytest.mark.parametrize("texts", [["hi, you"], ["see you", "well, yes; no", '"Won" £1,000']])
def test_queries_for_a_table_of_texts_may_be_bare_lines(read, header, texts):
    training = read("id,message\n1,hello\n", kinds={"id": "identifier", "message": "text"})
    queries = read(header + "\n".join(texts), like=training)
    assert queries.labels(*queries.names) == texts
    assert read("id, message\n7, bye\n", like=training).labels("message") == ["bye"]


def test_a_query_for_a_headerless_table_keeps_its_only_row(read):
    training = read("a,x\nb,y\na,y\n")
    assert_array_equal(Schema.fit(training).encode(read("b,x\n", like=training)), [[1, 0]])


@pytest.mark.parametrize("name", ["t[1]", "t*", "t?", "it's; --", "k=v", "Ünï 泊"])
def test_paths_and_names_are_never_patterns_or_sql(tmp_path, name):
    column, cells = 'x"); DROP TABLE head; --', ["'); --", "'); --", "b"]
    for stem, values in ("t1", ["decoy"]), (name, cells):
        (tmp_path / stem).mkdir()
        pq.write_table(pa.table({column: values}), tmp_path / stem / "t.parquet")
        (tmp_path / stem / "t.csv").write_text(saved([[column, "n"], *([value, 1] for value in values)]))
    parquet = read_table(tmp_path / name / "t.parquet")
    assert parquet.names == (column,)
    assert parquet.labels(column) == read_table(tmp_path / name / "t.csv").labels(column) == cells


def test_what_is_no_local_file(tmp_path):
    (tmp_path / "t.csv").write_text("a\n1\n")
    for path, error, message in [
        (tmp_path / "*.csv", FileNotFoundError, "no file"),
        (tmp_path, ValueError, "'t.csv' is a table"),
        ((tmp_path / "t.csv").as_uri(), ValueError, "URL"),
        ("", FileNotFoundError, "no file"),
        (io.StringIO("a\n1\n"), TypeError, "takes a path"),
    ]:
        with pytest.raises(error, match=message):
            read_table(path)


@pytest.mark.parametrize("option", [{"decimal": ";"}, {"separator": "::"}, {"encoding": "klingon"}])
def test_bad_options_are_named(read, option):
    [(name, value)] = option.items()
    with pytest.raises(ValueError, match=f"{name}.*{re.escape(repr(value))}"):
        read("a\n1\n", **option)


def test_a_pipe_is_read_without_loading_other_table_libraries():
    script = """if True:
        import sys
        from nearkin.tables import Schema, read_table
        assert "pyarrow" not in sys.modules
        table = read_table("-")
        print(Schema.fit(table).encode(table).shape)
        print(sorted({"pandas", "polars", "narwhals", "numba", "sklearn"} & set(sys.modules)))
    """
    output = subprocess.check_output([sys.executable, "-c", script], input=SAVED["gzip"])
    assert output.decode().splitlines() == ["(5, 6)", "[]"]


def test_a_named_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[saved().encode()], daemon=True).start()
    assert read_table(pipe).shape == (5, 6)


def test_a_file_in_another_unit_is_refused_even_when_read_by_itself(read):
    schema = Schema.fit(read("mass,n\n3500 g,1\n4000 g,2\n"))
    with pytest.raises(ValueError, match="'mass' is in 'kg', but the training rows are in 'g'"):
        schema.encode(read("mass,n\n4 kg,1\n"))


@pytest.mark.parametrize(
    ("training", "queries", "rows"),
    [
        ("a,b\n1,2\n8,3\n", "8,\n", [["8"], [""]]),
        ("age,colour\n1,red\n2,blue\n", "?,Red\n3,blue\n", [["", "3"], ["red", "blue"]]),
        ("colour,size\nred,S\nblue,M\n", "red,XL\n", [["red"], ["XL"]]),
        ("1,red\n2,blue\n3,red\n", ",red\n", [[""], ["red"]]),
    ],
)
def test_queries_without_a_header_keep_their_first_row_and_last_column(read, training, queries, rows):
    table = read(queries, like=read(training))
    assert [table.labels(name) for name in table.names] == rows


@pytest.mark.parametrize(
    ("training", "queries"), [("a,b\n1.5,2\n", "a;b\n1,250;2\n"), ("a;b\n1,5;2\n", "a,b\n1.250,2\n")]
)
def test_a_decimal_mark_is_not_lent_in_silence_to_a_file_of_another_kind(read, training, queries):
    with pytest.warns(UserWarning, match="in column 'a' as 1250"):
        assert read(queries, like=read(training))["a"].tolist() == [1250]
