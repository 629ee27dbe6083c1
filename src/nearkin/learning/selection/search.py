"""The search among subsets of columns, and the record of its steps."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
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
Noise: TypeAlias = Callable[[Subset, Subset], float]
"""How far apart chance alone could put the scores of two subsets."""
_Path: TypeAlias = Iterator[tuple[Subset, float]]

MOST_SUBSETS = 10_000


def toggled(subset: Subset, column: int) -> Subset:
    """Return the subset with the column added or, if it is there already, removed."""
    return tuple(sorted(set(subset) ^ {column}))


def no_noise(one: Subset, other: Subset) -> float:
    return 0.0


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

    Without `n_features`, it chooses the smallest subset on its path that is behind the best by no more
    than `tol` and the noise. A stepwise search ends with the first step that it would not choose. Among
    candidates whose scores are equal up to rounding, the earlier columns are kept.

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

    def run(self, scorer: Scorer, noise: Noise = no_noise) -> Steps:
        """Return the steps taken, with the chosen one."""
        walk = {"forward": self._forward, "backward": self._backward, "exhaustive": self._exhaustive}
        path: dict[Subset, float] = {}
        for subset, score in walk[self.direction](scorer):
            path[subset] = score
            if len(subset) == self.n_features:
                return self._record(path, subset)
            if not self.n_features and self.direction != "exhaustive" and self._choose(path, noise) != subset:
                break
        return self._record(path, self._choose(path, noise))

    def _choose(self, path: dict[Subset, float], noise: Noise) -> Subset:
        best = max(path, key=path.__getitem__)
        floor = _less_rounding(path[best]) - self.tol
        return next(each for each in sorted(path, key=len) if path[each] >= floor - noise(each, best))

    def _record(self, path: dict[Subset, float], chosen: Subset) -> Steps:
        steps = Steps(
            Step(self._named(now), path[now], self._named({*now} - {*last}), self._named({*last} - {*now}))
            for last, now in pairwise([(), *path])
        )
        steps.direction, steps.chosen = self.direction, steps[list(path).index(chosen)]
        return steps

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
            yield finalists[_first_best(np.array([score for _, score in finalists]))]

    def _named(self, columns: Subset | set[int]) -> tuple[Any, ...]:
        return tuple(self.names[column] for column in sorted(columns))


def _best_change(scorer: Scorer, subset: Subset, columns: Subset) -> tuple[Subset, float]:
    scores = scorer(subset, columns)
    best = _first_best(scores)
    return toggled(subset, columns[best]), float(scores[best])


def _first_best(scores: Floats) -> int:
    return int((scores >= _less_rounding(scores.max())).argmax())


def _less_rounding(score: float) -> float:
    return score - abs(score) * TIE_TOLERANCE
