"""What stands behind an `Index`. The index checks and encodes what users give, and a store holds it."""

from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Rows
from nearkin.search.collectors import EVERY_ROW, Matches
from nearkin.search.routes import Progress

#: How a row's box must lie to the query's. Edges count, and a point is a box with no extent.
Relation: TypeAlias = Literal["intersects", "within", "contains"]


class Request(NamedTuple):
    """What every kind of query takes besides its queries."""

    job: Job
    progress: Progress | None = None
    allowed: Array = EVERY_ROW  # a flag for each id ever issued


class Listing(NamedTuple):
    """The i-th box holds ``ids[starts[i]:starts[i + 1]]``, in rising order."""

    starts: Array
    ids: Array

    @classmethod
    def joined(cls, parts: "list[Listing]", boxes: int) -> "Listing":
        """From listings of the same boxes, where each part's ids are above those of the parts before."""
        if len(parts) == 1:
            return parts[0]
        starts = sum((part.starts for part in parts), np.zeros(boxes + 1, np.int64))
        ids, places = np.empty(starts[-1], np.int64), starts[:-1]
        for part in parts:
            counts = np.diff(part.starts)
            ids[np.arange(len(part.ids)) + (places - part.starts[:-1]).repeat(counts)] = part.ids
            places = places + counts
        return cls(starts, ids)


class View(Protocol):
    """A store's rows at one moment. No change shows in it."""

    @property
    def issued(self) -> int:
        """The ids given out so far, which is also the next one."""

    def __len__(self) -> int: ...

    def holds(self, ids: Array) -> Array:
        """Whether each of these issued ids still has its row."""

    def held_ids(self) -> Array:
        """In rising order."""

    def contents(self) -> tuple[Array, Rows]:
        """The ids in rising order, and their rows. A rectangle is its low corner, then its high one."""

    def nearest(self, queries: Rows, k: int, request: Request) -> tuple[Array, Array]:
        """Distances and ids. At least ``k`` rows are allowed."""

    def within(self, queries: Rows, radii: Array, request: Request) -> list[Matches]:
        """The rows within each query's radius, in parts. All of one query's matches are in one part."""

    def in_boxes(self, lows: Array, highs: Array, relation: Relation, request: Request) -> Listing:
        """Corners are float64. A side may be infinite, and a gap is inside only where both are."""

    def check(self) -> None:
        """Raise AssertionError, naming the rule, if the structure breaks one of its own."""

    def describe(self, names: list[str], depth: int) -> str:
        """The structure's first levels as text, given the names of the encoded columns."""


class Store(Protocol):
    """Any number of threads read at once. The index lets one at a time write.

    A change that fails, or is interrupted, leaves the rows as they were.
    """

    @property
    def algorithm(self) -> str: ...

    def tally(self) -> tuple[int, int]:
        """The ids issued and the rows held, which a store may know without making a view."""

    def reading(self) -> AbstractContextManager[View]: ...

    def add(self, rows: Rows, job: Job) -> None:
        """The rows take the next ids. They may share memory with the user's."""

    def remove(self, ids: Array, job: Job) -> None:
        """The ids are int64, distinct and held. Every row may go."""

    def close(self) -> None:
        """Let go of any file."""


def require_rule(holds: object, rule: str) -> None:
    """For a view's ``check``."""
    if not holds:
        raise AssertionError(f"The index breaks the rule that {rule}.")
