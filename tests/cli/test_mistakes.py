import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from nearkin.compiled.memory import GpuMemoryError

FILES = {
    "empty.csv": b"",
    "header.csv": b"a,b\n",
    "one.csv": b"a,y\n1,x\n2,x\n",
    "target.csv": b"y\n1\n2\n",
    "blank.csv": b"a,y\n1,\n2,\n",
    "few.csv": b"a,y\n1,x\n2,z\n",
    "ditto.csv": b'a,b\n1,x\n2,"\n3,"\n',
    "latin.csv": b"a,b\n1,caf\xe9\n",
    "dates.csv": b"a,b\n1,01/02/2024\n2,03/04/2024\n",
    "gaps.csv": b"a,b,y\n1,1,\n2,2,x\n3,,z\n4,4,x\n5,5,z\n6,6,z\n",
    "names.csv": b"a,y\n" + b"".join(b"%d,n%d\n" % (row, row) for row in range(30)),
    "slip.csv": b"a,my size\n" + b"".join(b"1,%d\n" % row for row in range(30)) + b"1,huge\n",
}


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("neighbours fruit.csv", 2, "Did you mean 'neighbors'?"),
        ("neighbors", 2, "FILE"),
        ("neighbors fruit.csv", 2, "either --row N or --query FILE"),
        ("neighbors fruit.csv --row 0 --query new.csv", 2, "either --row N or --query FILE"),
        ("neighbors fruit.csv --row first", 2, "--row"),
        ("neighbors fruit.csv --rows 0", 2, "--row"),
        ("predict fruit.csv --query new.csv", 2, "--target"),
        ("evaluate fruit.csv --target fruit --task sorting", 2, "classification"),
        ("neighbors fruit.csv --row 8", 1, "0 to 7"),
        ("neighbors fruit.csv --row -1", 1, "0 to 7"),
        ("neighbors fruit.csv --row 0 -k 8", 1, "-k is 8, but it must be from 1 to the 7 rows"),
        ("predict fruit.csv --target fruit --query new.csv -k 0", 1, "-k is 0"),
        ("neighbors missing.csv --row 0", 1, "missing.csv"),
        ("neighbors . --row 0", 1, "folder"),
        ("neighbors empty.csv --row 0", 1, "empty.csv"),
        ("neighbors header.csv --row 0", 1, "no rows"),
        ("neighbors ditto.csv --row 0", 1, "--no-quotes if they are plain text, or --quotes"),
        ("neighbors latin.csv --row 0 --encoding utf-8", 1, "not utf-8 text"),
        ("neighbors dates.csv --row 0", 1, "--dayfirst or --monthfirst"),
        ("neighbors slip.csv --row 0", 1, "--kind 'my size=nominal'"),
        ("neighbors fruit.csv --row 0 --metric euclidean", 1, "--metric gower"),
        ("neighbors fruit.csv --row 0 --metric minkowski --setting q=2", 1, "no setting 'q'. It has p"),
        ("neighbors fruit.csv --row 0 --metric minkowski --setting p=0", 1, "above 0"),
        ("neighbors fruit.csv --row 0 --metric ordinal", 1, "--kind size=S,M,L"),
        ("neighbors one.csv --row 0 -k 1 --ignore y --metric jaccard", 1, "--metric tanimoto"),
        ("neighbors fruit.csv --row 0 --metric gowr", 1, "'gower'"),
        ("neighbors fruit.csv --row 0 --kind grams", 1, "--kind zip=nominal"),
        ("neighbors fruit.csv --row 0 --kind grams=nominl", 1, "'nominal'"),
        ("neighbors fruit.csv --row 0 --kind colour=ordered", 1, "--kind colour=low,mid,high"),
        ("neighbors fruit.csv --row 0 --ignore color", 1, "'colour'"),
        ("neighbors fruit.csv --row 0 --ignore colour,grams,fruit", 1, "No column is left"),
        ("neighbors fruit.csv --row 0 --weight grams=lots", 1, "must be a number"),
        ("neighbors fruit.csv --row 0 --weight grams=-1", 1, "0 or more"),
        ("neighbors fruit.csv --row 0 --weight grams=2 --metric cosine", 1, "takes no --weight"),
        ("neighbors fruit.csv --query new.csv", 1, "'fruit'"),
        ("neighbors fruit.csv --row 0 -o .", 1, "is a folder"),
        ("neighbors fruit.csv --row 0 -o nowhere/out.csv", 1, "does not exist"),
        ("evaluate fruit.csv --target friut", 1, "Did you mean 'fruit'?"),
        ("evaluate fruit.csv --target fruit --task regression", 1, "'fruit'"),
        ("evaluate fruit.csv --target fruit --weight Fruit=2", 1, "cannot have a weight"),
        ("evaluate one.csv --target y", 1, "nothing to learn"),
        ("evaluate target.csv --target y", 1, "no column but 'y'"),
        ("evaluate blank.csv --target y", 1, "empty in every row"),
        ("evaluate few.csv --target y", 1, "at least 5 rows"),
        ("evaluate names.csv --target y", 1, "30 different values"),
        ("evaluate gaps.csv --target y --metric euclidean", 1, "Row 2, column 'b'"),
    ],
)
def test_a_mistake_gets_one_clear_line(run, command, status, words):
    for name in FILES.keys() & command.split():
        Path(name).write_bytes(FILES[name])
    result = run(command)
    [line] = result.err.splitlines()
    assert (result.status, result.out) == (status, "")
    assert line.startswith("error: ")
    assert words in line


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (GpuMemoryError('The card is full. Use device="cpu".'), "The card is full. Use --device cpu."),
        (MemoryError("No room for the column 'GPU'"), "Out of memory."),
        (ModuleNotFoundError("Run pip install triton.", name="triton"), "Run pip install triton."),
    ],
)
def test_a_lack_of_memory_or_of_an_extra_gets_one_line(run, monkeypatch, error, words):
    monkeypatch.setattr("nearkin.cli.describe.describe_file", Mock(side_effect=error))
    status, _, line = run("describe fruit.csv")
    assert (status, line.startswith(f"error: {words}")) == (1, True)


def test_a_broken_installation_keeps_its_traceback(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "charset_normalizer", None)
    with pytest.raises(ModuleNotFoundError, match="charset_normalizer"):
        run("describe fruit.csv")
