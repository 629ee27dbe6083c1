"""The words behind one prediction: those that the query shares with each neighbour, and those that tell."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.auto.texts import Text
from nearkin.learning.auto.words import as_csr
from nearkin.measures.sparse import SparseRows
from nearkin.measures.text import cosine_formula
from nearkin.search.blocks import measure_all


class Overlap(NamedTuple):
    """One text of a query, beside the same text of its neighbours."""

    text: Text
    query: SparseRows
    neighbors: SparseRows

    def cosine_parts(self) -> Array:
        """Of the distance to each neighbour."""
        formula = cosine_formula(self.text.vocabulary, 0)
        return np.asarray(self.text.cosine * measure_all(formula, self.query, self.neighbors)[0])

    def shared(self) -> list[dict[str, float]]:
        """For each neighbour, each shared word's part of the cosine."""
        weights, words, _ = self.query.gathered()
        products = as_csr(self.neighbors)[:, words].toarray() * weights
        spelt = [self.text.vocabulary.words[word] for word in words]
        return [{spelt[at]: line[at] for at in np.flatnonzero(line)} for line in products]

    def effects(self, direction: Array) -> dict[str, float]:
        """What each of the query's words adds to the additive model's total, along a mix of its outputs."""
        weights, words, _ = self.query.gathered()
        words, in_query, in_model = np.intersect1d(words, self.text.effects.words, return_indices=True)
        amounts = weights[in_query] * (self.text.effects.effects[in_model] @ direction)
        return dict(zip((self.text.vocabulary.words[word] for word in words), amounts.tolist(), strict=True))


def strongest_first(*parts: dict[str, float]) -> dict[str, float]:
    """Several texts' amounts for each word, added up."""
    totals: Counter[str] = Counter()
    for part in parts:
        totals.update(part)
    return dict(sorted(totals.items(), key=lambda pair: -abs(pair[1])))
