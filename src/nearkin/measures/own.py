"""Users' own measures: a term for each column, which is compiled, or any Python function of two rows."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numba import types
from numba.core.errors import NumbaError

from nearkin.compiled.decorators import foreign
from nearkin.compiled.threads import cached_property
from nearkin.compiled.tiles import Array, aligned_zeros, as_plain_float64
from nearkin.measures.base import LAWS, Fit, Measure
from nearkin.measures.formulas import MeasureAll, Rows, joined, words_of
from nearkin.measures.inputs import (
    Layout,
    as_kept,
    as_labels,
    fit_layout,
    origins,
    read_like,
    refuse_infinity,
    with_origins,
)
from nearkin.measures.weights import Weights, column_weights
from nearkin.tables import Schema, as_matrix, as_table

__all__ = ["Coordinatewise", "Function"]

_LINE = 256  # rows whose running totals the inner loop passes over

# A formula such as 1 - cosine can round to just below 0.
_RESIDUE = 1e-12


class _OwnMeasure(Measure):
    obeys: Iterable[str]

    def __post_init__(self) -> None:
        if not set(self.obeys) <= LAWS:
            raise ValueError(f"obeys must be a list of some of {sorted(LAWS)}, not {self.obeys!r}.")

    @property
    def laws(self) -> frozenset[str]:
        return frozenset(self.obeys)


def _unchanged(total: float) -> float:
    return total


def _compile(term: Any, combine: Any, finish: Any) -> Callable[..., None]:
    term, combine, finish = map(foreign, (term, combine, finish))

    # The loops run across rows, so LLVM can put any plain arithmetic into vectors without reordering it.
    def fill(queries: Array, columns: Array, weights: Array, totals: Array, out: Array, left: int) -> None:
        for query in range(len(queries)):
            for column in range(len(weights)):
                value, weight, values = queries[query, column], weights[column], columns[column]
                if column:
                    for row in range(len(totals)):
                        totals[row] = combine(totals[row], weight * term(value, values[row]))
                else:
                    for row in range(len(totals)):
                        totals[row] = weight * term(value, values[row])
            distances = out[query][left:]
            for row in range(len(totals)):
                distance = finish(totals[row])
                distances[row] = 0.0 if -_RESIDUE < distance <= 0 else distance

    compiled: Any = foreign(fill)
    vector, matrix = types.float64[::1], types.float64[:, ::1]
    try:
        compiled.compile((matrix, matrix, vector, vector, matrix, types.intp))
    except NumbaError as error:
        raise TypeError(
            "Numba cannot compile these functions. term(x, y) and combine(total, term) take two numbers and "
            "finish(total) one, and they may use arithmetic, math and NumPy. For any other Python, pass "
            "a function of two whole rows as the metric."
        ) from error
    return compiled  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Coordinatewise(_OwnMeasure):
    """Your own distance, compiled: ``finish`` of the ``combine`` of each column's ``term`` times its weight.

    ``term(x, y)`` takes the query's number and the row's. Any variable that the functions read from
    outside is fixed when the measure is first used. ``obeys`` lists the laws that you vouch for.

    >>> import math
    >>> import nearkin as nk
    >>> lorentzian = nk.measures.Coordinatewise(lambda x, y: math.log2(1 + abs(x - y)))
    >>> nk.distance([0, 0], [1, 7], metric=lorentzian)
    4.0
    """

    term: Callable[[float, float], float]
    combine: Callable[[float, float], float] = operator.add
    finish: Callable[[float], float] = _unchanged
    weights: Weights = None
    obeys: Iterable[str] = ()

    @property
    def name(self) -> str:
        return "coordinatewise"

    @cached_property
    def compiled(self) -> Callable[..., None]:
        return _compile(self.term, self.combine, self.finish)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "compiled"}

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        self.compiled  # noqa: B018  (so that a mistake in the functions shows at once)
        return _TermsFormula(self, column_weights(self.weights, layout), layout), None


@dataclass(frozen=True, eq=False)
class _TermsFormula:
    measure: Coordinatewise
    weights: Array
    layout: Layout

    def cost(self, columns: int) -> float:
        return 4 + 2 * columns

    def fill(self, queries: Array, rows: Array, out: Array, left: int, measure_all: MeasureAll) -> None:
        queries, rows = as_plain_float64(with_origins(queries, self.layout)), with_origins(rows, self.layout)
        lines = aligned_zeros((rows.shape[1] + 1, _LINE), np.float64)
        for start in range(0, len(rows), _LINE):
            some = rows[start : start + _LINE]
            lines[:-1, : len(some)] = some.T
            self.measure.compiled(queries, lines, self.weights, lines[-1, : len(some)], out, left + start)


@dataclass(frozen=True, eq=False)
class ValueRows:
    """A table's own values, beside the codes that tell which rows are equal."""

    values: Array
    codes: Array

    @classmethod
    def read(cls, data: Any, schema: Schema) -> Self:
        table = as_table(data)
        codes = schema.encode(table)
        values = codes.astype(object)
        for at, (column, name) in enumerate(
            zip(schema.used, schema.sources(table) if len(table) else (), strict=False)
        ):
            if column.origin or not column.is_number:
                cells = table.select([name]).with_kinds({name: column.kind if column.scale else "nominal"})[
                    name
                ]
                values[:, at] = list(cells) if cells.dtype.kind in "Mm" else cells.tolist()
        values[np.isnan(codes)] = None
        return cls(values, codes)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.values.shape[1]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: slice | Array) -> Self:
        return type(self)(self.values[chosen], self.codes[chosen])

    def joined(self, more: Self) -> Self:
        return type(self)(joined(self.values, more.values), joined(self.codes, more.codes))

    def words(self) -> tuple[Array, Array]:
        return words_of(self.codes)


