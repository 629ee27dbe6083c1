"""Rows that were entered more than once, as joins and oversampling leave them.

A held-out row whose repeat stays behind is predicted too well, and would flatter every choice and
calibration. But in a table of a few categories equal rows are different cases, and must count as such.
"""

from collections.abc import Sequence

import numpy as np

from nearkin.compiled.threads import current_job
from nearkin.compiled.tiles import Array
from nearkin.learning.teams import each_in_threads
from nearkin.measures.formulas import Rows
from nearkin.measures.sparse import SparseRows
from nearkin.search.copies import find_copies
from nearkin.tables.columns import ranked

_MOST_CHANCE_COPIES = 0.1
_STOCK_PHRASE = 10  # a text that comes so often may well come again by chance


def first_copies(rows: Rows) -> Array:
    return find_copies(rows, current_job()).firsts()


def originals(codes: Array) -> Array:
    """For each row, the first that it repeats, or itself. A copy that chance can explain is no repeat."""
    firsts = first_copies(codes)
    if not len(copies := np.flatnonzero(firsts != np.arange(len(codes)))):
        return firsts
    repeated, places = ranked(firsts[copies])

    def shares(cells: Array) -> Array:
        values, counts = np.unique(cells, return_counts=True)
        return np.asarray(counts[values.searchsorted(cells[repeated])] / len(codes))

    # How many equal rows would be expected, if the columns were independent.
    expected = np.full(len(repeated), float(len(codes)))
    for own in each_in_threads(shares, codes.T, codes.size):
        expected *= own
    by_chance = copies[expected[places] > _MOST_CHANCE_COPIES]
    firsts[by_chance] = by_chance
    return firsts


def originals_with_texts(codes: Array, outcomes: Array, texts: Sequence[SparseRows]) -> Array:
    """Rows with one outcome and the same words are repeats whatever else they hold, bar stock phrases."""
    phrases = [first_copies(vectors) for vectors in texts]
    firsts = originals(np.column_stack([codes, outcomes, *phrases]))
    for own, vectors in zip(phrases, texts, strict=True):
        is_rare = (np.bincount(own)[own] < _STOCK_PHRASE) & (vectors.lengths > 0)
        earliest = np.where(is_rare, first_copies(np.column_stack([own, outcomes])), firsts)
        firsts = np.minimum(firsts, firsts[earliest])
    while not np.array_equal(firsts[firsts], firsts):
        firsts = firsts[firsts]
    return firsts
