"""Finding columns that give the target away, and so flatter every score."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.judging.screening import FEWEST_ROWS, Cells, Sample, draw_sample, ranks, strength

_CERTAIN_AUC, _CERTAIN_R2 = 0.995, 0.998
_SUSPECT_AUC, _AUC_LEAD, _SUSPECT_R2 = 0.8, 0.05, 0.9
_SUSPECT_AUC_OF_MANY = 0.9  # of three classes or more, honest columns often tell one apart
_FEWEST_RIVALS = 4  # to lead fewer columns than this is no surprise
_FEWEST_WITNESSES = 50  # rows of each class; with fewer, a lead may be luck
_FORMULA_ROWS, _FORMULA_COLUMNS = 200, 300


class Leak(NamedTuple):
    """A column that gives the target away. It prints as a sentence."""

    column: Any
    reason: str
    """What was seen, in words that follow the column's name."""
    certain: bool = True
    """False if the column is only suspiciously good, as an honest one can be."""

    def __str__(self) -> str:
        return f"Column {self.column!r} {self.reason}."


def find_leaks(table: Any, target: Any) -> list[Leak]:
    """Return the columns of a table that give away its column `target`, each with the reason.

    Such a column was usually recorded after the outcome, so new rows will lack it. Only you can know
    that: this finds the signs, in a seeded sample of the rows. Ignored columns are not examined.

    >>> customers = {
    ...     "age": [20 + row * 7 % 50 for row in range(90)],
    ...     "cancelled": ["2024-05-01", None, None] * 30,
    ...     "churn": ["yes", "no", "no"] * 30,
    ... }
    >>> print(*find_leaks(customers, "churn"))
    Column 'cancelled' is filled only where churn is yes.
    """
    sample = draw_sample(table, target)
    if sample is None:
        return []
    strengths = {name: strength(cells, sample) for name, cells in sample.columns.items()}
    signs = _signs_for_numbers if sample.classes is None else _signs_for_classes
    leaks = [
        Leak(name, reason)
        for name, cells in sample.columns.items()
        if (reason := next(signs(cells, sample, strengths[name]), None))
    ]
    for leak in leaks:
        del strengths[leak.column]
    if sample.classes is None and (formula := _formula(sample, strengths)):
        return [*leaks, formula]
    return leaks + _runaway(sample, strengths)


def _signs_for_classes(cells: Cells, sample: Sample, auc: float) -> Iterator[str]:
    assert sample.classes is not None
    marks = {"filled": ~cells.gaps, "empty": cells.gaps}
    if cells.numbers is not None and len(sample.classes) == 2:
        marks["above 0"] = cells.numbers > 0
    for word, marked in marks.items():
        if (owner := _sole_owner(marked, sample.outcomes)) is not None:
            stray = (sample.outcomes[marked] != owner).any()
            yield f"is {word} {'almost ' * bool(stray)}only where {sample.target} is {sample.classes[owner]}"
    if auc >= _CERTAIN_AUC:
        if len(np.unique(cells.groups)) == len(sample.classes):
            yield f"is a copy or a recoding of {sample.target}"
        yield f"alone tells {sample.target} almost without error"


def _sole_owner(marked: NDArray[Any], classes: NDArray[Any]) -> int | None:
    """The class that has nearly all the marked rows, if they are too many for chance and for a quirk."""
    sizes = np.bincount(classes)
    counts = np.bincount(classes[marked], minlength=len(sizes))
    owner = int((counts / sizes).argmax())
    rate = counts[owner] / sizes[owner]
    rate_elsewhere = (counts.sum() - counts[owner]) / (len(classes) - sizes[owner])
    by_chance = (sizes[owner] / len(classes)) ** counts[owner]
    return owner if rate >= 0.25 and rate_elsewhere <= rate / 100 and by_chance < 1e-5 else None


