"""The words behind one prediction: those that the query shares with each neighbour, and those that tell."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.texts import Corpus, Text
from nearkin.learning.auto.words import as_csr
from nearkin.measures import FittedMeasure
from nearkin.measures.mixture import texts_in
from nearkin.measures.sparse import SparseRows
from nearkin.measures.text import cosine_formula
from nearkin.search.blocks import measure_all


class Overlap(NamedTuple):
    """One text of a query, beside the same text of its neighbours."""

    text: Text
    query: SparseRows
    neighbors: SparseRows
    direction: Array  # the mix of the additive model's outputs that leads to the prediction

    def cosine_parts(self) -> Array:
        """Of the distance to each neighbour."""
        if not (self.text.cosine and len(self.neighbors)):
            return np.zeros(len(self.neighbors))
        formula = cosine_formula(self.text.vocabulary, 0)
        return np.asarray(self.text.cosine * measure_all(formula, self.query, self.neighbors)[0])

    def shared(self) -> list[dict[str, float]]:
        """For each neighbour, each shared word's part of the cosine."""
        weights, words, _ = self.query.gathered()
        products = as_csr(self.neighbors)[:, words].toarray() * weights
        spelt = [self.text.vocabulary.words[word] for word in words]
        return [{spelt[at]: line[at] for at in np.flatnonzero(line)} for line in products]

    def effects(self) -> dict[str, float]:
        """What each of the query's words adds to the additive model's total."""
        weights, words, _ = self.query.gathered()
        words, in_query, in_model = np.intersect1d(words, self.text.effects.words, return_indices=True)
        amounts = weights[in_query] * (self.text.effects.effects[in_model] @ self.direction)
        return dict(zip((self.text.vocabulary.words[word] for word in words), amounts.tolist(), strict=True))


def strongest_first(*parts: dict[str, float]) -> dict[str, float]:
    """Several texts' amounts for each word, added up."""
    totals: Counter[str] = Counter()
    for part in parts:
        totals.update(part)
    return dict(sorted(totals.items(), key=lambda pair: -abs(pair[1])))


class PlainOverlaps:
    """The same under a measure that was not learned, if it has texts."""

    def __init__(self, measure: FittedMeasure, queries: Precedents, rows: Precedents) -> None:
        self._sides = []
        for fitted in texts_in(measure):
            asked, known = (fitted.vocabulary.vectors(side.bags[fitted.column]) for side in (queries, rows))
            self._sides.append(
                (Text.unlearned(Corpus(fitted.column, fitted.vocabulary, known), 1), asked, known)
            )

    def of(self, query: int, neighbors: Array) -> list[Overlap]:
        return [
            Overlap(text, asked[query : query + 1], known[neighbors], np.ones(1))
            for text, asked, known in self._sides
        ]
