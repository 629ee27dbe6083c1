"""Texts as TF-IDF vectors, and the cosine distance between them."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, count
from typing import Any, Self

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.compiled.tiles import Array
from nearkin.measures.angles import SparseCosine
from nearkin.measures.base import FittedMeasure, Measure
from nearkin.measures.sparse import SparseRows
from nearkin.tables import Schema, Table, as_table
from nearkin.tables.prose import split_words


@dataclass(frozen=True, eq=False)
class Bags:
    """How often each of some texts has each word."""

    words: list[str]  # sorted, so that a text's entries are in one order, whatever the other texts
    counts: Any  # a CSR array

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        from scipy.sparse import csr_array

        distinct = {text: at for at, text in enumerate(dict.fromkeys(texts))}
        # Words are numbered as they come, so that long texts take little memory.
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        found, ends = array("i"), [0]
        for text in distinct:
            found.extend(map(numbers.__getitem__, split_words(text)))
            ends.append(len(found))
        words, places = sorted(numbers), np.empty(len(numbers), np.int32)
        places[list(map(numbers.__getitem__, words))] = np.arange(len(words))
        counts = csr_array((np.ones(len(found)), places[found], ends), (len(distinct), len(words)))
        counts.sum_duplicates()
        return cls(words, counts[list(map(distinct.get, texts))])

    @property
    def lengths(self) -> Array:
        """The distinct words in each text."""
        return np.asarray(np.diff(self.counts.indptr))

    @property
    def holders(self) -> Array:
        """The texts that have each word."""
        return np.bincount(self.counts.indices, minlength=len(self.words))

    def take(self, rows: Array) -> Self:
        return type(self)(self.words, self.counts[rows])

    def joined(self, more: Self) -> Self:
        from scipy.sparse import csr_array, vstack

        places = {word: at for at, word in enumerate(sorted(dict.fromkeys(self.words + more.words)))}
        parts = [
            csr_array(
                (bags.counts.data, bags.places_in(places), bags.counts.indptr),
                (bags.counts.shape[0], len(places)),
            )
            for bags in (self, more)
        ]
        return type(self)(list(places), vstack(parts, format="csr"))

    def places_in(self, places: dict[str, int]) -> Array:
        """For each entry, the place of its word, or -1."""
        by_word = np.array([places.get(word, -1) for word in self.words], np.int32)
        return np.asarray(by_word[self.counts.indices])


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The words of the fitted texts. One weighs (1 + ln count) * (1 + ln((1 + texts) / (1 + those with it))).

    >>> Vocabulary.fit(Bags.of(["red wine", "Red, red rose"])).words
    ['red', 'rose', 'wine']
    """

    words: list[str]
    rarities: Array  # the inverse document frequency of each word, and then that of an unknown one

    @classmethod
    def fit(cls, bags: Bags) -> Self:
        return cls.of_counts(bags.words, bags.holders, int(np.count_nonzero(bags.lengths)))

    @classmethod
    def of_counts(cls, words: list[str], holders: Array, texts: int) -> Self:
        """From sorted words, the texts that have each, and the texts that have any."""
        rarities = 1 + np.log((1 + max(1, texts)) / (1 + np.append(holders[holders > 0], 1)))
        return cls(list(compress(words, holders)), rarities)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: at for at, word in enumerate(self.words)}

    def vectors(self, bags: Bags, *, diluted: bool = False) -> SparseRows:
        """Of length 1, or 0 with no known word. If `diluted`, unknown words take their part of the length."""
        from scipy.sparse import csr_array

        places, counts = bags.places_in(self._places), bags.counts
        weights, owners = (1 + np.log(counts.data)) * self.rarities[places], counts.tocoo().row
        known = places >= 0
        lengths = np.sqrt(np.bincount(owners, np.square(weights) * (known | diluted)))
        entries = weights[known] / lengths[owners[known]], (owners[known], places[known])
        return SparseRows.read(csr_array(entries, (counts.shape[0], len(self.rarities))))

    def known_shares(self, bags: Bags) -> Array:
        """The share of each text's squared weight that is in known words."""
        vectors = self.vectors(bags, diluted=True)
        return vectors.reduced(np.add, np.square(vectors.entries.values))


def cosine_formula(vocabulary: Vocabulary, entries_per_row: float) -> SparseCosine:
    return SparseCosine(np.empty(0), len(vocabulary.rarities), float(entries_per_row))


@dataclass(frozen=True, eq=False, repr=False)
class FittedText(FittedMeasure):
    """The cosine distance in one text column. A text with no known word, or a gap, is 1 from every text."""

    layout: Schema
    formula: SparseCosine
    column: int  # among those in use
    vocabulary: Vocabulary

    @classmethod
    def fit(cls, measure: Measure, table: Table, schema: Schema, column: int) -> tuple[Self, SparseRows]:
        bags = Bags.of(schema.texts(table, column))
        vocabulary = Vocabulary.fit(bags)
        formula = cosine_formula(vocabulary, bags.counts.nnz / len(table))
        return cls(measure, schema, formula, None, column, vocabulary), vocabulary.vectors(bags)

    def encode(self, data: Any) -> SparseRows:
        return self.vocabulary.vectors(Bags.of(self.layout.texts(as_table(data), self.column)))
