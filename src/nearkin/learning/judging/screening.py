"""How well each column alone predicts the target, judged on a small sample so that any table is quick."""

from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.targets import MOST_NUMBERED_CLASSES
from nearkin.tables import Table, as_table
from nearkin.tables.frames import is_from

FEWEST_ROWS = 20
_FEWEST_IN_CLASS, _MOST_CLASSES, _MOST_BINS = 5, 20, 32
# The target is read in the pool's rows, so that a rare class can fill its share of the sample.
_POOL_ROWS, _SAMPLE_ROWS, _SAMPLE_CELLS = 50_000, (400, 4_000), 150_000


class Cells(NamedTuple):
    """One column of a sample."""

    groups: NDArray[Any]
    """Each row's level, or its bin of nearby numbers. Gaps are a group too."""
    gaps: NDArray[Any]
    numbers: NDArray[Any] | None


class Sample(NamedTuple):
    """Some rows in random order. With classes, those of each class lie together."""

    target: str
    """What a message calls it."""
    outcomes: NDArray[Any]
    """Numbers, or positions in `classes`."""
    classes: list[str] | None
    columns: dict[Any, Cells]


def _draw_pool(data: Any) -> tuple[Table, NDArray[Any]]:
    """A table, and a seeded pool of its rows. Of a long frame, no other row is read."""
    is_pandas = is_from("pandas", data, "DataFrame")
    if not (is_pandas or is_from("polars", data, "DataFrame")):
        data = as_table(data)
    rows = np.random.default_rng(0).choice(len(data), min(len(data), _POOL_ROWS), replace=False)
    if not isinstance(data, Table) and len(rows) < len(data):
        with suppress(ValueError):  # Only the whole table can name the row that is at fault.
            pool = as_table(data.take(rows) if is_pandas else data[rows])
            pool.kinds  # noqa: B018 - Inferring them is what finds a fault.
            return pool, np.arange(len(rows))
    return as_table(data), rows


def draw_sample(data: Any, target: Any) -> Sample | None:
    """Return a seeded sample of the rows with a target, or None if they are too few or too alike to judge."""
    table, rows = _draw_pool(data)
    target, size = table.resolve(target), int(np.clip(_SAMPLE_CELLS // len(table.names), *_SAMPLE_ROWS))
    kinds = table.kinds
    _, gaps, numbers = pool = _read(table.select([target]).take(rows)[target], kinds[target], binned=False)
    known = np.flatnonzero(~gaps)
    if numbers is not None and len(np.unique(numbers[known[:size]])) > MOST_NUMBERED_CLASSES:
        rows, outcomes, classes = rows[known[:size]], numbers[known[:size]], None
    else:
        sizes = np.bincount(pool.groups[known])
        common = [at for at in (-sizes).argsort()[:_MOST_CLASSES] if sizes[at] >= _FEWEST_IN_CLASS]
        if len(common) < 2:
            return None
        members = [rows[pool.groups == group][: size // len(common)] for group in common]
        rows, outcomes = np.concatenate(members), np.arange(len(common)).repeat(list(map(len, members)))
        classes = table.labels(target, [each[0] for each in members])
    if len(rows) < FEWEST_ROWS:
        return None
    sample = table.drop([target, *table.ignored]).take(rows)
    columns = {name: _read(sample[name], kinds[name]) for name in sample.names}
    return Sample(str(target) if table.named else f"column {target}", outcomes, classes, columns)


def _read(cells: NDArray[Any], kind: str, binned: bool = True) -> Cells:
    if cells.dtype == object:
        firsts: dict[Any, int] = {None: 0}
        groups = np.fromiter(map(firsts.setdefault, cells.tolist(), count(1)), np.intp, len(cells))
        return Cells((np.bincount(groups) > 0).cumsum()[groups] - 1, groups == 0, None)
    numbers = cells.astype(np.float64)
    gaps = (cells != cells) | np.isinf(numbers)
    numbers[gaps] = np.nan
    levels, groups, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    is_quantity = kind in ("numeric", "date")
    n_bins = min(_MOST_BINS, int(np.sqrt(len(cells))))
    if binned and is_quantity and len(levels) > max(n_bins, _MOST_CLASSES):
        middles = sizes.cumsum() - (sizes + 1) // 2
        groups = np.where(gaps, n_bins, (middles * n_bins // len(cells))[groups])
    return Cells(groups, gaps, numbers if is_quantity else None)


def ranks(numbers: NDArray[Any]) -> NDArray[np.float64]:
    """Return each number's place in order. Equal numbers get the middle of their places."""
    _, inverse, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    places: NDArray[np.float64] = (sizes.cumsum() - sizes / 2)[inverse]
    return places


def column_strengths(table: Table, target: Any) -> dict[Any, float]:
    """Return how far each column alone goes from guessing (0) to perfect (1).

    Free text cannot be judged in this way, and too few rows give nothing.
    """
    if (sample := draw_sample(table, target)) is None:
        return {}
    guess, kinds = 0 if sample.classes is None else 0.5, table.kinds
    return {
        name: max(0, (strength(cells, sample) - guess) / (1 - guess))
        for name, cells in sample.columns.items()
        if kinds[name] != "text"
    }


def strength(cells: Cells, sample: Sample) -> float:
    """Return how well a column alone predicts held-out rows: a ROC AUC for classes, and an R² for numbers."""
    if sample.classes is None:
        return _held_out_r2(cells.groups, sample.outcomes)
    auc = _held_out_auc(cells.groups, sample.outcomes)
    if cells.numbers is None or len(sample.classes) > 2 or cells.gaps.any():
        return auc
    # The numbers' own order needs no fit, and so loses nothing to bins or to halving the rows.
    mean_ranks = np.bincount(sample.outcomes, ranks(cells.numbers)) / np.bincount(sample.outcomes)
    return max(auc, 0.5 + float(np.ptp(mean_ranks)) / len(cells.numbers))


def _held_out_auc(groups: NDArray[Any], classes: NDArray[Any]) -> float:
    """The mean over classes of the ROC AUC, when each half of the rows is ranked by the other's rates."""
    shape = 2, classes.max() + 1, groups.max() + 1
    cells = np.ravel_multi_index((np.arange(len(groups)) % 2, classes, groups), shape)
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    totals = counts.sum(axis=1, keepdims=True)
    prior = counts.sum(axis=2, keepdims=True) / totals.sum(axis=2, keepdims=True)
    order = ((counts + prior) / (totals + 1))[::-1].argsort(axis=2, kind="stable")
    inside, outside = (np.take_along_axis(part, order, axis=2) for part in (counts, totals - counts))
    wins = (inside * (outside.cumsum(axis=2) - outside / 2)).sum(axis=2)
    return float(np.mean(wins / (inside.sum(axis=2) * outside.sum(axis=2))))


def _held_out_r2(groups: NDArray[Any], outcomes: NDArray[Any]) -> float:
    """The R² on the outcomes' ranks, when each row is given the mean of the others in its group."""
    centred = ranks(outcomes) - len(outcomes) / 2
    others = (np.bincount(groups, centred)[groups] - centred) / (np.bincount(groups)[groups] - 1).clip(min=1)
    return float(1 - np.sum((centred - others) ** 2) / np.sum(centred**2))
