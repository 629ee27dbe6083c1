"""Workbooks, JSON and folders of documents."""

import datetime as dt
import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from nearkin.tables import Schema, read_table

NAMES = ["shop", "amount", "zone", "day", "paid", "ticket"]
ROWS = [
    ["Café", 1.234, "020", dt.datetime(2024, 1, 31), True, 113803],
    ["Mill", "n/a", "060", dt.datetime(2024, 2, 1, 9, 30), False, "A/5"],
    [" CAFÉ", -0.25, "020", None, True, "A/5"],
    ["Dock", 80, "120", dt.datetime(2023, 12, 25), False, "PC"],
    ["Café", None, "060", dt.datetime(2023, 12, 26), True, "C"],
]
EXPECTED = {
    "shop": ("nominal", ["Café", "Mill", "Café", "Dock", "Café"]),
    "amount": ("numeric", ["1.234", "", "-0.25", "80", ""]),
    "zone": ("nominal", ["020", "060", "020", "120", "060"]),
    "day": ("date", ["2024-01-31", "2024-02-01 09:30:00", "", "2023-12-25", "2023-12-26"]),
    "paid": ("binary", ["True", "False", "True", "False", "True"]),
    "ticket": ("nominal", ["113803", "A/5", "A/5", "PC", "C"]),
}


def workbook(edit=None, **sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book)
    book.save(saved)
    return saved.getvalue()


def records(names, rows):
    return [{name: cell for name, cell in zip(names, row, strict=True) if cell is not None} for row in rows]


def json_lines(names, rows):
    return "".join(json.dumps(record, default=str) + "\n" for record in records(names, rows))


def parquet(names, rows):
    pq.write_table(pa.Table.from_pylist(records(names, rows)), saved := io.BytesIO())
    return saved.getvalue()


FORMATS = {
    "workbook": lambda names, rows: workbook(Data=[names, *rows]),
    "workbook with a title, a margin and empty rows": lambda names, rows: workbook(
        Data=[[], [None, "Sales"], [], [None, *names], *(r for row in rows for r in ([None, *row], [" "]))]
    ),
    "gzipped workbook": lambda names, rows: gzip.compress(workbook(Data=[names, *rows])),
    "JSON Lines": json_lines,
    "JSON Lines from Windows": lambda *table: json_lines(*table).replace("\n", "\r\n\r\n").encode("utf-16"),
    "gzipped JSON Lines": lambda *table: gzip.compress(json_lines(*table).encode()),
    "JSON array": lambda *table: json.dumps(records(*table), default=str, indent=2),
    "JSON array under a key": lambda *table: json.dumps({"rows": records(*table)}, default=str),
}


@pytest.mark.parametrize("way", FORMATS)
def test_every_format_gives_the_same_table(read, way):
    table = read(FORMATS[way](NAMES, ROWS))
    assert {name: (kind, table.labels(name)) for name, kind in table.kinds.items()} == EXPECTED


@pytest.mark.parametrize("save", [*FORMATS.values(), parquet], ids=[*FORMATS, "Parquet"])
@pytest.mark.filterwarnings("ignore:Read .* by the training rows' decimal mark")
def test_one_query_takes_the_training_kinds(read, save):
    training = read(json_lines(NAMES, ROWS))
    schema = Schema.fit(training)
    names = [name.upper() for name in reversed(NAMES)]
    query = read(save(names, [[113803, "true", "2024-01-31", 20, "1.234", "café"]]), like=schema)
    assert query.kinds == schema.kinds
    assert_array_equal(schema.encode(query), schema.encode(training[:1]))


def test_typed_numbers_do_not_follow_the_spelling_of_text(read):
    rows = [["x", "y"], [1.234, "1,5"], ["n/a", "2,5"], [999, "999"]]
    for options in {}, {"decimal": ","}:
        assert read(workbook(Data=rows), **options).labels("x") == ["1.234", "", "999"]
    assert read(workbook(Data=rows), gaps=["999"]).labels("x") == ["1.234", "", ""]


def test_a_sheet_is_never_guessed(read):
    sheets = {"Notes": [["from", "the till"], ["on", "Monday"]], "Sales 2024": [NAMES, *ROWS]}
    with pytest.raises(ValueError, match=r"2 sheets.*'Notes'.*sheet='Sales 2024'"):
        read(workbook(**sheets))
    with pytest.raises(ValueError, match="Did you mean 'Sales 2024'"):
        read(workbook(**sheets), sheet="Sales 2023")
    assert len(read(workbook(**sheets), sheet="sales 2024")) == len(read(workbook(**sheets), sheet=2)) == 5
    assert len(read(workbook(lambda book: setattr(book["Notes"], "sheet_state", "hidden"), **sheets))) == 5


def test_the_only_table_among_notes_is_read_with_a_warning(read):
    with pytest.warns(UserWarning, match="Read the sheet 'Sales', and took 'About' for notes") as caught:
        assert len(read(workbook(About=[["From the till"], ["Monday"]], Sales=[NAMES, *ROWS]))) == 5
    assert caught[0].filename.endswith("conftest.py")


def test_a_cell_merged_down_fills_its_rows(read):
    rows = [["region", "n"], ["North", 1], [None, 2], [None, 3], ["South", "#DIV/0!"]]
    table = read(workbook(lambda book: book["Data"].merge_cells("A2:A3"), Data=rows))
    assert (table.labels("region"), table.labels("n")) == (
        ["North", "North", "", "South"],
        ["1", "2", "3", ""],
    )


