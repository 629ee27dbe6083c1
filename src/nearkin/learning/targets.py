"""The column to predict, checked and put in the form that votes use."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.positions import Integers
from nearkin.tables import as_table, from_tensor, is_sparse
from nearkin.tables import label as spell
from nearkin.tables.columns import ranked
from nearkin.tables.frames import factorize_objects
from nearkin.tables.names import suggestion
from nearkin.tables.words import FLAGS, fold

#: Digits, star ratings and cabin classes fit under this; ages and prices do not.
MOST_NUMBERED_CLASSES = 10

_LONG_SERIES = 2000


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
        distinct, codes = _coded_series(y) if _is_long_text(y) else _coded(_in_one_column(y))
        _refuse_flawed(distinct, codes)
        if distinct.dtype != object:
            order = distinct.argsort()
        else:
            try:
                order = np.array(sorted(range(len(distinct)), key=distinct.__getitem__), np.int64)
            except TypeError:  # Labels of several types, or of a type that has no order.
                order = np.array(list(map(repr, distinct)), object).argsort(kind="stable")
        is_sorted = (order[1:] > order[:-1]).all()
        return cls(codes if is_sorted else order.argsort().take(codes), np.asarray(distinct[order]))

    @classmethod
    def of_numbers(cls, y: Any) -> Self:
        """Make a target for regression."""
        cells = _in_one_column(y)
        _refuse_flawed(cells)
        if cells.dtype.kind in "mM":
            raise ValueError("The target holds dates or durations. Convert them to numbers, such as days.")
        try:
            values = np.array(cells, np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Regression needs a target of numbers ({error}). Use classification for labels."
            ) from None
        _refuse_flawed(values)
        return cls(values)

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
        known = len(self.classes)
        own = self.values if np.array_equal(codes[:known], np.arange(known)) else codes[self.values]
        return Target(np.concatenate([own, codes[more.values + known]]), classes)


def are_numbered_classes(distinct: NDArray[Any], n_rows: int) -> bool:
    """Whether a target's distinct numbers name classes: they are few and whole, and they repeat."""
    are_few = len(distinct) <= min(MOST_NUMBERED_CLASSES, max(2, n_rows // 2))
    return are_few and bool((distinct == distinct.round()).all())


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
    cells: NDArray[Any] = np.asanyarray(from_tensor(y))
    # NumPy would turn the list [1, "a", nan] into three strings.
    if cells.dtype.kind in "SU" and isinstance(y, list | tuple):
        objects = np.array(y, dtype=object)
        if not all(isinstance(cell, str | bytes) for cell in objects.flat):
            return objects
    return cells


def split_targets(y: Any) -> tuple[list[Any], bool]:
    """Return the cells of each target in `y`, and whether it had two dimensions."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if _is_long_text(y):
        return [y], False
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


def _is_long_text(y: Any) -> bool:
    """Whether it is a series of strings or objects, so long that its own library should tell them apart."""
    dtype: Any = getattr(y, "dtype", None)
    return (dtype.kind == "O" if hasattr(y, "factorize") else str(dtype) == "String") and len(
        y
    ) >= _LONG_SERIES


def _coded_series(series: Any) -> tuple[NDArray[Any], Integers]:
    """As `_coded`, which is left to locate any gaps."""
    if hasattr(series, "factorize"):  # pandas, whose objects keep their types
        codes, cells = factorize_objects(series.array) if series.dtype == object else series.factorize()
        if codes.min() >= 0:
            distinct, places = _coded(as_cells(cells))
            return distinct, places.take(codes)
    elif not (column := as_table({"target": series}).column(0)).gaps().any():
        return column.values.astype(as_cells(series.head(1)).dtype.kind), np.asarray(column.codes, np.int64)
    return _coded(as_cells(series))


def _coded(cells: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    """The distinct cells, gaps too, and each row's position among them. Only those few are then examined."""
    if hasattr(cells, "mask"):
        _refuse_flawed(cells)
        cells = np.asarray(cells)
    if cells.dtype.kind in "iu":
        return ranked(cells)
    if cells.dtype.kind in "OT":
        labels = cells.tolist()
        places = {label: at for at, label in enumerate(dict.fromkeys(labels))}
        codes = np.fromiter(map(places.__getitem__, labels), np.int64, len(labels))
        return np.fromiter(places, object, len(places)).astype(cells.dtype), codes
    # A few rows usually hold every class, and finding the others among those is quicker than sorting them.
    distinct = np.unique(cells[:_LONG_SERIES])
    codes = distinct[:-1].searchsorted(cells)
    return (distinct, codes) if (distinct[codes] == cells).all() else np.unique(cells, return_inverse=True)


def _in_one_column(y: Any) -> NDArray[Any]:
    cells = as_cells(y)
    if cells.ndim != 1:
        raise ValueError(
            f"y should be a 1d array with one value for each row, but it has shape {cells.shape}. "
            "Fit one model for each target."
        )
    if cells.dtype.kind == "c":
        raise ValueError("Complex data not supported: the target must hold labels or real numbers.")
    return cells


def _refuse_flawed(cells: NDArray[Any], codes: Integers | slice = slice(None)) -> None:
    """Refuse gaps and infinity. `codes` gives each row's cell."""
    if (is_gap := find_gaps(cells)).any():
        gaps = np.flatnonzero(in_rows := is_gap[codes])
        raise ValueError(
            f"The target has a gap (NaN or blank) in {len(gaps):,} of {len(in_rows):,} rows, first in row "
            f"{gaps[0]}. Leave those rows out, or fill them in."
        )
    if cells.dtype.kind == "f" and (is_infinite := np.isinf(cells)).any():
        raise ValueError(f"The target is infinite in row {is_infinite[codes].argmax()}. Leave that row out.")
