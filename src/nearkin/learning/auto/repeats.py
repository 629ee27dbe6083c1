"""Rows that were entered more than once, as joins and oversampling leave them.

A held-out row whose repeat stays behind is predicted too well, and would flatter every choice and
calibration. But in a table of a few categories equal rows are different cases, and must count as such.
"""

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.search.copies import find_copies

_MOST_CHANCE_COPIES = 0.1


def originals(codes: Array) -> Array:
    """For each row, the first that it repeats, or itself. A copy that chance can explain is no repeat."""
    firsts = find_copies(codes, Job(1)).firsts()
    copies = np.flatnonzero(firsts != np.arange(len(codes)))
    # How many equal rows would be expected, if the columns were independent.
    expected = np.full(len(copies), float(len(codes)))
    for cells in codes.T if len(copies) else ():
        ordered, own = np.sort(cells), cells[copies]
        expected *= (ordered.searchsorted(own, "right") - ordered.searchsorted(own)) / len(codes)
    by_chance = copies[expected > _MOST_CHANCE_COPIES]
    firsts[by_chance] = by_chance
    return firsts
