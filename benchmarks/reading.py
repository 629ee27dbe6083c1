"""From a CSV file to an encoded matrix in a fresh process, imports included, against other readers."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.machine import Settings
from benchmarks.race import ROUNDS
from benchmarks.results import Row, Target

OURS = """
from nearkin.tables import Schema, read_table
table = read_table(path)
shape = len(Schema.fit(table).encode(table)), table.shape[1]
"""
PANDAS = "`pandas.read_csv`"
PEERS = {
    PANDAS: """
import pandas
shape = pandas.read_csv(path, header=0 if header else None).shape
""",
    "`polars.read_csv`": """
import polars
shape = polars.read_csv(path, has_header=header).shape
""",
    "`pyarrow.csv.read_csv`": """
from pyarrow import csv
shape = csv.read_csv(path, csv.ReadOptions(autogenerate_column_names=not header)).shape
""",
}
# NumPy is loaded beforehand, since every script that goes on to use the table needs it.
# The peak is read from /proc because a child's ru_maxrss starts at its parent's.
SCRIPT = """
import pathlib, sys, time, numpy
path, header = sys.argv[1], sys.argv[2] == "True"
start = time.perf_counter()
{}
seconds = time.perf_counter() - start
print(seconds, pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0], *shape)
"""


def adult(folder: Path) -> Path:
    """Without its blank last line, which Polars would count as a row."""
    (path := folder / "adult.csv").write_bytes(data.real_file("adult.data").read_bytes().rstrip() + b"\n")
    return path


def customers(folder: Path, rows: int = 1_000_000) -> Path:
    """Telco's customers drawn again, each with an identifier of its own and jittered charges."""
    rng = np.random.default_rng(0)
    frame = pd.read_csv(data.real_file("Telco-Customer-Churn.csv"), na_values=" ")
    frame = frame.sample(rows, replace=True, random_state=rng)
    frame["customerID"] = [f"{number:07}-X" for number in rng.permutation(rows)]
    for name in "MonthlyCharges", "TotalCharges":
        frame[name] = (frame[name] * rng.uniform(0.95, 1.05, rows)).round(2)
    frame.to_csv(path := folder / "customers.csv", index=False)
    return path


def wide(folder: Path) -> Path:
    numbers = np.random.default_rng(0).normal(size=(2000, 2000)).round(4)
    pd.DataFrame(numbers).add_prefix("gene").to_csv(path := folder / "wide.csv", index=False)
    return path


def run(code: str, path: Path, header: bool, threads: int) -> tuple[float, float, list[str]]:
    """Seconds, peak megabytes, and the table's shape."""
    variables = dict.fromkeys(["OMP_NUM_THREADS", "POLARS_MAX_THREADS"], str(threads))
    command = [sys.executable, "-W", "ignore", "-c", SCRIPT.format(code), path, str(header)]
    seconds, kilobytes, *shape = subprocess.check_output(
        command, env=os.environ | variables, text=True
    ).split()
    return float(seconds), int(kilobytes) / 1024, shape


def reading(write: Callable[[Path], Path], header: bool, case: str, settings: Settings) -> Iterator[Row]:
    """The peers only read. nearkin also infers the kinds and encodes the rows."""
    with TemporaryDirectory() as folder:
        path = write(Path(folder))
        rounds = [
            [run(code, path, header, settings.threads) for code in (OURS, *PEERS.values())]
            for _ in range(ROUNDS)
        ]
    (seconds, megabytes, shape), *peers = map(min, zip(*rounds, strict=True))
    for peer, (their_seconds, their_megabytes, their_shape) in zip(PEERS, peers, strict=True):
        assert shape == their_shape, f"{peer} read {their_shape}, and nearkin {shape}"
        yield Row("Reading", case, seconds, peer, their_seconds, (Target(2),) if peer == PANDAS else ())
        if peer == PANDAS:
            yield Row("Reading", f"{case}: peak memory", megabytes, peer, their_megabytes, unit="MB")


CASES = [
    ("Adult", partial(reading, adult, False)),
    ("a million customers", partial(reading, customers, True)),
    ("2,000 rows of 2,000 numbers", partial(reading, wide, True)),
]