def _signs_for_numbers(cells: Cells, sample: Sample, r2: float) -> Iterator[str]:
    outcomes = sample.outcomes
    if cells.numbers is not None and r2 > 0:
        numbers, matching = cells.numbers[~cells.gaps], outcomes[~cells.gaps]
        if len(numbers) >= FEWEST_ROWS and np.ptp(numbers) and np.ptp(matching):
            if np.array_equal(numbers, matching):
                yield f"is a copy of {sample.target}"
            if np.corrcoef(ranks(numbers), ranks(matching))[0, 1] ** 2 >= _CERTAIN_R2:
                yield f"moves in step with {sample.target}, as if computed from it"
    if _are_bands(cells.gaps, outcomes):
        yield f"is filled only for one range of {sample.target}"
    if r2 > 0 and _are_bands(cells.groups, outcomes):
        yield f"is {sample.target} cut into bands"


def _are_bands(groups: NDArray[Any], outcomes: NDArray[Any]) -> bool:
    """Whether each group has a stretch of the outcomes to itself, and two or more groups are sizeable."""
    sizes = np.bincount(groups)
    if np.count_nonzero(sizes >= FEWEST_ROWS // 2) < 2:
        return False
    changes = np.count_nonzero(np.diff(groups[outcomes.argsort(kind="stable")]))
    return bool(changes < np.count_nonzero(sizes))


def _formula(sample: Sample, strengths: dict[Any, float]) -> Leak | None:
    """Two columns whose sum or product is the target, as area and price per square foot give the price."""
    strongest = sorted(strengths, key=strengths.__getitem__, reverse=True)
    columns = {name: cells for name in strongest if (cells := sample.columns[name].numbers) is not None}
    names = list(columns)[:_FORMULA_COLUMNS]
    if len(names) < 2:
        return None
    numbers = np.column_stack([*(columns[name] for name in names), sample.outcomes])
    # One outlier that two columns share would make them correlate.
    low, high = np.quantile(sample.outcomes, [0.05, 0.95])
    numbers = numbers[(low < sample.outcomes) & (sample.outcomes < high)]
    numbers = numbers[np.isnan(numbers).sum(axis=1).argsort(kind="stable")[:_FORMULA_ROWS]]
    if len(numbers) < FEWEST_ROWS:
        return None
    with np.errstate(all="ignore"):  # A column with a gap, no spread or no logarithm drops out as NaN.
        for scaled in (numbers, np.log(numbers)):
            correlations = np.corrcoef(scaled, rowvar=False)
            between, own = correlations[:-1, :-1], correlations[-1, :-1]
            explained = own**2 + (own[:, None] - between * own) ** 2 / (1 - between**2)
            if len(pairs := np.argwhere((explained > 0.9999) & (between**2 < 0.9999))):
                # What is computed has the more distinct values.
                given, derived = sorted(pairs[0], key=lambda at: len(np.unique(numbers[:, at])))
                return Leak(names[derived], f"gives {sample.target} exactly, together with {names[given]!r}")
    return None


def _runaway(sample: Sample, strengths: dict[Any, float]) -> list[Leak]:
    """The strongest column, if it is both very strong and far ahead."""
    if len(strengths) <= _FEWEST_RIVALS:
        return []
    name, rival = sorted(strengths, key=strengths.__getitem__, reverse=True)[:2]
    best, next_best = strengths[name], strengths[rival]
    if sample.classes is None:
        score, evidence = "R2", len(sample.outcomes)
        is_suspect = best >= _SUSPECT_R2 and 1 - next_best >= 4 * (1 - best)
    else:
        score, evidence = "ROC AUC", np.bincount(sample.outcomes).min()
        least = _SUSPECT_AUC if len(sample.classes) == 2 else _SUSPECT_AUC_OF_MANY
        is_suspect = best >= least and best - next_best >= _AUC_LEAD
    reason = (
        f"alone predicts {sample.target} suspiciously well "
        f"({score} {best:.2f}, where the next best column has {next_best:.2f})"
    )
    return [Leak(name, reason, certain=False)] if is_suspect and evidence >= _FEWEST_WITNESSES else []
