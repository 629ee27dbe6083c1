"""Scoring subsets of columns by how well each row's nearest other rows predict it."""

import math
from numbers import Integral

import numpy as np

from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job, count_threads
from nearkin.compiled.tiles import Array, aligned_zeros, count_tiles
from nearkin.learning.ballots import Integers
from nearkin.learning.selection.features import Features
from nearkin.learning.selection.scan import LONGEST, Grid, Outcomes, Scratch, fill_losses
from nearkin.learning.selection.search import Subset, toggled
from nearkin.learning.targets import Target
from nearkin.learning.weightings import Floats

SAMPLE_SIZE = 2000
#: Neighbours are sought among this many times the rows that are held out.
POOL_FACTOR = 10
# A vote of k rows adds about 1/k to the loss, while a category's many tied rows add nothing. So a small k
# would favour categories over numbers.
_MOST_NEIGHBORS = 20
_TERMS_IN_A_BLOCK = 2**24


class LeaveOneOut:
    """A scorer: the share of the squared error of guessing that a vote of the k nearest other rows removes.

    That is R² for numbers and the Brier skill score for classes. A distance is the sum of Gower's terms,
    except for gaps. Gower passes over them, which puts a row that is mostly gaps near every other. Here
    a gap is one more level of a category. Among numbers it matches another gap, and is as far from a
    value as the column's values are on average.

    Past `sample_size` rows, that many are held out, and their neighbours are sought among at most
    `POOL_FACTOR` times as many. The sample is seeded, and does not depend on the order of the rows.
    """

    def __init__(
        self,
        features: Features,
        n_neighbors: int | None = None,
        sample_size: int | None = SAMPLE_SIZE,
        n_jobs: int | None = None,
    ) -> None:
        if sample_size is not None and not (isinstance(sample_size, Integral) and sample_size >= 1):
            raise ValueError(f"sample_size must be a number of rows, or None for all, not {sample_size!r}.")
        pool, self._weights = draw_sample(features.target, int(sample_size or len(features.target.values)))
        self._n_held_out = len(self._weights)
        self.k = _count_neighbors(n_neighbors, len(pool))
        self._threads = count_threads(n_jobs)
        self._compared: dict[Subset, Floats] = {}

        self._grid = _make_grid(features.columns[:, pool], features.nominal, self._n_held_out)
        self._fingerprints = _fingerprints(self._grid.cells[:, : len(pool)], self.k)
        values = features.target.values[pool]
        if features.target.classes is None:
            self._outcomes = Outcomes(np.zeros(len(pool), np.int64), values)
        else:
            self._outcomes = Outcomes(values.astype(np.int64), np.ones(len(pool)))
        if (values == values[0]).all():
            raise ValueError(
                f"The target is the same in all {len(pool):,} sampled rows. "
                "Raise sample_size, or set it to None."
            )
        self._loss_of_guessing = self._total(self._crowd_losses(np.zeros(len(pool), np.uint64)))

    def __call__(self, subset: Subset, columns: Subset) -> Floats:
        totals = np.array([self._total(losses) for losses in self._losses(subset, columns).T])
        scores: Floats = 1 - totals / self._loss_of_guessing
        return scores

    def standard_error(self, one: Subset, other: Subset) -> float:
        """Return the standard error of the difference between two subsets' scores."""
        for subset in {one, other} - self._compared.keys():
            self._compared[subset] = self._losses(subset[:-1], subset[-1:]).ravel()
        differences = self._compared[one] - self._compared[other]
        differences -= self._total(differences) / self._weights.sum()
        return math.sqrt(self._total(self._weights * differences**2)) / self._loss_of_guessing

    def _losses(self, subset: Subset, columns: Subset) -> Floats:
        """Return each held-out row's loss (down) under each candidate (across)."""
        losses = self._losses_in_crowds(subset, columns)
        members, changes = np.array(subset, np.int64), np.array(columns, np.int64)

        def scan(rows: slice) -> None:
            scratch = Scratch.of(self._outcomes, self.k)
            fill_losses(
                self._grid, self._outcomes, self.k, members, changes, rows.start, losses[rows], scratch
            )

        terms_in_a_row = len(self._outcomes.slots) * (len(subset) + len(columns))
        Job(self._threads).run_slices(scan, len(losses), 1 + _TERMS_IN_A_BLOCK // terms_in_a_row)
        return losses

    def _total(self, losses: Floats) -> float:
        return float((self._weights * losses).sum())  # A dot product's order would depend on the processor.

    def _losses_in_crowds(self, subset: Subset, columns: Subset) -> Floats:
        """Return the losses that need no scan. The rest are NaN."""
        losses = np.full((self._n_held_out, len(columns)), np.nan)
        for candidate, column in enumerate(columns):
            changed = toggled(subset, column)
            if all(member in self._fingerprints for member in changed):
                patterns = np.sum([self._fingerprints[member] for member in changed], axis=0)
                losses[:, candidate] = self._crowd_losses(patterns)
        return losses

    def _crowd_losses(self, patterns: Array) -> Floats:
        """Return the loss of each held-out row that shares its pattern with k others or more, else NaN.

        Those rows alone vote, so sums by pattern settle the heaviest ties with no scan at all.
        """
        slots, amounts = self._outcomes
        _, crowds, sizes = np.unique(patterns, return_inverse=True, return_counts=True)
        keys, tallies = np.unique(slots * len(sizes) + crowds, return_inverse=True)
        totals = np.bincount(tallies, amounts)
        squares = np.bincount(keys % len(sizes), totals**2)

        held_out = slice(self._n_held_out)
        size, own = sizes[crowds[held_out]], totals[tallies[held_out]]
        # The others' mean is (totals - outcome) / (size - 1), and it is off by this over (size - 1).
        misses = squares[crowds[held_out]] - own**2 + (own - size * amounts[held_out]) ** 2
        losses: Floats = misses / np.where(size > self.k, (size - 1) ** 2, np.nan)
        return losses


def draw_sample(target: Target, size: int) -> tuple[Integers, Floats]:
    """Return the pool of rows, with those to hold out first, and how many rows each of those stands for.

    Classes take turns to give a held-out row, since a plain sample would hardly show a rare one.
    """
    pool = np.random.default_rng(0).permutation(len(target.values))[: POOL_FACTOR * size]
    classes = np.zeros(len(pool), np.int64) if target.classes is None else target.values[pool]
    by_class = classes.argsort(kind="stable")
    turns = np.empty(len(pool), np.int64)
    turns[by_class] = np.arange(len(pool)) - classes[by_class].searchsorted(classes[by_class])
    # Both parts stay shuffled: the scan's bound is loose if a class keeps to a few lanes.
    order = np.concatenate([np.sort(part) for part in np.split(turns.argsort(kind="stable"), [size])])
    held_out = classes[order[:size]]
    return pool[order], np.bincount(classes)[held_out] / np.bincount(held_out)[held_out]


def _count_neighbors(n_neighbors: int | None, n_rows: int) -> int:
    if n_neighbors is None:
        return min(_MOST_NEIGHBORS, round(math.sqrt(n_rows) / 2))
    if not (isinstance(n_neighbors, Integral) and 1 <= n_neighbors < n_rows):
        raise ValueError(
            f"n_neighbors must be a whole number from 1 to the number of other rows ({n_rows - 1:,}), "
            f"not {n_neighbors!r}."
        )
    return int(n_neighbors)


def _make_grid(columns: Floats, nominal: Array, n_held_out: int) -> Grid:
    """Round the columns to steps as fine as the sum of all their terms allows."""
    width, n_rows = columns.shape
    whole = LONGEST // width
    cells = aligned_zeros((width, count_tiles(n_rows) * TILE), np.int32)
    apart = np.full((width, n_held_out), whole, np.int32)
    for at, values in enumerate(columns):
        if nominal[at]:
            cells[at, :n_rows] = np.unique(values, return_inverse=True)[1]
        else:
            # A gap lies more than the whole range from every value.
            cells[at, :n_rows] = np.rint(np.nan_to_num(values, nan=-2) * whole)
            if np.isnan(values).any():
                apart[at] = np.rint(_mean_differences(values)[:n_held_out] * whole)
    return Grid(cells, np.where(nominal, 0, whole).astype(np.int32), apart)


def _fingerprints(cells: Array, k: int) -> dict[int, Array]:
    """For each column in which a value occurs more than k times, return 64 random bits for each row's value.

    Their sum over some columns, which wraps round, names the row's pattern in those columns.
    """
    rng, fingerprints = np.random.default_rng(0), {}
    for column, values in enumerate(cells):
        _, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
        if counts.max() > k:
            fingerprints[column] = rng.integers(2**64, size=len(counts), dtype=np.uint64)[levels]
    return fingerprints


def _mean_differences(values: Floats) -> Floats:
    """Return each value's mean difference from the known values. For a gap, it is the mean of those.

    Where the known values are all alike, a gap is the only other level, and differs by 1.

    >>> _mean_differences(np.array([0, 0, 0, 1, np.nan]))
    array([0.25 , 0.25 , 0.25 , 0.75 , 0.375])
    """
    gaps = np.isnan(values)
    known = np.sort(values[~gaps])
    if not len(known) or known[0] == known[-1]:
        return np.ones(len(values))
    sums, below = np.append(0, known.cumsum()), known.searchsorted(values)
    means: Floats = (values * (2 * below - len(known)) + sums[-1] - 2 * sums[below]) / len(known)
    means[gaps] = means[~gaps].mean()
    return means
