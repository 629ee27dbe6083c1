"""Seeded search problems that are hard on screens, and a way to make an index use a given screen."""

import contextlib
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import nearkin as nk
from nearkin.compiled.threads import Job
from nearkin.search import partition
from nearkin.search.screens.euclidean import EuclideanScreen
from nearkin.search.screens.floats import FloatScreen
from nearkin.search.screens.gower import GowerByteScreen, GowerFloatScreen
from nearkin.search.screens.labels import LabelScreen
from nearkin.search.screens.manhattan import ManhattanScreen
from nearkin.search.screens.relative import RelativeScreen
from nearkin.search.screens.terms import TermScreen

SCREENS = {
    "euclidean 8-bit": ("euclidean", EuclideanScreen),
    "euclidean float32": ("euclidean", FloatScreen),
    "manhattan 8-bit": ("manhattan", ManhattanScreen),
    "manhattan float32": ("manhattan", FloatScreen),
    "chebyshev": ("chebyshev", FloatScreen),
    "minkowski 3": (nk.measures.Minkowski(3), TermScreen),
    "minkowski 0.5": (nk.measures.Minkowski(0.5), TermScreen),
    "canberra": ("canberra", RelativeScreen),
    "jensenshannon": ("jensenshannon", RelativeScreen),
    "braycurtis": ("braycurtis", ManhattanScreen),
    "tanimoto": ("tanimoto", EuclideanScreen),
    "nan_euclidean": ("nan_euclidean", FloatScreen),
    "labels": ("hamming", LabelScreen),
    "gower 8-bit": ("gower", GowerByteScreen),
    "gower float32": ("gower", GowerFloatScreen),
}


def _clustered(random, size):
    centres = 100 * random.normal(size=(7, size[1]))
    return centres[random.integers(7, size=size[0])] + random.normal(size=size)


def _with_outliers(random, size):
    values = random.normal(size=size)
    values[[3, -1], 0] = 1e30, -1e200
    return values


SHAPES = {
    "normal": lambda random, size: random.normal(size=size),
    "far from the origin": lambda random, size: 1e9 + random.normal(size=size),
    "one step apart": lambda random, size: 1 + 2.0**-52 * random.integers(4, size=size),
    "huge": lambda random, size: 1e200 * random.normal(size=size),
    "near overflow": lambda random, size: 1.7e308 * random.uniform(-1, 1, size),
    "tiny": lambda random, size: 1e-200 * random.normal(size=size),
    "squares that underflow": lambda random, size: 1.6e-162 * random.integers(-300, 300, size) / 7,
    "subnormal": lambda random, size: 5e-324 * random.integers(-50, 50, size),
    "columns of every scale": lambda random, size: (
        random.normal(size=size) * 10 ** random.uniform(-9, 9, size[1])
    ),
    "rows of every scale": lambda random, size: (
        random.normal(size=size) * 10 ** random.uniform(-30, 30, (size[0], 1))
    ),
    "heavy tails": lambda random, size: random.standard_cauchy(size),
    "clustered": _clustered,
    "outliers": _with_outliers,
    "a lattice, full of ties": lambda random, size: random.integers(3, size=size) / 10,
    "mostly zeros": lambda random, size: random.normal(size=size) * (random.random(size) < 0.05),
    "copies": lambda random, size: random.normal(size=(40, size[1]))[random.integers(40, size=size[0])],
    # Parallel rows of equal coordinates drive the 16-bit sums as high as they go.
    "one line": lambda random, size: random.normal(size=(size[0], 1)) * random.choice([-1, 1], size[1]),
    "corners": lambda random, size: random.choice([-1.0, 1.0], size),
}

WIDTHS = (1, 2, 3, 7, 16, 33, 64, 65, 150)


class Problem(NamedTuple):
    rows: Any
    queries: Any
    metric: Any


def inside_domain(metric, values):
    """Values that a measure of this name can take, as like the given ones as may be."""
    random = np.random.default_rng(0)
    if metric in ("braycurtis", "tanimoto", "nan_euclidean"):
        values = values.clip(-1e305, 1e305)
    if metric == "haversine":
        return np.sin(values[:, :2]) * [np.pi / 2, np.pi]
    if metric in ("braycurtis", "jensenshannon"):
        values = np.abs(values)
        values[~values.any(axis=1), 0] = metric == "jensenshannon"
    if metric == "nan_euclidean":
        return np.where(random.random(values.shape) < random.random((len(values), 1)) ** 4, np.nan, values)
    if metric in ("hamming", "matching"):  # a few labels in each column
        return np.take_along_axis(values, random.integers(4, size=values.shape), axis=0)
    return values


def _a_matching_measure(random, columns, seed):
    weights = [np.ones(columns), random.uniform(0.1, 3, columns), 10 ** random.uniform(-40, 0, columns)][
        seed % 3
    ]
    return (
        nk.measures.Hamming(weights, count=True)
        if seed % 2
        else nk.measures.SimpleMatching(0.3 * seed + 0.1, 10.0 ** (seed % 5 * 4), weights)
    )


def make_problem(metric, shape, columns, seed, rows=400, queries=23):
    random = np.random.default_rng(seed)
    values = SHAPES[shape](random, (rows + queries, columns))
    values = inside_domain(metric, values)
    values[rows : rows + 3] = values[:3]  # exact matches
    if metric == "hamming":
        metric = _a_matching_measure(random, columns, seed)
    if metric != "gower":
        return Problem(values[:rows], values[rows:], metric)
    kinds = random.choice(
        ["numeric", "nominal", "asymmetric"], columns, p=[0.5, 0.35, 0.15] if seed % 4 else [1, 0, 0]
    ).tolist()
    for column, kind in enumerate(kinds):
        if kind != "numeric":
            levels = 2 if kind == "asymmetric" else random.choice([2, 5, 300])
            values[:, column] = random.integers(levels, size=len(values))
    values[random.random(values.shape) < random.choice([0, 0.05, 0.6])] = np.nan
    weights = [np.ones(columns), random.uniform(0.1, 3, columns), 10 ** random.uniform(-40, 0, columns)][
        seed % 3
    ]
    return Problem(values[:rows], values[rows:], nk.measures.Gower(dict(enumerate(kinds)), weights.tolist()))


@contextlib.contextmanager
def small_cells():
    """Lets a few hundred rows fill many cells."""
    with mock.patch.multiple(partition, _CELL_ROWS=24, _LARGEST_CELL=150):
        yield


def screened_index(problem, screen, n_jobs=1, by_place=True):
    """An index that has built this screen, and keeps to it."""
    index = nk.Index(problem.rows, problem.metric, "scan", n_jobs=n_jobs)
    planner = scan_of(index).planner
    planner.screens = (screen,)
    with small_cells() if by_place else contextlib.nullcontext():
        planner.use_screen(screen, Job(1), by_place)
    return index


def scan_of(index):
    """What searches the index's first segment."""
    return index._core.store.view.parts[0].scan
