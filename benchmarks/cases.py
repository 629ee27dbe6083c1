"""Every case, in the order of its page. To add one, list a function that yields its rows."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from benchmarks import (
    bits,
    commands,
    disk,
    documents,
    estimators,
    measures,
    pairs,
    peaks,
    reading,
    recommending,
    rectangles,
    selection,
    sharded,
    sparse,
    specs,
    speed,
    trees,
    tuning,
)
from benchmarks.machine import Settings
from benchmarks.matrix import commands as command_cells
from benchmarks.matrix import indexes, learning, search
from benchmarks.memory import memory
from benchmarks.results import Row
from benchmarks.startup import startup

Measure = Callable[[str, Settings], Iterator[Row]]


class Case(NamedTuple):
    group: str
    label: str
    measure: Measure  # It is given the label.

    @property
    def name(self) -> str:
        return f"{self.group}: {self.label}"


def on_points(group: str, measure: Callable[..., Iterator[Row]], *specs: tuple[str, int, str]) -> list[Case]:
    """A case for each (kind of data, columns, dtype)."""
    return [Case(group, "{}, {} columns, {}".format(*spec), partial(measure, *spec)) for spec in specs]


def normal(*widths: int, dtype: str = "float32") -> list[tuple[str, int, str]]:
    return [("normal", columns, dtype) for columns in widths]


WIDTHS = (16, 64, 128, 384, 768)
HARD = [
    (kind, columns, "float32")
    for kind in ("log-normal", "Student t", "clustered", "duplicated", "one outlier")
    for columns in (16, 128)
]
EMBEDDINGS = ("embeddings", 384, "float32")
MIXED = "10 numbers, 10 categories"
BITS = [
    *((name, count, 0.5) for name in ("hamming", "jaccard") for count in (256, 512, 1024, 2048)),
    *((name, 2048, 0.03) for name in ("hamming", "jaccard")),
    *((name, 256, 0.5) for name in ("dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")),
]
TEXTS = [
    *(("cosine", corpus, terms) for corpus in sparse.CORPORA for terms in sparse.TERMS),
    *(
        (name, "sentences", "words")
        for name in ("euclidean", "manhattan", "correlation", "jaccard", "tanimoto")
    ),
]

MATRIX = {"search": search, "indexes": indexes, "learning": learning, "commands": command_cells}

_CALLS = [
    *(Case(f"matrix, {name}", *case) for name, part in MATRIX.items() for case in part.CASES),
    *(Case("planner", *case) for case in trees.PLANNER_CASES),
    *(Case("learning", *case) for case in [*tuning.CASES, *estimators.CASES, *selection.CASES]),
    *(Case("reading", *case) for case in reading.CASES),
    *(Case("file to predictions", *case) for case in commands.CASES),
    *(Case("documents", *case) for case in documents.CASES),
    *(Case("recommending", *case) for case in recommending.CASES),
    Case("memory", "Euclidean, 16 columns, float64", partial(memory, "euclidean", 16, "float64")),
    Case("memory", "Euclidean, 128 columns, float32", partial(memory, "euclidean", 128, "float32")),
    Case("memory", f"Gower, {MIXED}", partial(memory, "gower", 20, "")),
    Case("start-up", "Telco", startup),
]
_SEARCHES = [
    *on_points("euclidean", speed.euclidean, *normal(*WIDTHS), *normal(*WIDTHS, dtype="float64")),
    *on_points("euclidean", speed.euclidean, *HARD, EMBEDDINGS),
    *on_points("manhattan", speed.manhattan, *normal(16, 64, 128), ("log-normal", 64, "float32")),
    Case("gower", MIXED, partial(speed.gower, 0)),
    Case("gower", f"{MIXED}, 5% gaps", partial(speed.gower, 0.05)),
    Case("gower", "Adult", partial(speed.gower, None)),
    *(Case("peaks", *case) for case in peaks.CASES),
    *on_points("one query", speed.one_query, *normal(16, 128), EMBEDDINGS),
    *on_points("large k", speed.large_k, *normal(64)),
    *(Case("measures", spec.label, partial(measures.search, spec)) for spec in specs.SEARCHED),
    *(
        Case(
            "bits", f"{name}, {count:,} bits, {density:.0%} ones", partial(bits.search, name, count, density)
        )
        for name, count, density in BITS
    ),
    *(Case("sparse", ", ".join(texts), partial(sparse.search, *texts)) for texts in TEXTS),
    *(
        Case("matrices", f"{spec.label}, {columns} columns", partial(pairs.matrix, spec, columns))
        for spec in specs.ALL
        for columns in ((2,) if spec.name == "haversine" else (16, 128))
    ),
    *(
        Case("condensed", f"{spec.label}, {columns} columns", partial(pairs.condensed, spec, columns))
        for spec in specs.ALL
        if spec.label in ("euclidean", "cityblock", "cosine", "jaccard, on flags")
        for columns in (16, 128)
    ),
    *(
        Case("one pair", spec.label, partial(pairs.one_pair, spec))
        for spec in specs.ALL
        if spec.plain_source == "SciPy" and spec.label.startswith(spec.name)
    ),
    *(Case("k-d tree", *case) for case in trees.CASES),
    *(Case("r-tree", *case) for case in rectangles.CASES),
    *(Case("k-d-b tree", *case) for case in disk.CASES),
    *(Case("dask", *case) for case in sharded.CASES),
]
CASES = {"calls": _CALLS, "searches": _SEARCHES}
#: The cases of a page that run again with both sides held to a lesser processor path.
HELD_CASES = {
    ("calls", "avx2"): [Case("matrix, search", *case) for case in search.held_cases("AVX2")],
    ("calls", "generic"): [Case("matrix, search", *case) for case in search.held_cases("generic")],
    ("searches", "avx2"): on_points("euclidean", speed.euclidean, *normal(16, 128, 768), HARD[1], EMBEDDINGS),
}


def chosen(pages: Iterable[str], pattern: str, held: str | None) -> list[Case]:
    listed = (case for page in pages for case in (HELD_CASES.get((page, held), []) if held else CASES[page]))
    return [case for case in listed if re.search(pattern, case.name, re.IGNORECASE)]
