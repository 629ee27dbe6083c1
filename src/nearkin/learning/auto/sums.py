"""Sums over the rows' cells: the products of a matrix that has each row's share of each slot.

The work is cut by its size alone, so the sums have the same bits on any number of threads.
"""

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.tiles import Array
from nearkin.learning.auto.basis import Cells, in_blocks, rows_in_a_block
from nearkin.learning.teams import each_in_threads


@kernel
def _add_effects(cells: Cells, effects: Array, totals: Array) -> None:
    for row in range(len(totals)):
        slots, fractions = cells.slots[row], cells.fractions[row]
        if totals.shape[1] == 1:  # the usual case, whose total can stay in a register
            total = 0.0
            for column in range(len(slots)):
                slot, fraction = np.uint64(slots[column]), fractions[column]
                own = effects[slot, 0]
                total += own + fraction * (effects[slot + np.uint64(fraction > 0), 0] - own)
            totals[row, 0] = total
            continue
        for column in range(len(slots)):
            here, onward = effects[slots[column]], effects[slots[column] + (fractions[column] > 0)]
            for output in range(totals.shape[1]):
                totals[row, output] += here[output] + fractions[column] * (onward[output] - here[output])


def summed_effects(cells: Cells, effects: Array) -> Array:
    """For each row and output, from an effect for each slot and output."""
    totals, effects = np.zeros((len(cells.slots), effects.shape[1])), np.ascontiguousarray(effects)
    in_blocks(lambda rows: _add_effects(cells.take(rows), effects, totals[rows]), cells.slots)
    return totals


@kernel
def _add_to_slots(cells: Cells, amounts: Array, whole: Array, onward: Array) -> None:
    """Each amount goes whole to its cell's slot, and the part that belongs to the next is summed apart."""
    for row in range(len(amounts)):
        slots, fractions = cells.slots[row], cells.fractions[row]
        for output in range(amounts.shape[1]):
            amount = amounts[row, output]
            for column in range(len(slots)):
                whole[output, np.uint64(slots[column])] += amount
                onward[output, np.uint64(slots[column])] += amount * fractions[column]


def summed_by_slot(cells: Cells, amounts: Array, slots: int) -> Array:
    """The transpose: for each slot and output, from an amount for each row and output."""
    step, amounts = rows_in_a_block(cells.slots), np.ascontiguousarray(amounts)
    sums = np.zeros((-(-len(amounts) // step), 2, amounts.shape[1], slots))
    in_blocks(
        lambda rows: _add_to_slots(cells.take(rows), amounts[rows], *sums[rows.start // step]), cells.slots
    )
    by_slot, onward = sums.sum(axis=0)
    by_slot -= onward
    by_slot[:, 1:] += onward[:, :-1]
    return np.asarray(by_slot.T)


@kernel
def _add_products(cells: Cells, weights: Array, first: int, upper: Array) -> None:
    """Of one column's slots with their own and the later columns'."""
    one = np.uint64(1)
    for row in range(len(weights)):
        slots, fractions = cells.slots[row, first:], cells.fractions[row, first:]
        high = weights[row] * fractions[0]
        low, line, next_line = weights[row] - high, upper[slots[0]], upper[slots[0] + (high != 0)]
        for column in range(len(slots)):
            slot, fraction = np.uint64(slots[column]), fractions[column]
            line[slot] += low - low * fraction
            line[slot + one] += low * fraction
            if high:
                next_line[slot] += high - high * fraction
                next_line[slot + one] += high * fraction


def summed_products(cells: Cells, weights: Array, slots: int) -> Array:
    """For each pair of slots, the weighted sum of the products of the rows' shares."""
    upper = np.zeros((slots, slots + 1))  # the last slot has nothing to pass on, but needs a place for it
    columns = range(cells.slots.shape[1])
    each_in_threads(lambda first: _add_products(cells, weights, first, upper), columns, cells.slots.size)
    return np.asarray(np.triu(upper[:, :-1]) + np.triu(upper[:, :-1], 1).T)