def test_a_key_that_comes_late_has_gaps_above_it(read):
    table = read('{"a": 1}\n' * 600 + '{"b": 2}\n')
    assert (table.labels("a"), table.labels("b")) == (["1"] * 600 + [""], [""] * 600 + ["2"])


def test_nested_json_is_flattened(read):
    table = read('{"home": {"town": "Ely", "floor": 2}, "tags": ["a", "b"]}\n{"home": {"floor": 3}}\n')
    assert {name: table.labels(name) for name in table.names} == {
        "home.town": ["Ely", ""],
        "home.floor": ["2", "3"],
        "tags": ['["a", "b"]', ""],
    }


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (workbook, "is empty"),
        (lambda: workbook(Data=[["a", "a"], [1, 2]]), "2 columns are named 'a'"),
        (lambda: workbook(Data=[["a", "b"], ["x", 1], ["y", 2], ["Total", 3]]), "last row is a total"),
        (lambda: workbook(Data=[NAMES, *ROWS, [], ["Source: the till"]]), "Row 8 of the sheet.*a note"),
        (lambda: workbook(Data=[list(range(10_001))]), "10,001 columns"),
        (lambda: workbook(lambda book: book["D"].cell(10**6, 9000, 1), D=[NAMES]), "100 million cells"),
        (lambda: workbook(Data=[NAMES, *ROWS])[:-200], "damaged workbook"),
        (lambda: "[]", "is empty"),
        (lambda: '{"a": 1}\n{"a": 2\n{"a": 3}\n', "Line 3 is not valid JSON"),
        (lambda: '// export\n{"a": 1}\n', "Line 1 is not valid JSON"),
        (lambda: '{"a": 1, "a": 2}\n', "2 columns are named 'a'"),
        (lambda: '{"a": 1}\n7\n', "Row 1 is 7"),
        (lambda: "[[1, 2], [3, 4]]", r"Row 0 is \[1, 2\]"),
        (lambda: '{"a": {"0": 1, "1": 2}}', "orient='records'"),
        (lambda: '{"a": ' * 100_000, "nested too deeply"),
        (lambda: json.dumps([dict.fromkeys(range(10_001), 1)]), "10,001 columns"),
        (lambda: json.dumps([{str(n): 1} for n in range(5000)]), "share few of their keys"),
        (lambda: json.dumps([{"a": "x" * 2_000_001}]), "'a' has a cell past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_whole_is_refused(read, make, message):
    with pytest.raises(ValueError, match=f"Cannot read .*{message}"):
        read(make())


def test_what_expands_hugely_is_refused(read, monkeypatch):
    monkeypatch.setattr("nearkin.tables.limits._FREE_BYTES", 100_000)
    text = "a,b\n" + "1,2\n" * 200_000
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as parts:
        parts.writestr("xl/worksheets/sheet1.xml", text)
    for content in gzip.compress(text.encode()), archive.getvalue():
        with pytest.raises(ValueError, match="expand past the limit"):
            read(content)


@pytest.fixture
def folder(tmp_path):
    def fill(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
        return tmp_path

    return fill


@pytest.mark.filterwarnings("ignore::UnicodeWarning")
def test_a_folder_has_a_row_for_each_document_that_is_not_hidden(folder):
    files = {
        "1/b.txt": "Café\r\nopen\r\n".encode("cp1252"),
        "1/old/a": "NA".encode("utf-16"),
        "0/empty.txt": b"",
        "loose.txt": b'"a, b',
        "1/.DS_Store": b"\0\0\0\1",
        ".git/config": b"hidden",
    }
    table = read_table(folder(files))
    assert {name: (kind, table.labels(name)) for name, kind in table.kinds.items()} == {
        "file": ("identifier", ["0/empty.txt", "1/b.txt", "1/old/a", "loose.txt"]),
        "text": ("text", ["", "Café\nopen", "NA", '"a, b']),
        "label": ("binary", ["0", "1", "1", ""]),
    }


def test_a_flat_folder_serves_as_queries(folder):
    root = folder({"known/ham/a": b"see you", "known/spam/b": b"you won", "new/c": b"42"})
    queries = read_table(root / "new", like=read_table(root / "known"))
    assert (queries.kinds, queries.labels("text")) == ({"file": "identifier", "text": "text"}, ["42"])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({".hidden": b"x"}, "has no files"),
        ({"a/x.txt": b"fine", "a/scan.pdf": b"%PDF-1.7"}, "'a/scan.pdf'. It is not plain text"),
        ({"a/core": bytes(500)}, "'a/core'. It is not text"),
        ({"a/long": b"x" * 20_000_001}, "'a/long'. It is past the limit"),
    ],
    ids=["empty", "PDF", "binary", "long"],
)
def test_a_folder_that_cannot_be_read_whole_is_refused(folder, files, message):
    with pytest.raises(ValueError, match=message):
        read_table(folder(files))


def test_a_loop_of_links_is_refused(folder):
    root = folder({"a/x.txt": b"fine"})
    (root / "a" / "up").symlink_to(root)
    with pytest.raises(ValueError, match="leads back"):
        read_table(root)
