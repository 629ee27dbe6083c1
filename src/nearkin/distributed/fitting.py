"""One measure for all the parts of a table, from partial results that are merged on the workers.

Kinds, levels and ranges come from a measure's ordinary fit on the census's witness. Spreads and the
rarities of words depend on every row, so each takes a pass of its own.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.compiled.tiles import Array
from nearkin.distributed.cluster import Graph, shared, task
from nearkin.distributed.parts import about_some_row, counting_from, load, load_table
from nearkin.distributed.tallies import Census
from nearkin.measures import FittedMeasure, Mahalanobis, Metric, StandardizedEuclidean, fit_metric
from nearkin.measures.mixture import FittedMixture
from nearkin.measures.names import as_measure
from nearkin.measures.statistics import extremes
from nearkin.measures.text import Bags, FittedText, Vocabulary, cosine_formula
from nearkin.tables import ColumnSpec, Kinds, Schema, Table, as_matrix, as_table


@dataclass(frozen=True)
class Survey:
    """Some parts, and what one pass over them shows."""

    parts: Sequence[Any]
    census: Census
    is_array: bool
    unmeasured: tuple[Any, ...] = ()

    @classmethod
    def of(cls, parts: Sequence[Any], kinds: Kinds | None = None) -> Self:
        census, is_array = _take_census(parts, None)
        if not any(census.lengths) or not census.tallies:
            raise ValueError(f"The table has no {'columns' if any(census.lengths) else 'rows'} to compare.")
        if (schema := _of_sampled_quantities(census, kinds)) is not None:
            census, _ = _take_census(parts, schema)
        return cls(parts, census, is_array)

    @cached_property
    def starts(self) -> list[int]:
        """Each part's first row, and then the number of rows."""
        return [0, *accumulate(self.census.lengths)]

    @property
    def filled(self) -> list[tuple[Any, int]]:
        """Each part that has rows, with its first."""
        places = zip(self.parts, self.starts, self.census.lengths, strict=False)
        return [(part, start) for part, start, length in places if length]

    def without(self, name: Any) -> Self:
        """For a measure on all but one column."""
        return replace(self, unmeasured=(name,))

    def total(self, function: Callable[..., Any], *settings: Any) -> Any:
        """The sum over the parts of `function(table, *settings)`."""
        graph, settings = Graph(), tuple(map(shared, settings))
        results = [
            graph.add(_apply, function, part, start, self.unmeasured, *settings)
            for part, start in self.filled
        ]
        return graph.compute([graph.reduce(_added, results)])[0]

    def fit(self, metric: Metric, witness: Table) -> FittedMeasure:
        """`witness` is the census's, less any columns that are not to be measured."""
        measure = as_measure(metric)
        if measure and not measure.needs_a_table:
            witness = _without_zero_rows(witness)
        rows: Any = witness
        if self.is_array:  # which a schema would turn into float64
            rows = np.column_stack([witness.column(at).cells() for at in range(len(witness.names))])
        with about_some_row():
            fitted, _ = fit_metric(metric, rows)
        if isinstance(metric, FittedMeasure):
            return fitted
        if _has_spreads(fitted):
            lows, _ = extremes(fitted.measure.read_more(rows, fitted.layout))
            moments = self.total(_moments, fitted, lows)
            spreads = moments.products / max(1, moments.rows - 1)
            name = "covariance" if spreads.ndim == 2 else "variances"
            return replace(fitted.measure, **{name: spreads}).fit(rows)  # type: ignore[type-var]
        if isinstance(fitted, FittedMixture):
            parts = tuple(part._replace(measure=self._of_part(part.measure)) for part in fitted.formula.parts)
            return replace(fitted, formula=replace(fitted.formula, parts=parts))
        return self._of_part(fitted)

    def _of_part(self, fitted: FittedMeasure) -> FittedMeasure:
        if _has_spreads(fitted):
            raise ValueError(
                f"Inside Gower, {fitted.name} distance is not fitted over shards. Give it its variances or "
                "covariance, or fit the whole measure on a sample, as in metric=Gower(...).fit(sample)."
            )
        if not isinstance(fitted, FittedText):
            return fitted
        holders, texts = self.total(_count_words, fitted)
        words = sorted(holders)
        vocabulary = Vocabulary.of_counts(words, np.array([holders[word] for word in words], int), texts)
        formula = cosine_formula(vocabulary, holders.total() / self.starts[-1])
        return replace(fitted, formula=formula, vocabulary=vocabulary)


