"""Times contestants in turn on the same work."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from time import perf_counter, sleep
from typing import Any, NamedTuple

ROUNDS = 3
# Idle BLAS and OpenMP threads spin for a while before they sleep, which would slow whoever runs next.
PAUSE = 0.2
# A peer this many times slower than the fastest peer cannot win through noise, so it is not repeated.
OUT_OF_REACH = 2
# A search of fewer seconds than this feels cold caches and sleeping threads, so a peer gets a second try.
SHORT = 0.5


class Contestant(NamedTuple):
    """`build()` makes a fresh index and returns its search, which gives (distances, ids)."""

    name: str
    build: Callable[[], Callable[[], Any]]
    # A slow peer answers only the first queries. Its search time is multiplied by this.
    scale: float = 1


@dataclass
class Lap:
    """A contestant's best times, in seconds, and the answers of its last round."""

    name: str
    search: float = inf
    with_build: float = inf
    answers: tuple[Any, ...] = ()


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = perf_counter()
    result = work()
    return perf_counter() - start, result


def settle() -> None:
    gc.collect()
    sleep(PAUSE)


def run_once(contestant: Contestant, lap: Lap, repeat_under: float) -> None:
    settle()
    building, search = timed(contestant.build)
    runs = [timed(search)]
    if runs[0][0] < repeat_under:
        runs.append(timed(search))
    seconds, lap.answers = zip(*runs, strict=True)
    lap.with_build = min(lap.with_build, building + seconds[0] * contestant.scale)
    lap.search = min(lap.search, min(seconds) * contestant.scale)


def race(ours: Contestant, peers: Sequence[Contestant]) -> tuple[Lap, list[Lap]]:
    """Our lap and each peer's.

    nearkin puts off part of its build until enough queries have come, so it searches twice a round:
    the first search counts with the build, and the second is the search alone.
    """
    our_lap, laps = Lap(ours.name), [Lap(peer.name) for peer in peers]
    for _ in range(ROUNDS):
        run_once(ours, our_lap, repeat_under=inf)
        search_limit = OUT_OF_REACH * min(lap.search for lap in laps)
        with_build_limit = OUT_OF_REACH * min(lap.with_build for lap in laps)
        for peer, lap in zip(peers, laps, strict=True):
            if lap.search <= search_limit or lap.with_build <= with_build_limit:
                run_once(peer, lap, repeat_under=SHORT)
    return our_lap, laps
