"""Finding rows: the index, the engine behind it, and distances between given rows.

A cheap screen discards the rows that it can prove too far, and the measure's float64 formula decides
among the rest. So how a search runs never changes its answer.
"""

from nearkin.search.counts import binary_counts
from nearkin.search.devices import chosen_device, on_device
from nearkin.search.fixed import FixedIndex
from nearkin.search.index import Index
from nearkin.search.laws import check_laws
from nearkin.search.matrices import pairwise
from nearkin.search.neighborhoods import TIE_TOLERANCE, Neighborhoods
from nearkin.search.pairs import distance, similarity

__all__ = [
    "TIE_TOLERANCE",
    "FixedIndex",
    "Index",
    "Neighborhoods",
    "binary_counts",
    "check_laws",
    "chosen_device",
    "distance",
    "on_device",
    "pairwise",
    "similarity",
]
