"""From a file to a matrix of numbers and category codes, beside pandas and Polars."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl

import nearkin as nk
from benchmarks.agreement import Disagreement
from benchmarks.machine import Settings
from benchmarks.matrix.cells import SIZES, Contest, line
from benchmarks.matrix.tables import diamonds, flights, readings
from nearkin.tables import Schema

SECTION = "Matrix: reading"
NOTE = """In a running process, from a file to a float64 matrix of numbers and category codes. pandas is
tried with each of its parsers. The peers take the types as they come: they look for no separator, header,
identifier or misspelt category. A workbook stops at 10,000 rows, since writing a million takes minutes."""

WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "csv": pl.DataFrame.write_csv,
    "parquet": pl.DataFrame.write_parquet,
    "jsonl": pl.DataFrame.write_ndjson,
    "xlsx": pl.DataFrame.write_excel,
}
PANDAS: dict[str, dict[str, Callable[[Path], pd.DataFrame]]] = {
    "csv": {"pandas": pd.read_csv, "pandas with Arrow": partial(pd.read_csv, engine="pyarrow")},
    "parquet": {"pandas": pd.read_parquet},
    # Its own JSON parser takes several times as long.
    "jsonl": {"pandas with Arrow": partial(pd.read_json, lines=True, engine="pyarrow")},
    "xlsx": {"pandas with calamine": partial(pd.read_excel, engine="calamine")},
}
POLARS: dict[str, Callable[[Path], pl.DataFrame]] = {
    "csv": pl.read_csv,
    "parquet": pl.read_parquet,
    "jsonl": pl.read_ndjson,
    "xlsx": pl.read_excel,
}


def orders(count: int) -> pd.DataFrame:
    """Diamonds, each with an identifier and one of up to 100,000 shops."""
    rng = np.random.default_rng(0)
    shops = pd.Series(rng.integers(count // 10, size=count)).astype(str)
    return diamonds(count).assign(shop="s" + shops, id="n" + pd.Series(rng.permutation(count)).astype(str))


def by_nearkin(path: Path) -> np.ndarray:
    table = nk.read_table(path)
    return Schema.of_table(table).encode(table)


def by_pandas(read: Callable[[Path], pd.DataFrame], path: Path) -> np.ndarray:
    frame = read(path).drop(columns="id", errors="ignore")
    codes = {name: frame[name].factorize()[0] for name in frame.select_dtypes(exclude="number")}
    return frame.assign(**codes).to_numpy(float)


def by_polars(read: Callable[[Path], pl.DataFrame], path: Path) -> np.ndarray:
    frame = read(path).drop("id", strict=False)
    return frame.with_columns(pl.col(pl.String).cast(pl.Categorical).to_physical()).to_numpy()


def check_cells(frame: pd.DataFrame, ours: np.ndarray, peers: Mapping[str, np.ndarray]) -> None:
    """Each side has the numbers that were written, and codes that group the rows as their words do."""
    for side, matrix in {"nearkin": ours, **peers}.items():
        for (name, written), read in zip(frame.items(), matrix.T, strict=True):
            if written.dtype.kind == "O":
                written, read = written.factorize()[0], pd.factorize(read)[0]
            if not np.allclose(read, written, rtol=1e-12, atol=0, equal_nan=True):
                raise Disagreement(f"{side} misread the column {name}")


def reading(make: Callable[[int], pd.DataFrame], ending: str, size: int, settings: Settings) -> Contest:
    frame, folder = make(size), TemporaryDirectory()
    path = Path(folder.name, f"table.{ending}")
    WRITERS[ending](pl.from_pandas(frame), path)
    peers = {name: partial(by_pandas, read, path) for name, read in PANDAS[ending].items()}
    peers["Polars"] = partial(by_polars, POLARS[ending], path)

    def check(ours: np.ndarray, theirs: Mapping[str, np.ndarray]) -> None:
        folder.cleanup()
        check_cells(frame.drop(columns="id", errors="ignore"), ours, theirs)

    return Contest(partial(by_nearkin, path), peers, check)


CASES = [
    line(SECTION, f"`read_table`, {job}", partial(reading, make, ending), sizes)
    for job, make, ending, sizes in (
        ("CSV, flights", flights, "csv", SIZES),
        ("CSV, diamonds with identifiers and a tenth as many shops", orders, "csv", SIZES),
        ("CSV, 2,000 columns of readings", lambda count: readings(count, 2000).round(4), "csv", SIZES[:2]),
        ("Parquet, flights", flights, "parquet", SIZES),
        ("JSON Lines, flights", flights, "jsonl", SIZES),
        ("workbook, flights", flights, "xlsx", SIZES[:2]),
    )
]
