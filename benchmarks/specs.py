"""For each measure: its data, its plain distances by SciPy or scikit-learn, and how the peers know it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import faiss
import numpy as np
from scipy.spatial import distance as scipy
from sklearn.metrics import pairwise_distances

import nearkin as nk
from benchmarks import data

Change = Callable[[np.ndarray], np.ndarray]
LEVELS = range(6)


def unit_length(values: np.ndarray) -> np.ndarray:
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def whitened(values: np.ndarray) -> np.ndarray:
    return values @ np.linalg.cholesky(np.linalg.inv(np.cov(values.T)))


def places(normal: np.ndarray) -> np.ndarray:
    height, turn = np.random.default_rng(0).uniform(-1, 1, (2, len(normal)))
    return np.column_stack([np.arcsin(height), np.pi * turn])


def shares(normal: np.ndarray) -> np.ndarray:
    return np.exp(normal) / np.exp(normal).sum(axis=1, keepdims=True)


def with_gaps(normal: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(1).random(normal.shape) < 0.1, np.nan, normal)


def labels(normal: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).choice(LEVELS, normal.shape).astype(float)


def flags(normal: np.ndarray) -> np.ndarray:
    return normal > 0


def tanimoto_by_products(rows: np.ndarray) -> Change:
    """What gives some queries' distances to these rows."""
    squares = np.einsum("ij,ij->i", rows, rows)

    def distances(queries: np.ndarray) -> np.ndarray:
        products, unions = queries @ rows.T, np.add.outer(np.einsum("ij,ij->i", queries, queries), squares)
        unions -= products
        products /= unions
        return np.subtract(1, products, out=products)

    return distances


class Spec(NamedTuple):
    label: str
    measure: Any
    name: str  # SciPy's or scikit-learn's
    settings: Mapping[str, Any] = {}
    make: Change = np.asarray  # its data, from normal numbers
    as_euclidean: Change | None = None  # what makes it a Euclidean search for FAISS
    in_faiss: int | None = None  # or FAISS's own metric
    target: float = 5
    is_slow: bool = False  # SciPy takes seconds for a thousand rows
    per_column: float | None = None  # it is SciPy's distance times this, over the number of columns

    def points(self, count: int, columns: int) -> np.ndarray:
        return self.make(data.points("normal", count, columns, "float64"))

    @property
    def plain_source(self) -> str:
        return {"haversine": "scikit-learn", "nan_euclidean": "scikit-learn", "tanimoto": "NumPy"}.get(
            self.name, "SciPy"
        )

    def fitted_settings(self, rows: np.ndarray) -> dict[str, Any]:
        if self.name == "seuclidean":
            return {"V": rows.var(axis=0, ddof=1)}
        if self.name == "mahalanobis":
            return {"VI": np.linalg.inv(np.cov(rows.T))}
        return dict(self.settings)

    def plain(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """With statistics from the rows alone."""
        if self.plain_source == "NumPy":
            return tanimoto_by_products(rows)(queries)
        if self.plain_source == "scikit-learn":
            return pairwise_distances(queries, rows, metric=self.name)
        return scipy.cdist(queries, rows, self.name, **self.fitted_settings(rows))

    def in_our_units(self, plain: np.ndarray, columns: int) -> np.ndarray:
        return plain if self.per_column is None else plain * (self.per_column / columns)


def named(name: str, **fields: Any) -> Spec:
    return Spec(name, name, name, **fields)


def minkowski(p: float) -> Spec:
    return Spec(
        f"minkowski, p = {p}",
        nk.measures.Minkowski(p),
        "minkowski",
        {"p": p},
        in_faiss=faiss.METRIC_Lp,
        is_slow=True,
    )


def absolute_gap(x: float, y: float) -> float:
    return abs(x - y)


SEARCHED = [
    named("cosine", as_euclidean=unit_length, target=3),
    named("mahalanobis", as_euclidean=whitened, target=3, is_slow=True),
    named(
        "correlation", as_euclidean=lambda values: unit_length(values - values.mean(axis=1, keepdims=True))
    ),
    named("sqeuclidean", as_euclidean=np.asarray),
    named("seuclidean", as_euclidean=lambda values: values / values.std(axis=0)),
    named("chebyshev", in_faiss=faiss.METRIC_Linf),
    minkowski(3),
    minkowski(1.5),
    named("haversine", make=places),
    named("canberra", in_faiss=faiss.METRIC_Canberra),
    named("braycurtis", make=np.exp, in_faiss=faiss.METRIC_BrayCurtis),
    named("jensenshannon", make=shares, in_faiss=faiss.METRIC_JensenShannon, is_slow=True),
    named("nan_euclidean", make=with_gaps, in_faiss=faiss.METRIC_NaNEuclidean),
    named("tanimoto"),
    Spec("hamming, matching and nominal, on labels", "hamming", "hamming", make=labels),
    Spec(
        "ordinal",
        nk.measures.Ordinal(LEVELS),
        "cityblock",
        make=labels,
        in_faiss=faiss.METRIC_L1,
        per_column=1 / 5,
    ),
    Spec("interval", nk.measures.Interval(-5, 5), "cityblock", in_faiss=faiss.METRIC_L1, per_column=1 / 10),
    Spec(
        "your own term, abs(x - y)",
        nk.measures.Coordinatewise(absolute_gap),
        "cityblock",
        in_faiss=faiss.METRIC_L1,
    ),
]
BINARY = [
    Spec(f"{name}, on flags", name, name, make=flags)
    for name in ("hamming", "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
]
ALL = [named("euclidean"), named("cityblock"), *SEARCHED, *BINARY]
