"""Gower's distance where some columns are text or have their own measure, whose distance is their term."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.tiles import Array
from nearkin.compiled.vectors import Vector
from nearkin.measures.base import FittedMeasure
from nearkin.measures.formulas import MeasureAll, Rows, as_plain, joined, words_of
from nearkin.measures.gower import Gower, GowerFormula
from nearkin.measures.inputs import as_kept, as_labels, refuse_infinity
from nearkin.measures.names import as_measure, fit_metric
from nearkin.measures.text import FittedText
from nearkin.measures.weights import column_weights
from nearkin.tables import Schema, Table, as_table


@record
class _SharedWeight(GowerFormula):
    """Gives Gower's denominator in place of the distance."""

    def distance(self, x: Array, y: Array) -> float:
        return self.sums(x, y)[1]

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        return self.tile_sums(x, rows, tile)[1]


@dataclass(frozen=True)
class _OnValues:
    """A function of two values, as one of two rows with a single column."""

    function: Callable[[Any, Any], float]

    def __call__(self, x: Array, y: Array) -> float:
        return self.function(x[0], y[0])


class _Part(NamedTuple):
    measure: FittedMeasure
    columns: list[int]  # among those in use
    weight: float

    @property
    def is_text(self) -> bool:
        """Its gaps count, as unlike every text. If passed over, an empty text would be nearer than most."""
        return isinstance(self.measure, FittedText)


@dataclass(frozen=True, eq=False)
class MixedRows:
    codes: Array  # of all the columns in use
    others: Array | None  # the columns with no measure of their own, as Gower's formula takes them
    places: Array  # for each row and part, where in that part's rows its values first come, or -1 for a gap
    parts: tuple[Rows, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.codes.shape[1]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, chosen: slice | Array) -> Self:
        others = None if self.others is None else self.others[chosen]
        return type(self)(self.codes[chosen], others, self.places[chosen], self.parts)

    def joined(self, more: Self) -> Self:
        pairs = list(zip(self.parts, more.parts, strict=True))
        earlier = np.array([0 if first is None else len(first) for first, _ in pairs], np.int64)
        parts = [
            second if first is None else first if second is None else joined(first, second)
            for first, second in pairs
        ]
        places = joined(self.places, np.where(more.places < 0, -1, more.places + earlier))
        others = None if self.others is None else joined(self.others, more.others)
        return type(self)(joined(self.codes, more.codes), others, places, tuple(parts))

    def words(self) -> tuple[Array, Array]:
        return words_of(self.codes)


@dataclass(frozen=True, eq=False)
class MixtureFormula:
    others: FittedMeasure | None
    shared_weight: _SharedWeight | None
    parts: tuple[_Part, ...]

    def cost(self, columns: int) -> float:
        return 40 + 4 * columns + sum(part.measure.formula.cost(len(part.columns)) for part in self.parts)

    def fill(
        self, queries: MixedRows, rows: MixedRows, out: Array, left: int, measure_all: MeasureAll
    ) -> None:
        totals: Any = 0.0
        weights: Any = 0.0
        comparable: Any = False
        for terms, weight in self._terms(queries, rows, measure_all):
            known: Any = True
            if np.isnan(terms.min()):
                known = terms == terms
                terms, weight = np.where(known, terms, 0), weight * known
            terms *= weight
            terms += totals
            totals, weights, comparable = terms, weights + weight, comparable | known
        distances = out[:, left : left + len(rows)]
        if np.min(weights) > 0:
            np.divide(totals, weights, out=distances)
        else:
            distances[:] = np.where(comparable, 0.0, np.nan)
            np.divide(totals, weights, out=distances, where=weights > 0)

    def _terms(
        self, queries: MixedRows, rows: MixedRows, measure_all: MeasureAll
    ) -> Iterator[tuple[Array, Array | float]]:
        """Each part's fresh matrix of terms, with their weight."""
        if self.others and self.shared_weight:
            both = queries.others, rows.others
            yield measure_all(self.others.formula, *both), measure_all(self.shared_weight, *both)
        for at, part in enumerate(self.parts):
            if part.is_text:
                vectors = (side.parts[at][side.places[:, at]] for side in (queries, rows))
                yield measure_all(part.measure.formula, *vectors), part.weight
                continue
            # Each pair of distinct values is measured once. The last line and column stand for a gap.
            (down, by_query), (across, by_row) = (_distinct(side.places[:, at]) for side in (queries, rows))
            terms = np.full((len(down) + 1, len(across) + 1), np.nan)
            if len(down) and len(across):
                terms[:-1, :-1] = measure_all(
                    part.measure.formula, queries.parts[at][down], rows.parts[at][across]
                )
            yield terms[by_query].take(by_row, axis=1), part.weight


def _distinct(places: Array) -> tuple[Array, Array]:
    """The places that occur, and where among them each of the given ones is, with -1 for a gap."""
    found = np.unique(places[places >= 0])
    return found, np.where(places >= 0, found.searchsorted(places), -1)


def _first_places(codes: Array) -> Array:
    _, firsts, inverse = np.unique(
        np.nan_to_num(codes, nan=np.inf), axis=0, return_index=True, return_inverse=True
    )
    return np.where(np.isnan(codes).any(axis=1), -1, firsts[inverse.ravel()])


