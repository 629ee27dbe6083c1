"""Each command as a whole process, beside the script that a user would write instead."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl

import nearkin as nk
from benchmarks.agreement import Disagreement, plain_gower
from benchmarks.machine import Settings
from benchmarks.matrix import commands_reading
from benchmarks.matrix.cells import SIZES, Contest, line
from benchmarks.matrix.commands_scripts import K
from benchmarks.matrix.tables import diamonds, flights

SECTION = "Matrix: commands"
NOTES = {
    commands_reading.SECTION: commands_reading.NOTE,
    SECTION: """Whole processes, imports included, from CSV files to a file, with the kernels compiled. The
peers are the functions of `benchmarks/matrix/commands_scripts.py`. A query file has 1,000 rows, or 100 beside
100. `distances` writes at most ten million. `evaluate`, and `impute` of the whole file, stop at 10,000 rows:
their scripts are quadratic. `warmup` has no peer.""",
}
SCRIPTS = Path(__file__).with_name("commands_scripts.py")
SCIKIT_LEARN = "pandas and scikit-learn"
MOST_QUERIES, MOST_DISTANCES = 1000, 10**7


class Desk:
    """A folder with the files rows.csv and queries.csv, in which both sides run."""

    def __init__(
        self, make: Callable[[int], pd.DataFrame], size: int, settings: Settings, queries: int = MOST_QUERIES
    ) -> None:
        frame = make(size + min(size, queries))
        self.rows, self.queries = frame[:size], frame[size:].reset_index(drop=True)
        self._folder = TemporaryDirectory()
        self.path = Path(self._folder.name)
        pl.from_pandas(self.rows).write_csv(self.path / "rows.csv")
        pl.from_pandas(self.queries).write_csv(self.path / "queries.csv")
        threads = dict.fromkeys(["OMP_NUM_THREADS", "POLARS_MAX_THREADS"], str(settings.threads))
        # Installed packages come with their bytecode, so ours must be allowed to keep its own.
        self._variables = os.environ | threads | {"PYTHONDONTWRITEBYTECODE": ""}

    def command(self, words: str, output: str = "ours.csv") -> Callable[[], Path]:
        """It is run once beforehand, which compiles."""
        run = partial(self._run, "-m", "nearkin", *words.split(), "-o", output)
        run()
        return run

    def script(self, words: str, output: str = "theirs.csv") -> Callable[[], Path]:
        return partial(self._run, "-P", str(SCRIPTS), *words.split(), output)

    def _run(self, *arguments: str) -> Path:
        """The file that the last argument names."""
        command = sys.executable, *arguments
        done = subprocess.run(command, cwd=self.path, env=self._variables, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return self.path / arguments[-1]


def require(is_true: bool, fault: str) -> None:
    if not is_true:
        raise Disagreement(fault)


def slack(count: int) -> float:
    """By which two equally good shares of so many rows may differ."""
    return 0.01 + 1 / np.sqrt(count)


def check_predictions(desk: Desk, ours: Path, peers: dict[str, Path]) -> None:
    truth = desk.queries["late"]
    own, theirs = (np.mean(pd.read_csv(file)["prediction"] == truth) for file in (ours, *peers.values()))
    require(own >= theirs - slack(len(truth)), f"{own:.1%} are right, against the script's {theirs:.1%}")


def describing(size: int, settings: Settings) -> Contest:
    desk = Desk(flights, size, settings)

    def check(ours: Path, peers: dict[str, Path]) -> None:
        own, *theirs = (pd.read_csv(file)[["gaps", "distinct"]] for file in (ours, *peers.values()))
        require(all(map(own.equals, theirs)), "the counts of gaps and values are not the scripts'")

    peers = {
        name: desk.script(f"describe_by_{name.lower()} rows.csv", f"{name}.csv")
        for name in ("pandas", "Polars")
    }
    return Contest(desk.command("describe rows.csv"), peers, check)


def listing_for_a_row(size: int, settings: Settings) -> Contest:
    desk = Desk(diamonds, size, settings)

    def check(ours: Path, peers: dict[str, Path]) -> None:
        own, theirs = (pd.read_csv(file)["distance"] for file in (ours, *peers.values()))
        require(np.allclose(own, theirs), "the distances are not the script's")

    peer = desk.script("neighbors_of_the_first rows.csv")
    return Contest(desk.command(f"neighbors rows.csv --row 0 -k {K}"), {"pandas": peer}, check)


def listing(size: int, settings: Settings) -> Contest:
    desk = Desk(diamonds, size, settings)

    def check(ours: Path, peers: dict[str, Path]) -> None:
        own = pd.read_csv(ours)["distance"].to_numpy().reshape(len(desk.queries), K)
        truth = np.sort(plain_gower(desk.queries[:4], desk.rows))[:, :K]
        require(np.allclose(own[:4], truth), "the distances are not the k smallest")

    peer = desk.script("neighbors rows.csv queries.csv")
    return Contest(
        desk.command(f"neighbors rows.csv --query queries.csv -k {K}"), {SCIKIT_LEARN: peer}, check
    )


def predicting(options: str, function: str, name: str, size: int, settings: Settings) -> Contest:
    desk = Desk(flights, size, settings)
    ours = desk.command(f"predict rows.csv --target late --query queries.csv {options}")
    peer = desk.script(f"{function} rows.csv late queries.csv")
    return Contest(ours, {name: peer}, partial(check_predictions, desk))


def fitters(desk: Desk, function: str = "fit") -> tuple[Callable[[], Path], Callable[[], Path]]:
    ours = desk.command(f"fit rows.csv --target late -k {K}", "model.nk")
    return ours, desk.script(f"{function} rows.csv late", "model.pickle")


def check_model(n_rows: int, ours: Path, peers: dict[str, Path]) -> None:
    require(len(nk.load(ours)) == n_rows, f"the model does not hold {n_rows:,} rows")


def fitting(size: int, settings: Settings) -> Contest:
    ours, peer = fitters(Desk(flights, size, settings))
    return Contest(ours, {SCIKIT_LEARN: peer}, partial(check_model, size))


def predicting_from_a_model(size: int, settings: Settings) -> Contest:
    fitters(desk := Desk(flights, size, settings))[1]()
    ours = desk.command("predict model.nk --query queries.csv")
    peer = desk.script("predict_from_model model.pickle queries.csv")
    return Contest(ours, {SCIKIT_LEARN: peer}, partial(check_predictions, desk))


def adding(size: int, settings: Settings) -> Contest:
    fitters(desk := Desk(flights, size, settings), "fit_for_adding")[1]()
    ours = desk.command("add model.nk queries.csv", "larger.nk")
    peer = desk.script("add model.pickle queries.csv", "larger.pickle")
    return Contest(ours, {SCIKIT_LEARN: peer}, partial(check_model, size + len(desk.queries)))


def evaluating(size: int, settings: Settings) -> Contest:
    desk = Desk(flights, size, settings)

    def check(ours: Path, peers: dict[str, Path]) -> None:
        own, theirs = (
            pd.read_csv(file, index_col=0).iloc[:, 0]["accuracy"] for file in (ours, *peers.values())
        )
        require(own >= theirs - slack(size), f"the accuracy is {own:.1%}, and the script's {theirs:.1%}")

    peer = desk.script("evaluate rows.csv late")
    return Contest(desk.command(f"evaluate rows.csv --target late -k {K}"), {SCIKIT_LEARN: peer}, check)


def selecting(size: int, settings: Settings) -> Contest:
    desk = Desk(diamonds, size, settings)

    def check(ours: Path, peers: dict[str, Path]) -> None:
        added = set(pd.read_csv(ours)["added"].dropna())
        require(len(added) == 3 and bool(added & {"carat", "x", "y", "z"}), f"{added} lack a diamond's size")

    peer = desk.script("select rows.csv price 3")
    return Contest(desk.command(f"select rows.csv --target price -n 3 -k {K}"), {SCIKIT_LEARN: peer}, check)


def measuring(size: int, settings: Settings) -> Contest:
    desk = Desk(diamonds, size, settings, MOST_DISTANCES // size)

    def check(ours: Path, peers: dict[str, Path]) -> None:
        require(np.allclose(*map(np.load, (ours, *peers.values()))), "the distances are not the script's")

    ours = desk.command("distances rows.csv --query queries.csv", "ours.npy")
    return Contest(
        ours, {"pandas and SciPy": desk.script("distances rows.csv queries.csv", "theirs.npy")}, check
    )


def imputing(file: str, size: int, settings: Settings) -> Contest:
    desk = Desk(flights, size, settings)

    def check(ours: Path, peers: dict[str, Path]) -> None:
        given, filled = pd.read_csv(desk.path / file), pd.read_csv(ours)
        is_kept = ((filled == given) | given.isna()).all(axis=None)
        require(is_kept and filled.notna().all(axis=None), "a gap is left, or another cell was changed")

    ours = desk.command("impute rows.csv" + f" --query {file}" * (file != "rows.csv"))
    return Contest(ours, {SCIKIT_LEARN: desk.script(f"impute rows.csv {file}")}, check)


def purchases(count: int) -> pd.DataFrame:
    """About five to fifty for each user, of items whose popularity has a long tail."""
    rng = np.random.default_rng(0)
    users = rng.integers(max(20, count // 50), size=count)
    items = (max(200, count // 50) * rng.random(count) ** 2).astype(int)
    return pd.DataFrame({"user": users, "item": items})


def recommending(size: int, settings: Settings) -> Contest:
    desk = Desk(purchases, size, settings, queries=0)

    def check(ours: Path, peers: dict[str, Path]) -> None:
        lists = pd.read_csv(ours)[["user", "item"]]
        is_full = len(lists) == K * desk.rows["user"].nunique()
        require(is_full and lists.merge(desk.rows).empty, f"not every user has {K} unseen items")

    peer = desk.script("recommend rows.csv")
    return Contest(desk.command(f"recommend rows.csv -n {K}"), {"pandas and implicit": peer}, check)


CASES = [
    *commands_reading.CASES,
    line(SECTION, "`describe`, flights", describing),
    line(SECTION, "`neighbors --row`, diamonds", listing_for_a_row),
    line(SECTION, "`neighbors --query`, diamonds", listing),
    line(SECTION, "`predict -k`, flights", partial(predicting, f"-k {K}", "predict", SCIKIT_LEARN)),
    line(
        SECTION,
        "`predict` with a learned distance, flights",
        partial(predicting, "", "predict_by_boosting", "pandas and gradient boosting"),
    ),
    line(SECTION, "`fit -k`, flights", fitting),
    line(SECTION, "`predict` from a model, flights", predicting_from_a_model),
    line(SECTION, "`add`, flights", adding),
    line(SECTION, "`evaluate -k`, flights", evaluating, SIZES[:2]),
    line(SECTION, "`select`, diamonds", selecting),
    line(SECTION, "`distances`, diamonds", measuring),
    line(SECTION, "`impute`, flights", partial(imputing, "rows.csv"), SIZES[:2]),
    line(SECTION, "`impute --query`, flights", partial(imputing, "queries.csv")),
    line(SECTION, "`recommend`, purchases", recommending),
]
