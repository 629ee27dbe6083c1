"""One cell of the matrix: a whole job, as a user would call it, beside the fastest peer's."""

import gc
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf
from time import sleep
from typing import Any, NamedTuple

from benchmarks.machine import Settings
from benchmarks.race import OUT_OF_REACH, PAUSE, ROUNDS, SHORT, timed
from benchmarks.results import Row, Target
from nearkin.compiled.cache import cache_folder

SIZES = (100, 10_000, 1_000_000)
BRIEF = 0.05  # seconds for which a short job is repeated within a round
ENOUGH = 3  # seconds of running, after which a side is not repeated


class Peer(NamedTuple):
    """A peer that does only a share of the job's queries has its time multiplied by `scale`."""

    work: Callable[[], Any]
    scale: float = 1


class Contest(NamedTuple):
    """`check` is given our result and the peers' by name, and raises Disagreement if ours is wrong."""

    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any] | Peer]
    check: Callable[[Any, Mapping[str, Any]], None]


@dataclass
class Side:
    work: Callable[[], Any]
    scale: float = 1
    best: float = inf
    spent: float = 0
    runs: int = 0
    result: Any = None

    @property
    def may_be_cold(self) -> bool:
        """A lone short run can be mostly imports and first calls."""
        return self.runs == 1 and self.spent < SHORT

    def run_a_round(self) -> None:
        self.result = None
        gc.collect(1)
        sleep(PAUSE)
        until = self.spent + BRIEF
        while self.spent < until:
            seconds, self.result = timed(self.work)
            self.best, self.spent = min(self.best, seconds * self.scale), self.spent + seconds
            self.runs += 1


def last_compiled() -> int:
    return cache_folder().stat().st_mtime_ns if cache_folder().exists() else 0


def cell(section: str, job: str, size: int, contest: Contest) -> Row:
    ours = Side(contest.ours)
    peers = {
        name: Side(*peer) if isinstance(peer, Peer) else Side(peer) for name, peer in contest.peers.items()
    }
    for _ in range(ROUNDS):
        if ours.spent < ENOUGH:
            compiled = last_compiled()
            ours.run_a_round()
            if last_compiled() != compiled:  # compiling has a section of its own
                ours = Side(contest.ours)
                ours.run_a_round()
        reach = OUT_OF_REACH * min(peer.best for peer in peers.values())
        for peer in peers.values():
            if peer.spent < ENOUGH and (peer.best <= reach or peer.may_be_cold):
                peer.run_a_round()
    contest.check(ours.result, {name: peer.result for name, peer in peers.items()})
    name = min(peers, key=lambda name: peers[name].best)
    label = name if peers[name].scale == 1 else f"{name}, scaled"
    target = Target(2 if size >= 10_000 else 1)
    return Row(section, job, ours.best, label, peers[name].best, (target,), size=size)


def line(
    section: str, job: str, contest: Callable[[int, Settings], Contest], sizes: tuple[int, ...] = SIZES
) -> tuple[str, Callable[[str, Settings], Iterator[Row]]]:
    """A case with a cell for each size. A quick trial leaves out the sizes above ten times its rows."""
    return job, partial(_cells, section, contest, sizes)


def _cells(
    section: str,
    contest: Callable[[int, Settings], Contest],
    sizes: tuple[int, ...],
    job: str,
    settings: Settings,
) -> Iterator[Row]:
    for size in sizes:
        if size <= 10 * settings.rows:
            yield cell(section, job, size, contest(size, settings))