def _take_census(parts: Sequence[Any], schema: Schema | None) -> tuple[Census, bool]:
    graph = Graph()
    results = [graph.add(_census, part, number, schema) for number, part in enumerate(parts)]
    census, is_array = graph.compute([graph.reduce(_joined, results)])[0]
    return census, is_array


def _of_sampled_quantities(census: Census, kinds: Kinds | None) -> Schema | None:
    """The columns of text that spell numbers or dates, if there were too many to see the range of some."""
    tallies = census.tallies
    sampled = [name for name, each in tallies.items() if each.column.holds_objects and not each.is_whole]
    if not sampled:
        return None
    with about_some_row():
        witness = census.witness().with_kinds(kinds).select(sampled)
        specs = [ColumnSpec.fit(name, witness.profile(at)) for at, name in enumerate(sampled)]
    quantities = tuple(spec for spec in specs if spec.scale)
    return Schema(quantities, census.named) if quantities else None


def _without_zero_rows(witness: Table) -> Table:
    """Some measures refuse such a row, and a witness can have one though the table has none."""
    columns = map(witness.column, range(len(witness.names)))
    is_zero = np.all([each.holds_numbers & (each.cells() == 0) for each in columns if not each.is_nested], 0)
    return witness if is_zero.all() else witness.take(~is_zero)


def _has_spreads(fitted: FittedMeasure) -> bool:
    return isinstance(fitted.measure, StandardizedEuclidean | Mahalanobis) and fitted.measure.needs_a_table


@task
def _census(part: Any, number: int, schema: Schema | None) -> tuple[Census, bool]:
    rows = load(part)
    with about_some_row():
        return Census.of(load_table(rows), number, schema), as_matrix(rows) is not None


def _joined(*results: tuple[Census, bool]) -> tuple[Census, bool]:
    censuses, are_arrays = zip(*results, strict=True)
    return reduce(Census.joined, censuses), all(are_arrays)


@task
def _apply(
    function: Callable[..., Any], part: Any, start: int, dropped: Sequence[Any], *settings: Any
) -> Any:
    with counting_from(start):
        return function(as_table(load(part)).drop(list(dropped)), *settings)


def _added(*results: Any) -> Any:
    return reduce(lambda total, more: total.joined(more), results)


class _Moments(NamedTuple):
    rows: int
    means: Array
    products: Array
    """Of deviations from the means, summed: each column's with itself, or with every column."""

    def joined(self, more: Self) -> Self:
        """Chan's update, which subtracts no two large sums."""
        count, shift = self.rows + more.rows, more.means - self.means
        between = np.outer(shift, shift) if self.products.ndim == 2 else shift * shift
        products = self.products + more.products + between * (self.rows * more.rows / count)
        return type(self)(count, self.means + shift * (more.rows / count), products)


def _moments(table: Table, fitted: FittedMeasure, lows: Array) -> _Moments:
    rows = fitted.measure.read_more(table, fitted.layout) - lows
    rows -= (means := rows.mean(axis=0))
    is_full = isinstance(fitted.measure, Mahalanobis)
    return _Moments(len(rows), means, rows.T @ rows if is_full else np.einsum("ij,ij->j", rows, rows))


class _WordCounts(NamedTuple):
    holders: Counter[str]
    texts: int

    def joined(self, more: Self) -> Self:
        return type(self)(self.holders + more.holders, self.texts + more.texts)


def _count_words(table: Table, fitted: FittedText) -> _WordCounts:
    bags = Bags.of(fitted.layout.texts(table, fitted.column))
    holders = Counter(dict(zip(bags.words, bags.holders.tolist(), strict=True)))
    return _WordCounts(holders, int(np.count_nonzero(bags.lengths)))
