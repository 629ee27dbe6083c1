"""What every measure offers: a way from users' rows to a formula and its input."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Final, TypeAlias

import numpy as np

from nearkin.compiled.threads import Job, count_threads
from nearkin.measures.formulas import Formula, Rows, is_compiled
from nearkin.measures.inputs import (
    Layout,
    SparseWidth,
    first_cell,
    fit_layout,
    read_like,
    refuse_categories,
    refuse_empty,
    refuse_gaps_and_infinity,
    refuse_infinity,
)
from nearkin.measures.preparation import Prepare, Step
from nearkin.measures.sparse import SparseRows
from nearkin.measures.weights import KeepColumns, Weights, weightless
from nearkin.tables import Schema, is_sparse

#: The four laws of a metric.
LAWS: Final = frozenset({"non-negativity", "identity", "symmetry", "triangle"})

#: Turns rows as they were read into what a formula takes. Each row's result depends on that row alone.
Transform: TypeAlias = Callable[[Rows], Rows]

Fit: TypeAlias = tuple[Formula, Transform | None]

# Between two values of at most this size, no difference overflows.
_LARGEST = np.finfo(np.float64).max / 2


class TooNarrowError(Exception):
    """A transform's form of rows cannot hold these ones, and the measure's ``widen`` gives one that can."""


class Measure(ABC):
    """A kind of distance, with its settings but no statistics."""

    #: Its name, then any other names that SciPy and scikit-learn give it.
    names: ClassVar[tuple[str, ...]] = ()

    #: The laws of a metric that it can break, over the columns that it does not leave out.
    breaks: ClassVar[frozenset[str]] = frozenset()

    #: Whether it takes gaps. Otherwise they are an error.
    takes_gaps: ClassVar[bool] = False

    #: Whether any value is a label to it, in a column of numbers too.
    takes_labels: ClassVar[bool] = False

    #: Whether ``distance`` takes two bare values for two rows of one column.
    takes_single_values: ClassVar[bool] = False

    #: Whether it comes from a similarity, as ``1 - similarity``.
    is_complement: ClassVar[bool] = False

    #: Whether it calls a user's Python function, which gains nothing from threads and may not bear them.
    runs_python: ClassVar[bool] = False

    weights: Weights = None

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def laws(self) -> frozenset[str]:
        """The metric laws that it obeys on any rows."""
        return LAWS - self.breaks

    @property
    def needs_a_table(self) -> bool:
        """Whether it has statistics, which one pair of rows cannot give."""
        return False

    def similarity(self, distance: float) -> float:
        """The similarity that goes with a distance."""
        return 1 - distance if self.is_complement else 1 / (1 + distance)

    def fit(self, X: Any) -> "FittedMeasure":
        """Fix column kinds and statistics from ``X``. No later query or table moves them."""
        return self.fit_encode(X)[0]

    def fit_encode(self, X: Any) -> tuple["FittedMeasure", Rows]:
        """The fitted measure, and ``X`` as its formula takes it."""
        if not is_sparse(X):
            rows, layout = self.read(X)
            self.check(rows, layout)
            return self.fit_checked(rows, layout)
        rows = SparseRows.read(X)
        refuse_empty(rows)
        fitted = FittedMeasure(self, SparseWidth(rows.width), *self.fit_sparse(rows))
        self.check(rows, fitted.layout)
        return fitted, fitted.transformed(rows)

    def fit_checked(self, rows: Rows, layout: Layout) -> tuple["FittedMeasure", Rows]:
        fitted = FittedMeasure(self, layout, *self.fit_formula(rows, layout))
        return fitted, fitted.transformed(rows)

    def read(self, X: Any) -> tuple[Rows, Layout]:
        kinds = dict.fromkeys(weightless(self.weights), "ignore")
        rows, layout = fit_layout(X, kinds)
        if isinstance(layout, Schema) and (
            empty := [c.name for c in layout.used if c.kind == "nominal" and not c.levels]
        ):
            rows, layout = fit_layout(X, kinds | dict.fromkeys(empty, "numeric"))
        refuse_categories(layout, f"{self.name} distance", 'Use metric="gower", or leave the column out.')
        return rows, layout

    def read_more(self, data: Any, layout: Layout) -> Rows:
        return read_like(layout, data)

    def check(self, rows: Rows, layout: Layout) -> None:
        """Refuse cells outside the measure's domain."""
        if self.takes_gaps:
            refuse_infinity(rows, layout)
        else:
            refuse_gaps_and_infinity(rows, layout, self.name)

    @abstractmethod
    def fit_formula(self, rows: Rows, layout: Layout) -> Fit: ...

    def fit_sparse(self, rows: SparseRows) -> Fit:
        raise TypeError(
            f"Sparse rows cannot take {self.name} distance. Use euclidean, sqeuclidean, manhattan, cosine, "
            "correlation, tanimoto or a binary measure, or make the rows dense with .toarray()."
        )

    def widen(self, fitted: "FittedMeasure") -> "FittedMeasure":
        """The same distance, on a form of rows that raises no TooNarrowError."""
        return fitted

    def widen_rows(self, fitted: "FittedMeasure", rows: Rows) -> Rows:
        """Encoded rows in that form."""
        return rows

    def fit_width(self, columns: int) -> "FittedMeasure | None":
        """The measure as any rows of this width would fit it, unless the rows matter."""
        return None if self.needs_a_table else self.fit(np.ones((1, columns)))

    def for_pairs(self, fitted: "FittedMeasure") -> tuple[Formula, Step | None] | None:
        """What takes two plain rows of finite numbers to their distance in one kernel, if anything does."""
        transform = fitted.transform
        if transform is None or (isinstance(transform, KeepColumns) and transform.changes_nothing):
            return fitted.formula, None
        return (fitted.formula, transform.step) if isinstance(transform, Prepare) else None


