"""The wall time of a whole `nearkin neighbors` command, against importing scikit-learn."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import data
from benchmarks.machine import Settings
from benchmarks.race import ROUNDS, timed
from benchmarks.results import Row, Target

SEARCH_IMPORT, BARE_IMPORT = "import sklearn.neighbors", "import sklearn"


def wall_time(*command: str | Path, **variables: str) -> float:
    return timed(
        lambda: subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
    )[0]


def startup(case: str, settings: Settings) -> Iterator[Row]:
    program = Path(sysconfig.get_path("scripts"), "nearkin")
    command = (program, "neighbors", data.real_file("Telco-Customer-Churn.csv"), "--row", "0")
    rounds = []
    for _ in range(ROUNDS):
        with TemporaryDirectory() as cache:  # The first run fills it for the second.
            runs = [wall_time(*command, NEARKIN_CACHE_DIR=cache) for _ in range(2)]
        rounds.append(runs + [wall_time(sys.executable, "-c", code) for code in (SEARCH_IMPORT, BARE_IMPORT)])
    cold, warm, search_import, bare_import = map(min, zip(*rounds, strict=True))

    for run, seconds, limit in [("warm", warm, 1), ("first run ever", cold, 8)]:
        name = f"{case}: {run}"
        yield Row(
            "Start-up", name, seconds, f"`{SEARCH_IMPORT}`", search_import, (Target(limit),), is_budget=True
        )
        yield Row("Start-up", name, seconds, f"`{BARE_IMPORT}`", bare_import, is_budget=True)
