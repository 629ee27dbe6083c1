"""The matrix's cells for `Index.query`: a fresh index and one search."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import nearkin as nk
from benchmarks.agreement import check_exact, plain_gower
from benchmarks.contestants import Job
from benchmarks.machine import Settings
from benchmarks.matrix import searchers, tables
from benchmarks.matrix.cells import Contest, line

SECTION = "Matrix: nearest rows"
QUERIES, CHECKED = 1000, 4
NOTES = {
    SECTION: """\
A fresh `Index` and the 10 nearest rows of 1,000 queries, or of 100 at 100 rows. The peers are FAISS and
scikit-learn, and on 3 columns the k-d trees. For a mixed table they search one-hot columns, which is another
measure, and FAISS also uses its own Gower distance on columns that pandas has scaled and coded.
`faiss.knn` searches the user's own array, while an `Index` first checks and copies it."""
}


def split(make: Callable[[int], pd.DataFrame], size: int, queries: int = QUERIES) -> tuple[Any, Any]:
    """Rows, and further ones as queries. In a table that repeats, most of those have copies in the rows."""
    frame = make(size + min(size, queries))
    return frame[:size], frame[size:]


def checker(truth: Callable[[], np.ndarray], k: int) -> Callable[[Any, Any], None]:
    """`truth` gives the plain distances from the first queries to every row."""
    return lambda ours, _: check_exact(truth(), ours[0][:CHECKED], ours[1][:CHECKED], k, floor=1e-14)


def numbers(
    size: int,
    settings: Settings,
    holder: str = "array",
    columns: int = 24,
    metric: str = "euclidean",
    k: int = 10,
    queries: int = QUERIES,
) -> Contest:
    frames = split(partial(tables.readings, columns=columns), size, queries)
    job = Job(*map(tables.HOLDERS[holder], frames), metric, settings.threads, min(k, size))
    plain = partial(cdist, frames[1][:CHECKED], frames[0], metric.replace("manhattan", "cityblock"))
    return Contest(
        lambda: nk.Index(job.rows, metric, n_jobs=job.threads).query(job.queries, job.k),
        searchers.of_numbers(job),
        checker(plain, job.k),
    )


def own_rows(size: int, settings: Settings) -> Contest:
    rows = tables.HOLDERS["array"](tables.readings(size, 3))

    def plain() -> np.ndarray:
        distances = cdist(rows[:CHECKED], rows)
        np.fill_diagonal(distances, np.inf)
        return distances

    peers = searchers.of_numbers(Job(rows, rows, "euclidean", settings.threads, 11))
    return Contest(lambda: nk.Index(rows, n_jobs=settings.threads).query(), peers, checker(plain, 10))


def mixed(
    make: Callable[[int], pd.DataFrame], holder: str, size: int, settings: Settings, queries: int = QUERIES
) -> Contest:
    rows, asked = split(make, size, queries)
    job = Job(*map(tables.HOLDERS[holder], (rows, asked)), "gower", settings.threads)
    # A column of nearly unique labels would otherwise be left out, as an identifier.
    gower = nk.measures.Gower({"shop": "nominal"} if "shop" in rows else None)
    return Contest(
        lambda: nk.Index(job.rows, gower, n_jobs=job.threads).query(job.queries),
        searchers.of_mixed(job, rows, asked),
        checker(partial(plain_gower, asked[:CHECKED], rows), 10),
    )


def with_many_levels(count: int) -> pd.DataFrame:
    shops = np.random.default_rng(0).integers(100_000, size=count)
    return tables.readings(count, 8).assign(shop=pd.Series(shops).map("shop {}".format))


def with_few_distinct(count: int) -> pd.DataFrame:
    return tables.drawn(tables.diamonds(max(10, count // 100)), count)


WIDE = (100, 10_000, 50_000)
CASES = [
    *(line(SECTION, f"24 columns, {each}", partial(numbers, holder=each)) for each in tables.HOLDERS),
    line(SECTION, "24 columns, k = 1", partial(numbers, k=1)),
    line(SECTION, "24 columns, k = 1,000", partial(numbers, k=1000)),
    line(SECTION, "24 columns, one query", partial(numbers, queries=1)),
    line(SECTION, "24 columns, cosine", partial(numbers, metric="cosine")),
    line(SECTION, "24 columns, Manhattan", partial(numbers, metric="manhattan")),
    line(SECTION, "2,048 columns", partial(numbers, columns=2048), WIDE),
    line(SECTION, "3 columns", partial(numbers, columns=3)),
    line(SECTION, "3 columns, each row's nearest others", own_rows),
    line(SECTION, "Gower, pandas, flights", partial(mixed, tables.flights, "pandas")),
    line(SECTION, "Gower, Polars, flights", partial(mixed, tables.flights, "Polars")),
    line(SECTION, "Gower, pandas, flights, one query", partial(mixed, tables.flights, "pandas", queries=1)),
    line(SECTION, "Gower, pandas, diamonds, 100 copies of each", partial(mixed, with_few_distinct, "pandas")),
    line(
        SECTION,
        "Gower, pandas, 100,000 levels, 100 queries",
        partial(mixed, with_many_levels, "pandas", queries=100),
    ),
]


def held_cases(path: str) -> list[tuple[str, Any]]:
    """For a process in which both sides are held to an older processor's instructions."""
    return [
        line(SECTION, f"24 columns, {path}", numbers),
        line(SECTION, f"24 columns, Manhattan, {path}", partial(numbers, metric="manhattan")),
        line(SECTION, f"3 columns, each row's nearest others, {path}", own_rows),
        line(SECTION, f"Gower, pandas, diamonds, {path}", partial(mixed, tables.diamonds, "pandas")),
    ]
