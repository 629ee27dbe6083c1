"""The data of each case. A maker returns rows and queries together, from one seeded distribution."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.embeddings import embeddings
from benchmarks.results import Skipped

Shape = tuple[int, int]


def clustered(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    centres = 10 * rng.normal(size=(100, shape[1]))
    return rng.choice(centres, shape[0]) + rng.normal(size=shape)


def duplicated(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """Half of the rows are copies of 100 originals."""
    points = rng.normal(size=shape)
    copies = rng.random(shape[0]) < 0.5
    points[copies] = rng.choice(points[:100], copies.sum())
    return points


def one_outlier(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    points = rng.normal(size=shape)
    points[0] *= 1e6
    return points


POINTS: dict[str, Callable[[np.random.Generator, Shape], np.ndarray]] = {
    "uniform": lambda rng, shape: rng.random(shape),
    "normal": lambda rng, shape: rng.normal(size=shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "Student t": lambda rng, shape: rng.standard_t(2, shape),
    "clustered": clustered,
    "duplicated": duplicated,
    "one outlier": one_outlier,
    "embeddings": lambda _, shape: embeddings()[: shape[0]],
}


def points(kind: str, count: int, columns: int, dtype: str) -> np.ndarray:
    return POINTS[kind](np.random.default_rng(0), (count, columns)).astype(dtype)


def mixed_frame(count: int, gaps: float) -> pd.DataFrame:
    """Ten uniform numbers and ten string categories of six levels, with this share of cells empty."""
    rng = np.random.default_rng(0)
    levels = ["red", "orange", "yellow", "green", "blue", "violet"]
    frame = pd.DataFrame(
        {f"number{i}": rng.random(count) for i in range(10)}
        | {f"category{i}": rng.choice(levels, count) for i in range(10)}
    )
    return frame.mask(rng.random(frame.shape) < gaps)


def real_file(name: str) -> Path:
    root = os.environ.get("NEARKIN_TEST_DATA")
    if not root or not Path(root, "data", name).exists():
        raise Skipped(f"set NEARKIN_TEST_DATA to a folder that holds data/{name}")
    return Path(root, "data", name)


def adult(count: int) -> pd.DataFrame:
    """The 14 predictors of UCI Adult: 6 numbers and 8 categories, with gaps."""
    options = {"skipinitialspace": True, "na_values": "?", "nrows": count}
    return pd.read_csv(real_file("adult.data"), header=None, **options).iloc[:, :-1].add_prefix("column")


def labelled_messages() -> pd.DataFrame:
    """The SMS Spam Collection, by Almeida and Gómez Hidalgo."""
    lines = real_file("SMSSpamCollection").read_text(encoding="utf-8").splitlines()
    return pd.DataFrame([line.split("\t", 1) for line in lines], columns=["label", "text"])


def text_messages() -> list[str]:
    return labelled_messages().text.tolist()