def _holds_plain_numbers(layout: Layout) -> bool:
    return isinstance(layout, int) or (
        all(column.is_number for column in layout.used) and origins(layout) is None
    )


@dataclass(frozen=True)
class Function(_OwnMeasure):
    """Any Python function of a query and a row, called once for each pair. ``metric=function`` means this.

    Rows of numbers reach it as float64 arrays, with NaN for gaps. Other rows reach it as arrays of their
    own values, with None for gaps. It returns a distance, or NaN for rows that it cannot compare.

    >>> import nearkin as nk
    >>> nk.distance(["pear"], ["peach"], metric=lambda x, y: len(set(x[0]) ^ set(y[0])))
    3.0
    """

    function: Callable[[Any, Any], float]
    obeys: Iterable[str] = ()

    takes_gaps = True
    runs_python = True

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "function")

    def read(self, X: Any) -> tuple[Rows, Layout]:
        if as_matrix(X) is not None:
            return fit_layout(X)
        table = as_table(X)
        table = table.with_kinds(as_labels(table, table.names))
        schema = Schema.fit(table, as_kept(table, table.names))
        return self.read_more(table, schema), schema

    def read_more(self, data: Any, layout: Layout) -> Rows:
        if _holds_plain_numbers(layout):
            return read_like(layout, data)
        assert isinstance(layout, Schema)
        return ValueRows.read(data, layout)

    def check(self, rows: Rows, layout: Layout) -> None:
        refuse_infinity(rows.codes if isinstance(rows, ValueRows) else rows, layout)

    def fit_formula(self, rows: Rows, layout: Layout) -> Fit:
        return _FunctionFormula(self.function), None


def _read_only_rows(rows: Rows) -> list[Array]:
    values = (rows.values if isinstance(rows, ValueRows) else as_plain_float64(rows)).view()
    values.flags.writeable = False
    return list(values)


@dataclass(frozen=True, eq=False)
class _FunctionFormula:
    function: Callable[[Any, Any], float]

    def cost(self, columns: int) -> float:
        return 10_000

    def fill(self, queries: Rows, rows: Rows, out: Array, left: int, measure_all: MeasureAll) -> None:
        each_row = _read_only_rows(rows)
        found = [self.function(query, row) for query in _read_only_rows(queries) for row in each_row]
        for kind, example in dict(zip(map(type, found), found, strict=True)).items():
            if not (issubclass(kind, Real | np.bool_) or (kind is np.ndarray and np.ndim(example) == 0)):
                raise TypeError(
                    f"The metric must return one number for two rows, but it returned {example!r}."
                )
        distances = np.array(found, np.float64).reshape(len(queries), len(rows))
        out[:, left : left + len(rows)] = np.where((distances > -_RESIDUE) & (distances <= 0), 0.0, distances)
