"""Rows, a target and queries for the estimators' cells, and how scikit-learn is given them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.agreement import ROUNDING, Disagreement, plain_gower
from benchmarks.matrix import tables

QUERIES, CHECKED = 1000, 5
TOO_WIDE_FOR_A_MILLION = (100, 10_000)
GAPPED = ("dep_time", "dep_delay", "air_time")  # of the flights


class Task(NamedTuple):
    rows: pd.DataFrame
    target: pd.Series
    queries: pd.DataFrame
    truth: pd.Series

    @classmethod
    def of(cls, frame: pd.DataFrame, target: str, count: int) -> "Task":
        """The first `count` rows are to be learned from, and the rest are queries."""
        rows, queries = frame[:count], frame[count:].reset_index(drop=True)
        return cls(rows.drop(columns=target), rows[target], queries.drop(columns=target), queries[target])

    @property
    def classifies(self) -> bool:
        return self.target.dtype.kind not in "if"

    @property
    def is_mixed(self) -> bool:
        return self.rows.select_dtypes("number").shape != self.rows.shape

    def held_as(self, holder: str) -> tuple[Any, Any, Any]:
        """The rows, the target and the queries, as a user of that library has them."""
        hold = tables.HOLDERS[holder]
        target = np.array(self.target.tolist()) if holder == "array" else hold(self.target)
        return hold(self.rows), target, hold(self.queries)

    def plain_distances(self) -> np.ndarray:
        """From each of the first few queries to every row."""
        return (plain_gower if self.is_mixed else cdist)(self.queries[:CHECKED], self.rows)


def with_queries(count: int, most: int = QUERIES) -> int:
    return count + min(count, most)


def readings(count: int, columns: int = 24, queries: int = QUERIES) -> Task:
    frame = tables.readings(with_queries(count, queries), columns)
    level = frame["x0"] + frame["x1"]
    return Task.of(frame.assign(state=np.where(level > level.median(), "high", "low")), "state", count)


def flights(count: int) -> Task:
    return Task.of(tables.flights(with_queries(count)), "late", count)


def diamonds(count: int) -> Task:
    return Task.of(tables.diamonds(with_queries(count)).astype({"price": float}), "price", count)


def diamond_sizes(count: int) -> Task:
    rows, prices, queries, truth = diamonds(count)
    return Task(rows.select_dtypes("number"), prices, queries.select_dtypes("number"), truth)


def shops(count: int) -> Task:
    """Four numbers, and a category with a level for every ten rows."""
    frame = tables.readings(with_queries(count, 50), 5)
    shop = np.random.default_rng(1).integers(count // 10, size=len(frame))
    return Task.of(frame.assign(shop=pd.Categorical(shop).rename_categories("shop {}".format)), "x4", count)


def encoder(rows: pd.DataFrame) -> Any:
    """Standardised numbers with the mean for gaps, and one-hot categories: sparse if they are many."""
    numbers = rows.select_dtypes("number")
    has_many_levels = any(rows[name].nunique() > 200 for name in rows.columns.difference(numbers.columns))
    scaling = [SimpleImputer()] * (not set(GAPPED).isdisjoint(numbers)) + [StandardScaler()]
    return make_column_transformer(
        (make_pipeline(*scaling), list(numbers.columns)),
        remainder=OneHotEncoder(sparse_output=has_many_levels, handle_unknown="ignore"),
    )


def plain_votes(distances: np.ndarray, k: int) -> np.ndarray:
    """Each row's vote for each query, where the rows that tie at the k-th place share what is left."""
    kth = np.partition(distances, k - 1)[:, [k - 1]]
    tied = np.isclose(distances, kth, rtol=ROUNDING, atol=0)
    nearer = (distances < kth) & ~tied
    return nearer + tied * (k - nearer.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)


def check_votes(task: Task, votes: np.ndarray, predicted: np.ndarray) -> None:
    """Raise unless the first predictions are the votes' mean, or a class that has the most of them."""
    pairs = zip(votes, predicted[: len(votes)], strict=True)
    if task.classifies:
        codes, classes = task.target.factorize()
        totals = [(np.bincount(codes, own), classes.get_loc(label)) for own, label in pairs]
        require(all(np.isclose(each[at], each.max()) for each, at in totals), "a class with fewer votes won")
    else:
        means = [(np.average(task.target, weights=own), value) for own, value in pairs]
        require(np.allclose(*zip(*means, strict=True)), "a prediction is not the mean of its voters")


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise Disagreement(fault)
