"""How any way of searching is driven: queries in blocks, each block along a route, on threads."""

import itertools
import math
import threading
from collections.abc import Callable
from typing import Final, NamedTuple, Protocol, TypeAlias, TypeVar

from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Formula, Rows
from nearkin.search.collectors import Collector

Progress: TypeAlias = Callable[[int], object]
SomeCollector = TypeVar("SomeCollector", bound=Collector)

#: The start, stop and stride of some steps of a route.
Leg: TypeAlias = tuple[int, int, int]

#: The processor cycles after which a kernel returns to Python, where Ctrl-C is seen.
CYCLES_PER_CALL: Final = 5e7

_GOLDEN_SECTION = 0.618
_LEAST_CYCLES_PER_THREAD = 6e5  # waking one, and waiting for it, takes about 100 microseconds
LEAST_CYCLES_TO_SHARE: Final = 2 * _LEAST_CYCLES_PER_THREAD


def coprime_jump(steps: int) -> int:
    """A stride that visits each of so many places once, in a scattered order.

    In sorted data, every row on the straight way to a query would be its nearest so far.
    """
    return next(n for n in itertools.count(int(steps * _GOLDEN_SECTION)) if math.gcd(n, steps) == 1)


class Route(NamedTuple):
    """The steps that search every row for one block of queries."""

    opening: int  # the first steps, which tighten the limits most
    steps: int
    advance: Callable[[Leg, Collector], int]  # makes one kernel call, and returns the next step to take

    def follow(self, leg: Leg, collector: Collector, job: Job) -> None:
        step, stop, stride = leg
        while step < stop:
            job.checkpoint()
            step = self.advance((step, stop, stride), collector)

    def collect(self, collector: SomeCollector, shares: int, job: Job) -> list[SomeCollector]:
        """Take every step. Threads share those after the opening, each with a collector of its own."""
        if shares == 1:
            self.follow((0, self.steps, 1), collector, job)
            return [collector]
        self.follow((0, self.opening, 1), collector, job)
        branches = [collector, *(collector.branch() for _ in range(shares - 1))]
        job.run(
            lambda i: self.follow((self.opening + i, self.steps, shares), branches[i], job), range(shares)
        )
        return branches


class Search(Protocol):
    """A way of searching."""

    @property
    def formula(self) -> Formula: ...

    def cost(self, queries: int) -> float:
        """Rough processor cycles for so many queries."""

    def homes(self, queries: Rows, job: Job) -> Array:
        """A number for each query, such that those with close numbers are best searched together."""

    def route(self, queries: Rows, homes: Array, following: Array) -> Route:
        """For a block of plain queries, best in order of home. Each row found brings its ``following`` copies."""


def deal(
    order: Array,
    largest_block: int,
    cycles: float,
    answer: Callable[[Array, int], None],
    job: Job,
    progress: Progress | None,
) -> None:
    """Call ``answer`` with each block of query numbers, and the threads that should share its route."""
    threads = max(1, min(job.threads, int(cycles / _LEAST_CYCLES_PER_THREAD)))
    reporting = threading.Lock()

    def answer_block(block: slice, shares: int = 1) -> None:
        answer(order[block], shares)
        if progress:
            with reporting:
                progress(len(order[block]))

    if threads > 1 and len(order) >= threads * min(largest_block, TILE):
        rounds = -(-len(order) // (largest_block * threads))
        job.run_slices(answer_block, len(order), -(-len(order) // (rounds * threads)))
    else:  # with too few queries to go round, threads share the rows
        for start in range(0, len(order), largest_block):
            answer_block(slice(start, start + largest_block), threads)