@dataclass(frozen=True, eq=False, repr=False)
class FittedMeasure:
    """A measure whose column kinds and statistics are fixed."""

    measure: Measure
    layout: Layout
    formula: Formula
    transform: Transform | None

    @property
    def name(self) -> str:
        return self.measure.name

    @property
    def named(self) -> bool:
        """Whether queries' columns are matched by name."""
        return isinstance(self.layout, Schema) and self.layout.named

    @property
    def columns(self) -> Sequence[Hashable]:
        return self.layout.names if isinstance(self.layout, Schema) else range(self.layout)

    @property
    def kinds(self) -> dict[Any, Any]:
        """Each column's kind."""
        return (
            dict(self.layout.kinds)
            if isinstance(self.layout, Schema)
            else dict.fromkeys(self.columns, "numeric")
        )

    @property
    def ignored(self) -> dict[Any, str]:
        """The columns left out of the distance, and why."""
        return dict(self.layout.ignored) if isinstance(self.layout, Schema) else {}

    @property
    def width(self) -> int:
        """The number of columns in the distance."""
        return len(self.columns) - len(self.ignored)

    def job(self, n_jobs: int | None, device: str = "cpu") -> Job:
        """The threads to search with."""
        return Job(1 if n_jobs is None and self.runs_python else count_threads(n_jobs), device)

    @property
    def runs_python(self) -> bool:
        return self.measure.runs_python

    @property
    def is_built_in(self) -> bool:
        """Whether no part of it is a measure of the user's."""
        return is_compiled(self.formula)

    def encode(self, data: Any) -> Rows:
        """Rows as the formula takes them. The result may share memory with ``data``."""
        rows = self.measure.read_more(data, self.layout)
        self.measure.check(rows, self.layout)
        return self.transformed(rows)

    def encode_beside(self, rows: Rows, data: Any) -> tuple["FittedMeasure", Rows, Rows]:
        """A measure, some rows that this one encoded, and new rows, all in one form."""
        try:
            return self, rows, self.encode(data)
        except TooNarrowError:
            wider = self.measure.widen(self)
            return wider, self.measure.widen_rows(self, rows), wider.encode(data)

    def transformed(self, rows: Rows) -> Rows:
        if self.transform is None:
            return rows
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            rows = self.transform(rows)
        if not isinstance(self.transform, Prepare | KeepColumns):
            return rows
        # NaN here is a gap for a measure that takes them, and otherwise comes of an overflow.
        takes_gaps = self.measure.takes_gaps

        def is_too_large(cells: Rows) -> Any:
            return np.abs(cells) > _LARGEST if takes_gaps else ~(np.abs(cells) <= _LARGEST)

        if found := first_cell(rows, is_too_large):
            raise ValueError(
                f"Row {found[0]} is too far from the fitted rows to measure in float64. "
                "If a huge value marks a gap there, replace it."
            )
        return rows

    def __repr__(self) -> str:
        return f"<{self.measure!r} fitted on {self.width} of {len(self.columns)} columns>"
