"""From files to a file of predictions: the whole `nearkin predict` process, against a script's."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.machine import Settings
from benchmarks.race import ROUNDS
from benchmarks.results import Row, Target

SECTION = "File to predictions"
SCRIPT = Path(__file__).with_name("predict_script.py")
K = "10"
LONG = 10  # seconds, beside which noise is slight
# A child's peak memory starts at its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float


def adult(count: int) -> pd.DataFrame:
    """Past its own length, Adult's rows are drawn again, with ages, weights and hours shifted a little."""
    frame = pd.read_csv(data.real_file("adult.data"), header=None, skipinitialspace=True, na_values="?")
    frame = frame.add_prefix("column").rename(columns={"column14": "target"})
    if count <= len(frame):
        return frame[:count]
    rng = np.random.default_rng(0)
    frame = frame.sample(count, replace=True, random_state=0, ignore_index=True)
    for name, reach in (("column0", 2), ("column2", 5000), ("column12", 2)):
        frame[name] += rng.integers(-reach, reach + 1, count)
    return frame


def mixed(count: int) -> pd.DataFrame:
    frame = data.mixed_frame(count, gaps=0).round(4)
    is_high = frame["number0"] + frame["number1"] + (frame["category0"] == "red") > 1.2
    return frame.assign(target=np.where(is_high, "yes", "no"))


def run(*arguments: str | Path) -> Run:
    # Installed packages come with their bytecode, so ours must be allowed to keep its own.
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    command = sys.executable, "-c", LAUNCHER, sys.executable, *arguments
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Run(*map(float, done.stdout.split()))


def predicting(
    make: Callable[[int], pd.DataFrame], n_rows: int, n_queries: int, case: str, settings: Settings
) -> Iterator[Row]:
    frame = make(n_rows + n_queries)
    frame.insert(0, "id", [f"c{row:07}" for row in range(len(frame))])
    with TemporaryDirectory() as folder:
        known, queries, ours, theirs = (Path(folder, f"{name}.csv") for name in ("a", "b", "c", "d"))
        frame[:n_rows].to_csv(known, index=False)
        frame[n_rows:].drop(columns="target").to_csv(queries, index=False)
        command = ("-m", "nearkin", "predict", known, "--target", "target", "--query", queries, "-k", K)
        commands = [(*command, "-o", ours)]
        commands += [(SCRIPT, known, queries, "target", K, engine, theirs) for engine in ("c", "pyarrow")]
        run(*commands[0])  # which compiles
        best = [run(*each) for each in commands]
        for _ in range(ROUNDS - 1):
            best = [
                min(so_far, run(*each)) if so_far.seconds < LONG else so_far
                for so_far, each in zip(best, commands, strict=True)
            ]
        truth = frame["target"][n_rows:].to_numpy()
        right = [np.mean(pd.read_csv(file)["prediction"] == truth) for file in (ours, theirs)]
    if right[0] < right[1] - 0.02:
        raise RuntimeError(
            f"nearkin is right in {right[0]:.1%} of the queries, and the script in {right[1]:.1%}"
        )
    our_run, *scripts = best
    script, peer = min(scripts), "pandas and scikit-learn"
    yield Row(SECTION, case, our_run.seconds, peer, script.seconds, (Target(3),))
    yield Row(SECTION, f"{case}: peak memory", our_run.megabytes, peer, script.megabytes, unit="MB")


CASES = [
    ("Adult, 26,049 rows and 6,512 queries", partial(predicting, adult, 26_049, 6_512)),
    ("Adult drawn again, 100,000 rows and 10,000 queries", partial(predicting, adult, 10**5, 10**4)),
    ("Adult drawn again, a million rows and 10,000 queries", partial(predicting, adult, 10**6, 10**4)),
    ("Adult drawn again, 10,000 rows and a million queries", partial(predicting, adult, 10**4, 10**6)),
    (
        "10 numbers and 10 categories, a million rows and 10,000 queries",
        partial(predicting, mixed, 10**6, 10**4),
    ),
]
