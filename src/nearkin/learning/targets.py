"""The column to predict, checked and put in the form that votes use."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.tables import is_sparse
from nearkin.tables import label as spell
from nearkin.tables.names import suggestion
from nearkin.tables.words import FLAGS, fold

#: Digits, star ratings and cabin classes fit under this; ages and prices do not.
MOST_NUMBERED_CLASSES = 10


class Target(NamedTuple):
    """One value for each row: a number to predict, or the position of its label in `classes`."""

    values: NDArray[Any]
    classes: NDArray[Any] | None = None

    @classmethod
    def of_labels(cls, y: Any) -> Self:
        """Make a target for classification. Labels may be of any hashable type, and keep it.

        >>> Target.of_labels(["b", "a", "b"])
        Target(values=array([1, 0, 1]), classes=array(['a', 'b'], dtype='<U1'))
        """
        labels = _complete(y)
        if labels.dtype != object:
            classes, codes = np.unique(labels, return_inverse=True)
            return cls(codes, classes)
        try:
            distinct = sorted(set(labels))
        except TypeError:  # Labels of several types, or of a type that has no order.
            distinct = sorted(set(labels), key=repr)
        code_of = {label: code for code, label in enumerate(distinct)}
        codes = np.fromiter(map(code_of.__getitem__, labels), dtype=np.int64, count=len(labels))
        return cls(codes, np.fromiter(distinct, dtype=object, count=len(distinct)))

    @classmethod
    def of_numbers(cls, y: Any) -> Self:
        """Make a target for regression."""
        cells = _complete(y)
        if cells.dtype.kind in "mM":
            raise ValueError("The target holds dates or durations. Convert them to numbers, such as days.")
        try:
            values = cells.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Regression needs a target of numbers ({error}). Use classification for labels."
            ) from None
        return cls(_complete(values))

    def require_rows(self, n_rows: int) -> None:
        """Refuse a table with another number of rows."""
        if len(self.values) != n_rows:
            raise ValueError(
                f"X has {n_rows:,} rows but y has {len(self.values):,} values. Give one for each row."
            )

    def positive(self, label: Any = None) -> int:
        """Return the position of the class of interest: the one named, or else a yes, or else the rarest.

        >>> Target.of_labels(["No", "Yes", "Yes"]).positive(), Target.of_labels(list("abb")).positive()
        (1, 0)
        """
        if self.classes is None:
            raise ValueError("The target is a number, so it has no positive class.")
        names = [spell(each) for each in self.classes.tolist()]
        if label is not None:
            for same in (str, fold):
                if found := [at for at, name in enumerate(names) if same(name) == same(spell(label))]:
                    return found[0]
            raise ValueError(f"The target has no class {label!r}. {suggestion(label, names, 'classes')}")
        meanings = [(FLAGS | {"1": True, "0": False}).get(fold(name)) for name in names]
        if len(names) == 2 and set(meanings) == {True, False}:
            return meanings.index(True)
        sizes = np.bincount(self.values, minlength=len(names))
        return len(names) - 1 - int(sizes[::-1].argmin())

    def take(self, rows: NDArray[Any]) -> "Target":
        """Return the target of some rows, with all the classes kept."""
        return Target(self.values[rows], self.classes)

    def joined(self, more: "Target") -> "Target":
        """Return this target's rows and then another's, with the classes of both.

        >>> Target.of_labels(["b", "c"]).joined(Target.of_labels(["a"]))
        Target(values=array([1, 2, 0]), classes=array(['a', 'b', 'c'], dtype='<U1'))
        """
        if self.classes is None or more.classes is None:
            return Target(np.concatenate([self.values, more.values]))
        codes, classes = Target.of_labels(joined_labels(self.classes, more.classes))
        return Target(codes[np.concatenate([self.values, more.values + len(self.classes)])], classes)


def joined_labels(known: NDArray[Any], more: NDArray[Any]) -> NDArray[Any]:
    """Return both arrays' labels in one, with none turned into text."""
    if not len(known) or not len(more):
        return known if len(known) else more
    require_alike(known, more)
    kinds = {known.dtype.kind, more.dtype.kind}
    return np.concatenate([known, more], dtype=None if len(kinds) == 1 or kinds <= set("biuf") else object)


def require_alike(known: NDArray[Any], more: NDArray[Any]) -> None:
    """Refuse text where the classes are not text, and the reverse: "1" for 1 is nearly always a slip."""
    if len(more) and not {isinstance(label, str) for label in known} & {
        isinstance(label, str) for label in more
    }:
        raise ValueError(
            f"Got labels like {more.tolist()[0]!r}, but the classes are like {known.tolist()[0]!r}. "
            "Give them in one type."
        )


def as_cells(y: Any) -> NDArray[Any]:
    """Return `y` as an array in which each cell has the type that it was given."""
    cells: NDArray[Any] = np.asanyarray(y)
    # NumPy would turn the list [1, "a", nan] into three strings.
    if cells.dtype.kind in "SU" and isinstance(y, list | tuple):
        objects = np.array(y, dtype=object)
        if not all(isinstance(cell, str | bytes) for cell in objects.flat):
            return objects
    return cells


def split_targets(y: Any) -> tuple[list[NDArray[Any]], bool]:
    """Return the cells of each target in `y`, and whether it had two dimensions."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    cells = as_cells(y.toarray() if is_sparse(y) else y)
    if cells.ndim == 1:
        return [cells], False
    if cells.ndim != 2 or not cells.shape[1]:
        raise ValueError(
            f"y must have a value for each row, or a column for each target, not shape {cells.shape}."
        )
    return list((np.asarray(cells) if isinstance(cells, np.matrix) else cells).T), True


def find_gaps(cells: NDArray[Any]) -> NDArray[np.bool_]:
    """Return which cells are missing: None, NaN, NaT, pandas' NA, blank text, or masked."""
    plain = np.asarray(cells)
    if plain.dtype.kind in "OT":
        gaps = np.fromiter(map(_is_gap, plain), dtype=bool, count=len(plain))
    elif plain.dtype.kind == "U":
        gaps = np.char.strip(plain) == ""
    else:
        gaps = plain != plain
    # Checked by attribute, since importing numpy.ma slows start-up.
    found: NDArray[np.bool_] = gaps | getattr(cells, "mask", False)
    return found


def _is_gap(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    # NaN and NaT differ from themselves, and pandas' NA answers every comparison with NA.
    same = cell == cell
    return cell is None or not isinstance(same, bool | np.bool_) or not same


def _complete(y: Any) -> NDArray[Any]:
    cells = as_cells(y)
    if cells.ndim != 1:
        raise ValueError(
            f"y should be a 1d array with one value for each row, but it has shape {cells.shape}. "
            "Fit one model for each target."
        )
    if cells.dtype.kind == "c":
        raise ValueError("Complex data not supported: the target must hold labels or real numbers.")
    gaps = np.flatnonzero(find_gaps(cells))
    if len(gaps):
        raise ValueError(
            f"The target has a gap (NaN or blank) in {len(gaps):,} of {len(cells):,} rows, first in row "
            f"{gaps[0]}. Leave those rows out, or fill them in."
        )
    if cells.dtype.kind == "f" and np.isinf(cells).any():
        raise ValueError(f"The target is infinite in row {np.isinf(cells).argmax()}. Leave that row out.")
    return np.asarray(cells)