def _without_gaps(table: Table, places: Array) -> Table:
    """Each row with a gap becomes a copy of a whole one, so that an error still names the right row."""
    return table.take(np.where(places < 0, places.max(), np.arange(len(places))))


class FittedMixture(FittedMeasure):
    layout: Schema
    formula: MixtureFormula

    @property
    def runs_python(self) -> bool:
        return any(part.measure.runs_python for part in self.formula.parts)

    @property
    def is_built_in(self) -> bool:
        return all(part.is_text for part in self.formula.parts)

    def encode(self, data: Any) -> MixedRows:
        table = as_table(data)
        codes = self.layout.encode(table)
        refuse_infinity(codes, self.layout)
        return self.encode_parts(table, codes, {})

    def encode_parts(self, table: Table, codes: Array, vectors: dict[int, Rows]) -> MixedRows:
        """`vectors` has those of the table's texts that are known already, by column."""
        places = np.empty((len(codes), len(self.formula.parts)), np.int64)
        parts: list[Rows] = []
        for part, own_places in zip(self.formula.parts, places.T, strict=True):
            own_places[:] = np.arange(len(codes)) if part.is_text else _first_places(codes[:, part.columns])
            if (own_places < 0).all():
                parts.append(None)
            elif part.is_text:
                parts.append(vectors.get(part.columns[0]) or part.measure.encode(table))
            else:
                names = self.layout.sources(table)
                own = table.select([names[at] for at in part.columns])
                parts.append(as_plain(part.measure.encode(_without_gaps(own, own_places))))
        others = self.formula.others.encode(table) if self.formula.others else None
        return MixedRows(codes, others, places, tuple(parts))


def texts_in(fitted: FittedMeasure) -> list[FittedText]:
    parts = [part.measure for part in fitted.formula.parts] if isinstance(fitted, FittedMixture) else [fitted]
    return [part for part in parts if isinstance(part, FittedText)]


def _columns_of(key: Any, table: Table) -> list[Any]:
    """The names meant by a column's name or position, or by a tuple of them."""
    keys = key if isinstance(key, tuple) and key not in table.names else (key,)
    return [table.resolve(each, by_position=True) for each in keys]


def fit_mixture(gower: Gower, X: Any) -> tuple[FittedMeasure, Rows]:
    if not isinstance(gower.measures, Mapping):
        raise TypeError(f"measures must be a dict such as {{'size': function}}, not {gower.measures!r}.")
    table = as_table(X).with_kinds(gower.kinds)
    groups = [(_columns_of(key, table), metric) for key, metric in gower.measures.items()]
    owned = [name for names, _ in groups for name in names]
    for name in owned:
        if owned.count(name) > 1 or table.kinds[name] == "ignore":
            raise ValueError(
                f"Column {name!r} has a measure, and is also ignored or given another. Keep one."
            )
    for names, metric in groups:
        measure = as_measure(metric)
        if measure and (measure.takes_labels or measure.runs_python):
            table = table.with_kinds(as_labels(table, names))
    table = table.with_kinds(as_kept(table, owned))
    schema = Schema.fit(table)
    codes = schema.encode(table)
    refuse_infinity(codes, schema)
    return fit_parts(gower, table, schema, codes, groups)


def fit_parts(
    gower: Gower, table: Table, schema: Schema, codes: Array, groups: list[tuple[list[Any], Any]]
) -> tuple[FittedMeasure, Rows]:
    """A part for each text column, and for each group of columns with its metric."""
    used, weights = [column.name for column in schema.used], column_weights(gower.weights, schema)
    weights /= weights.max()
    parts, vectors = [], {}
    for column in filter(weights.item, schema.text_columns):
        text, vectors[column] = FittedText.fit(gower, table, schema, column)
        if np.count_nonzero(weights) == 1:  # an inverted index serves it alone
            return text, vectors[column]
        parts.append(_Part(text, [column], float(weights[column])))

    for names, metric in groups:
        columns = [used.index(name) for name in names]
        if weights[columns].any() and not weights[columns].all():
            raise ValueError(
                f"Only some of {names}, which share a measure, have weight 0. Take those out of the tuple."
            )
        places = _first_places(codes[:, columns])
        if (places < 0).all():
            raise ValueError(f"No row has a value in {' and '.join(map(repr, names))} to measure.")
        own = table.select(names)
        metric = _OnValues(metric) if callable(metric) and len(names) == 1 else metric
        fitted, _ = fit_metric(metric, _without_gaps(own, places))
        if fitted.measure.needs_a_table and (places < 0).any():
            fitted, _ = fit_metric(metric, own.take(places >= 0))
        if weight := float(weights[columns].mean()):
            parts.append(_Part(fitted.measure.widen(fitted), columns, weight))

    others = shared_weight = None
    owned = {column for part in parts for column in part.columns}
    other_weights = {used[at]: weight for at, weight in enumerate(weights) if weight and at not in owned}
    if other_weights:
        left_out = dict.fromkeys(set(table.names) - other_weights.keys(), "ignore")
        others = Gower(left_out, other_weights).fit(table)
        assert isinstance(others.formula, GowerFormula)
        shared_weight = _SharedWeight(*others.formula._replace(weights=np.array([*other_weights.values()])))
    fitted = FittedMixture(gower, schema, MixtureFormula(others, shared_weight, tuple(parts)), None)
    return fitted, fitted.encode_parts(table, codes, vectors)
