"""Times `device="cuda"` against PyTorch on one card. A full run writes docs/gpu-benchmarks.md."""

import argparse
import platform
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.spatial.distance import cdist

import nearkin as nk
from benchmarks import data, torch_peers
from benchmarks.agreement import check_exact, plain_gower, share_right
from benchmarks.machine import processor_name
from benchmarks.page import DOCS, table
from benchmarks.race import timed
from benchmarks.results import HEADINGS, Row, Target, quantity
from nearkin.compiled.threads import count_threads

K, CHECKED, ROUNDS = 10, 16, 5
GAPS = {"no gaps": 0, "5% gaps": 0.05}

TEXT = """\
# GPU benchmarks

`make bench-gpu` measures this page in one run, and rewrites it. The job is the 10 nearest of {rows:,} rows
for each of {queries:,} queries. The rows are on the card already. The time includes sending the queries,
fetching the results and, for nearkin, encoding the queries and confirming in float64. A ratio is the peer's
time over nearkin's.

{machine}

## Against PyTorch

{ratios}

## The rest of the time, and the card's peak

The first search also copies the rows and sends them to the card. The pass is the one kernel that meets every
pair. For Euclidean and cosine, the peak is the {products:.0f} trillion float16 operations a second that a
large matrix product reached in this run. For the others it is {additions:.1f} trillion float32 instructions
a second, which is 128 for each multiprocessor at its top clock, and a term counts as two. Copies of a row are
searched once, which about doubles the shares of the duplicated table.

{details}

## Method

- Numbers are float32, and are made as in the [CPU ones](search-benchmarks.md). The Gower table is a pandas
  frame of 10 numbers and 10 categories. PyTorch gets it scaled and coded beforehand, which is not timed.
- Each time is the best of 5 runs after one that compiles. A peer takes its best of several block sizes, and
  one that is marked "scaled" answered a tenth of the queries.
- The matrix product runs in float32 and in TF32, and the quicker counts. Half precision is shown beside them.
- "Its right neighbours" is the share that are no farther than the true k-th, for 16 queries. For those
  nearkin must match plain float64 distances, and for 1,000 the bits of `device="cpu"`, or the run fails.
"""


class Case(NamedTuple):
    metric: str
    kind: str
    columns: int

    @property
    def label(self) -> str:
        return f"{self.metric}, {self.kind}, {self.columns} columns"


@lru_cache(maxsize=1)
def table_of(kind: str, columns: int, count: int) -> Any:
    if kind in GAPS:
        return data.mixed_frame(count, GAPS[kind])
    return data.points(kind, count, columns, "float32")


CASES = [
    *(
        Case(metric, "normal", columns)
        for columns in (16, 64, 128, 384, 768)
        for metric in ("euclidean", "cosine")
    ),
    *(Case("euclidean", kind, 128) for kind in ("Student t", "clustered", "duplicated")),
    *(Case("manhattan", "normal", columns) for columns in (16, 128)),
    *(Case("gower", kind, 20) for kind in GAPS),
]


def best_time(work: Callable[[], Any], rounds: int = ROUNDS) -> tuple[float, Any]:
    work()
    return min((timed(work) for _ in range(rounds)), key=lambda run: run[0])


def peak_rates() -> tuple[float, float]:
    """Of float16 operations on the matrix units, and of float32 instructions."""
    square = torch.randn(8192, 8192, device="cuda").half()
    seconds, _ = best_time(lambda: [torch.mm(square, square) for _ in range(10)][-1][0, 0].item())
    card = torch.cuda.get_device_properties()
    return 10 * 2 * 8192**3 / seconds, card.multi_processor_count * 128 * card.clock_rate * 1e3


def time_of_pass(search: Callable[[], Any]) -> float:
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True
    ) as profile:
        search()
    return sum(event.device_time_total for event in profile.key_averages() if "_least_by" in event.key) / 1e6


def measure(
    case: Case, n_rows: int, n_queries: int, peaks: tuple[float, float]
) -> tuple[list[Row], list[str]]:
    both = table_of(case.kind, case.columns, n_rows + n_queries)
    rows, queries = both[:n_rows], both[n_rows:]
    nk.Index(rows[:9999], case.metric, device="cuda").query(queries, K)  # which compiles
    building, index = timed(partial(nk.Index, rows, case.metric, device="cuda"))
    search = partial(index.query, queries, K)
    first = building + timed(search)[0]
    seconds, (distances, ids) = best_time(search)

    if isinstance(rows, pd.DataFrame):
        truth = plain_gower(queries[:CHECKED], rows)
    else:
        plain = partial(cdist, queries[:CHECKED], metric=case.metric.replace("manhattan", "cityblock"))
        with ThreadPoolExecutor() as pool:
            truth = np.hstack(list(pool.map(plain, np.array_split(rows, 256))))
    check_exact(truth, distances[:CHECKED], ids[:CHECKED], K, floor=1e-14)
    on_cpu = nk.Index(rows, case.metric)
    np.testing.assert_array_equal(on_cpu.query(queries[:1000], K), (distances[:1000], ids[:1000]))
    cpu_seconds = min(timed(partial(on_cpu.query, queries, K))[0] for _ in range(2))

    by_products, passing = case.metric in ("euclidean", "cosine"), time_of_pass(search)
    at_peak = 2 * n_rows * n_queries * case.columns / peaks[not by_products]
    times = (quantity(each, "s") for each in (seconds, first, cpu_seconds, passing))
    details = [case.label, *times, f"{at_peak / passing:.0%}", f"{at_peak / seconds:.0%}"]
    del index, search, on_cpu
    return list(against_peers(case, seconds, rows, queries, truth)), details


def against_peers(case: Case, seconds: float, rows: Any, queries: Any, truth: np.ndarray) -> Iterator[Row]:
    for target, peers in torch_peers.groups(case.metric, rows, queries, K):
        runs = [(*best_time(peer.search, 2), peer) for peer in peers]
        _, _, peer = min(runs, key=lambda run: run[0] * run[2].scale)
        theirs, (_, ids) = best_time(peer.search)
        right = share_right(truth, ids[:CHECKED])
        targets = (Target(target),) if target else ()
        yield Row("", case.label, seconds, peer.name, theirs * peer.scale, targets, peer_right=right)
    torch.cuda.empty_cache()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--only", metavar="PATTERN", default="", help="print these cases, and write no page")
    parser.add_argument("--page", type=Path, default=DOCS / "gpu-benchmarks.md")
    arguments, n_rows, n_queries, peaks = parser.parse_args(), 1_000_000, 10_000, peak_rates()
    ratios, details = [], []
    for case in CASES:
        if re.search(arguments.only, case.label):
            found, line = measure(case, n_rows, n_queries, peaks)
            ratios += [row.cells() for row in found]
            details.append(line)
            print(*(" | ".join(cells) for cells in [*ratios[-len(found) :], line]), sep="\n", flush=True)
    if arguments.only:
        return
    machine = {
        "Card": torch.cuda.get_device_name(),
        "Processor": f"{processor_name()}, {count_threads(None)} threads",
        "Versions": f"Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in ("torch", "triton", "numba", "numpy")),
    }
    headings = (
        "Case",
        "Search",
        "First search",
        'With `device="cpu"`',
        "The pass",
        "Its share of the peak",
        "The search's share",
    )
    page = TEXT.format(
        rows=n_rows,
        queries=n_queries,
        machine="\n".join(f"- {key}: {value}" for key, value in machine.items()),
        ratios=table(HEADINGS, ratios),
        products=peaks[0] / 1e12,
        additions=peaks[1] / 1e12,
        details=table(headings, details),
    )
    arguments.page.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
