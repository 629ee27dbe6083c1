"""How near each kernel comes to the rate at which one core can issue its inner loop's instructions."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import nearkin as nk
from benchmarks import data
from benchmarks.machine import Settings
from benchmarks.race import Contestant, race
from benchmarks.results import Row, Skipped
from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import PANEL, PATH, TILE
from nearkin.compiled.tiles import load, split, spread, store, tiled_zeros
from nearkin.compiled.words import add_products

SECTION = "Share of the processor's peak"
WORDS, PASSES = 64, 20_000


@kernel
def _issue(words, multiplies):
    """Independent instructions on cached values: one byte product a step, or two simple ones."""
    panel = (0, 1, 2, 3)
    sums = spread(words, panel, 0)
    for _ in range(PASSES):
        for word in range(WORDS if multiplies else 0):
            sums = add_products(sums, load(words, 0, word), spread(words, panel, word))
        for word in range(0 if multiplies else WORDS):
            sums = (sums + load(words, 0, word)) ^ spread(words, panel, word)
    for member, total in enumerate(split(sums)):
        store(words, 1, member, total)


class Loop(NamedTuple):
    """The instructions of a step with VNNI, and the columns that a 32-bit lane takes in it."""

    instructions: int
    products: int
    columns: float


def share(metric: str, columns: int, loop: Loop, case: str, settings: Settings) -> Iterator[Row]:
    if PATH.name == "generic":
        raise Skipped("the instructions are counted for AVX2 and AVX-512")
    count = settings.rows + 1024
    table = (
        data.mixed_frame(count, 0) if metric == "gower" else data.points("normal", count, columns, "float32")
    )
    rows, queries = table[: settings.rows], table[settings.rows :]
    if loop.columns < 1:
        rows = rows[:2048]
        ours = partial(nk.pairwise, queries, rows, metric, out=np.ones((len(queries), len(rows))), n_jobs=1)
    else:
        ours = partial(nk.Index(rows, metric, "scan", n_jobs=1).query, queries)
    words = tiled_zeros(2, WORDS, np.int32)
    words[0] = np.random.default_rng(0).integers(2**31, size=words[0].shape)
    peaks = [Contestant("", lambda kind=kind: partial(_issue, words, kind)) for kind in (True, False)]
    our_lap, (products, simple) = race(Contestant("nearkin", lambda: ours), peaks)
    steps = len(queries) * len(rows) * columns / loop.columns / (PASSES * WORDS * PANEL * TILE)
    additions = 0 if PATH.has_vnni else loop.products  # VNNI adds a product to its sum as it makes it
    floor = steps * max(loop.products * products.search, (loop.instructions + additions) * simple.search / 2)
    yield Row(SECTION, case, our_lap.search, "its inner loop at the peak", floor)


CASES = [
    *(
        (f"Euclidean, 8-bit, {columns} columns", partial(share, "euclidean", columns, Loop(1, 1, 4)))
        for columns in (16, 128, 768)
    ),
    ("Manhattan, 8-bit, 128 columns", partial(share, "manhattan", 128, Loop(2, 1, 4))),
    ("Gower, 8-bit, 20 columns", partial(share, "gower", 20, Loop(4, 1, 4))),
    ("Chebyshev, float32, 128 columns", partial(share, "chebyshev", 128, Loop(3, 0, 1))),
    ("A Euclidean matrix, float64, 128 columns", partial(share, "euclidean", 128, Loop(3, 0, 0.5))),
]
