import csv
import io
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from nearkin.cli import main

FRUIT = """\
id,colour,grams,fruit
f-01,yellow,120,banana
f-02,yellow,130,banana
f-03,yellow,115,banana
f-04,green,125,banana
f-05,red,180,apple
f-06,green,170,apple
f-07,red,190,apple
f-08,red,165,apple
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out, newline="")))

    def column(self, name):
        return [row[name] for row in self.rows]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, which holds a small table and two queries."""
    monkeypatch.chdir(tmp_path)
    Path("fruit.csv").write_text(FRUIT)
    Path("new.csv").write_text("id,colour,grams\nn-1,yellow,118\nn-2,red,\n")
    return tmp_path


@pytest.fixture
def run(capsys):
    """Run a command in this process. The first argument is split at spaces."""

    def run(command, *args):
        status = main([*command.split(), *map(str, args)])
        out, err = capsys.readouterr()
        # Whichever test comes first on a new machine is also told of the compiling.
        return Result(status, out, "".join(n for n in err.splitlines(True) if not n.startswith("Compiling")))

    return run


@pytest.fixture
def run_in_terminal(run, monkeypatch):
    """Run a command as if both streams were a terminal of 80 columns without colour."""

    def run_in_terminal(*args):
        monkeypatch.setenv("COLUMNS", "80")
        monkeypatch.setenv("TERM", "dumb")
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        return run(*args)

    return run_in_terminal
