"""A text column's part in a learned model, and the distance between rows that have such parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.auto.repeats import first_copies
from nearkin.learning.auto.words import WordEffects
from nearkin.measures import Cosine, FittedMeasure, Manhattan, Metric
from nearkin.measures.angles import SparseCosine
from nearkin.measures.formulas import Formula, MeasureAll, Rows, joined, words_of
from nearkin.measures.sparse import SparseRows
from nearkin.measures.text import Bags, Vocabulary, cosine_formula

_MOST_AXES = 8
# The mean distance along the axes, beside a cosine distance of 1. On nine sets of texts, 0.3 and 1 did worse.
_EFFECTS = 0.1


class Corpus(NamedTuple):
    """A text column of the rows that are being fitted."""

    column: int
    vocabulary: Vocabulary
    vectors: SparseRows

    @classmethod
    def of(cls, column: int, bags: Bags) -> Self:
        vocabulary = Vocabulary.fit(bags)
        return cls(column, vocabulary, _vectors(vocabulary, bags))


def _vectors(vocabulary: Vocabulary, bags: Bags) -> SparseRows:
    """A held-out row's length counts the words that no other row has, and so must a query's."""
    return vocabulary.vectors(bags, diluted=True)


class Text(NamedTuple):
    """Its part of a distance is Manhattan between its words' summed effects, plus the cosine distance."""

    column: int
    vocabulary: Vocabulary
    effects: WordEffects
    axes: Array  # for each output and axis
    cosine: float  # the weight of that distance

    @classmethod
    def of(cls, corpus: Corpus, effects: WordEffects, sums: Array) -> Self:
        """With a weight of 1. `sums` are some rows' summed effects, whose main directions are the axes."""
        centred = sums - sums.mean(axis=0)
        axes = np.linalg.svd(centred, full_matrices=False)[2][:_MOST_AXES].T
        spread = mean_distances(centred @ axes).sum()
        axes = axes * _EFFECTS / spread if spread > 1e-9 else axes[:, :0]
        return cls(corpus.column, corpus.vocabulary, effects, axes, 1.0)

    @classmethod
    def unlearned(cls, corpus: Corpus, outputs: int) -> Self:
        """With the cosine distance alone."""
        return cls.of(corpus, WordEffects(np.arange(0), np.empty((0, outputs))), np.zeros((1, outputs)))

    def scaled(self, weight: float) -> Self:
        return self._replace(
            axes=self.axes * weight if weight else self.axes[:, :0], cosine=self.cosine * weight
        )

    def vectors(self, bags: Bags) -> SparseRows:
        return _vectors(self.vocabulary, bags)

    def on_axes(self, sums: Array) -> Array:
        """Unlike a product in BLAS, this gives a row the same bits in any batch."""
        return np.asarray(sum(np.outer(*pair) for pair in zip(sums.T, self.axes, strict=True)))

    def are_strays(self, bags: Bags) -> Array:
        """Whether each text has most of its weight in unknown words."""
        return np.asarray((self.vocabulary.known_shares(bags) < 0.5) & (bags.lengths > 0))


def mean_distances(points: Array) -> Array:
    """Between two of them, along each axis."""
    rows = len(points)
    return np.asarray((2 * np.arange(rows) + 1 - rows) @ np.sort(points, axis=0) * 2 / rows**2)


@dataclass(frozen=True, eq=False)
class Points:
    """Rows in a learned space: their coordinates, and their vectors for each text."""

    coordinates: Array
    vectors: tuple[SparseRows, ...]

    @classmethod
    def of(
        cls, table: Array, texts: Sequence[Text], vectors: Sequence[SparseRows], sums: Sequence[Array]
    ) -> Self:
        """From the coordinates for the other columns, and each text's vectors and summed effects."""
        return cls(np.hstack([table, *map(Text.on_axes, texts, sums)]) if texts else table, tuple(vectors))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.coordinates.shape[1]

    def __len__(self) -> int:
        return len(self.coordinates)

    def __getitem__(self, chosen: slice | Array) -> Self:
        return type(self)(self.coordinates[chosen], tuple(each[chosen] for each in self.vectors))

    def joined(self, more: Self) -> Self:
        vectors = tuple(map(joined, self.vectors, more.vectors))
        return type(self)(joined(self.coordinates, more.coordinates), vectors)

    def words(self) -> tuple[Array, Array]:
        return words_of(np.column_stack([self.coordinates, *map(first_copies, self.vectors)]))


class _SumFormula:
    def __init__(self, manhattan: Formula, cosines: Sequence[tuple[SparseCosine, float]]) -> None:
        self._manhattan, self._cosines = manhattan, cosines

    def cost(self, columns: int) -> float:
        return self._manhattan.cost(columns) + sum(formula.cost(0) + 10 for formula, _ in self._cosines)

    def fill(self, queries: Points, rows: Points, out: Array, left: int, measure_all: MeasureAll) -> None:
        distances = measure_all(self._manhattan, queries.coordinates, rows.coordinates)
        for (formula, weight), *both in zip(self._cosines, queries.vectors, rows.vectors, strict=True):
            distances += weight * measure_all(formula, *both)
        out[:, left : left + len(rows)] = distances


class Encoded(FittedMeasure):
    """A measure for rows that are already as its formula takes them."""

    @classmethod
    def by(cls, formula: Formula) -> Self:
        return cls(Cosine(), 0, formula, None)

    def encode(self, data: Rows) -> Rows:
        return data


def searchable(points: Points, texts: Sequence[Text]) -> Any:
    """What the learned distance takes. If no text is in it, any index can serve."""
    return points if any(text.cosine for text in texts) else points.coordinates


def learned_metric(points: Points, texts: Sequence[Text]) -> Metric:
    if searchable(points, texts) is not points:
        return "manhattan"
    plain = Manhattan().fit(np.zeros((1, points.shape[1])))
    cosines = [(cosine_formula(text.vocabulary, 0), text.cosine) for text in texts]
    return Encoded.by(_SumFormula(plain.formula, cosines))
