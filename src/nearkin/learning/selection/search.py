"""The search among subsets of columns, and the record of its steps."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from nearkin.learning.weightings import Floats
from nearkin.search import TIE_TOLERANCE

Direction: TypeAlias = Literal["forward", "backward", "exhaustive"]
Subset: TypeAlias = tuple[int, ...]
"""Positions of columns, in rising order."""
Scorer: TypeAlias = Callable[[Subset, Subset], Floats]
"""Given a subset and some columns, scores `toggled(subset, column)` for each column. Higher is better.

The candidates of a step come together, so that a scorer does the work that they share only once.
"""
_Path: TypeAlias = Iterator[tuple[Subset, float]]

MOST_SUBSETS = 10_000


def toggled(subset: Subset, column: int) -> Subset:
    """Return the subset with the column added or, if it is there already, removed."""
    return tuple(sorted(set(subset) ^ {column}))


class Step(NamedTuple):
    """A subset of columns by name, its score, and how it differs from the step before."""

    columns: tuple[Any, ...]
    score: float
    added: tuple[Any, ...]
    removed: tuple[Any, ...]


class Steps(tuple[Step, ...]):
    """The steps of a search, in order. They print as a table."""

    direction: Direction
    chosen: Step

    def __repr__(self) -> str:
        is_backward = self.direction == "backward"
        lines = ["columns       score  change"]
        for step in self:
            changes = [f"+ {name}" for name in step.added] + [f"- {name}" for name in step.removed]
            change = "all" if step is self[0] and is_backward else ", ".join(changes)
            mark = "  <- chosen" * (step == self.chosen)
            lines.append(f"{len(step.columns):7}  {step.score:#10.4g}  {change}{mark}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Search:
    """A search among the named columns. Making one checks its settings, before anything is scored.

    Without `n_features`, it chooses the smallest subset on its path that scores within `tol` of the best.
    A stepwise search ends with the first step that it would not choose. Among candidates whose scores
    are equal up to rounding, the earlier columns are kept.

    >>> worth = np.array([0.2, -0.1, 0.5])
    >>> def scorer(subset, columns):
    ...     return np.array([worth[list(toggled(subset, column))].sum() for column in columns])
    >>> Search(["a", "b", "c"]).run(scorer)
    columns       score  change
          1      0.5000  + c
          2      0.7000  + a  <- chosen
          3      0.6000  + b
    """

    names: Sequence[Any]
    direction: Direction = "forward"
    n_features: int | None = None
    tol: float = 0.0

    def __post_init__(self) -> None:
        width, wanted = len(self.names), self.n_features
        if self.direction not in get_args(Direction):
            raise ValueError(
                f"direction must be 'forward', 'backward' or 'exhaustive', not {self.direction!r}."
            )
        if wanted is not None and not (isinstance(wanted, Integral) and 1 <= wanted <= width):
            raise ValueError(
                f"n_features must be None, or a whole number from 1 to the {width:,} feature(s) that can be "
                f"compared, not {wanted!r}."
            )
        if not (isinstance(self.tol, Real) and 0 <= self.tol < math.inf):
            raise ValueError(f"tol must be a number of 0 or more, not {self.tol!r}.")
        if self.direction == "exhaustive":
            count = 2**width - 1 if wanted is None else math.comb(width, wanted)
            if count > MOST_SUBSETS:
                shown = f"{count:,}" if count < 10**12 else f"some 10^{math.log10(count):.0f}"
                raise ValueError(
                    f"An exhaustive search of {width:,} columns would score {shown} subsets, and the limit "
                    f"is {MOST_SUBSETS:,}. Use direction='forward' or 'backward', or a small n_features."
                )

    def run(self, scorer: Scorer) -> Steps:
        """Return the steps taken, with the chosen one."""
        path = {"forward": self._forward, "backward": self._backward, "exhaustive": self._exhaustive}
        steps: list[Step] = []
        before: Subset = ()
        for subset, score in path[self.direction](scorer):
            added, removed = set(subset) - set(before), set(before) - set(subset)
            steps.append(Step(self._named(subset), score, self._named(added), self._named(removed)))
            before = subset
            if len(subset) == self.n_features:
                break
            if self.direction != "exhaustive" and self._choose(steps) is not steps[-1]:
                break
        taken = Steps(steps)
        taken.direction, taken.chosen = self.direction, self._choose(steps)
        return taken

    def _choose(self, steps: Sequence[Step]) -> Step:
        if self.n_features is not None:
            return steps[-1]
        good = _near_best(np.array([step.score for step in steps]), self.tol)
        return min((steps[at] for at in good), key=lambda step: len(step.columns))

    def _forward(self, scorer: Scorer) -> _Path:
        subset: Subset = ()
        while rest := tuple(sorted(set(range(len(self.names))) - set(subset))):
            subset, score = _best_change(scorer, subset, rest)
            yield subset, score

    def _backward(self, scorer: Scorer) -> _Path:
        subset = tuple(range(len(self.names)))
        yield _best_change(scorer, subset[:-1], subset[-1:])
        while len(subset) > 1:
            subset, score = _best_change(scorer, subset, subset[::-1])
            yield subset, score

    def _exhaustive(self, scorer: Scorer) -> _Path:
        """Yield the best subset of each size. Those that differ only in their last column share a call."""
        width = len(self.names)
        for size in [self.n_features] if self.n_features else range(1, width + 1):
            finalists = [
                _best_change(scorer, stem, tuple(range(max(stem, default=-1) + 1, width)))
                for stem in combinations(range(width - 1), size - 1)
            ]
            yield finalists[_near_best(np.array([score for _, score in finalists]))[0]]

    def _named(self, columns: Subset | set[int]) -> tuple[Any, ...]:
        return tuple(self.names[column] for column in sorted(columns))


def _best_change(scorer: Scorer, subset: Subset, columns: Subset) -> tuple[Subset, float]:
    scores = scorer(subset, columns)
    best = _near_best(scores)[0]
    return toggled(subset, columns[best]), float(scores[best])


def _near_best(scores: Floats, tol: float = 0.0) -> list[int]:
    """Return the positions of the scores within `tol` of the best, up to rounding."""
    best = scores.max()
    near: list[int] = np.flatnonzero(scores >= best - tol - abs(best) * TIE_TOLERANCE).tolist()
    return near
